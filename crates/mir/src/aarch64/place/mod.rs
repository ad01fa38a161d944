//! `place-blocks`: orders the blocks so that likely paths are short, and take few jumps.
//!
//! It runs after allocation, which needs each block to follow those that lead to it, and which adds
//! blocks of moves. Only the layout changes.
//!
//! 1. Cold blocks go last.
//! 2. [`detours`] move out of their loops.
//! 3. [`latches`] move before their headers.

mod detours;
mod latches;

use super::isa::Function;
use crate::Result;
use crate::pass::{Context, Level};

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    if context.options.level == Level::Fast {
        return Ok(());
    }
    function.layout[1..].sort_by_key(|&block| function.blocks[block].is_cold);
    let indices = function.layout_indices();
    let goes_back = |&block: &_| {
        let data = &function.blocks[block];
        !data.is_cold && data.successors().any(|next| indices[next] <= indices[block])
    };
    if function.layout.iter().any(goes_back) {
        let mut layout = detours::move_out(function, &indices);
        latches::move_up(function, &mut layout);
        function.layout = layout;
    }
    Ok(())
}
