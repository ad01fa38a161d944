//! How far clang takes a source file before varloc takes over.
//!
//! With varloc's optimiser, clang only parses and writes IR. What LLVM alone can lower or instrument
//! then goes through the passes of its `-O0`, which delete and move nothing.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

use varloc::Level;

use super::job::Job;
use crate::command::backend::request::is_among;
use crate::command::backend::{Optimiser, Settings};

/// A job's flags that ask for one of LLVM's passes, other than to optimise.
#[rustfmt::skip]
const INSTRUMENTING: &[&str] = &[
    "-coverage-*", "-fexperimental-sanitize-*", "-fmemory-profile*", "-fpass-plugin", "-fprofile-*",
    "-fpseudo-probe-for-profiling", "-fsanitize*", "-ftest-coverage", "-load",
];

/// The flags whose value is a folder of system headers.
#[rustfmt::skip]
const SYSTEM_FOLDERS: &[&str] = &[
    "-c-isystem", "-cxx-isystem", "-idirafter", "-internal-externc-isystem", "-internal-isystem",
    "-isystem",
];

/// Which of LLVM's passes a file goes through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passes {
    /// Those that clang would run.
    Usual,
    /// Those of `-O0`, in a job of their own.
    Lowering,
    /// None, unless the IR turns out to need [`Passes::Lowering`].
    None,
}

impl Passes {
    /// For a file with no instrumentation, at the `level` that clang's flags give.
    pub fn at(level: Level, settings: &Settings) -> Self {
        match settings.level(level) {
            _ if level == Level::Fast || settings.optimiser == Optimiser::Llvm => Passes::Usual,
            // Something must inline the functions that insist on it.
            Level::Fast => Passes::Lowering,
            _ => Passes::None,
        }
    }

    pub fn of(job: &Job, level: Level, settings: &Settings) -> Self {
        let mut words = job.arguments().iter().filter_map(|word| word.to_str());
        match Self::at(level, settings) {
            Passes::None if words.any(|word| is_among(INSTRUMENTING, word)) => Passes::Lowering,
            passes => passes,
        }
    }

    /// What to add to the front end's flags.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Passes::Usual => &[],
            // Sanitisers need to know lifetimes.
            Passes::Lowering => &["-disable-llvm-passes"],
            // No two objects share a slot, and the markers would bring branches that `-O0` lacks.
            Passes::None => &["-disable-llvm-passes", "-disable-lifetime-markers"],
        }
    }
}

/// The part of `job` that ends with bitcode in the file `ir`.
pub fn first_job(job: &Job, passes: Passes, ir: &Path) -> Job {
    let mut first = job.stopped_at_ir(ir);
    if passes != Passes::Usual {
        // These only tell LLVM's optimiser what to spare. varloc's knows.
        first.remove("-gkey-instructions");
        if job.has("-Og") {
            first.remove("-fextend-variable-liveness=all");
        }
    }
    passes.flags().iter().for_each(|flag| first.push(flag));
    for option in scalable_vector_bans(job, passes) {
        first.push("-mllvm");
        first.push(option);
    }
    first
}

/// The options that keep LLVM's optimiser from making scalable vectors of plain code, if it would.
pub fn scalable_vector_bans(job: &Job, passes: Passes) -> &'static [&'static str] {
    const BANS: [&str; 2] = ["-scalable-vectorization=off", "-disable-loop-idiom-vectorize-all"];
    // An unknown option is an error, and only the name of this folder tells the version.
    let version = || {
        let name = Path::new(job.value("-resource-dir")?).file_name()?.to_str()?;
        name.split('.').next()?.parse::<u32>().ok()
    };
    match version() {
        _ if passes != Passes::Usual || !job.has("+sve") => &[],
        Some(..19) => &BANS[..1],
        _ => &BANS,
    }
}

/// A job with the flags of `job` that takes the file `ir` through [`Passes::Lowering`], in place.
pub fn lowering_job(job: &Job, ir: &Path) -> Job {
    let mut lowering = job.stopped_at_ir(ir).with_ir_as_input(ir);
    Passes::None.flags().iter().for_each(|flag| lowering.remove(flag));
    // It would replace the front end's trace.
    lowering.remove("-ftime-trace");
    lowering.push("-O0");
    lowering
}

/// Whether a job has failed only because it wrote bitcode. For that, clang assembles the top level's
/// assembly to list its symbols, without the job's features and `-I` folders. It doesn't for text.
pub fn needs_text(outcome: &anyhow::Result<()>, messages: &[u8]) -> bool {
    outcome.is_err() && String::from_utf8_lossy(messages).contains("<inline asm>:")
}

/// The folders of system headers. One that holds the source file too is the user's after all.
pub fn library_paths(job: &Job) -> Vec<PathBuf> {
    let is_system = |flag: &OsStr| SYSTEM_FOLDERS.iter().any(|known| flag == *known);
    let named = job.arguments().windows(2).filter(|pair| is_system(&pair[0]));
    let input = path::absolute(job.input()).unwrap_or_default();
    let folders = named.filter_map(|pair| path::absolute(&pair[1]).ok());
    folders.filter(|folder| !input.starts_with(folder)).collect()
}
