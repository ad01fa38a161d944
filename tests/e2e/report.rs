//! `varloc report` reads what other compilers and linkers write, and agrees with `llvm-dwarfdump`.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use testkit::{Build, Command, Target, fixture};

/// It has inlined calls, blocks, and structures in pieces.
const SOURCE: &str = "programs/aggregates.c";
const GCC: &str = "aarch64-linux-gnu-gcc";

/// Our figure, after checking the other against the tool that it copies.
fn coverage(build: &Build, file: &Path) -> Result<f64> {
    let number = |json: &Value, key: &str| json[key].as_f64().with_context(|| format!("no {key}"));
    let theirs = serde_json::from_str(&build.dwarfdump(file, &["--statistics"])?)?;
    let bytes = |how| number(&theirs, &format!("sum_all_variables(#bytes in parent scope{how})"));
    let expected = 100.0 * bytes(" covered by DW_AT_location")? / bytes("")?;
    let report = build.report(file)?;
    let found = number(&report, "llvm_coverage")?;
    assert!((found - expected).abs() < 0.01, "{}: {found}, not {expected}", file.display());
    number(&report, "coverage")
}

fn objects_measure_as_they_will_when_linked(target: Target) -> Result<()> {
    let build = Build::new("report", target)?;
    let ir = build.clang(&fixture(SOURCE), &["-O2", "-fvisibility=hidden"])?;
    let alone: &[_] = match target {
        Target::Wasm32 => &["-nostdlib", "-Wl,--no-entry,--no-gc-sections,--allow-undefined"],
        Target::Aarch64 => &["-nostdlib", "-shared"],
    };
    for version in ["4", "5"] {
        let ours = build.varloc(&ir, &["--dwarf-version", version])?;
        let llc = build.llc(&ir, &["-O2", "-function-sections", "-dwarf-version", version])?;
        for object in [ours, llc] {
            let linked = build.link(&[&object], alone)?;
            assert_eq!(coverage(&build, &object)?, coverage(&build, &linked)?);
        }
    }
    Ok(())
}

#[test]
fn objects_measure_as_they_will_when_linked_on_wasm32() -> Result<()> {
    objects_measure_as_they_will_when_linked(Target::Wasm32)
}

#[test]
fn objects_measure_as_they_will_when_linked_on_aarch64() -> Result<()> {
    objects_measure_as_they_will_when_linked(Target::Aarch64)
}

#[test]
fn a_report_on_some_functions_has_their_figures_alone() -> Result<()> {
    let build = Build::new("report-function", Target::Aarch64)?;
    let object = build.varloc(&build.clang(&fixture("explain/names.cpp"), &["-O2"])?, &[])?;
    let report = Command::varloc("report")?.arg(&object).arg("--baseline").arg(&object);
    let some = report.clone().args(["--json", "--function=scale", "--function=Square::area"]);
    let some: Value = serde_json::from_str(&build.step(&some)?)?;

    let mut expected = build.report(&object)?["functions"].as_array().context("no list")?.clone();
    let names = ["geometry::scale", "geometry::Square::area"];
    expected.retain(|function| names.iter().any(|name| function["name"] == *name));
    assert_eq!((expected.len(), some["functions"].as_array().map(Vec::len)), (3, Some(3)));
    let bytes: u64 = expected.iter().filter_map(|function| function["scope_bytes"].as_u64()).sum();
    assert_eq!(some["scope_bytes"], bytes);
    assert_eq!(some["baseline"]["scope_bytes"], bytes);
    assert!(some["llvm_coverage"].is_null());

    let typo = build.try_step(&report.arg("--function=aera"))?;
    assert!(
        typo.stderr.contains("nearest names are:\n  geometry::Square::area\n"),
        "{}",
        typo.stderr
    );
    Ok(())
}

#[test]
fn gccs_dwarf_measures_the_same_in_every_form() -> Result<()> {
    let build = Build::new("report-gcc", Target::Aarch64)?;
    let source = fixture(SOURCE);
    let gcc = |flags: &[&str]| {
        build.make(Command::new(GCC).args(["-O2", "-g"]).args(flags).arg(&source), &source, "o")
    };
    let linked = gcc(&[])?;
    let expected = coverage(&build, &linked)?;
    let packed = build.dir().join("zstd");
    let objcopy = Command::new("llvm-objcopy-22").arg("--compress-debug-sections=zstd");
    build.step(&objcopy.arg(&linked).arg(&packed))?;
    let types = ["-c", "-gz", "-gdwarf64", "-fdebug-types-section"];
    for file in [packed, gcc(&["-c", "-gdwarf-4", "-gz=zlib-gnu"])?, gcc(&types)?] {
        assert_eq!(build.report(&file)?["coverage"], expected, "{}", file.display());
    }

    let split = gcc(&["-c", "-gsplit-dwarf"])?;
    let refused = build.try_step(&Command::varloc("report")?.arg(split))?;
    assert!(refused.stderr.ends_with(": build without -gsplit-dwarf\n"));
    Ok(())
}
