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

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match is_standard_stream(path) {
        true => io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => fs::read(path),
    }
    .with_context(|| format!("cannot read {}", name(path)))
}

/// As [`read`], on the current pool. A large file's time goes on first touching the memory for it.
pub fn read_in_parallel(path: &Path) -> Result<Vec<u8>> {
    #[cfg(unix)]
    if let Some(bytes) = read_chunks(path) {
        return Ok(bytes);
    }
    read(path)
}

/// None for anything but a large file that can be read.
#[cfg(unix)]
fn read_chunks(path: &Path) -> Option<Vec<u8>> {
    use std::os::unix::fs::FileExt;

    use rayon::prelude::*;

    const CHUNK: usize = 2 << 20;
    let metadata =
        fs::metadata(path).ok().filter(|it| it.is_file() && !is_standard_stream(path))?;
    let size = u32::try_from(metadata.len()).ok().filter(|&size| size as usize > CHUNK)?;
    let (file, mut bytes) = (fs::File::open(path).ok()?, vec![0; size as usize]);
    let chunks = bytes.par_chunks_mut(CHUNK).enumerate();
    chunks.try_for_each(|(index, chunk)| file.read_exact_at(chunk, (index * CHUNK) as u64).ok())?;
    Some(bytes)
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
    write(Path::new("-"), text.as_bytes())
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
