//! Each error names its kind, its place and its cause.

use varloc_llvm::ErrorKind::{self, Limit, Malformed, Unsupported};
use varloc_mir::ir::Architecture::{Aarch64, Wasm32};

use crate::try_read;

/// `marked` has a `^` just before the place of the error.
#[track_caller]
fn check(marked: &str, kind: ErrorKind, cause: &str) {
    let error = try_read(marked.replace('^', "").as_bytes(), Some(Wasm32)).expect_err(marked);
    let (line, before) = (1..).zip(marked[..marked.find('^').unwrap()].split('\n')).last().unwrap();
    assert!(error.message.contains(cause), "{error}");
    let column = before.chars().count() as u32 + 1;
    assert_eq!((error.kind, error.line, error.column), (kind, line, column), "{error}");
}

#[track_caller]
fn check_body(marked: &str, kind: ErrorKind, cause: &str) {
    check(&format!("define i32 @f(i32 %a, i1 %c, ptr %p) {{\n{marked}\n}}"), kind, cause);
}

#[test]
fn other_kinds_of_file() {
    let bitcode = try_read(b"BC\xc0\xde\x35\x14", None).unwrap_err();
    assert!(bitcode.message.contains("truncated"), "{bitcode}");
    check("^#include <stdio.h>\nint main() {}", Malformed, "clang -S -emit-llvm");
    check("\n^int main() {}", Malformed, "not LLVM IR");
    check("^", Malformed, "empty");
}

#[test]
fn targets() {
    check("target triple = ^\"x86_64-pc-linux-gnu\"", Unsupported, "x86_64-pc-linux-gnu");
    check("target triple = ^\"aarch64-linux-gnu\"", Malformed, "not the target asked for");
    check("target datalayout = ^\"e-p:64:64\"", Unsupported, "data layout");
    assert!(try_read(b"@x = global i8 0", None).unwrap_err().message.contains("--target"));
    assert!(try_read(b"target triple = \"arm64-apple-macosx\"", Some(Aarch64)).is_err());
}

#[test]
fn an_error_prints_its_place_and_function() {
    let text = "define void @\"größe\"() {\n  %\"ä\" = frob i32 1\n}";
    let error = try_read(text.as_bytes(), Some(Wasm32)).unwrap_err();
    assert_eq!(error.to_string(), "2:10: unknown instruction `frob` (in function `größe`)");
}

#[test]
fn truncated_files() {
    check("define void @f() ^{\n  ret void\n", Malformed, "truncated");
    check("define void @f() ^#3 {\n  ret void\n}", Malformed, "`#3` is not defined");
    check("!0 = !{!1}\n!1 = !{^!2}", Malformed, "`!2` is not defined");
    check_body("call void ^@g()", Malformed, "`@g` is not declared");
    check_body("br label ^%next", Malformed, "`%next` is not defined");
}

#[test]
fn type_errors() {
    check_body("%x = add i64 ^%a, 1", Malformed, "expected `i64`, found `i32`");
    check_body("%x = fadd ^i32 %a, %a", Malformed, "expected a floating-point number");
    check_body("%x = load i32, ^i32 %a", Malformed, "expected `ptr`");
    check_body("^%x = zext i32 %a to i8", Malformed, "cannot turn `i32` into `i8`");
    check_body("ret ^i64 0", Malformed, "expected `i32`");
    check_body("%x = getelementptr {i8}, ptr %p, i32 0, ^i32 1", Malformed, "no such field");
    check("@x = global [2 x i8] ^[i8 1]", Malformed, "2 elements");
    check("@x = global float ^0.1", Malformed, "floating-point number of this type");
}

#[test]
fn broken_ssa() {
    let diamond = "br i1 %c, label %l, label %j\nl:\n%x = add i32 %a, 1\nbr label %j\nj:";
    check_body(&format!("{diamond}\nret i32 ^%x"), Malformed, "`%x` is not defined on every path");
    check_body(
        &format!("{diamond}\n^%y = phi i32 [%x, %l]\nret i32 %y"),
        Malformed,
        "lacks a value",
    );
    check_body(
        &format!("{diamond}\n%y = phi i32 [0, ^%j]\nret i32 %y"),
        Malformed,
        "does not branch",
    );
    check_body("%x = add i32 ^%x, 0\nret i32 %x", Malformed, "every path");
    check_body("%x = add i32 1, 1\n^%x = add i32 1, 2", Malformed, "defined twice");
    check_body("e:\nbr label ^%e", Malformed, "entry block");
    check_body("%x = add i32 1, 1\n^b:\nret i32 0", Malformed, "no terminator");
    check_body(
        "^switch i32 %a, label %b [i32 1, label %b i32 1, label %b]",
        Malformed,
        "different",
    );
}

#[test]
fn a_phi_has_one_value_for_each_predecessor() {
    let twice = "br i1 %c, label %j, label %j\nj:\n%y = phi i32";
    check_body(
        &format!("{twice} [1, %0], [2, ^%0]\nret i32 %y"),
        Malformed,
        "`%0` gives this `phi` two",
    );
    let repeated = format!("define i32 @f(i1 %c) {{\n{twice} [1, %0], [1, %0]\nret i32 %y\n}}");
    assert!(try_read(repeated.as_bytes(), Some(Wasm32)).is_ok());
    check_body(
        "br label %j\nj:\n%x = add i32 1, 1\n^%y = phi i32 [1, %0]",
        Malformed,
        "start of a block",
    );
    check_body("br label %j\nj:\n%y = phi i32 [^%p, %0]\nret i32 %y", Malformed, "found `ptr`");
}

#[test]
fn an_invoke_has_a_result_only_where_it_returns() {
    let function = |normal: &str, pad: &str| {
        format!(
            "define i32 @f() personality ptr @f {{
               %x = invoke i32 @f() to label %a unwind label %b
             a:\n{normal}
             b:\n%p = landingpad {{ ptr, i32 }} cleanup\n{pad}\n}}"
        )
    };
    check(&function("ret i32 %x", "ret i32 ^%x"), Malformed, "every path");
    check(&function("ret i32 ^%x", "br label %a"), Malformed, "every path");
    let joined = function("%y = phi i32 [%x, %0], [0, %b]\nret i32 %y", "br label %a");
    assert!(try_read(joined.as_bytes(), Some(Aarch64)).is_ok());
}

#[test]
fn the_address_of_a_block_needs_the_block() {
    let function = "define void @f() {\ne:\nbr label %a\na:\nret void\n}";
    check(
        &format!("@x = global ptr blockaddress(^@f, %b)\n{function}"),
        Malformed,
        "no block `%b`",
    );
    check(&format!("@x = global ptr ^blockaddress(@f, %e)\n{function}"), Malformed, "the entry");
    check("@x = global ptr blockaddress(^@x, %a)", Malformed, "no block `%a`");
}

#[test]
fn an_unsupported_instruction_has_its_line_in_the_source() {
    let message = |instruction: &str| {
        let text = format!(
            "declare void @llvm.x.y()
             define void @f(ptr %p) !dbg !0 {{\n{instruction}, !dbg !1\nret void\n}}
             !0 = distinct !DISubprogram(name: \"f\", file: !2, spFlags: DISPFlagDefinition)
             !1 = !DILocation(line: 12, scope: !0)
             !2 = !DIFile(filename: \"x.c\", directory: \"\")"
        );
        try_read(text.as_bytes(), Some(Wasm32)).unwrap_err().message
    };
    assert_eq!(message("call void @llvm.x.y()"), "the intrinsic `llvm.x.y` at x.c:12");
    assert_eq!(message("%x = load x86_fp80, ptr %p"), "the type `x86_fp80` at x.c:12");
    assert_eq!(message("%x = frob ptr %p"), "unknown instruction `frob`");
}

#[test]
fn embedded_bitcode_is_named_wherever_it_is_listed() {
    let list = "@llvm.compiler.used = appending global [1 x ptr] [ptr @llvm.embedded.module]";
    let module = "@llvm.embedded.module = private constant ^[2 x i8] c\"BC\"";
    check(&format!("{list}\n{module}"), Unsupported, "(clang's -fembed-bitcode)");
}

#[test]
fn cycles() {
    check("%a = type ^{ %b }\n%b = type { [1 x %a] }", Malformed, "contains itself");
    check("@a = alias i8, ^ptr @b\n@b = alias i8, ptr @a", Malformed, "leads to itself");
    check("!0 = ^!DILexicalBlock(scope: !0)", Malformed, "inside itself");
    check(
        "!0 = ^!DILocation(line: 1, scope: null, inlinedAt: !0)",
        Malformed,
        "inlined into itself",
    );
    check("!0 = ^!DIDerivedType(tag: DW_TAG_typedef, baseType: !0)", Malformed, "contains itself");
}

#[test]
fn unsupported_constructs() {
    check_body("^callbr void @f() to label %b []\nb:\nunreachable", Unsupported, "`callbr`");
    check_body("%x = load <^vscale x 4 x i32>, ptr %p", Unsupported, "scalable");
    check_body("^call void asm \"b $1\", \"\"()\nunreachable", Unsupported, "`b $1`");
    check_body("%x = load i8, ptr ^addrspace(2) null", Unsupported, "address spaces");
    check("declare ^swiftcc void @f()", Unsupported, "`swiftcc`");
    check("declare void @f(ptr ^inalloca(i32))", Unsupported, "`inalloca`");
    let call = "declare void @llvm.x.y()\ndefine void @f() {\ncall void ^@llvm.x.y()\nret void\n}";
    check(call, Unsupported, "the intrinsic `llvm.x.y`");
}

#[test]
fn exception_handling() {
    let check_pads = |personality: &str, body: &str, kind, cause: &str| {
        let head = format!("define void @f() personality ptr @{personality}");
        check(&format!("{head} {{\n{body}\n}}\ndeclare i32 @{personality}(...)"), kind, cause);
    };
    let invoke = "invoke void @f() to label %a unwind label %b\na:\nret void\nb:";
    let wasm = "__gxx_wasm_personality_v0";
    check_pads(wasm, &format!("^{invoke}\nret void"), Malformed, "no pad");
    let late = format!("{invoke}\ncall void @f()\n^%p = cleanuppad within none []\nunreachable");
    check_pads(wasm, &late, Malformed, "only phis");
    let two =
        format!("{invoke}\n^%s = catchswitch within none [label %a, label %a] unwind to caller");
    check_pads(wasm, &two, Unsupported, "several handlers");
    let windows = format!("{invoke}\n^%p = cleanuppad within none []\nunreachable");
    check_pads("__CxxFrameHandler3", &windows, Unsupported, wasm);
    check_body(
        "br label %b\nb:\n^%x = landingpad { ptr, i32 } cleanup\nunreachable",
        Malformed,
        "`personality`",
    );
    check_body("call void @f() ^[ \"deopt\"() ]\nunreachable", Unsupported, "bundles");
}

#[test]
fn limits() {
    check("@x = global ^i9999 0", Limit, "9999 bits");
    check("@x = global ^<2 x i2049> zeroinitializer", Limit, "a lane of 2049 bits");
    check("@x = global ^<99999 x i8> zeroinitializer", Limit, "99999 lanes");
    check("@x = global ^[99999999999 x i8] zeroinitializer", Limit, "4 GiB");
    check("@x = global ^[9999999999 x [9999999999 x i8]] zeroinitializer", Limit, "2^60");
    check("@x = global {[999999999 x i8], i8} ^{[999999999 x i8] undef, i8 1}", Limit, "zeros");
    check("^!999999999 = !{}", Limit, "metadata number");
    check_body("%x = load ^[99999 x i8], ptr %p", Limit, "99999 scalars");
    check_body("^%x = alloca [9999999999 x i8]\nunreachable", Limit, "local variables");
    let attributes = "noundef ".repeat(1025);
    check(&format!("declare void @f(i8 ^{attributes})"), Limit, "1024 attributes");
    let (open, close) = ("{".repeat(201), "}".repeat(10_000));
    check(&format!("@x = global {open}^{}i8{close} undef", "{".repeat(9_799)), Limit, "nested");
    let sums = "add (i32 ".repeat(10_000);
    let text = format!("@x = global i32 {sums}0{}", ", i32 1)".repeat(10_000));
    assert_eq!(try_read(text.as_bytes(), Some(Wasm32)).unwrap_err().kind, Limit);
}
