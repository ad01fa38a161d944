//! Tells the user's own code from the libraries' that it calls.
//!
//! Code is the user's if its source is on this machine, and is no standard library's.

use std::path::{Path, PathBuf};

use crate::dwarf::DebugInfo;
use crate::image::{Code, Image};

/// Parts of the paths of Rust's and C++'s standard libraries.
const LIBRARY_PATHS: [&str; 2] = ["/lib/rustlib/src/", "/include/c++/"];
/// How the names of C++'s runtime for exceptions start.
const RUNTIME_NAMES: [&str; 2] = ["__cxa_", "_Unwind_"];
/// Parts of the names of the functions that every Rust panic goes through one of.
const PANIC_NAMES: [&str; 4] = ["rust_begin_unwind", "panic_fmt", "begin_panic", "rust_panic"];

/// A place in the source that a frame has reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// Where the frame's variables are looked up.
    pub pc: u64,
    /// How many of the calls that are inlined there lie further in, and are left out.
    pub hidden_calls: usize,
}

impl Site {
    /// Its file and line.
    pub fn position(self, info: &DebugInfo) -> Option<(PathBuf, u64)> {
        let directory = &info.lines.at(self.pc)?.file.as_ref()?.directory;
        let frames = info.source_frames(self.pc);
        let (file, line) = frames.get(self.hidden_calls)?.position?;
        Some((directory.join(file), line))
    }
}

/// Whether any of a function's code is the user's.
pub fn is_in(info: &DebugInfo, function: &Code) -> bool {
    let rows = info.lines.within(&function.range).chunk_by(|one, next| one.file == next.file);
    let mut files = rows.filter_map(|rows| rows[0].file.as_ref());
    !is_runtime(function) && files.any(|file| is_own(&file.directory.join(&file.path)))
}

/// The innermost frame from `first` on that is in the user's code, and its site there.
pub fn innermost(
    image: &Image,
    info: &DebugInfo,
    stack: &[u64],
    first: usize,
) -> Option<(usize, Site)> {
    stack.iter().enumerate().skip(first).find_map(|(frame, pc)| {
        let pc = pc - u64::from(frame > 0);
        image.function_at(pc).filter(|function| !is_runtime(function))?;
        let mut sites =
            (0..info.source_frames(pc).len()).map(|hidden_calls| Site { pc, hidden_calls });
        let site = sites.find(|site| site.position(info).is_some_and(|(file, _)| is_own(&file)))?;
        Some((frame, site))
    })
}

/// The outermost frame that belongs to a Rust panic, if the stack has any.
pub fn panic_frame(image: &Image, stack: &[u64]) -> Option<usize> {
    let is_panic = |code: &Code| PANIC_NAMES.iter().any(|name| code.name.contains(name));
    stack.iter().rposition(|&pc| image.function_at(pc).is_some_and(is_panic))
}

fn is_runtime(function: &Code) -> bool {
    RUNTIME_NAMES.iter().any(|name| function.name.starts_with(name))
}

fn is_own(file: &Path) -> bool {
    let text = file.to_string_lossy();
    !LIBRARY_PATHS.iter().any(|part| text.contains(part)) && file.is_file()
}
