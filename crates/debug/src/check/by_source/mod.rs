//! Judges a compiler by the source.
//!
//! The program runs to its end, and at each stop a debugger's view of it is taken. Its twin follows
//! behind. The judge looks for an explanation: a moment of the twin for each stop, in order, at which
//! all that the stop shows is true. What no explanation makes true is a fault.
//!
//! | Module | Job |
//! |---|---|
//! | [`build`] | makes the program, its twin, and a build at `-O0` |
//! | [`stops`] | finds where a program may stop |
//! | [`baseline`] | finds the lines that stop at `-O0` |
//! | [`sight`], [`look`] | what a debugger shows at a stop, and how it is read |
//! | [`compare`], [`values`] | compare a stop with one moment |
//! | [`align`] | chooses the moments |
//! | [`report`] | counts |

mod align;
mod baseline;
mod build;
mod compare;
mod look;
mod report;
mod sight;
mod stops;
mod values;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::align::Aligner;
use self::look::Looker;
use self::report::Report;
use super::build::Builder;
use super::endings::{self, DIVERGED};
use super::options::Options;
use super::progress::Progress;
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::{self, Plan};
use crate::source::Runs;

const DEFAULT_STOPS: u32 = 200_000;
/// How many stops the program may be ahead of the judge.
const QUEUE: usize = 1024;

/// Prints the report, and returns whether the program passes.
pub(super) fn check(options: &Options, builder: &Builder<'_>) -> Result<bool> {
    let mut progress = Progress::new();
    let plan = |breakpoints, patience| {
        anyhow::Ok(Plan { breakpoints, patience, has_agent: true, ..builder.plan()? })
    };

    progress.show("building the program and its twin");
    let built = build::build(builder)?;
    let source = Arc::new(built.source);
    let program = Arc::new(Image::open(&built.program)?);
    let info = DebugInfo::load(&program)?;
    ensure!(!info.functions.is_empty(), "the program has no debug info; make its IR with -g");

    progress.show("running it at -O0");
    let started = Instant::now();
    let (lines, expected) =
        baseline::run(&built.baseline, &source, options, plan(Vec::new(), None)?)?;
    // This only ends a run that is truly stuck.
    let patience = Some(Duration::from_secs(60) + 100 * started.elapsed());

    let builds =
        [(&built.twins[0], builder.twin_plan(0)?), (&built.twins[1], builder.twin_plan(1)?)];
    let runs = Runs::start(&source, builds)?;
    let (sender, stops) = mpsc::sync_channel(QUEUE);
    let budget = options.steps.unwrap_or(DEFAULT_STOPS);
    let looker = Looker::new(&program, info, Arc::clone(&source), budget, sender)?;
    let plan = plan(looker.breakpoints(), patience)?;
    let mut report = Report::new(&source, lines);
    let ending = std::thread::scope(|threads| {
        let running = threads.spawn(|| machine::run(&program, &plan, looker).map(|(_, it)| it));
        Aligner::new(&source, runs, builder.target, &mut report).run(stops, &mut progress)?;
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    drop(progress);
    endings::compare(&ending, &expected).context(DIVERGED)?;

    ensure!(report.stops > 0, "the program never stopped, so nothing was checked");
    report.print(&mut std::io::stdout().lock(), options).context("can't write the report")?;
    Ok(report.passes(options))
}
