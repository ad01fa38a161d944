//! The names of functions, as people write them.
//!
//! | The DWARF has | It answers to |
//! |---|---|
//! | `geometry::Square::area` | `area`, `Square::area` |
//! | `shop::largest<alloc::string::String>` | `largest`, `largest<String>`, `crate::largest::<String>` |
//! | `shop::{impl#2}::fmt` | `Price::fmt`, `Display::fmt`, `<Price as Display>::fmt` |
//! | `shop::count::{closure#0}` | `count::{closure}` |
//!
//! rustc numbers the blocks of `impl`, so the type and the trait come from the mangled name.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::terminal::label;

/// How many names an error lists, and how much of each.
const SUGGESTIONS: usize = 8;
const SUGGESTION_WIDTH: usize = 96;

/// A short symbol can stand for a name of any length.
const MOST_DEMANGLED_BYTES: usize = 4096;

/// C++'s operators that look like brackets, each before those that it starts with.
const OPERATORS: [&str; 11] = ["<<=", "<=>", "<<", "<=", "<", ">>=", ">>", ">=", ">", "->*", "->"];

/// What the DWARF calls a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name<'a> {
    /// With its namespaces and classes.
    pub path: &'a str,
    pub linkage: Option<&'a str>,
}

/// A name that the user has written.
pub struct Pattern<'a> {
    text: &'a str,
    paths: Vec<Vec<Segment<'a>>>,
}

/// How well a pattern fits a name, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Symbol,
    Whole,
    Ending,
}

/// What lies between two `::`. In `<Type as Trait>` the word is empty.
#[derive(Clone, Copy)]
struct Segment<'a> {
    word: &'a str,
    arguments: Option<&'a str>,
}

impl<'a> Name<'a> {
    /// The path, with a type and a trait in the place of `{impl#2}`.
    pub fn readable(self) -> Cow<'a, str> {
        let readable = || {
            let own = segments(self.path);
            let tail = &own[own.iter().rposition(|it| it.word.starts_with("{impl#"))? + 1..];
            let demangled = demangled(self.linkage?)?;
            let theirs = segments(&demangled);
            let head = &theirs[..theirs.len().checked_sub(tail.len())?];
            let owner = head.iter().rposition(|it| it.word.is_empty()).unwrap_or(0);
            let words: Vec<_> = head[owner..].iter().chain(tail).map(Segment::to_string).collect();
            Some(words.join("::"))
        };
        readable().map_or(self.path.into(), Cow::Owned)
    }

    /// Its last two words, such as `Vec::push`.
    pub fn brief(self) -> String {
        let readable = self.readable();
        let path = paths(&readable).swap_remove(0);
        let words: Vec<_> = path[path.len().saturating_sub(2)..].iter().map(|it| it.word).collect();
        words.join("::")
    }
}

impl<'a> Pattern<'a> {
    /// Any text is a pattern.
    pub fn new(text: &'a str) -> Self {
        Pattern { text, paths: paths(text.strip_prefix("crate::").unwrap_or(text)) }
    }

    /// A word that every name or symbol which fits has in it.
    pub fn keyword(&self) -> &'a str {
        let mut words = self.paths[0].iter().map(|segment| segment.word);
        words.rfind(|word| !word.starts_with('{')).unwrap_or_default()
    }

    pub(crate) fn fit(&self, name: Name<'_>) -> Option<Fit> {
        if name.linkage == Some(self.text) {
            return Some(Fit::Symbol);
        } else if !name.path.contains(self.keyword()) {
            return None;
        }
        let readable = name.readable();
        if [name.path, &readable].contains(&self.text) {
            return Some(Fit::Whole);
        }
        let known = [paths(name.path), paths(&readable)].concat();
        let is_known = |wanted: &Vec<Segment<'_>>| known.iter().any(|path| ends(path, wanted));
        self.paths.iter().all(is_known).then_some(Fit::Ending)
    }
}

impl fmt::Display for Segment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word)?;
        self.arguments.map_or(Ok(()), |arguments| write!(f, "<{arguments}>"))
    }
}

/// Whether `path` ends with what is `wanted`, which may leave out any arguments.
fn ends(path: &[Segment<'_>], wanted: &[Segment<'_>]) -> bool {
    let Some(start) = path.len().checked_sub(wanted.len()).filter(|_| !wanted.is_empty()) else {
        return false;
    };
    // rustc gives a method the arguments of its type.
    let last = path[path.len() - 1];
    path[start..].iter().zip(wanted).all(|(own, wanted)| {
        let mut arguments = own.arguments.into_iter().chain(last.arguments);
        let is_alike = |wanted| arguments.any(|own| unqualified(own) == unqualified(wanted));
        is_word(own.word, wanted.word) && wanted.arguments.is_none_or(is_alike)
    })
}

/// `{closure#1}` also answers to `{closure}`, and to the `{{closure}}` of a backtrace.
fn is_word(own: &str, wanted: &str) -> bool {
    let kind = own.strip_prefix('{').and_then(|it| it.split_once('#')).map(|(kind, _)| kind);
    own == wanted || wanted.starts_with('{') && kind == Some(wanted.trim_matches(['{', '}']))
}

/// Types without their namespaces, their spaces, and Rust's default allocator.
fn unqualified(types: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let parts = types.split_inclusive("::").map(|part| match part.strip_suffix("::") {
        Some(part) => part.trim_end_matches(is_in_word),
        None => part,
    });
    parts.collect::<String>().replace(' ', "").replace(",Global", "")
}

/// The paths that a name stands for. `<Type as Trait>::method` has two, with the type's first.
fn paths(name: &str) -> Vec<Vec<Segment<'_>>> {
    let all = segments(name);
    let Some(index) = all.iter().rposition(|segment| segment.word.is_empty()) else {
        return vec![all];
    };
    let owner = all[index].arguments.unwrap_or_default().trim_start_matches("impl ");
    let split = |word: &str| find_outside(owner, word).map(|at| (at, at + word.len()));
    let owners = match (split(" as "), split(" for ")) {
        (Some((end, start)), _) => vec![&owner[..end], &owner[start..]],
        (_, Some((end, start))) => vec![&owner[start..], &owner[..end]],
        _ => vec![owner],
    };
    owners.into_iter().map(|owner| [&segments(owner), &all[index + 1..]].concat()).collect()
}

fn segments(mut rest: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while !rest.is_empty() {
        let operator = rest.strip_prefix("operator").and_then(|after| {
            OPERATORS.iter().find(|&it| after.starts_with(it)).map(|it| "operator".len() + it.len())
        });
        let ends_word =
            |&at: &usize| matches!(rest.as_bytes()[at..], [b'<', ..] | [b':', b':', ..]);
        let end = (operator.unwrap_or(0)..rest.len()).find(ends_word).unwrap_or(rest.len());
        let mut segment = Segment { word: rest[..end].trim(), arguments: None };
        rest = &rest[end..];
        let turbofish = rest.strip_prefix("::<").filter(|it| !it.starts_with("impl "));
        if let Some(inside) = rest.strip_prefix('<').or(turbofish) {
            let end = find_outside(inside, ">").unwrap_or(inside.len());
            segment.arguments = Some(&inside[..end]);
            rest = inside.get(end + 1..).unwrap_or_default();
        }
        rest = rest.strip_prefix("::").unwrap_or(rest);
        segments
            .extend((!segment.word.is_empty() || segment.arguments.is_some()).then_some(segment));
    }
    segments
}

/// Where `wanted` first is in `text`, outside any angle brackets. An arrow is no bracket.
fn find_outside(text: &str, wanted: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, c) in text.char_indices().filter(|&(at, c)| c != '>' || !text[..at].ends_with('-')) {
        if depth == 0 && text[at..].starts_with(wanted) {
            return Some(at);
        }
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
    }
    None
}

/// The path in a Rust symbol, without its hash.
pub(crate) fn demangled(symbol: &str) -> Option<String> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MOST_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut text = Bounded(String::new());
    write!(text, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(text.0)
}

/// The end of a sentence that lists the `names` most like `wanted`.
pub(crate) fn nearest<'a>(wanted: &str, names: impl Iterator<Item = Cow<'a, str>>) -> String {
    let last_word = |name: &str| Pattern::new(name).keyword().to_lowercase();
    let (whole, word) = (wanted.to_lowercase(), last_word(wanted));
    let distance = |name: &str| {
        let edits = strsim::osa_distance(&word, &last_word(name));
        // A name that holds the wanted one is as near as a slip of two letters.
        if name.to_lowercase().contains(&whole) { edits.min(2) } else { edits }
    };
    let mut names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return String::new();
    }
    names.sort_by_cached_key(|name| distance(name));
    let names = names.iter().take(SUGGESTIONS).map(|name| label(name, SUGGESTION_WIDTH));
    format!("; the nearest names are:{}", list(names))
}

/// The first few `lines`, each on a new line.
pub(crate) fn list(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more =
        lines.len().checked_sub(SUGGESTIONS + 1).map(|more| format!("and {} more", more + 1));
    lines.take(SUGGESTIONS).chain(more).map(|line| format!("\n  {line}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEBUG: &str = "_ZN64_$LT$shop..stock..Shelf$LT$T$GT$$u20$as$u20$core..fmt..Debug$GT$3fmt17h34ff47b0610f7addE";
    const METHOD: Name<'_> = Name { path: "shop::stock::{impl#3}::fmt<u32>", linkage: Some(DEBUG) };

    /// Each of `patterns` fits `name`, unless it starts with `!`.
    fn check(name: Name<'_>, patterns: &[&str]) {
        for pattern in patterns {
            let fit = Pattern::new(pattern.trim_start_matches('!')).fit(name);
            assert_eq!(fit.is_none(), pattern.starts_with('!'), "{pattern} for {}", name.path);
        }
    }

    fn plain(path: &str) -> Name<'_> {
        Name { path, linkage: None }
    }

    #[test]
    fn a_method_answers_to_its_type_and_its_trait() {
        assert_eq!(METHOD.readable(), "<shop::stock::Shelf<T> as core::fmt::Debug>::fmt<u32>");
        assert_eq!(METHOD.brief(), "Shelf::fmt");
        check(METHOD, &["fmt", "stock::Shelf::fmt", "Debug::fmt", "<Shelf as Debug>::fmt", DEBUG]);
        check(METHOD, &["Shelf<u32>::fmt", "Shelf::<u32>::fmt", "!Shelf<u8>::fmt"]);
        check(METHOD, &["!<Shelf as Display>::fmt", "!Price::fmt", "!Shelf", "!mt", "!"]);

        let linkage = Some("_ZN4core3num21_$LT$impl$u20$u32$GT$3pow17h0123456789abcdefE");
        check(Name { path: "core::num::{impl#8}::pow", linkage }, &["u32::pow", "!u8::pow"]);
    }

    #[test]
    fn arguments_need_no_namespaces() {
        let name = plain("a::sum<alloc::vec::Vec<a::Coin, alloc::alloc::Global>, fn(u8) -> u8>");
        check(name, &["sum", "crate::sum::<Vec<Coin>, fn(u8)->u8>", "!sum<Vec<u8>>", "!Coin"]);
    }

    #[test]
    fn a_closure_needs_no_number() {
        let name = plain("a::count::{closure#1}");
        check(name, &["count::{closure#1}", "count::{{closure}}", "!count::{closure#0}", "!count"]);
    }

    #[test]
    fn an_operator_is_no_bracket() {
        check(plain("a::Set<int>::operator<"), &["Set::operator<", "!operator<<", "!operator"]);
        check(plain("a::operator<< <char>"), &["operator<<", "!operator<"]);
        check(plain("Less::operator()<int>"), &["Less::operator()"]);
    }
}
