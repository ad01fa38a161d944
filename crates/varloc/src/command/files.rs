//! Reads the input and writes the output, either of which may be `-`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// How the names of our temporary files and folders start.
const PREFIX: &str = ".varloc";

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !is_standard_stream(path) {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether both name one regular file that exists.
pub fn are_the_same(a: &Path, b: &Path) -> bool {
    a.is_file() && fs::canonicalize(a).is_ok_and(|a| fs::canonicalize(b).is_ok_and(|b| a == b))
}

/// Writes a file whole or not at all: until this succeeds, an earlier one stays as it was.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_standard_stream(path) {
        let mut stdout = io::stdout();
        return match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        };
    }
    let Some(path) = replaceable(path) else { return fs::write(path, bytes) };
    let create = |name: &Path| fs::File::create_new(name);
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().prefix(PREFIX).make_in(folder, create)?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

/// Writes text on standard output. Its colours stay only where they are wanted: on a terminal, unless
/// `NO_COLOR` is set.
pub fn print(text: &str) -> Result<()> {
    let text = match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => &anstream::adapter::strip_str(text).to_string(),
        _ => text,
    };
    write(Path::new("-"), text.as_bytes()).context("cannot write to standard output")
}

/// The place to which a finished file is moved so that `path` names it. A link must stay a link, and
/// a device or a pipe has no such place.
pub fn replaceable(path: &Path) -> Option<PathBuf> {
    if is_standard_stream(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return None;
    }
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok()
}

/// A temporary folder from which a file can be moved to `place` in one step.
pub fn folder_beside(place: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(PREFIX).tempdir_in(place.parent().unwrap_or(place))
}

/// A folder for files that last as long as the command.
pub fn scratch() -> Result<TempDir> {
    tempfile::Builder::new().prefix(PREFIX).tempdir().context("cannot make a temporary folder")
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
