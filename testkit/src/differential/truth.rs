//! `cargo xtask check`: judges a compiler by the source of many programs, and adds up the counts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::corpus::{Library, QUICK};
use super::locations::{count, inputs};
use super::optimiser::Subject;
use super::random::Kind;
use super::source::{SourceFile, Sources};
use crate::jobs::run_all;
use crate::toolkit::cxx;
use crate::toolkit::setjmp;
use crate::{Command, Level, Target, WasmEh, files_ending_in, fixture, project};

/// The largest programs of the corpus take minutes.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// What `cargo xtask check` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Only the cases with one of these in their paths
    #[arg(value_name = "NAME")]
    pub filters: Vec<String>,
    /// Leave out the cases
    #[arg(long, conflicts_with = "filters")]
    pub no_cases: bool,
    /// Libraries of the corpus to check too
    #[arg(long = "corpus", value_name = "LIBRARY", value_delimiter = ',')]
    pub libraries: Vec<Library>,
    /// How many Csmith programs to check too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub csmith: u32,
    /// How many of each kind of the random programs that are aimed at the passes to check too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub random: u32,
    /// The seed of the first random program of each kind; the others follow it
    #[arg(long, default_value_t = 1)]
    pub seed: u32,
    /// The compilers
    #[arg(long = "compiler", value_name = "NAME", value_delimiter = ',', default_value = "varloc")]
    pub compilers: Vec<Judged>,
    /// The targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', default_values_t = Target::ALL)]
    pub targets: Vec<Target>,
    /// The optimisation levels
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::OPTIMISED)]
    pub levels: Vec<Level>,
    /// More arguments for `varloc-debug check`, such as --strict or --steps N
    #[arg(last = true)]
    pub args: Vec<String>,
}

/// A compiler that can be judged. Only varloc's faults are failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Judged {
    /// With its own optimiser
    Varloc,
    /// For Rust, LLVM's optimiser and back end on rustc's IR
    Clang,
    /// For C and C++ on AArch64
    Gcc,
}

/// The sums of the rows of `varloc-debug check`'s table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// How many programs were judged.
    pub runs: u64,
    /// How many stops they made.
    pub stops: u64,
    /// The values that were right.
    pub right: u64,
    /// Those of them that were no repeats.
    pub fresh: u64,
    /// The values that were wrong or unreadable.
    pub wrong: u64,
    /// The wrong ones, with each variable counted once for each line.
    pub distinct_wrong: u64,
    /// The false stops and frames.
    pub false_stops: u64,
    /// The stops that were mid-line or undecided.
    pub doubts: u64,
    /// The lines of the user's code that stop at `-O0`.
    pub lines_at_o0: u64,
    /// Those of them that stop.
    pub lines_that_stop: u64,
    /// The values that `-O0` shows at those stops.
    pub values_at_o0: u64,
    /// Those of them that are shown.
    pub values_shown: u64,
}

#[derive(Clone)]
enum Program {
    Case(PathBuf),
    Other(Subject),
}

struct Job {
    program: Program,
    compiler: Judged,
    level: Level,
    target: Target,
}

impl Options {
    /// All the cases, for one compiler.
    pub fn cases(compiler: Judged, level: Level, target: Target) -> Self {
        let (filters, no_cases, libraries, csmith, random, args) = Default::default();
        let (compilers, levels, targets) = (vec![compiler], vec![level], vec![target]);
        Self {
            filters,
            no_cases,
            libraries,
            csmith,
            random,
            seed: 1,
            compilers,
            targets,
            levels,
            args,
        }
    }

    fn programs(&self) -> Result<Vec<Program>> {
        let is_chosen = |case: &PathBuf| {
            let is_named = self.filters.iter().any(|it| case.to_string_lossy().contains(it));
            !self.no_cases && (self.filters.is_empty() || is_named)
        };
        let mut cases = files_ending_in(&fixture("cases"), "c")?;
        cases.extend(files_ending_in(&fixture("cases/source"), "c")?);
        let seeds = |count| (self.seed..).take(count as usize);
        let kinds = |seed| Kind::value_variants().iter().map(move |&it| Subject::Random(it, seed));
        let others = (self.libraries.iter().map(|&library| Subject::Library(library, QUICK)))
            .chain(seeds(self.csmith).map(Subject::Csmith))
            .chain(seeds(self.random).flat_map(kinds));
        Ok(cases
            .into_iter()
            .filter(is_chosen)
            .map(Program::Case)
            .chain(others.map(Program::Other))
            .collect())
    }
}

/// Judges the programs, and prints a table. Returns the sums of its rows.
pub fn run(options: &Options) -> Result<Totals> {
    let mut jobs = Vec::new();
    for program in options.programs()? {
        for &target in &options.targets {
            for &compiler in &options.compilers {
                let job = |&level| Job { program: program.clone(), compiler, level, target };
                jobs.extend(options.levels.iter().map(job));
            }
        }
    }
    let reports = run_all(&jobs, |job| job.check(&options.args))?;

    let (mut rows, mut all) = (BTreeMap::<String, Totals>::new(), Totals::default());
    let mut failed = Vec::new();
    for (job, report) in jobs.iter().zip(&reports) {
        let Some((report, passes)) = report else { continue };
        let Job { compiler, level, target, .. } = job;
        let title =
            format!("{:<8}{:<9}{compiler} {}", job.family(), target.to_string(), level.flag());
        rows.entry(title).or_default().add(report)?;
        all.add(report)?;
        if !passes && *compiler == Judged::Varloc {
            failed.push(format!("\n  {job}"));
        }
    }
    println!("{:<28}{}", "", Totals::HEADINGS);
    for (title, totals) in &rows {
        println!("{title:<28}{totals}");
    }
    println!("{:<28}{all}", "all");
    ensure!(failed.is_empty(), "{} of {} failed:{}", failed.len(), jobs.len(), failed.concat());
    Ok(all)
}

impl Job {
    /// The report and whether it passes, unless the program can't be built this way or never ends.
    fn check(&self, args: &[String]) -> Result<Option<(String, bool)>> {
        let Some(inputs) = self.inputs()? else { return Ok(None) };
        let compiler = match self.compiler {
            Judged::Varloc => None,
            Judged::Clang => Some(format!("clang-22 {}", self.target.clang_args().join(" "))),
            Judged::Gcc if self.target == Target::Aarch64 => Some("aarch64-linux-gnu-gcc".into()),
            Judged::Gcc => return Ok(None),
        };
        let command = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?);
        let command = command.args(["--against=source", self.level.flag()]).timeout(TIMEOUT);
        let command = command.arg(format!("--target={}", self.target)).args(inputs).args(args);
        let command = command.args(compiler.map(|it| format!("--compiler={it}"))).arg("--");
        let output = match &self.program {
            Program::Case(_) => command.output()?,
            Program::Other(subject) => command.args(subject.args()).output()?,
        };
        if output.stdout.is_empty() {
            return output.success().map(|_| None);
        }
        if !output.status.success() && self.compiler == Judged::Varloc {
            eprintln!("FAILED {self}\n{}", output.stdout);
        }
        Ok(Some((output.stdout, output.status.success())))
    }

    fn inputs(&self) -> Result<Option<Vec<OsString>>> {
        let subject = match &self.program {
            Program::Case(path) => return Ok(Some(vec![path.into()])),
            Program::Other(subject) => subject,
        };
        if !subject.runs_on(self.target)
            || matches!(subject, Subject::Csmith(_)) && subject.expected(self.target)?.is_none()
        {
            return Ok(None);
        }
        match (subject.project(self.target)?.sources, subject) {
            (Sources::Clang(files), _) => source_inputs(&files, self.target).map(Some),
            _ if self.compiler == Judged::Gcc => Ok(None),
            (Sources::Cargo(_), &Subject::Library(library, _)) => {
                let mut inputs = inputs(&library.program(self.target, Level::O0)?)?;
                inputs.push("--link-flag=-Wl,--gc-sections".into());
                Ok(Some(inputs))
            }
            _ => bail!("only C, C++ and Rust can be judged by their source"),
        }
    }

    fn family(&self) -> String {
        match &self.program {
            Program::Case(_) => "cases".into(),
            Program::Other(Subject::Library(library, _)) => library.to_string(),
            Program::Other(Subject::Csmith(_)) => "csmith".into(),
            Program::Other(Subject::Random(..) | Subject::Topic(_)) => "random".into(),
        }
    }
}

/// `check` has one list of flags for all files. The library is the user's own code here.
fn source_inputs(files: &[SourceFile], target: Target) -> Result<Vec<OsString>> {
    let mut lists: Vec<&[String]> = files.iter().map(|file| &file.flags[..]).collect();
    lists.dedup();
    let flags = lists.into_iter().flatten().map(|flag| flag.replace("-isystem", "-I"));
    let language = cxx::clang_args(&files[0].path, target).iter().map(|&flag| flag.into());
    let flags = language.chain(flags).filter(|flag: &String| !flag.starts_with("-W"));
    let mut inputs: Vec<OsString> = files.iter().map(|file| file.path.clone().into()).collect();
    inputs.extend(flags.chain(["-w".into()]).map(|flag| format!("--cflag={flag}").into()));
    if target == Target::Wasm32 && files.iter().any(|file| cxx::is_source(&file.path)) {
        let runtime = WasmEh::Exnref.runtime()?.into_iter();
        inputs.extend(runtime.flat_map(|file| ["--link-flag".into(), file.into()]));
    }
    if files.iter().any(|file| setjmp::is_asked_for(&file.flags)) {
        inputs.extend(["--link-flag".into(), setjmp::runtime()?.into()]);
    }
    Ok(inputs)
}

impl Totals {
    const HEADINGS: &str = " runs     stops      right     fresh   wrong distinct  false doubts  \
        lines  stop  values shown";

    fn add(&mut self, report: &str) -> Result<()> {
        let rows: [(&mut u64, &[&str]); 11] = [
            (&mut self.stops, &["stops"]),
            (&mut self.right, &["right"]),
            (&mut self.fresh, &["fresh"]),
            (&mut self.wrong, &["wrong", "unreadable"]),
            (&mut self.distinct_wrong, &["distinct wrong"]),
            (&mut self.false_stops, &["false stop", "false frame"]),
            (&mut self.doubts, &["mid-line", "undecided"]),
            (&mut self.lines_at_o0, &["lines at -O0"]),
            (&mut self.lines_that_stop, &["lines that stop"]),
            (&mut self.values_at_o0, &["values at -O0"]),
            (&mut self.values_shown, &["values shown"]),
        ];
        for (total, names) in rows {
            *total += names.iter().map(|name| count(report, name)).sum::<Result<u64>>()?;
        }
        self.runs += 1;
        Ok(())
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, stops, right, fresh, wrong, distinct_wrong, false_stops, doubts, .. } =
            self;
        write!(f, "{runs:>5}{stops:>10}{right:>11}{fresh:>10}")?;
        write!(f, "{wrong:>8}{distinct_wrong:>9}{false_stops:>7}{doubts:>7}")?;
        let shares =
            [(self.lines_that_stop, self.lines_at_o0), (self.values_shown, self.values_at_o0)];
        for (part, whole) in shares {
            // Rounded down, so that 100% is all.
            let permille = (1000 * part).checked_div(whole).unwrap_or(0);
            write!(f, "{whole:>7}{:>4}.{}%", permille / 10, permille % 10)?;
        }
        Ok(())
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// The arguments that select this job, and few others.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.program {
            Program::Case(path) => {
                write!(f, "check {}", path.file_name().ok_or(fmt::Error)?.display())
            }
            Program::Other(Subject::Csmith(seed)) => {
                write!(f, "check --no-cases --csmith 1 --seed {seed}")
            }
            Program::Other(Subject::Random(_, seed)) => {
                write!(f, "check --no-cases --random 1 --seed {seed}")
            }
            Program::Other(_) => write!(f, "check --no-cases --corpus {}", self.family()),
        }?;
        write!(f, " --compiler {} --target {} --level {}", self.compiler, self.target, self.level)
    }
}
