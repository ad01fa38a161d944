//! The DWARF sections of the copy of a module that lldb reads.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::{Context, Result, ensure};
use gimli::write::{EndianVec, Writer};
use gimli::{EndianSlice, LittleEndian, SectionId};

use crate::image::Image;

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;
pub type Bytes = EndianVec<LittleEndian>;
pub type Unit<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;

/// Bytes may be overwritten or added. None moves, so every offset stays true.
pub struct Sections<'a> {
    image: &'a Image,
    edited: BTreeMap<SectionId, Bytes>,
}

impl<'a> Sections<'a> {
    pub fn new(image: &'a Image) -> Self {
        Sections { image, edited: BTreeMap::new() }
    }

    /// A section as the module's own file has it.
    pub fn original(&self, id: SectionId) -> &'a [u8] {
        self.image.section(id.name()).1
    }

    pub fn edit(&mut self, id: SectionId) -> Result<&mut Bytes> {
        let original = self.original(id);
        Ok(match self.edited.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let bytes = entry.insert(Bytes::new(LittleEndian));
                bytes.write(original)?;
                bytes
            }
        })
    }

    /// Visits each unit of the module's own file.
    pub fn for_each_unit(
        &mut self,
        mut visit: impl FnMut(&mut Self, Unit<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        let dwarf =
            gimli::Dwarf::load(|id| anyhow::Ok(Reader::new(self.original(id), LittleEndian)))?;
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let is_32_bit = header.address_size() == 4 && header.format() == gimli::Format::Dwarf32;
            ensure!(is_32_bit, "the DWARF is not 32-bit");
            visit(self, dwarf.unit(header)?.unit_ref(&dwarf))?;
        }
        Ok(())
    }

    /// The module's file. A section that has grown has its name spoilt, and another added at the end.
    pub fn into_module(self) -> Result<Vec<u8>> {
        let mut module = self.image.bytes.clone();
        for (id, content) in &self.edited {
            let (name, content) = (id.name(), content.slice());
            match self.image.section_in_file(name) {
                Some(old) if old.len() == content.len() => {
                    module[old].copy_from_slice(content);
                    continue;
                }
                Some(old) => module[old.start - name.len()] = b'_',
                None => {}
            }
            let size = u32::try_from(1 + name.len() + content.len());
            let mut header = Bytes::new(LittleEndian);
            header.write_u8(0)?;
            header.write_uleb128(size.with_context(|| format!("{name} is too large"))?.into())?;
            header.write_uleb128(name.len() as u64)?;
            module.extend([header.slice(), name.as_bytes(), content].concat());
        }
        Ok(module)
    }
}
