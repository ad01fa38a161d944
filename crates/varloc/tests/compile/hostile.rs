//! Small inputs that would do harm are refused first. What `cargo xtask fuzz` finds belongs here too.

use varloc::{ErrorKind, Options};

use crate::TARGETS;

#[track_caller]
fn assert_refused(input: &str, kind: ErrorKind, cause: &str) {
    for target in TARGETS {
        let mut options = Options::default();
        options.target = Some(target);
        let error = varloc::compile(input.as_bytes(), &options).expect_err(input);
        assert!(error.kind() == kind && error.message().contains(cause), "{input}\ngave: {error}");
    }
}

#[test]
fn arrays_are_added_up_before_any_is_spelt_out() {
    let array = "global {i8, [999999999 x i8]} {i8 1, [999999999 x i8] zeroinitializer}";
    let input = format!("@a = {array}\n@b = {array}");
    assert_refused(&input, ErrorKind::Limit, "`b` takes the initialised data past 1 GiB");
}

#[test]
fn a_vector_of_the_widest_integers_is_not_multiplied_out() {
    let input = "define void @f(ptr %p) {
        %a = load <64 x i8192>, ptr %p
        %b = mul <64 x i8192> %a, %a
        store <64 x i8192> %b, ptr %p
        ret void
    }";
    assert_refused(input, ErrorKind::Limit, "wide integers need over");
}

#[test]
fn an_error_quotes_no_terminal_escape() {
    let input = b"target triple = \"wasm32\"\ndefine void @\"\\1B[2J\"() {\n\x1b[2J\n}";
    let error = varloc::compile(input, &Options::default()).unwrap_err().to_string();
    assert!(!error.contains('\x1b') && error.contains("function `\\u{1b}[2J`"), "{error:?}");
}
