//! Vector variables in `v128` locals.

use anyhow::Result;
use testkit::differential::locations::count;
use testkit::{Build, Command, Target, fixture, project, require_in_order};

use super::converse;

#[test]
fn lldb_prints_them() -> Result<()> {
    let build = Build::new("serve-vectors", Target::Wasm32)?;
    let source = fixture("serve/vectors.c");
    let compile = build.driver("cc")?.args(["-O2", "-g", "-msimd128", "-c"]).arg(&source);
    let module = build.link(&[build.make(compile, &source, "o")?], &[])?;
    let dwarf = build.dwarfdump(&module, &["--name=several"])?;
    require_in_order(&dwarf, &["DW_OP_WASM_location", "DW_OP_piece 0x10"].repeat(2))?;
    let values = [
        "whole = (101, 10406, 162412, 817220)",
        "steps = (1, 2, 3, 4)",
        "part = (12, 28)",
        "several = (0.75, 2.5, -5, 7.5)",
    ];
    let script: &[(&str, &[&str])] = &[
        ("b stop", &[]),
        ("continue", &["stop(x=0)"]),
        ("continue", &["stop(x=1)"]),
        ("up", &["mix("]),
        ("frame variable", &values),
    ];
    converse(&build, &module, script).map(drop)
}

#[test]
fn check_finds_them_all_right() -> Result<()> {
    for level in ["-Og", "-O2"] {
        let check = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?);
        let args = ["--target=wasm32", "--cflag=-msimd128", "--strict", level];
        let report = check.arg(fixture("serve/vectors.c")).args(args).output()?.success()?;
        assert_eq!(count(&report, "not comparable")?, 0, "{report}");
        assert_eq!(count(&report, "values shown")?, count(&report, "values at -O0")?, "{report}");
    }
    Ok(())
}
