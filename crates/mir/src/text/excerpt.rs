//! The part of a module's text that some of its functions need. Finding it is much quicker than parsing
//! all the text, since only the first words of most lines are looked at.

use std::collections::BTreeSet;
use std::iter::from_fn;

use rustc_hash::FxHashMap;

use super::lexer::{Kind, Lexer, Token};

/// How a line starts if it declares a symbol or an entry of the source.
const STARTS: [&str; 4] = ["!", "function ", "data ", "extern "];

/// A module with the symbols whose names are wanted, and all that they name. A scope comes with its
/// variables. `text` must be as the printer wrote it, and have only functions, data and their source.
pub fn excerpt(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let lines = text.match_indices('\n').map(|(end, _)| end + 1);
    let is_start = |&offset: &usize| STARTS.iter().any(|it| text[offset..].starts_with(it));
    let starts: Vec<_> = lines.filter(is_start).chain([text.len()]).collect();
    let item = |index: usize| &text[starts[index]..starts[index + 1]];

    let (mut items_of, mut pending) = (FxHashMap::<&str, Vec<usize>>::default(), Vec::new());
    for index in 0..starts.len() - 1 {
        let Some(own) = names(item(index)).next() else { continue };
        for name in scope_of_variable(own, item(index)).into_iter().chain([own]) {
            items_of.entry(name.text).or_default().push(index);
        }
        if own.kind == Kind::At && own.symbol_name().is_ok_and(|name| is_wanted(&name)) {
            pending.push(own);
        }
    }
    let mut needed = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let items = items_of.remove(name.text).into_iter().flatten();
        pending.extend(items.filter(|&it| needed.insert(it)).flat_map(|it| names(item(it))));
    }
    [&text[..starts[0]]].into_iter().chain(needed.into_iter().map(item)).collect()
}

/// The symbols and entries that `text` names, in order.
fn names(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut lexer = Lexer::new(text);
    let tokens = from_fn(move || Some(lexer.next_token()).filter(|it| it.kind != Kind::End));
    tokens.filter(|token| matches!(token.kind, Kind::At | Kind::Entity))
}

/// `own` is the label that `item` declares.
fn scope_of_variable<'a>(own: Token<'_>, item: &'a str) -> Option<Token<'a>> {
    let fields = item.strip_prefix(own.text)?.strip_prefix(" = variable")?;
    names(fields.rsplit_once(" in=")?.1).next()
}
