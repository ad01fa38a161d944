//! The commands of `docs/first-steps.md` run as they are written, and print what it shows.

use std::os::unix::fs::symlink;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use testkit::{Build, Command, Target, project};

/// Stops at the first failure, and leaves no emulator behind.
const PRELUDE: &str = "set -e; trap 'kill ${!-} 2>/dev/null || true' EXIT\n";

/// The first block of code in this language.
fn block<'a>(text: &'a str, language: &str) -> Result<&'a str> {
    let rest = text.split_once(&format!("```{language}\n")).map(|(_, rest)| rest);
    rest.and_then(|it| it.split("```").next()).with_context(|| format!("no block of {language}"))
}

fn follow(heading: &str, target: Target) -> Result<()> {
    let page = fs::read_to_string(project::root().join("docs/first-steps.md"))?;
    let section = page.split("\n## ").find(|it| it.starts_with(heading)).context("no section")?;
    let build = Build::new("first-steps", target)?;
    build.write("mean.c", block(&page, "c")?)?;
    let script = build.write("steps.sh", [PRELUDE, block(section, "sh")?].concat())?;

    symlink(project::varloc()?, build.dir().join("varloc"))?;
    symlink(project::varloc_debug()?, build.dir().join("varloc-debug"))?;
    symlink("/usr/bin/clang-22", build.dir().join("clang"))?;
    let path = format!("{}:{}", build.dir().display(), env::var("PATH")?);
    // At the end of its input, lldb quits.
    let shell = Command::new("sh").arg(script).env("PATH", path).env("HOME", build.dir());
    let transcript = build.step(&shell.dir(build.dir()).timeout(Duration::from_secs(5 * 60)))?;

    let mut lines = transcript.lines();
    for shown in block(section, "text")?.lines() {
        assert!(lines.any(|line| line == shown), "`{shown}` is not in\n{transcript}");
    }
    Ok(())
}

#[test]
fn on_webassembly() -> Result<()> {
    follow("WebAssembly", Target::Wasm32)
}

#[test]
fn on_aarch64() -> Result<()> {
    follow("AArch64", Target::Aarch64)
}
