//! Inlining across modules. One module exports its small functions, and another imports those that it
//! calls, as [advisory](varloc_mir::ir::SymbolData::is_advisory) bodies.
//!
//! Rust needs this. Where rustc doesn't optimise, a crate calls its dependencies' instances of generic
//! and inline functions, however small.
//!
//! ```text
//! function @len { load %0 }                 function @len advisory { load %0 }
//! ---                                 =>    function @main { call @len }
//! function @main { call @len }
//! ```

mod symbols;

use varloc_mir::generic::{Function, Op, declare_routines};
use varloc_mir::ir::{Definition, FunctionSymbol, Module, RecordKind, Symbol, SymbolData};
use varloc_source::{Copier, Instance};

use self::symbols::{Renamer, is_mangled, is_portable, is_public};
use crate::analysis::{Summaries, for_each_reference};
use crate::edit::forget_symbols;
use crate::inline::is_worth_exporting;

/// The most records that an exported function may have. A small function can have very many, and each
/// module on the way could multiply them.
const MAX_RECORDS: usize = 512;

/// Functions that are ready to be inlined, in a module that has only what they name.
pub struct Offer {
    pub module: Module,
    pub functions: Vec<Function>,
}

impl Offer {
    pub(crate) fn new(from: &Module, functions: &[Function], summaries: &Summaries) -> Self {
        let is_chosen = |function: &&Function| {
            let summary = summaries.get(function.symbol);
            summary.is_some_and(|summary| is_worth_exporting(function, summary))
                && can_leave(from, function)
        };
        let chosen = functions.iter().filter(is_chosen).cloned().collect();
        let mut module = Module::new(from.architecture);
        module.directives.features = from.directives.features;
        let functions = transfer(from, chosen, &mut module);
        declare_routines(&mut module.symbols);
        Offer { module, functions }
    }

    /// Whether `module` would import a function of this name.
    pub fn is_wanted(module: &Module, name: &str) -> bool {
        let symbol = module.symbols.find(name).map(|symbol| &module.symbols[symbol].definition);
        matches!(
            symbol,
            Some(Definition::Function(FunctionSymbol {
                is_defined: false,
                signature: Some(_),
                ..
            }))
        )
    }

    /// Gives the functions that `to` declares, as functions of that module.
    pub fn import_into(self, to: &mut Module) -> Vec<Function> {
        let Offer { module: from, mut functions } = self;
        let has_debug_info = to.source.first_unit().is_some();
        functions.retain(|function| {
            let mut is_hidden = false;
            for_each_reference(function, |it| is_hidden |= symbols::is_hidden(&from, it, to));
            Self::is_wanted(to, &from.symbols[function.symbol].name)
                && (has_debug_info || function.subprogram.is_none())
                && from.directives.features == to.directives.features
                && !is_hidden
        });
        transfer(&from, functions, to)
    }
}

/// Whether the function would mean the same in any module that can call it.
fn can_leave(module: &Module, function: &Function) -> bool {
    let names_its_module = |op| {
        matches!(
            op,
            Op::Assembly { .. }
                | Op::GetGlobal { .. }
                | Op::SetGlobal { .. }
                | Op::TableAccess { .. }
                | Op::TableCopy { .. }
                | Op::ThreadLocalAddress { .. }
                | Op::Payload { .. }
                | Op::Throw { .. }
        )
    };
    let personality = function.exceptions.as_ref().map(|table| table.personality);
    let mut are_portable = true;
    for_each_reference(function, |symbol| {
        are_portable &= Some(symbol) == personality || is_portable(module, symbol);
    });
    let records = function.layout.iter().map(|&block| function.blocks[block].records.len());
    // Any other name may be meant for a definition elsewhere, while this module is not even linked.
    is_mangled(&module.symbols[function.symbol].name)
        && is_public(module, function.symbol)
        && are_portable
        && function.instruments.is_empty()
        && !function.insts().any(|inst| names_its_module(inst.op))
        && records.sum::<usize>() <= MAX_RECORDS
}

/// Makes functions of `from` advisory functions of `to`.
fn transfer(from: &Module, mut functions: Vec<Function>, to: &mut Module) -> Vec<Function> {
    let mut renamer = Renamer::new(from, &mut to.symbols);
    let mut copier = Copier::new(&from.source, &mut to.source);
    for function in &mut functions {
        rename_symbols(from, function, &mut renamer);
        copy_source(function, &mut copier);
        function.facts.forget_tags();
    }
    copier.finish();
    for function in &functions {
        let SymbolData { definition, is_advisory, .. } = &mut to.symbols[function.symbol];
        if let Definition::Function(declared) = definition {
            (declared.is_defined, *is_advisory) = (true, true);
            declared.signature = Some(function.signature.clone());
        }
    }
    functions
}

fn rename_symbols(from: &Module, function: &mut Function, renamer: &mut Renamer<'_>) {
    let is_lost = |symbol: Symbol| !is_portable(from, symbol);
    forget_symbols(function, is_lost);
    function.values.rename_symbols(|symbol| (!is_lost(symbol)).then(|| renamer.rename(symbol)));
    function.symbol = renamer.rename(function.symbol);
    if let Some(table) = &mut function.exceptions {
        let named = table.types.iter_mut().flatten().chain([&mut table.personality]);
        named.for_each(|symbol| *symbol = renamer.rename(*symbol));
    }
}

fn copy_source(function: &mut Function, copier: &mut Copier<'_>) {
    function.subprogram = function.subprogram.map(|scope| copier.scope(scope));
    for block in function.blocks.values_mut() {
        for inst in &mut block.insts {
            inst.from.site = inst.from.site.map(|site| copier.site(site)).into();
        }
        for record in &mut block.records {
            let inlined_at = match &mut record.kind {
                RecordKind::Assign(it) | RecordKind::Declare(it) => {
                    it.variable.id = copier.variable(it.variable.id);
                    &mut it.variable.inlined_at
                }
                RecordKind::Label(Instance { id, inlined_at }) => {
                    *id = copier.label(*id);
                    inlined_at
                }
                RecordKind::Statement(site) | RecordKind::Resume(site) => {
                    *site = copier.site(*site);
                    continue;
                }
            };
            *inlined_at = inlined_at.map(|call| copier.site(call));
        }
    }
}
