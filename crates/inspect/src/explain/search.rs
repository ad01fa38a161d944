//! Finds the function that a question names, or says what was probably meant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use varloc_binary::{Binary, SourceFile};

use super::subject::Subject;
use super::{Compilation, Error, Question};
use crate::names::{Fit, Name, Pattern, list, nearest};
use crate::terminal::{label, printable, source};
use crate::variables::{DebugInfo, Function, length};

/// A longer name is easier to give by its symbol.
const NAME_WIDTH: usize = 80;

/// An object that has been read back.
pub(super) struct Module<'a> {
    /// Its place among the compilations.
    pub index: usize,
    pub compilation: &'a Compilation,
    pub binary: &'a Binary<'a>,
    functions: Vec<Function<'a>>,
    /// The symbols at each address.
    symbols: HashMap<u64, Vec<&'a str>>,
}

/// A function that has code.
#[derive(Clone, Copy)]
struct Host<'a> {
    module: &'a Module<'a>,
    function: &'a Function<'a>,
}

/// How likely a function is to be the one that was meant. The least is best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    fit: Fit,
    is_library: bool,
    is_inlined: bool,
}

/// A function that fits a name: a host, or the inlined copies of one function in a host.
struct Candidate<'a> {
    host: Host<'a>,
    /// The indices of any such copies among the host's inlined calls.
    copies: Vec<usize>,
    rank: Rank,
}

impl<'a> Module<'a> {
    /// Those that have debug info.
    pub fn read_all(
        compilations: &'a [Compilation],
        binaries: &'a [Binary<'a>],
    ) -> Result<Vec<Self>, Error> {
        let read = |(index, binary): (usize, &'a Binary<'a>)| {
            let mut symbols = HashMap::<_, Vec<_>>::new();
            for (address, symbol) in binary.symbols()? {
                symbols.entry(address).or_default().push(symbol);
            }
            let functions = DebugInfo::read(binary)?.functions;
            Ok(Module { index, compilation: &compilations[index], binary, functions, symbols })
        };
        binaries.iter().enumerate().filter(|(_, binary)| binary.has_dwarf()).map(read).collect()
    }

    pub fn symbols_of(&self, function: &Function<'_>) -> &[&'a str] {
        self.symbols.get(&function.extent().start).map_or(&[], |symbols| symbols)
    }

    fn is_library(&self, file: Option<&Arc<SourceFile>>) -> bool {
        let path = file.map(|file| file.directory.join(&file.path)).unwrap_or_default();
        self.compilation.library_paths.iter().any(|folder| path.starts_with(folder))
    }
}

impl<'a> Host<'a> {
    fn itself(self, text: &str, pattern: &Pattern<'_>) -> Option<Candidate<'a>> {
        let is_symbol = self.module.symbols_of(self.function).contains(&text);
        let fit = if is_symbol { Fit::Symbol } else { pattern.fit(self.function.names())? };
        let is_library = self.module.is_library(self.function.file.as_ref());
        let rank = Rank { fit, is_library, is_inlined: false };
        Some(Candidate { host: self, copies: Vec::new(), rank })
    }

    fn copies(self, pattern: &Pattern<'_>) -> impl Iterator<Item = Candidate<'a>> {
        let mut callees = BTreeMap::new();
        for (index, call) in self.function.inlined.iter().enumerate() {
            let Some(fit) = pattern.fit(call.names()) else { continue };
            let is_library = self.module.is_library(call.file.as_ref());
            let rank = Rank { fit, is_library, is_inlined: true };
            let new = || Candidate { host: self, copies: Vec::new(), rank };
            callees.entry(call.names()).or_insert_with(new).copies.push(index);
        }
        callees.into_values()
    }

    fn symbol(self) -> &'a str {
        self.module.symbols_of(self.function).first().copied().unwrap_or_default()
    }

    /// Its own name and those of the functions in it, each with whether it is a library's.
    fn names(self) -> impl Iterator<Item = (Name<'a>, bool)> {
        let Host { module, function } = self;
        let inlined = function.inlined.iter().map(|call| (call.names(), &call.file));
        let all = inlined.chain([(function.names(), &function.file)]);
        all.map(|(name, file)| (name, module.is_library(file.as_ref())))
    }
}

impl<'a> Candidate<'a> {
    /// Its names, its symbol, and the file and the line that declare it.
    fn facts(&self) -> (Name<'a>, &'a str, Option<&'a SourceFile>, Option<u64>) {
        let function = self.host.function;
        match self.copies.first().map(|&index| &function.inlined[index]) {
            None => (function.names(), self.host.symbol(), function.file.as_deref(), function.line),
            Some(call) => {
                let names = call.names();
                (names, names.linkage.unwrap_or(names.path), call.file.as_deref(), call.line)
            }
        }
    }

    /// What tells one function from another. Each unit that uses an inline function has its code, and
    /// several hosts may have its copies.
    fn identity(&self) -> (&'a str, Option<&'a str>) {
        let (names, symbol, file, _) = self.facts();
        // The crates that share a generic function's instance each give it a symbol of their own.
        let is_rust = file.is_some_and(|file| file.path.ends_with(".rs"));
        let name = if is_rust && self.rank.is_inlined { names.path } else { symbol };
        (name, file.map(|file| &*file.path))
    }

    /// The least is the best to show: a copy in the user's own code, and then the one with most code.
    fn order(&self) -> (bool, Reverse<u64>) {
        let Host { module, function } = self.host;
        let bytes = self.copies.iter().map(|&index| length(&function.inlined[index].ranges));
        (module.is_library(function.file.as_ref()), Reverse(bytes.sum()))
    }
}

/// The one function that the question means, and the module that has its code.
pub(super) fn subject<'a>(
    modules: &'a [Module<'a>],
    question: &Question<'_>,
) -> Result<(&'a Module<'a>, Subject<'a>), Error> {
    if modules.is_empty() {
        return Err(Error::Absent("there is no debug info: build with -g".into()));
    }
    let hosts = modules
        .iter()
        .flat_map(|module| module.functions.iter().map(move |function| Host { module, function }));
    let hosts: Vec<_> = hosts.collect();
    let (name, pattern) = (question.function, Pattern::new(question.function));
    let mut found = match question.caller {
        None => {
            let own = hosts.iter().filter_map(|host| host.itself(name, &pattern));
            one_function(own.chain(hosts.iter().flat_map(|host| host.copies(&pattern))), name)?
        }
        Some(caller) => {
            let callers = Pattern::new(caller);
            let callers = hosts.iter().filter_map(|host| host.itself(caller, &callers));
            let callers = callers.filter(|it| it.host.copies(&pattern).next().is_some());
            let Some(first) = one_function(callers, caller)?.into_iter().next() else {
                let [name, caller] = [name, caller].map(printable);
                return Err(Error::Absent(format!("no `{name}` was inlined in any `{caller}`")));
            };
            one_function(first.host.copies(&pattern), name)?
        }
    };
    found.sort_by_cached_key(Candidate::order);
    let [shown, others @ ..] = &found[..] else { return Err(absent(modules, &hosts, name)) };
    let others = others.iter().filter(|it| it.host.symbol() != shown.host.symbol());
    let other_hosts = others.map(|it| it.host.function.names()).collect();
    Ok((shown.host.module, Subject::new(shown.host.function, &shown.copies, other_hosts)))
}

/// The best of the `candidates` for `name`. It is an error if they are not all one function.
fn one_function<'a>(
    candidates: impl Iterator<Item = Candidate<'a>>,
    name: &str,
) -> Result<Vec<Candidate<'a>>, Error> {
    let mut candidates: Vec<_> = candidates.collect();
    let best = candidates.iter().map(|candidate| candidate.rank).min();
    candidates.retain(|candidate| Some(candidate.rank) == best);
    let mut seen = HashSet::new();
    let rivals: Vec<_> = candidates.iter().filter(|it| seen.insert(it.identity())).collect();
    let [first, _, ..] = rivals[..] else { return Ok(candidates) };

    let names: HashSet<_> = rivals.iter().map(|rival| rival.facts().0.readable()).collect();
    let will_names_do =
        names.len() == rivals.len() && names.iter().all(|it| it.len() <= NAME_WIDTH);
    let spans_modules = rivals.iter().any(|it| it.host.module.index != first.host.module.index);
    let lines = rivals.iter().map(|rival| {
        let (names, symbol, file, line) = rival.facts();
        let (name, mut place) = (label(&names.readable(), NAME_WIDTH), source(file, line));
        if spans_modules {
            place += &format!(", in {}", printable(&rival.host.module.compilation.name));
        }
        match will_names_do {
            true => format!("{name}  ({place})"),
            false => format!("{}  ({name}, {place})", printable(symbol)),
        }
    });
    let (name, how) = (printable(name), if will_names_do { "in full" } else { "by its symbol" });
    Err(Error::Name(format!(
        "several functions are called `{name}`; name one {how}:{}",
        list(lines)
    )))
}

fn absent(modules: &[Module<'_>], hosts: &[Host<'_>], name: &str) -> Error {
    let mut symbols = modules.iter().flat_map(|module| module.symbols.values().flatten());
    if symbols.any(|&symbol| symbol == name) {
        return Error::Absent(format!("`{}` has no debug info", printable(name)));
    }
    let names = hosts.iter().flat_map(|host| host.names());
    let own = names.filter(|&(_, is_library)| !is_library).map(|(name, _)| name.readable());
    let (advice, name) = (nearest(name, own), printable(name));
    Error::Absent(format!("no function called `{name}` has code here{advice}"))
}
