//! `varloc cargo debug`: builds one program or test, and gives it to `varloc-debug serve --lldb`.
//!
//! It starts the program itself, since cargo lets nothing take the place of the user's runner.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::runner::{Grants, MANIFEST_DIR, NO_CAPTURE, Program};
use super::toolchain;
use super::words::Words;
use crate::command::{Misuse, files, process};

pub const SUBCOMMAND: &str = "debug";

const HELP: &str = "\
Build a program or a test, and start it under lldb

Usage: varloc cargo debug [OPTIONS] [FILTER] [-- ARGS...]

Arguments:
  [FILTER]   Debug the tests with this in their names
  [ARGS]...  The program's arguments, or the test harness's

Options:
      --bin NAME, --example NAME  Debug this program
      --lib, --test NAME          Debug these tests
  -o COMMAND                      Have lldb run this command first; may be repeated
      --batch                     Have lldb quit after the last command

It also takes the options of `cargo build`, such as --target, and those of `varloc cargo --help`.

Examples:
  varloc cargo debug --target wasm32-wasip1 -o 'b main.rs:7' -o continue -- input.txt
  varloc cargo debug --target aarch64-unknown-linux-gnu parser::empty_input
";

/// With one of these, or with a filter, it is tests that are debugged.
const FOR_TESTS: [&str; 3] = ["--lib", "--test", "--tests"];

/// One test after another, so that a breakpoint meets only one at a time.
const ONE_THREAD: &str = "RUST_TEST_THREADS=1";

/// A program that cargo has reported.
struct Artifact {
    path: PathBuf,
    manifest: PathBuf,
    name: String,
    /// The options with which cargo would build only this one.
    selector: String,
}

/// `cargo` has no arguments yet.
pub fn run(mut cargo: Command, mut words: Words, mut grants: Grants) -> Result<()> {
    if words.has("--help") || words.has("-h") {
        return files::print(HELP);
    }
    let mut serve: Vec<OsString> = vec!["serve".into(), "--lldb".into()];
    serve.extend(words.take_values("-o").into_iter().flat_map(|command| ["-o".into(), command]));
    serve.extend(words.take_flag("--batch").then(|| "--batch".into()));
    let mut arguments = words.take_trailing();
    let filters = words.take_operands();
    let is_test = !filters.is_empty() || FOR_TESTS.iter().any(|option| words.has(option));

    let subcommand: &[&str] = if is_test { &["test", "--no-run"] } else { &["build"] };
    words.replace_subcommand(subcommand);
    cargo.args(words.as_slice()).arg("--message-format=json-render-diagnostics");
    let messages = output(&mut cargo)?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let wanted = messages.filter(|message| message["profile"]["test"] == is_test);
    let mut artifacts: Vec<_> = wanted.filter_map(|message| Artifact::new(&message)).collect();

    if !filters.is_empty() {
        arguments.splice(..0, filters.clone());
        artifacts = with_listed_tests(artifacts, &grants, &arguments)?;
        if artifacts.is_empty() {
            bail!(
                "no test has `{}` in its name; a program's arguments go after `--`",
                filters.join("` or `".as_ref()).display()
            );
        }
    } else if !is_test && artifacts.len() > 1 {
        keep_defaults(&mut artifacts, &words);
    }
    let artifact = only(artifacts)?;
    if is_test {
        grants.variables.splice(..0, [NO_CAPTURE, ONE_THREAD].map(String::from));
    }
    let mut serve = Program::open(&artifact.path)?.under(&serve, &grants, &arguments)?;
    // As under cargo, a test starts in its package's folder.
    if is_test {
        serve.current_dir(artifact.package());
    }
    serve.env(MANIFEST_DIR, artifact.package());
    // lldb is given the formatters of the toolchain that rustup finds.
    let toolchain = words.toolchain().and_then(|word| word.to_str()?.strip_prefix('+'));
    process::hand_over(serve.envs(toolchain.map(|name| ("RUSTUP_TOOLCHAIN", name))))
}

impl Artifact {
    fn new(message: &Value) -> Option<Self> {
        let name = message["target"]["name"].as_str()?;
        let selector = match message["target"]["kind"][0].as_str()? {
            kind @ ("bin" | "example" | "test" | "bench") => format!("--{kind} {name}"),
            // Its tests are for the host.
            "proc-macro" => return None,
            _ => "--lib".into(),
        };
        let path = message["executable"].as_str()?.into();
        Some(Self {
            path,
            manifest: message["manifest_path"].as_str()?.into(),
            name: name.into(),
            selector,
        })
    }

    fn package(&self) -> &Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }
}

/// Those that would run a test if they were given these `arguments`.
fn with_listed_tests(
    artifacts: Vec<Artifact>,
    grants: &Grants,
    arguments: &[OsString],
) -> Result<Vec<Artifact>> {
    let mut found = Vec::new();
    for artifact in artifacts {
        let mut list = Program::open(&artifact.path)?.runner(grants, arguments)?;
        let list = output(list.arg("--list").current_dir(artifact.package()))?;
        found.extend(list.lines().any(|line| line.ends_with(": test")).then_some(artifact));
    }
    Ok(found)
}

/// Keeps the programs that are their package's `default-run`, if any is.
fn keep_defaults(artifacts: &mut Vec<Artifact>, words: &Words) {
    let metadata = toolchain::metadata(words, None);
    let is_default = |artifact: &Artifact| {
        metadata["packages"].as_array().into_iter().flatten().any(|package| {
            package["manifest_path"].as_str() == artifact.manifest.to_str()
                && package["default_run"] == *artifact.name
        })
    };
    if artifacts.iter().any(is_default) {
        artifacts.retain(is_default);
    }
}

fn only(mut artifacts: Vec<Artifact>) -> Result<Artifact> {
    if artifacts.len() > 1 {
        let is_one_package = artifacts.iter().all(|it| it.manifest == artifacts[0].manifest);
        let choice = |it: &Artifact| match is_one_package {
            true => format!("\n  {}", it.selector),
            false => format!("\n  --manifest-path {} {}", it.manifest.display(), it.selector),
        };
        let mut choices: Vec<_> = artifacts.iter().map(choice).collect();
        choices.sort();
        bail!(Misuse(format!("there are several programs; choose one with{}", choices.concat())));
    }
    artifacts.pop().context("there is no program to debug; to debug a test, name it or pass --lib")
}

/// What a command prints. Our standard input is left for the program that is debugged.
fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| process::cannot_start(command))?;
    process::check(command, output.status)?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
