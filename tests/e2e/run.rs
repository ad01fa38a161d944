//! `varloc-debug run` passes on what a module does, and says clearly why one can't run.

use anyhow::Result;
use testkit::{Build, Command, Output, Target};

const BARE: &[&str] = &["-nostdlib", "-Wl,--no-entry,--export-all,--allow-undefined"];

fn run(name: &str, source: &str, link: &[&str], args: &[&str]) -> Result<Output> {
    let build = Build::new(name, Target::Wasm32)?;
    let object = build.llc(&build.clang(&build.write("main.c", source)?, &["-O0"])?, &[])?;
    // Without the C library there is no libm either, so the toolkit's own link step won't do.
    let clang = Command::new("clang-22").args(Target::Wasm32.clang_args()).args(link);
    let module = build.make(clang.arg(&object), &object, "wasm")?;
    build.try_step(&Command::varloc_debug("run")?.arg(module).args(args))
}

#[test]
fn arguments_output_and_exit_status_pass_through() -> Result<()> {
    let source =
        "int puts(const char *); int main(int n, char **v) { puts(v[n - 1]); return 200; }";
    let output = run("run-status", source, &[], &["--", "first", "--last"])?;
    assert_eq!((output.status.code(), &*output.stdout), (Some(200), "--last\n"));
    Ok(())
}

#[test]
fn an_invoked_function_prints_its_result() -> Result<()> {
    let source = "double scale(long long n, float by) { return n * by; }";
    let output = run("run-invoke", source, BARE, &["--invoke", "scale", "--", "-3", "0.5"])?;
    assert_eq!(output.success()?, "-1.5\n");
    Ok(())
}

#[test]
fn a_trap_has_a_backtrace() -> Result<()> {
    let source = "void inner(void) { __builtin_trap(); } void outer(void) { inner(); }";
    let Output { status, stderr, .. } = run("run-trap", source, BARE, &["--invoke", "outer"])?;
    assert_eq!(status.code(), Some(1));
    assert!(
        ["unreachable", "#0 inner", "#1 outer"].iter().all(|part| stderr.contains(part)),
        "{stderr}"
    );
    Ok(())
}

#[test]
fn every_missing_import_is_named() -> Result<()> {
    let source = "void one(void), two(void); void both(void) { one(); two(); }";
    let Output { status, stderr, .. } = run("run-imports", source, BARE, &["--invoke", "both"])?;
    assert_eq!(status.code(), Some(1));
    assert!(stderr.contains("env.one, env.two"), "{stderr}");
    Ok(())
}
