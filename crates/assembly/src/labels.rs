//! Keeps apart the labels that several statements define.
//!
//! A function with a named label in its assembly may be inlined twice. The first statement that
//! defines a label keeps its name, which other assembly can then use. Each later one gets its own.
//!
//! ```text
//! again: cbnz x0, again          again: cbnz x0, again
//! again: cbnz x1, again    =>    .Lagain.1: cbnz x1, .Lagain.1
//! ```

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use varloc_mir::ir::Assembly;

/// The directives that leave the meaning of a label as it is.
const HARMLESS: [&str; 6] = [".align", ".balign", ".inst", ".long", ".p2align", ".word"];

pub fn keep_apart<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Cow<'a, str>> {
    let mut defined = FxHashSet::default();
    let separate = |(index, text): (usize, &'a str)| {
        let mut taken = named_labels(text);
        taken.retain(|label| !defined.insert(label.clone()));
        if taken.is_empty() {
            return text.into();
        }
        rename(text, &taken, index).into()
    };
    texts.enumerate().map(separate).collect()
}

/// A word that starts a statement and is no label's definition is a mnemonic, and stays.
fn rename(text: &str, labels: &FxHashSet<String>, index: usize) -> String {
    let is_outside_word = |character| !Assembly::is_symbol_character(character);
    let mut is_at_start = true;
    let rename = |piece: &str| {
        let (word, end) = piece.split_at(piece.trim_end_matches(is_outside_word).len());
        let is_mnemonic = is_at_start && !word.is_empty() && end != ":";
        is_at_start = matches!(end, "\n" | ";") || is_at_start && !is_mnemonic;
        match labels.contains(word) && !is_mnemonic {
            true => format!(".L{word}.{index}{end}"),
            false => piece.into(),
        }
    };
    text.split_inclusive(is_outside_word).map(rename).collect()
}

/// Gives none for a text whose directives may export a label, or define it only once.
fn named_labels(text: &str) -> FxHashSet<String> {
    let mut labels = FxHashSet::default();
    for statement in Assembly::statements(text) {
        let (own, rest) = Assembly::split_labels(&statement);
        let name = rest.split_whitespace().next().unwrap_or_default();
        if name.starts_with('.') && !name.starts_with(".cfi_") && !HARMLESS.contains(&name) {
            return FxHashSet::default();
        }
        let is_named = |label: &&str| label.starts_with(|first: char| !first.is_ascii_digit());
        labels.extend(own.into_iter().filter(is_named).map(String::from));
    }
    labels
}
