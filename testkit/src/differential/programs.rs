//! `cargo xtask programs`: the C and C++ programs in `fixtures/programs/`, one for each topic.
//!
//! A program is `NAME.c`, and `NAME.other.c` if it needs a second unit, or the same with `.cpp`.
//! Comments in the first may say:
//!
//! ```text
//! // target: aarch64         only for this target
//! // flags: -fcommon         more arguments for clang; `flags on wasm32` is for one target
//! // also: clang-14          once more, from IR in the older syntax
//! ```

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};

use super::Matrix;
use super::program::{Program, Unit};
use super::source::{Project, SourceFile, Sources};
use crate::jobs::run_all;
use crate::toolkit::{Llvm, STRICT};
use crate::{Level, Target, files_ending_in, fixture};

/// What `cargo xtask programs` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Only the programs whose name contains one of these
    pub filters: Vec<String>,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// The levels at which clang makes the IR
    #[arg(long = "ir", value_name = "LEVEL", value_delimiter = ',', default_values_t = Level::TESTED)]
    pub ir_levels: Vec<Level>,
    /// Only fill the cache; don't run varloc
    #[arg(long)]
    pub warm: bool,
}

/// Builds, checks and runs the chosen programs.
pub fn run(options: &Options) -> Result<()> {
    let topics = chosen_topics(&options.filters)?;
    let mut cases = Vec::new();
    for topic in &topics {
        for &target in options.matrix.targets.iter().filter(|&&target| topic.runs_on(target)) {
            for &ir_level in &options.ir_levels {
                cases.extend(topic.clang_versions().map(|clang| Case {
                    topic,
                    target,
                    ir_level,
                    clang,
                }));
            }
        }
    }
    println!(
        "{} builds of {} programs pass",
        run_all(&cases, |case| case.check(options))?.len(),
        topics.len()
    );
    Ok(())
}

/// Every program that runs on `target`, once for each clang that is to compile it.
pub(super) fn all(target: Target, ir_level: Level) -> Result<Vec<Program>> {
    let topics = topics()?;
    let cases = topics.iter().filter(|topic| topic.runs_on(target)).flat_map(|topic| {
        topic.clang_versions().map(move |clang| Case { topic, target, ir_level, clang })
    });
    cases.map(|case| case.program()).collect()
}

/// Those whose name contains one of the filters, or with no filter all.
pub(super) fn chosen_topics(filters: &[String]) -> Result<Vec<Topic>> {
    let mut topics = topics()?;
    let is_chosen = |name: &str| filters.iter().any(|filter| name.contains(filter));
    topics.retain(|topic| filters.is_empty() || is_chosen(&topic.name));
    Ok(topics)
}

fn topics() -> Result<Vec<Topic>> {
    let (dir, mut topics) = (fixture("programs"), Vec::new());
    for file in [files_ending_in(&dir, "c")?, files_ending_in(&dir, "cpp")?].concat() {
        let name = file.file_stem().context("a program has a name")?.to_string_lossy();
        if !name.ends_with(".other") {
            topics.push(Topic::read(&name, &file)?);
        }
    }
    Ok(topics)
}

#[derive(Clone)]
pub(super) struct Topic {
    pub(super) name: String,
    sources: Vec<PathBuf>,
    text: String,
}

impl Topic {
    fn read(name: &str, file: &Path) -> Result<Self> {
        let other =
            file.with_extension("other").with_added_extension(file.extension().unwrap_or_default());
        let sources = [file.into(), other].into_iter().filter(|file| file.exists()).collect();
        Ok(Self { name: name.into(), sources, text: fs::read_to_string(file)? })
    }

    fn directive(&self, key: &str) -> Option<&str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
    }

    fn flags(&self, target: Target) -> Vec<&str> {
        let own = ["flags", &format!("flags on {target}")].map(|key| self.directive(key));
        let own = own.into_iter().flatten().flat_map(str::split_whitespace);
        STRICT.iter().copied().chain(own).collect()
    }

    pub(super) fn project(&self, target: Target) -> Project {
        let flags = self.flags(target);
        let files = self.sources.iter().map(|path| SourceFile::new(path, &flags));
        Project { name: self.name.clone(), target, sources: Sources::Clang(files.collect()) }
    }

    /// What llc's build of the optimised IR prints.
    pub(super) fn expected(&self, target: Target) -> Result<String> {
        Case { topic: self, target, ir_level: Level::O2, clang: Llvm::V22 }.program()?.expected(&[])
    }

    pub(super) fn runs_on(&self, target: Target) -> bool {
        self.directive("target").is_none_or(|only| only == target.to_string())
    }

    fn clang_versions(&self) -> impl Iterator<Item = Llvm> {
        [Llvm::V22]
            .into_iter()
            .chain((self.directive("also") == Some("clang-14")).then_some(Llvm::V14))
    }
}

struct Case<'a> {
    topic: &'a Topic,
    target: Target,
    ir_level: Level,
    clang: Llvm,
}

impl Case<'_> {
    fn program(&self) -> Result<Program> {
        let Self { topic, target, ir_level, clang } = *self;
        let flags = [vec![ir_level.flag()], topic.flags(target)].concat();
        let units = topic.sources.iter().map(|source| Unit::new(source, target, clang, &flags));
        let name = format!("{}.clang-{clang}-{ir_level}", topic.name);
        Ok(Program { name, target, units: units.collect::<Result<_>>()? })
    }

    fn check(&self, options: &Options) -> Result<()> {
        let program = self.program()?;
        program.prepare()?;
        let expected = program.expected(&[])?;
        options
            .matrix
            .levels
            .iter()
            .filter(|_| !options.warm)
            .try_for_each(|&level| program.check(level, &expected))
    }
}

/// The arguments that select this case.
impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "programs {} --target {} --ir {} (clang {})",
            self.topic.name, self.target, self.ir_level, self.clang
        )
    }
}
