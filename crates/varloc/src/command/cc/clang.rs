//! Asks clang's driver for a plan.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail, ensure};

use super::job::Job;
use super::{Mode, front_end};
use crate::command::backend::end_of_options;
use crate::command::clang;
use crate::command::process::{self, Reported};

/// Set for clang's driver. Seeing it means that what we took for clang is varloc again.
const PLANNING: &str = "VARLOC_PLANNING";

/// The lines that follow the version in the driver's account of itself.
const BANNER: [&str; 8] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
    " (in-process)",
];

pub struct Clang {
    program: PathBuf,
    mode: Mode,
}

impl Clang {
    pub fn find(mode: Mode) -> Result<Self> {
        ensure!(env::var_os(PLANNING).is_none(), "VARLOC_CLANG must name clang, not varloc");
        Ok(Self { program: clang::find()?, mode })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args((self.mode == Mode::Cxx).then_some("--driver-mode=g++"));
        command
    }

    /// The driver with varloc's defaults for `words`, for a run whose standard error varloc reads.
    fn driver(&self, words: &[OsString]) -> Command {
        // Only DWARF 5 has `.debug_names`.
        let wants_index = words.iter().any(|word| word == "-gpubnames");
        // The driver sees a pipe, so it would not colour the diagnostics of its jobs.
        let has_colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        let mut command = self.command();
        command
            .arg("--start-no-unused-arguments")
            .args((!wants_index).then_some("-fdebug-default-version=4"))
            .args(has_colour.then_some("-fcolor-diagnostics"))
            .arg("--end-no-unused-arguments")
            .env(PLANNING, "1")
            .stdin(Stdio::null());
        command
    }

    /// Has the driver run `words`, and keeps back what it says. Gives nothing unless that was one job,
    /// whose bitcode will do.
    pub fn attempt(&self, words: &[OsString], scratch: &Path) -> Option<Attempt> {
        let log = scratch.join("jobs");
        let mut command = self.driver(words);
        command.args(words).env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log);
        let (status, messages) = process::status_and_messages(&mut command).ok()?;
        let [job] = Plan::parse(&fs::read(log).ok()?).jobs.try_into().ok()?;
        let outcome = process::check(&command, status);
        (!front_end::needs_text(&outcome, &messages)).then_some(Attempt { job, messages, outcome })
    }

    /// The jobs for the user's `words`, which `overrides` follow. They keep temporaries in `scratch`.
    pub fn plan(&self, words: &[OsString], overrides: &[&str], scratch: &Path) -> Result<Plan> {
        let (options, inputs) = words.split_at(end_of_options(words));
        let mut command = self.driver(words);
        command.arg("-###").args(options).args(overrides).args(inputs);
        command.envs([("TMPDIR", scratch), ("TMP", scratch)]);
        let ended = process::status_and_messages(&mut command);
        let (status, messages) = ended.with_context(|| process::cannot_start(&command))?;
        let plan = Plan::parse(&messages);
        let is_clang = plan.banner.first().is_none_or(|version| version.contains("clang"));
        ensure!(is_clang, "{} is not clang", self.program.display());
        // Before version 17, a driver that only plans ends well whatever it has found.
        if !status.success() || plan.diagnostics.iter().any(|line| is_error(line)) {
            plan.print_messages(false);
            process::check(&command, status)?;
            bail!(Reported(1));
        }
        Ok(plan)
    }

    /// Writes the entry that `-MJ` asks for, which is the driver's own work and so not in a plan.
    pub fn write_database(&self, words: &[OsString]) -> Result<()> {
        process::run(self.command().args(["-fdriver-only", "-w"]).args(words))
    }
}

fn is_error(diagnostic: &[u8]) -> bool {
    let text = String::from_utf8_lossy(diagnostic);
    text.split_once("error: ").is_some_and(|(before, _)| !before.contains("warning: "))
}

/// A job that the driver has run, of which the user has seen nothing yet.
pub struct Attempt {
    pub job: Job,
    messages: Vec<u8>,
    outcome: Result<()>,
}

impl Attempt {
    /// Prints the job's messages, and fails if the job did.
    pub fn accept(self) -> Result<Job> {
        let _ = io::stderr().write_all(&self.messages);
        self.outcome.map(|()| self.job)
    }
}

/// What `clang -###` prints.
#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    triple: String,
    banner: Vec<String>,
    diagnostics: Vec<Vec<u8>>,
}

impl Plan {
    fn parse(mut text: &[u8]) -> Self {
        let mut plan = Plan::default();
        while !text.is_empty() {
            if let Some(job) = Job::parse(&mut text) {
                plan.jobs.push(job);
                continue;
            }
            let end = text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| end + 1);
            let (bytes, rest) = text.split_at(end);
            text = rest;
            let line = String::from_utf8_lossy(bytes);
            if let Some(triple) = line.strip_prefix("Target: ") {
                plan.triple = triple.trim_end().into();
                let version = plan.diagnostics.pop().unwrap_or_default();
                plan.banner.push(String::from_utf8_lossy(&version).into());
            }
            match BANNER.iter().any(|start| line.starts_with(start)) {
                true => plan.banner.push(line.into()),
                false => plan.diagnostics.push(bytes.into()),
            }
        }
        plan
    }

    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// Prints what the driver would have, had it run the jobs.
    pub fn print_messages(&self, is_verbose: bool) {
        let banner = if is_verbose { self.banner.concat() } else { String::new() };
        let _ = io::stderr().write_all(&[banner.into_bytes(), self.diagnostics.concat()].concat());
    }
}
