//! What a pass is, and what it may know besides its function.

mod inquiry;
mod kept;
mod statistics;

pub use inquiry::{Account, Cause, Gap, History, Identity, Inquiry, Loss, Lost};
pub use kept::Kept;
pub use statistics::{Availability, Statistics};

use crate::Result;
use crate::ir::{Function, Module, Record};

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
    pub kept: &'a Kept,
    /// Present under `--stats`.
    pub statistics: Option<&'a Statistics>,
    /// Present under `varloc explain`.
    pub inquiry: Option<&'a Inquiry>,
}

impl<'a> Context<'a> {
    /// A context that keeps nothing for `-Og`, and that nobody watches.
    pub fn new(module: &'a Module, options: &'a Options) -> Self {
        Context { module, options, kept: Kept::NOTHING, statistics: None, inquiry: None }
    }

    /// Whether `-Og` must keep `record` true and visible.
    pub fn keeps(&self, record: &Record) -> bool {
        self.kept.has_record(&self.module.source, record)
    }

    /// Whether `record` is a kept statement of an inlined call. Wherever a stretch of such a call's code
    /// starts, debuggers take it for a new call. So `-Og` must leave that code in one piece.
    pub fn keeps_inlined(&self, record: &Record) -> bool {
        let is_inlined = |site| self.module.source.sites[site].inlined_at.is_some();
        self.keeps(record) && record.site().is_some_and(is_inlined)
    }

    /// Adds to a counter that `--stats` shows. Its name is a plural noun, such as `"spills"`.
    pub fn count(&self, name: &'static str, amount: usize) {
        self.statistics.inspect(|statistics| statistics.count(name, amount));
    }

    /// Does `work`, and adds the time that it takes to what `--stats` shows for `name`.
    pub fn timed<R>(&self, name: &'static str, work: impl FnOnce() -> R) -> R {
        Statistics::timed(self.statistics, name, work)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub level: Level,
    /// On wasm, return several values as such and not through memory.
    pub multivalue: bool,
    /// On wasm, write `try`, `catch` and `delegate` in place of `try_table`.
    pub legacy_exceptions: bool,
    /// A rule for the history calculator to ignore, so that tests can show that it matters.
    pub ignored_rule: Option<varloc_history::Rule>,
    /// Run the verifier after every pass.
    pub verify: bool,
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
