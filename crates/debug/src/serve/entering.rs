//! Makes lldb's `step` stop after a function's prologue, and pass over functions with no source.
//!
//! lldb 22 does neither, since it can't tell that a wasm frame is younger than another. It stops
//! wherever the single step of a call leads. So that step is made longer.

use super::own_code;
use crate::dwarf::DebugInfo;
use crate::image::{Code, Image};
use crate::machine::wasm::code;

/// An instruction in one activation.
#[derive(Clone, Copy)]
pub struct Goal {
    pub pc: u64,
    /// The number of frames.
    pub depth: usize,
}

/// Where to go on to, after a step from the instruction at `from` has led to this stack.
pub fn goal(image: &Image, info: &DebugInfo, from: u64, stack: &[u64]) -> Option<Goal> {
    let has_lines = |code: &Code| !info.lines.within(&code.range).is_empty();
    // Without lines, `step` is `stepi`.
    let caller = image.function_at(from).filter(|caller| has_lines(caller))?;
    let callee = image.function_at(stack[0]).filter(|callee| callee.entry == stack[0])?;
    // If the caller has no source here either, lldb may have been told where to find it.
    if !has_lines(callee) || own_code::is_in(info, caller) && !own_code::is_in(info, callee) {
        let back = stack.get(1).filter(|&&back| image.function_at(back).is_some())?;
        return Some(Goal { pc: *back, depth: stack.len() - 1 });
    }
    let end = info.lines.prologue_end(&callee.range)?;
    code::is_straight(image, callee.entry..end).then_some(Goal { pc: end, depth: stack.len() })
}
