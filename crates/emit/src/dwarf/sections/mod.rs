//! The encodings of DWARF's sections. Nothing here knows the source language.

pub(crate) mod addresses;
pub(crate) mod lines;
pub(crate) mod lists;
pub(crate) mod macros;
pub(crate) mod names;
pub(crate) mod strings;
pub(crate) mod tree;

use cranelift_entity::entity_impl;

use crate::{DwarfVersion, Options};

/// A debugging information entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct EntryId(u32);
entity_impl!(EntryId, "entry");

fn version_number(options: &Options) -> u16 {
    match options.dwarf_version {
        DwarfVersion::V4 => 4,
        DwarfVersion::V5 => 5,
    }
}

/// A string up to its first NUL, which DWARF has no way to write.
fn without_nul(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}
