//! Crates, with `cargo test`. `-O2` is the `release` profile, and `-Og` is `test`.
//!
//! Documentation tests are left out, since rustc compiles them whoever compiled the crate.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::site::{QEMU, Site};
use super::{BuildSystem, Outcomes, Project};
use crate::differential::source::Compiler;
use crate::{Command, Level, Rust, Target, files_ending_in, fixture, node};

/// Runs the tests of a module for `wasm32-unknown-unknown`, which can print nothing. The first that
/// fails traps. `getrandom` gets the same bytes in every run.
const HARNESS: &str = "
    let state = 1;
    const __getrandom_v03_custom = (start, length) => {
        const bytes = new Uint8Array(own.memory.buffer, start, length);
        bytes.forEach((_, index) => bytes[index] = state = state * 48271 % 2147483647);
        return 0;
    };
    const code = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
    const own = new WebAssembly.Instance(code, { env: { __getrandom_v03_custom } }).exports;
    process.exitCode = own.main(0, 0);";

pub struct Cargo;

impl BuildSystem for Cargo {
    fn build(&self, site: &Site) -> Result<Vec<PathBuf>> {
        let (rust, target) = (Rust::get()?, site.build.target());
        let cargo = match site.compiler {
            Compiler::Peer(_) => rust.cargo()?,
            Compiler::Varloc(_) => rust.provide(Command::varloc("cargo")?)?,
        };
        let level = match site.compiler {
            _ if site.compiler.level() == Level::O2 => Some("--release"),
            Compiler::Varloc(Level::Og) => Some("--varloc-level=g"),
            _ => None,
        };
        let has_feature = (site.project, target) == (Project::Blake3, Target::Wasm32);
        let cargo = (site.prepare(cargo))
            .args(["test", "--no-run", "--target-dir", "../out"])
            .args(programs(site)?)
            .args(["--message-format=json-render-diagnostics", "--target", target.rust_triple()])
            .args(site.source.join("Cargo.lock").exists().then_some("--locked"))
            .args(level)
            .args(has_feature.then_some("--features=wasm32_simd"))
            // These show which files were built, and change nothing else.
            .env("CARGO_PROFILE_RELEASE_DEBUG", "line-tables-only")
            .env("CARGO_ENCODED_RUSTFLAGS", rustc_flags(site)?.join("\x1f"))
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
            .env("TARGET_CC", site.cc()?)
            .env("TARGET_CFLAGS", site.flags());
        let messages = site.build.step(&cargo)?;
        let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let tests = messages.filter(|message| message["profile"]["test"] == true);
        Ok(tests.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).collect())
    }

    fn test(&self, site: &Site, linked: &[PathBuf]) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new();
        for program in linked {
            let runner = match site.build.target() {
                Target::Aarch64 => Command::new(QEMU[0]).args(&QEMU[1..]),
                Target::Wasm32 => node(HARNESS),
            };
            let name = name_of(program)?;
            let output = site.run_tests(name, &site.prepare(runner.arg(program)))?;
            let outcome = |line: &str| {
                let (test, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
                (!result.starts_with("ignored")).then(|| (format!("{name}/{test}"), result == "ok"))
            };
            let each: Outcomes = output.stdout.lines().filter_map(outcome).collect();
            // A program counts as one test if it can't name its own, or if it crashes.
            let is_explained = each.values().all(|&it| it) == output.status.success();
            if site.build.target() == Target::Wasm32 || !is_explained {
                outcomes.insert(name.into(), output.status.success());
            }
            outcomes.extend(each);
        }
        Ok(outcomes)
    }
}

/// The options that choose the programs of tests.
fn programs(site: &Site) -> Result<Vec<String>> {
    if site.project != Project::Ring {
        return Ok(vec!["--tests".into()]);
    }
    // The crate lacks a file that this one includes.
    let files = files_ending_in(&site.source.join("tests"), "rs")?;
    let names = files.iter().filter_map(|file| file.file_stem()?.to_str());
    let options =
        names.filter(|&name| name != "ed25519_tests").map(|name| format!("--test={name}"));
    Ok(options.chain(["--lib".into()]).collect())
}

/// A program's name without its hash.
fn name_of(program: &Path) -> Result<&str> {
    let name = program.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
    Ok(name.context("cargo names a test with a hash")?.0)
}

fn rustc_flags(site: &Site) -> Result<Vec<String>> {
    // As for any crate from a registry, which may be older than some of rustc's lints.
    let (target, mut flags) = (site.build.target(), vec!["--cap-lints=warn".to_owned()]);
    if target == Target::Wasm32 {
        flags.extend(
            ["-Ctarget-feature=+simd128", "--cfg=getrandom_backend=\"custom\""].map(String::from),
        );
    }
    // The tests need this crate, which is not published.
    if site.project == Project::Blake3 {
        let library = site.build.dir().join("libreference_impl.rlib");
        let rustc = Rust::get()?.rustc().args(["--edition=2024", "--crate-type=rlib", "-O"]);
        let rustc = rustc.args(["--target", target.rust_triple(), "-o"]).arg(&library);
        site.build.step(&rustc.arg(fixture("projects/blake3/reference_impl.rs")))?;
        flags.push(format!("--extern=reference_impl={}", library.display()));
    }
    Ok(flags)
}
