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
}

impl Trace {
    /// A trace whose first instruction is at offset `start` in the function's bytes.
    pub fn new(start: u32) -> Self {
        Trace { boundaries: vec![(start, 0)], effects: Vec::new() }
    }

    /// Adds an effect to the current instruction.
    pub fn add(&mut self, effect: Effect) {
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

    /// Every place that is written, as often as it is.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.effects.iter().filter_map(|effect| match *effect {
            Effect::Define { place, .. }
            | Effect::Clobber(place)
            | Effect::Copy { to: place, .. } => Some(place),
            _ => None,
        })
    }
}
