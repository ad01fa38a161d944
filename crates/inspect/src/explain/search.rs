//! Finds the function and the variables that a question names, or says what was probably meant.

use std::collections::HashMap;

use super::Error;
use crate::terminal::{label, printable, source};
use crate::variables::Function;

/// How many names an error lists.
const SUGGESTIONS: usize = 8;

/// The one function that `name` means. `symbols` have their addresses.
pub(super) fn function<'f, 'a>(
    functions: &'f [Function<'a>],
    symbols: &[(u64, &str)],
    name: &str,
) -> Result<&'f Function<'a>, Error> {
    let address = symbols.iter().find(|&&(_, symbol)| symbol == name).map(|&(address, _)| address);
    let ways: [&dyn Fn(&Function<'_>) -> bool; 3] = [
        &|function| Some(function.extent().start) == address,
        &|function| function.name == name,
        &|function| answers_to(&function.name, name),
    ];
    let matches = ways.iter().map(|way| functions.iter().filter(|it| way(it)).collect::<Vec<_>>());
    let shown = printable(name);
    let message = match matches.into_iter().find(|found| !found.is_empty()).as_deref() {
        Some(&[function]) => return Ok(function),
        Some(several) => {
            let symbols: HashMap<u64, &str> = symbols.iter().copied().collect();
            let lines = several.iter().map(|function| {
                let symbol = symbols.get(&function.extent().start).copied().unwrap_or_default();
                let place = source(function.file.as_deref(), function.line);
                format!("{}  ({}, {place})", printable(symbol), label(&function.name, 80))
            });
            format!(
                "several functions are called `{shown}`; name one by its symbol:{}",
                list(lines)
            )
        }
        None if address.is_some() => format!("`{shown}` has no debug info"),
        None => {
            let is_host = |it: &&Function<'_>| it.inlined.iter().any(|it| answers_to(it, name));
            let hosts: Vec<_> = functions.iter().filter(is_host).map(|it| &*it.name).collect();
            match hosts[..] {
                [] => {
                    let names = functions.iter().map(|function| &*function.name);
                    format!("no function called `{shown}` has code here{}", nearest(name, names))
                }
                _ => {
                    let hosts = list(hosts.into_iter().map(|host| printable(host).into()));
                    format!(
                        "`{shown}` was inlined wherever it is called; explain one of these:{hosts}"
                    )
                }
            }
        }
    };
    Err(Error::Name(message))
}

/// Checks that `function` has a variable of each name.
pub(super) fn variables(function: &Function<'_>, names: &[String]) -> Result<(), Error> {
    let known = || function.variables.iter().map(|variable| &*variable.name);
    let Some(name) = names.iter().find(|&name| known().all(|known| known != name)) else {
        return Ok(());
    };
    Err(Error::Name(format!(
        "no variable called `{}` is in scope in the code of `{}`{}",
        printable(name),
        printable(&function.name),
        nearest(name, known())
    )))
}

/// Whether `name` is `full` without some of its namespaces, or without its template arguments too.
fn answers_to(full: &str, name: &str) -> bool {
    let mut depth = 0_usize;
    let is_outside = |&c: &char| {
        let before = depth;
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
        before == 0 && depth == 0
    };
    let bare: String = full.chars().filter(is_outside).collect();
    let is_ending =
        |full: &str| full.strip_suffix(name).is_some_and(|it| it.is_empty() || it.ends_with("::"));
    is_ending(full) || is_ending(&bare)
}

/// The end of a sentence that lists the names most like `wanted`.
fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let wanted = wanted.to_lowercase();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let last = name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or_default();
        let edits = |name| strsim::osa_distance(&wanted, name);
        // A name that holds the wanted one is as near as a slip of two letters.
        edits(&name).min(edits(last)).min(if name.contains(&wanted) { 2 } else { usize::MAX })
    };
    let mut names: Vec<_> =
        names.filter(|it| !it.is_empty()).map(|it| (distance(it), it)).collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return String::new();
    }
    let names = names.into_iter().take(SUGGESTIONS).map(|(_, name)| printable(name).into());
    format!("; the nearest names are:{}", list(names))
}

fn list(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more =
        lines.len().checked_sub(SUGGESTIONS + 1).map(|more| format!("and {} more", more + 1));
    lines.take(SUGGESTIONS).chain(more).map(|line| format!("\n  {line}")).collect()
}
