//! A Rust program's values are readable, and a panic stops in its own code.

use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Rust, Target, fixture, require_in_order};

use super::assignment::require_refusal;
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
fn values_are_readable_and_only_real_variables_are_assigned_to() -> Result<()> {
    let (build, module) = values("values", "-Copt-level=0")?;
    let script: &[(&str, &[&str])] = &[
        ("b values.rs:20", &[]),
        ("continue", &["values.rs:20"]),
        ("frame variable name word", &["name = \"varloc\"", "word = \"var\""]),
        ("frame variable numbers", &["size=3", "[0] = 10", "[2] = 30"]),
        ("frame variable parsed", &["parsed = Ok(-7)"]),
        ("frame variable ages", &["size=1", "\"ada\"", "36"]),
        ("expression index = 0", &[]),
        ("continue", &["the program panicked", "index=7", "values.rs:8"]),
        ("up", &["values.rs:22"]),
        ("frame variable name", &["\"varloc\""]),
    ];
    require_in_order(&converse(&build, &module, script)?, &["picked 20"])?;
    let commands = ["b values.rs:7", "continue", "expression index = 0"];
    require_refusal(&build, &module, &commands, &["never reads `index`"])
}

#[test]
fn a_panic_in_optimised_code_stops_at_its_line_and_then_traps() -> Result<()> {
    let (build, module) = values("panic", "-Copt-level=2")?;
    let output = build.try_step(&build.serve(&module, &["continue", "continue"])?)?;
    let stops = ["the program panicked", "frame #0", "pick", "values.rs:8", "SIGILL"];
    require_in_order(&output.stdout, &stops)
}
