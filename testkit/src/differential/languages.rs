//! The corpus's programs in Rust and Zig, as IR from their own compilers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::program::Unit;
use super::source::{archive_name, package_contents};
use crate::toolkit::{Entry, Llvm};
use crate::{Level, Rust, Target, files_ending_in, zig};

const EMIT: &str = "--emit=llvm-ir,llvm-bc,link";

/// A unit for each crate: Cargo's `dev` profile at `O0`, and otherwise `release`.
pub(super) fn rust_units(package: &Path, target: Target, ir_level: Level) -> Result<Vec<Unit>> {
    let rust = Rust::get()?;
    let (profile, folder) =
        if ir_level == Level::O0 { ("dev", "debug") } else { ("release", "release") };
    let contents = package_contents(package)?;
    let entry =
        Entry::new("rust", (rust.rustc().arg("-V").run()?, EMIT, target, profile, contents))?;
    let cargo = (rust.cargo()?.dir(package).env("RUSTFLAGS", EMIT)).args([
        "build",
        "--locked",
        "--target",
        target.rust_triple(),
        "--profile",
        profile,
    ]);
    let runtime = entry.file("runtime.a", |runtime| {
        let scratch = tempfile::tempdir_in(entry.dir())?;
        cargo.clone().arg("--target-dir").arg(scratch.path()).run()?;
        let built = scratch.path().join(target.rust_triple()).join(folder);
        let crates = files_ending_in(&built.join("deps"), "ll")?;
        for ir in &crates {
            let name = stem(ir)?.split('-').next().unwrap_or_default();
            for extension in ["ll", "bc"] {
                fs::copy(
                    ir.with_extension(extension),
                    entry.dir().join(format!("{name}.{extension}")),
                )?;
            }
        }
        keep_standard_library(&built.join(archive_name(package)?), &crates, runtime)
    })?;
    let files = files_ending_in(entry.dir(), "ll")?;
    let names = files.iter().map(|file| stem(file)).collect::<Result<Vec<_>>>()?;
    let names = names.into_iter().filter(|name| !name.ends_with("-stripped"));
    Ok(names.map(|name| Unit::of_ir(name, target, &cargo, &entry, Some(&runtime))).collect())
}

/// Copies `archive` without rustc's own code for `crates`, so that none of it can stand in for
/// varloc's, and without debug info, so that all which is verified and measured is varloc's.
fn keep_standard_library(archive: &Path, crates: &[PathBuf], output: &Path) -> Result<()> {
    let members = Llvm::V22.tool("llvm-ar").arg("t").arg(archive).run()?;
    let mut delete = Llvm::V22.tool("llvm-ar").arg("d").arg(archive);
    for ir in crates {
        let name = stem(ir)?;
        let member = members.lines().find(|it| it.starts_with(name) && it.contains("-cgu."));
        delete = delete.arg(member.with_context(|| format!("the archive lacks {name}"))?);
    }
    delete.run()?;
    Llvm::V22.tool("llvm-objcopy").arg("--strip-debug").args([archive, output]).run().map(drop)
}

fn stem(file: &Path) -> Result<&str> {
    file.file_stem().and_then(|stem| stem.to_str()).context("a file has a name in UTF-8")
}

pub(super) fn zig_unit(source: &Path, target: Target, ir_level: Level) -> Result<Unit> {
    let entry =
        Entry::new("zig", (zig::PACKAGE, "ll and bc", target, ir_level, fs::read(source)?))?;
    let zig = zig::build_object(target, ir_level)?.arg("-fno-emit-bin").arg(source);
    let name = stem(source)?;
    entry.file(&format!("{name}.bc"), |bitcode| {
        let text = entry.dir().join(format!("{name}.ll"));
        let zig = zig.clone().arg(format!("-femit-llvm-ir={}", text.display()));
        zig.arg(format!("-femit-llvm-bc={}", bitcode.display())).run().map(drop)
    })?;
    Ok(Unit::of_ir(name, target, &zig, &entry, None))
}
