//! The file beside a library in which it leaves small functions for other crates to inline.
//!
//! cargo starts a crate as soon as its dependencies have metadata, which is before they have code. So
//! a library holds a lock on its file from before rustc starts until the file is written.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use varloc::{Exports, Options};

use super::front_end::shares_instances;
use super::invocation::Invocation;
use crate::command::backend::Settings;
use crate::command::files;

const EXTENSION: &str = "exports";

/// What such a file has, as JSON: the files of the library's direct dependencies, whose functions its
/// users may call too, and the exports of each unit. It is empty unless varloc has compiled the library.
type Contents = (Vec<PathBuf>, Vec<Saved>);

/// [`Exports`] as JSON has them.
pub type Saved = (Vec<String>, String);

pub fn save(Exports { names, mir }: Exports) -> Saved {
    (names, mir)
}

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

    pub fn finish(mut self, invocation: &Invocation, units: &[Saved]) -> Result<()> {
        let json = serde_json::to_vec(&(direct(invocation), units))?;
        self.file.write_all(&json).with_context(|| files::cannot_write(&self.path))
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

/// What all the crate's dependencies export, once they have finished.
fn of_dependencies(invocation: &Invocation) -> Result<Vec<Exports>> {
    let (mut pending, mut seen, mut all) = (direct(invocation), BTreeSet::new(), Vec::new());
    while let Some(path) = pending.pop() {
        if seen.insert(path.clone()) {
            let (dependencies, units) =
                read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            pending.extend(dependencies);
            all.extend(units.into_iter().map(|(names, mir)| Exports { names, mir }));
        }
    }
    Ok(all)
}

fn direct(invocation: &Invocation) -> Vec<PathBuf> {
    invocation.dependencies().map(|library| library.with_extension(EXTENSION)).collect()
}

fn read(path: &Path) -> Result<Contents> {
    let file = match File::open(path) {
        // A procedural macro has none, and nor has a library that varloc has not built.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Contents::default()),
        file => file?,
    };
    file.lock_shared()?;
    match &io::read_to_string(file)?[..] {
        "" => Ok(Contents::default()),
        json => Ok(serde_json::from_str(json)?),
    }
}
