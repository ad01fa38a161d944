//! Rust and Zig, and what their IR asks for that C's does not.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use testkit::differential::Matrix;
use testkit::differential::corpus::{self, Library};
use testkit::{
    Build, Command, Debugger, Level, Rust, STRICT, Target, fixture, require_in_order, zig,
};
use wasmparser::{Parser, Payload};

fn from_optimised_ir(library: Library, target: Target) -> Result<()> {
    corpus::run(&corpus::Options {
        libraries: vec![library],
        matrix: Matrix { levels: vec![Level::O2], ..Matrix::of(target) },
        ir_levels: vec![Level::O2],
        quick: true,
        warm: false,
    })
}

#[test]
fn rust_on_aarch64() -> Result<()> {
    from_optimised_ir(Library::Rust, Target::Aarch64)
}

#[test]
fn zig_on_wasm32() -> Result<()> {
    from_optimised_ir(Library::Zig, Target::Wasm32)
}

/// With no C library, the entry point, the system calls and thread-local storage are all assembly.
#[test]
fn zig_starts_on_its_own() -> Result<()> {
    let build = Build::new("zig-alone", Target::Aarch64)?;
    let ir = build.dir().join("alone.ll");
    let zig = zig::command()?.args(["build-exe", "-target", "aarch64-linux", "-fno-emit-bin"]);
    let zig = zig.args(["-O", "ReleaseSmall"]).arg(format!("-femit-llvm-ir={}", ir.display()));
    build.step(&zig.arg(fixture("languages/alone.zig")))?;
    let routines = build.clang(&fixture("languages/routines.c"), STRICT)?;
    let routines = build.llc(&routines, &[])?;
    for level in ["-O0", "-O2"] {
        let object = build.varloc(&ir, &[level, "--verify"])?;
        let program = build.link(&[&object, &routines], &["-nostdlib", "-lgcc"])?;
        assert_eq!(build.run(&program)?, "sum 55 in a thread, 0 outside\n");
    }
    Ok(())
}

/// What gdb prints of the variables in `values.rs`, without addresses.
fn rust_values(build: &Build, object: &Path) -> Result<Vec<String>> {
    // The code calls the standard library only to panic.
    let program = build.link(&[object], &["-Wl,--unresolved-symbols=ignore-all"])?;
    build.verify(&program)?;
    let watch = Command::varloc_debug("watch")?.arg(&program);
    let watched = build.step(&watch.args(["--break", "stop"]))?;
    // Of an enum, `watch` shows only the variant that is there.
    let has = |part| watched.contains(part);
    assert!(has("rectangle.Rectangle.width = -20") && has("keys[0].Letter.__0 = 107"), "{watched}");
    assert!(!has("rectangle.Circle") && !has("keys[1].Letter"), "{watched}");
    let session = ["break stop", "continue", "up", "echo VALUES\\n", "info args", "info locals"];
    let more = ["print slice[1]", "print values::LIMIT", "whatis rectangle", "ptype rectangle"];
    let transcript = build.debug(Debugger::Gdb, &program, &[&session[..], &more].concat())?;
    let (_, values) = transcript.split_once("VALUES\n").context("gdb did not stop")?;
    let without_address = |line: &str| {
        line.split(' ').filter(|word| !word.starts_with("0x")).collect::<Vec<_>>().join(" ")
    };
    Ok(values.lines().map(without_address).collect())
}

#[test]
fn gdb_prints_rust_as_for_llc() -> Result<()> {
    for optimisation in ["-Copt-level=0", "-Copt-level=2"] {
        let build = Build::new(&format!("rust-values{optimisation}"), Target::Aarch64)?;
        let source = fixture("languages/values.rs");
        let rustc = (Rust::get()?.rustc().args(["--target", Target::Aarch64.rust_triple()]))
            .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"])
            .args(["-Ccodegen-units=1", optimisation])
            .arg(&source);
        let ir = build.make(rustc, &source, "ll")?;
        let mut expected = rust_values(&build, &build.llc(&ir, &["-O2"])?)?;
        expected.retain(|line| !line.contains("<optimized out>"));
        for level in ["-O0", "-O2"] {
            let found = rust_values(&build, &build.varloc(&ir, &[level, "--verify"])?)?;
            for line in expected.iter().map(String::as_str).chain(RUST_VALUES.lines()) {
                assert!(found.iter().any(|it| it == line), "no `{line}` in\n{}", found.join("\n"));
            }
        }
    }
    Ok(())
}

const RUST_VALUES: &str = "\
rectangle = values::shapes::Shape<i16>::Rectangle{width: -20, height: 30}
keys = [values::shapes::Key::Letter(107 'k'), values::shapes::Key::Up, values::shapes::Key::Down]
slice = &[i16] [10, -20, 30]
found = core::option::Option<u32>::Some(6)
pair = (-1, 2.5)
text = \"text\"
$1 = -20";

/// Left to itself, gdb 13 reads each of these as its enum's first variant, or dies.
#[test]
fn both_debuggers_read_enums_that_are_not_in_memory() -> Result<()> {
    const IN_GDB: [&str; 8] = [
        "short = core::option::Option<u16>::Some(18)",
        "result = core::result::Result<u32, i32>::Err(-5)",
        "line = enums::Shape::Line(-70000)",
        "frame = enums::Shape::Frame{width: 3, height: 4}",
        "tilt = enums::Shape::Tilt(-2)",
        "wide = <",
        "constant = core::option::Option<bool>::Some(true)",
        "::Some(core::option::Option<u16>::Some(18))",
    ];
    const IN_LLDB: [&str; 5] = [
        "short = Some(18)",
        "result = Err(-5)",
        "line = Line(-70000)",
        "frame = Frame{width:3, height:4}",
        "tilt = Tilt(-2)",
    ];
    let build = Build::new("rust-enums", Target::Aarch64)?;
    let (rust, source) = (Rust::get()?, fixture("languages/enums.rs"));
    let rustc = (rust.rustc().args(["--target", Target::Aarch64.rust_triple()]))
        .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", "-Cpanic=abort"])
        .arg(&source);
    let object = build.varloc(&build.make(rustc, &source, "ll")?, &["--optimise", "-Og"])?;
    let program = build.link(&[object], &[])?;
    build.verify(&program)?;
    require_in_order(&build.dwarfdump(&program, &["--name=result"])?, &["DW_OP_piece"])?;

    let session = ["break stop", "continue", "up", "info args", "info locals"];
    require_in_order(&build.debug(Debugger::Gdb, &program, &session)?, &IN_GDB)?;
    let formatters = rust.sysroot().join("lib/rustlib/etc");
    let import = format!("command script import {}/lldb_lookup.py", formatters.display());
    let types = format!("command source --silent-run true {}/lldb_commands", formatters.display());
    let session = [&import, &types, "b stop", "continue", "up", "frame variable"];
    require_in_order(&build.debug(Debugger::Lldb, &program, &session)?, &IN_LLDB)
}

/// The functions of an object that check a guard.
fn protected(build: &Build, object: &Path) -> Result<Vec<String>> {
    let listing = build.disassemble(object)?;
    let functions = listing.split("\n\n").filter(|code| code.contains("__stack_chk_fail"));
    Ok(functions.filter_map(|code| Some(code.split(['<', '>']).nth(1)?.to_owned())).collect())
}

#[test]
fn stack_protectors_go_where_llc_puts_them() -> Result<()> {
    const SOURCE: &str = "
        void use(void *);
        int plain(int x) { return x + 1; }
        void few_characters(void) { char a[7]; use(a); }
        void characters(void) { char a[8]; use(a); }
        void numbers(void) { int a[20]; use(a); }
        void member(void) { struct { int n; struct { char a[9]; } inner; } s; use(&s); }
        void scalar(void) { int n; use(&n); }
        int kept_inside(int x) { volatile int n = x; return n; }
        void variable(int n) { int a[n]; use(a); }";
    let build = Build::new("protected", Target::Aarch64)?;
    let source = build.write("buffers.c", SOURCE)?;
    for (flag, count) in [("", 3), ("-strong", 6), ("-all", 8)] {
        let ir = build.clang(&source, &["-O1", &format!("-fstack-protector{flag}")])?;
        let expected = protected(&build, &build.llc(&ir, &[])?)?;
        assert_eq!(protected(&build, &build.varloc(&ir, &["--verify"])?)?, expected);
        assert_eq!(expected.len(), count, "{expected:?}");
    }
    Ok(())
}

const WASM_IR: &str = r#"
target triple = "wasm32-unknown-wasi"

@start = internal global i32 0
@early = constant ptr @initialise, section ".init_array.5"

declare i32 @llvm.wasm.memory.size.i32(i32)
declare i32 @llvm.wasm.memory.grow.i32(i32, i32)
declare i32 @llvm.wasm.trunc.signed.i32.f64(double)
declare i32 @printf(ptr, ...)
@format = constant [16 x i8] c"%d %d %d %d %d\0A\00"

define internal void @initialise() {
  %size = call i32 @llvm.wasm.memory.size.i32(i32 0)
  store i32 %size, ptr @start
  ret void
}

define { i32, i64 } @count(i32 %left, i64 %sum) {
  %is_done = icmp eq i32 %left, 0
  br i1 %is_done, label %done, label %again
done:
  %pair = insertvalue { i32, i64 } { i32 7, i64 0 }, i64 %sum, 1
  ret { i32, i64 } %pair
again:
  %fewer = sub i32 %left, 1
  %more = add i64 %sum, 2
  %rest = musttail call { i32, i64 } @count(i32 %fewer, i64 %more)
  ret { i32, i64 } %rest
}

define i32 @__main_argc_argv(i32 %count, ptr %arguments) {
  %start = load i32, ptr @start
  %old = call i32 @llvm.wasm.memory.grow.i32(i32 0, i32 3)
  %new = call i32 @llvm.wasm.memory.size.i32(i32 0)
  %refused = call i32 @llvm.wasm.memory.grow.i32(i32 0, i32 70000)
  %before = sub i32 %old, %start
  %after = sub i32 %new, %start
  %scale = sitofp i32 %count to double
  %real = fmul double %scale, -2147483648.5
  %whole = call i32 @llvm.wasm.trunc.signed.i32.f64(double %real)
  %pair = call { i32, i64 } @count(i32 1000000, i64 0)
  %sum = extractvalue { i32, i64 } %pair, 1
  %low = trunc i64 %sum to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %before, i32 %after, i32 %refused, i32 %whole, i32 %low)
  ret i32 0
}

!wasm.custom_sections = !{!0, !1}
!0 = !{!"notes", !"one\00"}
!1 = !{!"notes", !"two"}
"#;

#[test]
fn wasm_memory_conversions_tail_calls_and_sections() -> Result<()> {
    let build = Build::new("wasm-extras", Target::Wasm32)?;
    let ir = build.write("extras.ll", WASM_IR)?;
    for args in [&["-O0"][..], &["-O2"], &["--wasm-abi", "multivalue"]] {
        let program = build.link(&[build.varloc(&ir, &[args, &["--verify"]].concat())?], &[])?;
        assert_eq!(build.run(&program)?, "0 3 -1 -2147483648 2000000\n");
        let out_of_range = build.runner(&program, &["twice as far"])?;
        assert!(build.try_step(&out_of_range)?.stderr.contains("unreachable"));

        let bytes = fs::read(&program)?;
        let section = |name: &str| {
            Parser::new(0).parse_all(&bytes).find_map(|payload| match payload {
                Ok(Payload::CustomSection(custom)) if custom.name() == name => Some(custom.data()),
                _ => None,
            })
        };
        assert_eq!(section("notes"), Some(&b"one\0two"[..]));
        assert!(
            section("target_features")
                .is_some_and(|list| list.windows(9).any(|it| it == b"tail-call"))
        );
    }
    Ok(())
}
