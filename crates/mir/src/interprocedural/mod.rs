//! The module stage: passes that see every function at once, before the per-function pipelines.
//!
//! A module pass takes generic functions at stage `input`, and leaves them at that stage. It needs
//! all of them in memory together, so the driver skips the stage unless a pass is asked for.

mod dead_functions;
mod references;

use crate::Result;
use crate::generic::Function;
use crate::ir::Module;

pub struct ModulePass {
    pub name: &'static str,
    /// It may add, change and remove both symbols and functions.
    pub run: fn(&mut Module, &mut Vec<Function>) -> Result<()>,
}

/// In the order in which they run.
pub const PASSES: &[ModulePass] =
    &[ModulePass { name: "remove-dead-functions", run: dead_functions::run }];
