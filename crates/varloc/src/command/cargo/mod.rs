//! `varloc cargo`: cargo, with varloc generating the code of the crates for the target.
//!
//! varloc runs in four roles. As the command, it starts cargo with itself as the wrapper of
//! [`rustc`]. As the wrapper, it has rustc write IR, and puts its own objects in the place of LLVM's:
//! in an archive afterwards, or in a program just before the link, by posing as the [`link`]er.
//! Last, it is the [`runner`] that starts the program.
//!
//! | Module | Job |
//! |---|---|
//! | [`words`], [`config`], [`toolchain`] | what cargo's arguments, its configuration and the tools say |
//! | [`invocation`], [`flags`], [`front_end`] | rustc's arguments, what they ask of varloc, and what varloc adds |
//! | [`units`], [`cache`] | compile a crate's codegen units, and keep the objects for the next build |
//! | [`survey`], [`kept`] | build for `varloc explain`, and keep the IR for it |
//! | [`debug`] | a subcommand that cargo lacks |

mod cache;
mod config;
mod debug;
mod exports;
mod flags;
mod front_end;
mod invocation;
mod kept;
mod link;
pub mod runner;
mod rustc;
mod survey;
mod toolchain;
mod units;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use twox_hash::XxHash64;
use varloc::Level;

use self::config::Config;
use self::runner::Grants;
pub use self::survey::{Origin, Survey};
use self::words::Words;
use super::backend::{Settings, settings_help};
use super::{files, process};

/// Tells the other roles the settings. Its first word is varloc's [`identity`], so that a crate which
/// depends on this variable is built again when either changes.
const SETTINGS: &str = "VARLOC_CARGO";

/// Tells the wrapper about the user's own, through which it is to run rustc.
const WRAPPER: &str = "VARLOC_CARGO_WRAPPER";

const AARCH64_LINKER: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER";

/// Our folder inside each of cargo's, since cargo could not tell our files from its own.
const FOLDER: &str = "varloc";

const HELP: &str = concat!(
    settings_help!("rustc"),
    "
  --varloc-dir=HOST[::GUEST]    let a WebAssembly program that is run use this folder
  --varloc-env=NAME[=VALUE]     give it this variable

`varloc cargo debug` starts a program or a test under lldb, and has a --help of its own.

Examples:
  varloc cargo build --target wasm32-unknown-unknown
  varloc cargo build --target wasm32-unknown-unknown --varloc-level=g      a dev build that runs fast
  CARGO_PROFILE_RELEASE_DEBUG=true varloc cargo build --release --target aarch64-unknown-linux-gnu
  varloc cargo test --target wasm32-wasip1 --varloc-dir=.
  varloc cargo debug --target wasm32-wasip1 my_test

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
    let mut settings = Settings::extract(&mut words);
    let grants = Grants::extract(&mut settings)?;
    let mut words = Words::new(words);
    let config = Config::load(&words);
    let mut cargo = command(&mut words, &settings, &config)?;
    if words.subcommand() == debug::SUBCOMMAND {
        return debug::run(cargo, words, grants);
    }
    words.add_config(runner::setting(&config, &grants, words.subcommand())?);
    process::hand_over(cargo.args(words.as_slice()))
}

/// cargo, with no arguments yet, and with the environment in which varloc compiles for it.
fn command(words: &mut Words, settings: &[String], config: &Config) -> Result<Command> {
    ensure!(
        !config.forces_build_dir,
        "with `build.build-dir` in --config, cargo would take its own files for varloc's: \
         set CARGO_BUILD_BUILD_DIR instead"
    );
    let is_debuggable = Settings::of_words(settings)?.level(Level::Fast) == Level::Debuggable;
    let varloc = env::current_exe().context("cannot find varloc's own file")?;
    let mut cargo = Command::new("cargo");
    cargo.env(SETTINGS, [&[identity(&varloc)?], settings].concat().join(" "));
    match config.rustc_wrapper() {
        // Inside another `varloc cargo`, the variable has the user's wrapper already.
        Some(wrapper) if files::are_the_same(&wrapper, &varloc) => &mut cargo,
        Some(wrapper) => cargo.env(WRAPPER, wrapper),
        None => cargo.env_remove(WRAPPER),
    };
    cargo.env("RUSTC_WRAPPER", varloc);
    if !words.has("--target") && !config.has_target() {
        // Only with a target does cargo tell the program's crates from those of its build scripts.
        cargo.env("CARGO_BUILD_TARGET", toolchain::host(words)?);
    }
    // The linker of documentation tests is not varloc, so cargo must be told the default.
    if env::var_os(AARCH64_LINKER).is_none()
        && !config.may_have_linker(toolchain::AARCH64_LINUX)
        && toolchain::has_cross_linker()
    {
        cargo.env(AARCH64_LINKER, toolchain::CROSS_LINKER);
    }
    let named = words.take_values("--target-dir").pop();
    let (target_dir, build_dir) = folders(words, named);
    // Only `-Og` treats libraries apart, and asking rustc takes a twentieth of a small rebuild.
    let libraries = is_debuggable.then(|| toolchain::library_folders(words));
    cargo.env(front_end::LIBRARIES, env::join_paths(libraries.unwrap_or_default())?);
    cargo.env("CARGO_TARGET_DIR", target_dir.join(FOLDER));
    cargo.env("CARGO_BUILD_BUILD_DIR", build_dir.join(FOLDER));
    Ok(cargo)
}

/// A word that changes with varloc's file. Some package managers give all files one time, but those
/// give each version its own path.
fn identity(varloc: &Path) -> Result<String> {
    let metadata = fs::metadata(varloc)?;
    let facts = format!("{varloc:?} {} {:?}", metadata.len(), metadata.modified()?);
    Ok(format!("{:016x}", XxHash64::oneshot(0, facts.as_bytes())))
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

/// The folders in which plain cargo would put finished and intermediate files.
fn folders(words: &Words, named: Option<OsString>) -> (PathBuf, PathBuf) {
    let metadata = toolchain::metadata(words, named.as_deref());
    let folder = |key: &str| metadata[key].as_str().map(PathBuf::from);
    let target_dir = folder("target_directory").or(named.map(PathBuf::from));
    let target_dir = target_dir.unwrap_or_else(|| "target".into());
    (target_dir.clone(), folder("build_directory").unwrap_or(target_dir))
}
