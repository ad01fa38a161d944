//! Where a program died, in the words of its source.

use std::fmt::Write;

use crate::dwarf::{DebugInfo, SourceFrame};
use crate::image::Image;
use crate::machine::{DeadFrame, Death};

/// How many frames are shown. An overflowing stack has thousands.
const MAX_FRAMES: usize = 64;

/// The cause of death, and then a line for each frame, inlined calls included.
pub fn describe(death: &Death, image: &Image) -> String {
    // Without DWARF, the symbols still say something.
    let info = DebugInfo::load(image).unwrap_or_default();
    let mut text = death.cause.clone();
    let lines = death.stack.iter().take(MAX_FRAMES).flat_map(|frame| calls(frame, image, &info));
    for (number, line) in lines.enumerate() {
        _ = write!(text, "\n  #{number} {line}");
    }
    if death.stack.len() > MAX_FRAMES {
        text += "\n  ...";
    }
    text
}

/// The calls that one frame of the machine stands for, innermost first.
fn calls(frame: &DeadFrame, image: &Image, info: &DebugInfo) -> Vec<String> {
    let calls = frame.pc.map_or_else(Vec::new, |pc| info.source_frames(pc));
    if calls.is_empty() {
        let name = demangle(&frame.symbol).unwrap_or_else(|| frame.symbol.clone());
        let offset = frame.pc.map(|pc| format!(" at file offset {:#x}", image.file_offset(pc)));
        return vec![name + &offset.unwrap_or_default()];
    }
    let describe = |(number, call): (usize, &SourceFrame<'_>)| {
        let name = demangle(call.symbol).unwrap_or_else(|| call.name.to_owned());
        let inlined = if number + 1 < calls.len() { " [inlined]" } else { "" };
        match call.position {
            Some((file, 0)) => format!("{name}{inlined} in {file}"),
            Some((file, line)) => format!("{name}{inlined} at {file}:{line}"),
            None => format!("{name}{inlined}"),
        }
    };
    calls.iter().enumerate().map(describe).collect()
}

/// Rust comes first, since its older symbols are also valid C++ ones.
fn demangle(symbol: &str) -> Option<String> {
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => Some(format!("{name:#}")),
        // A bare type is a symbol too, so `f` would be taken for `float`.
        Err(_) if symbol.starts_with("_Z") => {
            cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
        }
        Err(_) => None,
    }
}
