//! lldb and gdb, on qemu, show the right frames and values in AArch64 code.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use testkit::differential::locations::count;
use testkit::{Build, Command, Debugger, Target, fixture, require_in_order};

const DEBUGGERS: [Debugger; 2] = [Debugger::Lldb, Debugger::Gdb];

/// A program that varloc compiled, from one file of `fixtures/aarch64`.
struct Program {
    build: Build,
    source: PathBuf,
    linked: PathBuf,
}

impl Program {
    fn new(test: &str, source: &str, clang: &[&str], varloc: &[&str]) -> Result<Self> {
        let build = Build::new(&format!("aarch64-{test}"), Target::Aarch64)?;
        let source = fixture("aarch64").join(source);
        let object =
            build.varloc(&build.clang(&source, clang)?, &[varloc, &["--verify"]].concat())?;
        let linked = build.link(&[object], &[])?;
        build.verify(&linked)?;
        Ok(Program { build, source, linked })
    }

    /// The number of the line that ends with this comment.
    fn line(&self, comment: &str) -> Result<usize> {
        let text = fs::read_to_string(&self.source)?;
        let index = text.lines().position(|line| line.ends_with(&format!("// {comment}")));
        Ok(index.context("no line has that comment")? + 1)
    }

    fn break_at(&self, comment: &str) -> Result<String> {
        let name = self.source.file_name().context("the source has no name")?;
        Ok(format!("b {}:{}", name.display(), self.line(comment)?))
    }

    fn debug(&self, debugger: Debugger, commands: &[&str]) -> Result<String> {
        // gdb would otherwise add what each parameter was on entry.
        let settings: &[&str] =
            if debugger == Debugger::Gdb { &["set print entry-values no"] } else { &[] };
        self.build.debug(debugger, &self.linked, &[settings, commands].concat())
    }
}

#[test]
fn variables_follow_copies_at_o0() -> Result<()> {
    let program = Program::new("copies", "copies/struct-members.cpp", &["-Os"], &["-O0"])?;
    let commands = [&program.break_at("stop")?, "continue", "frame variable"];
    let transcript = program.debug(Debugger::Lldb, &commands)?;
    let object = r#"(S) s = (x = -16843010, y = "ab", z = 3.141592654"#;
    let members = ["(int) x = -16843010", "(char) y1 = 'b'", "(double) z = 3.141592654"];
    require_in_order(&transcript, &[&[object], &members[..]].concat())
}

#[test]
fn a_variable_leaves_its_slot_when_that_is_overwritten() -> Result<()> {
    let build = Build::new("aarch64-spills", Target::Aarch64)?;
    let main = build.clang(&fixture("aarch64/spills/slot-overwritten.main.c"), &["-O2"])?;
    let forced = fixture("aarch64/spills/slot-overwritten.mir");
    let program = build.link(&[build.varloc(&main, &[])?, build.varloc(&forced, &[])?], &[])?;
    build.run(&program)?;
    let mut commands = vec!["b slot-overwritten.c:4", "continue"];
    commands.extend(["frame variable --location value", "stepi"].repeat(3));
    let transcript = build.debug(Debugger::Lldb, &program, &commands)?;
    let shown = transcript.lines().filter_map(|line| line.split_once(": (long) value = "));
    let shown: Vec<_> =
        shown.map(|(place, value)| (place.trim().starts_with("0x"), value)).collect();
    assert_eq!(shown, [(true, "21"), (true, "21"), (false, "21")], "{transcript}");
    Ok(())
}

#[test]
fn vectors_are_shown_in_registers_and_in_spill_slots() -> Result<()> {
    let program = Program::new("vectors", "debuggers/vectors.c", &["-O2"], &["-O2"])?;
    let values = [
        "steps = (10, 20, 30, 40)",
        "sum = (11, 18, 33, 36)",
        "low = (11, 18)",
        "high = (33, 36)",
        "padded = (33, 36)",
        "parts = (4294967296, -8589934592, 12884901888, -17179869184)",
        "floats = (0.5, -1, 1.5, -2)",
        "first = 0.5",
    ];
    for debugger in DEBUGGERS {
        let locals = if debugger == Debugger::Lldb { "frame variable" } else { "info locals" };
        let first = program.break_at("in registers")?;
        let commands = [&first, "b stop", "continue", locals, "continue", "up", locals];
        let transcript = program.debug(debugger, &commands)?.replace('{', "(").replace('}', ")");
        for value in values {
            assert_eq!(transcript.matches(value).count(), 2, "{value}\n{transcript}");
        }
    }
    Ok(())
}

#[test]
fn no_vector_is_wrong_at_any_stop() -> Result<()> {
    let build = Build::new("aarch64-checked-vectors", Target::Aarch64)?;
    for args in [&["-O2"][..], &["-Og"], &["-O2", "--against", "ir"]] {
        let check = Command::varloc_debug("check")?.arg(fixture("aarch64/debuggers/vectors.c"));
        let report = build.step(&check.args(["--target", "aarch64", "--strict"]).args(args))?;
        assert_eq!(count(&report, "not comparable")?, 0, "{report}");
    }
    Ok(())
}

#[test]
fn callers_and_inlined_frames_show_their_values() -> Result<()> {
    for level in ["-O0", "-O2"] {
        let program =
            Program::new(&format!("callers{level}"), "debuggers/callers.c", &["-O2"], &[level])?;
        for debugger in DEBUGGERS {
            let (locals, next_line) = match debugger {
                Debugger::Lldb => {
                    ("frame variable", format!("callers.c:{}:", program.line("second")?))
                }
                Debugger::Gdb => ("info locals", format!("\n{}\t", program.line("second")?)),
            };
            let commands =
                [&program.break_at("first")?, "continue", "bt", locals, "next", locals, "step"];
            let transcript = program.debug(debugger, &commands)?.replace(" (", "(");
            let frames = [
                "deepest(mine=113, ratio=2.5)",
                "inner(depth=13)",
                "outer(width=3)",
                "spilling(spilled=43)",
                "keeping(kept=42, scale=1.5)",
                "main",
            ];
            let steps = ["doubled = 226", &next_line, "total = 229", "touch(value=229)"];
            require_in_order(&transcript, &[&frames[..], &steps].concat())?;
        }
    }
    Ok(())
}

/// Steps through a function one instruction at a time, and checks the backtrace at each.
fn check_unwinding(program: &Program, debugger: Debugger, function: &str) -> Result<()> {
    let (stop, trace) = match debugger {
        Debugger::Lldb => {
            (format!("breakpoint set --skip-prologue false --name {function}"), "bt 3")
        }
        Debugger::Gdb => (format!("b *{function}"), "bt -frame-info location-and-address 3"),
    };
    let listing = program.build.disassemble(&program.linked)?;
    let code = listing.split(&format!("<{function}>:\n")).nth(1).context("no such function")?;
    let length = code.lines().take_while(|line| !line.is_empty()).count();
    let mut commands = vec![&stop[..], "continue"];
    commands.extend([trace, "nexti"].repeat(length + 1));
    let transcript = program.debug(debugger, &commands)?.replace(" (", "(");

    let is_frame = |line: &&str| line.starts_with('#') || line.contains("frame #");
    let frames: Vec<&str> = transcript.lines().filter(is_frame).collect();
    let is_inside =
        |trace: &&[&str]| trace[0].contains(&format!("{function}(")) && trace[1].contains("#1");
    let traces: Vec<_> = frames.windows(3).filter(is_inside).collect();
    // All but a way out that is not taken, and the stepping goes on into the caller.
    assert!(
        traces.len() > length * 2 / 3
            && frames.iter().any(|frame| frame.contains("#0") && frame.contains("caller(")),
        "{transcript}"
    );
    for trace in traces {
        assert!(trace[1].contains("caller(kept=42)") && trace[2].contains("main"), "{trace:#?}");
    }
    Ok(())
}

#[test]
fn gdb_unwinds_through_signed_frames_from_every_instruction() -> Result<()> {
    let flags = ["-O2", "-mbranch-protection=standard"];
    let program = Program::new("signed", "debuggers/large-frames.c", &flags, &["-O2"])?;
    let program = Program { build: program.build.on_newest_processor(), ..program };
    check_unwinding(&program, Debugger::Gdb, "large")
}

#[test]
fn a_backtrace_is_right_from_every_instruction() -> Result<()> {
    for pointer in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let test = format!("unwinding{pointer}");
        let program = Program::new(&test, "debuggers/large-frames.c", &["-O2", pointer], &["-O2"])?;
        for debugger in DEBUGGERS {
            check_unwinding(&program, debugger, "large")?;
            check_unwinding(&program, debugger, "realigned")?;
        }
    }
    Ok(())
}
