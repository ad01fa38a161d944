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
mod ssa;
mod structure;
mod types;
mod unwinding;

use cranelift_entity::{EntityRef, SecondaryMap};
use varloc_source::{ScopeId, SiteId, TypeId};

pub use module::verify as module;

use crate::ir::{Architecture, Block, Function, Module, Opcode, Symbol, Value};
use crate::pass::Context;
use crate::pipeline::{Body, Stage, Target, with_function};
use crate::{Error, Result};

/// A broken rule.
#[derive(Debug)]
pub struct Fault {
    pub spot: Spot,
    pub error: Error,
}

/// The part of a module, or of the function being verified, that breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Symbol(Symbol),
    Hook(Symbol),
    Scope(ScopeId),
    Type(TypeId),
    Site(SiteId),
    Function,
    Block(Block),
    Inst(Block, usize),
    Record(Block, usize),
    /// The origin of this value.
    Value(Value),
}

impl Spot {
    fn check(self, rules: impl FnOnce() -> Result<()>) -> Result<(), Fault> {
        rules().map_err(|error| Fault { spot: self, error })
    }
}

/// Checks a function at `stage`, in a module that has been [verified](module()).
pub fn body<T: Target>(cx: &Context<'_>, body: &Body<T>, stage: Stage<T>) -> Result<(), Fault> {
    let is_ssa = !stage.has_run(T::LEAVES_SSA);
    let result = with_function!(body, function => common(cx.module, function, is_ssa));
    let result = result.and_then(|()| match body {
        Body::Generic(function) => {
            types::verify(cx.module, function, &|pass| stage.has_run(pass))?;
            unwinding::pads(function).and_then(|()| unwinding::returns(function))
        }
        Body::Selected(function) => {
            Spot::Function.check(|| T::verify(cx, function, stage))?;
            // Where a table finds a pad by its address, any block can be one.
            let has_pad_ops = cx.module.architecture == Architecture::Wasm32;
            if has_pad_ops { unwinding::pads(function) } else { Ok(()) }
        }
    });
    result.map_err(|Fault { spot, error }| {
        let Spot::Inst(block, index) = spot else { return Fault { spot, error } };
        let from = with_function!(body, function => function.blocks[block].insts[index].from);
        Fault { spot, error: error.at(from.site.expand()) }
    })
}

/// The rules of every instruction set.
fn common<Op: Opcode>(module: &Module, function: &Function<Op>, is_ssa: bool) -> Result<(), Fault> {
    debug::origins(&function.values)?;
    structure::verify(module, function)?;
    unwinding::table(function)?;
    debug::records(module, function)?;
    if is_ssa { ssa::verify(function) } else { Ok(()) }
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
