//! A parameter in memory is shown only while it will still be read.

use crate::records::records_of;

/// The records of `code`, in which `%p` points to a parameter of this type and `%q` to its second half.
fn records(ty: &str, is_optimised: bool, code: &str) -> Vec<String> {
    records_of(&format!(
        "define void @f(i32 %a, i32 %b, i8 %c, i1 %t, ptr byval(i64) %p) !dbg !0 {{
           #dbg_declare(ptr %p, !4, !DIExpression(), !9)
           %q = getelementptr i8, ptr %p, i32 4
           {}
           ret void
         }}
         declare void @use(ptr)
         declare void @llvm.fake.use(...)
         !0 = distinct !DISubprogram(name: \"f\", spFlags: DISPFlagDefinition, unit: !1)
         !1 = distinct !DICompileUnit(language: DW_LANG_C11, isOptimized: {is_optimised})
         !2 = !DICompositeType(tag: DW_TAG_structure_type, size: 64)
         !3 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !2)
         !4 = !DILocalVariable(name: \"s\", arg: 5, scope: !0, type: {ty})
         !9 = !DILocation(line: 1, scope: !0)",
        code.replace(';', "\n")
    ))
}

const LOADS: &str = "%x = load i32, ptr %p; %y = load i32, ptr %q";

#[test]
fn a_member_is_lost_after_its_last_load() {
    let expected = ["0.0: at p", "0.2: lost", "0.2: 32+32 at p 4u32 Add", "0.3: lost"];
    assert_eq!(records("!2", true, LOADS), expected);
}

#[test]
fn a_member_that_will_be_overwritten_is_lost_until_then() {
    let shown = records("!2", true, "store i32 %a, ptr %q; call void @use(ptr %p)");
    assert_eq!(shown, ["0.0: lost", "0.0: 0+32 at p 0u32 Add", "0.2: at p", "0.3: lost"]);
}

#[test]
fn a_path_that_reads_nothing_loses_it_at_once() {
    let code = "br i1 %t, label %b1, label %b2; b1:; call void @use(ptr %p); ret void; b2:";
    assert_eq!(records("!2", true, code), ["0.0: at p", "1.1: lost", "2.0: lost"]);
}

#[test]
fn no_store_is_missing_from_a_constant_or_from_code_for_debugging() {
    assert_eq!(records("!2", true, "call void (...) @llvm.fake.use(i32 %a)"), ["0.0: always at p"]);
    assert_eq!(records("!3", true, LOADS), ["0.0: always at p"]);
    assert_eq!(records("!2", false, LOADS), ["0.0: always at p"]);
}
