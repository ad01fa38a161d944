//! All that LLVM IR may ask of a back end by name, and what varloc does about each.
//!
//! Lowering acts on the names that it has code for, and asks a table about every other. So nothing
//! is skipped for being unknown, and a name that is listed as followed but has no code is an error
//! too. A test compares the tables with LLVM's own lists.

mod attributes;
mod features;
mod metadata;
mod triples;

use std::fmt;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::error::{Fault, Pos, Result, quoted};
pub use attributes::{KEYWORD_ATTRIBUTES, STRING_ATTRIBUTES};
pub use features::{AARCH64_FEATURES, WASM_FEATURES, WASM_PROCESSORS};
pub use metadata::{METADATA_KINDS, MODULE_FLAGS, NAMED_METADATA, RESERVED_VARIABLES};
pub use triples::TRIPLE_PARTS;

/// What varloc does about a name. The text is the option of clang's that asks for it, or is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// Lowering has code for it.
    Followed,
    /// It informs an optimiser, only allows something, or holds for all of varloc's code anyway.
    Hint,
    /// A hint that a user asked for by name, and is warned of. The program is the same without it.
    Unheeded(&'static str),
    /// An error.
    Refused(&'static str),
}

/// A closed list of names.
pub struct Table {
    /// What a message calls one of them.
    noun: &'static str,
    /// Names, with spaces between them. A `~` stands for a space within one.
    rows: &'static [(Decision, &'static str)],
    /// Whether a name that is in no row is a front end's own, which LLVM ignores too.
    is_private: fn(&[u8]) -> bool,
    index: OnceLock<FxHashMap<Vec<u8>, Decision>>,
}

/// A name in the input that varloc does nothing about, and cannot pass over in silence. Of several,
/// the greatest is the one to report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unmet {
    is_error: bool,
    /// None if the name is unknown.
    decision: Option<Decision>,
    noun: &'static str,
    name: Box<[u8]>,
}

impl Table {
    const fn new(noun: &'static str, rows: &'static [(Decision, &'static str)]) -> Self {
        Table::with_private(noun, |_| false, rows)
    }

    const fn with_private(
        noun: &'static str,
        is_private: fn(&[u8]) -> bool,
        rows: &'static [(Decision, &'static str)],
    ) -> Self {
        Table { noun, rows, is_private, index: OnceLock::new() }
    }

    /// Every name, with its decision.
    pub fn entries(&self) -> impl Iterator<Item = (String, Decision)> {
        let names = |&(decision, names): &(Decision, &'static str)| {
            names.split_whitespace().map(move |name| (name.replace('~', " "), decision))
        };
        self.rows.iter().flat_map(names)
    }

    /// None if `name` is in no row.
    pub fn decision(&self, name: &[u8]) -> Option<Decision> {
        let index = || self.entries().map(|(name, it)| (name.into_bytes(), it)).collect();
        self.index.get_or_init(index).get(name).copied()
    }

    /// What becomes of a name that lowering has no code for, here or with this value.
    pub(crate) fn unmet(&self, name: &[u8]) -> Option<Unmet> {
        match self.decision(name) {
            Some(Decision::Hint) => None,
            None if (self.is_private)(name) => None,
            decision => {
                let is_error = !matches!(decision, Some(Decision::Unheeded(_)));
                Some(Unmet { is_error, decision, noun: self.noun, name: name.into() })
            }
        }
    }

    /// Fails unless `name`, which lowering has no code for, may be passed over.
    pub(crate) fn pass_over(&self, name: &[u8], pos: Pos) -> Result<()> {
        self.unmet(name).map_or(Ok(()), |unmet| unmet.check(pos))
    }
}

impl Unmet {
    /// Fails unless a warning will do.
    pub fn check(&self, pos: Pos) -> Result<()> {
        if self.is_error { Err(Fault::unsupported(pos, self.to_string())) } else { Ok(()) }
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, name) = (self.noun, quoted(&self.name));
        match self.decision {
            None => write!(f, "the unknown {noun} {name}"),
            Some(Decision::Followed) => write!(f, "the {noun} {name}, here or with this value"),
            Some(Decision::Refused(flag) | Decision::Unheeded(flag)) if !flag.is_empty() => {
                write!(f, "the {noun} {name} (clang's {flag})")
            }
            Some(_) => write!(f, "the {noun} {name}"),
        }
    }
}
