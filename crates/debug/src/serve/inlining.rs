//! Lets lldb read the outer frames of a stack that has inlined calls.
//!
//! lldb 22 gives a frame no way to read locals if its number, which counts inlined calls, is as
//! great as the number of frames that the stub reported. Frames at address 0 make up the difference.

use super::recursion::Position;
use crate::dwarf::DebugInfo;

/// How many frames to add. They show in a backtrace, so none is added for the sake of the C
/// library's start-up code, whose names start with `_`.
pub fn filler_frames(info: &DebugInfo, stack: &[Position]) -> usize {
    let (mut number, mut needed) = (0, 0);
    for (index, frame) in stack.iter().enumerate() {
        let pc = frame.lookup_address(index);
        number += 1;
        let Some(function) = info.function_at(pc) else { continue };
        if !function.name.starts_with('_') {
            needed = number;
        }
        number += function.scopes_at(pc).filter(|scope| scope.inlined.is_some()).count();
    }
    needed.saturating_sub(stack.len())
}
