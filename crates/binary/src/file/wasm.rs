//! The debug sections and the code of a wasm module or object. Addresses count from the start of
//! the code section's contents.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use gimli::RunTimeEndian;
use wasmparser::{
    Encoding, FunctionBody, KnownCustom, Linking, Parser, Payload, RelocationEntry, RelocationType,
    SymbolInfo, TypeRef,
};

use super::{Code, DebugSections};
use crate::error::{Error, Result};

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Error::damaged("wasm", error)
    }
}

pub(super) fn debug_sections(file: &[u8]) -> Result<DebugSections<'_>> {
    let module = Module::parse(file)?;
    let mut sections = HashMap::new();
    for &(index, name, data) in &module.debug_sections {
        let mut data = Cow::Borrowed(data);
        for relocation in module.relocations.get(&index).into_iter().flatten() {
            module.relocate(data.to_mut(), relocation)?;
        }
        sections.insert(name.to_owned(), data);
    }
    Ok(DebugSections { by_name: sections, endian: RunTimeEndian::Little, zero_is_tombstone: true })
}

pub(super) fn symbols(file: &[u8]) -> Result<Vec<(u64, &str)>> {
    let module = Module::parse(file)?;
    let function = |symbol| module.function_address(symbol).zip(module.name_of(symbol));
    Ok((0..).take(module.symbols.len()).filter_map(function).collect())
}

pub(super) fn code(file: &[u8], addresses: Range<u64>) -> Result<Option<Code<'_>>> {
    let module = Module::parse(file)?;
    let body = module.bodies.iter().find(|body| module.address_of(body) == addresses.start);
    let relocations = module.relocations.get(&module.code_section).into_iter().flatten();
    let references = relocations.filter_map(|relocation| {
        let names_symbol = relocation.ty != RelocationType::TypeIndexLeb;
        let name = module.name_of(relocation.index).filter(|_| names_symbol)?;
        Some((relocation.offset.into(), name, relocation.addend))
    });
    Ok(body.map(|body| Code {
        bytes: body.as_bytes(),
        section_address: 0,
        section: module.code_range.clone(),
        references: references.filter(|(at, ..)| addresses.contains(at)).collect(),
    }))
}

#[derive(Default)]
struct Module<'a> {
    /// Each with its index among all sections.
    debug_sections: Vec<(u32, &'a str, &'a [u8])>,
    /// By the index of the section that they patch.
    relocations: HashMap<u32, Vec<RelocationEntry>>,
    symbols: Vec<SymbolInfo<'a>>,
    imported_functions: Vec<&'a str>,
    imported_globals: Vec<&'a str>,
    code_section: u32,
    code_range: Range<u64>,
    bodies: Vec<FunctionBody<'a>>,
}

impl<'a> Module<'a> {
    fn parse(file: &'a [u8]) -> Result<Self> {
        let (mut module, mut index) = (Module::default(), 0);
        for payload in Parser::new(0).parse_all(file) {
            let payload = payload?;
            let is_section = payload.as_section().is_some();
            module.add(payload, index)?;
            index += u32::from(is_section);
        }
        Ok(module)
    }

    fn add(&mut self, payload: Payload<'a>, index: u32) -> Result<()> {
        match payload {
            Payload::Version { encoding: Encoding::Component, .. } => {
                return Err(Error::damaged("wasm", "a component is where a module should be"));
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(_) => self.imported_functions.push(import.name),
                        TypeRef::Global(_) => self.imported_globals.push(import.name),
                        _ => {}
                    }
                }
            }
            Payload::CodeSectionStart { unchecked_range, .. } => {
                (self.code_section, self.code_range) = (index, unchecked_range);
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Linking(subsections) => {
                    for subsection in subsections {
                        if let Linking::SymbolTable(symbols) = subsection? {
                            self.symbols =
                                symbols.into_iter().collect::<wasmparser::Result<_>>()?;
                        }
                    }
                }
                KnownCustom::Reloc(table) => {
                    let entries = table.entries().into_iter().collect::<wasmparser::Result<_>>()?;
                    self.relocations.insert(table.section_index(), entries);
                }
                _ if section.name().starts_with(".debug_") => {
                    self.debug_sections.push((index, section.name(), section.data()));
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn address_of(&self, body: &FunctionBody<'_>) -> u64 {
        body.range().start - self.code_range.start
    }

    fn function_address(&self, symbol: u32) -> Option<u64> {
        let &SymbolInfo::Func { index, .. } = self.symbols.get(symbol as usize)? else {
            return None;
        };
        let defined = (index as usize).checked_sub(self.imported_functions.len())?;
        Some(self.address_of(self.bodies.get(defined)?))
    }

    fn name_of(&self, symbol: u32) -> Option<&'a str> {
        let imported = |names: &[&'a str], index: u32| names.get(index as usize).copied();
        match *self.symbols.get(symbol as usize)? {
            SymbolInfo::Func { name, index, .. } => {
                name.or(imported(&self.imported_functions, index))
            }
            SymbolInfo::Global { name, index, .. } => {
                name.or(imported(&self.imported_globals, index))
            }
            SymbolInfo::Data { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Fills in an address of code or an offset in a section. The rest say nothing of coverage.
    fn relocate(&self, data: &mut [u8], relocation: &RelocationEntry) -> Result<()> {
        let (base, size) = match relocation.ty {
            RelocationType::FunctionOffsetI32 => (self.function_address(relocation.index), 4),
            RelocationType::FunctionOffsetI64 => (self.function_address(relocation.index), 8),
            RelocationType::SectionOffsetI32 => (Some(0), 4),
            _ => return Ok(()),
        };
        let Some(base) = base else { return Ok(()) };
        let field =
            data.get_mut(relocation.offset as usize..).and_then(|rest| rest.get_mut(..size));
        let field = field.ok_or_else(|| Error::damaged("wasm", "a relocation is out of bounds"))?;
        field.copy_from_slice(&base.wrapping_add_signed(relocation.addend).to_le_bytes()[..size]);
        Ok(())
    }
}
