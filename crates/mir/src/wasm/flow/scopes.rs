//! The scopes that a function's edges need, and the blocks that each must span.

use std::cmp::Reverse;

use super::stackify::may_fall_through;
use crate::ir::BlockData;
use crate::wasm::{Function, Op};

/// A `block`, a `loop` or a `try`, over indices of the layout.
#[derive(Clone, Copy)]
pub struct Scope {
    pub marker: Op,
    /// A `block` or a `try` may have to open earlier, so as to enclose another scope whole.
    pub latest_start: usize,
    pub end: usize,
    /// The header of a `loop`, or the pad in the middle of a legacy `try`. What follows it in the
    /// scope can be entered only through it.
    head: Option<usize>,
}

/// What leads to a block, by indices of the layout.
#[derive(Clone, Copy, Default)]
struct Sources {
    /// The first that needs a label at its start.
    first_branch: Option<usize>,
    first_throw: Option<usize>,
    /// The last that branches back to it, or uses the exception that it has caught.
    last_behind: Option<usize>,
}

/// By falling end. Of those that end together, the outermost is first.
pub fn scopes(function: &Function, is_legacy: bool) -> Vec<Scope> {
    let (mut scopes, mut later) = (Vec::new(), Vec::<Scope>::new());
    for (index, sources) in sources(function, is_legacy).into_iter().enumerate().rev() {
        let block = function.layout[index];
        let ending_here =
            |marker, latest_start| Scope { marker, latest_start, end: index, head: None };
        scopes.extend(sources.first_branch.map(|at| ending_here(Op::Block { exit: block }, at)));
        let (marker, latest_start) = match sources.first_throw {
            Some(at) if is_legacy => (Op::Try { pad: block }, at),
            Some(at) => {
                scopes.push(ending_here(Op::Try { pad: block }, at));
                continue;
            }
            None if sources.last_behind.is_some() => (Op::Loop, index),
            None => continue,
        };
        // One that would end inside another goes on to the end of that.
        let mut end = sources.last_behind.unwrap_or(index) + 1;
        while let Some(inner) = later.pop_if(|inner| inner.head < Some(end)) {
            end = end.max(inner.end);
        }
        later.push(Scope { marker, latest_start, end, head: Some(index) });
        scopes.extend(later.last());
    }
    scopes.sort_by_key(|scope| (Reverse(scope.end), scope.head));
    scopes
}

fn sources(function: &Function, is_legacy: bool) -> Vec<Sources> {
    let indices = function.layout_indices();
    let mut all = vec![Sources::default(); function.layout.len()];
    for (source, &block) in function.layout.iter().enumerate() {
        let block = &function.blocks[block];
        for (edge, target) in block.successors().map(|next| indices[next] as usize).enumerate() {
            let sources = &mut all[target];
            if block.unwind_edge() == Some(edge) {
                sources.first_throw =
                    sources.first_throw.or(throws(block, is_legacy).then_some(source));
                sources.first_branch = sources.first_branch.or((!is_legacy).then_some(source));
            } else if target <= source {
                sources.last_behind = Some(source);
            } else if target > source + 1 || !may_fall_through(block, edge) {
                sources.first_branch.get_or_insert(source);
            }
        }
        if is_legacy {
            for pad in block.insts.iter().filter_map(|inst| inst.op.caught()) {
                all[indices[pad] as usize].last_behind = Some(source);
            }
        }
    }
    all
}

/// Whether the block's unwind edge is taken by throwing. An `exnref` is simply branched with.
pub fn throws(block: &BlockData<Op>, is_legacy: bool) -> bool {
    is_legacy || !block.insts.last().is_some_and(|last| matches!(last.op, Op::Rethrow { .. }))
}
