//! Instructions and signatures.

use varloc_mir::ir::Architecture::{Aarch64, Wasm32};
use varloc_mir::ir::{Align, Extension, Passing, Signature, Type};

use crate::{body, read};

fn address(flags_and_operands: &str) -> Vec<String> {
    let text = format!(
        "@g = external global i8
         define ptr @f(ptr %p, i32 %i) {{\n%q = getelementptr {flags_and_operands}\nret ptr %q\n}}"
    );
    let mut lines = body(&text, Wasm32);
    lines.pop();
    lines.iter().map(|line| line.split(" = ").last().unwrap().to_owned()).collect()
}

#[test]
fn an_address_advances_only_where_it_cannot_wrap() {
    assert_eq!(address("inbounds i32, ptr %p, i32 3"), ["advance inbounds %0, 12"]);
    assert_eq!(address("inbounds i32, ptr %p, i32 -3"), ["add inbounds %0, -12"]);
    assert_eq!(address("i32, ptr %p, i32 3"), ["add %0, 12"]);
    let field_last = "inbounds { i32, i32, i32 }, ptr %p, i32 %i, i32 1";
    assert_eq!(
        address(field_last),
        ["mul %1, 12", "add inbounds %0, %2", "advance inbounds %3, 4"]
    );
    // With a negative index, the address before the constant is added may be outside the object.
    let field_first = "{ i32, [9 x i16] }, ptr %p, i32 0, i32 1, i32 %i";
    assert_eq!(
        address(&format!("inbounds {field_first}")),
        ["shl %1, 1", "add %0, %2", "add %3, 4"]
    );
    assert_eq!(
        address(&format!("nuw {field_first}")),
        ["shl %1, 1", "advance %0, %2", "advance %3, 4"]
    );
    assert_eq!(address("inbounds i8, ptr @g, i32 5"), [""; 0]);
}

#[test]
fn phis_become_parameters_and_their_constants_are_computed_on_the_way() {
    let text = "@g = external global i8
        define i32 @f(i1 %c) {
          br i1 %c, label %join, label %other
        join:
          %x = phi i32 [ mul (i32 ptrtoint (ptr @g to i32), i32 3), %0 ], [ %late, %other ]
          ret i32 %x
        dead:
          %self = add i32 %self, 0
          br label %other
        other:
          %late = zext i1 %c to i32
          br label %join
        }";
    let (_, functions) = read(text, Wasm32);
    let function = &functions[0];
    let &[entry, join, other] = &function.layout[..] else {
        panic!("the dead block is still there")
    };
    assert_eq!(function.blocks[join].params.len(), 1);
    for source in [entry, other].map(|block| &function.blocks[block]) {
        assert_eq!(source.edges[0].args[..], [source.insts[0].result()]);
    }
}

#[test]
fn only_fixed_allocas_of_the_entry_block_are_slots() {
    let text = "define void @f(i32 %n) {
          %a = alloca i64, i32 3, align 32
          %b = alloca i16, i32 %n
          br label %next
        next:
          %c = alloca i8
          ret void
        }";
    let slots = &read(text, Wasm32).1[0].frame.slots;
    let slots: Vec<_> = slots.values().map(|slot| (slot.size, slot.align.bytes())).collect();
    assert_eq!(slots, [(24, 32)]);
    assert_eq!(body(text, Wasm32).iter().filter(|line| line.contains("alloca")).count(), 2);
}

fn signature(header: &str, target: varloc_mir::ir::Architecture) -> Signature {
    read(&format!("define {header} {{ unreachable }}"), target).1.remove(0).signature
}

#[test]
fn parameters_keep_what_a_calling_convention_asks_about() {
    let header = "{ i8, double } @f(ptr sret(i8), i8 signext, ptr byval([3 x i16]) align 8, \
                  [2 x float] alignstack(8), i128, ...)";
    let Signature { params, results, fixed, .. } = signature(header, Aarch64);
    let eight = Align::new(8).unwrap();
    let passing: Vec<_> = params.iter().map(|param| param.passing).collect();
    let (copied, group) =
        (Passing::Copied { size: 6, align: eight }, Passing::Group { count: 2, align: eight });
    assert_eq!(
        passing,
        [Passing::ResultAddress, Passing::Direct, copied, group, Passing::Direct, Passing::Direct]
    );
    assert_eq!((params[1].extension, fixed), (Extension::Sign, Some(6)));
    assert_eq!(results.iter().map(|result| result.offset).collect::<Vec<_>>(), [0, 8]);
}

/// The signature in which the target passes the vectors of `header`.
fn passed(header: &str, target: varloc_mir::ir::Architecture) -> Signature {
    let (text, options) = (format!("define {header} {{ unreachable }}"), Default::default());
    match target {
        Wasm32 => crate::prepared::<varloc_mir::wasm::Wasm>(&text, target, &options).signature,
        _ => crate::prepared::<varloc_mir::aarch64::Aarch64>(&text, target, &options).signature,
    }
}

#[test]
fn vectors_stay_whole() {
    let text = "define <2 x ptr> @f(ptr %p, <2 x i32> %v) {
        %least = call <2 x i32> @llvm.umin.v2i32(<2 x i32> %v, <2 x i32> <i32 7, i32 poison>)
        %frozen = freeze <2 x i32> %least
        %r = getelementptr i16, ptr %p, <2 x i32> %frozen
        ret <2 x ptr> %r
    }
    declare <2 x i32> @llvm.umin.v2i32(<2 x i32>, <2 x i32>)";
    assert_eq!(
        body(text, Wasm32),
        [
            "%2: i32x2 = umin %1, <7, 0>",
            "%3: i32x2 = shl %2, 1",
            "+ %4: i32x2 = splat %0",
            "+ %5: i32x2 = add %4, %3",
            "return %5",
        ]
    );
}

#[test]
fn vectors_are_registers_on_aarch64_and_lanes_on_wasm() {
    let types = |vector: &str, target| {
        let params = passed(&format!("void @f({vector})"), target).params;
        params.iter().map(|param| param.ty).collect::<Vec<_>>()
    };
    assert_eq!(types("<2 x float>", Aarch64), [Type::F64]);
    assert_eq!(types("<4 x i8>", Aarch64), [Type::F64]);
    assert_eq!(types("<3 x i32>", Aarch64), [Type::F128]);
    assert_eq!(types("<4 x double>", Aarch64), [Type::F128; 2]);
    assert_eq!(types("<4 x i16>", Wasm32), [Type::I16; 4]);
}

#[test]
fn results_that_llvm_packs_in_memory_become_a_parameter() {
    let offsets = |result: &str, target| {
        let results = passed(&format!("{result} @f()"), target).results;
        results.iter().map(|result| result.offset).collect::<Vec<_>>()
    };
    assert_eq!(offsets("{ <2 x i8>, i32 }", Wasm32), [0, 1, 4]);
    for (result, target) in [("{ <2 x i1>, i8 }", Wasm32), ("[9 x <4 x i8>]", Aarch64)] {
        let signature = passed(&format!("{result} @f()"), target);
        assert_eq!(
            (signature.params[0].passing, signature.results.len()),
            (Passing::ResultAddress, 0)
        );
    }
    assert_eq!(offsets("[8 x <4 x i8>]", Aarch64).len(), 8);
}

#[test]
fn a_frame_pointer_is_kept_as_the_attribute_asks() {
    let keeps = |kind, code| {
        let text =
            format!("define void @f() \"frame-pointer\"=\"{kind}\" {{\n{code}\nret void\n}}");
        crate::prepared::<varloc_mir::aarch64::Aarch64>(&text, Aarch64, &Default::default())
            .frame
            .keeps_pointer
    };
    assert!(keeps("all", "") && keeps("non-leaf", "call void @f()"));
    assert!(!keeps("non-leaf", "") && !keeps("none", "call void @f()"));
}
