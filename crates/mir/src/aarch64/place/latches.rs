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

use super::graph::Graph;
use crate::aarch64::branches::conditional_bits;
use crate::aarch64::isa::Op;

/// The most blocks in such a loop. A longer one would hardly notice.
const LOOP_BLOCKS: usize = 32;

pub fn move_up(graph: &Graph<'_>, order: &mut [usize]) {
    for last in 0..order.len() {
        let (before, after) = order.split_at_mut(last + 1);
        let latch = before[last];
        if graph.terminator(latch) == Op::Jump
            && !graph.block(latch).is_cold
            && let header = graph.successor(latch, 0)
            && header < latch
            && let Some(length) = before.iter().rev().take(LOOP_BLOCKS).position(|&it| it == header)
        {
            rotate(graph, &mut before[last - length..], after.first().copied());
        }
    }
}

/// The last block of `body` jumps to the first. `next` follows them.
fn rotate(graph: &Graph<'_>, body: &mut [usize], next: Option<usize>) {
    let is_exit = |&index: &usize| {
        let is_last_test = index + 2 == body.len();
        let leaves = |target| Some(target) == next || is_last_test && !body.contains(&target);
        conditional_bits(graph.terminator(body[index])).is_some()
            && graph.successors(body[index]).any(|target| target == body[index + 1])
            && graph.successors(body[index]).any(leaves)
    };
    if let Some(exit) = (0..body.len() - 1).rfind(is_exit) {
        body.rotate_left(exit + 1);
    }
}
