//! All that a target tells value tracking: where each instruction ends, and what it does to places.

use std::ops::Range;

use crate::ir::{Place, Value};

/// A change that an instruction makes. Its effects happen one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The place now holds this value, and nothing that it held before.
    Define { place: Place, value: Value },
    /// The place now holds nothing that we know of.
    Clobber(Place),
    /// `to` now holds the low `bits` bits of what `from` holds: a move, spill, restore or tee.
    Copy { to: Place, from: Place, bits: u32 },
    /// The operand stack keeps only this many slots.
    Pop { depth: u32 },
    /// A callee destroys the registers in this set, one bit for each. They are lost to a debugger
    /// in a deeper frame, and so one byte before the instruction ends. This effect comes first.
    Call { clobbers: u64 },
    /// An exception may leave here by the block's last edge, and miss the effects that follow.
    Unwind,
    /// From now on the frame base is valid, and slots may be addressed from it.
    FrameBuilt,
    /// From now on that is no longer so.
    FrameReleased,
}

/// The effects of a function's instructions, which its encoder lists in layout order.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The code offset and the index in `effects` at which each instruction starts, and the last ends.
    boundaries: Vec<(u32, u32)>,
    effects: Vec<Effect>,
    counts: Counts,
}

/// How many there are of the places that a function's frame does not list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub locals: u32,
    pub stack_slots: u32,
}

impl Counts {
    #[inline]
    pub fn include(&mut self, place: Place) {
        match place {
            Place::Local(local) => self.locals = self.locals.max(local + 1),
            Place::Stack(depth) => self.stack_slots = self.stack_slots.max(depth + 1),
            Place::Register(_) | Place::Slot(_) => {}
        }
    }
}

impl Trace {
    /// A trace whose first instruction is at offset `start` in the function's bytes.
    pub fn new(start: u32) -> Self {
        Trace { boundaries: vec![(start, 0)], effects: Vec::new(), counts: Counts::default() }
    }

    /// Makes room for this many instructions.
    pub fn reserve(&mut self, insts: usize) {
        self.boundaries.reserve(insts);
        self.effects.reserve(insts);
    }

    /// Adds an effect to the current instruction.
    #[inline]
    pub fn add(&mut self, effect: Effect) {
        match effect {
            Effect::Define { place, .. } | Effect::Clobber(place) => self.counts.include(place),
            Effect::Copy { to, from, .. } => {
                [to, from].into_iter().for_each(|it| self.counts.include(it))
            }
            _ => {}
        }
        self.effects.push(effect);
    }

    /// Ends the current instruction at `offset`. Every instruction is ended, even one of no bytes.
    pub fn end_inst(&mut self, offset: u32) {
        self.boundaries.push((offset, self.effects.len() as u32));
    }

    /// The bytes of the instruction at `index` in layout order.
    pub fn extent(&self, index: usize) -> Range<u32> {
        self.boundaries[index].0..self.boundaries[index + 1].0
    }

    /// The offset at which the last instruction ends.
    pub fn end(&self) -> u32 {
        self.boundaries[self.boundaries.len() - 1].0
    }

    /// The effects of the instructions at `indices` in layout order.
    pub fn effects_of(&self, indices: Range<usize>) -> &[Effect] {
        &self.effects
            [self.boundaries[indices.start].1 as usize..self.boundaries[indices.end].1 as usize]
    }

    /// The values that instructions put in places, in order.
    pub(super) fn defined(&self) -> impl Iterator<Item = Value> {
        self.effects.iter().filter_map(|effect| match *effect {
            Effect::Define { value, .. } => Some(value),
            _ => None,
        })
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }
}
