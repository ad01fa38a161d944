//! What we add to clang's link.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use varloc::{Options, Target};

use super::job::Job;
use crate::command::files;

/// Debian builds compiler-rt for wasm with a stack protector, whose symbols its wasi-libc lacks.
/// These are weak and come last, so a C library's own win, and the linker drops them if unused.
const STACK_PROTECTOR: &str = r#"
    target triple = "wasm32-unknown-unknown"

    @__stack_chk_guard = weak hidden global i32 -16118528

    define weak hidden void @__stack_chk_fail() {
      unreachable
    }
"#;

/// The job, with what its run-time library needs. varloc calls that library in places where LLVM
/// doesn't, and a program that clang links must link here too.
pub fn completed(job: &Job, target: Option<Target>, scratch: &Path) -> Result<Job> {
    let mut job = job.clone();
    let has_builtins = job.arguments().iter().any(|word| {
        let name = Path::new(word).file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b"libclang_rt.builtins")
    });
    if target == Some(Target::Wasm32) && has_builtins {
        let path = scratch.join("stack-protector.o");
        let object = varloc::compile(STACK_PROTECTOR.as_bytes(), &Options::default())?;
        files::write(&path, &object)?;
        job.push(path);
    }
    Ok(job)
}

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
    // The name stays, because a wasm module records it.
    let staged = folder.path().join(output.file_name().with_context(cannot_write)?);
    run(&job.with_output(&staged))?;
    // Asked only for its version, a linker writes nothing.
    if staged.exists() {
        fs::rename(staged, place).with_context(cannot_write)?;
    }
    Ok(())
}
