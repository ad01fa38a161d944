//! For `varloc explain`: what a command of `varloc cc` would compile.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::clang::Clang;
use super::front_end::Passes;
use super::job::{Job, Kind};
use super::response::CommandLine;
use super::{Mode, Session, flags};
use crate::command::backend::request::is_among;
use crate::command::backend::{Settings, Unit, end_of_options};
use crate::command::{Misuse, files};

/// The flags of a job that name something which the front end writes beside its IR.
#[rustfmt::skip]
const SIDE_FILES: &[&str] = &[
    "-coverage-notes-file", "-dependency-dot", "-dependency-file", "-diagnostic-log-file",
    "-fmodule-output", "-ftime-trace", "-header-include-file", "-module-dependency-dir",
    "-opt-record-file", "-serialize-diagnostic-file", "-stats-file",
];

/// With these, the job that generates code would read a file that an earlier one has written.
const SAVING_TEMPS: &[&str] = &["-save-temps", "--save-temps"];

/// Runs the front end on each source file among `words`, with debug info. It neither links nor
/// touches any file that the command would write.
pub fn units(words: Vec<OsString>, mode: Mode) -> Result<Vec<Unit>> {
    let line = CommandLine::read(words)?;
    let (settings, scratch) = (Settings::of_words(&line.ours)?, files::scratch()?);
    let scratch = scratch.path();
    let saves_temps = |word: &OsString| word.to_str().is_some_and(|it| is_among(SAVING_TEMPS, it));
    let inputs = &line.words[end_of_options(&line.words)..];
    let mut words = [&line.options, inputs].concat();
    words.retain(|word| !saves_temps(word));
    // Even to make a plan, the driver removes the last compilation database that it is given.
    let database = format!("-MJ{}", scratch.join("database").display());
    let overrides = ["-g", "-fno-lto", "-Qunused-arguments", &database];
    let plan = Clang::find(mode)?.plan(&words, &overrides, scratch)?;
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
        let redirect = |job: Job, flag: &&str| job.with_file(flag, &scratch.join(flag));
        let job = SIDE_FILES.iter().fold(job.clone(), redirect);
        let name = files::name(job.input());
        let options = flags::request(&job).context(name.clone())?.options;
        let ir = session.ir(&job, Passes::of(&job, options.level, &session.settings))?;
        units.push(Unit { name, ir, options: session.settings.applied_to(options) });
    }
    ensure!(!units.is_empty(), Misuse("that command compiles no source file to code".into()));
    Ok(units)
}
