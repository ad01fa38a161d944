//! What `varloc-debug serve` costs a program, beside `varloc-debug run`.

use std::path::Path;

use anyhow::Result;
use testkit::differential::source::{Compiler, Variant};
use testkit::{Build, Command, Level, Target, fixture, require_in_order};

use super::cost::Meter;
use super::manual;
use super::options::Options;

const COMPILERS: [Compiler; 2] = [Compiler::Varloc(Level::O2), Compiler::Varloc(Level::O0)];

/// Prints a row for each program and level, and one for a watchpoint.
pub(super) fn run(options: &Options) -> Result<()> {
    testkit::project::use_release_varloc_debug()?;
    let mut table =
        "| Program | Built with | Under lldb | `run` s | `serve` s |\n|---|---|---|--:|--:|\n"
            .to_owned();
    print!("{table}");
    let mut add = |row: String| {
        print!("{row}");
        table += &row;
    };
    for library in &options.libraries {
        let project = library.project(Target::Wasm32)?;
        for compiler in COMPILERS {
            let build =
                Build::new(&format!("bench-debugger-{library}-{compiler}"), Target::Wasm32)?;
            let module =
                project.link(&build, &project.compile(&build, compiler, Variant::Usual)?, &[])?;
            let session = ["breakpoint set --name main", "continue", "continue"];
            let figures =
                compare(&build, &module, &session, &["breakpoint 1", "exited with status = 0"])?;
            add(format!("| {library} | {compiler} | a breakpoint | {figures} |\n"));
        }
    }
    let build = Build::new("bench-debugger-watchpoint", Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve/overrun.c"), &["-O2"])?, &[])?;
    let session = ["b count", "continue", "watchpoint set variable table->cell", "continue"];
    let figures = compare(&build, &build.link(&[object], &[])?, &session, &["overrun.c:16"])?;
    add(format!("| 10⁸ instructions | -O2 | a watchpoint | {figures} |\n"));
    if options.write {
        manual::write(
            manual::PERFORMANCE,
            "debugger",
            &format!("{}\n\n{table}", manual::machine()?),
        )?;
    }
    Ok(())
}

/// The CPU time of a whole run and of a whole session, lldb's included.
fn compare(build: &Build, module: &Path, session: &[&str], expected: &[&str]) -> Result<String> {
    let serve = build.serve(module, session)?;
    require_in_order(&build.step(&serve)?, expected)?;
    let (mut run, mut serve) =
        (Meter::new(&[Command::varloc_debug("run")?.arg(module)]), Meter::new(&[serve]));
    Meter::take_turns(&mut [&mut run, &mut serve])?;
    let [run, serve] = [run, serve].map(|meter| meter.cost().cpu_seconds);
    Ok(format!("{run:.2} | {serve:.2} ({:.1}×)", serve / run))
}
