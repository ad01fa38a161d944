//! The bytes of an object depend on neither the threads nor on stopping as MIR text on the way.

use std::fs;

use anyhow::{Context, Result, ensure};
use testkit::{Build, Target, files_ending_in, fixture};
use varloc::{Emit, Level, Options, Passes};

/// Compiles `ir` one pass at a time, with the module printed and parsed again after each.
fn pass_by_pass(ir: Vec<u8>, target: varloc::Target, level: Level) -> Result<Vec<u8>> {
    let stops = varloc::stages(target).into_iter().map(|stage| Passes::Through(stage.into()));
    let mut options = Options::default();
    options.level = level;
    stops.map(Emit::Mir).chain([Emit::Object]).try_fold(ir, |input, emit| {
        options.emit = emit;
        varloc::compile(&input, &options).with_context(|| format!("{:?}", options.emit))
    })
}

fn check(build: Build, target: varloc::Target) -> Result<()> {
    let cases = files_ending_in(&fixture("cases"), "c")?;
    for source in cases.into_iter().chain([fixture("exceptions/handler.cpp")]) {
        let ir = build.clang(&source, &["-O2"])?;
        for (flag, level) in [("-O0", Level::Fast), ("-O2", Level::Optimised)] {
            let case = format!("{} at {flag}", ir.display());
            let object = |jobs| anyhow::Ok(fs::read(build.varloc(&ir, &[flag, "-j", jobs])?)?);
            let direct = object("1")?;
            ensure!(object("5")? == direct, "{case} depends on the threads");
            let resumed = pass_by_pass(fs::read(&ir)?, target, level).context(case.clone())?;
            ensure!(resumed == direct, "{case} gives another object through MIR text");
        }
    }
    build.remove()
}

#[test]
fn on_wasm32() -> Result<()> {
    check(Build::new("resume", Target::Wasm32)?, varloc::Target::Wasm32)
}

#[test]
fn on_aarch64() -> Result<()> {
    check(Build::new("resume", Target::Aarch64)?, varloc::Target::Aarch64)
}
