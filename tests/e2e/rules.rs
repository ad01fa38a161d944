//! Only the history calculator ends ranges: without any one of its rules, a variable is wrong.

use anyhow::{Result, ensure};
use testkit::{Build, Command, Target, fixture, project};

/// Each rule has the variable that depends on it.
fn each_matters(target: Target, rules: &[(&str, &str)]) -> Result<()> {
    let build = Build::new("rules", target)?;
    let check = Command::varloc_debug("check")?.env("VARLOC", project::varloc()?);
    let check = check.arg(fixture("check/rules.c")).arg(format!("--target={target}"));
    let check = check.arg("--against=ir");
    build.step(&check)?;
    for (rule, variable) in rules {
        let flag = format!("--backend-flag=--ignore-rule={rule}");
        let report = build.try_step(&check.clone().arg(flag))?.stdout;
        let findings = ["wrong", "unreadable"].map(|verdict| format!("{verdict}: `{variable}`"));
        let is_found = findings.iter().any(|finding| report.contains(finding));
        ensure!(is_found, "`{variable}` is right without the rule `{rule}`\n{report}");
    }
    Ok(())
}

#[test]
fn each_rule_matters_on_wasm32() -> Result<()> {
    let rules = [("assignment", "v"), ("overlap", "w"), ("pop", "second"), ("block-end", "arm")];
    each_matters(Target::Wasm32, &rules)
}

#[test]
fn each_rule_matters_on_aarch64() -> Result<()> {
    each_matters(Target::Aarch64, &[("clobber", "first"), ("clobber-set", "before")])
}
