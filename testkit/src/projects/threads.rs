//! Our program with four threads on wasm. Its one test is that it prints what clang's build does.

use std::path::PathBuf;

use anyhow::Result;

use super::site::Site;
use super::{BuildSystem, Outcomes};
use crate::differential::source::Compiler;
use crate::{Llvm, Target, files_ending_in};

pub struct Threads;

/// The file that has what the program printed.
const PRINTED: &str = "printed.txt";

impl BuildSystem for Threads {
    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        let cc = match site.compiler {
            Compiler::Peer(_) => Llvm::V22.clang(Target::Wasm32),
            Compiler::Varloc(_) => site.build.driver("cc")?,
        };
        let printed = site.build.run_four_threads(cc.args(site.flags().split(' ')))?;
        site.build.write(PRINTED, printed)?;
        files_ending_in(site.build.dir(), "wasm")
    }

    fn test(&self, site: &Site, _: &[PathBuf]) -> Result<Outcomes> {
        let expected = site.build.run_four_threads(Llvm::V22.clang(Target::Wasm32).arg("-O2"))?;
        let printed = std::fs::read_to_string(site.build.dir().join(PRINTED))?;
        Ok([("four threads".into(), printed == expected)].into())
    }
}
