//! Lowering keeps what the IR promises, and only where it still holds.

use varloc_mir::ir::Architecture::Aarch64;

use crate::{body, print, read, try_read};

const METADATA: &str = r#"
    @tls = thread_local global i32 0
    declare void @llvm.lifetime.start(ptr)
    declare void @llvm.lifetime.end(ptr)
    declare float @llvm.sqrt.f32(float)
    declare void @take(ptr readonly captures(none)) nounwind memory(argmem: read, errnomem: write)
    !0 = !{!"root"}
    !1 = !{!"int", !0, i64 0}
    !2 = !{!"pair", !1, i64 0, !1, i64 4}
    !3 = !{!1, !1, i64 0}
    !4 = !{!2, !1, i64 4}
    !5 = distinct !{!5, !"domain"}
    !6 = distinct !{!6, !5}
    !7 = !{!6}
    !8 = !{}"#;

fn file(code: &str) -> String {
    let header = "define void @f(i32 %a, float %x, ptr %p, i64 %i)";
    format!("{header} {{\n{}\nret void\n}}{METADATA}", code.replace(';', "\n"))
}

/// The operations that `code` becomes, without their results.
fn lowered(code: &str) -> Vec<String> {
    let mut lines = body(&file(code), Aarch64);
    lines.pop();
    lines.iter().map(|line| line.split_once(" = ").map_or(&**line, |it| it.1).to_owned()).collect()
}

#[track_caller]
fn assert_lowered(cases: &[(&str, &[&str])]) {
    for (code, expected) in cases {
        assert_eq!(lowered(code), *expected, "{code}");
    }
}

#[test]
fn flags_stay_on_their_operation() {
    assert_lowered(&[
        ("add nuw nsw i32 %a, 1", &["add nsw nuw %0, 1"]),
        ("sdiv exact i32 %a, 4", &["sdiv exact %0, 4"]),
        ("or disjoint i32 %a, 1", &["or disjoint %0, 1"]),
        ("zext nneg i32 %a to i64", &["zext nneg %0"]),
        ("icmp samesign ult i32 %a, 9", &["cmp ult samesign %0, 9"]),
        ("fmul fast float %x, %x", &["fmul nnan ninf nsz arcp contract afn reassoc %1, %1"]),
        ("call nnan float @llvm.sqrt.f32(float %x)", &["fsqrt nnan %1"]),
        ("getelementptr inbounds i32, ptr %p, i64 %i", &["shl %3, 2", "add inbounds %2, %4"]),
    ]);
}

#[test]
fn flags_reach_no_other_operation() {
    assert_lowered(&[
        // The addition folds away, and leaves the code of its operand.
        (
            "add nsw i64 ptrtoint (ptr getelementptr (i8, ptr @tls, i64 -4) to i64), 0",
            &["threadlocal symbol=@tls", "add %4, -4"],
        ),
        // `%p + %i` is no address of the IR's.
        ("getelementptr inbounds [4 x i8], ptr %p, i64 -1, i64 %i", &["add %2, %3", "add %4, -4"]),
        ("%s = add nsw i32 %a, 1; freeze i32 %s", &["add %0, 1"]),
    ]);
}

#[test]
fn accesses_keep_their_types_scopes_and_orderings() {
    assert_lowered(&[
        (
            "load i32, ptr %p, !tbaa !3, !invariant.load !8",
            &["load i32 align=4 invariant tbaa=1 %2"],
        ),
        ("store i32 %a, ptr %p, !tbaa !4", &["store i32 align=4 tbaa=(2, 4, 1) %2, %0"]),
        ("load i8, ptr %p, !tbaa !7, !alias.scope !3", &["load i8 %2"]),
        ("load i8, ptr %p, !alias.scope !7", &["load i8 scopes=[(0, 1)] %2"]),
        ("load i8, ptr %p, !noalias !7", &["load i8 noalias=[(0, 1)] %2"]),
        ("load atomic i8, ptr %p acquire, align 1", &["load i8 acquire %2"]),
        ("store atomic i8 0, ptr %p unordered, align 1", &["store i8 unordered %2, 0"]),
        ("atomicrmw add ptr %p, i32 1 acq_rel", &["atomic add i32 acqrel %2, 1"]),
        (
            "cmpxchg ptr %p, i32 0, i32 1 release monotonic",
            &["cmpxchg i32 release monotonic %2, 0, 1", "cmp eq %4, 0"],
        ),
        ("fence syncscope(\"singlethread\") release", &["fence release singlethread"]),
    ]);
}

#[test]
fn an_impossible_ordering_is_an_error() {
    let cases = [
        "load atomic i8, ptr %p release, align 1",
        "store atomic i8 0, ptr %p acquire, align 1",
        "cmpxchg ptr %p, i32 0, i32 1 seq_cst release",
        "fence monotonic",
    ];
    for code in cases {
        let error = try_read(file(code).as_bytes(), Some(Aarch64)).map(drop).unwrap_err();
        assert!(error.to_string().contains("cannot have this atomic ordering"), "{error}");
    }
}

#[test]
fn a_call_has_its_own_promises_and_its_callees() {
    let code = "%s = alloca i32; call void @llvm.lifetime.start(ptr %s); \
                call void @take(ptr nonnull %s) cold; call void @llvm.lifetime.end(ptr %s)";
    let call = "call (i64 ptr nonnull readonly nokeep nopass) \
                cold nothrow memory(arguments=read, errno=write) @take, &slot0";
    assert_eq!(lowered(code), ["lifetime-start &slot0", call, "lifetime-end &slot0"]);
}

#[test]
fn a_module_keeps_its_types_requests_and_linkage() {
    let text = format!(
        r#"define linkonce_odr void @inline(ptr noalias %p) alwaysinline "no-builtin-memcpy" sspstrong {{
             %text = alloca {{ i32, [8 x i8] }}
             %numbers = alloca [8 x i32]
             ret void
           }}
           define void @exported() {{ ret void }}
           !llvm.module.flags = !{{!9}}
           !9 = !{{i32 1, !"SemanticInterposition", i32 1}}{METADATA}"#
    );
    let (module, functions) = read(&text.replace("odr void", "odr dso_local void"), Aarch64);
    let printed = print(module, functions);
    let expected = [
        "tbaa 0 \"root\"\ntbaa 1 \"int\" members=[(0, 0)]\ntbaa 2 \"pair\" members=[(0, 1), (4, 1)]\n",
        "(i64 ptr noalias) alwaysinline no-builtins weak odr discardable near { attributes=[sspstrong]",
        "size=12 align=8 has-buffer\n",
        "size=32 align=4 has-array\n",
        "@exported () interposable {",
    ];
    for part in expected {
        assert!(printed.contains(part), "no `{part}` in\n{printed}");
    }
}
