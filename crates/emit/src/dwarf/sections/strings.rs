//! `.debug_str`, and the table of offsets through which a split unit reaches it.

use gimli::SectionId;
use rustc_hash::FxHashMap;

use super::without_nul;
use crate::DwarfVersion;
use crate::buffer::{Anchor, Buffer};

/// Strings, each once, in the order of their first use.
#[derive(Default)]
pub(crate) struct Strings<'a> {
    section: Buffer,
    offsets: Vec<u32>,
    indices: FxHashMap<&'a str, u32>,
}

impl<'a> Strings<'a> {
    /// The position of a string in the table of offsets.
    pub(crate) fn index(&mut self, text: &'a str) -> u32 {
        *self.indices.entry(text).or_insert_with(|| {
            self.offsets.push(self.section.offset());
            self.section.bytes.extend_from_slice(without_nul(text).as_bytes());
            self.section.byte(0);
            self.offsets.len() as u32 - 1
        })
    }

    /// Appends the relocated offset of a string to `out`.
    pub(crate) fn refer(&mut self, text: &'a str, out: &mut Buffer) {
        let index = self.index(text) as usize;
        out.hole(Anchor::Section(SectionId::DebugStr), self.offsets[index].into(), 4);
    }

    /// `.debug_str_offsets`, which has a header only in DWARF 5.
    pub(crate) fn offsets(&self, version: DwarfVersion) -> Buffer {
        let mut out = Buffer::default();
        if version == DwarfVersion::V5 {
            out.fixed(4 + 4 * self.offsets.len() as u64, 4);
            out.bytes.extend([5, 0, 0, 0]);
        }
        out.bytes.extend(self.offsets.iter().flat_map(|offset| offset.to_le_bytes()));
        out
    }

    pub(crate) fn finish(self) -> Buffer {
        self.section
    }
}
