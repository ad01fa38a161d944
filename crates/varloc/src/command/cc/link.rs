//! Keeps an earlier output safe from a link that fails.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

use super::job::Job;
use crate::command::files;

/// Has `run` make the job's output in a new folder, and moves it into place once it is whole.
/// Linkers delete an earlier output before they know that they can write a new one.
pub fn staged(job: &Job, run: impl FnOnce(&Job) -> Result<()>) -> Result<()> {
    // That file would give a build system the output's passing name.
    let names_output = (job.arguments().iter())
        .any(|word| word.to_string_lossy().trim_start_matches('-').starts_with("dependency-file"));
    let output = job.output().ok().filter(|_| !names_output);
    let Some((output, place)) = output.and_then(|it| Some(it.clone()).zip(files::replaceable(&it)))
    else {
        return run(job);
    };
    let cannot_write = || files::cannot_write(&output);
    let folder = files::folder_beside(&place).with_context(cannot_write)?;
    // lld can't write in a folder with `%` in its path, so we name no more folders than the user did.
    let spelt = place.with_file_name(folder.path().file_name().with_context(cannot_write)?);
    // The name stays, because a wasm module records it.
    run(&job.with_output(&spelt.join(output.file_name().with_context(cannot_write)?)))?;
    move_out(folder.path(), &output, &place).with_context(cannot_write)
}

/// A linker may name further files after its output, or write none, as when asked for its version.
fn move_out(folder: &Path, output: &Path, place: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let name = entry?.file_name();
        match Some(&*name) == output.file_name() {
            true => fs::rename(folder.join(name), place),
            false => fs::rename(folder.join(&name), place.with_file_name(&name)),
        }
    })
}
