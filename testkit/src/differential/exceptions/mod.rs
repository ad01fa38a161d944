//! `cargo xtask exceptions`: random C++ programs that print a trace of their handlers and destructors.

mod generate;

use std::ops::RangeInclusive;
use std::{fmt, fs};

use anyhow::{Result, ensure};

use super::Matrix;
use super::program::{Program, Unit};
use crate::jobs::run_all;
use crate::toolkit::{Entry, Llvm, STRICT};
use crate::{Target, project};

/// Linking and starting an engine cost more than a program, so this many share a unit.
const BATCH: u32 = 10;

/// A program prints the same on every target. llc's wasm is no reference: it may lose the value
/// of a `catchswitch`'s phi that another pad's phi takes, as in seeds 5 and 47.
const REFERENCE: Target = Target::Aarch64;

/// The batches take these in turn.
const CLANG_LEVELS: [&str; 7] = ["-O2", "-O1", "-O0", "-O2", "-Os", "-O3", "-Og"];

/// The rows of `varloc compile --stats` that show that the hard cases of wasm's structure are met.
const HARD_CASES: [&str; 2] = ["unwind mismatches", "tees unstackified"];
/// A run of this many programs is sure to meet each.
const ENOUGH_PROGRAMS: u32 = 20;

/// What `cargo xtask exceptions` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// How many programs
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    pub count: u32,
    /// The first program's seed; the others follow it
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
}

/// Checks the programs, and prints how often they met the hard cases.
pub fn run(options: &Options) -> Result<()> {
    let Options { count, seed, ref matrix } = *options;
    let cases: Vec<_> = (Batch::all(seed, count))
        .flat_map(|batch| matrix.targets.iter().map(move |&target| Case(batch.clone(), target)))
        .collect();
    let counts = run_all(&cases, |case| case.check(options))?;
    matrix.targets.iter().for_each(|target| println!("{target}: {count} programs agree with llc"));
    if matrix.targets.contains(&Target::Wasm32) {
        for (index, name) in HARD_CASES.iter().enumerate() {
            let total: u64 = counts.iter().map(|counts| counts[index]).sum();
            println!("{total:>8} {name}");
            ensure!(total > 0 || count < ENOUGH_PROGRAMS, "the programs have no {name}");
        }
    }
    Ok(())
}

/// The seeds of the programs that share a unit.
#[derive(Clone)]
pub(super) struct Batch(RangeInclusive<u32>);

impl Batch {
    /// A seed is always in the same batch, or in a part of it, so it can be run again alone.
    pub(super) fn all(first: u32, count: u32) -> impl Iterator<Item = Self> {
        let end = first.saturating_add(count);
        let batches = (first / BATCH..end.div_ceil(BATCH)).filter(move |_| count > 0);
        batches.map(move |batch| {
            Self((batch * BATCH).max(first)..=(batch * BATCH).saturating_add(BATCH).min(end) - 1)
        })
    }

    pub(super) fn first(&self) -> u32 {
        *self.0.start()
    }

    pub(super) fn count(&self) -> usize {
        self.0.clone().count()
    }

    pub(super) fn program(&self, target: Target) -> Result<Program> {
        let (first, last) = self.0.clone().into_inner();
        let (name, text) = (format!("exceptions-{first}-{last}"), generate::source(first..=last));
        let source = Entry::new(&name, &text)?
            .file(&format!("{name}.cpp"), |path| Ok(fs::write(path, &text)?))?;
        let level = CLANG_LEVELS[(first / BATCH) as usize % CLANG_LEVELS.len()];
        let runtime = project::root().join("testkit/src/differential/exceptions/runtime.cpp");
        let units = vec![
            Unit::new(&source, target, Llvm::V22, &[level, "-w"])?,
            Unit::new(&runtime, target, Llvm::V22, &[&["-O2"], STRICT].concat())?,
        ];
        Ok(Program { name, target, units })
    }
}

struct Case(Batch, Target);

impl Case {
    /// Returns how often each of the hard cases was met, at all the levels together.
    fn check(&self, options: &Options) -> Result<[u64; HARD_CASES.len()]> {
        let Self(batch, target) = self;
        let program = batch.program(*target)?;
        let expected = batch.program(REFERENCE)?.expected(&[])?;
        let mut counts = [0; HARD_CASES.len()];
        for &level in &options.matrix.levels {
            program.check(level, &expected)?;
            if *target == Target::Wasm32 {
                let statistics = program.units[0].statistics(level)?;
                for (count, name) in counts.iter_mut().zip(HARD_CASES) {
                    let row = |line: &str| line.strip_suffix(name)?.trim().parse::<u64>().ok();
                    *count += statistics.lines().find_map(row).unwrap_or(0);
                }
            }
        }
        Ok(counts)
    }
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(batch, target) = self;
        write!(f, "exceptions --seed {} --count {} --target {target}", batch.first(), batch.count())
    }
}
