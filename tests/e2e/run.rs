//! `varloc-debug run` passes on what a module does, and says clearly why one can't run.

use anyhow::Result;
use testkit::{Build, Command, Output, Target, require_in_order};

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
fn a_backtrace_has_the_sources_names_and_lines_and_its_inlined_calls() -> Result<()> {
    let source = "namespace maths {
        static int ratio(int over, int under) { return over / under; }
        template <class T> [[gnu::noinline]] T f(T n) {
            return ratio(7, n) + 1;
        } }
        int main(int count, char **) { return maths::f(count - 1) + 2; }";
    let build = Build::new("run-backtrace", Target::Wasm32)?;
    build.write("ratio.cpp", source)?;
    build.step(&build.driver("cc")?.args(["-O2", "-g", "ratio.cpp", "-o", "ratio.wasm"]))?;
    let run = Command::varloc_debug("run")?.arg("ratio.wasm");
    let watch = Command::varloc_debug("watch")?.args(["ratio.wasm", "--all", "--break", "main"]);
    for command in [run, watch] {
        let Output { stderr, .. } = build.try_step(&command.dir(build.dir()))?;
        let frames = [
            "integer divide by zero\n  #0 maths::ratio(int, int) [inlined] at ",
            "ratio.cpp:2\n  #1 int maths::f<int>(int) at ",
            "ratio.cpp:4\n  #2 main at ",
            "ratio.cpp:6\n",
        ];
        require_in_order(&stderr, &frames)?;
    }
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
