//! Finds the cold blocks, whose code and spills are kept off the other paths.
//!
//! A block is *unlikely* if the input says so, if it is a pad, if it calls a `cold` function, or if
//! it leads only to unlikely blocks and dead ends. An edge is cold if it leaves a cold block, or
//! chooses an unlikely block over one that is not. A block is cold if every way into it is.

use crate::analysis::Cfg;
use crate::generic::{Function, Inst, Op};
use crate::ir::Traits;

pub fn mark(function: &mut Function, cfg: &Cfg) {
    let mut is_unlikely = function.block_map::<bool>();
    for &block in cfg.order().iter().rev() {
        let data = &function.blocks[block];
        let is_rare = |inst: &Inst| match inst.op {
            Op::Call { signature, .. } => {
                function.signatures[signature].traits.contains(Traits::COLD)
            }
            op => matches!(op, Op::Unreachable | Op::LandingPad { .. }),
        };
        is_unlikely[block] = data.is_cold
            || data.insts.iter().any(is_rare)
            || !data.edges.is_empty() && data.successors().all(|next| is_unlikely[next]);
    }
    let mut is_warm = function.block_map::<bool>();
    is_warm[function.entry()] = true;
    for &block in cfg.order() {
        let data = &mut function.blocks[block];
        data.is_cold = !is_warm[block];
        let has_choice = data.successors().any(|next| !is_unlikely[next]);
        for next in data.successors().filter(|&next| !data.is_cold && data.pad() != Some(next)) {
            is_warm[next] |= !(has_choice && is_unlikely[next]);
        }
    }
}
