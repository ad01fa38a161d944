//! IR that clang does not write, or that llc is no guide to, run against the answers it must give.

use anyhow::Result;
use testkit::{Build, Target, target_lines};

/// Links varloc's build of `ours` with llc's of `theirs`, and requires that `main` prints `expected`
/// through `@show`.
fn run(name: &str, targets: &[Target], ours: &str, theirs: &str, expected: &str) -> Result<()> {
    const DRIVER: &str = r#"#include <stdio.h>
void test(void);
void show(int value) { printf("%d ", value); }
int main(void) { test(); }
"#;
    for &target in targets {
        let build = Build::new(&format!("corner-{name}"), target)?;
        let driver = build.clang(&build.write("driver.c", DRIVER)?, &[])?;
        let heading = target_lines(&driver)?;
        let write =
            |name, ir| build.write(name, format!("{heading}\ndeclare void @show(i32)\n{ir}"));
        let ours = write("ours.ll", ours)?;
        let [driver, theirs] = [driver, write("theirs.ll", theirs)?].map(|ir| build.llc(&ir, &[]));
        let (driver, theirs) = (driver?, theirs?);
        for level in ["-O0", "-O2"] {
            let object = build.varloc(&ours, &[level, "--verify"])?;
            let program = build.link(&[&object, &theirs, &driver], &[])?;
            assert_eq!(build.run(&program)?.trim_end(), expected, "{target:?} at {level}");
        }
    }
    Ok(())
}

#[test]
fn a_division_waits_for_the_call_that_guards_it() -> Result<()> {
    let theirs = "
declare void @exit(i32)
declare i32 @divide(i32, i32)
define i32 @guard(i32 %divisor) {
  call void @show(i32 %divisor)
  call void @exit(i32 0)
  unreachable
}
define void @test() {
  call i32 @divide(i32 7, i32 0)
  ret void
}";
    for op in ["sdiv", "udiv", "srem", "urem"] {
        let ours = format!(
            "
declare i32 @guard(i32)
define i32 @divide(i32 %a, i32 %b) {{
  %checked = call i32 @guard(i32 %b)
  %quotient = {op} i32 %a, %b
  %result = sub i32 %quotient, %checked
  ret i32 %result
}}"
        );
        run(op, &[Target::Wasm32], &ours, theirs, "0")?;
    }
    Ok(())
}

#[test]
fn a_call_passes_arguments_as_its_callee_declares() -> Result<()> {
    let ours = "
@object = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8]
@wide = global i32 u0x1fe
declare void @take(ptr sret(i32), i8 signext, i8 zeroext, ptr byval([8 x i32]))
define void @test() {
  %result = alloca i32
  %wide = load i32, ptr @wide
  %byte = trunc i32 %wide to i8
  call void @take(ptr %result, i8 %byte, i8 %byte, ptr @object)
  %returned = load i32, ptr %result
  call void @show(i32 %returned)
  %first = load i32, ptr @object
  call void @show(i32 %first)
  ret void
}";
    let theirs = "
define void @take(ptr sret(i32) %result, i8 signext %a, i8 zeroext %b, ptr byval([8 x i32]) %copy) {
  %signed = sext i8 %a to i32
  call void @show(i32 %signed)
  %unsigned = zext i8 %b to i32
  call void @show(i32 %unsigned)
  %first = load i32, ptr %copy
  store i32 %first, ptr %result
  store volatile i32 99, ptr %copy
  ret void
}";
    run("declared", &Target::ALL, ours, theirs, "-2 254 1 1")
}

#[test]
fn a_narrow_argument_on_the_stack_has_junk_above_it() -> Result<()> {
    let ours = "
define void @take([8 x i64] %registers, i8 zeroext %a, i16 signext %b) {
  %unsigned = zext i8 %a to i32
  call void @show(i32 %unsigned)
  %signed = sext i16 %b to i32
  call void @show(i32 %signed)
  ret void
}";
    let theirs = "
declare void @take([8 x i64], i8 zeroext, i16 signext)
define void @dirty([8 x i64], i64, i64) noinline { ret void }
define void @test() {
  call void @dirty([8 x i64] zeroinitializer, i64 u0x5555555555, i64 u0x5555555555)
  call void @take([8 x i64] zeroinitializer, i8 zeroext 3, i16 signext -4)
  ret void
}";
    run("narrow", &Target::ALL, ours, theirs, "3 -4")
}

#[test]
fn an_empty_range_may_be_at_any_address() -> Result<()> {
    let ours = "
@length = global i32 0
define void @test() {
  %length = load i32, ptr @length
  %far = inttoptr i32 -16 to ptr
  call void @llvm.memset.p0.i32(ptr %far, i8 0, i32 %length, i1 false)
  call void @llvm.memcpy.p0.p0.i32(ptr @length, ptr %far, i32 %length, i1 false)
  call void @show(i32 1)
  ret void
}
declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)";
    run("empty-range", &[Target::Wasm32], ours, "", "1")
}

#[test]
fn a_constant_passes_through_several_pieces_of_assembly() -> Result<()> {
    let ours = r#"
define void @test() {
  %first = call i32 asm sideeffect "", "=r,0"(i32 5)
  %second = call i32 asm sideeffect "", "=r,0"(i32 %first)
  call void @show(i32 %second)
  ret void
}"#;
    run("assembly", &Target::ALL, ours, "", "5")
}

/// Each frozen value is passed in a register that last held something else, and must equal itself.
#[test]
fn a_frozen_undef_is_the_same_at_every_use() -> Result<()> {
    let theirs = "
define i32 @differ(i32 %a, i32 %b) {
  %differ = icmp ne i32 %a, %b
  %result = zext i1 %differ to i32
  ret i32 %result
}";
    let ours = "
declare i32 @differ(i32, i32)
define void @test() {
  br label %define
use:
  %later = freeze i32 %defined
  USES
define:
  %defined = extractvalue { i32 } undef, 0
  br label %single
single:
  %only = phi i32 [ undef, %define ]
  %through_phi = freeze i32 %only
  %same = or i32 %only, 0
  %chosen = select i1 true, i32 %same, i32 1
  %through_folds = freeze i32 %chosen
  br label %use
}";
    let compare = |name: &str| {
        format!(
            "call i32 @differ(i32 1, i32 2)
             %{name}.differs = call i32 @differ(i32 %{name}, i32 %{name})
             call void @show(i32 %{name}.differs)\n"
        )
    };
    let uses = ["later", "through_phi", "through_folds"].map(compare).concat() + "ret void";
    run("freeze", &Target::ALL, &ours.replace("USES", &uses), theirs, "0 0 0")
}
