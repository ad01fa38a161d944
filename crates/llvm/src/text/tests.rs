//! The model keeps what only an optimiser needs.

use crate::model::{
    Argument, Atomicity, Attribute, Body, Captures, Decoder, Flags, ModRef, Op, Ordering, SyncScope,
};

/// Decodes a function with this code, and gives its body to `check`.
fn with_body(code: &str, check: impl FnOnce(&Body)) {
    let text = format!(
        "define void @f(i32 %i, float %x, ptr %p) {{\n{code}\nret void\n}}\n!0 = !{{}}\n!1 = distinct !{{}}"
    );
    let (module, decoder) = super::decode(text.as_bytes()).unwrap();
    check(&decoder.body(&module, module.globals.keys().next().unwrap()).unwrap());
}

#[test]
fn flags() {
    for (code, expected) in [
        ("add nuw nsw i32 %i, 1", Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP),
        ("sdiv exact i32 %i, 3", Flags::EXACT),
        ("or disjoint i32 %i, 1", Flags::DISJOINT),
        ("icmp samesign ult i32 %i, 1", Flags::SAME_SIGN),
        ("zext nneg i32 %i to i64", Flags::NON_NEGATIVE),
        ("getelementptr nusw i8, ptr %p, i32 1", Flags::NO_OFFSET_WRAP),
        (
            "getelementptr inbounds nuw i8, ptr %p, i32 1",
            Flags::IN_BOUNDS | Flags::NO_UNSIGNED_WRAP,
        ),
        ("fadd reassoc nnan ninf nsz arcp contract afn float %x, %x", Flags::FAST),
        ("fcmp nnan olt float %x, %x", Flags::NO_NANS),
        ("tail call contract float %p()", Flags::CONTRACT),
        (
            "cmpxchg weak volatile ptr %p, i32 0, i32 1 acq_rel monotonic",
            Flags::WEAK | Flags::VOLATILE,
        ),
        ("mul i32 %i, %i", Flags::empty()),
    ] {
        with_body(code, |body| {
            assert_eq!(body.instructions.values().next().unwrap().flags, expected, "{code}")
        });
    }
}

#[test]
fn orderings_and_scopes() {
    with_body("cmpxchg ptr %p, i32 0, i32 1 syncscope(\"singlethread\") release acquire", |body| {
        let success = Atomicity { ordering: Ordering::Release, scope: SyncScope::SingleThread };
        let expected = Op::CmpXchg { align: None, success, failure: Ordering::Acquire };
        assert_eq!(body.instructions.values().next().unwrap().op, expected);
    });
}

#[test]
fn attachments() {
    with_body(
        "store i32 0, ptr %p, !tbaa !0, !alias.scope !1\nload i8, ptr %p, !noalias !1",
        |body| {
            let kinds = body.attachments.iter().map(|(owner, it)| (owner.as_u32(), &*it.kind));
            assert!(kinds.eq([(0, &b"tbaa"[..]), (0, b"alias.scope"), (1, b"noalias")]));
            let [tbaa, scope, noalias] = [0, 1, 2].map(|index| body.attachments[index].1.node);
            assert!(tbaa != scope && scope == noalias);
        },
    );
}

#[test]
fn attributes() {
    let code = "call void %p(ptr noalias captures(address, ret: address, provenance) initializes((0, 4), (8, 12)) %p, \
                i32 range(i32 -1, 5) %i) noinline memory(read, argmem: readwrite, errnomem: none)";
    with_body(code, |body| {
        let keywords = |set| {
            let keywords =
                body.tables.attributes.get(set).iter().map(|attribute| match attribute {
                    Attribute::Keyword { name, argument, .. } => {
                        (str::from_utf8(name).unwrap(), argument.clone())
                    }
                    Attribute::String { .. } => panic!("none was written"),
                });
            keywords.collect::<Vec<_>>()
        };
        let other = Captures { address: true, provenance: false };
        let captures = Argument::Captures { other, result: Captures { provenance: true, ..other } };
        let runs = Argument::Ranges([(0, 4), (8, 12)].into());
        let expected = [("noalias", Argument::None), ("captures", captures), ("initializes", runs)];
        assert_eq!(keywords(body.operands[1].attributes), expected);
        assert_eq!(
            keywords(body.operands[2].attributes),
            [("range", Argument::Ranges([(-1, 5)].into()))]
        );

        let of_call = keywords(body.calls.values().next().unwrap().attributes);
        let [("noinline", _), ("memory", Argument::Memory(effects))] = &of_call[..] else {
            panic!("{of_call:?}")
        };
        let read = ModRef { reads: true, writes: false };
        assert_eq!(effects.arguments, ModRef { writes: true, ..read });
        assert_eq!(
            [effects.other, effects.inaccessible, effects.errno],
            [read, read, ModRef::default()]
        );
    });
}
