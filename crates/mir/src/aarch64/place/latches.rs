//! Puts the blocks between a loop's last exit and its jump back before its header, so that they
//! fall into it. The loop is then entered by a jump, and goes round without one.
//!
//! ```text
//!                             b header
//! header:                   latch:
//!   cbz x0, exit              mov x0, x1
//! latch:              =>    header:
//!   mov x0, x1                cbnz x0, latch
//!   b header                exit:
//! exit:
//! ```

use crate::aarch64::branches::conditional_bits;
use crate::aarch64::isa::{Function, Op};
use crate::ir::Block;

/// The most blocks in such a loop. A longer one would hardly notice.
const LOOP_BLOCKS: usize = 24;

pub fn move_up(function: &Function, layout: &mut [Block]) {
    let mut is_passed = function.block_map::<bool>();
    for last in 0..layout.len() {
        let latch = &function.blocks[layout[last]];
        is_passed[layout[last]] = true;
        if latch.insts.last().is_some_and(|last| last.op == Op::Jump)
            && is_passed[latch.edges[0].target]
        {
            let (before, after) = layout.split_at_mut(last + 1);
            rotate(function, &mut before[last.saturating_sub(LOOP_BLOCKS)..], after.first());
        }
    }
}

/// The last of `blocks` jumps back, perhaps to another of them. `next` follows them.
fn rotate(function: &Function, blocks: &mut [Block], next: Option<&Block>) {
    let header = function.blocks[blocks[blocks.len() - 1]].edges[0].target;
    let Some(start) = blocks.iter().rposition(|&block| block == header) else { return };
    let body = &mut blocks[start..];
    let is_exit = |(index, pair): &(usize, &[Block])| {
        let block = &function.blocks[pair[0]];
        let is_last_test = index + 2 == body.len();
        let leaves = |target| Some(&target) == next || is_last_test && !body.contains(&target);
        block.insts.last().is_some_and(|last| conditional_bits(last.op).is_some())
            && block.successors().any(|target| target == pair[1])
            && block.successors().any(leaves)
    };
    if let Some((exit, _)) = body.windows(2).enumerate().rfind(is_exit) {
        body.rotate_left(exit + 1);
    }
}
