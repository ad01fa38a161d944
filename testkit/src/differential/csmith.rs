//! `cargo xtask csmith`: random programs that print a checksum of their state.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;

use super::Matrix;
use super::program::{Program, Unit};
use super::source::{Project, SourceFile, Sources};
use crate::jobs::run_all;
use crate::toolkit::{Entry, Llvm};
use crate::{Command, Target, WasmEh};

/// A Csmith program that ends at all nearly always does so at once.
const CPU_SECONDS_TO_END: u32 = 3;

const CLANG_LEVELS: [&str; 8] = ["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-Os", "-Og"];

const FLAGS: [&str; 2] = ["-w", "-I/usr/include/csmith"];

/// A seed picks one from each row.
const VARIATIONS: &[&[&str]] = &[
    &["--packed-struct", "--no-packed-struct"],
    &["--bitfields", "--bitfields", "--no-bitfields"],
    &["--unions", "--unions", "--no-unions"],
    &["--volatiles", "--volatiles", "--no-volatiles"],
    &["--inline-function", "--no-inline-function"],
    &["--max-funcs 4", "--max-funcs 10", "--max-funcs 14"],
    &["--max-block-depth 3", "--max-block-depth 5"],
    &["--max-struct-fields 4", "--max-struct-fields 10"],
];

/// What `cargo xtask csmith` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// How many programs
    #[arg(long, default_value_t = 300)]
    pub count: u32,
    /// The first program's seed; the others follow it
    #[arg(long, default_value_t = 1)]
    pub seed: u32,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// Only fill the cache; don't run varloc
    #[arg(long)]
    pub warm: bool,
}

/// Checks the programs, and returns how many of them ended under llc and so were compared.
pub fn run(options: &Options) -> Result<usize> {
    let seeds = options.matrix.with_seeds(options.seed, options.count);
    let cases: Vec<_> = seeds.map(|(seed, target)| Case { seed, target }).collect();
    let ended = run_all(&cases, |case| case.check(options))?;
    for &target in &options.matrix.targets {
        let count = |wanted| {
            cases
                .iter()
                .zip(&ended)
                .filter(|&(case, &end)| case.target == target && end == wanted)
                .count()
        };
        let verdict = if options.warm { "are cached" } else { "agree with llc" };
        println!(
            "{target}: {} programs {verdict}; {} more never end under llc",
            count(true),
            count(false)
        );
    }
    Ok(ended.into_iter().filter(|&ended| ended).count())
}

/// The program of a seed, unless llc's build of it never ends.
pub(super) fn program_that_ends(seed: u32, target: Target) -> Result<Option<Program>> {
    let case = Case { seed, target };
    let program = case.program(None)?;
    Ok(case.expected(&program)?.map(|_| program))
}

/// The program of a seed, as its source. It may never end.
pub fn project(seed: u32, target: Target) -> Result<Project> {
    let file = SourceFile::new(generate(seed)?.0, &FLAGS);
    Ok(Project { name: name(seed), target, sources: Sources::Clang(vec![file]) })
}

fn name(seed: u32) -> String {
    format!("csmith-{seed}")
}

/// The source file of a seed, and the level that the seed picks for clang.
fn generate(seed: u32) -> Result<(PathBuf, &'static str)> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut pick = |choices: &[&'static str]| choices[random.u32(..choices.len() as u32) as usize];
    let level = pick(&CLANG_LEVELS);
    let variations = VARIATIONS.iter().flat_map(|choices| pick(choices).split(' '));
    let csmith = Command::new("csmith").args(["--seed", &seed.to_string()]).args(variations);
    let entry = Entry::new(&name(seed), csmith.to_string())?;
    // Csmith leaves a file in its working directory.
    let source = entry.output_of(&format!("{}.c", name(seed)), || Ok(csmith.dir(entry.dir())))?;
    Ok((source, level))
}

struct Case {
    seed: u32,
    target: Target,
}

impl Case {
    /// Returns whether the program ends. One that doesn't is still compiled and verified.
    fn check(&self, options: &Options) -> Result<bool> {
        let program = self.program(None)?;
        program.prepare()?;
        let expected = self.expected(&program)?;
        for &level in options.matrix.levels.iter().filter(|_| !options.warm) {
            match &expected {
                Some(expected) => program.check(level, expected)?,
                None => program.compile(level, WasmEh::default())?.0.remove()?,
            }
        }
        Ok(expected.is_some())
    }

    /// What llc's build prints, unless the program never ends.
    fn expected(&self, program: &Program) -> Result<Option<String>> {
        let printed = |program: &Program| program.expected_within(&[], CPU_SECONDS_TO_END);
        // clang may delete an endless loop, and what is left may crash.
        printed(program).or_else(|crash| match printed(&self.program(Some("-O0"))?)? {
            Some(_) => Err(crash),
            None => Ok(None),
        })
    }

    /// The seed picks clang's level, unless `level` gives it.
    fn program(&self, level: Option<&'static str>) -> Result<Program> {
        let (source, picked_level) = generate(self.seed)?;
        let flags = [&[level.unwrap_or(picked_level)], &FLAGS[..]].concat();
        Ok(Program {
            name: name(self.seed),
            target: self.target,
            units: vec![Unit::new(&source, self.target, Llvm::V22, &flags)?],
        })
    }
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "csmith --seed {} --count 1 --target {}", self.seed, self.target)
    }
}
