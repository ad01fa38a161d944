//! What the two formats have in common: debug sections, and in an object, symbols and code.

mod component;
mod elf;
mod wasm;

use std::borrow::Cow;
use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use gimli::{DebugInfoOffset, Dwarf, RunTimeEndian, SectionId};

pub use self::component::main_module;
use crate::budget::{Budget, Metered, Slice};
use crate::error::{Error, Result};
use crate::unit::Unit;

/// A wasm or ELF file, ready for its DWARF to be read.
pub struct Binary<'a> {
    file: &'a [u8],
    sections: DebugSections<'a>,
    budget: Budget,
}

struct DebugSections<'a> {
    /// Decompressed and relocated.
    by_name: HashMap<String, Cow<'a, [u8]>>,
    endian: RunTimeEndian,
    /// Whether address 0 is what the linker gave to the functions that it dropped.
    zero_is_tombstone: bool,
}

/// The code of a function in an object.
pub struct Code<'a> {
    /// Its instructions, before relocation.
    pub bytes: &'a [u8],
    /// The address that the DWARF gives to its section.
    pub section_address: u64,
    /// Where that section's contents are in the file.
    pub section: Range<u64>,
    /// The address, symbol and addend of each relocation.
    pub references: Vec<(u64, &'a str, i64)>,
}

impl<'a> Binary<'a> {
    /// Finds the debug sections of an object or a linked file, or of a component's main module.
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let file = main_module(file)?.map_or(file, |main| &file[main]);
        let sections = match file {
            [0, b'a', b's', b'm', ..] => wasm::debug_sections(file)?,
            [0x7f, b'E', b'L', b'F', ..] => elf::debug_sections(file)?,
            [] => return Err(Error::Unsupported("the file is empty")),
            _ if file.starts_with(b"!<arch>") || file.starts_with(b"!<thin>") => {
                return Err(Error::Unsupported("this is an archive: link it, or name one object"));
            }
            _ => return Err(Error::Unsupported("this is neither a wasm nor an ELF file")),
        };
        let unpacked: usize = sections.by_name.values().map(|data| data.len()).sum();
        let budget = Budget::for_bytes(unpacked.min(file.len().saturating_mul(4)));
        Ok(Binary { file, sections, budget })
    }

    /// Whether it is a wasm file. Otherwise it is ELF.
    pub fn is_wasm(&self) -> bool {
        self.file.starts_with(b"\0asm")
    }

    /// Whether it has any debugging entries.
    pub fn has_dwarf(&self) -> bool {
        !self.section(SectionId::DebugInfo).is_empty()
    }

    /// Whether it has a split unit, as a `.dwo` or `.dwp` file does.
    pub fn has_split_unit(&self) -> bool {
        SectionId::DebugInfo.dwo_name().is_some_and(|name| self.sections.by_name.contains_key(name))
    }

    /// Whether a function that starts at `address` is one that the linker dropped.
    pub fn is_dropped(&self, address: u64) -> bool {
        address == 0 && self.sections.zero_is_tombstone
    }

    /// What is left to spend on this file. A caller charges it for what it keeps or repeats.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// The units of `.debug_info`, in order.
    pub fn units(&self) -> impl Iterator<Item = Result<Unit<'_>>> {
        let dwarf = self.dwarf();
        dwarf.units().map(move |header| Unit::new(dwarf.clone(), header?, &self.budget))
    }

    /// The unit that starts at an offset in `.debug_info`.
    pub fn unit_at(&self, offset: usize) -> Result<Unit<'_>> {
        let dwarf = self.dwarf();
        let header = dwarf.unit_header(DebugInfoOffset(offset))?;
        Unit::new(dwarf, header, &self.budget)
    }

    /// The address and the name of each function that an object defines.
    pub fn symbols(&self) -> Result<Vec<(u64, &'a str)>> {
        if self.is_wasm() { wasm::symbols(self.file) } else { elf::symbols(self.file) }
    }

    /// The code at `addresses`, which are those of a function in an object.
    pub fn code(&self, addresses: Range<u64>) -> Result<Code<'a>> {
        let code = match self.is_wasm() {
            true => wasm::code(self.file, addresses),
            false => elf::code(self.file, addresses),
        };
        code?.ok_or_else(|| Error::damaged("DWARF", "a function lies outside the code"))
    }

    fn section(&self, id: SectionId) -> &[u8] {
        self.sections.by_name.get(id.name()).map_or(&[], |data| data)
    }

    fn dwarf(&self) -> Rc<Dwarf<Metered<'_>>> {
        let slice = |id| Slice::new(self.section(id), self.sections.endian);
        let Ok::<_, Infallible>(dwarf) =
            Dwarf::load(|id| Ok(Metered::new(slice(id), &self.budget)));
        Rc::new(dwarf)
    }
}
