//! What a pass is, and what it may know besides its function.

use crate::Result;
use crate::ir::{Function, Module};

/// A named step of a pipeline. Its name is also that of the stage it leaves a function in.
pub struct Pass<Op> {
    pub name: &'static str,
    pub run: fn(&Context<'_>, &mut Function<Op>) -> Result<()>,
}

/// The read-only surroundings of the function being compiled.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub level: Level,
    /// On wasm, return several values as such and not through memory.
    pub multivalue: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// `-O0`: compile as fast as possible.
    Fast,
    /// `-O2`.
    #[default]
    Optimised,
    /// `-Og`: as `-O2`, but values that variables name stay alive.
    Debuggable,
}
