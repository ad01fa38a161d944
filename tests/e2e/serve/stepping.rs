//! `next`, `step` and `finish` keep the program, however it leaves a line.

use anyhow::Result;
use testkit::{Build, Command, Level, Target, fixture, walk};

use super::{converse, converse_with, module};

/// `cargo xtask walk` takes every case at every level.
#[test]
fn lldb_walks_some_cases_to_their_ends() -> Result<()> {
    for (case, level) in [
        ("intermediate-absorbed-by-instruction", Level::O0),
        ("loop-phis-rotate-struct-fields", Level::O2),
        ("aligned-local-beside-dynamic-array", Level::Og),
    ] {
        walk::run(&walk::Options { filters: vec![case.into()], levels: vec![level] })?;
    }
    Ok(())
}

#[test]
fn next_leaves_a_last_line_and_follows_a_long_table() -> Result<()> {
    let (build, module) = module("exits", "exits.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b square", &[]),
        ("b dispatch", &[]),
        ("continue", &["exits.c:6"]),
        ("next", &["step over", "exits.c:7"]),
        ("next", &["step over", "exits.c:22"]),
        ("continue", &["exits.c:14"]),
        ("next", &["step over", "exits.c:15"]),
        ("next", &["step over", "exits.c:17"]),
        ("target variable sink", &["sink = -25"]),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn next_follows_if_and_else_and_passes_a_long_constant() -> Result<()> {
    let build = Build::new("serve-branches", Target::Wasm32)?;
    let source = fixture("serve/branches.s");
    let clang = Command::new("clang-22").args(["--target=wasm32", "-msimd128", "-g", "-nostdlib"]);
    let clang = clang.arg("-Wl,--no-entry,--export=branches").arg(&source);
    let module = build.make(clang, &source, "wasm")?;
    let script: &[(&str, &[&str])] = &[
        ("frame info", &["branches.s:6"]),
        ("next", &["branches.s:8"]),
        ("next", &["branches.s:9"]),
        ("next", &["branches.s:11"]),
        ("next", &["branches.s:12"]),
        ("next", &["branches.s:13"]),
        ("expression 6 * 7", &["42"]),
    ];
    converse_with(&build, &module, &["--invoke", "branches"], script).map(drop)
}

#[test]
fn an_exception_ends_a_step_only_where_it_passes_the_frame() -> Result<()> {
    for level in ["-O0", "-O2"] {
        let build = Build::new(&format!("serve-throws{level}"), Target::Wasm32)?;
        let ir = build.clang(&fixture("serve/throws.cpp"), &[level])?;
        let module = build.link_cxx(&[build.varloc(&ir, &[level])?], &[])?;
        let script: &[(&str, &[&str])] = &[
            ("b throws.cpp:23", &[]),
            ("continue", &["throws.cpp:23"]),
            ("next", &["step over", "throws.cpp:24"]),
            ("next", &["exception landed", "guarded", "throws.cpp:26"]),
            ("finish", &["exception landed", "main"]),
            ("continue", &["exited with status = 0"]),
        ];
        converse(&build, &module, script)?;
    }
    Ok(())
}

/// At `-O0` a parameter is not in its place until the prologue has stored it.
#[test]
fn step_stops_after_the_prologue_and_passes_over_code_without_source() -> Result<()> {
    let build = Build::new("serve-entering", Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve/assign.c"), &["-O0"])?, &["-O0"])?;
    // The C library has debug info but no source here. This has neither.
    let source =
        build.write("bare.c", "void *malloc(unsigned long) { static int cell; return &cell; }")?;
    let clang = Command::new("clang-22").args(["--target=wasm32", "-std=c23", "-c"]).arg(&source);
    let module = build.link(&[object, build.make(clang, &source, "o")?], &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b main", &[]),
        ("continue", &["assign.c:19"]),
        ("step", &["assign.c:20"]),
        ("step", &["assign.c:21"]),
        ("step", &["step in", "assign.c:12"]),
        ("expression *cell", &["1"]),
        ("finish", &["assign.c:21"]),
        ("step", &["assign.c:22"]),
        ("step", &["assign.c:23"]),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn an_exception_that_nothing_catches_stops_at_its_throw() -> Result<()> {
    let build = Build::new("serve-uncaught", Target::Wasm32)?;
    let ir = build.clang(&fixture("serve/uncaught.cpp"), &["-O0"])?;
    let module = build.link_cxx(&[build.varloc(&ir, &["-O0"])?], &[])?;
    let script: &[(&str, &[&str])] = &[
        ("continue", &["nothing will catch", "fail(code=3)", "uncaught.cpp:11"]),
        ("up", &["uncaught.cpp:25"]),
        ("continue", &["exited"]),
    ];
    converse(&build, &module, script)?;
    let script: &[(&str, &[&str])] = &[
        ("breakpoint set --language-exception c++ --one-shot true", &[]),
        ("continue", &["__cxa_throw"]),
        ("up", &["fail(code=1)", "uncaught.cpp:11"]),
        ("continue", &["no handler wants this exception, thrown at uncaught.cpp:11", "main"]),
    ];
    converse_with(&build, &module, &["--", "mismatch"], script).map(drop)
}
