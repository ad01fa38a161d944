//! MIR text says all that there is to say, at every stage.

use varloc::{Emit, Level, Options, Passes, Target};
use varloc_mir::aarch64::Aarch64;
use varloc_mir::pipeline;
use varloc_mir::text::{Field, Spelling};
use varloc_mir::wasm::Wasm;

use crate::{EVERY_CONSTRUCT, SAMPLE, TARGETS, mir_at, options_for};

fn reprinted(mir: &str) -> String {
    mir_at(mir, "input", &Options::default()).unwrap()
}

#[test]
fn every_construct_is_printed_as_it_was_read() {
    let (_comment, mir) = EVERY_CONSTRUCT.split_once('\n').unwrap();
    assert_eq!(reprinted(EVERY_CONSTRUCT), mir);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let saved = format!("\u{feff}{}", EVERY_CONSTRUCT.replace('\n', " \r\n").replace("    ", "\t"));
    assert_eq!(reprinted(saved.trim_end()), reprinted(EVERY_CONSTRUCT));
}

#[test]
fn numbered_names_keep_their_order_and_others_follow() {
    let mir = reprinted(
        "mir 1\ntarget wasm32\nfunction @f (i32, i32, i32) {
         entry(%x: i32, %4000000000: i32, %9: i32):\n jump -> block7\nblock7:\n return\n}",
    );
    assert!(mir.contains("block1(%2: i32, %1: i32, %0: i32):\n    jump -> block0\n"), "{mir}");
}

#[test]
fn numbers_are_read_signed_or_unsigned() {
    let cases = [
        ("255:i8", "-1:i8"),
        ("-128:i8", "-128:i8"),
        ("-1:i1", "1:i1"),
        ("-0", "0"),
        ("-1:i65", "0x1ffffffffffffffff:i65"),
        ("18446744073709551616:i128", "0x10000000000000000:i128"),
        ("2:f32", "2.0:f32"),
        ("0x3ff8000000000000:f64", "1.5:f64"),
    ];
    for (written, printed) in cases {
        let mir = reprinted(&format!(
            "mir 1\ntarget wasm32\nfunction @f {{\nb:\nkeep {written}\nreturn\n}}"
        ));
        assert!(mir.contains(&format!("keep {printed}\n")), "{written} became {mir}");
    }
}

fn assert_resumes_from_every_stage(input: &str, target: Target) {
    for level in [Level::Fast, Level::Optimised, Level::Debuggable] {
        let mut options = options_for(target);
        options.level = level;
        let object = varloc::compile(input.as_bytes(), &options).unwrap();
        for stage in varloc::stages(target) {
            let mir = mir_at(input, stage, &options).unwrap();
            assert_eq!(mir_at(&mir, stage, &options).unwrap(), mir);
            let resumed = varloc::compile(mir.as_bytes(), &options).unwrap();
            assert!(resumed == object, "{target:?} at {level:?} differs from `{stage}` on");
        }
    }
}

#[test]
fn compiling_resumes_from_every_stage() {
    TARGETS.into_iter().for_each(|target| assert_resumes_from_every_stage(SAMPLE, target));
    assert_resumes_from_every_stage(EVERY_CONSTRUCT, Target::Aarch64);
}

#[test]
fn values_that_the_text_leaves_out_have_no_say() {
    let mir = include_str!("../../../../fixtures/text/dead-derivations.mir");
    assert_resumes_from_every_stage(mir, Target::Aarch64);
}

#[test]
fn one_pass_runs_alone() {
    let mut options = options_for(Target::Wasm32);
    options.emit = Emit::Mir(Passes::Only("lower-switches".into()));
    let mir = String::from_utf8(varloc::compile(SAMPLE.as_bytes(), &options).unwrap()).unwrap();
    assert!(mir.contains("stage lower-switches\n") && !mir.contains(" switch "), "{mir}");
    assert!(mir.contains("call (i32 ptr, ..., i32)"), "an earlier pass has run: {mir}");

    // Skipped passes must have had nothing to do.
    options.emit = Emit::Mir(Passes::Only("combine".into()));
    let error = varloc::compile(SAMPLE.as_bytes(), &options).unwrap_err();
    assert!(error.message().starts_with("`legalise-integers` leaves no i1"), "{error}");
}

#[test]
fn no_word_names_two_operations() {
    fn check<Op: Field>() {
        let mut words: Vec<_> = Op::SPELLINGS.iter().flat_map(|each| each.words()).collect();
        words.sort_unstable();
        assert!(words.len() >= Op::SPELLINGS.len());
        assert_eq!(words.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
    check::<varloc_mir::generic::Op>();
    check::<<Wasm as pipeline::Backend>::Op>();
    check::<<Aarch64 as pipeline::Backend>::Op>();
}

#[test]
fn stages_operations_and_fields_keep_their_names() {
    fn operations<Op: Field>(set: &str) -> String {
        let field = |&(name, words): &(&str, &[&str])| match words {
            [] => format!(" {name}"),
            _ => format!(" {name}={}", words.join("|")),
        };
        let line = |each: &Spelling| {
            let head = format!("{set} {}", each.mnemonic);
            format!("{}{}\n", head.trim_end(), each.fields.iter().map(field).collect::<String>())
        };
        Op::SPELLINGS.iter().map(line).collect()
    }
    let stages = |target| format!("stages {}\n", varloc::stages(target).join(" "));
    let today = [
        operations::<varloc_mir::generic::Op>("generic"),
        stages(Target::Wasm32),
        operations::<<Wasm as pipeline::Backend>::Op>("wasm32"),
        stages(Target::Aarch64),
        operations::<<Aarch64 as pipeline::Backend>::Op>("aarch64"),
    ]
    .concat();
    let listed = include_str!("../../../../fixtures/text/vocabulary.txt");
    assert!(today == listed, "a released word must stay, and a new one be listed:\n{today}");
}

#[test]
fn the_manual_lists_every_stage_and_operation_and_its_example_compiles() {
    let manual = include_str!("../../../../docs/mir.md");
    let operations = varloc_mir::generic::Op::SPELLINGS.iter().flat_map(|each| each.words());
    for word in TARGETS.into_iter().flat_map(varloc::stages).chain(operations.copied()) {
        let is_listed = ["`", " "].iter().any(|end| manual.contains(&format!("`{word}{end}")));
        assert!(is_listed, "docs/mir.md does not have `{word}`");
    }
    let example = manual.split("```").nth(1).unwrap();
    assert!(
        varloc::compile(example.as_bytes(), &Options::default()).unwrap().starts_with(b"\0asm")
    );
}
