//! A function's memory on the stack.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, entity_impl};

use super::{Align, AssignmentId, Operand};
use crate::{Error, Result};

/// With the largest alignment and the most arguments, every offset still fits in an `i32`.
const MAX_BYTES: u64 = 1 << 30;

/// The area that inlined calls share is sorted like a slot of this size.
const SHARED_RANK: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

/// An object of fixed size in the frame. Two share memory only if their activations are apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u32,
    pub align: Align,
    /// Its distance from the frame base, once the frame is laid out, if that distance is fixed.
    /// Until then only a stack argument has one: its distance from the caller's stack pointer.
    pub offset: Option<i32>,
    pub kind: SlotKind,
    pub content: Content,
    /// The assignment that its allocation counts as, by which its variable starts with no value.
    pub assignment: Option<AssignmentId>,
    /// Present once `track-assignments` has described a variable in it.
    pub marks: Option<Marks>,
    pub activation: Activation,
}

/// The inlined call that a slot belongs to, as a range of numbers. A call's range holds those of the
/// calls inside it. So calls whose ranges are apart never run at once, and their slots lie over one
/// another, as their frames would have.
///
/// The default is empty, for a slot that lasts as long as the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activation {
    pub start: u32,
    pub end: u32,
}

impl Activation {
    pub fn is_inlined(self) -> bool {
        self.start < self.end
    }

    /// Whether it lasts all through `other`.
    pub fn covers(self, other: Activation) -> bool {
        !self.is_inlined()
            || other.is_inlined() && self.start <= other.start && other.end <= self.end
    }
}

impl SlotData {
    /// A slot that has no offset yet, and whose content is unknown.
    pub fn new(size: u32, align: Align, kind: SlotKind) -> Self {
        SlotData {
            size,
            align,
            offset: None,
            kind,
            content: Content::Other,
            assignment: None,
            marks: None,
            activation: Activation::default(),
        }
    }

    fn is_shared(&self) -> bool {
        self.kind == SlotKind::Object && self.activation.is_inlined()
    }
}

keywords! {
    #[derive(Default)]
    pub enum SlotKind {
        /// Memory that the program may reach through any pointer.
        #[default]
        Object = "object",
        /// An object with an array, which lies above the others so that an overflow hits the guard.
        Array = "array",
        /// A [place](super::Place::Slot) for values. Its address is never taken.
        Spill = "spill",
        /// Where calls find their stack arguments.
        Outgoing = "outgoing",
        /// A stack protector's guard, which lies above every object.
        Guard = "guard",
    }
}

keywords! {
    /// What a slot was allocated as.
    #[derive(Default, PartialOrd, Ord)]
    pub enum Content {
        /// One integer, pointer or float.
        Scalar = "scalar",
        #[default]
        Other = "other",
        /// An array, or an aggregate that holds one.
        Array = "has-array",
        /// The same, with an array that `ssp` protects: one of eight or more characters, by default.
        Buffer = "has-buffer",
    }
}

keywords! {
    /// What the [linked](super::Link) records of a slot's variables showed.
    #[derive(PartialOrd, Ord)]
    pub enum Marks {
        Plain = "marked",
        /// A copy to the variable is gone. An earlier call may now write the variable in its place.
        LostCopy = "lost-copy",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub slots: PrimaryMap<Slot, SlotData>,
    /// What slots are addressed from, once the frame is laid out: `DW_AT_frame_base`.
    pub base: Option<Operand>,
    /// Whether the IR asks for a frame pointer even where the code needs none.
    pub keeps_pointer: bool,
    /// Whether each page of stack must be touched in turn, so that none can skip a guard page.
    pub is_probed: bool,
    /// A bit for each integer register that is the program's own. It is neither allocated nor saved.
    pub reserved: u32,
    /// Known once the frame is laid out. It is only for reports, and MIR text leaves it out.
    pub usage: StackUsage,
}

/// How much stack a function takes, without those that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackUsage {
    /// With the most that aligning the frame can skip.
    pub bytes: u32,
    /// Whether objects of variable size come on top.
    pub is_dynamic: bool,
}

impl StackUsage {
    pub fn new(bytes: u32, align: Align) -> Self {
        let skipped = align.bytes().saturating_sub(Align::STACK.bytes()) as u32;
        StackUsage { bytes: bytes + skipped, is_dynamic: false }
    }
}

/// Where slots lie, from the bottom of their area.
pub struct Packing {
    pub offsets: Vec<(Slot, u32)>,
    /// A multiple of the stack's alignment.
    pub size: u32,
}

impl Frame {
    pub fn add_slot(&mut self, size: u32, align: Align) -> Slot {
        self.slots.push(SlotData::new(size, align, SlotKind::Object))
    }

    /// Puts first the slots that gain most from a small offset, and a guard last, after the arrays.
    pub fn sort(&self, slots: &mut [Slot]) {
        slots.sort_by_key(|&slot| {
            let SlotData { kind, size, .. } = self.slots[slot];
            let size = if self.slots[slot].is_shared() { SHARED_RANK } else { size };
            (kind == SlotKind::Guard, kind == SlotKind::Array, kind != SlotKind::Spill, size)
        });
    }

    /// Lays `slots` one after another from `start`. Even empty ones get different addresses. Those of
    /// inlined calls share one area, where the first of them is listed.
    pub fn pack(&self, slots: &[Slot], start: u32) -> Result<Packing> {
        let mut offsets = Vec::with_capacity(slots.len());
        let mut place = |slot: Slot, above: u64| {
            let offset = self.slots[slot].align.round_up(above);
            offsets.push((slot, offset as u32));
            offset + u64::from(self.slots[slot].size.max(1))
        };
        let mut shared: Vec<_> =
            slots.iter().filter(|&&slot| self.slots[slot].is_shared()).collect();
        shared.sort_by_key(|&&slot| {
            let SlotData { activation, size, .. } = self.slots[slot];
            (activation.start, Reverse(activation.end), size)
        });
        let mut end = u64::from(start);
        for &slot in slots {
            if !self.slots[slot].is_shared() {
                end = place(slot, end);
                continue;
            }
            // The end of each activation around the present one, and of its memory.
            let (mut outer, bottom) = (Vec::<(u32, u64)>::new(), end);
            for &slot in shared.drain(..) {
                let activation = self.slots[slot].activation;
                while outer.pop_if(|(end, _)| *end <= activation.start).is_some() {}
                let top = place(slot, outer.last().map_or(bottom, |&(_, top)| top));
                outer.push((activation.end, top));
                end = end.max(top);
            }
        }
        if end >= MAX_BYTES {
            return Err(Error::limit("a stack frame of 1 GiB or more"));
        }
        Ok(Packing { offsets, size: Align::STACK.round_up(end) as u32 })
    }
}
