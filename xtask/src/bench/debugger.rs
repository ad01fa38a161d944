//! What `varloc-debug serve` costs a program, beside `varloc-debug run`.

use std::path::Path;

use anyhow::{Context, Result};
use testkit::differential::source::{Compiler, Variant};
use testkit::{Build, Command, Level, Target, fixture, project, require_in_order};

use super::cost::Meter;
use super::manual;
use super::options::Options;
use super::run_time::link_with_stopwatch;

const COMPILERS: [Compiler; 2] = [Compiler::Varloc(Level::O2), Compiler::Varloc(Level::O0)];
const HEAD: &str = "\
| Program | Built with | lldb has | In `main`, `run` s | `serve` s | In all, `run` s | `serve` s |
|---|---|---|--:|--:|--:|--:|
";

/// Prints a row for each program and level, and one for a watchpoint.
pub(super) fn run(options: &Options) -> Result<()> {
    project::use_release_varloc_debug()?;
    let mut table = String::new();
    let mut add = |row: String| {
        print!("{row}");
        table += &row;
    };
    add(HEAD.into());
    for library in &options.libraries {
        let project = library.project(Target::Wasm32)?;
        for compiler in COMPILERS {
            let build =
                Build::new(&format!("bench-debugger-{library}-{compiler}"), Target::Wasm32)?;
            let objects = project.compile(&build, compiler, Variant::Usual)?;
            let figures = with_breakpoint(
                &build,
                &link_with_stopwatch(&project, &build, &objects)?,
                options.runs,
            )?;
            add(format!("| {library} | {compiler} | a breakpoint | {figures} |\n"));
        }
    }
    add(format!("| `overrun.c` | `-O2` | a watchpoint | | | {} |\n", with_watchpoint()?));
    if options.write {
        manual::write(
            manual::PERFORMANCE,
            "debugger",
            &format!("{}\n\n{table}", manual::machine()?),
        )?;
    }
    Ok(())
}

/// The breakpoint is on the stopwatch's clock, so it is hit before and after each run of `main`.
fn with_breakpoint(build: &Build, module: &Path, runs: u32) -> Result<String> {
    let session = ["breakpoint set --func-regex clock_gettime --auto-continue true", "continue"];
    let commands = [Command::varloc_debug("run")?.arg(module), build.serve(module, &session)?];
    let with_runs = |command: &Command, runs: usize| {
        anyhow::Ok(
            command
                .clone()
                .arg("--stdin")
                .arg(build.write(&format!("{runs}.txt"), "\n".repeat(runs))?),
        )
    };
    let least_seconds = |command: &Command| {
        let messages = build.try_step(&with_runs(command, runs as usize)?)?.stderr;
        let seconds = messages.lines().filter_map(|line| line.parse().ok());
        seconds.reduce(f64::min).with_context(|| format!("no time was printed\n{messages}"))
    };
    let [run, serve] = &commands;
    let in_main = cells(least_seconds(run)?, least_seconds(serve)?);
    Ok(format!("{in_main} | {}", in_all(with_runs(run, 1)?, with_runs(serve, 1)?)?))
}

fn with_watchpoint() -> Result<String> {
    let build = Build::new("bench-debugger-watchpoint", Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve/overrun.c"), &["-O2"])?, &[])?;
    let module = build.link(&[object], &[])?;
    let session = ["b count", "continue", "watchpoint set variable table->cell", "continue"];
    let serve = build.serve(&module, &session)?;
    require_in_order(&build.step(&serve)?, &["watchpoint 1", "overrun.c:16"])?;
    in_all(Command::varloc_debug("run")?.arg(module), serve)
}

/// The CPU time of a whole run, and of a whole session with lldb's own.
fn in_all(run: Command, serve: Command) -> Result<String> {
    let (mut run, mut serve) = (Meter::new(&[run]), Meter::new(&[serve]));
    Meter::take_turns(&mut [&mut run, &mut serve])?;
    Ok(cells(run.cost().cpu_seconds, serve.cost().cpu_seconds))
}

fn cells(run: f64, serve: f64) -> String {
    format!("{run:.2} | {serve:.2} ({:.1}×)", serve / run)
}
