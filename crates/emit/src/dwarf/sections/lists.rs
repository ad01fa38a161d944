//! Location lists and range lists, and the table of addresses that DWARF 5's count from.
//!
//! A list names its function's start once and gives offsets from there. That costs one relocation
//! in DWARF 4 and none in DWARF 5. The exception is [`Lists::relocated_ranges`].

use std::ops::Range;

use gimli::SectionId;
use gimli::constants::*;

use crate::buffer::{Anchor, Buffer, Slice};
use crate::dwarf::Sections;
use crate::{DwarfVersion, Options};

/// The offset of the first address in `.debug_addr`.
pub(crate) const ADDRESS_TABLE_BASE: u32 = 8;

/// The lists of all units.
pub(crate) struct Lists {
    version: DwarfVersion,
    address_size: u8,
    locations: Buffer,
    ranges: Buffer,
    /// The start of each function that has a list.
    addresses: Buffer,
}

/// A place in a section, for an attribute to refer to.
pub(crate) type Offset = (SectionId, u32);

impl Lists {
    pub(crate) fn new(options: &Options) -> Self {
        let address_size = options.target.address_size();
        let header = |has_offset_table: bool| {
            let mut buffer = Buffer::default();
            if options.dwarf_version == DwarfVersion::V5 {
                buffer.bytes.extend([0, 0, 0, 0, 5, 0, address_size, 0]);
                buffer.fixed(0, if has_offset_table { 4 } else { 0 });
            }
            buffer
        };
        Lists {
            version: options.dwarf_version,
            address_size,
            locations: header(true),
            ranges: header(true),
            addresses: header(false),
        }
    }

    /// A location list with offsets in one function.
    pub(crate) fn locations<'a>(
        &mut self,
        function: u32,
        entries: impl Iterator<Item = (Range<u32>, Slice<'a>)>,
    ) -> Offset {
        let offset = (self.section_ids().0, self.locations.offset());
        let mut list = self.list(List::Locations, Some(function));
        for (addresses, expression) in entries {
            list.offset_pair(DW_LLE_offset_pair.0, addresses);
            match list.version {
                DwarfVersion::V4 => list.out.fixed(expression.bytes.len() as u64, 2),
                DwarfVersion::V5 => list.out.uleb(expression.bytes.len() as u64),
            }
            list.out.append(expression);
        }
        list.end();
        offset
    }

    /// A range list with offsets in one function.
    pub(crate) fn ranges(&mut self, function: u32, ranges: &[Range<u32>]) -> Offset {
        let offset = (self.section_ids().1, self.ranges.offset());
        let mut list = self.list(List::Ranges, Some(function));
        for range in ranges {
            list.offset_pair(DW_RLE_offset_pair.0, range.clone());
        }
        list.end();
        offset
    }

    /// A range list in which both ends of each range are relocated. If a linker drops a function,
    /// its ranges become empty.
    pub(crate) fn relocated_ranges(
        &mut self,
        ranges: impl Iterator<Item = (u32, Range<u32>)>,
    ) -> Offset {
        let offset = (self.section_ids().1, self.ranges.offset());
        let mut list = self.list(List::Ranges, None);
        for (function, range) in ranges {
            list.kind(DW_RLE_start_end.0);
            for address in [range.start, range.end] {
                list.out.hole(Anchor::Code(function), address.into(), list.address_size);
            }
        }
        list.end();
        offset
    }

    pub(crate) fn finish(self, sections: &mut Sections) {
        let (locations, ranges) = self.section_ids();
        let buffers = [
            (locations, self.locations),
            (ranges, self.ranges),
            (SectionId::DebugAddr, self.addresses),
        ];
        for (id, mut buffer) in buffers {
            if self.version == DwarfVersion::V5 {
                buffer.set_length(0);
            }
            sections.push((id, buffer));
        }
    }

    fn section_ids(&self) -> (SectionId, SectionId) {
        match self.version {
            DwarfVersion::V4 => (SectionId::DebugLoc, SectionId::DebugRanges),
            DwarfVersion::V5 => (SectionId::DebugLocLists, SectionId::DebugRngLists),
        }
    }

    /// Starts a list, whose offsets count from the start of the function `base`.
    fn list(&mut self, list: List, base: Option<u32>) -> ListWriter<'_> {
        let (out, select_base) = match list {
            List::Locations => (&mut self.locations, DW_LLE_base_addressx.0),
            List::Ranges => (&mut self.ranges, DW_RLE_base_addressx.0),
        };
        match (base.map(Anchor::Code), self.version) {
            (None, _) => {}
            (Some(base), DwarfVersion::V4) => {
                out.fixed(u64::MAX, self.address_size);
                out.hole(base, 0, self.address_size);
            }
            (Some(base), DwarfVersion::V5) => {
                // A function's lists are written together, so only the last address can be its.
                if self.addresses.holes.last().is_none_or(|last| last.anchor != base) {
                    self.addresses.hole(base, 0, self.address_size);
                }
                out.byte(select_base);
                out.uleb(self.addresses.holes.len() as u64 - 1);
            }
        }
        ListWriter { out, version: self.version, address_size: self.address_size }
    }
}

enum List {
    Locations,
    Ranges,
}

/// Writes the entries that the two sorts of list have in common.
struct ListWriter<'a> {
    out: &'a mut Buffer,
    version: DwarfVersion,
    address_size: u8,
}

impl ListWriter<'_> {
    fn kind(&mut self, kind: u8) {
        if self.version == DwarfVersion::V5 {
            self.out.byte(kind);
        }
    }

    fn offset_pair(&mut self, kind: u8, range: Range<u32>) {
        self.kind(kind);
        for offset in [range.start, range.end] {
            match self.version {
                DwarfVersion::V4 => self.out.fixed(offset.into(), self.address_size),
                DwarfVersion::V5 => self.out.uleb(offset.into()),
            }
        }
    }

    fn end(self) {
        let zeros = if self.version == DwarfVersion::V5 { 1 } else { 2 * self.address_size };
        self.out.bytes.extend(std::iter::repeat_n(0, zeros.into()));
    }
}
