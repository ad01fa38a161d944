//! varloc in the place of another compiler's back end: what `cc` and `cargo` share.

pub mod llvm;
pub mod request;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::{Parser, ValueEnum};
use varloc::{Debugger, ErrorKind, Exports, Level, Message, Options};

use super::compile::{DEBUGGERS, LEVELS, one_of};
use super::{Misuse, say, threads};
use request::{Request, not_followed};

/// The help for [`Settings`], which clap cannot list since they are mixed with another program's.
macro_rules! settings_help {
    ($compiler:literal) => {
        concat!(
            "varloc's own options, anywhere among the arguments:
  --varloc-fallback             give what varloc cannot compile to ",
            $compiler,
            ", with a warning
  --varloc-level=0|2|g          varloc's level, if not ",
            $compiler,
            "'s; g debugs like 0, and runs fast
  --varloc-optimiser=llvm       LLVM's optimiser in place of varloc's: faster code, but wrong values
  --varloc-debugger=lldb|gdb    the debugger to suit; lldb, the default, is right in both
  --varloc-verify               check the MIR after every pass"
        )
    };
}
pub(super) use settings_help;

/// The options that start with `--varloc-`.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
pub struct Settings {
    #[arg(long = "varloc-fallback")]
    pub falls_back: bool,
    #[arg(long = "varloc-level", require_equals = true, value_parser = one_of(LEVELS))]
    level: Option<Level>,
    #[arg(long = "varloc-optimiser", require_equals = true, default_value = "varloc")]
    pub optimiser: Optimiser,
    #[arg(long = "varloc-debugger", require_equals = true, value_parser = one_of(DEBUGGERS))]
    debugger: Option<Debugger>,
    #[arg(long = "varloc-verify")]
    verify: bool,
}

/// Whose optimiser runs above level 0.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Optimiser {
    Varloc,
    Llvm,
}

/// varloc's object for a file or a crate.
pub struct Object {
    pub bytes: Vec<u8>,
    /// The path and the bytes of its `.dwo` file.
    pub dwo: Option<(PathBuf, Vec<u8>)>,
    pub warnings: Vec<String>,
    /// One for each call of a function with the attribute `warning`.
    pub call_warnings: Vec<String>,
    /// The text of its `.su` file.
    pub stack_usage: String,
    pub exports: Option<Exports>,
}

/// The IR of one object, and all that decides its code.
pub struct Unit {
    /// What messages call it.
    pub name: String,
    pub ir: Vec<u8>,
    pub options: Options,
}

/// A fault in the program, such as a call of a function with the attribute `error`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Settings {
    /// Takes our words out of another program's arguments. Those after `--` are never ours.
    pub fn extract(arguments: &mut Vec<OsString>) -> Vec<String> {
        let is_ours = |word: &mut OsString| word.as_encoded_bytes().starts_with(b"--varloc-");
        let ours = arguments.extract_if(..end_of_options(arguments), is_ours);
        ours.map(|word| word.to_string_lossy().into()).collect()
    }

    pub fn of_words(words: impl IntoIterator<Item: Into<OsString> + Clone>) -> Result<Self> {
        Self::try_parse_from(words).map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or_default().trim_end();
            anyhow!(Misuse(cause.trim_start_matches("error: ").into()))
        })
    }

    /// varloc's level, where the front end's flags give `usual`.
    pub fn level(&self, usual: Level) -> Level {
        self.level.unwrap_or(usual)
    }

    /// Whether varloc's optimiser runs, where the front end's flags give the level `usual`.
    pub fn optimises(&self, usual: Level) -> bool {
        self.optimiser == Optimiser::Varloc && self.level(usual) != Level::Fast
    }

    /// The `options` that a front end's flags give, with these settings too.
    pub fn applied_to(&self, mut options: Options) -> Options {
        options.level = self.level(options.level);
        options.optimise = self.optimiser == Optimiser::Varloc;
        options.is_unoptimised &= options.optimise;
        options.debugger = self.debugger.unwrap_or_default();
        options.verify = self.verify;
        options
    }

    /// Compiles the bitcode that a front end wrote.
    pub fn compile(&self, ir: &[u8], request: Request) -> Result<Object> {
        threads::run(threads::suiting(ir), || self.compile_in_pool(ir, request))
    }

    /// As [`Settings::compile`], on the pool of threads that the caller is in.
    pub fn compile_in_pool(&self, ir: &[u8], request: Request) -> Result<Object> {
        let Request { options, dwo, mut warnings, for_optimiser } = request;
        let options = self.applied_to(options);
        if options.optimise && options.level != Level::Fast {
            let instead = "LLVM's optimiser runs only with --varloc-optimiser=llvm";
            warnings.extend(for_optimiser.iter().map(|flag| not_followed(flag, instead)));
        }
        let (mut call_warnings, mut stack_usage, mut exports) = (Vec::new(), String::new(), None);
        let log = |message: Message<'_>| match message {
            Message::CallWarning(_) => call_warnings.push(message.to_string()),
            Message::StackUsage(line) => stack_usage.extend([line, "\n"]),
            Message::Exports(own) => exports = Some(own.clone()),
            _ => warnings.push(message.to_string()),
        };
        let files = match dwo {
            None => varloc::compile_with_log(ir, &options, log).map(|bytes| (bytes, None)),
            Some(path) => varloc::compile_split(ir, &options, log)
                .map(|(bytes, dwo)| (bytes, Some((path, dwo)))),
        };
        files
            .map(|(bytes, dwo)| Object {
                bytes,
                dwo,
                warnings,
                call_warnings,
                stack_usage,
                exports,
            })
            .map_err(|error| {
                let text = error.to_string();
                match error.kind() {
                    ErrorKind::Invalid => anyhow!(Invalid(text)),
                    _ => anyhow!(text),
                }
            })
    }

    /// Decides about `input`, which varloc cannot compile: success means that `compiler` is to.
    /// It has the last word on an [`Invalid`] program, which it will nearly always refuse too.
    pub fn fall_back(&self, input: &str, cause: &anyhow::Error, compiler: &str) -> Result<()> {
        if !self.falls_back {
            let advice = format!("\nnote: with --varloc-fallback, {compiler} would compile it");
            bail!("{input}: {cause:#}{}", if cause.is::<Invalid>() { "" } else { &advice });
        }
        say(format_args!("warning: {input}: {cause:#}; {compiler} compiles it instead"));
        Ok(())
    }
}

/// The index of the `--` that ends a program's options, or else the number of arguments.
pub fn end_of_options(arguments: &[OsString]) -> usize {
    arguments.iter().position(|word| word == "--").unwrap_or(arguments.len())
}
