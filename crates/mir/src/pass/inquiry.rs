//! The question of `varloc explain`, and the answers that the optimiser and tracking give to it.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashSet;
use varloc_source::{FileId, ScopeId, VariableId};

use crate::ir::{Function, Module};

/// Asks tracking for an account of some variables of one function.
pub struct Inquiry {
    /// The function's symbol, and any aliases.
    symbols: Vec<String>,
    variables: HashSet<Identity>,
    account: Mutex<Option<Account>>,
    /// Those of one function are in the order of its passes.
    losses: Mutex<Vec<Loss>>,
}

/// Something that a pass of the optimiser took from a debugger.
#[derive(Clone, Copy)]
pub struct Loss {
    pub pass: &'static str,
    /// The subprogram of the function that it ran on, which may be inlined later.
    pub host: ScopeId,
    pub what: Lost,
}

#[derive(Clone, Copy)]
pub enum Lost {
    /// Its value, somewhere.
    Variable(VariableId),
    /// Every statement on this line.
    Line(Option<FileId>, u32),
}

/// The reasons for the gaps of one function's variables.
pub struct Account {
    /// Those that were asked about, in the order of their entries.
    pub variables: Vec<(Identity, History)>,
    /// The lines of the function's own file at which an unoptimised build stops. With each comes
    /// the pass that removed its statements, if one did.
    pub lines: BTreeMap<u32, Option<&'static str>>,
}

/// What became of one variable.
#[derive(Default)]
pub struct History {
    /// The reason, from each offset on, that it has no location if it has none.
    pub gaps: Vec<(u32, Gap)>,
    /// The optimiser's passes that took a value from it.
    pub passes: Vec<&'static str>,
}

/// What tells a variable's entry from nearly every other in its function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub name: String,
    pub line: u64,
    /// How many inlined calls it is inside.
    pub inline_depth: usize,
    /// The offset at which its scope starts.
    pub scope_start: u64,
}

impl Inquiry {
    pub fn new(symbols: Vec<String>, variables: HashSet<Identity>) -> Self {
        Inquiry { symbols, variables, account: Mutex::default(), losses: Mutex::default() }
    }

    /// None if tracking gave up on the function.
    pub fn into_account(self) -> Option<Account> {
        self.account.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, losses: impl Iterator<Item = Loss>) {
        self.losses.lock().unwrap_or_else(PoisonError::into_inner).extend(losses);
    }

    /// The losses in the functions with these subprograms, in an order that no thread decides.
    pub(crate) fn losses_in(&self, hosts: &FxHashSet<ScopeId>) -> Vec<Loss> {
        let all = self.losses.lock().unwrap_or_else(PoisonError::into_inner);
        let mut losses: Vec<_> =
            all.iter().copied().filter(|it| hosts.contains(&it.host)).collect();
        losses.sort_by_key(|loss| loss.host);
        losses
    }

    pub(crate) fn concerns<Op>(&self, module: &Module, function: &Function<Op>) -> bool {
        self.symbols.contains(&module.symbols[function.symbol].name)
    }

    pub(crate) fn asks_about(&self, variable: &Identity) -> bool {
        self.variables.contains(variable)
    }

    /// A function with inline assembly may be encoded again. Its last account counts.
    pub(crate) fn answer(&self, account: Account) {
        *self.account.lock().unwrap_or_else(PoisonError::into_inner) = Some(account);
    }
}

/// Why a variable has no location. Those up to `MissingPieces` are in the IR already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// No record gives it a value, anywhere in the function.
    NeverAssigned,
    NotYetAssigned,
    /// Its last record has no value.
    Dropped,
    /// The paths that meet at a block describe it in ways that cannot be joined.
    PathsDisagree,
    MissingPieces,
    /// Tracking forgot it, after the last block with code of its scope.
    ScopeOver,
    /// Tracking found it, but not as anything that DWARF can safely say.
    Inexpressible,
    NotComputed,
    /// Its value was nowhere by the time of its record.
    GoneBeforehand,
    NoFrame,
    /// The paths that meet at a block leave it in different places.
    Scattered,
    Popped,
    Overwritten,
    DestroyedByCall,
}

impl Cause {
    /// Whether no back end could have done better.
    pub fn is_in_ir(self) -> bool {
        self <= Cause::MissingPieces
    }

    /// Whether the variable has no value to look for.
    pub(crate) fn is_unbound(self) -> bool {
        self <= Cause::ScopeOver
    }
}

/// A cause, and where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub cause: Cause,
    /// The offset of the instruction to blame, or of the block at which paths meet.
    pub at: Option<u32>,
    /// Whether other paths to here are free of that cause.
    pub on_some_paths: bool,
}

impl From<Cause> for Gap {
    fn from(cause: Cause) -> Self {
        Gap { cause, at: None, on_some_paths: false }
    }
}
