//! The commands of the first steps and of the tour run as written, and print what those pages show.

use std::os::unix::fs::symlink;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use testkit::{Bindgen, Build, Command, Rust, Target, project};

/// Stops at the first failure, and puts the page's folder on the path.
const PRELUDE: &str = "set -e; PATH=$PWD:$PATH\n";

/// The first block of code in this language.
fn block<'a>(text: &'a str, language: &str) -> Result<&'a str> {
    let rest = text.split_once(&format!("```{language}\n")).map(|(_, rest)| rest);
    rest.and_then(|it| it.split("```").next()).with_context(|| format!("no block of {language}"))
}

/// A page, and a folder with its C file in which varloc's commands are on the path.
struct Page {
    text: String,
    build: Build,
}

impl Page {
    fn new(name: &str, folder: &str, source: &str, target: Target) -> Result<Self> {
        let text = fs::read_to_string(project::root().join(format!("docs/{name}.md")))?;
        let build = Build::new(folder, target)?;
        build.write(source, block(&text, "c")?)?;
        symlink(project::varloc()?, build.dir().join("varloc"))?;
        symlink(project::varloc_debug()?, build.dir().join("varloc-debug"))?;
        symlink("/usr/bin/clang-22", build.dir().join("clang"))?;
        // Otherwise `cargo new` would add its package to varloc's own workspace.
        build.write("Cargo.toml", "[workspace]\nresolver = '3'")?;
        Ok(Page { text, build })
    }

    fn sections(&self) -> impl Iterator<Item = &str> {
        self.text.split("\n## ").skip(1)
    }

    fn follow(&self, section: &str) -> Result<()> {
        let build = &self.build;
        let script = build.write("steps.sh", [PRELUDE, block(section, "sh")?].concat())?;
        // At the end of its input, lldb quits.
        let shell = Rust::get()?.provide(build.with_own_lldb(Command::new("sh").arg(script))?)?;
        let transcript =
            build.step(&shell.dir(build.dir()).timeout(Duration::from_secs(5 * 60)))?;

        let mut lines = transcript.lines();
        for shown in block(section, "text")?.lines() {
            let is_shown = |line: &str| line.trim() == shown.trim();
            assert!(lines.any(is_shown), "`{shown}` is not in\n{transcript}");
        }
        Ok(())
    }
}

fn first_steps(heading: &str, target: Target) -> Result<()> {
    let folder = format!("first-steps-{}", heading.replace(' ', "-"));
    let page = Page::new("first-steps", &folder, "mean.c", target)?;
    page.follow(page.sections().find(|it| it.starts_with(heading)).context("no section")?)
}

#[test]
fn first_steps_on_webassembly() -> Result<()> {
    first_steps("WebAssembly", Target::Wasm32)
}

#[test]
fn first_steps_with_a_watchpoint() -> Result<()> {
    first_steps("Who changed it?", Target::Wasm32)
}

#[test]
fn first_steps_with_files_and_input() -> Result<()> {
    first_steps("Files and input", Target::Wasm32)
}

#[test]
fn first_steps_with_a_library_for_javascript() -> Result<()> {
    let page = Page::new("first-steps", "first-steps-javascript", "mean.c", Target::Wasm32)?;
    symlink(Bindgen::Locked.command()?, page.build.dir().join("wasm-bindgen"))?;
    page.build.write("Cargo.toml", "workspace.exclude = ['gcd']")?;
    // The page's commands have a home of their own, but need Cargo's settings and downloads.
    let usual = env::home_dir().context("no home")?.join(".cargo");
    symlink(env::var_os("CARGO_HOME").map_or(usual, Into::into), page.build.dir().join(".cargo"))?;
    page.follow(page.sections().find(|it| it.starts_with("A library")).context("no section")?)
}

#[test]
fn first_steps_on_aarch64() -> Result<()> {
    first_steps("AArch64", Target::Aarch64)
}

#[test]
fn first_steps_with_cargo() -> Result<()> {
    Rust::with_wasi()?;
    first_steps("Cargo", Target::Wasm32)
}

#[test]
fn first_steps_to_a_missing_variable() -> Result<()> {
    first_steps("A missing variable", Target::Aarch64)
}

#[test]
fn the_tour() -> Result<()> {
    let page = Page::new("tour", "tour", "area.c", Target::Aarch64)?;
    page.sections().try_for_each(|section| page.follow(section))
}
