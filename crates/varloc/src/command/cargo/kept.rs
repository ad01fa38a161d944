//! For `varloc explain`: the IR of each crate, which no other build keeps.
//!
//! A crate's folder has rustc's arguments, and a numbered file for each codegen unit.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use twox_hash::XxHash64;

use super::invocation::Invocation;
use crate::command::files;

/// Tells the wrapper where to put the crates' folders.
pub const KEPT: &str = "VARLOC_CARGO_KEPT";

/// It is written last, so a folder that has it is whole.
const ARGUMENTS: &str = "rustc-arguments";

/// One crate's folder.
pub struct Kept {
    folder: PathBuf,
    pub invocation: Invocation,
}

/// Keeps a crate's `units` in the place of any earlier ones, if this build keeps any.
pub fn keep(invocation: &Invocation, units: &[&[u8]]) -> Result<()> {
    let Some(parent) = env::var_os(KEPT) else { return Ok(()) };
    let place = XxHash64::oneshot(0, invocation.folder().as_os_str().as_encoded_bytes());
    let folder = Path::new(&parent).join(format!("{}-{place:016x}", invocation.stem()));
    let write = || {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        units.iter().enumerate().try_for_each(|(index, ir)| fs::write(unit(&folder, index), ir))
    };
    write().with_context(|| files::cannot_write(&folder))?;
    files::write(&folder.join(ARGUMENTS), invocation.to_lines().as_bytes())
}

impl Kept {
    /// The crates of all the builds that have kept theirs in `parent`, in the order of their names.
    pub fn all(parent: &Path) -> Result<Vec<Self>> {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
        folders.retain(|folder| folder.join(ARGUMENTS).exists());
        folders.sort();
        let read = |folder: PathBuf| {
            let list = ["@".as_ref(), folder.join(ARGUMENTS).as_os_str()].into_iter().collect();
            Ok(Kept { invocation: Invocation::new(&[list])?, folder })
        };
        folders.into_iter().map(read).collect()
    }

    /// Reads the IR of each unit in turn.
    pub fn units(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        let paths = (0..).map(|index| unit(&self.folder, index));
        paths.take_while(|path| path.exists()).map(|path| files::read(&path))
    }
}

fn unit(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("{index}.bc"))
}
