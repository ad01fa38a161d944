//! The symbols that a function may take to another module, and what they become there.

use rustc_hash::FxHashMap;
use varloc_mir::generic::is_routine;
use varloc_mir::ir::{
    Binding, Data, Definition, Format, FunctionSymbol, Module, Symbol, SymbolData, Symbols,
    Visibility,
};

use crate::library::is_known_function;

/// The largest constant that is copied, in bytes.
const MAX_CONSTANT_SIZE: u64 = 256;

/// The longest chain of constants that is copied. A place in Rust's source points to its file's name.
const MAX_CHAIN: u32 = 3;

/// Whether `module` defines the symbol for every module that it is linked with.
pub fn is_public(module: &Module, symbol: Symbol) -> bool {
    let data = &module.symbols[symbol];
    // Rust has no dynamic libraries on wasm, and hides everything there.
    let is_visible =
        data.visibility != Visibility::Hidden || module.target().format == Format::Wasm;
    data.binding == Binding::Global && is_visible
}

/// Whether the name is one that only its own crate can define.
pub fn is_mangled(name: &str) -> bool {
    name.starts_with("_ZN") || name.starts_with("_R")
}

/// Whether any module that can call into `module` could name the symbol too, or have its own copy.
pub fn is_portable(module: &Module, symbol: Symbol) -> bool {
    is_portable_within(module, symbol, MAX_CHAIN)
}

fn is_portable_within(module: &Module, symbol: Symbol, chain: u32) -> bool {
    let data = &module.symbols[symbol];
    if let Some(constant) = as_copyable(data) {
        let mut named = constant.relocations.iter();
        return chain > 0 && named.all(|it| is_portable_within(module, it.symbol, chain - 1));
    }
    // A dynamic library does not pass on the symbols of a native library that is linked into it.
    matches!(data.definition, Definition::Function(_) | Definition::Data(_))
        && is_public(module, symbol)
        && data.thread_local.is_none()
        && (is_mangled(&data.name) || is_routine(&data.name) || is_known_function(&data.name))
}

/// A small constant whose address is of no account.
fn as_copyable(data: &SymbolData) -> Option<&Data> {
    let Definition::Data(Some(constant)) = &data.definition else { return None };
    let is_alone = data.section.is_none() && data.comdat.is_none() && data.linked_to.is_none();
    let is_plain = constant.is_constant && constant.is_mergeable && data.thread_local.is_none();
    (data.binding == Binding::Private && is_alone && is_plain && constant.size <= MAX_CONSTANT_SIZE)
        .then_some(constant)
}

/// Whether a local symbol of `to` has the name by which `from` reaches another.
pub fn is_hidden(from: &Module, symbol: Symbol, to: &Module) -> bool {
    let data = &from.symbols[symbol];
    if let Some(constant) = as_copyable(data) {
        return constant.relocations.iter().any(|it| is_hidden(from, it.symbol, to));
    }
    let namesake = to.symbols.find(&data.name).map(|symbol| to.symbols[symbol].binding);
    matches!(namesake, Some(Binding::Local | Binding::Private))
}

/// Gives the [portable](is_portable) symbols of one module their counterparts in another.
pub struct Renamer<'a> {
    from: &'a Module,
    to: &'a mut Symbols,
    copies: FxHashMap<Symbol, Symbol>,
}

impl<'a> Renamer<'a> {
    pub fn new(from: &'a Module, to: &'a mut Symbols) -> Self {
        Renamer { from, to, copies: FxHashMap::default() }
    }

    pub fn rename(&mut self, symbol: Symbol) -> Symbol {
        let data = &self.from.symbols[symbol];
        match as_copyable(data) {
            Some(constant) => self.copy(symbol, constant),
            None => {
                self.to.declare(declaration(data));
                self.to.intern(&data.name)
            }
        }
    }

    fn copy(&mut self, symbol: Symbol, constant: &Data) -> Symbol {
        if let Some(&copy) = self.copies.get(&symbol) {
            return copy;
        }
        let mut constant = Data { holds: Vec::new(), ..constant.clone() };
        constant.relocations.iter_mut().for_each(|it| it.symbol = self.rename(it.symbol));
        let original = &self.from.symbols[symbol];
        let mut name = original.name.clone();
        while self.to.find(&name).is_some() {
            name += &format!(".{}", self.to.iter().len());
        }
        let copy = self.to.intern(&name);
        let definition = Definition::Data(Some(constant));
        self.to[copy] = SymbolData { name, definition, ..original.clone() };
        self.copies.insert(symbol, copy);
        copy
    }
}

/// What another module knows of a symbol.
fn declaration(data: &SymbolData) -> SymbolData {
    let definition = match &data.definition {
        Definition::Function(function) => Definition::Function(FunctionSymbol {
            is_defined: false,
            is_execute_only: false,
            export_name: None,
            prefix: Vec::new(),
            ..function.clone()
        }),
        _ => Definition::Data(None),
    };
    SymbolData { name: data.name.clone(), definition, ..SymbolData::default() }
}
