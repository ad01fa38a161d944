//! Small inputs that would do harm are refused first. What `cargo xtask fuzz` finds belongs here too.

use varloc::{ErrorKind, Options, Target};

use crate::{TARGETS, options_for};

#[track_caller]
fn assert_refused(input: &str, kind: ErrorKind, cause: &str) {
    for target in TARGETS {
        let error = varloc::compile(input.as_bytes(), &options_for(target)).expect_err(input);
        assert!(error.kind() == kind && error.message().contains(cause), "{input}\ngave: {error}");
    }
}

#[test]
fn arrays_are_added_up_before_any_is_spelt_out() {
    let array = "global {i8, [99999999 x i8]} {i8 1, [99999999 x i8] zeroinitializer}";
    let input = format!("@a = {array}\n@b = {array}");
    assert_refused(&input, ErrorKind::Limit, "`b` takes the initialisers past 128 MiB");
}

#[test]
fn padding_is_added_up_before_any_is_spelt_out() {
    for value in [0, 1] {
        let global = |number| format!("@g{number} = global i8 {value}, align 16777216\n");
        let input: String = (0..100).map(global).collect();
        assert_refused(&input, ErrorKind::Limit, "takes the file's");
    }
}

#[test]
fn a_large_array_of_zeros_compiles() {
    let input = b"@heap = global [500000000 x i8] zeroinitializer";
    // Only a wasm object has no way to leave the zeros out.
    for (target, size) in [(Target::Wasm32, 500_000_000), (Target::Aarch64, 0)] {
        let object = varloc::compile(input, &options_for(target)).unwrap();
        assert!((size..size + 1000).contains(&object.len()));
    }
}

#[test]
fn a_vector_of_the_widest_integers_is_not_multiplied_out() {
    let input = "define void @f(ptr %p) {
        %a = load <1024 x i2048>, ptr %p
        %b = mul <1024 x i2048> %a, %a
        store <1024 x i2048> %b, ptr %p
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
