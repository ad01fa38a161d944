//! The verifier: checks what passes take for granted.
//!
//! All parsed MIR is verified, so that a mistake in a hand-written file is an error and not a
//! panic further on. Under `--verify` it also runs after every pass.

/// Returns an error, with a message as for `format!`, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::invalid(format!($($message)*)));
        }
    };
}

mod debug;
mod facts;
mod module;
mod references;
mod ssa;
mod structure;
mod types;
mod unwinding;
mod vectors;

use cranelift_entity::{EntityRef, SecondaryMap};

pub use module::verify as module;
pub use ssa::verify as ssa;

use crate::ir::{Exceptions, Function, Module, Opcode, Spot};
use crate::{Error, Result, generic};

/// What passes have made true of a generic function so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Legality {
    /// Whether each vector in a signature or in inline assembly fills a register.
    pub passes_legal_vectors: bool,
    /// Whether every vector does.
    pub has_legal_vectors: bool,
    pub has_no_lifetimes: bool,
    pub has_no_queries: bool,
    pub has_no_unreachable_blocks: bool,
    /// Whether no operation [needs expanding](generic::needs_expanding).
    pub is_expanded: bool,
    pub has_no_switches: bool,
    /// Whether each value has a type that one register holds.
    pub has_legal_types: bool,
}

/// A broken rule.
#[derive(Debug)]
pub struct Fault {
    pub spot: Spot,
    pub error: Error,
}

impl Spot {
    pub(crate) fn check(self, rules: impl FnOnce() -> Result<()>) -> Result<(), Fault> {
        rules().map_err(|error| Fault { spot: self, error })
    }
}

/// The rules of every instruction set, in a module that has been [verified](module()).
pub fn function<Op: Opcode>(module: &Module, function: &Function<Op>) -> Result<(), Fault> {
    debug::origins(&function.values)?;
    structure::verify(module, function)?;
    unwinding::table(function)?;
    debug::records(module, function)
}

/// The rules of the generic operations.
pub fn generic(
    module: &Module,
    function: &generic::Function,
    legality: Legality,
) -> Result<(), Fault> {
    types::verify(module, function, legality)?;
    unwinding::pads(function).and_then(|()| unwinding::returns(function))
}

/// The rules for a target's own pads, if an operation starts them.
pub fn pads<Op: Opcode>(module: &Module, function: &Function<Op>) -> Result<(), Fault> {
    match module.target().exceptions {
        Exceptions::Instructions => unwinding::pads(function),
        Exceptions::Tables => Ok(()),
    }
}

/// A node that is on a cycle, if any is.
fn find_cycle<Node: EntityRef, Next: IntoIterator<Item = Node>>(
    nodes: impl Iterator<Item = Node>,
    next: impl Fn(Node) -> Next,
) -> Option<Node> {
    #[derive(Clone, Copy, Default, PartialEq)]
    enum State {
        #[default]
        Unseen,
        OnPath,
        Done,
    }
    let mut states = SecondaryMap::<Node, State>::new();
    let mut path = Vec::new();
    for root in nodes {
        let mut found = Some(root);
        loop {
            match found.map(|node| (node, states[node])) {
                Some((node, State::OnPath)) => return Some(node),
                Some((node, State::Unseen)) => {
                    states[node] = State::OnPath;
                    path.push((node, next(node).into_iter()));
                }
                Some((_, State::Done)) => {}
                None => states[path.pop()?.0] = State::Done,
            }
            let Some((_, rest)) = path.last_mut() else { break };
            found = rest.next();
        }
    }
    None
}
