//! The twin has one thread, so its thread-local variables can be globals. Those have fixed addresses,
//! which its tables need.

use rustc_hash::FxHashSet;

use crate::ir::Global;
use crate::ir::text::words;

const ADDRESS: &str = "@llvm.threadlocal.address.";
/// This too gives back its argument, which may be any pointer.
const IDENTITY: &str = "@llvm.strip.invariant.group.";

/// Makes globals of the thread-local variables that `modules` define. A library's stay as they are.
pub fn make_thread_locals_global(modules: &mut [String]) {
    let lines = || modules.iter().flat_map(|module| module.lines());
    let defined: FxHashSet<String> = (lines().filter_map(thread_local))
        .filter(|(words, _)| !words.contains(&"external") && !words.contains(&"extern_weak"))
        .map(|(words, _)| words[0].to_owned())
        .collect();
    for module in modules.iter_mut().filter(|_| !defined.is_empty()) {
        let rewrite = |line: &str| match thread_local(line) {
            Some((words, model)) if defined.contains(words[0]) => {
                line.replacen(&format!(" {model} "), " ", 1)
            }
            _ => line.replace(ADDRESS, IDENTITY),
        };
        *module = module.split_inclusive('\n').map(rewrite).collect();
    }
}

/// If a line is that of a thread-local variable, its first words, and the one of them that says so.
fn thread_local(line: &str) -> Option<(Vec<&str>, &str)> {
    let global = line.starts_with('@').then(|| Global::parse(line.trim_end()))??;
    let words = words(global.items[0]);
    let model = words.iter().copied().find(|word| word.starts_with("thread_local"))?;
    Some((words, model))
}
