//! `cargo xtask check-ir`: judges varloc's back end by the IR that it is given, and adds up the counts.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::corpus::{Library, QUICK};
use super::exceptions::Batch;
use super::program::Program;
use super::{Matrix, csmith};
use crate::jobs::run_all;
use crate::{Command, Level, Target, WasmEh, files_ending_in, fixture, project, setjmp};

/// The rows of `varloc-debug check`'s table that are added up.
const COUNTS: [&str; 11] = [
    "steps",
    "right",
    "unavailable",
    "wrong",
    "unreadable",
    "caller not found",
    "out of step",
    "unfounded",
    "partial",
    "not comparable",
    "fresh",
];

/// What `cargo xtask check-ir` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Only the cases with one of these in their names
    #[arg(value_name = "NAME")]
    pub filters: Vec<String>,
    /// Libraries of the corpus to check too
    #[arg(long = "corpus", value_name = "LIBRARY", value_delimiter = ',')]
    pub libraries: Vec<Library>,
    /// How many Csmith programs to check too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub csmith: u32,
    /// How many random C++ programs that throw to check too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub exceptions: u32,
    /// The seed of the first random program of each kind; the others follow it
    #[arg(long, default_value_t = 1)]
    pub seed: u32,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// More arguments for `varloc-debug check`, such as --strict or --steps N
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Clone)]
enum Source {
    Case(PathBuf),
    Library(Library),
    Csmith(u32),
    Exceptions(Batch),
}

struct Job {
    source: Source,
    target: Target,
    level: Level,
}

/// Checks the programs and prints the totals. Returns how many fresh values were compared.
pub fn run(options: &Options) -> Result<u64> {
    let is_chosen = |case: &PathBuf| {
        let name = case.file_name().unwrap_or_default().to_string_lossy();
        options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter))
    };
    let cases = files_ending_in(&fixture("cases"), "c")?.into_iter().filter(is_chosen);
    let mut sources: Vec<_> = cases.map(Source::Case).collect();
    sources.extend(options.libraries.iter().copied().map(Source::Library));
    sources.extend((options.seed..).take(options.csmith as usize).map(Source::Csmith));
    sources.extend(Batch::all(options.seed, options.exceptions).map(Source::Exceptions));
    let mut jobs = Vec::new();
    for source in sources {
        for &target in &options.matrix.targets {
            let levels = options.matrix.levels.iter();
            jobs.extend(levels.map(|&level| Job { source: source.clone(), target, level }));
        }
    }

    let reports = run_all(&jobs, |job| job.check(&options.args))?;
    let reports: Vec<String> = reports.into_iter().flatten().collect();
    let total = |name| reports.iter().map(|report| count(report, name)).sum::<Result<u64>>();
    println!("{:<18}{:>14}", "runs", reports.len());
    for name in COUNTS {
        println!("{name:<18}{:>14}", total(name)?);
    }
    total("fresh")
}

/// A count from the table that ends the report of `varloc-debug check`.
pub fn count(report: &str, name: &str) -> Result<u64> {
    let row = |line: &str| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok();
    report.lines().find_map(row).with_context(|| format!("no count of `{name}` in\n{report}"))
}

impl Job {
    /// Returns the report, unless the program never ends.
    fn check(&self, args: &[String]) -> Result<Option<String>> {
        let (inputs, program_args): (Vec<OsString>, &[&str]) = match self.source {
            Source::Case(ref path) => (vec![path.into()], &[]),
            Source::Library(library) => {
                (inputs(&library.program(self.target, self.level)?)?, QUICK)
            }
            Source::Csmith(seed) => match csmith::program_that_ends(seed, self.target)? {
                Some(program) => (inputs(&program)?, &[]),
                None => return Ok(None),
            },
            Source::Exceptions(ref batch) => (inputs(&batch.program(self.target)?)?, &[]),
        };
        let command = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?);
        let command = command.args(["--target", &self.target.to_string(), self.level.flag()]);
        command
            .arg("--against=ir")
            .args(inputs)
            .args(args)
            .arg("--")
            .args(program_args)
            .run()
            .map(Some)
    }
}

/// The arguments that give `varloc-debug check` a program's IR and what it links with.
pub(super) fn inputs(program: &Program) -> Result<Vec<OsString>> {
    let mut inputs =
        program.units.iter().map(|unit| Ok(unit.ir()?.into())).collect::<Result<Vec<_>>>()?;
    let throws = program.is_cxx() && program.target == Target::Wasm32;
    let mut libraries = if throws { WasmEh::Exnref.runtime()? } else { Vec::new() };
    libraries.extend(program.has_wasm_setjmp().then(setjmp::runtime).transpose()?);
    libraries.extend(program.runtime().map(PathBuf::from));
    inputs.extend(libraries.into_iter().flat_map(|file| ["--link-flag".into(), file.into()]));
    Ok(inputs)
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Case(path) => write!(f, "{}", path.display())?,
            Source::Library(library) => write!(f, "check-ir --corpus {library}")?,
            Source::Csmith(seed) => write!(f, "check-ir --csmith 1 --seed {seed}")?,
            Source::Exceptions(batch) => {
                write!(f, "check-ir --exceptions {} --seed {}", batch.count(), batch.first())?
            }
        }
        write!(f, " --target {} --level {}", self.target, self.level)
    }
}
