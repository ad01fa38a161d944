//! The data structures of MIR, which every stage of every target shares.
//!
//! A [`Function`] is generic over its instruction set. It starts in SSA form, with block
//! parameters for phis. Allocation gives each [`Operand`] a [`Place`]; from then on the places say
//! what the code does, and values, block parameters and edge arguments remain only as the names by
//! which debug [`Record`]s find their variables.

#[macro_use]
mod keywords;

mod aliasing;
mod assembly;
mod attributes;
mod behaviour;
mod exceptions;
mod facts;
mod features;
mod frame;
mod function;
mod inst;
mod module;
mod record;
mod signature;
mod spot;
mod types;
mod value;

pub use aliasing::{AccessTag, AliasScope, AliasType, AliasTypeData, ScopeList};
pub use assembly::{Assembly, AssemblyId, Constraint, Placeholder};
pub use attributes::{Attribute, Directives, Instrument, InstrumentPoint, Setjmp};
pub use behaviour::{MemoryEffects, ModRef, PointerFacts, PointerFlags, Traits};
use cranelift_entity::{EntityRef, SecondaryMap};
pub use exceptions::{Clause, ExceptionTable};
pub use facts::{AssignmentId, FactTable, Facts, Flags};
pub use features::{Feature, Features};
pub use frame::{Activation, Content, Frame, Marks, Packing, Slot, SlotData, SlotKind, StackUsage};
pub use function::{Block, BlockData, Edge, Function, Literal};
pub use inst::{
    CallSite, Inst, LiteralType, Opcode, Operand, Place, Position, Provenance, SideEffect,
};
pub use keywords::Keyword;
pub use module::{
    Binding, CUSTOM_SECTION, Data, DataRelocation, Definition, FunctionSymbol, Hook, Module,
    RelocationKind, Substitute, Symbol, SymbolData, Symbols, ThreadLocal, Visibility, WasmVariable,
};
pub use record::{Assignment, Description, Home, Link, Record, RecordKind};
pub use signature::{Convention, Extension, Parameter, Passing, Signature, SignatureId};
pub use spot::Spot;
pub use types::{Align, Type, Vector, low_bits, sign_extend};
pub use value::{Derivation, Immediate, Origin, Value, Values};
pub use varloc_target::{Exceptions, Format, Target as Architecture};

/// A map with room for the first `count` entities. One that grows as it is filled is much slower.
pub fn sized_map<E: EntityRef, T: Clone + Default>(count: usize) -> SecondaryMap<E, T> {
    let mut map = SecondaryMap::new();
    map.resize(count);
    map
}
