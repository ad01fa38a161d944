//! Pushes the addresses of symbols, as `DynamicLinking.md` in WebAssembly's tool conventions has it.
//!
//! | Symbol | Code |
//! |---|---|
//! | any, at a fixed address | `i32.const` |
//! | in the same position-independent module | `global.get __memory_base` or `__table_base`, plus an `i32.const` |
//! | thread-local, in the same module | `global.get __tls_base`, plus an `i32.const` |
//! | perhaps in another module | `global.get` of its entry in the global offset table |
//!
//! Each sequence works above the top of the operand stack, so value tracking sees one instruction.

use varloc_emit::{Address, LinkerGlobal, WasmField};

use super::{Encoder, HOLE};
use crate::ir::{Binding, Definition, Symbol, ThreadLocal};

impl Encoder<'_> {
    pub(super) fn address(&mut self, symbol: Symbol, offset: i32) {
        let address = Address { symbol: symbol.into(), addend: offset.into() };
        if !self.module.directives.is_position_independent {
            return self.constant(WasmField::Constant(address));
        }
        match self.module.symbols.definition(symbol) {
            _ if !self.is_near(symbol) => self.imported_address(symbol, offset),
            Definition::Function(_) => {
                self.based(LinkerGlobal::TableBase, WasmField::Distance(address))
            }
            _ => self.based(LinkerGlobal::MemoryBase, WasmField::Distance(address)),
        }
    }

    pub(super) fn thread_local_address(&mut self, symbol: Symbol) {
        let is_own = self.module.symbols[symbol].thread_local == Some(ThreadLocal::LocalExec);
        if is_own || self.is_near(symbol) {
            let address = Address { symbol: symbol.into(), addend: 0 };
            self.based(LinkerGlobal::ThreadBase, WasmField::Distance(address));
        } else {
            self.imported_address(symbol, 0);
        }
    }

    pub(super) fn exception_table(&mut self) {
        match self.module.directives.is_position_independent {
            true => self.based(LinkerGlobal::MemoryBase, WasmField::ExceptionTable),
            false => self.constant(WasmField::ExceptionTable),
        }
    }

    pub(super) fn get_global(&mut self, global: WasmField) {
        self.sink().global_get(HOLE);
        self.relocate(0, global);
    }

    fn is_near(&self, symbol: Symbol) -> bool {
        let symbol = &self.module.symbols[symbol];
        symbol.is_near || matches!(symbol.binding, Binding::Local | Binding::Private)
    }

    fn constant(&mut self, field: WasmField) {
        self.sink().i32_const(HOLE as i32);
        self.relocate(0, field);
    }

    fn based(&mut self, base: LinkerGlobal, distance: WasmField) {
        self.get_global(WasmField::LinkerGlobal(base));
        self.constant(distance);
        self.sink().i32_add();
    }

    fn imported_address(&mut self, symbol: Symbol, offset: i32) {
        self.get_global(WasmField::GotEntry(symbol.into()));
        if offset != 0 {
            self.sink().i32_const(offset).i32_add();
        }
    }
}
