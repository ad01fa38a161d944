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

use cranelift_entity::SecondaryMap;

use crate::aarch64::isa::{Condition, Function, Op};
use crate::ir::Block;

/// The fewest instructions in a detour.
const LENGTH: usize = 24;

/// How deep detours may be inside one another.
const MAX_DEPTH: u32 = 4;

/// Blocks go by their indices in the layout.
struct Placer<'a> {
    function: &'a Function,
    /// The first block that leads to each.
    first_sources: Vec<usize>,
    /// The last block of the innermost loop around each.
    loop_ends: Vec<Option<usize>>,
    placed: Vec<Block>,
}

/// The new layout. `indices` are those of the present one.
pub fn move_out(function: &Function, indices: &SecondaryMap<Block, u32>) -> Vec<Block> {
    let count = function.layout.len();
    let (mut first_sources, mut last_sources) = (vec![count; count], vec![0; count]);
    for (index, &block) in function.layout.iter().enumerate() {
        let data = &function.blocks[block];
        for next in data.successors().map(|next| indices[next] as usize) {
            first_sources[next] = first_sources[next].min(index);
            last_sources[next] = if data.is_cold { last_sources[next] } else { index };
        }
    }
    let mut open_loops = Vec::new();
    let loop_end = |(index, last_source): (usize, usize)| {
        open_loops.push(last_source);
        while open_loops.pop_if(|end| *end < index).is_some() {}
        open_loops.last().copied().filter(|_| index > 0)
    };
    let loop_ends = last_sources.into_iter().enumerate().map(loop_end).collect();
    let mut placer =
        Placer { function, first_sources, loop_ends, placed: Vec::with_capacity(count) };
    placer.place(0..count, 0);
    placer.placed
}

impl Placer<'_> {
    fn place(&mut self, mut blocks: Range<usize>, depth: u32) {
        let (mut waiting, mut due) = (Vec::new(), usize::MAX);
        while let Some(index) = blocks.next() {
            let layout = &self.function.layout;
            self.placed.push(layout[index]);
            let mut successors = self.function.blocks[layout[index]].successors();
            if let Some(loop_end) = self.loop_ends[index].filter(|_| depth < MAX_DEPTH)
                && let Some(detour) = self.detour(index, blocks.end.min(loop_end))
            {
                (blocks.start, due) = (detour.end, due.min(loop_end));
                waiting.push(detour);
            } else if index >= due && successors.all(|next| Some(&next) != layout.get(index + 1)) {
                // Nothing falls through here.
                waiting.drain(..).for_each(|detour| self.place(detour, depth + 1));
                due = usize::MAX;
            }
        }
        waiting.into_iter().for_each(|detour| self.place(detour, depth + 1));
    }

    /// The detour that follows the block at `test`, and ends by `limit`.
    fn detour(&self, test: usize, limit: usize) -> Option<Range<usize>> {
        let Function { layout, blocks, .. } = self.function;
        let data = &blocks[layout[test]];
        let if_equal = match data.insts.last()?.op {
            Op::BranchIfZero { .. } | Op::BranchIf { condition: Condition::Eq } => 0,
            Op::BranchIf { condition: Condition::Ne } => 1,
            _ => return None,
        };
        let [equal, unequal] = [if_equal, 1 - if_equal].map(|edge| data.edges[edge].target);
        if layout.get(test + 1) != Some(&equal) {
            return None;
        }
        let is_inside =
            |&index: &usize| self.first_sources[index] >= test && layout[index] != unequal;
        let end = (test + 1..limit).take_while(is_inside).last()? + 1;
        let length: usize = layout[test + 1..end].iter().map(|&it| blocks[it].insts.len()).sum();
        (length >= LENGTH).then_some(test + 1..end)
    }
}
