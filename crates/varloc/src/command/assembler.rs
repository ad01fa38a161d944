//! clang as the library's assembler.

use std::ffi::OsString;
use std::fs::{self, File};
use std::panic::RefUnwindSafe;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use varloc::{Assembled, Assembler, AssemblerInput, Compression, Target};

use super::{clang, files, process};

/// The clang that `varloc cc` would use. It is looked for only once it is needed.
pub fn found() -> Assembler {
    found_with_notice(|| {})
}

/// As [`found`], and calls `notice` whenever it runs.
pub fn found_with_notice(notice: impl Fn() + Send + Sync + RefUnwindSafe + 'static) -> Assembler {
    Assembler::new(move |input| {
        notice();
        clang::find().and_then(|clang| run(&clang, &[], input)).map_err(|it| format!("{it:#}"))
    })
}

/// This clang, with more flags for `-cc1as`.
pub fn named(clang: &Path, flags: Vec<OsString>) -> Assembler {
    let clang = clang.to_owned();
    Assembler::new(move |input| run(&clang, &flags, input).map_err(|it| format!("{it:#}")))
}

/// Goes past the driver, which knows features by other names than the IR does.
fn run(clang: &Path, flags: &[OsString], input: &AssemblerInput<'_>) -> Result<Assembled> {
    let scratch = files::scratch()?;
    let (text, object) = (scratch.path().join("module.s"), scratch.path().join("module.o"));
    fs::write(&text, input.text).with_context(|| files::cannot_write(&text))?;
    let machine: &[&str] = match input.target {
        // The assembler's check of types refuses some valid code.
        Target::Wasm32 => &["wasm32-unknown-unknown", "-mno-type-check"],
        _ => &["aarch64-unknown-linux-gnu"],
    };
    let mut command = Command::new(clang);
    command.args(["-cc1as", "-filetype", "obj", "-triple"]).args(machine).args(flags);
    command.args(input.processor.iter().flat_map(|name| ["-target-cpu", name]));
    command.args(input.features.iter().flat_map(|name| ["-target-feature", name]));
    command.args(input.compression.map(|format| match format {
        Compression::Zstd => "--compress-debug-sections=zstd",
        _ => "--compress-debug-sections=zlib",
    }));
    command.arg("-o").arg(&object).arg("-").stdin(File::open(&text)?);
    let ended = process::status_and_messages(&mut command);
    let (status, messages) = ended.with_context(|| process::cannot_start(&command))?;
    let object = status.success().then(|| files::read(&object)).transpose()?;
    Ok(Assembled { object, messages: String::from_utf8_lossy(&messages).into() })
}
