//! The file beside a library in which it leaves small functions for other crates to inline.
//!
//! cargo starts a crate as soon as its dependencies have metadata, which is before they have code. So
//! a library holds a lock on its file from before rustc starts until the file is written.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use twox_hash::XxHash64;
use varloc::{Exports, Import, Options};

use super::front_end::shares_instances;
use super::invocation::Invocation;
use crate::command::backend::Settings;
use crate::command::files;

const EXTENSION: &str = "exports";

/// The first line, as JSON. It names the files of the library's direct dependencies, whose functions its
/// users may call too. For each unit it has the names, and the digest and the length of the text.
///
/// The texts follow. The file is empty if varloc has not compiled the library.
type Index = (Vec<PathBuf>, Vec<(Vec<String>, u64, u64)>);

/// A library's file, which other crates wait for.
pub struct Pending {
    path: PathBuf,
    file: File,
}

impl Pending {
    /// None for a crate that no other can depend on.
    pub fn start(invocation: &Invocation) -> Result<Option<Self>> {
        if !invocation.makes_rlib() {
            return Ok(None);
        }
        let path = invocation.output("lib", EXTENSION);
        let file = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Some(Self { file: file.with_context(|| files::cannot_write(&path))?, path }))
    }

    pub fn finish(mut self, invocation: &Invocation, units: &[Exports]) -> Result<()> {
        let entry = |Exports { names, mir }: &Exports| {
            (names.clone(), XxHash64::oneshot(0, mir.as_bytes()), mir.len() as u64)
        };
        let index: Index = (direct(invocation), units.iter().map(entry).collect());
        let line = serde_json::to_string(&index)? + "\n";
        let mut parts = [&line].into_iter().chain(units.iter().map(|unit| &unit.mir));
        let written = parts.try_for_each(|part| self.file.write_all(part.as_bytes()));
        written.with_context(|| files::cannot_write(&self.path))
    }
}

/// Has varloc's optimiser inline from the crate's dependencies, and export if that is worth its time.
pub fn exchange(invocation: &Invocation, settings: &Settings, options: &mut Options) -> Result<()> {
    if settings.optimises(options.level) {
        options.exports = invocation.makes_rlib() && shares_instances(invocation, options.level);
        options.imports = of_dependencies(invocation)?.into();
    }
    Ok(())
}

/// Has a `dylib` export every mangled symbol that is not hidden. rustc lists only those that it would
/// name itself, but an inlined function may call any. `arguments` are the linker's.
pub fn widen_version_script(arguments: &[OsString]) -> Result<()> {
    let words = arguments.iter().filter_map(|word| word.to_str());
    let mut scripts = words.filter_map(|word| Some(word.split_once("--version-script=")?.1));
    // rustc's comes before any of the user's.
    let Some(path) = scripts.next().map(Path::new) else { return Ok(()) };
    let script = String::from_utf8(files::read(path)?)?;
    files::write(path, script.replacen("global:", "global: _ZN*; _R*;", 1).as_bytes())
}

/// What all the crate's dependencies export, once they have finished.
fn of_dependencies(invocation: &Invocation) -> Result<Vec<Import>> {
    let (mut pending, mut seen, mut all) = (direct(invocation), BTreeSet::new(), Vec::new());
    while let Some(path) = pending.pop() {
        if seen.insert(path.clone()) {
            let (dependencies, units) =
                read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            pending.extend(dependencies);
            all.extend(units);
        }
    }
    Ok(all)
}

fn direct(invocation: &Invocation) -> Vec<PathBuf> {
    invocation.dependencies().map(|library| library.with_extension(EXTENSION)).collect()
}

/// The dependencies and the units that a file lists.
fn read(path: &Path) -> Result<(Vec<PathBuf>, Vec<Import>)> {
    let mut line = String::new();
    match File::open(path) {
        // A procedural macro has none, and nor has a library that varloc has not built.
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        file => {
            let file = file?;
            file.lock_shared()?;
            BufReader::new(file).read_line(&mut line)?;
        }
    }
    if line.is_empty() {
        return Ok(Default::default());
    }
    let (dependencies, units): Index = serde_json::from_str(&line)?;
    let mut end = line.len() as u64;
    let import = |(names, digest, length)| {
        let (path, start) = (path.to_owned(), end);
        end += length;
        let read = move || {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(start))?;
            io::read_to_string(file.take(length))
        };
        Import { names, digest, read: Arc::new(read) }
    };
    Ok((dependencies, units.into_iter().map(import).collect()))
}
