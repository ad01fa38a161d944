//! The function that a page is about: which code and variables are its own, and which it has inlined.
//!
//! It either has code of its own, or is one or more inlined copies in a *host* that has.

use std::ops::Range;

use varloc_binary::SourceFile;

use super::{Error, Question};
use crate::names::{Name, nearest};
use crate::terminal::printable;
use crate::variables::{Function, InlinedCall, holding};

pub(super) struct Subject<'a> {
    pub host: &'a Function<'a>,
    /// Empty if the subject is the host itself.
    pub copies: Vec<&'a InlinedCall<'a>>,
    /// The other functions that have copies of it.
    pub other_hosts: Vec<Name<'a>>,
    /// Its code, with all that it has inlined. Sorted and disjoint.
    pub ranges: Vec<Range<u64>>,
    /// The code of the inlined calls that it makes itself. Sorted and disjoint.
    calls: Vec<(Range<u64>, &'a InlinedCall<'a>)>,
    /// That of each of the host's variables.
    standings: Vec<Standing>,
}

/// What a scope is to the subject.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Outside,
    Own,
    Inlined,
}

impl<'a> Subject<'a> {
    /// The inlined calls with these sorted `indices`, or with none, `host` itself.
    pub fn new(host: &'a Function<'a>, indices: &[usize], other_hosts: Vec<Name<'a>>) -> Self {
        let outermost = if indices.is_empty() { Standing::Own } else { Standing::Outside };
        let (mut standings, mut copies, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for (index, call) in host.inlined.iter().enumerate() {
            standings.push(match call.parent.map_or(outermost, |parent| standings[parent]) {
                Standing::Outside if indices.binary_search(&index).is_ok() => {
                    copies.push(call);
                    Standing::Own
                }
                Standing::Own => {
                    calls.extend(call.ranges.iter().map(|range| (range.clone(), call)));
                    Standing::Inlined
                }
                standing => standing,
            });
        }
        let mut ranges = match copies[..] {
            [] => host.ranges.clone(),
            _ => copies.iter().flat_map(|copy| copy.ranges.clone()).collect(),
        };
        ranges.sort_by_key(|range| range.start);
        calls.sort_by_key(|(range, _)| range.start);
        let variables = host.variables.iter();
        let standings = variables.map(|it| it.call.map_or(outermost, |call| standings[call]));
        Subject { host, copies, other_hosts, ranges, calls, standings: standings.collect() }
    }

    pub fn names(&self) -> Name<'a> {
        self.copies.first().map_or(self.host.names(), |copy| copy.names())
    }

    /// The file and the line of its declaration.
    pub fn place(&self) -> (Option<&'a SourceFile>, Option<u64>) {
        match self.copies.first() {
            Some(copy) => (copy.file.as_deref(), copy.line),
            None => (self.host.file.as_deref(), self.host.line),
        }
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        holding(&self.ranges, |range| range, address).is_some()
    }

    /// The call of its own from which the code at `address` was inlined.
    pub fn call_at(&self, address: u64) -> Option<&'a InlinedCall<'a>> {
        holding(&self.calls, |(range, _)| range, address).map(|&(_, call)| call)
    }

    /// Whether the host's variable with this index is one of a function that the subject has inlined.
    pub fn is_inlined(&self, variable: usize) -> bool {
        self.standings[variable] == Standing::Inlined
    }

    /// The indices of the variables that `question` asks for, in order. A name that none of the
    /// subject's own variables has may be that of an inlined one.
    pub fn variables(&self, question: &Question<'_>) -> Result<Vec<usize>, Error> {
        let all =
            || (0..self.standings.len()).filter(|&it| self.standings[it] != Standing::Outside);
        let is_usual = |&index: &usize| question.shows_inlined || !self.is_inlined(index);
        if question.variables.is_empty() {
            return Ok(all().filter(is_usual).collect());
        }
        let name_of = |index: usize| &*self.host.variables[index].name;
        let mut wanted = Vec::new();
        for name in question.variables {
            let (usual, others): (Vec<_>, Vec<_>) =
                all().filter(|&index| name_of(index) == name).partition(is_usual);
            if usual.is_empty() && others.is_empty() {
                let known = all().filter(is_usual).map(|index| name_of(index).into());
                return Err(self.lacks(name, &nearest(name, known)));
            }
            wanted.extend(if usual.is_empty() { others } else { usual });
        }
        wanted.sort_unstable();
        wanted.dedup();
        Ok(wanted)
    }

    fn lacks(&self, variable: &str, advice: &str) -> Error {
        const NESTED: &str = "\nnote: a closure, and the body of an `async fn`, is a function of its \
                              own: add `::{closure}` or `::{async_fn}` to the name";
        let is_rust = self.place().0.is_some_and(|file| file.path.ends_with(".rs"));
        Error::Name(format!(
            "no variable called `{}` is in scope in the code of `{}`{advice}{}",
            printable(variable),
            printable(&self.names().readable()),
            if is_rust { NESTED } else { "" }
        ))
    }
}
