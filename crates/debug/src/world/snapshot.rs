//! A world that several runs can each start from, whatever the others write.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::recording::Recording;
use super::{Folder, Input, World};
use crate::scratch;

/// Bounds on what is copied for each run, since `--dir .` easily takes in a whole build.
const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: u64 = 100_000;

/// A world as it was at one moment. No run changes the user's files.
pub struct Snapshot {
    /// Its folders are named by their real paths.
    world: World,
    /// Holds the original, and each run's copy of that.
    scratch: TempDir,
    /// Stands for the root: each folder is at its real path below this. So folders that overlap
    /// still do so.
    original: PathBuf,
}

impl Snapshot {
    /// Copies the world's folders. Standard input is recorded, unless it is a terminal.
    pub fn take(mut world: World) -> Result<Snapshot> {
        let input = world.input.open()?;
        world.input =
            if input.is_terminal() { Input::Empty } else { Input::Recorded(Recording::of(input)) };
        for folder in &mut world.folders {
            folder.host = folder.host.canonicalize()?;
        }
        let scratch = scratch::folder()?;
        let (ours, mut tally) = (scratch.path().canonicalize()?, Tally::default());
        let original = ours.join("original");
        fs::create_dir(&original)?;

        let mut outermost: Vec<&Path> = world.folders.iter().map(|it| &*it.host).collect();
        outermost.sort_unstable();
        outermost.dedup_by(|later, earlier| later.starts_with(earlier));
        for host in outermost {
            let mut copy_all = || {
                for entry in walk(host).filter_entry(|entry| entry.path() != ours) {
                    let entry = entry?;
                    tally.add(&entry)?;
                    copy(&entry, &below(&original, entry.path()))?;
                }
                anyhow::Ok(())
            };
            copy_all().with_context(|| format!("can't copy {} for each run", host.display()))?;
        }
        Ok(Snapshot { world, scratch, original })
    }

    /// The world for one more run.
    pub fn restore(&self) -> Result<World> {
        let copy_all = || {
            let root = tempfile::tempdir_in(&self.scratch)?.keep();
            for entry in walk(&self.original) {
                let entry = entry?;
                copy(&entry, &root.join(entry.path().strip_prefix(&self.original)?))?;
            }
            anyhow::Ok(root)
        };
        let root = copy_all().context("can't copy the program's folders for a run")?;
        let mut world = self.world.clone();
        for Folder { host, .. } in &mut world.folders {
            *host = below(&root, host);
        }
        Ok(world)
    }
}

#[derive(Default)]
struct Tally {
    files: u64,
    bytes: u64,
}

impl Tally {
    fn add(&mut self, entry: &DirEntry) -> Result<()> {
        self.files += 1;
        self.bytes += entry.metadata()?.len();
        ensure!(
            self.files <= MAX_FILES && self.bytes <= MAX_BYTES,
            "the folders hold more than {} MiB or {MAX_FILES} files; give --dir a smaller one",
            MAX_BYTES >> 20
        );
        Ok(())
    }
}

/// Some file systems list a folder in the order that it was filled in.
fn walk(folder: &Path) -> walkdir::IntoIter {
    WalkDir::new(folder).sort_by_file_name().into_iter()
}

fn below(root: &Path, absolute: &Path) -> PathBuf {
    root.iter().chain(absolute.iter().skip(1)).collect()
}

/// Leaves out what has no content of its own, such as a socket or a device.
fn copy(entry: &DirEntry, to: &Path) -> Result<()> {
    let (from, kind) = (entry.path(), entry.file_type());
    let copy = || {
        if kind.is_dir() {
            fs::create_dir_all(to)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(from)?, to)?;
        } else if kind.is_file() {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(from.metadata()?.modified()?)?;
        }
        io::Result::Ok(())
    };
    copy().with_context(|| format!("from {} to {}", from.display(), to.display()))
}
