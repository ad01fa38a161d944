//! Places in MIR, for messages to point at.

use varloc_source::{ScopeId, SiteId, TypeId};

use super::{Block, Symbol, Value};

/// The part of a module, or of one of its functions.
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
