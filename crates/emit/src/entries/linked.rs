//! Which symbols a function's locations may name.
//!
//! Debug sections keep nothing alive, and are not relocated at run time. A symbol that the linker
//! drops, or that a shared library supplies, would silently get a wrong address there.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use varloc_target::Format;

use crate::buffer::{Anchor, Slice};
use crate::module::definitions::Definitions;
use crate::{Module, Options, Reference, SymbolId, SymbolKind, WasmField};

/// The symbols that have their true addresses whenever one function is linked.
pub(super) struct LinkedSymbols<'a> {
    module: &'a Module,
    definitions: &'a Definitions,
    options: &'a Options,
    function: u32,
    /// Those whose addresses the function uses.
    used: OnceCell<FxHashSet<SymbolId>>,
}

impl<'a> LinkedSymbols<'a> {
    pub(super) fn new(
        module: &'a Module,
        definitions: &'a Definitions,
        options: &'a Options,
        function: u32,
    ) -> Self {
        LinkedSymbols { module, definitions, options, function, used: OnceCell::new() }
    }

    /// Whether these are all the symbols that an expression needs.
    pub(super) fn resolve(&self, expression: Slice<'_>) -> bool {
        expression.holes.iter().all(|hole| match hole.anchor {
            Anchor::Symbol(symbol) => self.contains(symbol, hole.addend),
            _ => true,
        })
    }

    fn contains(&self, id: SymbolId, addend: i64) -> bool {
        let symbol = &self.module.symbols[id];
        let is_defined = self.definitions.get(id).is_some();
        let is_fixed = match self.options.format() {
            Format::Wasm if self.options.is_position_independent => {
                return symbol.kind == SymbolKind::Data && self.is_used(id);
            }
            Format::Wasm => symbol.kind == SymbolKind::Data || addend == 0,
            Format::Elf => is_defined && !symbol.is_thread_local,
        };
        let is_retained = is_defined && symbol.is_retained && symbol.kind == SymbolKind::Data;
        is_fixed && (is_retained || self.is_used(id))
    }

    fn is_used(&self, id: SymbolId) -> bool {
        self.used.get_or_init(|| self.find_used()).contains(&id)
    }

    fn find_used(&self) -> FxHashSet<SymbolId> {
        let relocations = &self.module.functions[self.function as usize].relocations;
        let used = relocations.iter().filter_map(|relocation| match &relocation.reference {
            // A wasm function that is only called has no place in the table, and so no address.
            Reference::Wasm(WasmField::Callee(..)) => None,
            // The entry may point into another module.
            Reference::Wasm(WasmField::GotEntry(_)) => None,
            reference => reference.symbol(),
        });
        used.collect()
    }
}
