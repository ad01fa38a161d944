//! Debuggers show no result, and no frame, that the program never had.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use testkit::{Build, Debugger, STRICT, Target, fixture, require_in_order};

fn object(build: &Build, file: &str, flags: &[&str], args: &[&str]) -> Result<PathBuf> {
    let flags = [STRICT, &["-O2", "-std=c23"], flags].concat();
    build.varloc(&build.clang(&fixture("debuggers").join(file), &flags)?, args)
}

#[test]
fn no_debugger_shows_a_result_that_the_optimiser_removed() -> Result<()> {
    let build = Build::new("removed-result", Target::Aarch64)?;
    let mir = object(&build, "removed-result.c", &[], &["--emit", "mir"])?;
    for (tuning, debugger, label) in [
        ("gdb", Debugger::Gdb, "Value returned is"),
        ("lldb", Debugger::Gdb, "Value returned is"),
        ("lldb", Debugger::Lldb, "Return value:"),
    ] {
        let program = build.link(&[build.varloc(&mir, &["--debugger", tuning])?], &[])?;
        let commands = ["b work", "b honest", "continue", "finish", "continue", "finish"];
        let transcript = build.debug(debugger, &program, &commands)?;
        let results: Vec<_> = transcript.lines().filter(|line| line.contains(label)).collect();
        ensure!(matches!(results[..], [only] if only.ends_with("= 2001")), "{transcript}");
    }
    Ok(())
}

/// The functions of each backtrace in a transcript, up to `main`.
fn backtraces(transcript: &str) -> Vec<String> {
    const NAMES: [&str; 9] = [
        "stop",
        "via_first",
        "via_second",
        "via_pointer",
        "never_called",
        "choose",
        "helper",
        "enter_first",
        "enter_second",
    ];
    let frames = transcript.lines().filter(|line| line.starts_with('#'));
    let words = frames.flat_map(|frame| frame.split([' ', '#']));
    let names: Vec<_> = words.filter(|word| *word == "main" || NAMES.contains(word)).collect();
    names.split_inclusive(|&name| name == "main").map(|names| names.join(" ")).collect()
}

#[test]
fn tail_calls_leave_only_true_frames() -> Result<()> {
    for version in ["4", "5"] {
        let build = Build::new(&format!("tail-calls-{version}"), Target::Aarch64)?;
        let object = |file, flags| object(&build, file, flags, &["--dwarf-version", version]);
        let objects = [
            object("tail-calls.c", &[])?,
            object("tail-calls.helper.c", &["-DENTER=enter_first", "-DVIA=via_first"])?,
            object(
                "tail-calls.helper.c",
                &["-DENTER=enter_second", "-DVIA=via_second", "-DINLINE"],
            )?,
        ];
        let program = build.link(&objects, &[])?;
        build.verify(&program)?;
        let stops = ["continue", "bt"].repeat(4);

        let transcript = build.debug(Debugger::Gdb, &program, &[&["b stop"], &*stops].concat())?;
        let expected = [
            "stop via_first helper enter_first main",
            "stop via_second helper enter_second main",
            "stop main",
            "stop via_first main",
        ];
        ensure!(backtraces(&transcript) == expected, "{transcript}");
        // By now the register that `x` could be worked out from has another function's value.
        let helper = "helper (x=<optimized out>, x@entry=1)";
        require_in_order(&transcript, &[helper, helper])?;

        let start = [r"settings set frame-format '#${frame.index} ${function.name}\n'", "b stop"];
        let transcript = build.debug(Debugger::Lldb, &program, &[&start, &*stops].concat())?;
        let transcript = transcript.replace("  * #", "#").replace("    #", "#");
        let shown: Vec<_> = transcript.split("(lldb) bt").skip(1).map(backtraces).collect();
        let expected =
            ["stop enter_first main", "stop enter_second main", "stop main", "stop via_first main"];
        ensure!(shown.iter().map(|it| &it[0]).eq(expected), "{transcript}");
    }
    Ok(())
}
