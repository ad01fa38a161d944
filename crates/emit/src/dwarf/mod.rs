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
pub(crate) mod variants;

use gimli::SectionId;

pub(crate) use self::location::ELF_HEADER;
use self::sections::tree::{UnitKind, header_size};
use crate::buffer::Buffer;
use crate::{DwarfVersion, Error, Options};

/// Why no other variant of its enums can occur. The two crates are always of one version.
pub(crate) const NEWER_SOURCE: &str = "varloc-source is newer than this crate";

/// The sections that are not empty, in a fixed order.
#[derive(Default)]
pub(crate) struct Sections {
    /// Those that the linker takes.
    pub(crate) linked: Vec<(SectionId, Buffer)>,
    /// Those of a split unit.
    pub(crate) split: Vec<SplitSection>,
}

/// A section whose name ends in `.dwo`, and its bytes.
pub(crate) type SplitSection = (&'static str, Vec<u8>);

impl Sections {
    pub(crate) fn link(&mut self, id: SectionId, buffer: Buffer) {
        if !buffer.bytes.is_empty() {
            self.linked.push((id, buffer));
        }
    }

    pub(crate) fn split_off(&mut self, id: SectionId, Buffer { bytes, holes }: Buffer) {
        assert!(holes.is_empty(), "a split unit has no relocations");
        if !bytes.is_empty() {
            self.split.push((id.dwo_name().expect("a split unit has such a section"), bytes));
        }
    }

    pub(crate) fn check_sizes(&self) -> Result<(), Error> {
        let linked = self.linked.iter().map(|(id, buffer)| (id.name(), &buffer.bytes));
        let mut all = linked.chain(self.split.iter().map(|(name, bytes)| (*name, bytes)));
        match all.find(|(_, bytes)| i32::try_from(bytes.len()).is_err()) {
            Some((name, _)) => Err(Error::Unrepresentable(format!("over 2 GiB of {name}"))),
            None => Ok(()),
        }
    }
}

/// Where a unit has its 64-bit base type: straight after its own entry, whose attributes all have
/// fixed sizes. So an expression can name the type before any unit is laid out.
pub(crate) fn wide_type_offset(options: &Options) -> u32 {
    const CODE_AND_LANGUAGE: u32 = 1 + 2;
    let (kind, address) = (UnitKind::of_source(options), u32::from(options.target.address_size()));
    let rest = match (kind, options.dwarf_version) {
        // Three indices of strings, and in DWARF 4 the unit's id.
        (UnitKind::Split, DwarfVersion::V4) => 3 + 8,
        (UnitKind::Split, DwarfVersion::V5) => 3,
        (_, DwarfVersion::V4) => 5 * 4 + address,
        (_, DwarfVersion::V5) => 6 * 4 + address,
    };
    header_size(options, kind) + CODE_AND_LANGUAGE + rest + 4 * u32::from(options.has_macros)
}
