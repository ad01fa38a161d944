//! Symbols, data and the source program.

use varloc_mir::ir::Architecture::{Aarch64, Wasm32};
use varloc_mir::ir::{Binding, Data, DataRelocation, Definition, Hook, Module, RelocationKind};
use varloc_source::{MemberKind, TypeKind};

use crate::{SAMPLE, print, read};

fn definition<'m>(module: &'m Module, name: &str) -> &'m Definition {
    &module.symbols[module.symbols.find(name).unwrap()].definition
}

fn data<'m>(module: &'m Module, name: &str) -> &'m Data {
    let Definition::Data(Some(data)) = definition(module, name) else {
        panic!("{name} is no data")
    };
    data
}

#[track_caller]
fn bytes(initialiser: &str) -> Vec<u8> {
    let (module, _) = read(&format!("@x = global {initialiser}"), Aarch64);
    let Data { bytes, size, .. } = data(&module, "x");
    bytes.iter().copied().chain(std::iter::repeat(0)).take(*size as usize).collect()
}

#[test]
fn initialisers_are_laid_out_with_their_padding() {
    assert_eq!(bytes("{ i8, i16, i8 } { i8 1, i16 -2, i8 3 }"), [1, 0, 0xfe, 0xff, 3, 0]);
    assert_eq!(bytes("<{ i8, i16 }> <{ i8 1, i16 2 }>"), [1, 2, 0]);
    assert_eq!(bytes("i24 -1"), [0xff, 0xff, 0xff, 0]);
    assert_eq!(bytes("i128 -18446744073709551617"), (-18446744073709551617i128).to_le_bytes());
    assert_eq!(bytes("[4 x i8] c\"\\\\\\0A\\22;\""), b"\\\n\";");
    assert_eq!(bytes("<3 x i3> <i3 1, i3 2, i3 7>"), [0b11_010_001, 1]);
    assert_eq!(bytes("<2 x i16> splat (i16 258)"), [2, 1, 2, 1]);
    assert_eq!(
        bytes("<2 x i16> bitcast (<4 x i8> <i8 1, i8 2, i8 3, i8 undef> to <2 x i16>)"),
        [1, 2, 3, 0]
    );
    assert_eq!(bytes("float -2.500000e-01"), (-0.25f32).to_le_bytes());
    assert_eq!(bytes("float 0x7FF4000000000000"), 0x7fa0_0000u32.to_le_bytes());
    assert_eq!(
        bytes("fp128 0xL00000000000000013FFF000000000000"),
        (0x3fffu128 << 112 | 1).to_le_bytes()
    );
}

#[test]
fn numbers_of_every_length_are_read() {
    for digits in ["18446744073709551615", "09090909090909090909"] {
        for number in (1..=digits.len()).map(|length| &digits[..length]) {
            assert_eq!(
                bytes(&format!("i64 {number}")),
                number.parse::<u64>().unwrap().to_le_bytes()
            );
        }
    }
}

#[test]
fn the_data_layout_says_how_wide_integers_are_aligned() {
    let size = |layout| {
        let text = format!("target datalayout = \"{layout}\"\n@x = global {{ i8, i128 }} undef");
        data(&read(&text, Wasm32).0, "x").size
    };
    assert_eq!([size("e-p:32:32-i64:64"), size("e-p:32:32-i64:64-i128:128")], [24, 32]);
}

#[test]
fn addresses_become_relocations() {
    let distance = "i64 ptrtoint (ptr @y to i64), i64 ptrtoint (ptr @x to i64)";
    let text = format!(
        "@y = external global [4 x i16]
         @x = constant {{ i16*, i32 }} {{ i16* getelementptr ([4 x i16], [4 x i16]* @y, i64 1, i64 -1),
                                          i32 trunc (i64 sub ({distance}) to i32) }}"
    );
    let (module, _) = read(&text, Aarch64);
    let symbol = module.symbols.find("y").unwrap();
    let expected = [
        DataRelocation { offset: 0, symbol, addend: 6, kind: RelocationKind::Pointer },
        DataRelocation { offset: 8, symbol, addend: 8, kind: RelocationKind::Distance },
    ];
    assert_eq!(data(&module, "x").relocations, expected);
}

#[test]
fn symbols_keep_their_linkage() {
    let (module, _) = read(SAMPLE, Aarch64);
    let symbol = |name| module.symbols.find(name).unwrap();
    let shared = &module.symbols[symbol("shared")];
    assert_eq!((shared.binding, shared.comdat.as_deref()), (Binding::Weak, Some("shared")));
    assert!(module.symbols[symbol("start")].is_near && !shared.is_near);
    assert_eq!(
        module.constructors,
        [Hook { function: symbol("start"), priority: 200, associated: None }]
    );
    assert_eq!(
        *definition(&module, "other"),
        Definition::Alias { target: symbol("origin"), offset: 0 }
    );
    assert_eq!(data(&module, "steps").bytes[..9], [1, 0, 0, 0, 0, 0, 0, 0, 2]);
}

#[test]
fn a_body_that_is_only_for_the_optimiser_is_a_declaration() {
    let text = "define available_externally void @\"\\01f\"() { ret void }
                declare void @g(...) #0
                attributes #0 = { \"no-prototype\" \"wasm-import-module\"=\"env\" }";
    let (module, functions) = read(text, Wasm32);
    assert!(functions.is_empty());
    assert!(matches!(definition(&module, "f"), Definition::Function(f) if !f.is_defined));
    let Definition::Function(g) = definition(&module, "g") else { panic!("g is no function") };
    assert_eq!((&g.signature, g.import_module.as_deref()), (&None, Some("env")));
}

#[test]
fn debug_metadata_becomes_the_source_program() {
    let (module, _) = read(SAMPLE, Aarch64);
    let source = &module.source;
    let names: Vec<_> = source.variables.values().map(|variable| &variable.name).collect();
    assert_eq!(names, ["p", "n"], "the order is that of `retainedNodes`");
    assert_eq!(source.files.values().next().unwrap().md5.unwrap()[..3], [0, 1, 2]);
    let origin = &source.globals[data(&module, "origin").holds[0].global];
    assert!(origin.unit.is_some());
    let TypeKind::Record(point) = &source.types[origin.ty.unwrap()].kind else {
        panic!("no record")
    };
    let members: Vec<_> =
        point.members.iter().map(|member| (member.kind, member.offset_in_bits)).collect();
    assert_eq!(members, [(MemberKind::Field, 0), (MemberKind::BitField { bits: 5 }, 32)]);
    let is_variadic =
        |kind: &TypeKind| matches!(kind, TypeKind::Function { is_variadic: true, .. });
    assert!(source.types.values().any(|ty| is_variadic(&ty.kind)));
}

#[test]
fn a_node_may_be_written_where_it_is_used() {
    let module = |call: &str, ty: &str, x: &str, site: &str| {
        format!(
            "; This !DILocation( is no node.
             define void @f(i32 %x) !dbg !0 {{
                 #dbg_value(i32 %x, {x}, !DIExpression(), !DILocation(line: 2, scope: !1, inlinedAt: {call}))
                 call void @f(i32 1), !dbg !DILocation(line: 3, scope: !1, inlinedAt: {call})
                 ret void, !dbg {site}
             }}
             !0 = distinct !DISubprogram(name: \"!DIFile(\", type: {ty}, spFlags: DISPFlagDefinition)
             !1 = distinct !DISubprogram(name: \"g\", spFlags: DISPFlagDefinition)"
        )
    };
    let in_place = [
        "!DILocation(line: 7, scope: !0)",
        "!DISubroutineType(types: !{!DIBasicType(name: \"int\", size: 32, encoding: DW_ATE_signed)})",
        "!DILocalVariable(name: \"x\", scope: !1)",
        "!DILocation(line: 8, column: 9, scope: !0)",
    ];
    let [call, ty, x, site] = in_place;
    let definitions: String =
        (2..).zip(in_place).map(|(number, node)| format!("\n!{number} = {node}")).collect();
    let [written_in_place, numbered] =
        [module(call, ty, x, site), module("!2", "!3", "!4", "!5") + &definitions].map(|text| {
            let (module, functions) = read(&text, Wasm32);
            let mut lines: Vec<_> = print(module, functions).lines().map(String::from).collect();
            lines.sort();
            lines.join("\n")
        });
    assert_eq!(written_in_place, numbered);
    let (only_in_metadata, _) = read(&(module("!2", ty, "!4", "!5") + &definitions), Wasm32);
    assert_eq!(only_in_metadata.source.types.len(), 3);
    assert!(numbered.contains("return at 8:9") && numbered.contains("result=!int"), "{numbered}");
}
