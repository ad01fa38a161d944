//! The symbol table, and the COMDAT groups that its symbols sign.

use object::write::{self, Comdat, SymbolSection};
use object::{ComdatKind, SymbolFlags, SymbolScope, elf};
use rustc_hash::FxHashMap;

use super::{File, Position};
use crate::module::definitions::Owner;
use crate::{Binding, Error, Symbol, SymbolId, SymbolKind, Visibility};

impl File<'_> {
    /// The file's symbol for one that is defined or referred to.
    pub(super) fn symbol(&self, id: SymbolId) -> write::SymbolId {
        self.symbols[id].expect("every symbol that is used has been added")
    }

    /// The same, for a reference whose distance the linker fixes for good.
    pub(super) fn nearest_symbol(&self, id: SymbolId) -> write::SymbolId {
        self.local_aliases[id].unwrap_or_else(|| self.symbol(id))
    }

    pub(super) fn add_symbols(&mut self) -> Result<(), Error> {
        for (id, symbol) in self.definitions.present(self.module) {
            let definition = self.definitions.get(id);
            let owner = definition.map(|definition| (definition.owner, definition.offset));
            let (section, value) = match owner {
                _ if !matches!(symbol.kind, SymbolKind::Function | SymbolKind::Data) => {
                    return Err(Error::invalid(symbol, "is a tag, which only WebAssembly has"));
                }
                None => (SymbolSection::Undefined, 0),
                Some((owner, offset)) => match (self.position(owner), owner) {
                    (Some((section, start)), _) => {
                        (SymbolSection::Section(section), start + offset)
                    }
                    (None, Owner::Data(index)) if symbol.alias.is_none() => {
                        (SymbolSection::Common, self.module.data[index as usize].alignment.into())
                    }
                    (None, _) => return Err(Error::invalid(symbol, "is an alias for common data")),
                },
            };
            let is_local = symbol.binding == Binding::Local;
            // Linkers and debuggers pass over `.L`, and gdb would show each `.str` beside its text.
            let is_literal = is_local && symbol.name.starts_with(".str");
            let prefix = if is_literal { ".L" } else { "" };
            self.symbols[id] = Some(self.object.add_symbol(write::Symbol {
                name: [prefix, &symbol.name].concat().into_bytes(),
                value,
                size: definition.map_or(0, |definition| definition.size),
                kind: object::SymbolKind::Unknown,
                scope: if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic },
                weak: false,
                section,
                flags: flags(symbol, section),
            }));
            // A plain label at an indirect function would be its resolver.
            let has_local_alias = symbol.binds_locally && !symbol.is_indirect;
            if let Some(section) = section.id().filter(|_| has_local_alias) {
                let name = format!(".L{}$local", symbol.name);
                self.local_aliases[id] = Some(self.add_label(&name, (section, value)));
            }
        }
        Ok(())
    }

    /// Adds a local symbol with no type, such as one that marks where code or data starts.
    pub(super) fn add_label(&mut self, name: &str, (section, value): Position) -> write::SymbolId {
        self.object.add_symbol(write::Symbol {
            name: name.into(),
            value,
            size: 0,
            kind: object::SymbolKind::Label,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        })
    }

    pub(super) fn add_groups(&mut self) {
        let present = self.definitions.present(self.module);
        let signatures: FxHashMap<&str, SymbolId> = present
            .filter(|(_, symbol)| symbol.comdat.as_ref() == Some(&symbol.name))
            .map(|(id, symbol)| (symbol.name.as_str(), id))
            .collect();
        for (name, sections) in self.sections.groups.clone() {
            let symbol = match signatures.get(name) {
                Some(&id) => self.symbol(id),
                None => self.add_label(name, (sections[0], 0)),
            };
            self.object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections });
        }
    }
}

fn flags(
    symbol: &Symbol,
    section: SymbolSection,
) -> SymbolFlags<write::SectionId, write::SymbolId> {
    let binding = match symbol.binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Global => elf::STB_GLOBAL,
        Binding::Common if section.id().is_none() => elf::STB_GLOBAL,
        Binding::Weak | Binding::Common => elf::STB_WEAK,
    };
    let ty = match symbol.kind {
        _ if symbol.is_thread_local => elf::STT_TLS,
        _ if section == SymbolSection::Undefined => elf::STT_NOTYPE,
        SymbolKind::Function if symbol.is_indirect => elf::STT_GNU_IFUNC,
        SymbolKind::Function => elf::STT_FUNC,
        _ => elf::STT_OBJECT,
    };
    let visibility = match symbol.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    let mut st_other = elf::SymbolOther::from(visibility);
    if symbol.has_variant_convention {
        st_other |= elf::STO_AARCH64_VARIANT_PCS;
    }
    SymbolFlags::Elf { st_info: binding | ty, st_other }
}
