//! The blocks that seldom run, as far as their own code and what follows it can tell.

use cranelift_entity::SecondaryMap;

use super::{Function, Inst, Op};
use crate::analysis::Cfg;
use crate::ir::{Block, Traits};

/// Those that the input calls cold, the pads, those that call a `cold` function, and those from
/// which every path leads to such a block or never returns.
pub fn unlikely_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let calls_cold = |inst: &Inst| match inst.op {
        Op::Call { signature, .. } => function.signatures[signature].traits.contains(Traits::COLD),
        _ => false,
    };
    let mut is_unlikely = function.block_map::<bool>();
    for &id in cfg.order().iter().rev() {
        let block = &function.blocks[id];
        is_unlikely[id] = block.is_cold
            || block.is_pad()
            || block.insts.iter().any(calls_cold)
            || block.insts.last().is_some_and(|last| last.op != Op::Return)
                && block.successors().all(|next| is_unlikely[next]);
    }
    is_unlikely
}

/// Whether the program promises never to come to the block that has this `code`.
pub fn is_never_reached(code: &[Inst]) -> bool {
    code.iter().find(|inst| inst.op != Op::Keep).is_some_and(|first| first.op == Op::Unreachable)
}
