//! A *detour* is a long run of blocks in a loop, which only a test for equality leads to. Such tests
//! mostly fail, so the detour goes after the loop, and the usual way round stays short.
//!
//! ```text
//! header:                   header:
//!   b.ne latch                b.eq found
//! found: ...          =>    latch:
//! latch:                      b header
//!   b header                found: ...
//!                             b latch
//! ```

use std::ops::Range;

use super::graph::Graph;
use crate::aarch64::isa::{Condition, Op};

/// The fewest instructions in a detour.
const LENGTH: usize = 24;

/// How deep detours may be inside one another.
const MAX_DEPTH: u32 = 4;

struct Placer<'a> {
    graph: &'a Graph<'a>,
    /// The first block that leads to each.
    first_sources: Vec<usize>,
    /// The last block of the innermost loop around each.
    loop_ends: Vec<Option<usize>>,
    order: Vec<usize>,
}

/// The new order of the blocks.
pub fn move_out(graph: &Graph<'_>) -> Vec<usize> {
    let count = graph.count();
    let (mut first_sources, mut last_sources) = (vec![count; count], vec![None; count]);
    for block in 0..count {
        for next in graph.successors(block) {
            first_sources[next] = first_sources[next].min(block);
            if !graph.block(block).is_cold {
                last_sources[next] = Some(block);
            }
        }
    }
    let mut open_loops = Vec::new();
    let loop_end = |(block, last_source)| {
        open_loops.extend(last_source);
        while open_loops.pop_if(|end: &mut usize| *end < block).is_some() {}
        open_loops.last().copied()
    };
    let loop_ends = last_sources.into_iter().enumerate().map(loop_end).collect();
    let mut placer = Placer { graph, first_sources, loop_ends, order: Vec::with_capacity(count) };
    placer.place(0..count, 0);
    placer.order
}

impl Placer<'_> {
    fn place(&mut self, mut blocks: Range<usize>, depth: u32) {
        let (mut waiting, mut due) = (Vec::new(), usize::MAX);
        while let Some(block) = blocks.next() {
            self.order.push(block);
            if let Some(loop_end) = self.loop_ends[block].filter(|_| depth < MAX_DEPTH)
                && let Some(detour) = self.detour(block, blocks.end.min(loop_end))
            {
                (blocks.start, due) = (detour.end, due.min(loop_end));
                waiting.push(detour);
            } else if block >= due && self.graph.successors(block).all(|next| next != block + 1) {
                // Nothing falls through here.
                waiting.drain(..).for_each(|detour| self.place(detour, depth + 1));
                due = usize::MAX;
            }
        }
        waiting.into_iter().for_each(|detour| self.place(detour, depth + 1));
    }

    /// The detour that follows the block `test`, and ends by `limit`.
    fn detour(&self, test: usize, limit: usize) -> Option<Range<usize>> {
        let edges = match self.graph.terminator(test) {
            Op::BranchIfZero { .. } | Op::BranchIf { condition: Condition::Eq } => [0, 1],
            Op::BranchIf { condition: Condition::Ne } => [1, 0],
            _ => return None,
        };
        let [equal, unequal] = edges.map(|edge| self.graph.successor(test, edge));
        if equal != test + 1 {
            return None;
        }
        let is_inside = |&block: &usize| self.first_sources[block] >= test && block != unequal;
        let blocks = equal..(equal..limit).take_while(is_inside).last()? + 1;
        let length: usize = blocks.clone().map(|block| self.graph.block(block).insts.len()).sum();
        (length >= LENGTH).then_some(blocks)
    }
}
