//! The debug sections and the code of an ELF file.
//!
//! An object is laid out as a linker would: debug sections of one name are joined, and the others
//! get addresses one after another.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use gimli::RunTimeEndian;
use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation,
    RelocationKind, RelocationTarget, Section, SectionIndex, SectionKind, SymbolKind,
};

use super::{Code, DebugSections};
use crate::error::{Error, Result};

/// How many times its own size a file's debug sections may unpack to, beyond the first megabyte.
const MAX_EXPANSION: u64 = 64;

/// Where an object's first section goes. At 0, an empty range would end a DWARF 4 list.
const FIRST_ADDRESS: u64 = 0x1000;

/// The size of the smallest relocation.
const RELOCATION_BYTES: usize = 8;

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Error::damaged("ELF", error)
    }
}

pub(super) fn debug_sections(bytes: &[u8]) -> Result<DebugSections<'_>> {
    let file = File::parse(bytes)?;
    let layout = Layout::new(&file, bytes.len())?;
    let is_object = file.kind() == ObjectKind::Relocatable;
    let mut relocations_left = bytes.len() / RELOCATION_BYTES;
    let mut sections = HashMap::<String, Cow<'_, [u8]>>::new();
    for section in file.sections() {
        let Some(name) = debug_name(&section) else { continue };
        let mut data = section.uncompressed_data()?;
        for (offset, relocation) in section.relocations().take_while(|_| is_object) {
            let overlap = || Error::damaged("ELF", "its tables of relocations overlap");
            relocations_left = relocations_left.checked_sub(1).ok_or_else(overlap)?;
            layout.relocate(data.to_mut(), offset, &relocation)?;
        }
        match sections.get_mut(&name) {
            Some(earlier) => earlier.to_mut().extend_from_slice(&data),
            None => drop(sections.insert(name, data)),
        }
    }
    let starts_code = |section: Section<'_, '_>| is_code(&section) && section.address() == 0;
    Ok(DebugSections {
        by_name: sections,
        endian: if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big },
        zero_is_tombstone: !is_object && !file.sections().any(starts_code),
    })
}

pub(super) fn symbols(bytes: &[u8]) -> Result<Vec<(u64, &str)>> {
    let file = File::parse(bytes)?;
    let layout = Layout::new(&file, bytes.len())?;
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let defined = functions.filter_map(|symbol| {
        Some((
            layout.base(symbol.section_index()?).checked_add(symbol.address())?,
            symbol.name().ok()?,
        ))
    });
    Ok(defined.collect())
}

pub(super) fn code(bytes: &[u8], addresses: Range<u64>) -> Result<Option<Code<'_>>> {
    let file = File::parse(bytes)?;
    let layout = Layout::new(&file, bytes.len())?;
    let holder = file.sections().filter(is_code).find_map(|section| {
        let base = layout.base(section.index());
        let offset = addresses.start.checked_sub(base).filter(|&offset| offset < section.size())?;
        Some((section, base, offset))
    });
    let Some((section, base, offset)) = holder else { return Ok(None) };
    let references = section.relocations().filter_map(|(at, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = file.symbol_by_index(index).ok()?;
        let name = match symbol.kind() {
            SymbolKind::Section => file.section_by_index(symbol.section_index()?).ok()?.name(),
            _ => symbol.name(),
        };
        Some((base.checked_add(at)?, name.ok()?, relocation.addend()))
    });
    let code = section.data_range(offset, addresses.end - addresses.start)?;
    Ok(code.map(|bytes| Code {
        bytes,
        section_address: base,
        section: section.file_range().map_or(0..0, |(start, size)| start..start + size),
        references: references.filter(|(at, ..)| addresses.contains(at)).collect(),
    }))
}

fn is_code(section: &Section<'_, '_>) -> bool {
    section.kind() == SectionKind::Text
}

/// The name of a debug section, without the `z` that marks GNU's old form of compression.
fn debug_name(section: &Section<'_, '_>) -> Option<String> {
    const LONGEST_SUFFIX: usize = 16;
    let name = section.name_bytes().ok()?;
    let suffix = name.strip_prefix(b".debug_").or_else(|| name.strip_prefix(b".zdebug_"))?;
    (suffix.len() <= LONGEST_SUFFIX).then(|| format!(".debug_{}", suffix.escape_ascii()))
}

struct Layout<'f, 'a> {
    file: &'f File<'a>,
    /// The address of each section, or for a debug section its offset among those of its name.
    bases: HashMap<SectionIndex, u64>,
}

impl<'f, 'a> Layout<'f, 'a> {
    fn new(file: &'f File<'a>, file_size: usize) -> Result<Self> {
        let too_large = || Error::Limit("its debug sections unpack to over 64 times its size");
        let mut room = (file_size as u64).saturating_mul(MAX_EXPANSION) + (1 << 20);
        let (mut bases, mut ends, mut address) = (HashMap::new(), HashMap::new(), FIRST_ADDRESS);
        for section in file.sections() {
            let (end, size) = match debug_name(&section) {
                Some(name) => {
                    let size = section.compressed_data()?.uncompressed_size;
                    room = room.checked_sub(size).ok_or_else(too_large)?;
                    (ends.entry(name).or_insert(0), size)
                }
                None if is_code(&section) => (&mut address, section.size()),
                None => continue,
            };
            bases.insert(section.index(), *end);
            *end = end.wrapping_add(size);
        }
        Ok(Layout { file, bases })
    }

    fn base(&self, section: SectionIndex) -> u64 {
        self.bases.get(&section).copied().unwrap_or(0)
    }

    fn relocate(&self, data: &mut [u8], offset: u64, relocation: &Relocation) -> Result<()> {
        use Architecture::{Aarch64, Arm, I386, X86_64};
        let symbol = match (relocation.kind(), relocation.target()) {
            (RelocationKind::Absolute, RelocationTarget::Symbol(index)) => {
                self.file.symbol_by_index(index)?
            }
            (RelocationKind::Absolute | RelocationKind::None, _) => return Ok(()),
            // On these, the only others in DWARF are offsets of thread-local variables.
            _ if matches!(self.file.architecture(), Aarch64 | Arm | I386 | X86_64) => return Ok(()),
            _ => {
                return Err(Error::Unsupported(
                    "varloc cannot relocate this object: link it first",
                ));
            }
        };
        let size = usize::from(relocation.size() / 8).min(8);
        let field = usize::try_from(offset).ok().and_then(|at| data.get_mut(at..)?.get_mut(..size));
        let field = field.ok_or_else(|| Error::damaged("ELF", "a relocation is out of bounds"))?;
        let swap = |field: &mut [u8]| (!self.file.is_little_endian()).then(|| field.reverse());

        let mut implicit = [0; 8];
        if relocation.has_implicit_addend() {
            swap(field);
            implicit[..size].copy_from_slice(field);
        }
        let value = (symbol.section_index().map_or(0, |section| self.base(section)))
            .wrapping_add(symbol.address())
            .wrapping_add(u64::from_le_bytes(implicit))
            .wrapping_add_signed(relocation.addend());
        field.copy_from_slice(&value.to_le_bytes()[..size]);
        swap(field);
        Ok(())
    }
}
