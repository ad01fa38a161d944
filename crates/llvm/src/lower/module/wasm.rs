//! What only a wasm module has: its features, and variables outside memory.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use varloc_mir::ir::{
    Definition, Feature, Features, Format, Symbol, ThreadLocal, Type, WasmVariable,
};

use super::ModuleLowering;
use crate::error::{Fault, Pos, Result};
use crate::lower::body::EMSCRIPTEN_RETURN_ADDRESS;
use crate::lower::features::wasm_features;
use crate::lower::fold::Folded;
use crate::model::{Class, Shape, Variable};

impl ModuleLowering<'_> {
    /// Settles the module's features, and how its code reaches symbols.
    pub(super) fn choose_wasm_machine(&mut self) -> Result<()> {
        let mut features = self.features_of_functions()?.unwrap_or(self.options.wasm_features);
        let is_position_independent = self.flags.is_pic || self.options.is_position_independent;
        // Only Emscripten's loader finds a thread's variables in other modules.
        let imports_thread_locals =
            is_position_independent && self.types.target.triple.is_emscripten;
        let symbols = &mut self.module.symbols;
        let count = symbols.iter().len();
        for symbol in (0..count).map(Symbol::new) {
            let Some(model) = &mut symbols[symbol].thread_local else { continue };
            // Without bulk memory, the linker cannot give each thread its variables.
            if !features.has(Feature::BulkMemory) {
                features = features.without(Feature::Atomics);
            }
            if features.has(Feature::Atomics) && !imports_thread_locals {
                *model = ThreadLocal::LocalExec;
            }
        }
        if self.types.target.triple.is_emscripten {
            symbols.intern(EMSCRIPTEN_RETURN_ADDRESS);
        }
        self.module.directives.features = features;
        self.module.directives.is_position_independent = is_position_independent;
        varloc_mir::wasm::declare_unwinding(&mut self.module);
        Ok(())
    }

    /// What a variable is, if it is a global or a table of wasm's own and not data in memory.
    pub(super) fn wasm_variable(
        &self,
        variable: &Variable,
        pos: Pos,
    ) -> Result<Option<Definition>> {
        let (ty, is_table) = match self.types.shape(variable.ty) {
            Some(&Shape::Array { element, .. }) => (element, true),
            _ => (variable.ty, false),
        };
        let is_reference = ty.class() == Some(Class::Reference);
        if !variable.is_outside_memory && !is_reference {
            return Ok(None);
        }
        let unsupported = |construct: &str| Fault::unsupported(pos, construct);
        if self.module.target().format != Format::Wasm {
            return Err(unsupported("address spaces"));
        }
        let ty = match self.types.value_types(ty)[..] {
            [ty] if is_reference => ty,
            [ty @ (Type::I32 | Type::I64 | Type::F32 | Type::F64)] if !is_table => ty,
            _ => return Err(unsupported("a wasm global of a type that wasm lacks")),
        };
        let initial =
            variable.initialiser.map(|(value, pos)| match self.folder().fold(value, pos)? {
                Folded::Undefined => Ok(0),
                value => value
                    .as_bits()
                    .ok_or_else(|| unsupported("a wasm global that starts as an address")),
            });
        let variable =
            WasmVariable { ty, is_constant: variable.is_constant, initial: initial.transpose()? };
        Ok(Some(if is_table { Definition::Table(variable) } else { Definition::Global(variable) }))
    }

    /// As in LLVM, a feature that one definition has is given to all.
    fn features_of_functions(&self) -> Result<Option<Features>> {
        let (mut all, mut seen) = (None, FxHashSet::default());
        for global in self.definitions.iter().map(|it| &self.input.module.globals[it.global]) {
            if !seen.insert(global.properties.attributes) {
                continue;
            }
            let attributes = self.attributes(global)?;
            let own =
                match (attributes.target_cpu.as_deref(), attributes.target_features.as_deref()) {
                    (None, None) => self.options.wasm_features,
                    (cpu, list) => wasm_features(cpu.unwrap_or_default(), list.unwrap_or_default()),
                };
            all = Some(own.union(all.unwrap_or(Features::NONE)));
        }
        Ok(all)
    }
}
