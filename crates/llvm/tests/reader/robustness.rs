//! Damaged input is refused or read right, and harmless differences make none.

use crate::{SAMPLE, print, try_read};

fn printed(text: &str) -> String {
    let (module, functions) = try_read(text.as_bytes(), None).unwrap();
    print(module, functions)
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    assert_eq!(printed(&format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))), printed(SAMPLE));
}

/// LLVM's own spelling takes short cuts, which these all miss.
#[test]
fn spacing_and_long_numbers_change_nothing() {
    let spaced = SAMPLE.replace(", ", " ,  ").replace("i32 ", "i32\t").replace("ptr ", "ptr\t");
    assert_eq!(printed(&spaced), printed(SAMPLE));
    assert_eq!(printed(&SAMPLE.replace("\n  ", " ; a\n         ")), printed(SAMPLE));
    let padded = (0..10).fold(SAMPLE.to_owned(), |text, digit| {
        ["!", "%"].iter().fold(text, |text, sigil| {
            text.replace(&format!("{sigil}{digit}"), &format!("{sigil}0000000{digit}"))
        })
    });
    assert_eq!(printed(&padded), printed(SAMPLE));
}

#[test]
fn records_change_no_code() {
    let without_records = |text: &str, mark| {
        text.lines().filter(|line| !line.trim().starts_with(mark)).collect::<Vec<_>>().join("\n")
    };
    let stripped = printed(&without_records(SAMPLE, "#dbg_"));
    assert_ne!(stripped, printed(SAMPLE));
    assert_eq!(without_records(&stripped, "#"), without_records(&printed(SAMPLE), "#"));
}

/// Until something refers ahead, a file that stops between two lines is a complete one.
#[test]
fn every_truncation_is_an_error() {
    let first_reference = SAMPLE.find(", !dbg !20").unwrap() + 1;
    for length in 0..SAMPLE.trim_end().len() {
        let outcome = try_read(&SAMPLE.as_bytes()[..length], None);
        assert!(outcome.is_err() || length < first_reference, "{length} bytes were accepted");
    }
}

#[test]
fn mutations_are_refused_or_give_valid_mir() {
    let mut random = fastrand::Rng::with_seed(1);
    let is_break = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let words: Vec<&str> = SAMPLE.split_inclusive(is_break).collect();
    let lines: Vec<&str> = SAMPLE.split_inclusive('\n').collect();
    let rounds = 2000;
    let accepted = (0..rounds).filter(|round| {
        let mut parts = if round % 4 == 0 { lines.clone() } else { words.clone() };
        let (at, other) = (random.usize(..parts.len()), random.usize(..parts.len()));
        // A part of the same shape is the likeliest to get past the syntax.
        let shape = |part: &str| {
            (part.bytes().next().map(|byte| byte.is_ascii_digit()), part.bytes().last())
        };
        let similar = parts[other..].iter().find(|part| shape(part) == shape(parts[at]));
        parts[at] = if round % 16 == 1 { "" } else { similar.unwrap_or(&parts[other]) };
        let mut bytes = parts.concat().into_bytes();
        if round % 16 == 2 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        try_read(&bytes, None).is_ok()
    });
    let accepted = accepted.count();
    assert!((rounds / 20..rounds / 2).contains(&accepted), "{accepted} were accepted");
}
