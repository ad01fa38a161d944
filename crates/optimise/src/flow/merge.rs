//! `merge-blocks`: joins each block to the one before it, if that is the only way in and leads
//! nowhere else.
//!
//! It needs nothing, and leaves no unreachable block. Empty blocks on branches stay, since their
//! records say what the source does on those ways, and they cost no code in the end.
//!
//! ```text
//! a: jump -> b(%x)           a: return %x
//! b(%y): return %y     =>
//! ```

use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::BlockData;

use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut has_replaced = false;
    for &block in cfg.order() {
        while let BlockData { insts, edges, .. } = &function.blocks[block]
            && insts.last().is_some_and(|last| last.op == Op::Jump)
            && cfg.predecessors(edges[0].target).len() == 1
        {
            has_replaced |= !edges[0].args.is_empty();
            function.merge_with_successor(block);
        }
    }
    let Function { layout, blocks, .. } = function;
    for &block in layout.iter().filter(|&&block| !cfg.is_reachable(block)) {
        blocks[block] = BlockData::default();
    }
    layout.retain(|&block| !blocks[block].insts.is_empty());
    if has_replaced {
        function.apply_replacements();
    }
}
