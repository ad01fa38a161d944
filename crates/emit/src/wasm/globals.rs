//! The globals that code and DWARF refer to.

use wasm_encoder::{GlobalType, ImportSection, ValType};

use super::ENVIRONMENT;
use crate::{LinkerGlobal, Module, SymbolId, SymbolKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Global {
    StackPointer,
    Linker(LinkerGlobal),
    /// An entry of the global offset table. A relocation names the symbol that it points to.
    Got(SymbolId),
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
            Global::Got(symbol) => &module.symbols[symbol].name,
        }
    }

    pub(super) fn ty(self) -> GlobalType {
        let mutable = matches!(
            self,
            Global::StackPointer | Global::Linker(LinkerGlobal::ThreadBase) | Global::Got(_)
        );
        GlobalType { val_type: ValType::I32, mutable, shared: false }
    }

    pub(super) fn import(self, module: &Module, imports: &mut ImportSection) {
        let source = match self {
            Global::Got(symbol) if module.symbols[symbol].kind == SymbolKind::Function => {
                "GOT.func"
            }
            Global::Got(_) => "GOT.mem",
            _ => ENVIRONMENT,
        };
        imports.import(source, self.name(module), self.ty());
    }
}
