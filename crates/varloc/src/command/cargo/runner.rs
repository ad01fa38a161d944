//! varloc as the runner through which cargo starts programs and tests, unless the user has one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use wasmparser::{Parser, Payload};

use super::config::Config;
use crate::command::process::{self, Reported};
use crate::command::{Misuse, files, say};

/// The name of the hidden subcommand.
pub const SUBCOMMAND: &str = "cargo-runner";

/// The targets that need a runner of ours. On an AArch64 machine, cargo starts such programs itself.
const TARGETS: &str = cfg_select! {
    all(target_arch = "aarch64", target_os = "linux") => {
        r#"all(target_arch = "wasm32", not(target_os = "emscripten"))"#
    }
    _ => {
        r#"any(all(target_arch = "wasm32", not(target_os = "emscripten")), all(target_arch = "aarch64", target_os = "linux"))"#
    }
};

const QEMU: &str = "qemu-aarch64";
/// Where Debian has the libraries of dynamically linked programs, and how qemu is told another place.
const SYSROOT: &str = "/usr/aarch64-linux-gnu";
const SYSROOT_VARIABLE: &str = "QEMU_LD_PREFIX";

/// On WebAssembly a panic aborts, so the harness would never print what it had captured.
pub const NO_CAPTURE: &str = "RUST_TEST_NOCAPTURE=1";

/// Where cargo tells a program that its package is.
pub const MANIFEST_DIR: &str = "CARGO_MANIFEST_DIR";

/// What a test harness may be told that makes no difference where it can print nothing.
const ABOUT_OUTPUT: [&str; 5] = ["-q", "--quiet", "--nocapture", "--no-capture", "--show-output"];

/// What the user lets a WebAssembly program have, spelled as `varloc-debug` takes it.
#[derive(clap::Args, Clone, Default)]
pub struct Grants {
    #[arg(long = "dir")]
    folders: Vec<String>,
    #[arg(long = "env")]
    pub variables: Vec<String>,
}

impl Grants {
    /// Takes these out of varloc's own options. They make no difference to a build.
    pub fn extract(settings: &mut Vec<String>) -> Result<Self> {
        let mut take = |name: &str| {
            let is_named = |word: &mut String| word.split('=').next() == Some(name);
            let value = |word: String| match word.split_once('=') {
                Some((_, value)) => Ok(value.to_owned()),
                None => bail!(Misuse(format!("{name} needs its value after a `=`"))),
            };
            settings.extract_if(.., is_named).map(value).collect::<Result<_>>()
        };
        Ok(Self { folders: take("--varloc-dir")?, variables: take("--varloc-env")? })
    }

    fn options(&self) -> impl Iterator<Item = String> {
        let folders = self.folders.iter().map(|folder| format!("--dir={folder}"));
        folders.chain(self.variables.iter().map(|variable| format!("--env={variable}")))
    }
}

/// Start a program for cargo.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    grants: Grants,
    /// The program is a test or a benchmark
    #[arg(long)]
    harness: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// The value of `--config` that makes varloc the runner for cargo's `subcommand`.
///
/// It is for a `cfg` that excludes each of the user's that has a runner. cargo prefers a runner for a
/// triple to any for a `cfg`, so the user's always wins.
pub fn setting(config: &Config, grants: &Grants, subcommand: &str) -> Result<String> {
    let theirs: Vec<_> = config.conditions_with("runner").collect();
    let condition = format!("cfg(all({TARGETS}, not(any({}))))", theirs.join(", "));
    let varloc = env::current_exe()?.to_string_lossy().into_owned();
    let harness = (!matches!(subcommand, "run" | "r")).then(|| "--harness".into());
    let words: Vec<_> =
        [varloc, SUBCOMMAND.into()].into_iter().chain(grants.options()).chain(harness).collect();
    // JSON's strings and arrays are TOML's too.
    Ok(format!("target.{}.runner = {}", json!(condition), json!(words)))
}

pub fn run(Arguments { mut grants, harness, words }: Arguments) -> Result<()> {
    let (path, arguments) = words.split_first().context("no program is named")?;
    let program = Program::open(Path::new(path))?;
    if harness && program.kind == Kind::Wasi {
        grants.variables.insert(0, NO_CAPTURE.into());
    }
    let is_needed = |word: &&OsString| {
        !(harness && program.kind == Kind::Bare && ABOUT_OUTPUT.iter().any(|it| it == *word))
    };
    let arguments: Vec<_> = arguments.iter().filter(is_needed).cloned().collect();
    let mut command = program.runner(&grants, &arguments)?;
    if program.kind != Kind::Bare {
        return process::hand_over(&mut command);
    }

    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| process::cannot_start(&command))?;
    // What `main` returns is all that such a program can say.
    let result = process::check(&command, output.status).and_then(|()| {
        match String::from_utf8(output.stdout)?.trim_end().parse::<i32>()? {
            0 => Ok(()),
            status => bail!(Reported(u8::try_from(status).unwrap_or(1))),
        }
    });
    match (harness, &result) {
        (false, _) => {}
        (true, Ok(())) => say("note: no test failed; on this target tests can print nothing"),
        (true, Err(_)) => {
            say("note: on this target a panic prints no message; on wasm32-wasip1 it does")
        }
    }
    result
}

/// A program that cargo has built.
pub struct Program {
    path: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A WASI module or component.
    Wasi,
    /// A module that only exports `main`, as for `wasm32-unknown-unknown`.
    Bare,
    Aarch64,
}

impl Program {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = files::read(path)?;
        let kind = match bytes.starts_with(b"\0asm") {
            false => Kind::Aarch64,
            true if is_bare(&bytes).with_context(|| path.display().to_string())? => Kind::Bare,
            true => Kind::Wasi,
        };
        Ok(Self { path: path.into(), kind })
    }

    /// The command that runs it.
    pub fn runner(&self, grants: &Grants, arguments: &[OsString]) -> Result<Command> {
        if self.kind != Kind::Aarch64 {
            return self.under(&["run".into()], grants, arguments);
        }
        let mut command = Command::new(&self.path);
        if !cfg!(all(target_arch = "aarch64", target_os = "linux")) {
            let advice = "install it (Debian's qemu-user), or configure a runner for the target";
            let qemu = which::which(QEMU).ok();
            command = Command::new(qemu.with_context(|| format!("cannot find {QEMU}: {advice}"))?);
            let sysroot = env::var_os(SYSROOT_VARIABLE).unwrap_or_else(|| SYSROOT.into());
            command.arg("-L").arg(sysroot).arg(&self.path);
        }
        // It has the user's files and environment already.
        command.envs(grants.variables.iter().filter_map(|variable| variable.split_once('=')));
        command.args(arguments);
        Ok(command)
    }

    /// `varloc-debug` with these first `words`, and then all that starts the program.
    pub fn under(
        &self,
        words: &[OsString],
        grants: &Grants,
        arguments: &[OsString],
    ) -> Result<Command> {
        let mut command = Command::new(find_varloc_debug()?);
        let mut grants = grants.clone();
        // As under cargo, it has the user's files and environment.
        if self.kind == Kind::Aarch64 {
            grants.folders = vec![".".into()];
            let name_of_text =
                |(name, value): (OsString, OsString)| value.to_str().and(name.into_string().ok());
            let names = env::vars_os().filter_map(name_of_text).chain([MANIFEST_DIR.into()]);
            grants.variables.splice(..0, names);
        }
        command.args(words).args(grants.options()).arg(&self.path);
        if self.kind != Kind::Bare {
            command.arg("--").args(arguments);
            return Ok(command);
        }
        ensure!(
            arguments.is_empty(),
            "cannot pass `{}`: on this target a program takes no arguments, and so tests cannot be \
             chosen by name; on wasm32-wasip1 they can",
            arguments.join(" ".as_ref()).display()
        );
        command.args(["--invoke", "main", "--", "0", "0"]);
        Ok(command)
    }
}

fn is_bare(bytes: &[u8]) -> Result<bool> {
    if !Parser::is_core_wasm(bytes) {
        return Ok(false);
    }
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(bytes) {
        if let Payload::ExportSection(exports) = payload? {
            names = exports.into_iter().map(|it| Ok(it?.name)).collect::<Result<_>>()?;
            break;
        }
    }
    Ok(names.contains(&"main") && !names.contains(&"_start"))
}

/// The one beside varloc is of the same version, so it comes before any on the path.
fn find_varloc_debug() -> Result<PathBuf> {
    let own = env::current_exe()?.with_file_name("");
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::join_paths(iter::once(own).chain(env::split_paths(&path)))?;
    which::which_in_global("varloc-debug", Some(folders))?.next().context(
        "cannot find varloc-debug, which runs and debugs programs: install it beside varloc",
    )
}
