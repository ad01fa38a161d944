//! `cargo xtask bench`: varloc beside its peers, in the same run.
//!
//! `docs/performance.md` says how each figure is taken.

mod builds;
mod cost;
mod debugger;
mod intrinsics;
mod llc;
mod manual;
mod options;
mod parallel;
mod rebuilds;
mod run_time;

use anyhow::{Result, ensure};
use testkit::project;

pub(crate) use self::cost::Meter;
pub use self::options::Options;
use self::options::Part;

/// Prints the tables.
pub fn run(options: &Options) -> Result<()> {
    for library in &options.libraries {
        ensure!(Options::libraries().contains(library), "{library} ends too soon to be timed");
    }
    project::use_release_varloc()?;
    if options.asks_for(Part::Builds) {
        builds::run(options)?;
    }
    // Their programs are not among the libraries, so naming some of those leaves these parts out.
    let has_all = options.libraries == Options::libraries();
    if options.asks_for(Part::Rebuilds) && has_all {
        rebuilds::run(options)?;
    }
    if options.asks_for(Part::Intrinsics) && has_all {
        intrinsics::run(options)?;
    }
    if options.asks_for(Part::Llc) {
        llc::run(options)?;
    }
    if options.asks_for(Part::Debugger) {
        debugger::run(options)?;
    }
    Ok(())
}
