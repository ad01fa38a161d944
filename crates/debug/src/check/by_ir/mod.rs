//! Judges a back end by the debug records of the IR that it was given.
//!
//! [`build`] makes the program and its twin. The twin runs first, and leaves the truth. Then the
//! program is stepped: [`follow`] works out how far it has come, [`judge`] reads its variables,
//! [`track`] compares each with its history, and [`report`] counts.

mod build;
mod follow;
mod judge;
mod report;
mod track;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::follow::Follower;
use super::build::Builder;
use super::endings::{self, DIVERGED};
use super::options::Options;
use super::progress::Progress;
use crate::backtrace;
use crate::dwarf::DebugInfo;
use crate::image::{Image, Target};
use crate::machine::{self, Ending, Plan};
use crate::twin::{self, Evidence, Log, Objects};

/// Logging is cheap beside stepping, and the truth must reach past the loops that are run over.
const LEAST_TICKS: u64 = 200_000;

/// Prints the report, and returns whether the program passes.
pub(super) fn check(options: &Options, builder: &Builder<'_>) -> Result<bool> {
    let mut progress = Progress::new();
    let steps = u64::from(options.steps.unwrap_or(match builder.target {
        Target::Wasm32 => 1_000_000,
        Target::Aarch64 => 50_000,
    }));

    progress.show("building the program");
    let (twin, modules) = build::modules(builder)?;
    let program = match &options.program {
        Some(program) => program.clone(),
        None => build::program(builder, &modules)?,
    };
    let program = Arc::new(Image::open(&program)?);
    let info = DebugInfo::load(&program)?;
    ensure!(!info.functions.is_empty(), "the program has no debug info; make its IR with -g");

    progress.show("building its twin");
    // Few functions of a large program run long, so each may log several times its share.
    let ticks = steps.max(LEAST_TICKS);
    let quota = (8 * ticks / twin.functions.len().max(1) as u64).min(ticks).max(100);
    let settings = [format!("-DFUNCTIONS={}", twin.functions.len()), format!("-DQUOTA={quota}u")];
    let [first, second] = builder.twins(&modules, twin::RUNTIME, &settings)?;
    let objects = Objects::new(&twin, &program, [&first, &second])?;
    progress.show("running its twin");
    let started = Instant::now();
    let (first_log, expected) = run_twin(first, 0, twin.functions.len(), builder)?;
    // qemu is far slower with breakpoints, so this only ends a run that is truly stuck.
    let patience = Some(Duration::from_secs(60) + 100 * started.elapsed());
    let (second_log, _) = run_twin(second, 1, twin.functions.len(), builder)?;

    let evidence = Evidence { twin, logs: [first_log, second_log], objects };
    let follower = Follower::new(Arc::clone(&program), info, evidence, steps, progress);
    let plan = Plan { traced: follower.entries(), patience, ..builder.plan()? };
    let (follower, ending) = machine::run(&program, &plan, follower)?;
    endings::compare(&ending, &expected).context(DIVERGED)?;

    let report = follower.finish()?;
    ensure!(report.steps > 0, "no function with debug info ran, so nothing was checked");
    report
        .print(&mut std::io::stdout().lock(), options.strict, options.verbose)
        .context("can't write the report")?;
    Ok(report.passes(options.strict))
}

fn run_twin(
    image: Image,
    run: usize,
    functions: usize,
    builder: &Builder<'_>,
) -> Result<(Log, Ending)> {
    let plan = builder.twin_plan(run)?;
    let image = Arc::new(image);
    let ((), mut ending) = machine::run(&image, &plan, ())?;
    let log = Log::parse(std::mem::take(&mut ending.errors), functions)?;
    if let Err(death) = &ending.status {
        let cause = backtrace::describe(death, &image);
        let errors = String::from_utf8_lossy(&log.errors);
        bail!(
            "the twin, which llc built, died: {}\n{cause}",
            errors.lines().last().unwrap_or_default()
        );
    }
    ensure!(log.is_whole, "the program must end by `exit` or a return from `main`, not by `_Exit`");
    Ok((log, ending))
}
