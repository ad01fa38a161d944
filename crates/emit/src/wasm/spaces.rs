//! The index spaces of a module: the number of each type, function, tag, global and table slot.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::variables::{Global, Space, Table};
use crate::buffer::Anchor;
use crate::dwarf::Sections;
use crate::module::definitions::{Definitions, Owner};
use crate::{
    Address, Binding, Error, Module, Reference, Signature, Symbol, SymbolId, SymbolKind, WasmField,
};

/// The type of a function that is neither declared with one nor called.
static NO_SIGNATURE: Signature = Signature { parameters: Vec::new(), results: Vec::new() };

/// The sorts of file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Object,
    Finished,
}

/// The numbers that one file gives to a module's parts.
pub(super) struct Spaces<'a> {
    pub(super) module: &'a Module,
    pub(super) definitions: &'a Definitions,
    pub(super) types: Vec<&'a Signature>,
    type_numbers: FxHashMap<&'a Signature, u32>,
    /// The imported functions, and their types. They come before the defined ones.
    pub(super) imports: Vec<(SymbolId, u32)>,
    /// The type of each defined function.
    pub(super) function_types: Vec<u32>,
    /// The tags, and their types.
    pub(super) tags: Vec<(SymbolId, u32)>,
    /// The number of each function and tag. A finished module has none for a missing weak function.
    pub(super) numbers: SecondaryMap<SymbolId, Option<u32>>,
    /// The functions in the table, from slot 1 on. Slot 0 stays empty, for the null pointer.
    pub(super) table: Vec<u32>,
    slots: FxHashMap<u32, u32>,
    uses_table: bool,
    /// Whether an indirect call takes the table to be the first, as in WebAssembly 1.0.
    pub(super) assumes_first_table: bool,
    pub(super) globals: Space<Global>,
    pub(super) tables: Space<Table>,
    has_threads: bool,
}

impl<'a> Spaces<'a> {
    pub(super) fn new(
        module: &'a Module,
        definitions: &'a Definitions,
        dwarf: &Sections,
        output: Output,
    ) -> Result<Self, Error> {
        reject_initialiser_arrays(module)?;
        let mut this = Spaces {
            module,
            definitions,
            types: Vec::new(),
            type_numbers: FxHashMap::default(),
            imports: Vec::new(),
            function_types: Vec::new(),
            tags: Vec::new(),
            numbers: SecondaryMap::new(),
            table: Vec::new(),
            slots: FxHashMap::default(),
            uses_table: false,
            assumes_first_table: false,
            globals: globals(module, dwarf, output)?,
            tables: Space::new(Vec::new(), |_| false),
            has_threads: module.has_atomics(),
        };
        this.number_symbols(output)?;
        let (mut has_indirect_calls, mut names_table) = (false, false);
        for reference in references(module) {
            match reference {
                Reference::Pointer(address)
                | Reference::Wasm(WasmField::Constant(address) | WasmField::Distance(address)) => {
                    this.take_address(*address);
                }
                Reference::Wasm(WasmField::Type(signature)) => {
                    has_indirect_calls = true;
                    this.add_type(signature);
                }
                Reference::Wasm(WasmField::Table | WasmField::CallTable) => names_table = true,
                Reference::Wasm(WasmField::GotEntry(symbol)) => this.take_address((*symbol).into()),
                _ => {}
            }
        }
        this.uses_table |= has_indirect_calls || names_table;
        this.assumes_first_table = has_indirect_calls && !names_table;
        let functions = (this.uses_table || output == Output::Finished).then_some(Table::Functions);
        this.tables = tables(module, functions, output)?;
        Ok(this)
    }

    /// Whether each thread really has a copy of a symbol. With one thread, it is plain data.
    pub(super) fn is_thread_local(&self, symbol: SymbolId) -> bool {
        self.has_threads && self.module.symbols[symbol].is_thread_local
    }

    pub(super) fn type_number(&self, signature: &Signature) -> u32 {
        self.type_numbers[signature]
    }

    /// A pointer to a function, which is null if it is not in the table.
    pub(super) fn slot(&self, function: SymbolId) -> u32 {
        self.numbers[function].and_then(|number| self.slots.get(&number)).map_or(0, |&slot| slot)
    }

    /// The number of the module's function with this index.
    pub(super) fn defined_function(&self, index: u32) -> u32 {
        self.imports.len() as u32 + index
    }

    fn number_symbols(&mut self, output: Output) -> Result<(), Error> {
        let (module, definitions) = (self.module, self.definitions);
        let signatures = signatures(module, definitions)?;
        for (id, symbol) in
            definitions.present(module).filter(|&(id, _)| definitions.get(id).is_none())
        {
            let is_null = output == Output::Finished && symbol.binding == Binding::Weak;
            if symbol.kind == SymbolKind::Tag || symbol.kind == SymbolKind::Function && !is_null {
                let ty = self.add_type(signatures[id].unwrap_or(&NO_SIGNATURE));
                let is_tag = symbol.kind == SymbolKind::Tag;
                let space = if is_tag { &mut self.tags } else { &mut self.imports };
                self.numbers[id] = Some(space.len() as u32);
                space.push((id, ty));
            }
        }
        for function in &module.functions {
            let symbol = &module.symbols[function.symbol];
            let signature = symbol.signature.as_ref();
            let ty =
                self.add_type(signature.ok_or_else(|| Error::invalid(symbol, "has no signature"))?);
            self.function_types.push(ty);
        }
        for (id, symbol) in &module.symbols {
            let Some(definition) = definitions.get(id) else { continue };
            if let Owner::Function(index) = definition.owner {
                if definition.offset != 0 {
                    return Err(Error::invalid(symbol, "is an alias for the middle of a function"));
                }
                self.numbers[id] = Some(self.defined_function(index));
            }
        }
        Ok(())
    }

    fn add_type(&mut self, signature: &'a Signature) -> u32 {
        *self.type_numbers.entry(signature).or_insert_with(|| {
            self.types.push(signature);
            self.types.len() as u32 - 1
        })
    }

    fn take_address(&mut self, address: Address) {
        if self.module.symbols[address.symbol].kind == SymbolKind::Function {
            self.uses_table = true;
            if let Some(number) = self.numbers[address.symbol] {
                self.slots.entry(number).or_insert_with(|| {
                    self.table.push(number);
                    self.table.len() as u32
                });
            }
        }
    }
}

/// A finished module defines all that a linker would have.
fn globals(module: &Module, dwarf: &Sections, output: Output) -> Result<Space<Global>, Error> {
    let mut all = vec![Global::StackPointer];
    for reference in references(module) {
        all.push(match *reference {
            Reference::Wasm(WasmField::LinkerGlobal(own)) => Global::Linker(own),
            Reference::Wasm(WasmField::GotEntry(symbol)) => Global::Got(symbol),
            Reference::Wasm(WasmField::Global(symbol)) => {
                Global::Named(of_kind(module, symbol, SymbolKind::Global)?)
            }
            _ => continue,
        });
    }
    for hole in dwarf.linked.iter().flat_map(|(_, section)| &section.holes) {
        if let Anchor::Global(own) = hole.anchor {
            all.push(Global::Linker(own));
        }
    }
    all.extend(own_variables(module, SymbolKind::Global).map(Global::Named));
    Ok(Space::new(all, |global| match global {
        Global::Named(symbol) => !module.symbols[symbol].is_own_variable(),
        _ => output == Output::Object,
    }))
}

fn tables(
    module: &Module,
    functions: Option<Table>,
    output: Output,
) -> Result<Space<Table>, Error> {
    let mut all = Vec::from_iter(functions);
    for reference in references(module) {
        all.push(match *reference {
            Reference::Wasm(WasmField::CallTable) => Table::Calls,
            Reference::Wasm(WasmField::NamedTable(symbol)) => {
                Table::Named(of_kind(module, symbol, SymbolKind::Table)?)
            }
            _ => continue,
        });
    }
    all.extend(own_variables(module, SymbolKind::Table).map(Table::Named));
    Ok(Space::new(all, |table| match table {
        Table::Functions => output == Output::Object,
        Table::Calls => false,
        Table::Named(symbol) => !module.symbols[symbol].is_own_variable(),
    }))
}

fn of_kind(module: &Module, symbol: SymbolId, kind: SymbolKind) -> Result<SymbolId, Error> {
    match &module.symbols[symbol] {
        own if own.kind == kind => Ok(symbol),
        other => Err(Error::invalid(other, "is used in a way that its kind does not allow")),
    }
}

fn own_variables(module: &Module, kind: SymbolKind) -> impl Iterator<Item = SymbolId> {
    let symbols = module.symbols.iter();
    symbols.filter(move |(_, it)| it.kind == kind && it.is_own_variable()).map(|(id, _)| id)
}

/// ELF's tables of constructors and destructors would be plain data here, and never run.
fn reject_initialiser_arrays(module: &Module) -> Result<(), Error> {
    let is_array =
        |name: &String| name.starts_with(".init_array") || name.starts_with(".fini_array");
    let mut symbols = module.data.iter().map(|data| &module.symbols[data.symbol]);
    match symbols.find(|symbol| symbol.section.as_ref().is_some_and(is_array)) {
        Some(symbol) => Err(Error::invalid(symbol, "is in a section that WebAssembly never runs")),
        None => Ok(()),
    }
}

/// Every reference from the module's code and data.
fn references(module: &Module) -> impl Iterator<Item = &Reference> {
    let code = module.functions.iter().map(|function| &function.relocations);
    let lists = code.chain(module.data.iter().map(|data| &data.relocations));
    lists.flatten().map(|relocation| &relocation.reference)
}

/// Each symbol's type, from its definition, its declaration or its calls, which must all agree.
fn signatures<'a>(
    module: &'a Module,
    definitions: &Definitions,
) -> Result<SecondaryMap<SymbolId, Option<&'a Signature>>, Error> {
    let mut signatures = SecondaryMap::with_capacity(module.symbols.len());
    for (id, symbol) in &module.symbols {
        let declared: &Symbol = match definitions.get(id).map(|definition| definition.owner) {
            Some(Owner::Function(index)) => {
                &module.symbols[module.functions[index as usize].symbol]
            }
            _ => symbol,
        };
        signatures[id] = declared.signature.as_ref();
    }
    let calls = references(module).filter_map(|reference| match reference {
        Reference::Wasm(WasmField::Callee(callee, signature)) => Some((*callee, signature)),
        _ => None,
    });
    for (callee, signature) in calls {
        if *signatures[callee].get_or_insert(signature) != signature {
            let problem = "is called with a WebAssembly type other than its own";
            return Err(Error::invalid(&module.symbols[callee], problem));
        }
    }
    for constructor in &module.constructors {
        if signatures[constructor.function].is_some_and(|own| !own.parameters.is_empty()) {
            let problem = "is a constructor with parameters, which WebAssembly does not pass";
            return Err(Error::invalid(&module.symbols[constructor.function], problem));
        }
    }
    Ok(signatures)
}
