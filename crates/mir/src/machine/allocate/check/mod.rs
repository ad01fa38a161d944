//! The allocator's checker. It proves that the allocated function computes what its input did.
//!
//! `shape` checks that the input's instructions and edges are all still there, and that their
//! constraints hold. `flow` checks that each argument's place holds the value that it names. Neither
//! uses anything that the allocator worked out.

mod flow;
mod shape;

use crate::Error;
use crate::ir::{Block, Function};
use crate::machine::{MachineOp, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    #[error("the instructions or edges are not those of the input")]
    Changed,
    #[error("an operand is not in its fixed register")]
    Fixed,
    #[error("an operand is in a reserved register, or one of the wrong class")]
    Forbidden,
    #[error("a result does not share the register of its tied argument")]
    Tied,
    #[error("a result overwrites an operand that is still needed")]
    Overlap,
    #[error("an argument's place holds another value")]
    WrongValue,
    #[error("an argument's register has been destroyed")]
    Destroyed,
    #[error("an argument has been through a copy that is too narrow")]
    Truncated,
}

/// A rule that is broken at instruction `index` of `block`, after allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub block: Block,
    pub index: usize,
}

impl Violation {
    pub fn into_error<Op: MachineOp>(self, function: &Function<Op>) -> Error {
        let inst = &function.blocks[self.block].insts[self.index];
        let message = format!("registers are allocated wrongly: {}: {:?}", self.rule, inst.op);
        Error::invalid(message).at(inst.from.site.expand())
    }
}

pub fn check<Op: MachineOp>(
    before: &Function<Op>,
    after: &Function<Op>,
    allocatable: Registers,
) -> Result<(), Violation> {
    shape::check(before, after, allocatable)?;
    flow::check(after)
}
