//! `cargo xtask walk`: has lldb step through each case under `varloc-debug serve`, from `main` to its end.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::jobs::run_all;
use crate::toolkit::files_under;
use crate::{Build, Command, Level, Target, fixture};

/// More commands than any case needs.
const MAX_STEPS: usize = 5_000;

/// Asks for each frame's address. `bt` doesn't mark all inlined calls as such.
const CALL_STACK: &str = "process plugin packet send qWasmCallStack:1";

/// What `cargo xtask walk` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Only the cases with one of these in their names
    #[arg(value_name = "NAME")]
    pub filters: Vec<String>,
    /// The levels of clang and varloc
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::ALL)]
    pub levels: Vec<Level>,
}

/// A way through a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gait {
    /// `step`, which must enter every call of `stop`.
    Step,
    /// `next`, which must enter no call.
    Next,
    /// `next`, with a breakpoint that takes it into each of the case's functions.
    NextEverywhere,
}

struct Job {
    source: PathBuf,
    level: Level,
}

/// Where one command left the program.
struct Stop<'a> {
    /// lldb's line for the innermost frame.
    frame: &'a str,
    /// The number of frames, without inlined calls.
    depth: usize,
    is_at_breakpoint: bool,
}

/// Walks the cases in C, and prints how many commands that took.
pub fn run(options: &Options) -> Result<()> {
    let mut jobs = Vec::new();
    let cases = files_under(&fixture("cases"))?;
    for source in cases.into_iter().filter(|case| case.extension() == Some("c".as_ref())) {
        let has = |filter: &String| name(&source).contains(filter.as_str());
        if options.filters.is_empty() || options.filters.iter().any(has) {
            jobs.extend(options.levels.iter().map(|&level| Job { source: source.clone(), level }));
        }
    }
    let steps: usize = run_all(&jobs, Job::run)?.into_iter().sum();
    println!("{} builds walked to their ends in {steps} steps", jobs.len());
    Ok(())
}

fn name(source: &Path) -> String {
    source.file_name().unwrap_or_default().display().to_string()
}

impl Job {
    fn run(&self) -> Result<usize> {
        let (file, flag) = (name(&self.source), self.level.flag());
        let build = Build::new(&format!("walk-{file}.{}", self.level), Target::Wasm32)?;
        let object = build.varloc(&build.clang(&self.source, &[flag])?, &[flag])?;
        let module = build.link(&[object], &[])?;
        let watch = Command::varloc_debug("watch")?.arg(&module).args(["--all", "--break", "stop"]);
        let calls = build.step(&watch)?.lines().filter(|line| line.starts_with("stop ")).count();

        let mut steps = 0;
        for gait in [Gait::Step, Gait::Next, Gait::NextEverywhere] {
            let script = build.write(&format!("{gait:?}.lldb"), gait.script(&file))?;
            let source = format!("command source {:?}", script.display().to_string());
            // The first command after the program's end fails, and ends the script.
            let transcript = build.try_step(&build.serve(&module, &[&source])?)?.stdout;
            let path = build.write(&format!("{gait:?}.txt"), &transcript)?;
            steps += gait.judge(&transcript, calls).with_context(|| path.display().to_string())?;
        }
        Ok(steps)
    }
}

impl Gait {
    fn command(self) -> &'static str {
        if self == Gait::Step { "step" } else { "next" }
    }

    fn script(self, file: &str) -> String {
        let breakpoint = match self {
            Gait::Step | Gait::Next => "--name main".to_owned(),
            Gait::NextEverywhere => format!("--func-regex . --file {file}"),
        };
        let start = [
            "settings set stop-line-count-before 0",
            "settings set stop-line-count-after 0",
            "settings set stop-disassembly-display never",
            &format!("breakpoint set {breakpoint}"),
            &format!("continue\n{CALL_STACK}\n"),
        ];
        start.join("\n") + &format!("{}\n{CALL_STACK}\n", self.command()).repeat(MAX_STEPS)
    }

    /// Requires that each command stops in time, and returns how many it took to leave `main`.
    fn judge(self, transcript: &str, calls_of_stop: usize) -> Result<usize> {
        let parts: Vec<_> = transcript.split("\nresponse: ").collect();
        let stops: Vec<_> = parts.windows(2).map(|pair| Stop::parse(pair[0], pair[1])).collect();
        let depth_of_main = stops.first().context("lldb did not stop")?.depth;
        let mut entered = 0;
        for (step, (before, after)) in (1..).zip(stops.iter().zip(&stops[1..])) {
            let is_deeper = after.depth > before.depth;
            let is_in_time = match self {
                Gait::Step => after.depth.abs_diff(before.depth) <= 1,
                _ => after.depth + 1 >= before.depth && (!is_deeper || after.is_at_breakpoint),
            };
            ensure!(
                is_in_time,
                "`{}` went from\n{}\nto\n{}",
                self.command(),
                before.frame,
                after.frame
            );
            entered += usize::from(is_deeper && after.frame.contains("`stop("));
            if after.depth < depth_of_main {
                ensure!(after.depth > 0, "the program ended in\n{}", before.frame);
                let expected = if self == Gait::Next { 0 } else { calls_of_stop };
                ensure!(entered == expected, "`stop` was entered {entered} times, not {expected}");
                return Ok(step);
            }
        }
        bail!("`main` did not return")
    }
}

impl<'a> Stop<'a> {
    /// Reads what lldb said of a stop, and the text that starts with the answer to [`CALL_STACK`].
    fn parse(report: &'a str, stack: &str) -> Self {
        let addresses = stack.lines().next().unwrap_or_default().as_bytes().chunks_exact(16);
        Stop {
            frame: report.lines().rfind(|line| line.contains("frame #0")).unwrap_or_default(),
            // The server adds frames at address 0.
            depth: addresses.filter(|digits| digits != &[b'0'; 16]).count(),
            is_at_breakpoint: report.contains("stop reason = breakpoint"),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "walk {} --level {}", name(&self.source), self.level)
    }
}
