//! MIR's things as the emitter takes them.

mod module;
mod statement;

use cranelift_entity::EntityRef;
use varloc_emit as emit;

pub use module::{check_size, module, sign};
pub use statement::Statement;

use crate::ir::{Clause, ExceptionTable, Symbol, Type};

impl From<Symbol> for emit::SymbolId {
    fn from(symbol: Symbol) -> Self {
        emit::SymbolId::new(symbol.index())
    }
}

/// The address `addend` bytes past `symbol`.
pub(crate) fn address(symbol: Symbol, addend: impl Into<i64>) -> emit::Address {
    emit::Address { symbol: symbol.into(), addend: addend.into() }
}

impl From<Type> for emit::ValueType {
    /// The wasm type of a legal type.
    fn from(ty: Type) -> Self {
        match ty {
            Type::Int(..=32) | Type::F16 => Self::I32,
            Type::Int(_) | Type::F128 => Self::I64,
            Type::Exception => Self::ExnRef,
            Type::ExternRef => Self::ExternRef,
            Type::FuncRef => Self::FuncRef,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            Type::Vector(_) => Self::V128,
        }
    }
}

/// A table with no landings yet.
pub(crate) fn exception_table(table: &ExceptionTable) -> Box<emit::ExceptionTable> {
    let clause = |clause: &Clause| match clause {
        Clause::Catch(number) => emit::Clause::Catch(*number),
        Clause::Filter(numbers) => emit::Clause::Filter(numbers.clone()),
        Clause::Cleanup => emit::Clause::Cleanup,
    };
    let mut output = emit::ExceptionTable::new(table.personality.into());
    output.types = table.types.iter().map(|ty| ty.map(Into::into)).collect();
    output.actions = table.actions.iter().map(|all| all.iter().map(clause).collect()).collect();
    output.into()
}
