//! WebAssembly's modules run, and debuggers read the right values from them.

use anyhow::{Context, Result};
use testkit::{Build, Command, Target, fixture, project};

#[test]
fn the_readme_makes_a_module_with_location_lists() -> Result<()> {
    let readme = std::fs::read_to_string(project::root().join("README.md"))?;
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -- "));
    let (arguments, _) = command.and_then(|line| line.split_once(" -o ")).context("no command")?;

    let build = Build::new("readme", Target::Wasm32)?;
    let compile = Command::new(project::varloc()?).args(arguments.split(' ')).dir(project::root());
    let module = build.make(compile, "collatz".as_ref(), "wasm")?;
    build.verify(&module)?;
    assert!(build.dwarfdump(&module, &["--debug-loc"])?.contains("DW_OP_WASM_location"));
    let run = Command::varloc_debug("run")?.arg(&module).args(["--invoke", "steps", "--", "27"]);
    assert_eq!(build.step(&run)?, "111\n");
    Ok(())
}

const AREA: &str = r#"#include <stdio.h>
struct box { int width, height; };
__attribute__((noinline)) void grow(struct box *box) { box->height += 4; }
__attribute__((noinline)) int area(int width) {
  struct box box = {width, 2};
  int margin = width * 3;
  grow(&box);
  printf("%d\n", margin);
  return box.width * box.height + margin + width;
}
volatile int seven = 7;
int main(void) { return area(seven) != 70; }
"#;

#[test]
fn lldb_reads_a_parameter_a_local_and_a_member_in_wasmtime() -> Result<()> {
    for (level, version) in [("-O0", "4"), ("-O2", "4"), ("-O2", "5")] {
        let build = Build::new(&format!("native-debug{level}-{version}"), Target::Wasm32)?;
        let ir = build.clang(&build.write("area.c", AREA)?, &[level])?;
        let object = build.varloc(&ir, &[level, "--dwarf-version", version])?;
        let program = build.link(&[object], &[])?;
        let commands = ["b area.c:8", "continue", "frame variable width margin box.height"];
        let transcript = build.debug_natively(&program, &commands)?;
        for expected in ["at area.c:8", "width = 7", "margin = 21", "box.height = 6"] {
            assert!(transcript.contains(expected), "no `{expected}` at {level} in\n{transcript}");
        }
    }
    Ok(())
}

#[test]
fn variables_on_the_operand_stack_are_read_in_a_caller() -> Result<()> {
    let build = Build::new("operand-stack", Target::Wasm32)?;
    let ir = build.clang(&fixture("serve/operands.c"), &["-O2"])?;
    let object = build.varloc(&ir, &["-O2"])?;
    let code = build.disassemble(&object)?;
    let main = code.split_once("main>:").context("no main")?.1;
    assert!(!main.contains("local."), "{main}");

    let program = build.link(&[object], &[])?;
    let shown =
        build.step(&Command::varloc_debug("watch")?.arg(program).args(["--break", "output"]))?;
    assert!(shown.contains("i = 41") && shown.contains("j = 42"), "{shown}");
    Ok(())
}

const RESULTS: &str = r#"
target triple = "wasm32-unknown-wasi"

define internal { i32, i64, i8 } @three(i32 %n) {
  %wide = sext i32 %n to i64
  %a = insertvalue { i32, i64, i8 } { i32 0, i64 0, i8 -3 }, i32 %n, 0
  %b = insertvalue { i32, i64, i8 } %a, i64 %wide, 1
  ret { i32, i64, i8 } %b
}

define internal i64 @combine(i32 %a, i64 %b) {
  %wide = zext i32 %a to i64
  %product = mul i64 %wide, %b
  ret i64 %product
}

define i64 @entry(i32 %n) {
  %all = call { i32, i64, i8 } @three(i32 %n)
  %a = extractvalue { i32, i64, i8 } %all, 0
  %b = extractvalue { i32, i64, i8 } %all, 1
  %c = extractvalue { i32, i64, i8 } %all, 2
  %square = call i64 @combine(i32 %a, i64 %b)
  %small = sext i8 %c to i64
  %sum = add i64 %square, %small
  ret i64 %sum
}
"#;

#[test]
fn several_results_arrive_under_both_abis() -> Result<()> {
    let build = Build::new("several-results", Target::Wasm32)?;
    let ir = build.write("results.ll", RESULTS)?;
    for (abi, level) in [("c", "-O2"), ("multivalue", "-O0"), ("multivalue", "-O2")] {
        let module =
            build.varloc(&ir, &["--emit", "module", "--wasm-abi", abi, level, "--verify"])?;
        let run = Command::varloc_debug("run")?.arg(module).args(["--invoke", "entry", "--", "9"]);
        assert_eq!(build.step(&run)?, "78\n", "{abi} {level}");
    }
    Ok(())
}

#[test]
fn a_function_that_the_linker_drops_leaves_valid_dwarf() -> Result<()> {
    let build = Build::new("dropped-function", Target::Wasm32)?;
    let unused =
        std::fs::read_to_string(fixture("example/collatz.c"))?.replace("export_name", "section");
    let source = build.write("dropped.c", unused + "int main(void) { return 0; }")?;
    for version in ["4", "5"] {
        let object =
            build.varloc(&build.clang(&source, &["-O2"])?, &["--dwarf-version", version])?;
        let program = build.link(&[object], &[])?;
        build.verify(&program)?;
        assert!(build.dwarfdump(&program, &["--name=steps"])?.contains("dead code"));
    }
    Ok(())
}
