//! `cargo xtask optimiser`: programs built from source, through varloc's own optimiser, must print
//! what the peer's builds print.
//!
//! The verifier runs after every pass. On the way, the bytes must not depend on the number of
//! threads, nor at `-O2` the code on `-g`.

use std::fmt;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::corpus::{Library, QUICK};
use super::encodings::ensure_same_bytes;
use super::program::{REFERENCE_CPU_SECONDS, check_output, ensure_same_code};
use super::random::Kind;
use super::source::{Compiler, Project, Sources, Variant};
use super::{csmith, programs};
use crate::jobs::run_all;
use crate::{Build, Level, Llvm, Target, WasmEh};

/// The peer's unoptimised build of a Csmith program that ends at all nearly always does so at once.
const CSMITH_CPU_SECONDS: u32 = 1;
/// One random program in this many is also compiled without `-g`, and on other numbers of threads.
const THOROUGH_SEEDS: u32 = 8;

/// What `cargo xtask optimiser` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Which programs
    #[command(subcommand)]
    pub suite: Suite,
    /// The targets
    #[arg(long = "target", value_name = "TARGET", global = true)]
    #[arg(value_delimiter = ',', default_values_t = Target::ALL)]
    pub targets: Vec<Target>,
    /// varloc's optimisation levels
    #[arg(long = "level", value_name = "LEVEL", global = true)]
    #[arg(value_delimiter = ',', default_values_t = Level::OPTIMISED)]
    pub levels: Vec<Level>,
    /// Only fill the cache with what the peer's builds print; don't run varloc
    #[arg(long, global = true)]
    pub warm: bool,
}

/// A family of programs.
#[derive(clap::Subcommand, Debug)]
pub enum Suite {
    /// The corpus, in all four languages
    Corpus {
        /// The libraries
        #[arg(default_values_t = Library::value_variants().to_vec())]
        libraries: Vec<Library>,
        /// Give the drivers little to do
        #[arg(long)]
        quick: bool,
    },
    /// Our own C and C++ programs
    Programs {
        /// Only the programs whose name contains one of these
        filters: Vec<String>,
    },
    /// Csmith's programs
    Csmith(Seeds),
    /// Random programs that are aimed at the passes
    Random {
        /// The kinds
        #[arg(default_values_t = Kind::value_variants().to_vec())]
        kinds: Vec<Kind>,
        /// The seeds of each kind
        #[command(flatten)]
        seeds: Seeds,
    },
}

/// A range of seeds.
#[derive(clap::Args, Clone, Copy, Debug)]
pub struct Seeds {
    /// The first program's seed; the others follow it
    #[arg(long, default_value_t = 1)]
    pub seed: u32,
    /// How many programs
    #[arg(long, default_value_t = 100)]
    pub count: u32,
}

impl Seeds {
    fn all(self) -> impl Iterator<Item = u32> {
        self.seed..self.seed.saturating_add(self.count)
    }
}

/// Checks the programs. Returns how many builds by the peer ended, and so were compared.
pub fn run(options: &Options) -> Result<usize> {
    let mut cases = Vec::new();
    for subject in subjects(&options.suite)? {
        let targets = options.targets.iter().filter(|&&target| subject.runs_on(target));
        cases.extend(targets.map(|&target| Case { subject: subject.clone(), target }));
    }
    let levels = if options.warm { &[][..] } else { &options.levels };
    let ended = run_all(&cases, |case| case.check(levels))?;
    for &target in &options.targets {
        let own = || cases.iter().zip(&ended).filter(|(case, _)| case.target == target);
        let compared = own().filter(|&(_, &ended)| ended).count();
        let verdict = if options.warm { "are cached" } else { "agree with the peer" };
        let endless = match own().count() - compared {
            0 => String::new(),
            count => format!("; {count} more never end"),
        };
        println!("{target}: {compared} programs {verdict}{endless}");
    }
    Ok(ended.into_iter().filter(|&ended| ended).count())
}

#[derive(Clone)]
pub(super) enum Subject {
    Library(Library, &'static [&'static str]),
    Topic(programs::Topic),
    Csmith(u32),
    Random(Kind, u32),
}

fn subjects(suite: &Suite) -> Result<Vec<Subject>> {
    Ok(match suite {
        Suite::Corpus { libraries, quick } => {
            let args = if *quick { QUICK } else { &[] };
            libraries.iter().map(|&library| Subject::Library(library, args)).collect()
        }
        Suite::Programs { filters } => {
            programs::chosen_topics(filters)?.into_iter().map(Subject::Topic).collect()
        }
        Suite::Csmith(seeds) => seeds.all().map(Subject::Csmith).collect(),
        Suite::Random { kinds, seeds } => (seeds.all())
            .flat_map(|seed| kinds.iter().map(move |&kind| Subject::Random(kind, seed)))
            .collect(),
    })
}

impl Subject {
    pub(super) fn runs_on(&self, target: Target) -> bool {
        match self {
            Self::Topic(topic) => topic.runs_on(target),
            Self::Library(..) | Self::Csmith(_) | Self::Random(..) => true,
        }
    }

    pub(super) fn project(&self, target: Target) -> Result<Project> {
        match *self {
            Self::Library(library, _) => library.project(target),
            Self::Topic(ref topic) => Ok(topic.project(target)),
            Self::Csmith(seed) => csmith::project(seed, target),
            Self::Random(kind, seed) => kind.project(seed, target),
        }
    }

    pub(super) fn args(&self) -> &[&str] {
        if let Self::Library(_, args) = self { args } else { &[] }
    }

    /// What the peer's build prints, unless it never ends.
    pub(super) fn expected(&self, target: Target) -> Result<Option<String>> {
        let target = match self {
            Self::Csmith(_) => {
                return self.project(target)?.expected_within(&[], CSMITH_CPU_SECONDS);
            }
            // clang cannot compile them all without an option for llc.
            Self::Topic(topic) => return topic.expected(target).map(Some),
            // These print the same on every target, and LLVM miscompiles some handlers for wasm.
            Self::Random(..) => Target::Aarch64,
            Self::Library(..) => target,
        };
        let printed = self.project(target)?.expected_within(self.args(), REFERENCE_CPU_SECONDS)?;
        printed.context("the peer's build does not end").map(Some)
    }

    fn is_checked_thoroughly(&self) -> bool {
        match self {
            Self::Library(..) | Self::Topic(_) => true,
            Self::Csmith(seed) | Self::Random(_, seed) => seed % THOROUGH_SEEDS == 1,
        }
    }
}

struct Case {
    subject: Subject,
    target: Target,
}

impl Case {
    /// Returns whether the program ends.
    fn check(&self, levels: &[Level]) -> Result<bool> {
        let Some(expected) = self.subject.expected(self.target)? else { return Ok(false) };
        let project = self.subject.project(self.target)?;
        for &level in levels {
            // Each level takes one encoding of exceptions, and so one engine. node starts sooner.
            let takes_exnref = project.is_cxx() && level == Level::O2;
            let wasm_eh = if takes_exnref { WasmEh::Exnref } else { WasmEh::Legacy };
            let build = Build::new(&format!("{}.optimiser-{level}", project.name), self.target)?;
            let build = build.with_wasm_eh(wasm_eh);
            self.check_at(&project, &build, level, &expected).context(level.flag())?;
            build.remove()?;
        }
        Ok(true)
    }

    fn check_at(
        &self,
        project: &Project,
        build: &Build,
        level: Level,
        expected: &str,
    ) -> Result<()> {
        let compiler = Compiler::Varloc(level);
        let outputs = project.compile(build, compiler, Variant::Verified)?;
        let program = project.link(build, &outputs, &[])?;
        check_output(build, &program, self.subject.args(), expected)?;
        // The DWARF of Rust's prebuilt library does not pass.
        if !matches!(project.sources, Sources::Cargo(_)) {
            build.verify(&program)?;
        }
        let Sources::Clang(files) = &project.sources else { return Ok(()) };
        if !self.subject.is_checked_thoroughly() {
            return Ok(());
        }
        if level == Level::O2 {
            let bare = project.compile(build, compiler, Variant::WithoutDebugInfo)?;
            let mut pairs = outputs.iter().zip(&bare);
            build.explain(pairs.try_for_each(|(with, without)| ensure_same_code(with, without)))?;
        }
        // Some topics need LLVM to lower their IR, which `varloc compile` does not arrange.
        for file in files.iter().filter(|_| !matches!(self.subject, Subject::Topic(_))) {
            let clang = Llvm::V22.clang_to_unoptimised_bitcode(self.target);
            let ir = build.make(file.pass_to(clang, self.target), &file.path, "bc")?;
            let compile = |threads| build.varloc(&ir, &["--optimise", level.flag(), threads]);
            build.explain(ensure_same_bytes(&compile("-j1")?, &compile("-j5")?))?;
        }
        Ok(())
    }
}

/// The arguments that select this case alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Library(library, []) => write!(f, "optimiser corpus {library}"),
            Subject::Library(library, _) => write!(f, "optimiser corpus {library} --quick"),
            Subject::Topic(topic) => write!(f, "optimiser programs {}", topic.name),
            Subject::Csmith(seed) => write!(f, "optimiser csmith --seed {seed} --count 1"),
            Subject::Random(kind, seed) => {
                write!(f, "optimiser random {kind} --seed {seed} --count 1")
            }
        }?;
        write!(f, " --target {}", self.target)
    }
}
