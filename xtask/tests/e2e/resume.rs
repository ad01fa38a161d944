//! The bytes of an object depend on neither the threads nor on stopping as MIR text on the way.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xtask::{Build, Command, Level, Target, files_ending_in, fixture};

/// Takes each case through the pipeline one pass at a time, through a file after each.
fn check(target: Target, level: Level) -> Result<()> {
    let build = Build::new(&format!("resume-{level}"), target)?;
    let cases = files_ending_in(&fixture("cases"), "c")?;
    for source in cases.into_iter().chain([fixture("exceptions/handler.cpp")]) {
        let ir = build.clang(&source, &["-O2"])?;
        let object = |input: &Path, jobs| -> Result<_> {
            Ok(fs::read(build.varloc(input, &[level.flag(), "-j", jobs])?)?)
        };
        let direct = object(&ir, "1")?;
        ensure!(object(&ir, "5")? == direct, "{} depends on the threads", ir.display());

        let compile = Command::varloc("compile")?.arg(&ir);
        let refusal = build.try_step(&compile.args(["--stop-after", "?"]))?.stderr;
        let stages = refusal.rsplit("its stages are ").next().unwrap_or_default().trim();
        let mut mir = ir.clone();
        for stage in stages.split(", ") {
            mir = build.varloc(&mir, &[level.flag(), "--emit", "mir", "--stop-after", stage])?;
        }
        ensure!(object(&mir, "1")? == direct, "{} gives another object", mir.display());
    }
    build.remove()
}

#[test]
fn on_wasm32() -> Result<()> {
    Level::TESTED.into_iter().try_for_each(|level| check(Target::Wasm32, level))
}

#[test]
fn on_aarch64() -> Result<()> {
    Level::TESTED.into_iter().try_for_each(|level| check(Target::Aarch64, level))
}
