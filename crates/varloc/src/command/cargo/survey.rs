//! For `varloc explain`: what a command of `varloc cargo` would compile.
//!
//! cargo builds in a folder of its own, where the wrapper has [`kept`](super::kept) each crate's IR.
//! So the user's own results stay as they are, and a second question runs no compiler but varloc.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::config::Config;
use super::invocation::Invocation;
use super::kept::{KEPT, Kept};
use super::runner::Grants;
use super::words::Words;
use super::{command, exports, flags, toolchain};
use crate::command::backend::{Settings, Unit, end_of_options};
use crate::command::{Misuse, files, process};

/// Our folder inside each of `varloc cargo`'s.
const FOLDER: &str = "explain";

/// The crates of one build.
pub struct Survey {
    crates: Vec<(Origin, Kept)>,
    settings: Settings,
    library_folders: Vec<PathBuf>,
}

/// Where a crate's source is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// In the workspace, or at another path.
    Local,
    Downloaded,
}

impl Survey {
    /// Builds what cargo's arguments ask for, with debug info. It runs no program.
    pub fn new(mut words: Vec<OsString>) -> Result<Self> {
        let mut settings = Settings::extract(&mut words);
        Grants::extract(&mut settings)?;
        let mut words = only_building(Words::new(words))?;
        words.take_values("--message-format");
        let config = Config::load(&words);
        let mut cargo = command(&mut words, &settings, &config)?;
        descend(&mut cargo, "CARGO_TARGET_DIR");
        let kept = std::path::absolute(descend(&mut cargo, "CARGO_BUILD_BUILD_DIR").join("units"))?;
        let profiles = ["dev", "release", "test", "bench"].map(OsString::from);
        for profile in profiles.into_iter().chain(words.values("--profile")) {
            let profile = profile.to_string_lossy().to_uppercase().replace('-', "_");
            cargo.env(format!("CARGO_PROFILE_{profile}_DEBUG"), "true");
        }

        let made = artifacts(cargo.env(KEPT, &kept), &words)?;
        let is_made = |kept: Kept| {
            let origin = products(&kept.invocation).find_map(|path| made.get(&stamp(&path)?))?;
            Some((*origin, kept))
        };
        Ok(Survey {
            crates: Kept::all(&kept)?.into_iter().filter_map(is_made).collect(),
            settings: Settings::of_words(settings)?,
            library_folders: toolchain::library_folders(&words),
        })
    }

    /// The units of the crates of one `origin` that have `word` in some name.
    pub fn units(&self, origin: Origin, word: &str) -> Result<Vec<Unit>> {
        let mut units = Vec::new();
        for (_, kept) in self.crates.iter().filter(|(own, _)| *own == origin) {
            let kind = if kept.invocation.has("--test") { "test crate" } else { "crate" };
            let name = format!("{kind} `{}`", kept.invocation.name());
            let mut options = flags::request(&kept.invocation).context(name.clone())?.options;
            exports::exchange(&kept.invocation, &self.settings, &mut options)?;
            options.library_paths.extend_from_slice(&self.library_folders);
            let options = self.settings.applied_to(options);
            for ir in kept.units() {
                let ir = ir?;
                // Bitcode has its symbols and the names of its debug info as plain bytes.
                if memchr::memmem::find(&ir, word.as_bytes()).is_some() {
                    units.push(Unit { name: name.clone(), ir, options: options.clone() });
                }
            }
        }
        Ok(units)
    }
}

/// The arguments that build what `words` would build or run.
fn only_building(mut words: Words) -> Result<Words> {
    match words.subcommand() {
        "" => {
            let (toolchain, rest) = words.as_slice().split_at(words.toolchain().iter().count());
            words = Words::new([toolchain, &["build".into()], rest].concat());
        }
        "b" | "build" | "rustc" => {}
        "r" | "run" => {
            words.take_trailing();
            words.take_operands();
            words.replace_subcommand(&["build"]);
        }
        name @ ("t" | "test" | "bench") => {
            let name = name.to_owned();
            words.take_flag("--no-run");
            words.replace_subcommand(&[&name, "--no-run"]);
        }
        other => bail!(Misuse(format!(
            "`cargo {other}` is not a command to explain: give build, run, test, bench or rustc"
        ))),
    }
    Ok(words)
}

/// Moves the folder that a variable of `cargo` names into ours, and gives it.
fn descend(cargo: &mut Command, variable: &str) -> PathBuf {
    let outer = cargo.get_envs().find_map(|(name, value)| value.filter(|_| name == variable));
    let folder = Path::new(outer.unwrap_or_default()).join(FOLDER);
    cargo.env(variable, &folder);
    folder
}

/// What tells a file and its links from the files of other builds.
type Stamp = (u64, SystemTime);

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Runs cargo, and gives the files that it has made or found up to date. It names a program only by
/// a link, whose name lacks the hash that tells one crate from another.
fn artifacts(cargo: &mut Command, words: &Words) -> Result<HashMap<Stamp, Origin>> {
    let scratch = files::scratch()?;
    let log = scratch.path().join("messages");
    let (options, rest) = words.as_slice().split_at(end_of_options(words.as_slice()));
    cargo.args(options).arg("--message-format=json-render-diagnostics").args(rest);
    process::run(cargo.stdout(File::create(&log).with_context(|| files::cannot_write(&log))?))?;

    let mut made = HashMap::new();
    for line in files::read(&log)?.split(|&byte| byte == b'\n') {
        // A procedural macro may print anything.
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let is_local = message["package_id"].as_str().is_some_and(|id| id.contains("path+file:"));
        let origin = if is_local { Origin::Local } else { Origin::Downloaded };
        let paths = message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
        made.extend(paths.filter_map(|path| Some((stamp(path.as_ref())?, origin))));
    }
    Ok(made)
}

/// The files with code that rustc may have written for a crate.
fn products(invocation: &Invocation) -> impl Iterator<Item = PathBuf> {
    let program = invocation.folder().join(invocation.stem());
    let linked = [program, invocation.output("", "wasm"), invocation.output("lib", "so")];
    invocation.archives().into_iter().chain(linked)
}
