//! `varloc-debug check`: runs a program, and compares what its DWARF shows with the truth.
//!
//! [`build`] makes the program and its twin. The twin runs first, and leaves the truth. Then the
//! program is stepped: [`follow`] works out how far it has come, [`judge`] reads its variables,
//! [`track`] compares each with its history, and [`report`] counts.

mod build;
mod follow;
mod judge;
mod report;
mod track;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::build::Builder;
use self::follow::Follower;
use self::report::Progress;
use crate::dwarf::DebugInfo;
use crate::image::{Image, Target};
use crate::machine::{self, Ending, Plan};
use crate::twin::{Evidence, Log, Objects};

/// Logging is cheap beside stepping, and the truth must reach past the loops that are run over.
const LEAST_TICKS: u64 = 200_000;

const EXAMPLES: &str = "\
Examples:
  varloc-debug check app.c util.c --target wasm32 -O2
  varloc-debug check app.ll --backend llc";

/// Builds and runs a program, and compares every variable that its DWARF shows with the truth
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// C files, C++ files and LLVM IR (.ll) that together make one program
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// [default: the IR's triple, or else wasm32]
    #[arg(long)]
    target: Option<Target>,
    /// The level for the back end, and for clang unless a --cflag gives another
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2")]
    level: Level,
    /// The back end to judge
    #[arg(long, default_value = "varloc")]
    backend: Backend,
    /// An argument for clang when it compiles C or C++; may be repeated
    #[arg(long = "cflag", value_name = "FLAG", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// An argument for the back end; may be repeated
    #[arg(long = "backend-flag", value_name = "FLAG", allow_hyphen_values = true)]
    backend_flags: Vec<String>,
    /// An argument for clang when it links; may be repeated
    #[arg(long = "link-flag", value_name = "FLAG", allow_hyphen_values = true)]
    link_flags: Vec<String>,
    /// About how many instructions to step, shared out among the functions
    /// [default: 1000000 on wasm32, 50000 on aarch64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// Give up on a program that does more assignments, stores and calls than this
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    limit: u64,
    /// Also fail on doubtful values, and list them
    #[arg(long)]
    strict: bool,
    /// Also list the values that are doubtful or not comparable
    #[arg(long)]
    verbose: bool,
    /// Build in this folder, and leave the files there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Judge this file, an altered copy of the `program` that --keep left, in place of a new build
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Level {
    #[value(name = "0")]
    None,
    #[value(name = "2")]
    Speed,
    #[value(name = "g")]
    Debugging,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Backend {
    Varloc,
    Llc,
}

/// Runs the command.
pub fn check(options: &Options) -> Result<ExitCode> {
    let mut progress = Progress::new();
    let builder = Builder::new(options)?;
    let steps = u64::from(options.steps.unwrap_or(match builder.target {
        Target::Wasm32 => 1_000_000,
        Target::Aarch64 => 50_000,
    }));

    progress.show("building the program");
    let (twin, modules) = builder.modules()?;
    let program = match &options.program {
        Some(program) => program.clone(),
        None => builder.program(&modules)?,
    };
    let program = Arc::new(Image::open(&program)?);
    let info = DebugInfo::load(&program)?;
    ensure!(!info.functions.is_empty(), "the program has no debug info; make its IR with -g");

    progress.show("building its twin");
    // Few functions of a large program run long, so each may log several times its share.
    let ticks = steps.max(LEAST_TICKS);
    let quota = (8 * ticks / twin.functions.len().max(1) as u64).min(ticks).max(100);
    let [first, second] = builder.twins(&modules, twin.functions.len(), quota)?;
    let objects = Objects::new(&twin, &program, [&first, &second])?;
    progress.show("running its twin");
    let started = Instant::now();
    let (first_log, expected) = run_twin(first, 0, twin.functions.len(), options)?;
    // qemu is far slower with breakpoints, so this only ends a run that is truly stuck.
    let patience = Some(Duration::from_secs(60) + 100 * started.elapsed());
    let (second_log, _) = run_twin(second, 1, twin.functions.len(), options)?;

    let evidence = Evidence { twin, logs: [first_log, second_log], objects };
    let follower = Follower::new(Arc::clone(&program), info, evidence, steps, progress);
    let plan = Plan {
        traced: follower.entries(),
        patience,
        arguments: options.args.clone(),
        ..Plan::default()
    };
    let (follower, ending) = machine::run(&program, &plan, follower)?;
    compare_endings(&ending, &expected).context(follow::DIVERGED)?;

    let report = follower.finish()?;
    ensure!(report.steps > 0, "no function with debug info ran, so nothing was checked");
    report.print(&mut std::io::stdout().lock(), options.strict, options.verbose)?;
    Ok(if report.passes(options.strict) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_twin(
    image: Image,
    run: usize,
    functions: usize,
    options: &Options,
) -> Result<(Log, Ending)> {
    // qemu starts the stack below the environment, so this gives the runs different stacks.
    let padding =
        (image.target == Target::Aarch64 && run == 1).then(|| ("PADDING".into(), "x".repeat(300)));
    let plan = Plan {
        arguments: options.args.clone(),
        environment: padding.into_iter().collect(),
        ..Plan::default()
    };
    let ((), mut ending) = machine::run(&Arc::new(image), &plan, ())?;
    let log = Log::parse(std::mem::take(&mut ending.errors), functions)?;
    if let Err(cause) = &ending.status {
        let errors = String::from_utf8_lossy(&log.errors);
        bail!(
            "the twin, which llc built, died: {}\n{cause}",
            errors.lines().last().unwrap_or_default()
        );
    }
    ensure!(log.is_whole, "the program must end by `exit` or a return from `main`, not by `_Exit`");
    Ok((log, ending))
}

fn compare_endings(program: &Ending, twin: &Ending) -> Result<()> {
    let describe = |ending: &Ending| match &ending.status {
        Ok(status) => format!("exit status {status}"),
        Err(cause) => cause.clone(),
    };
    let (ours, theirs) = (describe(program), describe(twin));
    ensure!(ours == theirs, "its twin ended with {theirs}, but it with {ours}");
    let lines = |ending: &Ending| -> Vec<String> {
        ending
            .output
            .split(|&byte| byte == b'\n')
            .map(|line| line.escape_ascii().to_string())
            .collect()
    };
    let (ours, theirs) = (lines(program), lines(twin));
    if let Some((ours, theirs)) = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs) {
        bail!("it printed `{ours}` where its twin printed `{theirs}`");
    }
    ensure!(
        ours.len() == theirs.len(),
        "it printed {} lines, but its twin {}",
        ours.len(),
        theirs.len()
    );
    Ok(())
}
