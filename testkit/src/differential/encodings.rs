//! Text and bitcode of one module must give the same bytes.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::corpus::Library;
use super::program::Program;
use super::programs;
use crate::jobs::run_all;
use crate::{Build, Level, Target};

/// Compiles both files with `args`, and requires the same output.
pub fn compare(build: &Build, text: &Path, bitcode: &Path, args: &[&str]) -> Result<()> {
    let is_bitcode = |file| fs::read(file).map(|bytes| bytes.starts_with(b"BC"));
    ensure!(is_bitcode(bitcode)? && !is_bitcode(text)?, "the files are not text and bitcode");
    build.explain(ensure_same_bytes(&build.varloc(text, args)?, &build.varloc(bitcode, args)?))
}

pub(super) fn ensure_same_bytes(one: &Path, other: &Path) -> Result<()> {
    let bytes = fs::read(one)?;
    ensure!(!bytes.is_empty(), "{} is empty", one.display());
    ensure!(bytes == fs::read(other)?, "{} differs from {}", one.display(), other.display());
    Ok(())
}

/// Compares the two for each unit of a library, from IR at `ir_level`, at varloc's `levels`.
pub fn compare_library(
    library: Library,
    target: Target,
    ir_level: Level,
    levels: &[Level],
) -> Result<()> {
    compare_program(&library.program(target, ir_level)?, levels)
}

/// Compares the two for the whole corpus and for every program, on both targets.
pub fn compare_everything() -> Result<()> {
    let mut cases = Vec::new();
    for target in Target::ALL {
        for ir_level in Level::TESTED {
            for library in Library::value_variants() {
                cases.push(Case(library.program(target, ir_level)?));
            }
            cases.extend(programs::all(target, ir_level)?.into_iter().map(Case));
        }
    }
    let compared = run_all(&cases, |Case(program)| compare_program(program, &Level::ALL))?;
    println!("{} builds give the same bytes from text and from bitcode", compared.len());
    Ok(())
}

fn compare_program(program: &Program, levels: &[Level]) -> Result<()> {
    let build = Build::new(&format!("{}.encodings", program.name), program.target)?;
    for unit in &program.units {
        let (text, bitcode) = (unit.text_of_bitcode()?, unit.bitcode()?);
        levels.iter().try_for_each(|level| compare(&build, &text, &bitcode, &[level.flag()]))?;
    }
    build.remove()
}

struct Case(Program);

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.0.name, self.0.target)
    }
}
