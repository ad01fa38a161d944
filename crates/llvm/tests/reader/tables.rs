//! The tables decide all that the installed LLVM knows, and the reader does as they say.

use std::fs;
use std::process::{Command, Stdio};

use varloc_llvm::ErrorKind;
use varloc_llvm::tables::{
    AARCH64_FEATURES, Decision, KEYWORD_ATTRIBUTES, METADATA_KINDS, MODULE_FLAGS, NAMED_METADATA,
    RESERVED_VARIABLES, STRING_ATTRIBUTES, TRIPLE_PARTS, Table, WASM_FEATURES, WASM_PROCESSORS,
};
use varloc_mir::ir::Architecture::{self, Aarch64, Wasm32};

use crate::try_read;

/// All that a tool prints.
fn output_of(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// One of LLVM's headers.
fn header(name: &str) -> String {
    let path = format!("{}/llvm/{name}", output_of("llvm-config-22", &["--includedir"]).trim());
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

/// The second argument of each call of this macro.
fn second_arguments<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let calls = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('('));
    let seconds = calls.filter_map(|arguments| arguments.split([',', ')']).nth(1));
    seconds.map(|argument| argument.trim().trim_matches('"')).collect()
}

/// `sample` shows that LLVM's list was really read.
#[track_caller]
fn assert_decided(names: &[impl AsRef<str>], sample: &str, is_decided: impl Fn(&str) -> bool) {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    assert!(names.contains(&sample), "LLVM's list lacks `{sample}`: {names:?}");
    let undecided: Vec<_> = names.into_iter().filter(|name| !is_decided(name)).collect();
    assert!(undecided.is_empty(), "add these to their table: {undecided:?}");
}

fn is_in(table: &'static Table) -> impl Fn(&str) -> bool {
    |name| table.decision(name.as_bytes()).is_some()
}

#[test]
fn every_attribute_of_llvm_is_decided() {
    let list = header("IR/Attributes.inc");
    assert_decided(&second_arguments(&list, "ATTRIBUTE_ENUM"), "byval", is_in(&KEYWORD_ATTRIBUTES));
    let strings =
        ["ATTRIBUTE_STRBOOL", "ATTRIBUTE_COMPLEXSTR"].map(|it| second_arguments(&list, it));
    assert_decided(&strings.concat(), "no-jump-tables", is_in(&STRING_ATTRIBUTES));
}

#[test]
fn every_kind_of_metadata_of_llvm_is_decided() {
    // An entry may go on in the next line.
    let list = header("IR/FixedMetadataKinds.def").replace(",\n", ",");
    let kinds = second_arguments(&list, "LLVM_FIXED_MD_KIND");
    assert_decided(&kinds, "llvm.mem.parallel_loop_access", is_in(&METADATA_KINDS));
}

#[test]
fn every_target_feature_of_llvm_is_decided() {
    for llc in ["llc-14", "llc-22"] {
        let listed = |triple: &str| {
            let help = output_of(llc, &[&format!("-mtriple={triple}"), "-mattr=help"]);
            let (processors, features) = help.split_once("Available features").unwrap();
            [processors, features].map(|list| {
                let names = list.lines().filter_map(|line| line.split_once(" - "));
                names.map(|(name, _)| name.trim().to_owned()).collect::<Vec<_>>()
            })
        };
        let with_any_sign = |table: &'static Table| {
            move |name: &str| {
                ["", "+", "-"].iter().any(|sign| is_in(table)(&format!("{sign}{name}")))
            }
        };
        assert_decided(&listed("aarch64")[1], "neon", with_any_sign(&AARCH64_FEATURES));
        let [processors, features] = listed("wasm32");
        assert_decided(&features, "simd128", with_any_sign(&WASM_FEATURES));
        assert_decided(&processors, "mvp", is_in(&WASM_PROCESSORS));
    }
}

#[test]
fn every_environment_of_llvm_is_decided() {
    let header = header("TargetParser/Triple.h");
    let (_, list) = header.split_once("UnknownEnvironment,").unwrap();
    let (list, _) = list.split_once("LastEnvironmentType").unwrap();
    let enumerators = list.lines().filter_map(|line| line.split("//").next()?.split_once(','));
    let spelling = |(name, _): (&str, &str)| match name.trim() {
        "GNUILP32" => "gnu_ilp".into(),
        "OpenHOS" => "ohos".into(),
        name => name.trim_end_matches(char::is_numeric).to_lowercase(),
    };
    assert_decided(&enumerators.map(spelling).collect::<Vec<_>>(), "android", is_in(&TRIPLE_PARTS));
}

/// Each table, with a module that has `NAME` in the place of one of its entries.
const USES: [(&Table, Architecture, &str); 11] = [
    (&KEYWORD_ATTRIBUTES, Aarch64, "define void @f() NAME { ret void }"),
    (&KEYWORD_ATTRIBUTES, Aarch64, "declare void @f(ptr NAME)"),
    (&STRING_ATTRIBUTES, Aarch64, r#"define void @f() "NAME"="true" { ret void }"#),
    (&METADATA_KINDS, Aarch64, "define void @f() { ret void, !NAME !{} }"),
    (&NAMED_METADATA, Aarch64, "!NAME = !{!0}\n!0 = !{}"),
    (&MODULE_FLAGS, Aarch64, "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"NAME\", i32 1}"),
    (&RESERVED_VARIABLES, Aarch64, "@NAME = global i8 0"),
    (&AARCH64_FEATURES, Aarch64, r#"define void @f() "target-features"="NAME" { ret void }"#),
    (&WASM_FEATURES, Wasm32, r#"define void @f() "target-features"="NAME" { ret void }"#),
    (&WASM_PROCESSORS, Wasm32, r#"define void @f() "target-cpu"="NAME" { ret void }"#),
    (&TRIPLE_PARTS, Aarch64, r#"target triple = "aarch64-pc-NAME""#),
];

fn error_for(target: Architecture, module: &str, name: &str) -> Option<String> {
    let is_unsigned = module.contains("target-features") && !name.starts_with(['+', '-']);
    let written = format!("{}{name}", if is_unsigned { "+" } else { "" });
    let error = try_read(module.replace("NAME", &written).as_bytes(), Some(target)).err()?;
    assert_eq!(error.kind, ErrorKind::Unsupported, "{error}");
    assert!(error.message.contains(&format!("`{written}`")), "{error}");
    Some(error.message)
}

#[test]
fn hints_pass_and_what_is_refused_is_named() {
    for (table, target, module) in USES {
        for (name, decision) in table.entries().filter(|&(_, it)| it != Decision::Followed) {
            assert_eq!(table.decision(name.as_bytes()), Some(decision), "`{name}` is listed twice");
            let is_refused = matches!(decision, Decision::Refused(_));
            assert_eq!(error_for(target, module, &name).is_some(), is_refused, "`{name}`");
        }
    }
}

#[test]
fn an_unknown_name_is_an_error_unless_it_is_a_front_ends() {
    for (table, target, module) in USES {
        let is_open = [&STRING_ATTRIBUTES, &METADATA_KINDS, &NAMED_METADATA];
        let is_open = is_open.iter().any(|&it| std::ptr::eq(it, table));
        if !std::ptr::eq(table, &RESERVED_VARIABLES) {
            assert_eq!(error_for(target, module, "novel").is_none(), is_open, "{module}");
        }
        let llvms =
            if std::ptr::eq(table, &STRING_ATTRIBUTES) { "aarch64_novel" } else { "llvm.novel" };
        assert!(error_for(target, module, llvms).unwrap().contains("unknown"), "{module}");
    }
}

#[test]
fn a_followed_name_with_another_value_is_an_error() {
    let module = |attribute: &str| format!("define void @f() {attribute} {{ ret void }}");
    for (attribute, name) in [
        (r#""NAME"="sometimes""#, "frame-pointer"),
        (r#""NAME"="__probestack""#, "probe-stack"),
        (r#""NAME"="1024""#, "stack-probe-size"),
        ("NAME(64)", "alignstack"),
        ("NAME", "zeroext"),
    ] {
        assert!(error_for(Aarch64, &module(attribute), name).is_some(), "{name}");
    }
}

#[test]
fn the_last_word_on_a_feature_counts() {
    let module = r#"define void @f() "target-features"="+tpidr-el1,NAME" { ret void }"#;
    assert_eq!(error_for(Aarch64, module, "-tpidr-el1"), None);
    let module = r#"define void @f() "target-features"="NAME,+bulk-memory-opt" { ret void }"#;
    assert_eq!(error_for(Wasm32, module, "-bulk-memory"), None);
}
