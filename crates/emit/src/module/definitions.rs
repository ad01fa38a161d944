//! What each symbol names, and the checks on a module that every format needs.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use varloc_target::Format;

use crate::{
    Binding, Contents, Error, Module, Reference, Relocation, Symbol, SymbolId, SymbolKind, Target,
};

/// The longest chain of aliases.
const MAX_ALIAS_DEPTH: usize = 256;

/// The bits of an address that AArch64 ignores. An alias may add a tag there.
const ADDRESS_TAG: u64 = 0xff << 56;

/// The largest alignment and the largest object.
const MAX_ALIGNMENT: u32 = 1 << 24;
const MAX_OBJECT_SIZE: u64 = 1 << 40;

/// One of a module's functions or data objects, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Function(u32),
    Data(u32),
}

/// The bytes that a symbol names: `size` of them, at `offset` in `owner`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Definition {
    pub(crate) owner: Owner,
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

/// The symbols of a module that has been checked.
#[derive(Default)]
pub(crate) struct Definitions {
    definitions: SecondaryMap<SymbolId, Option<Definition>>,
    is_referenced: SecondaryMap<SymbolId, bool>,
}

impl Definitions {
    /// The module's relocations must be sorted.
    pub(crate) fn new(module: &Module, target: Target) -> Result<Self, Error> {
        let mut this = Definitions::default();
        for (index, function) in (0..).zip(&module.functions) {
            let (owner, size) = (Owner::Function(index), function.code.len() as u64);
            this.define(module, function.symbol, Definition { owner, offset: 0, size })?;
            let symbol = &module.symbols[function.symbol];
            check_extent(symbol, size, function.alignment)?;
            this.refer(symbol, &function.relocations, size, target)?;
        }
        for (index, data) in (0..).zip(&module.data) {
            let (owner, size) = (Owner::Data(index), data.contents.size());
            this.define(module, data.symbol, Definition { owner, offset: 0, size })?;
            let symbol = &module.symbols[data.symbol];
            check_extent(symbol, size, data.alignment)?;
            let bytes = if let Contents::Bytes(_) = data.contents { size } else { 0 };
            this.refer(symbol, &data.relocations, bytes, target)?;
            if symbol.binding == Binding::Common && !data.is_zero() {
                return Err(Error::invalid(symbol, "is common, but not filled with zeros"));
            }
        }
        for (id, _) in module.symbols.iter().filter(|(_, symbol)| symbol.alias.is_some()) {
            let definition = this.follow_alias(module, id).ok_or_else(|| {
                Error::invalid(
                    &module.symbols[id],
                    "is an alias for nothing that the module defines",
                )
            })?;
            this.define(module, id, definition)?;
        }
        for initialiser in module.constructors.iter().chain(&module.destructors) {
            this.is_referenced[initialiser.function] = true;
            let symbol = &module.symbols[initialiser.function];
            if symbol.kind != SymbolKind::Function {
                return Err(Error::invalid(
                    symbol,
                    "is a constructor or destructor, but no function",
                ));
            }
        }
        this.check_names(module)?;
        Ok(this)
    }

    pub(crate) fn get(&self, symbol: SymbolId) -> Option<Definition> {
        self.definitions[symbol]
    }

    /// The symbols that belong in the file: those that are defined or referred to.
    pub(crate) fn present<'a>(
        &'a self,
        module: &'a Module,
    ) -> impl Iterator<Item = (SymbolId, &'a Symbol)> {
        module.symbols.iter().filter(|&(id, symbol)| {
            self.is_referenced[id] || self.get(id).is_some() || symbol.is_own_variable()
        })
    }

    fn define(
        &mut self,
        module: &Module,
        id: SymbolId,
        definition: Definition,
    ) -> Result<(), Error> {
        let symbol = &module.symbols[id];
        match (definition.owner, symbol.kind) {
            (Owner::Function(_), SymbolKind::Function) | (Owner::Data(_), SymbolKind::Data) => {}
            _ => return Err(Error::invalid(symbol, "has a definition of another kind")),
        }
        match self.definitions[id].replace(definition) {
            Some(_) => Err(Error::invalid(symbol, "is defined twice")),
            None => Ok(()),
        }
    }

    fn follow_alias(&self, module: &Module, mut id: SymbolId) -> Option<Definition> {
        let mut distance = 0_i64;
        for _ in 0..MAX_ALIAS_DEPTH {
            let Some(target) = module.symbols[id].alias else {
                let (whole, offset) = (self.get(id)?, distance as u64);
                let size = whole.size.checked_sub(offset & !ADDRESS_TAG)?;
                return Some(Definition { offset, size, ..whole });
            };
            (id, distance) = (target.symbol, distance.checked_add(target.addend)?);
        }
        None
    }

    /// Notes and checks the references from the `size` bytes that define `from`.
    fn refer(
        &mut self,
        from: &Symbol,
        relocations: &[Relocation],
        size: u64,
        target: Target,
    ) -> Result<(), Error> {
        let mut end = 0;
        for Relocation { offset, reference } in relocations {
            let width = match (reference, target.description().format, from.kind) {
                (Reference::Wasm(_), Format::Wasm, SymbolKind::Function) => 5,
                (Reference::Aarch64(..), Format::Elf, _) => 4,
                (Reference::Pointer(_), ..) => target.address_size(),
                (Reference::Relative32(_), ..) => 4,
                (Reference::Relative64(_), Format::Elf, _) => 8,
                _ => return Err(Error::invalid(from, "has a relocation for other instructions")),
            };
            let start = u64::from(*offset);
            if start < end || start + u64::from(width) > size {
                return Err(Error::invalid(from, "has a relocation over another or past its end"));
            }
            end = start + u64::from(width);
            if let Some(symbol) = reference.symbol() {
                self.is_referenced[symbol] = true;
            }
        }
        Ok(())
    }

    fn check_names(&self, module: &Module) -> Result<(), Error> {
        let mut names = FxHashSet::default();
        for (id, symbol) in self.present(module) {
            let texts = [Some(&symbol.name), symbol.section.as_ref(), symbol.comdat.as_ref()];
            let problem = match symbol.binding {
                _ if texts.into_iter().flatten().any(|text| text.contains('\0')) => {
                    "has a NUL in its name, section or group"
                }
                _ if matches!(symbol.kind, SymbolKind::Global | SymbolKind::Table)
                    != symbol.variable.is_some() =>
                {
                    "is a WebAssembly global or table with no type, or has such a type and is neither"
                }
                Binding::Local if self.get(id).is_none() && !symbol.is_own_variable() => {
                    "is local, but has no definition"
                }
                Binding::Local => continue,
                _ if names.insert(&symbol.name) => continue,
                _ => "is the name of two symbols",
            };
            return Err(Error::invalid(symbol, problem));
        }
        Ok(())
    }
}

fn check_extent(symbol: &Symbol, size: u64, alignment: u32) -> Result<(), Error> {
    if !alignment.is_power_of_two() {
        Err(Error::invalid(symbol, "has an alignment that is not a power of two"))
    } else if alignment > MAX_ALIGNMENT {
        Err(Error::limit(symbol, "has an alignment of over 16 MiB"))
    } else if size > MAX_OBJECT_SIZE {
        Err(Error::limit(symbol, "is larger than 1 TiB"))
    } else {
        Ok(())
    }
}
