//! Each thing that the manual lists as unsupported gets an error that names it, in text and in
//! bitcode. A warning is only for what makes no difference to the program.

use varloc::{ErrorKind, Target};

use crate::bitcode::assembled;
use crate::options_for;

const MANUAL: &str = include_str!("../../../../docs/unsupported.md");
const CASES: &str = include_str!("../../../../fixtures/languages/unsupported.txt");

#[test]
fn everything_in_the_manual_is_named_by_its_error() {
    let cells = MANUAL.lines().filter_map(|row| row.strip_suffix(" |")?.split_once(" | ")).skip(1);
    let listed: Vec<_> = cells.flat_map(|(_, entries)| entries.split("; ")).collect();

    let lines: Vec<_> = CASES.lines().skip_while(|line| !line.is_empty()).skip(1).collect();
    let (cases, []) = lines.as_chunks::<3>() else { panic!("each case has three lines") };
    assert_eq!(listed, cases.iter().map(|[entry, ..]| *entry).collect::<Vec<_>>());
    for [entry, input, words] in cases {
        let (target, ir) = input.trim().split_once(": ").unwrap();
        let ir = match ir.split_once("BODY ") {
            Some((head, code)) => {
                format!("{head}define void @f(ptr %p, i64 %n) {{ | {code} | ret void | }}")
            }
            None => ir.to_owned(),
        };
        let options = options_for(varloc::target_of(target).unwrap());
        let text = ir.replace(" | ", "\n");
        for input in [assembled(&text), text.into_bytes()] {
            let error = varloc::compile(&input, &options).expect_err(entry);
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{entry}: {error}");
            assert!(error.message().contains(words.trim()), "{entry}: {error}");
        }
    }
}

fn warnings(attributes: &str, flag: &str) -> Vec<String> {
    let function = |name| format!("define void @{name}() {attributes} {{\nret void\n}}\n");
    let flags = format!("!llvm.module.flags = !{{!0, !0}}\n!0 = !{{i32 1, {flag}}}");
    let (ir, mut log) = ([function("f"), function("g"), flags].concat(), Vec::new());
    let options = options_for(Target::Aarch64);
    varloc::compile_with_log(ir.as_bytes(), &options, |it| log.push(it.to_string())).unwrap();
    log
}

#[test]
fn a_request_that_changes_nothing_is_named_once() {
    let harmless = r#"!"kcfi", i32 0"#;
    for (attributes, flag, name) in [
        (r#""warn-stack-size"="100""#, harmless, "`warn-stack-size` (clang's -Wframe-larger-than)"),
        ("", r#"!"DWARF64", i32 1"#, "`DWARF64`"),
    ] {
        let log = warnings(attributes, flag);
        assert!(matches!(&log[..], [one] if one.contains(name)), "{name}: {log:?}");
    }
    let followed = r#"sspreq "probe-stack"="inline-asm" "sign-return-address"="all"
                      "stack-probe-size"="65536" "target-features"="+reserve-x18""#;
    assert_eq!(warnings(followed, harmless), [""; 0]);
}
