//! `varloc-debug check`: runs a program, and compares what its DWARF shows with the truth.
//!
//! [`by_source`] takes the truth from unoptimised IR, and so can judge any compiler. [`by_ir`] takes
//! it from the records of optimised IR, and judges a back end at every instruction.

mod build;
mod by_ir;
mod by_source;
mod endings;
mod findings;
mod options;
mod progress;

use std::process::ExitCode;

use anyhow::Result;

use self::build::Builder;
use self::options::Against;
pub use self::options::Options;

/// Runs the command.
pub fn check(options: &Options) -> Result<ExitCode> {
    let builder = Builder::new(options)?;
    let passes = match options.against() {
        Against::Source => by_source::check(options, &builder)?,
        Against::Ir => by_ir::check(options, &builder)?,
    };
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
