//! `cargo xtask test`: all that CI does.

use std::io::{IsTerminal, stdin};
use std::time::Instant;
use std::{env, panic, thread};

use anyhow::{Result, ensure};
use testkit::project::{self, cargo};
use testkit::{Command, files_ending_in, fixture, zig};

use crate::install;

const DENY_WARNINGS: [&str; 2] = ["-D", "warnings"];

/// What `cargo xtask test` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Trust that the tools are there
    #[arg(long)]
    pub no_install: bool,
    /// Also run the tests that take minutes
    #[arg(long)]
    pub long: bool,
}

/// Installs missing tools, then lints and tests the workspace. The tests include `golden --check`.
pub fn run(options: &Options) -> Result<()> {
    if options.no_install {
        lint_and_build()?;
    } else if stdin().is_terminal() {
        // sudo may ask for a password, which Cargo's output would hide.
        install::run()?;
        lint_and_build()?;
    } else {
        // Installing leaves the cores mostly idle, and Cargo needs none of the tools.
        thread::scope(|scope| {
            let installing = scope.spawn(install::run);
            lint_and_build()?;
            installing.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })?;
    }
    lint_fixtures()?;
    test(options)
}

fn lint_and_build() -> Result<()> {
    stage("rustfmt", cargo().args(["fmt", "--all", "--check"]))?;
    let clippy = cargo_without_wasmtime("clippy").arg("--all-targets");
    stage("clippy", clippy.arg("--").args(DENY_WARNINGS))?;
    let doc =
        cargo_without_wasmtime("doc").args(["--no-deps", "--lib", "--document-private-items"]);
    stage("rustdoc", doc.env("RUSTDOCFLAGS", DENY_WARNINGS.join(" ")))?;
    stage("build", cargo().args(["test", "--workspace", "--no-run"]))?;
    timed("clippy on varloc-debug", lint_debugger)
}

/// A Cargo command that only checks code, for the fuzz targets and every crate but `varloc-debug`.
fn cargo_without_wasmtime(command: &str) -> Command {
    cargo()
        .args([command, "--locked", "--workspace", "--exclude=varloc-debug"])
        .arg("--features=varloc-fuzz/libfuzzer")
        // Nothing is linked, so any file can stand for libFuzzer, which is then not compiled.
        .env("CUSTOM_LIBFUZZER_PATH", project::root().join("fuzz/Cargo.toml"))
}

/// `cargo clippy` would check all of wasmtime first, which takes a minute. So this builds
/// `varloc-debug` with clippy as its compiler, against the wasmtime that the tests use.
fn lint_debugger() -> Result<()> {
    for command in [&["build"][..], &["test", "--no-run"]] {
        let cargo = cargo().args(command).args(["--quiet", "--workspace", "--bin=varloc-debug"]);
        let warnings =
            cargo.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").output()?.messages()?;
        ensure!(warnings.is_empty(), "{warnings}");
    }
    Ok(())
}

/// Those in Rust and Zig. The tests compile the C and C++ with warnings as errors.
fn lint_fixtures() -> Result<()> {
    let output = project::target_dir().join("fixtures");
    for package in ["corpus/blake3", "corpus/memchr", "corpus/regex", "corpus/rust"] {
        let cargo = cargo().dir(fixture(package));
        stage("rustfmt on the corpus", cargo.clone().args(["fmt", "--check"]))?;
        let clippy = cargo.args(["clippy", "--locked", "--target-dir"]).arg(&output);
        stage("clippy on the corpus", clippy.arg("--").args(DENY_WARNINGS))?;
    }
    let reference = fixture("projects/blake3/reference_impl.rs");
    for file in files_ending_in(&fixture("languages"), "rs")?.into_iter().chain([reference]) {
        let tool = |name| Command::new(name).arg("--edition=2024").arg(&file);
        stage("rustfmt on a fixture", tool("rustfmt").arg("--check"))?;
        let clippy = tool("clippy-driver").args(["--crate-type=lib", "--emit=metadata"]);
        stage("clippy on a fixture", clippy.arg("--out-dir").arg(&output).args(DENY_WARNINGS))?;
    }
    stage("zig fmt", zig::command()?.args(["fmt", "--check"]).arg(fixture("")))
}

fn test(options: &Options) -> Result<()> {
    // Many tests wait for a debugger or an emulator, so one more than the cores keeps those busy.
    let threads = thread::available_parallelism()?.get() + 1;
    let threads = env::var("RUST_TEST_THREADS").unwrap_or_else(|_| threads.to_string());
    let tests = (cargo().args(["test", "--workspace", "--no-fail-fast"]))
        .env("RUST_TEST_THREADS", threads)
        .env("VARLOC", project::varloc()?)
        .env("VARLOC_DEBUG", project::varloc_debug()?);
    stage("tests", tests.arg("--").args(options.long.then_some("--include-ignored")))
}

fn stage(name: &str, command: Command) -> Result<()> {
    timed(name, || command.run_aloud())
}

fn timed(name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    eprintln!("== {name}");
    let start = Instant::now();
    work()?;
    eprintln!("== {name} passed in {} s", start.elapsed().as_secs());
    Ok(())
}
