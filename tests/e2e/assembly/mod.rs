//! Assembly in the source goes through clang's assembler. `fixtures/programs/assembly*.c` have its
//! operands and directives.

mod text;

use anyhow::Result;
use testkit::Target::{Aarch64, Wasm32};
use testkit::{Build, Command, Debugger, Output, Rust, project};

fn try_cc(build: &Build, args: &str) -> Result<Output> {
    build.try_step(&build.driver("cc")?.arg("--varloc-verify").args(args.split_whitespace()))
}

/// Requires success in silence, and gives the standard output.
#[track_caller]
fn cc(build: &Build, args: &str) -> Result<String> {
    let output = try_cc(build, args)?;
    assert_eq!(output.stderr, "", "{args}");
    output.success()
}

fn tool(build: &Build, line: &str) -> Result<String> {
    let mut words = line.split_whitespace();
    build.step(&Command::new(words.next().unwrap_or_default()).args(words).dir(build.dir()))
}

/// clang's own back end guesses too little for these, and fails.
#[test]
fn branches_tables_and_variables_allow_for_the_size_of_a_statement() -> Result<()> {
    let build = Build::new("assembly-sizes", Aarch64)?;
    let source = r#"#include <stdio.h>
        __attribute__((noinline)) long far(long n) {
            long before = n * 3;
            if (n & 4) __asm__ volatile(".rept 9000; add %0, %0, #1; .endr" : "+r"(n));
            switch (n & 7) {
            case 0: return 50;
            case 1: __asm__ volatile("b 1f; .space 300000; 1: .rept 2; neg %0, %0; .endr" : "+r"(n)); break;
            case 2: n ^= 9; break;
            case 3: n *= 9; break;
            case 4: n -= 9; break;
            }
            printf("%ld ", n);
            return n + before;
        }
        int main(void) { for (volatile long n = 4; n > 0; n--) far(n); }"#;
    build.write("x.c", source)?;
    cc(&build, "-O2 -g -static -fuse-ld=lld x.c")?;
    let program = build.dir().join("a.out");
    build.verify(&program)?;
    assert_eq!(build.run(&program)?, "8995 27 11 1 ");
    let commands = ["b x.c:12", "continue", "info locals", "bt"];
    let transcript = build.debug(Debugger::Gdb, &program, &commands)?;
    for expected in ["before = 12", "far (n=8995", "in main () at x.c:15"] {
        assert!(transcript.contains(expected), "{transcript}");
    }
    Ok(())
}

#[test]
fn the_assemblers_messages_name_the_source() -> Result<()> {
    let build = Build::new("assembly-messages", Aarch64)?;
    let in_function =
        |text| format!("void f(void) {{\n__asm__(\"nop\");\n__asm__(\"nop\\n{text}\");\n}}");
    let with_macro =
        format!("__asm__(\".macro wrong\\nnonsense\\n.endm\"); {}", in_function("wrong"));
    let place = "(in function `f`, at x.c:3)";
    for (source, start, end) in [
        (
            in_function("aese v0.16b, v1.16b"),
            "error: x.c: inline assembly `aese v0.16b, v1.16b`: ",
            place,
        ),
        (in_function(r#".warning \"beware\""#), "warning: inline assembly `.warning", place),
        (with_macro, "error: x.c: inline assembly `wrong`: unrecognized instruction", place),
        (
            r#"__asm__("nop\n.oops");"#.into(),
            "error: x.c: line 2 of the top-level assembly, `.oops`",
            "directive",
        ),
    ] {
        build.write("x.c", source)?;
        let Output { status, stderr, .. } = try_cc(&build, "-g -c x.c")?;
        assert!(stderr.starts_with(start) && stderr.trim_end().ends_with(end), "{stderr}");
        assert_eq!(status.success(), start.starts_with("warning"));
    }
    Ok(())
}

#[test]
fn the_assembler_runs_only_as_often_as_it_must() -> Result<()> {
    let build = Build::new("assembly-runs", Aarch64)?;
    for (text, runs) in
        [("", None), ("// words", None), ("nop", Some("1")), (".rept 3; nop; .endr", Some("2"))]
    {
        let calls = format!("call void asm sideeffect \"{text}\", \"\"()\n").repeat(5);
        let ir = build.write("x.ll", format!("define void @f() {{\n{calls}ret void\n}}"))?;
        let compile = Command::varloc("compile")?.arg(&ir).args(["--target=aarch64", "--stats"]);
        let statistics = build.try_step(&compile)?.messages()?;
        let row = statistics.lines().find(|row| row.contains("runs of the assembler"));
        let count = row.and_then(|row| row.split_whitespace().find(|it| it.parse::<u8>().is_ok()));
        assert_eq!(count, runs, "{text}");

        let Output { status, stderr, .. } =
            build.try_step(&compile.env("VARLOC_CLANG", "no-such-clang"))?;
        assert_eq!(status.success(), runs.is_none());
        assert_eq!(stderr.contains("cannot start no-such-clang"), runs.is_some(), "{stderr}");
    }
    Ok(())
}

#[test]
fn a_named_label_may_be_inlined_twice() -> Result<()> {
    let build = Build::new("assembly-labels", Aarch64)?;
    let source = r#"static inline __attribute__((always_inline)) long triangle(long n) {
            long sum = 0;
            __asm__("again: add %0, %0, %1; subs %1, %1, #1; b.gt again" : "+r"(sum), "+r"(n) : : "cc");
            return sum;
        }
        int main(void) { return triangle(3) + triangle(4) != 16; }"#;
    build.write("x.c", source)?;
    cc(&build, "-O2 -static -fuse-ld=lld x.c")?;
    assert_eq!(build.run(&build.dir().join("a.out"))?, "");
    Ok(())
}

/// clang takes such a function for one that calls nothing, and leaves its array below the pointer.
#[test]
fn on_wasm_a_statement_may_call_a_function_that_uses_the_stack() -> Result<()> {
    let build = Build::new("assembly-call", Wasm32)?;
    let source = r#"__attribute__((used)) void fill(void) { volatile int room[16]; for (int i = 0; i < 16; i++) room[i] = 9; }
        int main(void) {
            volatile int room[16];
            for (int i = 0; i < 16; i++) room[i] = 0;
            __asm__ volatile("call fill" : : : "memory");
            return room[15];
        }"#;
    build.write("x.c", source)?;
    cc(&build, "-O2 -g x.c")?;
    let program = build.dir().join("a.out");
    build.verify(&program)?;
    assert_eq!(build.run(&program)?, "");
    assert!(!tool(&build, "llvm-objdump-22 --headers a.out")?.contains("sizes"));
    Ok(())
}

/// The output is that of clang at `-O0`. Its optimised build loses an exception, and aborts.
#[test]
fn an_exception_may_come_out_of_a_statement() -> Result<()> {
    let build = Build::new("assembly-unwinding", Aarch64)?;
    for level in ["-O0", "-Og", "-O2"] {
        cc(
            &build,
            &format!(
                "{level} -g -c {} -o x.o",
                testkit::fixture("exceptions/assembly.cpp").display()
            ),
        )?;
        let program = build.link_cxx(&[build.dir().join("x.o")], &[])?;
        build.verify(&program)?;
        assert_eq!(
            build.run(&program)?,
            "~7 6003 -1 3 ~8 7021 odd 7 odd 7 ~9 8004 2 4 \n",
            "{level}"
        );
    }
    Ok(())
}

#[test]
fn directives_version_symbols_and_include_files() -> Result<()> {
    let build = Build::new("assembly-versions", Aarch64)?;
    std::fs::create_dir_all(build.dir().join("include"))?;
    build.write("include/versions.s", ".symver old, answer@V1\n.symver new, answer@@V2\n")?;
    build.write("x.map", "V1 { global: answer; local: *; }; V2 { global: answer; } V1;")?;
    let source = r#"int old(void) { return 1; } int new(void) { return 2; } __asm__(".include \"versions.s\"");"#;
    build.write("x.c", source)?;
    cc(&build, "-O2 -Iinclude -fPIC -shared -fuse-ld=lld -Wl,--version-script=x.map x.c -o x.so")?;
    let symbols = tool(&build, "llvm-nm-22 --dynamic --defined-only --format=just-symbols x.so")?;
    assert_eq!(symbols, "answer@@V2\nanswer@V1\n");
    Ok(())
}

/// It has no constraint of its own for a label, and passes the label's address.
#[test]
fn clang_14_writes_asm_goto_in_its_own_way() -> Result<()> {
    let build = Build::new("assembly-clang-14", Aarch64)?;
    let source = r#"int is_zero(int x) { __asm__ goto("cbz %w0, %l[yes]" : : "r"(x) : : yes); return 0; yes: return 1; }
        int main(void) { return !is_zero(0) || is_zero(5); }"#;
    build.write("x.c", source)?;
    build.step(&build.driver("cc")?.args(["-O2", "-c", "x.c"]).env("VARLOC_CLANG", "clang-14"))?;
    assert_eq!(build.run(&build.link(&[build.dir().join("x.o")], &[])?)?, "");
    Ok(())
}

#[test]
fn rust_has_global_assembly_naked_functions_symbols_and_labels() -> Result<()> {
    let build = Build::new("assembly-rust", Aarch64)?;
    build.copy_in(&testkit::fixture("projects/assembly"))?;
    let cargo = Rust::get()?.provide(Command::new(project::varloc()?).dir(build.dir()))?;
    let cargo = cargo.env("CARGO_TARGET_DIR", "out").args(["cargo", "build", "--release"]);
    let triple = Aarch64.rust_triple();
    build.step(&cargo.args(["--target", triple, "--varloc-verify"]))?;
    let program = build.dir().join(format!("out/varloc/{triple}/release/assembly"));
    assert_eq!(build.run(&program)?, "42 30 14 zero other\n");
    Ok(())
}

#[test]
fn names_that_an_assembler_would_misread_are_refused() -> Result<()> {
    let section = r#"__attribute__((section("a\",\"\",@\n.int32 1234\n#"))) int x = 1;"#;
    let symbol = r#"int y __asm__("a\n.word 1") = 1;"#;
    let import = r#"__attribute__((import_module("a:b/c"))) void g(void); void h(void) { g(); }"#;
    for (target, source, cause) in [
        (Wasm32, section, "the section `a"),
        (Aarch64, section, "the section `a"),
        (Aarch64, symbol, r"the symbol `a\n.word 1`"),
        (Wasm32, import, "the import `a:b/c`"),
    ] {
        let build = Build::new("assembly-names", target)?;
        build.write("x.c", format!("{source} void f(void) {{ __asm__(\"nop\"); }}"))?;
        let output = try_cc(&build, "-c x.c")?;
        assert!(!output.status.success() && output.stderr.contains(cause), "{}", output.stderr);
    }
    Ok(())
}

#[test]
fn a_processors_name_is_never_an_option_of_the_assembler() -> Result<()> {
    let build = Build::new("assembly-processor", Aarch64)?;
    let ir = r#"target triple = "aarch64-linux-gnu"
        define void @f() "target-cpu"="@flags" {
          call void asm sideeffect "nop", ""()
          ret void
        }"#;
    let error = build.varloc(&build.write("x.ll", ir)?, &[]).unwrap_err();
    assert!(format!("{error:#}").contains("`@flags` is no processor or feature"), "{error:#}");
    Ok(())
}

#[test]
fn a_statement_may_not_destroy_the_base_of_its_frame() -> Result<()> {
    let build = Build::new("assembly-base", Aarch64)?;
    let source = r#"void use(void *, void *);
        void f(int n) {
            _Alignas(64) char a[64], v[n];
            __asm__ volatile("mov x19, #0" ::: "x19");
            use(a, v);
        }"#;
    build.write("x.c", source)?;
    let errors = try_cc(&build, "-O2 -g -c x.c")?.stderr;
    assert!(errors.contains("destroys x19") && errors.contains("x.c:4"), "{errors}");
    Ok(())
}

#[test]
fn words_are_taken_for_what_they_are() -> Result<()> {
    let mnemonic = r#"static void pause(int n) { __asm__ volatile("yield: yield; subs %w0, %w0, 1; b.ne yield" : "+r"(n)); }
        void f(int n) { pause(n); pause(n); }"#;
    let features = r#"void f(void) { __asm__(".arch\tarmv8-a"); }
        void g(void) { __asm__("stadd w0, [x1]"); }"#;
    let operand = r#"void f1(void) {} void f(void) { __asm__("call %0" :: "i"(f1)); }"#;
    for (target, source, flags) in [
        (Aarch64, mnemonic, ""),
        (Aarch64, features, "-march=armv8.1-a+lse"),
        (Aarch64, r#"__asm__(".file 1 \"z.s\""); int x;"#, "-g -save-temps"),
        (Wasm32, operand, "-g -gsplit-dwarf -save-temps"),
    ] {
        let build = Build::new("assembly-words", target)?;
        build.write("x.c", source)?;
        cc(&build, &format!("-O2 -c x.c {flags}"))?;
    }
    Ok(())
}
