//! In optimised IR, memory is shown only while it can be trusted.

use crate::records::records_of;

/// The records of `code`, in which `%p` points to a parameter and `%q` to its second half.
///
/// `!20` is that parameter, and `!21` the same as a constant. The locals are `!22` and `!23`, pairs
/// of integers; `!24`, an array of two; `!25`, a pointer to a pair; and `!26`, an integer. `!27` is a
/// pair that is a parameter of an inlined function. `declare N` allocates `%x` for variable `!N`.
fn records_in(attributes: &str, is_optimised: bool, code: &str) -> Vec<String> {
    let expand = |line: &str| match line.trim().split([' ', ',']).collect::<Vec<_>>()[..] {
        ["declare", variable] => {
            format!("%x = alloca [8 x i8]\n#dbg_declare(ptr %x, !{variable}, !DIExpression(), !9)")
        }
        [name @ ("use" | "other" | "inspect" | "make"), ..] => {
            let argument = if name == "other" { "" } else { "ptr %x" };
            format!("call void @{name}({argument}){}", line.trim().trim_start_matches(name))
        }
        _ => line.to_owned(),
    };
    records_of(&format!(
        r#"define void @f(i32 %a, i32 %b, i8 %c, i1 %t, ptr byval(i64) %p) {attributes} !dbg !0 {{
           %q = getelementptr i8, ptr %p, i32 4
           {}
           ret void
         }}
         @constant = constant i64 1
         declare void @use(ptr)
         declare void @inspect(ptr readonly captures(none))
         declare void @make(ptr writeonly captures(none))
         declare void @consume(ptr dead_on_return captures(none))
         declare void @other()
         declare void @pure() memory(argmem: readwrite, inaccessiblemem: read)
         declare i32 @memcmp(ptr captures(none), ptr, i32) memory(argmem: read)
         declare void @llvm.fake.use(...)
         declare void @llvm.lifetime.end(ptr)
         !0 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition, unit: !1)
         !1 = distinct !DICompileUnit(language: DW_LANG_C11, isOptimized: {is_optimised})
         !2 = !DICompositeType(tag: DW_TAG_structure_type, size: 64)
         !3 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !2)
         !4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
         !5 = !DICompositeType(tag: DW_TAG_array_type, baseType: !4, size: 64)
         !6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !2, size: 32)
         !7 = distinct !DISubprogram(name: "g", spFlags: DISPFlagDefinition, unit: !1)
         !8 = !DILocation(line: 50, scope: !7, inlinedAt: !10)
         !9 = !DILocation(line: 1, scope: !0)
         !10 = distinct !DILocation(line: 3, scope: !0)
         !11 = distinct !DIAssignID()
         !12 = distinct !DIAssignID()
         !13 = !{{}}
         !14 = distinct !DILexicalBlock(scope: !0, line: 1)
         !28 = !DILocalVariable(name: "inner", scope: !14, line: 1, type: !2)
         !20 = !DILocalVariable(name: "s", arg: 5, scope: !0, type: !2)
         !21 = !DILocalVariable(name: "s", arg: 5, scope: !0, type: !3)
         !22 = !DILocalVariable(name: "x", scope: !0, line: 1, type: !2)
         !23 = !DILocalVariable(name: "y", scope: !0, line: 2, type: !2)
         !24 = !DILocalVariable(name: "t", scope: !0, line: 1, type: !5)
         !25 = !DILocalVariable(name: "p", scope: !0, line: 1, type: !6)
         !26 = !DILocalVariable(name: "n", scope: !0, line: 1, type: !4)
         !27 = !DILocalVariable(name: "z", arg: 1, scope: !7, line: 50, type: !2)"#,
        code.split(';').map(expand).collect::<Vec<_>>().join("\n")
    ))
}

fn records(code: &str) -> Vec<String> {
    records_in("", true, code)
}

const PARAMETER: &str = "#dbg_declare(ptr %p, !20, !DIExpression(), !9)";
const LOADS: &str = "%x = load i32, ptr %p; %y = load i32, ptr %q";

#[test]
fn a_member_is_lost_after_its_last_load() {
    let expected = ["0.1: always at p", "0.2: lost", "0.2: 32+32 at p 4u32 Add", "0.3: lost"];
    assert_eq!(records(&format!("{PARAMETER}; {LOADS}")), expected);
}

#[test]
fn a_member_that_will_be_overwritten_is_lost_until_then() {
    let code = "store i32 %a, ptr %q, !dbg !9; call void @use(ptr %p)";
    let expected = ["0.1: lost", "0.1: 0+32 at p 0u32 Add", "0.2: at p", "0.3: lost"];
    assert_eq!(records(&format!("{PARAMETER}; {code}")), expected);
}

#[test]
fn a_path_that_reads_nothing_loses_it_at_once() {
    let code = "br i1 %t, label %b1, label %b2; b1:; call void @use(ptr %p); ret void; b2:";
    assert_eq!(
        records(&format!("{PARAMETER}; {code}")),
        ["0.1: always at p", "1.1: lost", "2.0: lost"]
    );
}

#[test]
fn no_store_is_missing_from_a_constant_or_from_code_for_debugging() {
    let (kept, code) = (["0.1: always at p"], format!("{PARAMETER}; {LOADS}"));
    assert_eq!(records(&format!("{PARAMETER}; call void (...) @llvm.fake.use(i32 %a)")), kept);
    assert_eq!(records(&code.replace("!20", "!21")), kept);
    assert_eq!(records_in("", false, &code), kept);
    assert_eq!(records_in("noinline optnone", true, &code), kept);
}

#[test]
fn a_variable_that_could_have_left_memory_shows_that_the_optimiser_has_not_run() {
    assert_eq!(records("declare 22; store i64 1, ptr %x; other"), ["0.1: always at slot+0"]);
}

#[test]
fn a_later_call_reads_only_what_has_escaped_to_it() {
    let lost_at = |code| records(&format!("declare 22; {code}; other")).pop().unwrap();
    assert_eq!(lost_at("inspect"), "0.2: lost");
    assert_eq!(lost_at("use"), "0.3: lost");
    assert_eq!(lost_at("store ptr %x, ptr %p"), "0.3: lost");
    assert_eq!(lost_at("use; call void @llvm.lifetime.end(ptr %x)"), "0.2: lost");

    let lost_at = |call| records(&format!("declare 22; use; {call}")).pop().unwrap();
    assert_eq!(lost_at("call void @pure()"), "0.2: lost");
    assert_eq!(lost_at("tail call void @other()"), "0.2: lost");
    assert_eq!(lost_at("other, !noalias !13"), "0.2: lost");
}

#[test]
fn a_library_function_reads_only_as_far_as_it_is_told() {
    let shown = records("declare 22; %r = call i32 @memcmp(ptr %x, ptr %p, i32 4)");
    assert_eq!(shown, ["0.0: lost", "0.0: 0+32 at slot+0 0u32 Add", "0.2: lost"]);
}

#[test]
fn a_callee_that_owns_the_memory_ends_it_as_it_starts() {
    let shown = records("declare 22; other; call void @consume(ptr %x)");
    assert_eq!(shown, ["0.0: at slot+0", "0.2: lost"]);
}

#[test]
fn a_result_that_replaces_a_value_may_come_early() {
    let first = ["0.0: lost", "0.2: at slot+0", "0.4: lost"];
    assert_eq!(records("declare 22; make, !dbg !9; other; inspect"), first);
    let after_a_deleted_store = ["0.0: lost", "0.3: at slot+0", "0.4: lost"];
    assert_eq!(records("declare 22; make, !dbg !10; inspect; inspect"), after_a_deleted_store);
    let second =
        records("declare 22; make, !dbg !9; inspect; make, !dbg !9; other; inspect; inspect");
    assert_eq!(second[2..], ["0.3: lost", "0.6: at slot+0", "0.7: lost"]);
}

/// `!28` is in a block that starts after its initialiser, as in Rust.
#[test]
fn a_variable_of_a_loops_body_replaces_no_value() {
    let round = "br label %loop; loop:; make, !dbg !9; other; inspect; br i1 %t, label %loop, label %end; end:";
    let shown = |variable| records(&format!("declare {variable}; {round}"));
    assert_eq!(shown(28), ["0.0: lost", "1.1: at slot+0", "1.3: lost"]);
    assert_eq!(shown(22), ["0.0: lost"]);
}

#[test]
fn an_index_counts_from_where_it_is_known() {
    let element = "%i = load i32, ptr %p; other; %e = getelementptr i32, ptr %x, i32 %i";
    let shown = |code| records(&format!("declare 24; {element}; {code}"));
    assert_eq!(shown("%v = load i32, ptr %e"), ["0.0: at slot+0", "0.2: lost"]);
    assert_eq!(shown("%v = load i16, ptr %e"), ["0.0: lost"]);
    let written = ["0.0: at slot+0", "0.2: lost", "0.6: at slot+0", "0.7: lost"];
    assert_eq!(shown("store i32 1, ptr %e; inspect"), written);
}

#[test]
fn an_inlined_function_that_changes_its_parameter_spoils_the_callers_variable() {
    let code = "declare 22; make, !dbg !9; #dbg_declare(ptr %x, !27, !DIExpression(), !8);
                store i64 1, ptr %x, !dbg !8; inspect, !dbg !8";
    // The caller's variable is never shown: its value is not read before it is overwritten.
    assert_eq!(records(code), ["0.0: lost", "0.2: lost", "0.3: at slot+0", "0.4: lost"]);
}

#[test]
fn a_local_in_the_slot_of_an_earlier_one_is_never_shown() {
    let code = "declare 22; #dbg_declare(ptr %x, !23, !DIExpression(), !9); inspect";
    assert_eq!(records(code), ["0.0: at slot+0", "0.0: lost", "0.2: lost"]);
}

#[test]
fn only_a_constant_is_shown_in_a_global_constant() {
    let declare = |variable| {
        records(&format!("#dbg_declare(ptr @constant, {variable}, !DIExpression(), !9)"))
    };
    assert_eq!(declare("!22"), ["0.1: always lost"]);
    assert_eq!(declare("!21"), ["0.1: always at value"]);
}

const POINTER: &str = "#dbg_value(ptr %x, !25, !DIExpression(), !9)";

#[test]
fn a_pointer_is_shown_only_while_its_target_is() {
    let code = format!("%x = alloca i64; {POINTER}; other; make; inspect");
    assert_eq!(records(&code), ["0.1: lost", "0.3: = slot+0", "0.4: lost"]);
}

#[test]
fn a_pointer_is_not_restated_where_it_may_point_elsewhere() {
    let code = format!(
        "%x = alloca i64; #dbg_value(ptr null, !25, !DIExpression(), !9);
         br i1 %t, label %l, label %j; l:; {POINTER}; br label %j; j:; make; inspect"
    );
    assert_eq!(records(&code), ["0.1: = 0", "1.0: lost", "2.2: lost"]);
}

#[test]
fn a_marked_value_is_not_believed_if_a_pointer_could_have_changed_it() {
    let code = |pointer| {
        records(&format!(
            "%x = alloca i32; {pointer}; store i32 1, ptr %x, !DIAssignID !11;
             #dbg_assign(i32 1, !26, !DIExpression(), !11, ptr %x, !DIExpression(), !9); inspect;
             #dbg_assign(i32 %a, !26, !DIExpression(), !12, ptr %x, !DIExpression(), !9)"
        ))
    };
    assert_eq!(code("").last().unwrap(), "0.3: = a");
    assert!(!code(POINTER).iter().any(|record| record.ends_with("= a")));
}

#[test]
fn a_scalar_that_has_escaped_is_in_memory_or_nowhere() {
    let start = "%x = alloca i32; #dbg_value(i32 1, !26, !DIExpression(), !9); store i32 1, ptr %x";
    assert_eq!(records(&format!("{start}; store ptr %x, ptr %p; other")), ["0.1: lost"]);
    let address = "#dbg_value(ptr %x, !26, !DIExpression(DW_OP_deref), !9); use";
    let again = "#dbg_value(i32 2, !26, !DIExpression(), !9); store i32 2, ptr %x, !dbg !9; other";
    let shown = records(&format!("{start}; {address}; {again}"));
    assert_eq!(shown, ["0.1: lost", "0.2: at slot+0", "0.3: lost", "0.4: at slot+0", "0.5: lost"]);
}

#[test]
fn arithmetic_on_a_zero_is_not_believed() {
    let sum = |operand| {
        records(&format!(
            "#dbg_value(i32 {operand}, !26, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value), !9)"
        ))
    };
    assert_eq!(sum(0), ["0.1: lost"]);
    assert_eq!(sum(2), ["0.1: = 2 1u32 Add"]);
}

#[test]
fn what_exceeds_the_budget_is_never_shown() {
    const COUNT: usize = 2000;
    let declare = |n| {
        let variable = format!("!DILocalVariable(name: \"v{n}\", scope: !0, type: !2)");
        format!("%x{n} = alloca i64; #dbg_declare(ptr %x{n}, {variable}, !DIExpression(), !9);")
    };
    let pass = |n| format!("br label %b{n}; b{n}:; call void @use(ptr %x{n});");
    let shown = records(&(0..COUNT).map(declare).chain((0..COUNT).map(pass)).collect::<String>());
    let count = shown.iter().filter(|record| record.ends_with("at slot+0")).count();
    assert!((1..COUNT).contains(&count), "{count} are shown");
    assert!(!shown.iter().any(|record| record.contains("always")));
}
