//! An assignment is made where the program is sure to heed it, and is otherwise refused.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use testkit::{Build, Debugger, Target, fixture, require_in_order};

use super::{converse, converse_with};

fn module(test: &str, level: &str) -> Result<(Build, PathBuf)> {
    let build = Build::new(&format!("serve-assign-{test}"), Target::Wasm32)?;
    let flags = [level, "-Xclang", "-disable-llvm-passes"];
    let ir = build.clang(&fixture("serve/assign.c"), &flags)?;
    let args = if level == "-O0" { &[level][..] } else { &[level, "--optimise"] };
    let module = build.link(&[build.varloc(&ir, args)?], &[])?;
    Ok((build, module))
}

/// Requires that the last command fails, and that lldb or the server gives these reasons.
pub fn require_refusal(
    build: &Build,
    module: &Path,
    commands: &[&str],
    reasons: &[&str],
) -> Result<()> {
    let output = build.try_debug(Debugger::Lldb, module, commands)?;
    ensure!(!output.status.success(), "the write was made\n{}", output.stdout);
    require_in_order(&(output.stderr + &output.stdout), reasons)
}

#[test]
fn unoptimised_code_heeds_a_local_a_global_and_the_heap() -> Result<()> {
    let (build, module) = module("plain", "-O0")?;
    let script: &[(&str, &[&str])] = &[
        ("b assign.c:14", &[]),
        ("continue", &[]),
        ("expression total = 100", &[]),
        ("expression limit = 20", &[]),
        ("expression *cell = 3", &[]),
        ("continue", &["exited"]),
    ];
    require_in_order(&converse(&build, &module, script)?, &["123 1 9\n"])
}

#[test]
fn optimised_code_heeds_what_it_has_not_read_and_what_is_volatile() -> Result<()> {
    let (build, module) = module("fresh", "-O2")?;
    let script: &[(&str, &[&str])] = &[
        ("b sum", &[]),
        ("b assign.c:14", &[]),
        ("continue", &[]),
        ("expression limit = 20", &[]),
        ("continue", &["assign.c:14"]),
        ("expression verbose = 100", &[]),
        ("expression knob = 5", &[]),
        ("continue", &["exited"]),
    ];
    require_in_order(&converse(&build, &module, script)?, &["163 5 9\n"])
}

#[test]
fn what_optimised_code_may_have_kept_is_refused() -> Result<()> {
    let (build, module) = module("stale", "-O2")?;
    for (assignment, reasons) in [
        ("expression limit = 20", &["refuses", "`sum` is optimised", "`limit`"][..]),
        ("expression *cell = 3", &["refuses", "`sum` is optimised", "memory at"]),
        ("expression *(int *)&fixed = 3", &["refuses", "`fixed` is constant"]),
        ("expression total = 100", &["couldn't write the new contents of total"]),
    ] {
        require_refusal(&build, &module, &["b assign.c:14", "continue", assignment], reasons)?;
    }
    // The program does ignore it.
    let script: &[(&str, &[&str])] = &[
        ("b assign.c:14", &[]),
        ("continue", &[]),
        ("expression limit = 20", &[]),
        ("continue", &[]),
    ];
    require_in_order(&converse_with(&build, &module, &["--writes", "all"], script)?, &["12 1 9\n"])
}

#[test]
fn so_is_what_an_earlier_call_has_read_or_the_compiler_has_folded() -> Result<()> {
    let (build, module) = super::module("folded", "folded.c", &[])?;
    for (assignment, reason) in [
        ("expression name[2] = 0", "old value of `name`"),
        ("expression level = 5", "old value of `level`"),
        ("expression table[2] = 9", "no direct store to `table`"),
    ] {
        require_refusal(&build, &module, &["b folded.c:13", "continue", assignment], &[reason])?;
    }
    Ok(())
}
