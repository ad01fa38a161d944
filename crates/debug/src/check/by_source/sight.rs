//! What a debugger shows at a stop.

use std::ops::Range;
use std::sync::Arc;

use super::stops::Line;
use crate::dwarf::{EntryId, Expression, Failure, Scalar, Shown};
use crate::image::Target;
use crate::source::{PlaceId, RoutineId};

/// Where `support.c` has its heap. The first word tells which blocks it has handed out.
pub(super) fn heap(target: Target) -> Range<u64> {
    match target {
        Target::Wasm32 => 0x2000_0000..1 << 32,
        Target::Aarch64 => 0x70_0000_0000..0x71_0000_0000,
    }
}

/// What the program has done.
pub(super) enum Event {
    Stop(Stop),
    /// It has stopped at this address, for a line that is in none of its frames.
    Astray(u64, Line),
}

pub(super) struct Stop {
    pub(super) place: PlaceId,
    /// Several statements may start at one address.
    pub(super) sight: Arc<Sight>,
    /// How many of the innermost frames are inlined calls that have not begun.
    pub(super) hidden: usize,
    /// How often the place has stopped before.
    pub(super) ordinal: u32,
}

pub(super) struct Sight {
    pub(super) pc: u64,
    /// Those of the source's functions, innermost first.
    pub(super) frames: Vec<Frame>,
    pub(super) globals: Vec<Value>,
    /// The first word of the heap.
    pub(super) allocations: [u8; 4],
}

pub(super) struct Frame {
    pub(super) routine: RoutineId,
    /// 0 if the DWARF gives none.
    pub(super) line: u64,
    pub(super) values: Vec<Value>,
}

/// A variable of the DWARF.
pub(super) struct Subject {
    pub(super) id: EntryId,
    pub(super) name: String,
    pub(super) line: u64,
    pub(super) layout: Arc<Layout>,
    /// The twin's objects that it may be, if it is global.
    pub(super) objects: Vec<usize>,
}

/// The part of a type that is compared.
pub(super) struct Layout {
    pub(super) scalars: Vec<Scalar>,
    /// How many bytes hold them.
    pub(super) span: usize,
}

pub(super) struct Value {
    pub(super) subject: Arc<Subject>,
    pub(super) location: Option<Expression>,
    pub(super) reading: Result<Reading, Failure>,
    /// Whether it differs from what the variable last showed.
    pub(super) is_fresh: bool,
}

/// An object, and what its pointers lead to.
pub(super) struct Reading {
    pub(super) layout: Arc<Layout>,
    pub(super) shown: Shown,
    /// Each with the index of the scalar that points to it, in order.
    pub(super) pointees: Vec<(usize, Reading)>,
}

impl Stop {
    pub(super) fn frames(&self) -> &[Frame] {
        &self.sight.frames[self.hidden..]
    }
}
