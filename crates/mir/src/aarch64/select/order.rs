//! The order of the blocks.
//!
//! A block comes after all that lead to it, but for back edges, which the allocator relies on.
//! Within that, fast code keeps the input's order. Optimised code keeps each loop together, follows
//! a block with a successor that it can fall into, and leaves pads and dead ends until last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, Loops};
use crate::generic::{Function, Op};
use crate::ir::Block;

/// Of the blocks that are ready, the greatest goes next.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Preference {
    is_likely: bool,
    /// How many loops are around it. A header is outside its own, which has not begun.
    depth: u32,
    /// How many blocks had been placed when it became ready.
    recency: usize,
}

/// The reachable blocks in order. `loops` is None for fast code.
pub fn blocks(function: &Function, cfg: &Cfg, loops: Option<&Loops>) -> Vec<Block> {
    let mut original = SecondaryMap::<Block, usize>::new();
    function.layout.iter().enumerate().for_each(|(index, &block)| original[block] = index);
    let is_forward = |source, target| cfg.rank(source) < cfg.rank(target);
    let mut waiting = SecondaryMap::<Block, usize>::new();
    let mut depths = SecondaryMap::<Block, u32>::new();
    for &block in cfg.order() {
        let sources = cfg.predecessors(block).iter();
        waiting[block] = sources.filter(|&&source| is_forward(source, block)).count();
        if let Some(header) = loops.and_then(|loops| loops.enclosing(block)) {
            depths[block] = depths[header] + 1;
        }
    }

    let mut order = Vec::with_capacity(cfg.order().len());
    let mut ready = BinaryHeap::from([(Preference::default(), Reverse(0))]);
    while let Some((_, Reverse(index))) = ready.pop() {
        let block = function.layout[index];
        order.push(block);
        for next in function.blocks[block].successors().filter(|&next| is_forward(block, next)) {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                let last = function.blocks[next].insts.last();
                let preference = loops.map(|_| Preference {
                    is_likely: last.is_some_and(|inst| inst.op != Op::Unreachable)
                        && !function.blocks[next].is_pad(),
                    depth: depths[next],
                    recency: order.len(),
                });
                ready.push((preference.unwrap_or_default(), Reverse(original[next])));
            }
        }
    }
    order
}
