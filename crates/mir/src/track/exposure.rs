//! What a target says about its finished instructions, so that stops can be put among them.

use varloc_source::{Program, SiteId};

use crate::analysis::Line;
use crate::ir::{Inst, Opcode};

/// Whether it matters on which side of an instruction a debugger stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// It changes only places, which value tracking follows.
    None,
    /// It may write memory, or fault.
    Memory,
    /// A debugger may look at this frame from the callee's.
    Call,
    /// It holds an address for the statement just before it.
    Stop,
}

/// An instruction set that debuggers stop in.
pub trait Stoppable: Opcode {
    /// A `stop` that has an address of its own.
    const NOP: Self;
    /// A `stop` that shares the next instruction's address.
    const STOP: Self;

    fn exposure(self) -> Exposure;

    /// Whether it makes no code, or in some places none.
    fn may_be_empty(self) -> bool;
}

/// Whether a stop for `statement` may be at the address of `inst`. A fault there must show a line
/// that is under way, and a call all its frames.
pub fn may_cover<Op: Stoppable>(source: &Program, statement: SiteId, inst: &Inst<Op>) -> bool {
    let own = inst.from.site.expand().filter(|&site| Line::of(source, site).is_some());
    own.is_none_or(|own| match inst.op.exposure() {
        Exposure::Call => Line::of(source, statement) == Line::of(source, own),
        Exposure::Memory if inst.from.position.is_some() => {
            Line::of(source, statement).is_some_and(|line| line.is_under_way(source, own))
        }
        _ => true,
    })
}
