//! `place-blocks`: orders the blocks so that likely paths are short, and take few jumps.
//!
//! It runs after allocation, which needs each block to follow those that lead to it, and which adds
//! blocks of moves. Only the layout changes.
//!
//! 1. Cold blocks go last.
//! 2. [`detours`] move out of their loops.
//! 3. [`latches`] move before their headers.
//!
//! A bypassed block has no code, and goes just before the block that it leads to.

mod detours;
mod graph;
mod latches;

use self::graph::Graph;
use super::isa::Function;
use crate::Result;
use crate::pass::{Context, Level};

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    if context.options.level == Level::Fast || function.layout.len() < 3 {
        return Ok(());
    }
    let mut records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
    if !context.kept.is_empty() && records.any(|record| context.keeps_inlined(record)) {
        return Ok(());
    }
    let graph = Graph::new(function);
    let mut order = detours::move_out(&graph);
    latches::move_up(&graph, &mut order);
    function.layout = graph.layout(&order);
    Ok(())
}
