//! AArch64's relocations.

use object::write::{self, SectionId};
use object::{RelocationFlags, SymbolFlags, SymbolKind, SymbolScope, elf};

use super::{File, Position};
use crate::buffer::{Anchor, Hole};
use crate::dwarf::ELF_HEADER;
use crate::{Aarch64Field, Error, Reference, Relocation, SymbolId};

impl File<'_> {
    pub(super) fn relocate_definitions(&mut self) -> Result<(), Error> {
        for (index, function) in self.module.functions.iter().enumerate() {
            self.relocate_all(self.functions[index], &function.relocations)?;
        }
        for (index, data) in self.module.data.iter().enumerate() {
            if let Some(position) = self.data[index] {
                self.relocate_all(position, &data.relocations)?;
            }
        }
        Ok(())
    }

    /// Relocates a hole in a table of frames or a debug section.
    pub(super) fn fill(
        &mut self,
        section: SectionId,
        hole: &Hole,
        kind: elf::RelocationType,
        debug_sections: &[(gimli::SectionId, SectionId)],
    ) -> Result<(), Error> {
        let (symbol, start) = match hole.anchor {
            Anchor::Symbol(id) if id.as_u32() == ELF_HEADER => (self.elf_header(), 0),
            Anchor::Symbol(id) => self.initial_value(id).unwrap_or_else(|| (self.symbol(id), 0)),
            // A function's own symbol might come to name another file's code.
            Anchor::Code(index) => {
                let (text, start) = self.functions[index as usize];
                (self.object.section_symbol(text), start as i64)
            }
            Anchor::Section(id) => {
                let found = debug_sections.iter().find(|(other, _)| *other == id);
                let (_, section) = found.expect("DWARF refers only to sections that it writes");
                (self.object.section_symbol(*section), 0)
            }
            Anchor::StackPointer | Anchor::Global(_) => {
                return Err(Error::Unrepresentable("a WebAssembly global in ELF".into()));
            }
        };
        self.relocate((section, hole.offset.into()), kind, symbol, start + hole.addend)
    }

    /// Where a thread-local variable is in its section. Linkers disagree on its own symbol's value.
    fn initial_value(&mut self, id: SymbolId) -> Option<(write::SymbolId, i64)> {
        let is_thread_local = self.module.symbols[id].is_thread_local;
        let definition = self.definitions.get(id).filter(|_| is_thread_local)?;
        let (section, start) = self.position(definition.owner)?;
        Some((self.object.section_symbol(section), (start + definition.offset) as i64))
    }

    /// The linker's symbol for the file's header. It is weak, so that no link can fail for it.
    fn elf_header(&mut self) -> write::SymbolId {
        const NAME: &[u8] = b"__ehdr_start";
        self.object.symbol_id(NAME).unwrap_or_else(|| {
            self.object.add_symbol(write::Symbol {
                name: NAME.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Linkage,
                weak: true,
                section: write::SymbolSection::Undefined,
                flags: SymbolFlags::Elf {
                    st_info: elf::STB_WEAK | elf::STT_NOTYPE,
                    st_other: elf::STV_HIDDEN.into(),
                },
            })
        })
    }

    pub(super) fn relocate(
        &mut self,
        (section, offset): Position,
        r_type: elf::RelocationType,
        symbol: write::SymbolId,
        addend: i64,
    ) -> Result<(), Error> {
        let flags = RelocationFlags::Elf { r_type };
        let added = self
            .object
            .add_relocation(section, write::Relocation { offset, symbol, addend, flags });
        added.map_err(|cause| Error::encoding("a relocation", cause))
    }

    fn relocate_all(
        &mut self,
        (section, start): Position,
        all: &[Relocation],
    ) -> Result<(), Error> {
        for Relocation { offset, reference } in all {
            let (kind, address) = match *reference {
                Reference::Pointer(address) => (elf::R_AARCH64_ABS64, address),
                Reference::Relative32(address) => (elf::R_AARCH64_PREL32, address),
                Reference::Relative64(address) => (elf::R_AARCH64_PREL64, address),
                Reference::Aarch64(field, address) => (relocation_type(field), address),
                Reference::Wasm(_) => unreachable!("the module has been checked"),
            };
            let position = (section, start + u64::from(*offset));
            let symbol = match kind {
                elf::R_AARCH64_ABS64
                | elf::R_AARCH64_ADR_GOT_PAGE
                | elf::R_AARCH64_LD64_GOT_LO12_NC => self.symbol(address.symbol),
                _ => self.nearest_symbol(address.symbol),
            };
            self.relocate(position, kind, symbol, address.addend)?;
        }
        Ok(())
    }
}

fn relocation_type(field: Aarch64Field) -> elf::RelocationType {
    match field {
        Aarch64Field::Call => elf::R_AARCH64_CALL26,
        Aarch64Field::Jump => elf::R_AARCH64_JUMP26,
        Aarch64Field::Page => elf::R_AARCH64_ADR_PREL_PG_HI21,
        Aarch64Field::AddLow => elf::R_AARCH64_ADD_ABS_LO12_NC,
        Aarch64Field::Access8Low => elf::R_AARCH64_LDST8_ABS_LO12_NC,
        Aarch64Field::Access16Low => elf::R_AARCH64_LDST16_ABS_LO12_NC,
        Aarch64Field::Access32Low => elf::R_AARCH64_LDST32_ABS_LO12_NC,
        Aarch64Field::Access64Low => elf::R_AARCH64_LDST64_ABS_LO12_NC,
        Aarch64Field::Access128Low => elf::R_AARCH64_LDST128_ABS_LO12_NC,
        Aarch64Field::GotPage => elf::R_AARCH64_ADR_GOT_PAGE,
        Aarch64Field::GotLow => elf::R_AARCH64_LD64_GOT_LO12_NC,
        Aarch64Field::LocalExecHigh => elf::R_AARCH64_TLSLE_ADD_TPREL_HI12,
        Aarch64Field::LocalExecLow => elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC,
        Aarch64Field::InitialExecPage => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        Aarch64Field::InitialExecLow => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
        Aarch64Field::DescriptorPage => elf::R_AARCH64_TLSDESC_ADR_PAGE21,
        Aarch64Field::DescriptorLoad => elf::R_AARCH64_TLSDESC_LD64_LO12,
        Aarch64Field::DescriptorAdd => elf::R_AARCH64_TLSDESC_ADD_LO12,
        Aarch64Field::DescriptorCall => elf::R_AARCH64_TLSDESC_CALL,
    }
}
