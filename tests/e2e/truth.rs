//! `varloc-debug check` judges any compiler by the source: it catches lies, and raises no false alarm.

use std::path::Path;

use anyhow::{Result, ensure};
use testkit::differential::locations::count;
use testkit::differential::truth::{self, Judged, Options};
use testkit::{Command, Level, Output, Target, fixture, project};

/// Judges clang, to which alone `flag` is given.
fn check_clang(target: Target, source: &Path, flag: &str, args: &[&str]) -> Result<Output> {
    let clang = format!("--compiler=clang-22 {} {flag}", target.clang_args().join(" "));
    let check = Command::varloc_debug("check")?.arg(source).arg(format!("--target={target}"));
    check.arg(clang).args(args).output()
}

fn require_findings(output: &Output, findings: &[&str]) -> Result<()> {
    let Output { stdout, stderr, .. } = output;
    for finding in findings {
        let is_found = output.status.code() == Some(1) && stdout.contains(finding);
        ensure!(is_found, "check doesn't report {finding}\n{stdout}{stderr}");
    }
    Ok(())
}

fn seeded_lies_are_caught(target: Target) -> Result<()> {
    let check = |flag| {
        check_clang(target, &fixture("check/lies.c"), flag, &["-O0", "--strict", "--verbose"])
    };
    let report = check("")?.success()?;
    assert!(count(&report, "right")? > 100, "{report}");
    assert_eq!(count(&report, "lines that stop")?, count(&report, "lines at -O0")?, "{report}");
    assert_eq!(count(&report, "values shown")?, count(&report, "values at -O0")?, "{report}");

    let lies: [(&str, &[&str]); 6] = [
        ("-DDELETED_STORE", &["wrong: `handle`", "shown     6", "never stops: lies.c:40"]),
        ("-DDELETED_HEAP_STORE", &["wrong: `account`", "(*account).audited"]),
        ("-DLATE_STORE", &["wrong: `phase`", "lies.c:51"]),
        ("-DFALSE_STOP", &["false stop: lies.c:61 in main"]),
        ("-DREPEATED_STOP", &["false stop: lies.c:20 in sum"]),
        ("-DFALSE_FRAME", &["false frame: line 50 of main", "truth     line 51"]),
    ];
    lies.into_iter().try_for_each(|(flag, findings)| require_findings(&check(flag)?, findings))
}

#[test]
fn seeded_lies_are_caught_on_wasm32() -> Result<()> {
    seeded_lies_are_caught(Target::Wasm32)
}

#[test]
fn seeded_lies_are_caught_on_aarch64() -> Result<()> {
    seeded_lies_are_caught(Target::Aarch64)
}

#[test]
fn wrong_values_of_clang_are_found() -> Result<()> {
    let cases: [(&str, &[&str]); 3] = [
        ("assignment-in-a-block-that-was-emptied", &["wrong: `kind`"]),
        ("global-kept-in-a-register-round-a-loop", &["wrong: `phase`", "wrong: `seen`"]),
        ("pointer-to-a-local-that-was-never-stored", &["wrong: `r`"]),
    ];
    for (case, findings) in cases {
        let source = fixture(format!("cases/source/{case}.c"));
        require_findings(&check_clang(Target::Aarch64, &source, "", &["-O2"])?, findings)?;
    }
    Ok(())
}

#[test]
fn gcc_can_be_judged() -> Result<()> {
    let case = fixture("cases/source/pointer-to-a-local-that-was-never-stored.c");
    let check = Command::varloc_debug("check")?.arg(case).arg("--target=aarch64");
    let output = check.args(["--compiler=aarch64-linux-gnu-gcc", "-O2"]).output()?;
    require_findings(&output, &["wrong: `span`", "(*view).low"])
}

/// clang's `-O0` keeps every variable in its memory, so any finding is a false alarm.
#[test]
fn unoptimised_code_raises_no_alarm() -> Result<()> {
    // Addresses and uninitialised memory; frames that are left early; one line with many moments.
    let files =
        ["check/unstable.c", "check/faults.cpp", "programs/setjmp.c", "programs/switches.c"];
    // And variables that can't be told apart.
    for file in files.into_iter().chain(["check/pack.cpp"]) {
        let args = ["-O0", "--strict", "--steps=2000"];
        let report = check_clang(Target::Aarch64, &fixture(file), "", &args)?.success()?;
        assert!(count(&report, "right")? > 20, "{report}");
    }
    Ok(())
}

#[test]
fn what_an_earlier_trip_left_in_a_variable_is_not_its_value() -> Result<()> {
    let check = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?);
    let check = check.arg(fixture("check/redeclared.c")).args(["--target=aarch64", "-Og"]);
    let report = check.output()?.success()?;
    assert!(count(&report, "undefined")? > 0, "{report}");
    Ok(())
}

#[test]
fn a_lane_that_llvm_has_made_poison_is_not_shown() -> Result<()> {
    let varloc = project::varloc()?.display();
    let compiler =
        format!("--compiler={varloc} cc --target=aarch64-linux-gnu --varloc-optimiser=llvm");
    let check = Command::varloc_debug("check")?.arg(fixture("check/lanes.c")).arg(compiler);
    let report = check.args(["--target=aarch64", "-O2", "--verbose"]).output()?.success()?;
    assert!(report.contains("not shown: `mixed`") && count(&report, "right")? > 5, "{report}");
    Ok(())
}

#[test]
fn a_program_with_threads_is_refused() -> Result<()> {
    let output = check_clang(Target::Aarch64, &fixture("programs/atomics.c"), "", &["-O0"])?;
    assert!(output.stderr.contains("must have one thread"), "{}", output.stderr);
    Ok(())
}

fn varloc_is_true(filters: &[&str], level: Level) -> Result<()> {
    let totals = truth::run(&Options {
        filters: filters.iter().map(|&filter| filter.into()).collect(),
        targets: Target::ALL.into(),
        ..Options::cases(Judged::Varloc, level, Target::Aarch64)
    })?;
    assert!(totals.fresh > 50, "{totals:?}");
    Ok(())
}

#[test]
fn varloc_is_true_where_clang_is_not() -> Result<()> {
    let cases = ["was-emptied", "round-a-loop", "never-stored"];
    Level::OPTIMISED.into_iter().try_for_each(|level| varloc_is_true(&cases, level))
}

#[test]
#[ignore = "takes minutes"]
fn varloc_is_true_on_every_case() -> Result<()> {
    Level::OPTIMISED.into_iter().try_for_each(|level| varloc_is_true(&[], level))
}
