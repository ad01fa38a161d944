//! `order-blocks`, LLVM's `CFGSort`: lays out a reducible function so that every edge goes forwards
//! or to the header of a loop around it, and each loop's blocks are together.
//!
//! This is reverse postorder, with all of a loop drawn up to its header. A legacy `catch` must
//! hold all the code that uses its exception, so it is kept together as if each use led back to it.
//!
//! First it splits the [`tables`] that are too long for an engine.

use cranelift_entity::SecondaryMap;

use super::tables;
use crate::Result;
use crate::analysis::{Cfg, Loops};
use crate::ir::Block;
use crate::pass::Context;
use crate::wasm::Function;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    tables::split(function);
    let mut back_edges = Vec::new();
    for &block in function.layout.iter().filter(|_| cx.options.legacy_exceptions) {
        let pads = function.blocks[block].insts.iter().filter_map(|inst| inst.op.caught());
        back_edges.extend(pads.map(|pad| (block, pad)));
    }
    back_edges.iter().for_each(|&(block, pad)| function.blocks[block].edges.push(pad.into()));
    let cfg = Cfg::new(function);
    back_edges.iter().for_each(|&(block, _)| _ = function.blocks[block].edges.pop());
    let loops = Loops::new(&cfg);
    // What lies directly in each loop, and in none, last block first.
    let mut members = SecondaryMap::<Block, Vec<Block>>::new();
    let mut pending = Vec::new();
    for &block in cfg.order().iter().rev() {
        loops.enclosing(block).map_or(&mut pending, |header| &mut members[header]).push(block);
    }
    function.layout.clear();
    while let Some(block) = pending.pop() {
        function.layout.push(block);
        pending.extend(members.get(block).into_iter().flatten());
    }
    Ok(())
}
