//! `remove-dead-functions`: deletes the local functions that nothing outside the module can reach.
//!
//! It leaves no symbol local without a body. A record that names a deleted function loses its value.
//! The bodies that were only for inlining go too.
//!
//! ```text
//! function @main: call @used           function @main: call @used
//! function @used local           =>    function @used local
//! function @unused local
//! ```

use cranelift_entity::EntitySet;

use crate::analysis::references;
use varloc_mir::generic::{Function, is_routine};
use varloc_mir::ir::{Binding, Definition, Immediate, Module, Origin, Symbol, SymbolData};

pub fn run(module: &mut Module, functions: &mut Vec<Function>) {
    module.symbols.drop_advisory(functions, |function| function.symbol);
    let is_live = reachable(module, functions);
    for dead in functions.extract_if(.., |function| !is_live.contains(function.symbol)) {
        let name = std::mem::take(&mut module.symbols[dead.symbol].name);
        module.symbols[dead.symbol] = SymbolData { name, ..SymbolData::default() };
    }
    for Function { values, .. } in functions {
        for value in values.iter() {
            if let Some(Immediate::Symbol { symbol, .. }) = values.as_immediate(value)
                && !is_live.contains(symbol)
            {
                values.set_origin(value, Origin::Immediate(Immediate::Undefined));
            }
        }
    }
}

fn reachable(module: &Module, functions: &[Function]) -> EntitySet<Symbol> {
    let hooks = module.constructors.iter().chain(&module.destructors);
    let mut pending: Vec<_> =
        hooks.flat_map(|hook| hook.associated.into_iter().chain([hook.function])).collect();
    pending.extend(module.symbols.iter().filter(|(_, data)| is_root(data)).map(|(it, _)| it));
    // Assembly may name any symbol in its text.
    if functions.iter().any(|function| !function.assemblies.is_empty()) {
        pending.extend(functions.iter().map(|function| function.symbol));
    }

    let (references, mut is_live) = (references(functions), EntitySet::new());
    while let Some(symbol) = pending.pop() {
        if !is_live.insert(symbol) {
            continue;
        }
        pending.extend(module.symbols[symbol].linked_to);
        match &module.symbols[symbol].definition {
            Definition::Function(_) => pending.extend(&references[symbol]),
            Definition::Data(Some(data)) => {
                pending.extend(data.relocations.iter().map(|it| it.symbol));
            }
            Definition::Alias { target, .. } => pending.push(*target),
            Definition::Data(None) | Definition::Tag => {}
        }
    }
    is_live
}

/// Whether a symbol stays even if nothing in the module names it.
fn is_root(symbol: &SymbolData) -> bool {
    let Definition::Function(function) = &symbol.definition else { return true };
    let is_placed = symbol.section.is_some() || symbol.comdat.is_some();
    !matches!(symbol.binding, Binding::Local | Binding::Private)
        || symbol.is_retained
        || is_placed
        || function.export_name.is_some()
        // Later passes may call it.
        || is_routine(&symbol.name)
}
