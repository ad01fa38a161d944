//! SQLite runs. Its unoptimised IR is all that CI has time to make; `--long` has the rest.

use anyhow::Result;
use std::path::{Path, PathBuf};
use testkit::differential::corpus::{Library, QUICK};
use testkit::differential::program::{Program, check_linked};
use testkit::{Build, Level, Target, WasmEh};

fn link(
    program: &Program,
    build: &Build,
    compile: impl Fn(&Path) -> Result<PathBuf>,
) -> Result<PathBuf> {
    let objects = program.units.iter().map(|unit| compile(&unit.ir()?));
    program.link(build, &objects.collect::<Result<Vec<_>>>()?, &[])
}

#[test]
fn it_prints_what_llcs_build_does() -> Result<()> {
    let build = Build::new("sqlite-reference", Target::Aarch64)?;
    let program = Library::Sqlite.program(Target::Aarch64, Level::O0)?;
    let reference = link(&program, &build, |ir| build.llc(ir, &["-O0"]))?;
    let expected = build.run_with(&reference, QUICK)?;

    for target in Target::ALL {
        // This encoding runs in node, which compiles only the functions that are called.
        let build = Build::new("sqlite", target)?.with_wasm_eh(WasmEh::Legacy);
        let program = Library::Sqlite.program(target, Level::O0)?;
        let linked = link(&program, &build, |ir| build.varloc(ir, &["-O2"]))?;
        check_linked(&build, &linked, QUICK, &expected)?;
    }
    Ok(())
}
