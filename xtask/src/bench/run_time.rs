//! Times the programs that the compilers made, from inside.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Stdio};

use anyhow::{Context, Result, ensure};
use testkit::differential::source::Project;
use testkit::{Build, Llvm, STRICT};

/// A program that has run for this long is not run again.
const ENOUGH_SECONDS: f64 = 2.0;

/// A process that runs its `main` whenever it is asked to, and says how long that took.
pub(super) struct Timed {
    process: Child,
    messages: BufReader<ChildStderr>,
    /// The file of what it prints.
    printed: PathBuf,
    seconds: Vec<f64>,
}

/// Links a program that runs its `main` for each byte of its input, and prints the seconds that this took.
pub(super) fn link_with_stopwatch(
    project: &Project,
    build: &Build,
    objects: &[PathBuf],
) -> Result<PathBuf> {
    let source = build.write("stopwatch.c", include_str!("stopwatch.c"))?;
    let clang = Llvm::V22.clang(build.target()).args(["-c", "-O2"]).args(STRICT).arg(&source);
    let objects = [objects, &[build.make(clang, &source, "o")?]].concat();
    project.link(build, &objects, &[&format!("-Wl,--wrap={}", build.target().main_symbol())])
}

impl Timed {
    /// Links a project's objects, and waits until the engine has loaded the program.
    pub(super) fn start(project: &Project, build: &Build, objects: &[PathBuf]) -> Result<Self> {
        let runner = build.runner(&link_with_stopwatch(project, build, objects)?, &[])?;
        build.log(&runner)?;

        let printed = build.dir().join("printed.txt");
        let mut runner = runner.to_std();
        runner.stdin(Stdio::piped()).stdout(File::create(&printed)?).stderr(Stdio::piped());
        let mut process = runner.spawn().context("cannot start the engine")?;
        let messages = BufReader::new(process.stderr.take().context("there is no pipe")?);
        let mut timed = Self { process, messages, printed, seconds: Vec::new() };
        let greeting = timed.next_message()?;
        build.explain((greeting == "ready").then_some(timed).context(greeting))
    }

    fn next_message(&mut self) -> Result<String> {
        let mut line = String::new();
        self.messages.read_line(&mut line)?;
        Ok(line.trim().into())
    }

    fn run(&mut self) -> Result<()> {
        self.process.stdin.as_ref().context("there is no pipe")?.write_all(b"\n")?;
        let message = self.next_message()?;
        let failure = || format!("a run failed; see {}\n{message}", self.printed.display());
        self.seconds.push(message.parse().ok().with_context(failure)?);
        Ok(())
    }

    /// Lets the process end, and returns what each of its runs printed.
    fn finish(&mut self) -> Result<String> {
        // Waiting closes its input.
        let status = self.process.wait()?;
        let all = fs::read_to_string(&self.printed)?;
        let first = all.get(..all.len() / self.seconds.len()).unwrap_or_default();
        let is_steady = !all.is_empty() && all == first.repeat(self.seconds.len());
        ensure!(status.success() && is_steady, "the runs differ in {}", self.printed.display());
        Ok(first.into())
    }
}

/// The least time of each program. They take turns, so that a slow spell of the machine hits all.
/// They must all print the same.
pub(super) fn least_seconds(mut programs: Vec<Timed>, most_runs: u32) -> Result<Vec<f64>> {
    for _ in 0..most_runs {
        let has_time = |program: &&mut Timed| program.seconds.iter().sum::<f64>() < ENOUGH_SECONDS;
        programs.iter_mut().filter(has_time).try_for_each(Timed::run)?;
    }
    let printed = programs.iter_mut().map(Timed::finish).collect::<Result<Vec<_>>>()?;
    for (program, own) in programs.iter().zip(&printed) {
        let [file, first] = [program, &programs[0]].map(|it| it.printed.display());
        ensure!(*own == printed[0], "{file} differs from {first}");
    }
    Ok(programs.iter().map(|it| it.seconds.iter().copied().fold(f64::INFINITY, f64::min)).collect())
}
