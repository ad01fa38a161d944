//! DWARF, for both targets.
//!
//! The work has two halves. [`describe`] takes one function, on any thread, and does all that needs
//! no other: it finds the addresses of scopes, trims histories to them, and has [`location`] turn
//! each location into bytes. Then the crate's `entries` walks the whole module once and fills [`sections`].
//!
//! gimli supplies the constants and the line tables' headers. The tree of entries and the lists are
//! ours, since they hold relocated expressions, and must nest to any depth without recursion.

pub(crate) mod describe;
pub(crate) mod index;
pub(crate) mod layout;
pub(crate) mod location;
pub(crate) mod sections;

use gimli::SectionId;

pub(crate) use self::location::ELF_HEADER;
use self::sections::tree::header_size;
use crate::buffer::Buffer;
use crate::{DwarfVersion, Options};

/// Why no other variant of its enums can occur. The two crates are always of one version.
pub(crate) const NEWER_SOURCE: &str = "varloc-source is newer than this crate";

/// The sections that are not empty, in a fixed order.
pub(crate) type Sections = Vec<(SectionId, Buffer)>;

/// Where a unit has its 64-bit base type: straight after its own entry, whose attributes all have
/// fixed sizes. So an expression can name the type before any unit is laid out.
pub(crate) fn wide_type_offset(options: &Options) -> u32 {
    const CODE_AND_LANGUAGE: u32 = 1 + 2;
    let offsets = if options.dwarf_version == DwarfVersion::V5 { 6 } else { 5 };
    header_size(options)
        + CODE_AND_LANGUAGE
        + 4 * offsets
        + u32::from(options.target.address_size())
}
