//! Location lists and range lists.
//!
//! A list names its function's start once and gives offsets from there. That costs one relocation
//! in DWARF 4 and none in DWARF 5. The exceptions are [`Lists::relocated_ranges`], and the
//! locations of a split unit, where each entry needs an address in the table.

use std::ops::Range;

use gimli::SectionId;
use gimli::constants::*;

use super::addresses::Addresses;
use crate::buffer::{Anchor, Buffer, Slice};
use crate::dwarf::Sections;
use crate::{DwarfVersion, Options};

/// The lists of all units.
pub(crate) struct Lists {
    version: DwarfVersion,
    address_size: u8,
    is_split: bool,
    pub(crate) addresses: Addresses,
    locations: Section,
    ranges: Section,
    /// Those of a split unit in DWARF 5. In DWARF 4 they stay with the others.
    split_ranges: Section,
}

/// How an attribute refers to something in another section.
#[derive(Clone, Copy)]
pub(crate) enum Pointer {
    /// An offset, which the linker adjusts.
    Relocated(SectionId, u32),
    /// An offset in the unit's own part of a section.
    Own(u32),
    /// An index in a table of offsets.
    Index(DwForm, u32),
}

/// The lists of one section, without its header.
#[derive(Default)]
struct Section {
    lists: Buffer,
    /// Where each list starts that is named by an index.
    starts: Vec<u32>,
}

/// The size of a section's header in DWARF 5.
const HEADER_SIZE: u32 = 12;

impl Lists {
    pub(crate) fn new(options: &Options) -> Self {
        Lists {
            version: options.dwarf_version,
            address_size: options.target.address_size(),
            is_split: options.split_dwarf.is_some(),
            addresses: Addresses::new(options),
            locations: Section::default(),
            ranges: Section::default(),
            split_ranges: Section::default(),
        }
    }

    /// A location list with offsets in one function.
    pub(crate) fn locations<'a>(
        &mut self,
        function: u32,
        entries: impl Iterator<Item = (Range<u32>, Slice<'a>)>,
    ) -> Pointer {
        if self.is_split {
            return self.split_locations(function, entries);
        }
        let pointer = self.relocated(self.section_ids().0, &self.locations);
        let mut list = Writer::new(&mut self.locations, self.version, self.address_size);
        list.base(DW_LLE_base_addressx.0, function, &mut self.addresses);
        for (range, expression) in entries {
            list.offset_pair(DW_LLE_offset_pair.0, range);
            list.expression(expression);
        }
        list.end();
        pointer
    }

    /// A range list with offsets in one function.
    pub(crate) fn ranges(&mut self, function: u32, ranges: &[Range<u32>]) -> Pointer {
        let (pointer, section) = match (self.is_split, self.version) {
            (false, _) => (self.relocated(self.section_ids().1, &self.ranges), &mut self.ranges),
            (true, DwarfVersion::V4) => {
                (Pointer::Own(self.ranges.lists.offset()), &mut self.ranges)
            }
            (true, DwarfVersion::V5) => {
                (self.split_ranges.next_index(DW_FORM_rnglistx), &mut self.split_ranges)
            }
        };
        let mut list = Writer::new(section, self.version, self.address_size);
        list.base(DW_RLE_base_addressx.0, function, &mut self.addresses);
        for range in ranges {
            list.offset_pair(DW_RLE_offset_pair.0, range.clone());
        }
        list.end();
        pointer
    }

    /// A range list in which both ends of each range are relocated. If a linker drops a function,
    /// its ranges become empty. A split unit can't refer to it.
    pub(crate) fn relocated_ranges(
        &mut self,
        ranges: impl Iterator<Item = (u32, Range<u32>)>,
    ) -> Pointer {
        let pointer = self.relocated(self.section_ids().1, &self.ranges);
        let mut list = Writer::new(&mut self.ranges, self.version, self.address_size);
        for (function, range) in ranges {
            list.kind(DW_RLE_start_end.0);
            for address in [range.start, range.end] {
                list.out.hole(Anchor::Code(function), address.into(), list.address_size);
            }
        }
        list.end();
        pointer
    }

    pub(crate) fn finish(self, sections: &mut Sections) {
        let (locations, ranges) = self.section_ids();
        let finish = |section: Section| section.finish(self.version, self.address_size);
        match self.is_split {
            false => sections.link(locations, finish(self.locations)),
            true => sections.split_off(locations, finish(self.locations)),
        }
        sections.link(ranges, finish(self.ranges));
        if !self.split_ranges.starts.is_empty() {
            sections.split_off(ranges, finish(self.split_ranges));
        }
        sections.link(SectionId::DebugAddr, self.addresses.finish());
    }

    /// The bytes of the lists so far.
    pub(crate) fn contents(&self) -> [&[u8]; 3] {
        [&self.locations, &self.ranges, &self.split_ranges].map(|it| &it.lists.bytes[..])
    }

    /// A list with no base address. GNU's extension of DWARF 4 has none, and in DWARF 5 gdb 13 takes
    /// a split unit's offsets for addresses.
    fn split_locations<'a>(
        &mut self,
        function: u32,
        entries: impl Iterator<Item = (Range<u32>, Slice<'a>)>,
    ) -> Pointer {
        let pointer = match self.version {
            DwarfVersion::V4 => Pointer::Own(self.locations.lists.offset()),
            DwarfVersion::V5 => self.locations.next_index(DW_FORM_loclistx),
        };
        let mut list = Writer::new(&mut self.locations, self.version, self.address_size);
        for (range, expression) in entries {
            let Some(expression) = self.addresses.indirect(expression) else { continue };
            list.out.byte(DW_LLE_startx_length.0);
            list.out.uleb(self.addresses.of_code(function, range.start));
            list.number(range.len(), 4);
            list.expression(expression.all());
        }
        list.out.byte(DW_LLE_end_of_list.0);
        pointer
    }

    /// Points to the next list of a section that has no table of offsets.
    fn relocated(&self, id: SectionId, section: &Section) -> Pointer {
        let header = if self.version == DwarfVersion::V5 { HEADER_SIZE } else { 0 };
        Pointer::Relocated(id, header + section.lists.offset())
    }

    fn section_ids(&self) -> (SectionId, SectionId) {
        match self.version {
            DwarfVersion::V4 => (SectionId::DebugLoc, SectionId::DebugRanges),
            DwarfVersion::V5 => (SectionId::DebugLocLists, SectionId::DebugRngLists),
        }
    }
}

impl Section {
    /// Points to the next list through the table of offsets.
    fn next_index(&mut self, form: DwForm) -> Pointer {
        self.starts.push(self.lists.offset());
        Pointer::Index(form, self.starts.len() as u32 - 1)
    }

    fn finish(self, version: DwarfVersion, address_size: u8) -> Buffer {
        if version == DwarfVersion::V4 {
            return self.lists;
        }
        let (mut out, count) = (Buffer::default(), self.starts.len() as u64);
        out.bytes.extend([0, 0, 0, 0, 5, 0, address_size, 0]);
        out.fixed(count, 4);
        self.starts.iter().for_each(|&start| out.fixed(4 * count + u64::from(start), 4));
        out.append(self.lists.all());
        out.set_length(0);
        out
    }
}

/// Writes the entries of one list.
struct Writer<'a> {
    out: &'a mut Buffer,
    version: DwarfVersion,
    address_size: u8,
}

impl<'a> Writer<'a> {
    fn new(section: &'a mut Section, version: DwarfVersion, address_size: u8) -> Self {
        Writer { out: &mut section.lists, version, address_size }
    }

    fn kind(&mut self, kind: u8) {
        if self.version == DwarfVersion::V5 {
            self.out.byte(kind);
        }
    }

    /// Makes the offsets that follow count from the start of a function.
    fn base(&mut self, kind: u8, function: u32, addresses: &mut Addresses) {
        self.kind(kind);
        match self.version {
            DwarfVersion::V4 => {
                self.out.fixed(u64::MAX, self.address_size);
                self.out.hole(Anchor::Code(function), 0, self.address_size);
            }
            DwarfVersion::V5 => self.out.uleb(addresses.of_code(function, 0)),
        }
    }

    fn offset_pair(&mut self, kind: u8, range: Range<u32>) {
        self.kind(kind);
        self.number(range.start as usize, self.address_size);
        self.number(range.end as usize, self.address_size);
    }

    /// A number that has `size` bytes in DWARF 4.
    fn number(&mut self, number: usize, size: u8) {
        match self.version {
            DwarfVersion::V4 => self.out.fixed(number as u64, size),
            DwarfVersion::V5 => self.out.uleb(number as u64),
        }
    }

    fn expression(&mut self, expression: Slice<'_>) {
        self.number(expression.bytes.len(), 2);
        self.out.append(expression);
    }

    fn end(self) {
        let zeros = if self.version == DwarfVersion::V5 { 1 } else { 2 * self.address_size };
        self.out.bytes.extend(std::iter::repeat_n(0, zeros.into()));
    }
}
