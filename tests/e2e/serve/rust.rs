//! A Rust program's values are readable, with the toolchain's own formatters.

use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Rust, Target, fixture};

use super::converse;

/// rustc's own build of `values.rs`.
fn values(test: &str, level: &str) -> Result<(Build, PathBuf)> {
    let build = Build::new(&format!("serve-rust-{test}"), Target::Wasm32)?;
    let source = fixture("serve/values.rs");
    let rustc =
        Rust::get()?.rustc().args(["--target=wasm32-wasip1", "--edition=2024", "-g", level]);
    let module = build.make(rustc.arg(&source), &source, "wasm")?;
    Ok((build, module))
}

#[test]
fn strings_vectors_and_enums_are_readable() -> Result<()> {
    let (build, module) = values("values", "-Copt-level=0")?;
    let script: &[(&str, &[&str])] = &[
        ("b values.rs:20", &[]),
        ("continue", &["values.rs:20"]),
        ("frame variable name word", &["name = \"varloc\"", "word = \"var\""]),
        ("frame variable numbers", &["size=3", "[0] = 10", "[2] = 30"]),
        ("frame variable parsed", &["parsed = Ok(-7)"]),
        ("frame variable ages", &["size=1", "\"ada\"", "36"]),
    ];
    converse(&build, &module, script).map(drop)
}
