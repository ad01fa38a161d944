//! `varloc cargo`: cargo, with varloc generating the code of the crates for the target.
//!
//! varloc runs in three roles. As the command, it starts cargo with itself as the wrapper of
//! [`rustc`]. As the wrapper, it has rustc write IR, and puts its own object in the place of LLVM's:
//! in an archive afterwards, or in a program just before the link, by posing as the [`link`]er.

mod flags;
mod front_end;
mod invocation;
mod link;
mod rustc;

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;
use toml::de::DeTable;

use super::backend::{Settings, end_of_options, settings_help};
use super::process;

/// Tells the other roles the settings. Its first word is the time at which varloc was built, so that
/// a crate which depends on this variable is built again when either changes.
const SETTINGS: &str = "VARLOC_CARGO";

/// Our folder inside each of cargo's, since cargo could not tell our files from its own.
const FOLDER: &str = "varloc";

const HELP: &str = concat!(
    settings_help!("rustc"),
    "

Examples:
  varloc cargo build --target wasm32-unknown-unknown
  varloc cargo build --target wasm32-unknown-unknown --varloc-level=g      a dev build that runs fast
  CARGO_PROFILE_RELEASE_DEBUG=true varloc cargo build --release --target aarch64-unknown-linux-gnu
  varloc cargo test --target wasm32-wasip1

The results are in target/varloc/TARGET/."
);

/// Run cargo, with varloc generating the code of the crates for the target.
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// As cargo takes them
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(Arguments { mut words }: Arguments) -> Result<()> {
    let settings = Settings::extract(&mut words);
    Settings::of_words(&settings)?;
    let varloc = env::current_exe().context("cannot find varloc's own file")?;
    let built = fs::metadata(&varloc)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();

    let mut cargo = Command::new("cargo");
    cargo.env(SETTINGS, [vec![built.as_nanos().to_string()], settings].concat().join(" "));
    // Incremental builds split a crate into many units, and write no IR for those they reuse.
    cargo.env("RUSTC_WRAPPER", varloc).env("CARGO_INCREMENTAL", "0");
    cargo.env(front_end::LIBRARIES, env::join_paths(library_folders(&words))?);
    if !has_configured_target() {
        // Only with a target does cargo tell the program's crates from those of its build scripts.
        cargo.env("CARGO_BUILD_TARGET", host(&words)?);
    }
    let named = take_values(&mut words, "--target-dir").pop();
    let (target_dir, build_dir) = folders(&words, named);
    cargo.env("CARGO_TARGET_DIR", target_dir.join(FOLDER));
    cargo.env("CARGO_BUILD_BUILD_DIR", build_dir.join(FOLDER));
    process::hand_over(cargo.args(words))
}

/// Plays the wrapper or the linker, if that is what the process with these `words` was started as.
pub fn play_role(words: &[OsString], is_command: impl Fn(&str) -> bool) -> Option<Result<()>> {
    let value = env::var(SETTINGS).ok()?;
    let settings = || Settings::of_words(value.split(' ').skip(1));
    let (program, arguments) = words.split_first()?;
    if let Some(scratch) = link::scratch_of(program) {
        return Some(settings().and_then(|settings| link::run(scratch, arguments, &settings)));
    }
    // A build script may run varloc too, as its C compiler.
    let (rustc, arguments) =
        arguments.split_first().filter(|(first, _)| !first.to_str().is_some_and(is_command))?;
    Some(settings().and_then(|settings| rustc::run(rustc, arguments, &settings)))
}

/// Removes each `NAME VALUE` and `NAME=VALUE` from cargo's options, and gives the values.
fn take_values(words: &mut Vec<OsString>, name: &str) -> Vec<OsString> {
    let mut values = Vec::new();
    let mut index = 0;
    while index < end_of_options(words) {
        let joined = words[index].to_str().and_then(|it| it.strip_prefix(name)?.strip_prefix('='));
        if let Some(value) = joined {
            values.push(value.into());
            words.remove(index);
        } else if words[index] == name && index + 1 < words.len() {
            values.extend(words.drain(index..index + 2).skip(1));
        } else {
            index += 1;
        }
    }
    values
}

/// cargo or rustc, of the toolchain that `words` may start with.
fn tool(name: &str, words: &[OsString]) -> Command {
    let mut tool = Command::new(name);
    tool.args(words.first().filter(|word| word.as_encoded_bytes().starts_with(b"+")));
    tool.stdin(Stdio::null());
    tool
}

fn cargo_home() -> Option<PathBuf> {
    let home = env::var_os("CARGO_HOME").and_then(|home| path::absolute(home).ok());
    home.or_else(|| Some(env::home_dir()?.join(".cargo")))
}

/// Where the sources of downloaded crates are, and those of the standard library if it has them.
fn library_folders(words: &[OsString]) -> Vec<PathBuf> {
    let mut rustc = env::var_os("RUSTC").map_or_else(|| tool("rustc", words), Command::new);
    let output = rustc.args(["--print", "sysroot"]).output().ok();
    let sysroot = output.and_then(|output| String::from_utf8(output.stdout).ok());
    let standard = sysroot.map(|sysroot| Path::new(sysroot.trim_end()).join("lib/rustlib/src"));
    let downloads = cargo_home().map(|home| [home.join("registry"), home.join("git")]);
    downloads.into_iter().flatten().chain(standard).collect()
}

fn host(words: &[OsString]) -> Result<String> {
    let mut cargo = tool("cargo", words);
    let output = cargo.arg("-vV").stderr(Stdio::inherit()).output();
    let output = output.with_context(|| process::cannot_start(&cargo))?;
    process::check(&cargo, output.status)?;
    let text = String::from_utf8_lossy(&output.stdout);
    let host = text.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.context("`cargo -vV` names no host")?.into())
}

/// The folders in which plain cargo would put finished and intermediate files.
fn folders(words: &[OsString], named: Option<OsString>) -> (PathBuf, PathBuf) {
    let mut cargo = tool("cargo", words);
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    for option in ["--manifest-path", "--config"] {
        for value in take_values(&mut words.to_vec(), option) {
            cargo.arg(option).arg(value);
        }
    }
    cargo.envs(named.iter().map(|folder| ("CARGO_TARGET_DIR", folder)));
    // Outside a project this fails. So will cargo, and with a better message, if it needs one.
    let output = cargo.output().map(|output| output.stdout).unwrap_or_default();
    let metadata: Value = serde_json::from_slice(&output).unwrap_or_default();
    let folder = |key: &str| metadata[key].as_str().map(PathBuf::from);
    let target_dir = folder("target_directory").or(named.map(PathBuf::from));
    let target_dir = target_dir.unwrap_or_else(|| "target".into());
    (target_dir.clone(), folder("build_directory").unwrap_or(target_dir))
}

/// Whether the environment or one of cargo's files sets `build.target`.
fn has_configured_target() -> bool {
    let sets_target = |file: PathBuf| {
        let text = fs::read_to_string(file).unwrap_or_default();
        DeTable::parse(&text).is_ok_and(|table| {
            table.get_ref().get("build").is_some_and(|it| it.get_ref().get("target").is_some())
        })
    };
    let current = env::current_dir().unwrap_or_default();
    let folders = current.ancestors().map(|folder| folder.join(".cargo")).chain(cargo_home());
    env::var_os("CARGO_BUILD_TARGET").is_some()
        || folders.flat_map(|it| [it.join("config.toml"), it.join("config")]).any(sets_target)
}
