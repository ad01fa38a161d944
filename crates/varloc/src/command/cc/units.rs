//! For `varloc explain`: what a command of `varloc cc` would compile.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::clang::Clang;
use super::front_end::Passes;
use super::job::Kind;
use super::response::CommandLine;
use super::{Mode, Session, flags, temps};
use crate::command::backend::{Settings, Unit};
use crate::command::{Misuse, files};

/// The flags of a job that name a file which the front end writes beside its IR.
const SIDE_FILES: [&str; 3] =
    ["-dependency-file", "-opt-record-file", "-serialize-diagnostic-file"];

/// Runs the front end on each source file among `words`, with debug info. It neither links nor
/// writes the command's outputs.
pub fn units(words: Vec<OsString>, mode: Mode) -> Result<Vec<Unit>> {
    let line = CommandLine::read(words)?;
    let (settings, scratch) = (Settings::of_words(&line.ours)?, files::scratch()?);
    let scratch = scratch.path();
    let overrides = ["-g", "-fno-lto", "-Qunused-arguments"];
    let plan = Clang::find(mode)?.plan(&line.words, &overrides, scratch)?;
    plan.print_messages(false);
    let mut session = Session {
        settings,
        scratch,
        is_verbose: false,
        is_quiet: true,
        warnings: Vec::new(),
        input: None,
    };
    let mut units = Vec::new();
    for job in plan.jobs.iter().filter(|job| matches!(job.kind(), Kind::Object | Kind::Assembly)) {
        let job = SIDE_FILES.iter().fold(temps::from_source(job, &plan.jobs), |job, flag| {
            job.with_file(flag, &scratch.join(flag))
        });
        let name = files::name(job.input());
        let options = flags::request(&job).context(name.clone())?.options;
        let ir = session.ir(&job, Passes::of(&job, options.level, &session.settings))?;
        units.push(Unit { name, ir, options: session.settings.applied_to(options) });
    }
    ensure!(!units.is_empty(), Misuse("that command compiles no source file to code".into()));
    Ok(units)
}
