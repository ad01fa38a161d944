//! Reads the input and writes the output, either of which may be `-`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::interrupt;

/// How the names of our temporary files and folders start.
const PREFIX: &str = ".varloc";

/// Linux takes a longer chain of links for a cycle.
const MOST_LINKS: usize = 40;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match is_standard_stream(path) {
        true => io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => fs::read(path),
    }
    .with_context(|| format!("cannot read {}", name(path)))
}

/// Whether both name one regular file that exists.
pub fn are_the_same(a: &Path, b: &Path) -> bool {
    a.is_file() && fs::canonicalize(a).is_ok_and(|a| fs::canonicalize(b).is_ok_and(|b| a == b))
}

/// Writes a file whole or not at all: until this succeeds, an earlier one stays as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(path, bytes).with_context(|| cannot_write(path))
}

fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_standard_stream(path) {
        let mut stdout = io::stdout();
        return match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        };
    }
    let Some(path) = replaceable(path) else { return fs::write(path, bytes) };
    let _whole = interrupt::hold_off();
    let create = |name: &Path| fs::File::create_new(name);
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().prefix(PREFIX).make_in(folder, create)?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

/// Makes `path` a link to the program `original` in one step. Without links, it is a copy.
pub fn link(path: &Path, original: &Path) -> Result<()> {
    let _whole = interrupt::hold_off();
    let folder = path.parent().unwrap_or(path);
    let create = |name: &Path| {
        cfg_select! {
            unix => std::os::unix::fs::symlink(original, name),
            _ => fs::copy(folder.join(original), name).map(drop),
        }
    };
    let link = tempfile::Builder::new().prefix(PREFIX).make_in(folder, create);
    link.and_then(|link| Ok(link.persist(path)?)).with_context(|| cannot_write(path))
}

/// Writes text on standard output. Its colours stay only where they are wanted: on a terminal, unless
/// `NO_COLOR` is set.
pub fn print(text: &str) -> Result<()> {
    let text = match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => &anstream::adapter::strip_str(text).to_string(),
        _ => text,
    };
    write(Path::new("-"), text.as_bytes())
}

/// The place to which a finished file is moved so that `path` names it. A link must stay a link, and
/// a device or a pipe has no such place. A relative path stays relative.
pub fn replaceable(path: &Path) -> Option<PathBuf> {
    if is_standard_stream(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return None;
    }
    let follow = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    let mut chain = iter::successors(Some(path.into()), follow).take(MOST_LINKS);
    // `/dev/stdout` may lead to a file that no longer has a name.
    chain.find(|place| !place.is_symlink()).filter(|place| place.exists() == path.exists())
}

/// A temporary folder from which a file can be moved to `place` in one step.
pub fn folder_beside(place: &Path) -> io::Result<TempDir> {
    folder_in(place.parent().unwrap_or(place))
}

/// A folder for files that last as long as the command.
pub fn scratch() -> Result<TempDir> {
    folder_in(&env::temp_dir()).context("cannot make a temporary folder")
}

fn folder_in(parent: &Path) -> io::Result<TempDir> {
    let mut leftovers = interrupt::hold_off();
    let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
    leftovers.folders.push(folder.path().into());
    Ok(folder)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
