//! The order of the blocks.
//!
//! A block comes after all that lead to it, but for back edges, which the allocator relies on.
//! Within that, fast code keeps the input's order. Optimised code keeps each loop together, follows
//! a block with a successor that it can fall into, and leaves dead ends until last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::analysis::{Cfg, Loops};
use crate::generic::{Function, Op};
use crate::ir::Block;

/// Of the blocks that are ready, the greatest goes next.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    /// Whether the `invoke` that was just placed returns to it.
    is_return: bool,
    /// Whether some path from it goes round a loop or returns.
    goes_on: bool,
    /// How many loops are around it. A header is outside its own, which has not begun.
    depth: u32,
    /// How many blocks had been placed when it became ready.
    recency: usize,
}

/// The reachable blocks in order. `loops` is None for fast code.
pub fn blocks(function: &Function, cfg: &Cfg, loops: Option<&Loops>) -> Vec<Block> {
    let original = function.layout_indices();
    let is_forward = |source, target| cfg.rank(source) < cfg.rank(target);
    let mut waiting = function.block_map::<usize>();
    let mut is_dead_end = function.block_map::<bool>();
    for &block in cfg.order().iter().rev() {
        let data = &function.blocks[block];
        is_dead_end[block] = data.insts.last().is_some_and(|last| last.op != Op::Return)
            && data.successors().all(|next| is_dead_end[next]);
        let sources = cfg.predecessors(block).iter();
        waiting[block] = sources.filter(|&&source| is_forward(source, block)).count();
    }

    let mut order = Vec::with_capacity(cfg.order().len());
    let mut ready = BinaryHeap::from([(Preference::default(), Reverse(0))]);
    while let Some((_, Reverse(index))) = ready.pop() {
        let block = function.layout[index as usize];
        order.push(block);
        for next in function.blocks[block].successors().filter(|&next| is_forward(block, next)) {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                let preference = loops.map(|loops| Preference {
                    is_return: function.blocks[block].pad().is_some_and(|pad| pad != next),
                    goes_on: !is_dead_end[next],
                    depth: loops.depth(next) - u32::from(loops.is_header(next)),
                    recency: order.len(),
                });
                ready.push((preference.unwrap_or_default(), Reverse(original[next])));
            }
        }
    }
    order
}
