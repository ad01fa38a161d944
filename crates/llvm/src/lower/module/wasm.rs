//! What holds for all the code of a wasm module.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use varloc_mir::ir::{Feature, Features, Symbol, ThreadLocal};

use super::ModuleLowering;
use crate::error::Result;
use crate::lower::body::EMSCRIPTEN_RETURN_ADDRESS;
use crate::lower::features::wasm_features;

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
        Ok(())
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
