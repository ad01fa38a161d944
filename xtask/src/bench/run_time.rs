//! Times the programs that the back ends made, from inside.

use std::path::PathBuf;

use anyhow::{Context, Result};
use testkit::{Build, Llvm, STRICT};

/// A program that says how long it took.
pub(super) struct Timed<'a> {
    build: &'a Build,
    program: PathBuf,
}

impl<'a> Timed<'a> {
    pub(super) fn link(build: &'a Build, objects: &[PathBuf]) -> Result<Self> {
        let source = build.write("stopwatch.c", include_str!("stopwatch.c"))?;
        let clang = Llvm::V22.clang(build.target()).args(["-c", "-O2"]).args(STRICT).arg(&source);
        let stopwatch = build.make(clang, &source, "o")?;
        let program = build.link(&[objects, &[stopwatch]].concat(), &[])?;
        Ok(Self { build, program })
    }

    fn seconds(&self) -> Result<f64> {
        let output = self.build.try_step(&self.build.runner(&self.program, &[])?)?;
        output.messages()?.trim().parse().context("the stopwatch printed no time")
    }
}

/// The least time of each program. They take turns, so that a slow spell of the machine hits all.
pub(super) fn least_seconds(programs: &[Timed<'_>], rounds: u32) -> Result<Vec<f64>> {
    let mut least = vec![f64::INFINITY; programs.len()];
    for _ in 0..rounds {
        for (least, program) in least.iter_mut().zip(programs) {
            *least = least.min(program.seconds()?);
        }
    }
    Ok(least)
}
