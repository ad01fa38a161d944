//! `remove-dead-functions`: deletes the functions and constants that nothing outside the module can
//! reach, and that no other module expects of this one.
//!
//! It leaves no symbol local without a body. A record that names a deleted symbol loses its value,
//! but at `-Og` a kept one keeps the symbol. The bodies that were only for inlining go too.
//!
//! ```text
//! function @main: call @used           function @main: call @used
//! function @used local           =>    function @used local
//! function @unused local
//! ```

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use varloc_mir::generic::{Function, is_routine};
use varloc_mir::ir::{Binding, Definition, Module, Symbol, SymbolData};
use varloc_mir::pass::Kept;

use crate::analysis::references;
use crate::edit::{forget_symbols, named_by};

pub fn run(module: &mut Module, functions: &mut Vec<Function>, kept: &Kept) {
    module.symbols.drop_advisory(functions, |function| function.symbol);
    let is_live = reachable(module, functions, kept);
    functions.retain(|function| is_live.contains(function.symbol));
    let dead: Vec<_> =
        module.symbols.iter().map(|(it, _)| it).filter(|&it| !is_live.contains(it)).collect();
    for symbol in dead {
        let name = std::mem::take(&mut module.symbols[symbol].name);
        module.symbols[symbol] = SymbolData { name, ..SymbolData::default() };
    }
    functions.iter_mut().for_each(|it| forget_symbols(it, |symbol| !is_live.contains(symbol)));
}

fn reachable(module: &Module, functions: &[Function], kept: &Kept) -> EntitySet<Symbol> {
    let hooks = module.constructors.iter().chain(&module.destructors);
    let mut pending: Vec<_> =
        hooks.flat_map(|hook| hook.associated.into_iter().chain([hook.function])).collect();
    pending.extend(module.symbols.iter().filter(|(_, data)| is_root(data)).map(|(it, _)| it));
    let mut references = references(functions);
    for function in functions.iter().filter(|_| !kept.is_empty()) {
        let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
        let records = records.filter(|record| kept.has_record(&module.source, record));
        references[function.symbol].extend(records.flat_map(|it| named_by(&function.values, it)));
    }
    // A linker takes each group from one object, so no object may have only a part of it.
    let mut groups = FxHashMap::<&str, Vec<Symbol>>::default();
    for (symbol, data) in module.symbols.iter() {
        data.comdat.iter().for_each(|name| groups.entry(name).or_default().push(symbol));
    }

    let mut is_live = EntitySet::new();
    while let Some(symbol) = pending.pop() {
        if !is_live.insert(symbol) {
            continue;
        }
        let SymbolData { definition, linked_to, comdat, .. } = &module.symbols[symbol];
        pending.extend(linked_to);
        pending
            .extend(comdat.as_deref().and_then(|name| groups.remove(name)).into_iter().flatten());
        match definition {
            Definition::Function(_) => pending.extend(&references[symbol]),
            Definition::Data(Some(data)) => {
                pending.extend(data.relocations.iter().map(|it| it.symbol))
            }
            Definition::Alias { target, .. } => pending.push(*target),
            Definition::Data(None)
            | Definition::Tag
            | Definition::Global(_)
            | Definition::Table(_) => {}
        }
    }
    is_live
}

/// Whether a symbol stays even if nothing in the module names it.
fn is_root(symbol: &SymbolData) -> bool {
    let is_local = matches!(symbol.binding, Binding::Local | Binding::Private);
    let may_go = match &symbol.definition {
        // Later passes may call a routine.
        Definition::Function(function) => {
            function.is_defined
                && (is_local || symbol.is_discardable)
                && function.export_name.is_none()
                && !is_routine(&symbol.name)
        }
        // A debugger can show a variable that the code never uses.
        Definition::Data(Some(data)) => {
            data.is_constant && (symbol.binding == Binding::Private || symbol.is_discardable)
        }
        Definition::Data(None)
        | Definition::Alias { .. }
        | Definition::Tag
        | Definition::Global(_)
        | Definition::Table(_) => false,
    };
    !may_go
        || symbol.is_retained
        || symbol.is_used
        || symbol.section.is_some()
        || symbol.linked_to.is_some()
}
