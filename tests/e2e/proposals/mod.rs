//! WebAssembly as it is shipped: with more features than the default, with fewer, and for loaders.

mod features;
mod linking;
mod references;
mod threads;
mod unwinding;

use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Command, Llvm, Target, fixture};

/// Between them, these take every way from a source file to the back end.
const LEVELS: [&str; 4] = ["-O0", "-Og", "-O2", "-O2 --varloc-optimiser=llvm"];

fn source(name: &str) -> PathBuf {
    fixture("wasm/proposals").join(name)
}

/// `varloc cc` with debug info and the verifier, and `flags` that are separated by spaces.
fn varloc(build: &Build, flags: &str) -> Result<Command> {
    Ok(build.driver("cc")?.args(["-g", "--varloc-verify"]).args(flags.split_whitespace()))
}

fn clang(flags: &str) -> Command {
    Llvm::V22.clang(Target::Wasm32).args(flags.split_whitespace())
}

/// Compiles one file to an object, which must be valid.
fn object(build: &Build, compiler: Command, source: &std::path::Path) -> Result<PathBuf> {
    let object = build.make(compiler.arg("-c").arg(source), source, "o")?;
    build.verify(&object).map(|()| object)
}
