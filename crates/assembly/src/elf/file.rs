//! An ELF object, read into what the text is printed from.

use std::borrow::Cow;

use object::read::elf::{ElfFile64, SectionHeader as _};
use object::{LittleEndian, Object as _, ObjectSection as _, ObjectSymbol as _, elf};

use crate::error::Error;

const LE: LittleEndian = LittleEndian;

/// Sections and symbols have their own indices, so the first of each is a blank.
pub struct File<'a> {
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: &'a str,
    pub ty: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub alignment: u64,
    pub entry_size: u64,
    pub link: usize,
    /// The symbol that signs its group, and whether that is a COMDAT.
    pub group: Option<(usize, bool)>,
    pub size: u64,
    /// Empty if it takes no room in the file.
    pub bytes: Cow<'a, [u8]>,
    /// In order of offset.
    pub relocations: Vec<Relocation>,
}

#[derive(Default)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub ty: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    pub section: Option<usize>,
    pub is_common: bool,
    /// Its offset, or the alignment of a common symbol.
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub ty: elf::RelocationType,
    pub symbol: usize,
    pub addend: i64,
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let object = ElfFile64::<LittleEndian>::parse(bytes)?;
        let mut file =
            File { sections: vec![Section::default()], symbols: vec![Symbol::default()] };
        for symbol in object.symbols() {
            let raw = symbol.elf_symbol();
            file.symbols.push(Symbol {
                name: symbol.name()?,
                ty: raw.st_type(),
                binding: raw.st_bind(),
                visibility: raw.st_visibility(),
                section: symbol.section_index().map(|index| index.0),
                is_common: symbol.is_common(),
                value: raw.st_value.get(LE),
                size: raw.st_size.get(LE),
            });
        }
        for section in object.sections() {
            let (header, compressed) = (section.elf_section_header(), section.compressed_data()?);
            let (ty, bytes) = (header.sh_type(LE), compressed.decompress()?);
            let relocations = section.elf_linked_rela()?.iter().map(|it| Relocation {
                offset: it.r_offset.get(LE),
                ty: it.r_type(LE, false),
                symbol: it.r_sym(LE, false) as usize,
                addend: it.r_addend.get(LE),
            });
            let mut relocations: Vec<_> = relocations.collect();
            relocations.sort_by_key(|relocation| relocation.offset);
            file.sections.push(Section {
                name: section.name()?,
                ty,
                flags: header.sh_flags(LE),
                alignment: section.align(),
                entry_size: header.sh_entsize(LE),
                link: header.sh_link(LE) as usize,
                group: None,
                size: if ty == elf::SHT_NOBITS { section.size() } else { bytes.len() as u64 },
                bytes,
                relocations,
            });
        }
        for header in object.elf_section_table().iter() {
            let Some((flags, members)) = header.group(LE, bytes)? else { continue };
            let group = (header.sh_info(LE) as usize, flags == elf::GRP_COMDAT);
            members.iter().for_each(|it| file.sections[it.get(LE) as usize].group = Some(group));
        }
        Ok(file)
    }

    /// The section and the offset that a relocation names, if it is defined here.
    pub fn target(&self, relocation: &Relocation) -> Option<(usize, i64)> {
        let symbol = &self.symbols[relocation.symbol];
        Some((symbol.section?, symbol.value as i64 + relocation.addend))
    }
}

impl Section<'_> {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// Whether the assembler makes it from the rest of the text.
    pub fn is_derived(&self) -> bool {
        use elf::{SHT_GROUP, SHT_NULL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
        matches!(
            self.ty,
            SHT_NULL | SHT_GROUP | SHT_RELA | SHT_STRTAB | SHT_SYMTAB | SHT_SYMTAB_SHNDX
        ) || self.name == super::frames::SECTION
    }

    /// The relocations of the bytes from `start` to `end`.
    pub fn relocations_in(&self, start: u64, end: u64) -> &[Relocation] {
        let before = |offset| self.relocations.partition_point(|it| it.offset < offset);
        &self.relocations[before(start)..before(end)]
    }
}
