//! A function's memory on the stack.

use cranelift_entity::{PrimaryMap, entity_impl};

use super::{Align, Operand};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

/// An object of fixed size in the frame. No two share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u32,
    pub align: Align,
    /// Its distance from the frame base, once the frame is laid out, if that distance is fixed.
    /// Until then only a stack argument has one: its distance from the caller's stack pointer.
    pub offset: Option<i32>,
    pub kind: SlotKind,
}

keywords! {
    #[derive(Default)]
    pub enum SlotKind {
        /// Memory that the program may reach through any pointer.
        #[default]
        Object = "object",
        /// A [place](super::Place::Slot) for values. Its address is never taken.
        Spill = "spill",
        /// Where calls find their stack arguments.
        Outgoing = "outgoing",
        /// A stack protector's guard, which lies above every object.
        Guard = "guard",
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
}

impl Frame {
    pub fn add_slot(&mut self, size: u32, align: Align) -> Slot {
        self.slots.push(SlotData { size, align, offset: None, kind: SlotKind::Object })
    }
}
