//! Debug records and their expressions.

use varloc_mir::ir::Architecture::Wasm32;
use varloc_mir::ir::{Immediate, RecordKind};
use varloc_mir::pass::Options;
use varloc_mir::wasm::Wasm;
use varloc_source::{Operation, Yield};

use crate::prepared;

/// The variables are `!5`, an `int`; `!6`, an `unsigned`; and `!7`, 64 bits in a struct. `!9` is a
/// site, and `!10` to `!12` are the ids of stores.
const METADATA: &str = "
    declare void @use(ptr)
    declare void @fill(ptr writeonly initializes((0, 4)))
    declare void @ignore(ptr readnone)
    declare void @other()
    declare void @llvm.dbg.value(metadata, metadata, metadata)
    !0 = distinct !DISubprogram(name: \"f\", spFlags: DISPFlagDefinition)
    !1 = !DIBasicType(name: \"int\", size: 32, encoding: DW_ATE_signed)
    !2 = !DIBasicType(name: \"unsigned\", size: 32, encoding: DW_ATE_unsigned)
    !3 = !DICompositeType(tag: DW_TAG_structure_type, size: 64)
    !5 = !DILocalVariable(name: \"i\", scope: !0, type: !1)
    !6 = !DILocalVariable(name: \"u\", scope: !0, type: !2)
    !7 = !DILocalVariable(name: \"s\", scope: !0, type: !3)
    !9 = !DILocation(line: 1, scope: !0)
    !10 = distinct !DIAssignID()
    !11 = distinct !DIAssignID()
    !12 = distinct !DIAssignID()";

/// Each record of a function with this code, as `block.instruction: fragment = description`.
pub fn records(code: &str) -> Vec<String> {
    let header = "define void @f(i32 %a, i32 %b, i8 %c, i1 %t, ptr %p) !dbg !0";
    records_of(&format!("{header} {{\n{code}\nret void\n}}{METADATA}"))
}

/// The same for the first function of a file, which has the same parameters.
pub fn records_of(text: &str) -> Vec<String> {
    let function = prepared::<Wasm>(text, Wasm32, &Options::default());
    let mut shown = Vec::new();
    let operand = |value| match function.values.as_immediate(value) {
        Some(Immediate::Bits(bits)) => bits.to_string(),
        Some(Immediate::Slot { offset, .. }) => format!("slot+{offset}"),
        _ => ["a", "b", "c", "t", "p"].get(value.as_u32() as usize).unwrap_or(&"value").to_string(),
    };
    for (number, &block) in function.layout.iter().enumerate() {
        for (index, record) in function.blocks[block].placed_records() {
            let assignment = record.assignment().unwrap();
            let mut words = vec![format!("{number}.{index}:")];
            words.extend(matches!(record.kind, RecordKind::Declare(_)).then(|| "always".into()));
            words.extend(assignment.fragment.map(|part| format!("{}+{}", part.offset, part.size)));
            let Some(known) = &assignment.description else {
                shown.push(words.join(" ") + " lost");
                continue;
            };
            words.push(if known.expression.yields() == Yield::Value { "=" } else { "at" }.into());
            words.extend(known.expression.operations().iter().map(|operation| match *operation {
                Operation::Operand(index) => operand(known.operands[usize::from(index)]),
                Operation::Constant { bits, value } => format!("{value}u{bits}"),
                Operation::Binary(op) => format!("{op:?}"),
                Operation::Compare(relation) => format!("{relation:?}"),
                other => format!("{other:?}"),
            }));
            shown.push(words.join(" "));
        }
    }
    shown
}

/// The description that one `#dbg_value` gives. `operators` lack their `DW_OP_`.
fn value(location: &str, variable: u32, operators: &str) -> String {
    let spell = |word: &str| match word {
        "signed" | "unsigned" => format!("DW_ATE_{word}"),
        _ if word.parse::<u64>().is_ok() => word.into(),
        _ => format!("DW_OP_{word}"),
    };
    let operators = operators.split_whitespace().map(spell).collect::<Vec<_>>().join(", ");
    let all =
        records(&format!("#dbg_value({location}, !{variable}, !DIExpression({operators}), !9)"));
    all.iter().map(|record| &record["0.0: ".len()..]).collect::<Vec<_>>().join("; ")
}

const MINUS_TWO: u64 = -2i64 as u64;

#[test]
fn constants_take_the_width_of_what_they_meet() {
    let widened = "LLVM_convert 8 signed LLVM_convert 32 signed stack_value";
    assert_eq!(
        value("i8 %c", 5, &format!("constu {MINUS_TWO} div {widened}")),
        "= c 254u8 SDiv SignExtend(32)"
    );
    assert_eq!(
        value("i32 %a", 5, "plus_uconst 4 not stack_value"),
        "= a 4u32 Add 4294967295u32 Xor"
    );
    assert_eq!(value("i32 %a", 5, "constu 32 shl stack_value"), "lost");
    assert_eq!(value("i32 fptosi (float 1.0 to i32)", 5, ""), "lost");
    assert_eq!(value("i32 %a", 5, "dup plus stack_value"), "lost");
}

#[test]
fn widths_must_agree() {
    let sum = "LLVM_arg 0 LLVM_arg 1 plus stack_value";
    assert_eq!(value("!DIArgList(i32 %a, i32 %b)", 5, sum), "= a b Add");
    assert_eq!(value("!DIArgList(i32 %a, i8 %c)", 5, sum), "lost");
    assert_eq!(value("!DIArgList(i32 %a, i32 poison)", 5, sum), "lost");
    let from_16 = "LLVM_convert 16 unsigned LLVM_convert 32 unsigned stack_value";
    assert_eq!(value("i32 %a", 5, from_16), "= a Truncate(16) ZeroExtend(32)");
    assert_eq!(value("i8 %c", 5, from_16), "lost");
}

#[test]
fn a_narrow_value_serves_only_where_its_upper_bits_are_certain() {
    assert_eq!(value("i8 %c", 5, ""), "lost");
    assert_eq!(value("i8 %c", 6, ""), "= c");
    assert_eq!(value("i1 %t", 5, ""), "= t");
    assert_eq!(value("i8 %c", 6, "constu 1 minus stack_value"), "lost");
}

#[test]
fn an_ordered_comparison_needs_a_constant_to_tell_its_sign() {
    assert_eq!(
        value("i32 %a", 5, &format!("consts {MINUS_TWO} lt stack_value")),
        "= a 4294967294u32 Slt"
    );
    assert_eq!(
        value("i32 %a", 5, &format!("constu {MINUS_TWO} lt stack_value")),
        "= a 4294967294u32 Ult"
    );
    let both = "!DIArgList(i32 %a, i32 %b)";
    assert_eq!(value(both, 5, "LLVM_arg 0 LLVM_arg 1 lt stack_value"), "lost");
    assert_eq!(value(both, 5, "LLVM_arg 0 LLVM_arg 1 ne stack_value"), "= a b Ne");
}

#[test]
fn memory_and_values_are_told_apart() {
    assert_eq!(value("ptr %p", 7, "plus_uconst 8 deref"), "at p 8u32 Add");
    assert_eq!(value("ptr %p", 5, "deref stack_value"), "= p Load(32)");
    assert_eq!(value("ptr %p", 7, "deref stack_value"), "lost");
    assert_eq!(value("ptr %p", 5, "plus_uconst 8"), "lost");
    assert_eq!(
        records("#dbg_declare(ptr %p, !7, !DIExpression(DW_OP_deref), !9)"),
        ["0.0: always at p Load(32)"]
    );
    assert_eq!(
        value("i32 %a", 5, "LLVM_extract_bits_sext 4 3"),
        "= a 4u32 LShr Truncate(3) SignExtend(32)"
    );
}

#[test]
fn vectors_and_aggregates_become_fragments() {
    assert_eq!(value("<2 x i32> <i32 1, i32 poison>", 7, ""), "0+32 = 1; 32+32 lost");
    assert_eq!(
        value("{ i8, i16 } { i8 1, i16 2 }", 7, "LLVM_fragment 32 32"),
        "32+8 = 1; 40+8 lost; 48+16 = 2"
    );
    assert_eq!(value("<2 x i32> zeroinitializer", 7, "plus_uconst 1 stack_value"), "lost");
    assert_eq!(value("i32 %a", 5, "LLVM_fragment 0 32"), "= a");
    assert_eq!(value("i32 %a", 5, "LLVM_fragment 16 32"), "lost");
}

#[test]
fn a_value_is_named_only_where_it_exists() {
    let record = "#dbg_value(i32 %x, !5, !DIExpression(), !9)";
    let code = format!(
        "{record}\nbr i1 %t, label %l, label %j\nl:\n{record}\n%x = add i32 %a, 1\n{record}\nbr label %j\nj:\n{record}"
    );
    assert_eq!(records(&code), ["0.0: lost", "1.0: lost", "1.1: = value", "2.0: lost"]);
}

#[test]
fn a_call_of_the_old_intrinsic_is_a_record() {
    let call = "call void @llvm.dbg.value(metadata i32 %a, metadata !5, metadata !DIExpression()), !dbg !9";
    assert_eq!(records(&format!("call void @other()\n{call}")), ["0.1: = a"]);
}

#[test]
fn a_value_wider_than_its_fragment_describes_only_the_first() {
    assert_eq!(value("i64 393214", 7, "LLVM_fragment 0 16"), "0+16 = 393214");
    assert_eq!(value("i64 393214", 7, "LLVM_fragment 16 8"), "16+8 lost");
    assert_eq!(value("i8 5", 7, "LLVM_fragment 16 8"), "16+8 = 5");
}
