//! Real debuggers stop where the source does.

mod route;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use testkit::{Build, Debugger, Level, Rust, Target, fixture, require_in_order};

use self::route::Gait;

/// A program of `fixtures/stepping`, and a way to go through it.
type Route = (&'static str, Target, Debugger, Gait);

/// Builds a program as `varloc cc`, `c++` or `cargo` does.
fn program(build: &Build, source: &Path, level: Level) -> Result<PathBuf> {
    if source.extension().is_some_and(|it| it != "rs") {
        let cc = build.driver("cc")?.args([level.flag(), "-g", "-fno-exceptions", "-c"]);
        return build.link(&[build.make(cc.arg(source), source, "o")?], &[]);
    }
    let rustc = (Rust::get()?.rustc().args(["--target", build.target().rust_triple()]))
        .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"])
        .args(["-Cdebug-assertions=no", "-Cno-prepopulate-passes"]);
    let ir = build.make(rustc.arg(source), source, "ll")?;
    let optimise = ["--optimise", "--library-path", "/rustc"].iter().filter(|_| level != Level::O0);
    let args: Vec<_> = [level.flag(), "--verify"].iter().chain(optimise).copied().collect();
    // Nothing panics, so the program needs none of the standard library's own code.
    build.link(&[build.varloc(&ir, &args)?], &["-Wl,--unresolved-symbols=ignore-all"])
}

fn require_same_routes(routes: &[Route]) -> Result<()> {
    let failures = routes.iter().filter_map(|&route| require_same_route(route).err());
    let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn require_same_route((name, target, debugger, gait): Route) -> Result<()> {
    let build = Build::new(&format!("route-{name}-{debugger:?}-{gait:?}"), target)?;
    let source = fixture(format!("stepping/{name}"));
    let route = |level| gait.route(&build, debugger, &program(&build, &source, level)?, &source);
    let (expected, actual) = (route(Level::O0)?, route(Level::Og)?);
    let same = expected.iter().zip(&actual).take_while(|(a, b)| a == b).count();
    let from = same.saturating_sub(2);
    ensure!(
        expected == actual,
        "{gait:?} in {debugger:?} on {target} goes through {name} to\n{:?} at -O0, but to\n{:?}",
        &expected[from..expected.len().min(from + 8)],
        &actual[from..actual.len().min(from + 8)]
    );
    Ok(())
}

/// The routes that the quick test takes.
const SAMPLE: [Route; 5] = [
    ("statements.c", Target::Aarch64, Debugger::Gdb, Gait::Step),
    ("statements.c", Target::Aarch64, Debugger::Gdb, Gait::Finish),
    ("statements.c", Target::Wasm32, Debugger::Lldb, Gait::Next),
    ("objects.cpp", Target::Aarch64, Debugger::Lldb, Gait::Step),
    ("iterators.rs", Target::Aarch64, Debugger::Gdb, Gait::Next),
];

#[test]
fn og_steps_like_o0() -> Result<()> {
    require_same_routes(&SAMPLE)
}

#[test]
#[ignore = "takes minutes"]
fn og_steps_like_o0_in_every_other_way() -> Result<()> {
    let sessions = [
        (Target::Aarch64, Debugger::Gdb),
        (Target::Aarch64, Debugger::Lldb),
        (Target::Wasm32, Debugger::Lldb),
    ];
    let mut routes = Vec::new();
    for name in ["statements.c", "objects.cpp", "iterators.rs"] {
        for (target, debugger) in sessions {
            routes.extend(Gait::ALL.map(|gait| (name, target, debugger, gait)));
        }
    }
    // On wasm, lldb's `step` can enter an inlined call before its parameters have their places.
    routes.retain(|&(_, target, _, gait)| (target, gait) != (Target::Wasm32, Gait::Step));
    routes.retain(|route| !SAMPLE.contains(route));
    require_same_routes(&routes)
}

#[test]
fn a_breakpoint_is_hit_in_the_later_copy_of_a_line() -> Result<()> {
    let build = Build::new("copied-line", Target::Aarch64)?;
    let object = build.varloc(&fixture("tracking/copied-line.mir"), &["-O2"])?;
    let program = build.link(&[object], &[])?;
    for (debugger, hit) in [(Debugger::Gdb, "Breakpoint 1.2,"), (Debugger::Lldb, "breakpoint 1.2")]
    {
        let transcript = build.debug(debugger, &program, &["b copied.c:9", "continue"])?;
        require_in_order(&transcript, &["2 locations", hit])?;
    }
    Ok(())
}

#[test]
fn an_inlined_call_has_its_parameters_and_static_variables() -> Result<()> {
    let build = Build::new("inlined-statics", Target::Aarch64)?;
    let program = program(&build, &fixture("stepping/statics.c"), Level::Og)?;
    build.verify(&program)?;
    for (debugger, locals) in [(Debugger::Gdb, "info locals"), (Debugger::Lldb, "v -g")] {
        let stop = ["continue", locals];
        let commands = [&["b statics.c:7", "b statics.c:14"][..], &stop, &stop, &stop].concat();
        let transcript = build.debug(debugger, &program, &commands)?;
        let shown = ["\"first\")", "total = 5", "(n=7)", "calls = 0", "(n=1)", "calls = 1"];
        require_in_order(&transcript, &shown)?;
    }
    Ok(())
}
