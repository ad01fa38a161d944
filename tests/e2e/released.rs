//! MIR that a released varloc saved still compiles and runs, whatever its stage.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;
use testkit::{Build, Target, WasmEh, files_ending_in, fixture};

fn version_1_runs(target: Target, stages: usize) -> Result<()> {
    let build = Build::new("released", target)?;
    let files = files_ending_in(&fixture(format!("released/1/{target}")), "mir")?;
    assert_eq!(files.len(), stages);
    // Most stages give the same object.
    let mut seen = HashSet::new();
    for file in files {
        let object = build.varloc(&file, &["--verify"])?;
        if !seen.insert(fs::read(&object)?) {
            continue;
        }
        let report = build.report(&object)?;
        let functions = report["functions"].as_array().into_iter().flatten();
        let variables = functions.flat_map(|it| it["variables"].as_array()).flatten();
        let located = variables.filter(|it| it["covered_bytes"].as_f64() > Some(0.0));
        let mut names: Vec<_> = located.filter_map(|it| it["name"].as_str()).collect();
        names.sort_unstable();
        assert_eq!(names, ["kind", "kind", "operand", "operand"], "{}", file.display());

        let program = build.link(&[object], &[])?;
        build.verify(&program)?;
        assert_eq!(build.run(&program)?, "40\n", "{}", file.display());
    }
    Ok(())
}

#[test]
fn on_webassembly() -> Result<()> {
    version_1_runs(Target::Wasm32, 24)
}

#[test]
fn on_aarch64() -> Result<()> {
    version_1_runs(Target::Aarch64, 20)
}

#[test]
fn an_exception_on_an_edge_is_migrated() -> Result<()> {
    let build = Build::new("released-legacy", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
    let harness = build.clang(&fixture("wasm/unwinding/harness.cpp"), &["-O1"])?;
    let object = build.varloc(&fixture("released/1/legacy-pad-enters-cycle.mir"), &["--verify"])?;
    let program = build.link_cxx(&[object, build.llc(&harness, &["-O2"])?], &[])?;
    assert_eq!(build.run(&program)?.trim(), "threw/13 threw/12 threw/13");
    Ok(())
}
