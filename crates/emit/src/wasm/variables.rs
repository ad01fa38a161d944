//! The globals and tables that code and DWARF refer to.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use wasm_encoder::{ConstExpr, GlobalType, Ieee32, Ieee64, RefType, TableType, ValType};

use super::ENVIRONMENT;
use crate::{LinkerGlobal, Module, SymbolId, SymbolKind, ValueType, WasmVariable};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Global {
    StackPointer,
    Linker(LinkerGlobal),
    /// An entry of the global offset table. A relocation names the symbol that it points to.
    Got(SymbolId),
    Named(SymbolId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Table {
    /// The one into which pointers to functions are indices.
    Functions,
    /// The one through which references are called. Each object defines it weakly.
    Calls,
    Named(SymbolId),
}

/// The globals or the tables of a file, by number. The imported ones come first.
pub(super) struct Space<T> {
    pub(super) imported: Vec<T>,
    pub(super) defined: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T: Copy + Eq + Hash> Space<T> {
    /// `members` may have repeats.
    pub(super) fn new(mut members: Vec<T>, is_imported: impl Fn(T) -> bool) -> Self {
        let mut numbers = FxHashMap::default();
        members.retain(|&member| numbers.insert(member, 0).is_none());
        let (imported, defined): (Vec<_>, Vec<_>) =
            members.iter().partition(|&&it| is_imported(it));
        numbers.extend(imported.iter().chain(&defined).copied().zip(0..));
        Space { imported, defined, numbers }
    }

    pub(super) fn number(&self, member: T) -> u32 {
        self.numbers[&member]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        (0..).zip(self.imported.iter().chain(&self.defined).copied())
    }
}

impl Global {
    pub(super) fn name(self, module: &Module) -> &str {
        match self {
            Global::StackPointer => "__stack_pointer",
            Global::Linker(LinkerGlobal::MemoryBase) => "__memory_base",
            Global::Linker(LinkerGlobal::TableBase) => "__table_base",
            Global::Linker(LinkerGlobal::ThreadBase) => "__tls_base",
            Global::Linker(LinkerGlobal::ThreadSize) => "__tls_size",
            Global::Linker(LinkerGlobal::ThreadAlign) => "__tls_align",
            Global::Got(symbol) | Global::Named(symbol) => &module.symbols[symbol].name,
        }
    }

    /// The module that it is imported from.
    pub(super) fn source(self, module: &Module) -> &'static str {
        match self {
            Global::Got(symbol) if module.symbols[symbol].kind == SymbolKind::Function => {
                "GOT.func"
            }
            Global::Got(_) => "GOT.mem",
            _ => ENVIRONMENT,
        }
    }

    pub(super) fn ty(self, module: &Module) -> GlobalType {
        let (val_type, mutable) = match self {
            Global::Named(symbol) => {
                let WasmVariable { ty, is_constant, .. } = variable(module, symbol);
                (value_type(&ty), !is_constant)
            }
            Global::Linker(own) => (ValType::I32, own == LinkerGlobal::ThreadBase),
            Global::StackPointer | Global::Got(_) => (ValType::I32, true),
        };
        GlobalType { val_type, mutable, shared: false }
    }
}

impl Table {
    pub(super) fn name(self, module: &Module) -> &str {
        match self {
            Table::Functions => "__indirect_function_table",
            Table::Calls => "__funcref_call_table",
            Table::Named(symbol) => &module.symbols[symbol].name,
        }
    }

    /// `functions` is how many have a slot in the table of functions.
    pub(super) fn ty(self, module: &Module, functions: usize) -> TableType {
        let (element_type, minimum, maximum) = match self {
            Table::Functions => (RefType::FUNCREF, functions as u64 + 1, None),
            Table::Calls => (RefType::FUNCREF, 1, Some(1)),
            Table::Named(symbol) => match variable(module, symbol).ty {
                ValueType::FuncRef => (RefType::FUNCREF, 0, None),
                _ => (RefType::EXTERNREF, 0, None),
            },
        };
        TableType { element_type, table64: false, minimum, maximum, shared: false }
    }
}

fn variable(module: &Module, symbol: SymbolId) -> WasmVariable {
    module.symbols[symbol].variable.expect("each global and table has been checked to have a type")
}

/// What a global that the module defines starts as.
pub(super) fn initialiser(module: &Module, symbol: SymbolId) -> ConstExpr {
    let WasmVariable { ty, initial, .. } = variable(module, symbol);
    let bits = initial.unwrap_or(0);
    match value_type(&ty) {
        ValType::I32 => ConstExpr::i32_const(bits as i32),
        ValType::I64 => ConstExpr::i64_const(bits as i64),
        ValType::F32 => ConstExpr::f32_const(Ieee32::new(bits as u32)),
        ValType::F64 => ConstExpr::f64_const(Ieee64::new(bits)),
        ValType::V128 => ConstExpr::v128_const(bits.into()),
        ValType::Ref(reference) => ConstExpr::ref_null(reference.heap_type),
    }
}

pub(super) fn value_type(ty: &ValueType) -> ValType {
    match ty {
        ValueType::I32 => ValType::I32,
        ValueType::I64 => ValType::I64,
        ValueType::F32 => ValType::F32,
        ValueType::F64 => ValType::F64,
        ValueType::V128 => ValType::V128,
        ValueType::ExnRef => ValType::EXNREF,
        ValueType::ExternRef => ValType::EXTERNREF,
        ValueType::FuncRef => ValType::FUNCREF,
    }
}
