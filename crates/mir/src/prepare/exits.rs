//! Finds where a function gives up its frame.

use crate::generic::{CallKind, Function, Op};
use crate::ir::Block;

/// The index of the instruction with which `block` leaves the function in the ordinary way, if it does.
pub fn exit_of(function: &Function, block: Block) -> Option<usize> {
    let mut insts = function.blocks[block].insts.iter();
    insts.position(|inst| matches!(inst.op, Op::Return | Op::Call { kind: CallKind::MustTail, .. }))
}
