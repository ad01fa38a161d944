//! `varloc cc` and `varloc c++`: clang's front end, varloc's optimiser and back end, and clang's link.
//!
//! clang's driver makes sense of the command line, and lists the jobs that it would run. We run them
//! in its place, and stop each one that would generate code at its IR. Only a [`plain`] command
//! needs no such plan.

mod clang;
mod flags;
mod front_end;
mod job;
mod link;
mod machine;
mod plain;
mod protector;
mod response;
mod severity;
mod temps;
mod units;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};

use super::backend::request::{NO_LTO, Request, not_followed};
use super::backend::{Invalid, Object, Settings, settings_help};
use super::process::Reported;
use super::{Misuse, announce, files, process, say};
use clang::{Clang, Plan};
use front_end::Passes;
use job::{Job, Kind};
use plain::Plain;
use response::CommandLine;
use severity::Severity;
pub use units::units;

const HELP: &str = concat!(
    settings_help!("clang"),
    "

Examples:
  varloc cc --target=wasm32-wasi -O2 -g x.c -o x.wasm
  varloc c++ --target=aarch64-linux-gnu -Og -g -c x.cpp
  make CC=\"varloc cc --target=aarch64-linux-gnu\"

`varloc setup` installs varloc-cc and varloc-c++, which do the same in one word, and CMake's toolchain
files. clang is $VARLOC_CLANG, or `clang` on the path, or else the newest `clang-N` there."
);

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// As clang takes them
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// Which of clang's drivers to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    C,
    Cxx,
}

pub fn run(Arguments { words }: Arguments, mode: Mode) -> Result<()> {
    let line = CommandLine::read(words)?;
    let settings = Settings::of_words(&line.ours)?;
    let clang = Clang::find(mode)?;
    let has = |flag| line.options.iter().any(|word| word == flag);
    let words = &line.words;
    if has("--version") {
        // Build systems know a compiler by the first line, and must take this one for clang.
        process::run(clang.command().args(words))?;
        let _ = writeln!(io::stdout(), "Back end: varloc {}", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    let scratch = files::scratch()?;
    let is_verbose = has("-v") || has("--verbose");
    let mut session = Session {
        settings,
        scratch: scratch.path(),
        is_verbose,
        is_quiet: has("-w"),
        warnings: Vec::new(),
        input: None,
    };
    if let Some(done) = Plain::recognise(words).and_then(|it| session.compile_plain(&it, &clang)) {
        return done;
    }

    let plan = clang.plan(words, &[], scratch.path())?;
    let is_all_clangs = plan.jobs.iter().all(|job| job.kind() == Kind::Clangs);
    let is_dry_run = has("-###") || has("-fdriver-only");
    let with_lto = plan.jobs.iter().find(|job| flags::has_lto(job));
    let needing_lto = with_lto.filter(|_| !is_dry_run).and_then(flags::needing_lto);
    if let Some((job, flag)) = with_lto.zip(needing_lto.as_ref()) {
        let cause = anyhow!("{flag} is unsupported: it needs -flto, and {NO_LTO}");
        session.settings.fall_back(&files::name(job.input()), &cause, "clang")?;
    }
    if is_dry_run || needing_lto.is_some() || is_all_clangs && with_lto.is_none() {
        drop(scratch);
        return line.hand_over(clang.command());
    }

    plan.print_messages(is_verbose);
    if has("--wasm-opt") {
        session.warn(not_followed("--wasm-opt", "wasm-opt would spoil the locations"));
    }
    let plan = match with_lto {
        None => plan,
        Some(_) => {
            session.warn(not_followed("-flto", NO_LTO));
            // The flags that tune LTO are now unused, which -Werror must not hold against the user.
            clang.plan(words, &["-fno-lto", "-Qunused-arguments"], scratch.path())?
        }
    };
    if line.options.iter().any(|word| word.as_encoded_bytes().starts_with(b"-MJ")) {
        clang.write_database(words)?;
    }
    session.run(&plan)
}

/// The file in the scratch folder that clang writes its bitcode to.
const IR: &str = "module.bc";

/// One run of the driver.
struct Session<'a> {
    settings: Settings,
    scratch: &'a Path,
    is_verbose: bool,
    is_quiet: bool,
    /// Those so far, which each further input would repeat.
    warnings: Vec<String>,
    /// A copy of standard input, which a file that falls back to clang reads twice.
    input: Option<PathBuf>,
}

impl Session<'_> {
    /// As clang does, goes on after a failure with the jobs that don't need its output.
    fn run(&mut self, plan: &Plan) -> Result<()> {
        let mut missing: Vec<&OsStr> = Vec::new();
        let mut result = Ok(());
        for job in &plan.jobs {
            if job.arguments().iter().any(|word| missing.contains(&word.as_os_str())) {
                missing.extend(job.value("-o"));
            } else if let Err(error) = self.perform(job, plan) {
                missing.extend(job.value("-o"));
                result = result.and(Err(announce(&error).into()));
            }
        }
        result
    }

    fn perform(&mut self, job: &Job, plan: &Plan) -> Result<()> {
        match job.kind() {
            Kind::Object | Kind::Assembly => {
                self.generate_code(&temps::from_source(job, &plan.jobs))
            }
            Kind::Clangs => self.start(&temps::with_features(job, &plan.jobs)),
            Kind::WasmOpt => Ok(()),
            Kind::Tool => {
                let job = protector::completed(job, plan.triple(), self.scratch)?;
                link::staged(&job, |job| self.start(job)).inspect_err(|error| {
                    if let Some(status) = error.downcast_ref::<Reported>() {
                        say(format_args!(
                            "error: {} failed with {status}",
                            job.program().display()
                        ));
                    }
                })
            }
        }
    }

    /// Gives nothing if the command needs a plan after all: the driver has an objection, or its
    /// configuration files have added flags that matter.
    fn compile_plain(&mut self, plain: &Plain, clang: &Clang) -> Option<Result<()>> {
        if self.settings.falls_back {
            return None;
        }
        let passes = Passes::at(plain.level, &self.settings);
        let attempt =
            clang.attempt(&plain.arguments(passes, &self.scratch.join(IR)), self.scratch)?;
        let job = &attempt.job;
        let request = flags::request(job).ok()?;
        let is_as_foreseen = Passes::of(job, request.options.level, &self.settings) == passes
            && front_end::scalable_vector_bans(job, passes).is_empty()
            && !flags::has_lto(job)
            && request.options.split_dwarf.is_none()
            && !files::are_the_same(job.input(), &plain.output);
        is_as_foreseen.then(|| {
            let job = attempt.accept()?;
            let ir = self.finished_ir(&job, passes)?;
            match self.compile(&job, &ir, request) {
                Ok(bytes) => files::write(&plain.output, &bytes),
                Err(cause) => self.settings.fall_back(&files::name(job.input()), &cause, "clang"),
            }
        })
    }

    fn generate_code(&mut self, job: &Job) -> Result<()> {
        let (input, output) = (job.input(), job.output()?);
        if files::are_the_same(input, &output) {
            bail!(Misuse(format!("{} is the input: name another output", output.display())));
        }
        let mut fallback = job.clone();
        let object = match flags::request(job) {
            Ok(request) => {
                let passes = Passes::of(job, request.options.level, &self.settings);
                let ir = self.ir(job, passes)?;
                severity::silence_front_end(&mut fallback);
                self.compile(job, &ir, request)
            }
            Err(cause) => Err(cause),
        };
        match object {
            Ok(bytes) => files::write(&output, &bytes),
            Err(cause) => {
                self.settings.fall_back(&files::name(input), &cause, "clang")?;
                self.start(&fallback)
            }
        }
    }

    /// Runs the front end of `job`, and gives its IR.
    fn ir(&mut self, job: &Job, passes: Passes) -> Result<Vec<u8>> {
        // The IR goes through a file, because some flags print on standard output.
        self.write_ir(&front_end::first_job(job, passes, &self.scratch.join(IR)))?;
        self.finished_ir(job, passes)
    }

    /// The IR that the front end has written for `job`, once LLVM has lowered what it must.
    fn finished_ir(&mut self, job: &Job, passes: Passes) -> Result<Vec<u8>> {
        let path = self.scratch.join(IR);
        let read = || fs::read(&path).context("clang wrote no IR");
        let mut ir = read()?;
        if passes == Passes::Lowering || passes == Passes::None && varloc_llvm::needs_lowering(&ir)
        {
            self.write_ir(&front_end::lowering_job(job, &path))?;
            ir = read()?;
        }
        fs::remove_file(path)?;
        Ok(ir)
    }

    /// Gives varloc's object, and shows its warnings. Writes its `.dwo` and `.su` files, if it has them.
    fn compile(&mut self, job: &Job, ir: &[u8], request: Request) -> Result<Vec<u8>> {
        // Text for another assembler, or for none, need not be what clang's accepts.
        let mut unmeasured = job.has("-no-integrated-as").then(|| request.clone());
        unmeasured.iter_mut().for_each(|request| request.options.assembler = None);
        let object = match (self.settings.compile(ir, request), unmeasured) {
            (Err(cause), Some(request)) if cause.is::<Invalid>() => {
                self.settings.compile(ir, request)
            }
            (object, _) => object,
        };
        let Object { bytes, dwo, warnings, call_warnings, stack_usage, .. } =
            object.map_err(|cause| self.with_source_line(job, &cause).unwrap_or(cause))?;
        report_calls(job, &call_warnings)?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        dwo.map_or(Ok(()), |(path, dwo)| files::write(&path, &dwo))?;
        let report = job.path("-stack-usage-file");
        report.map_or(Ok(()), |path| files::write(&path, stack_usage.as_bytes()))?;
        Ok(bytes)
    }

    /// The error again, from IR with the debug information that says where in the source it is.
    fn with_source_line(&mut self, job: &Job, cause: &anyhow::Error) -> Option<anyhow::Error> {
        const ENOUGH: [&str; 2] = ["-debug-info-kind=constructor", "-debug-info-kind=standalone"];
        if self.settings.falls_back || job.reads_ir() || ENOUGH.iter().any(|flag| job.has(flag)) {
            return None;
        }
        let mut job = job.clone();
        job.push(ENOUGH[0]);
        job.push("-w");
        let request = flags::request(&job).ok()?;
        let passes = Passes::of(&job, request.options.level, &self.settings);
        let first = front_end::first_job(&job, passes, &self.scratch.join(IR));
        first.run_quietly(self.prepare(&first).ok()?, self.scratch).ok()?.0.ok()?;
        let ir = self.finished_ir(&job, passes).ok()?;
        let again = self.settings.compile(&ir, request).err()?;
        (again.is::<Invalid>() == cause.is::<Invalid>()).then_some(again)
    }

    fn start(&mut self, job: &Job) -> Result<()> {
        job.run(self.prepare(job)?, self.scratch)
    }

    /// Runs a job that writes bitcode, or has it write text if it [must](front_end::needs_text).
    fn write_ir(&mut self, job: &Job) -> Result<()> {
        let (outcome, messages) = job.run_quietly(self.prepare(job)?, self.scratch)?;
        if front_end::needs_text(&outcome, &messages) {
            return self.start(&job.writing_text());
        }
        let _ = io::stderr().write_all(&messages);
        outcome
    }

    /// Announces a job that is about to run, and gives its standard input.
    fn prepare(&mut self, job: &Job) -> Result<Stdio> {
        if self.is_verbose {
            say(job);
        }
        Ok(match job.kind() != Kind::Tool && files::is_standard_stream(job.input()) {
            true => self.standard_input()?.into(),
            false => Stdio::inherit(),
        })
    }

    fn standard_input(&mut self) -> Result<File> {
        let path = self.scratch.join("standard-input");
        if self.input.is_none() {
            files::write(&path, &files::read(Path::new("-"))?)?;
        }
        File::open(self.input.insert(path)).context("cannot read standard input")
    }

    fn warn(&mut self, warning: String) {
        if !self.is_quiet && !self.warnings.contains(&warning) {
            say(format_args!("warning: {warning}"));
            self.warnings.push(warning);
        }
    }
}

/// Shows the warnings for calls that the source has marked, or fails, as the job's `-W` flags say.
fn report_calls(job: &Job, warnings: &[String]) -> Result<()> {
    for warning in warnings {
        match Severity::of("attribute-warning", job) {
            Severity::Ignored => {}
            Severity::Warning => {
                say(format_args!("warning: {}: {warning}", files::name(job.input())))
            }
            Severity::Error => bail!(Invalid(format!("{warning} [-Werror,-Wattribute-warning]"))),
        }
    }
    Ok(())
}

/// The arguments to put before the others, if a command line leaves out `cc` or `c++` and means it.
pub fn implied_arguments(words: &[OsString]) -> Option<Vec<OsString>> {
    let name = Path::new(words.first()?).file_name()?.to_str()?.trim_end_matches(".exe");
    match name.rsplit_once("varloc-") {
        // `varloc-cc`, or with a triple as in `wasm32-wasi-varloc-cc`.
        Some((triple, command @ ("cc" | "c++"))) => {
            let target = triple.strip_suffix('-').map(|triple| format!("--target={triple}").into());
            Some([command.into()].into_iter().chain(target).collect())
        }
        // The `cc` crate puts its questions to the first word of `$CC` alone.
        _ => matches!(words.get(1)?.to_str()?, "-E" | "--print-search-dirs")
            .then(|| vec!["cc".into()]),
    }
}
