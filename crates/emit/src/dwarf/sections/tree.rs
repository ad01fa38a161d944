//! `.debug_info`, `.debug_abbrev` and `.debug_str`: the tree of entries.
//!
//! An entry is first *reserved*, so that others can refer to it, and later *opened*, which makes it
//! its parent's last child. Attributes go to the entry that was opened last, and are encoded at
//! once. All that remains for the end is to lay the entries out and fill in the references.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use gimli::SectionId;
use gimli::constants::*;
use rustc_hash::FxHashMap;

use super::lists::Offset;
use super::{version_number, without_nul};
use crate::buffer::{Anchor, Buffer, Mark, Slice};
use crate::dwarf::Sections;
use crate::{DwarfVersion, Options};

/// A debugging information entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct EntryId(u32);
entity_impl!(EntryId, "entry");

#[derive(Default)]
struct Entry {
    unit: u32,
    /// Its index in `Tree::shapes`, once it has been opened.
    shape: Option<u32>,
    attributes: Range<Mark>,
    first_child: PackedOption<EntryId>,
    last_child: PackedOption<EntryId>,
    next_sibling: PackedOption<EntryId>,
    /// The offset of its attributes in the section.
    position: u32,
    /// Its own offset in the section.
    offset: u32,
}

/// A tag, and then the name and form of each attribute.
type Shape = Vec<u16>;

/// An attribute of `from`, at `distance` from its first, that refers to `to`.
struct Link {
    from: EntryId,
    distance: u32,
    to: EntryId,
}

/// The entries of all units.
pub(crate) struct Tree<'a> {
    options: &'a Options,
    entries: PrimaryMap<EntryId, Entry>,
    attributes: Buffer,
    links: Vec<Link>,
    shapes: Vec<Shape>,
    shape_numbers: FxHashMap<Shape, u32>,
    strings: Buffer,
    string_offsets: FxHashMap<&'a str, u32>,
    /// The entry that attributes go to, and the offset of its first.
    open: Option<(EntryId, u32)>,
    open_shape: Shape,
}

/// The size of a unit's header.
pub(crate) fn header_size(options: &Options) -> u32 {
    match options.dwarf_version {
        DwarfVersion::V4 => 11,
        DwarfVersion::V5 => 12,
    }
}

impl<'a> Tree<'a> {
    /// A tree with room for so many usual `entries`.
    pub(crate) fn new(options: &'a Options, entries: usize) -> Self {
        let (bytes, holes) = (Vec::with_capacity(12 * entries), Vec::with_capacity(entries));
        Tree {
            options,
            entries: PrimaryMap::with_capacity(entries),
            attributes: Buffer { bytes, holes },
            links: Vec::with_capacity(entries),
            shapes: Vec::new(),
            shape_numbers: FxHashMap::default(),
            strings: Buffer::default(),
            string_offsets: FxHashMap::default(),
            open: None,
            open_shape: Shape::new(),
        }
    }

    pub(crate) fn reserve(&mut self, unit: u32) -> EntryId {
        self.entries.push(Entry { unit, ..Entry::default() })
    }

    pub(crate) fn unit_of(&self, entry: EntryId) -> u32 {
        self.entries[entry].unit
    }

    /// The unit of the entry that attributes go to.
    pub(crate) fn open_unit(&self) -> u32 {
        self.open.map_or(0, |(entry, _)| self.unit_of(entry))
    }

    pub(crate) fn was_opened(&self, entry: EntryId) -> bool {
        self.entries[entry].shape.is_some() || self.open.is_some_and(|(open, _)| open == entry)
    }

    /// Opens a reserved entry. Only a unit's root has no parent.
    pub(crate) fn open(&mut self, entry: EntryId, parent: Option<EntryId>, tag: DwTag) {
        self.close();
        self.open = Some((entry, self.attributes.offset()));
        self.open_shape.push(tag.0);
        self.entries[entry].attributes.start = self.attributes.mark();
        if let Some(parent) = parent {
            match std::mem::replace(&mut self.entries[parent].last_child, entry.into()).expand() {
                Some(elder) => self.entries[elder].next_sibling = entry.into(),
                None => self.entries[parent].first_child = entry.into(),
            }
        }
    }

    /// Reserves and opens an entry.
    pub(crate) fn add(&mut self, parent: EntryId, tag: DwTag) -> EntryId {
        let entry = self.reserve(self.unit_of(parent));
        self.open(entry, Some(parent), tag);
        entry
    }

    pub(crate) fn flag(&mut self, name: DwAt, is_set: bool) {
        if is_set {
            self.attribute(name, DW_FORM_flag_present);
        }
    }

    pub(crate) fn unsigned(&mut self, name: DwAt, value: impl Into<u64>) {
        self.attribute(name, DW_FORM_udata).uleb(value.into());
    }

    pub(crate) fn signed(&mut self, name: DwAt, value: i64) {
        self.attribute(name, DW_FORM_sdata).sleb(value);
    }

    pub(crate) fn two_bytes(&mut self, name: DwAt, value: u16) {
        self.attribute(name, DW_FORM_data2).fixed(value.into(), 2);
    }

    pub(crate) fn block(&mut self, name: DwAt, bytes: &[u8]) {
        let out = self.attribute(name, DW_FORM_block);
        out.uleb(bytes.len() as u64);
        out.bytes.extend_from_slice(bytes);
    }

    pub(crate) fn expression(&mut self, name: DwAt, expression: Slice<'_>) {
        let out = self.attribute(name, DW_FORM_exprloc);
        out.uleb(expression.bytes.len() as u64);
        out.append(expression);
    }

    pub(crate) fn string(&mut self, name: DwAt, text: &'a str) {
        let offset = *self.string_offsets.entry(text).or_insert_with(|| {
            let offset = self.strings.offset();
            self.strings.bytes.extend_from_slice(without_nul(text).as_bytes());
            self.strings.byte(0);
            offset
        });
        let section = Anchor::Section(SectionId::DebugStr);
        self.attribute(name, DW_FORM_strp).hole(section, offset.into(), 4);
    }

    /// An offset in the module's function number `function`. With none, the address 0.
    pub(crate) fn address(&mut self, name: DwAt, function: Option<u32>, offset: u32) {
        let size = self.options.target.address_size();
        let out = self.attribute(name, DW_FORM_addr);
        match function {
            Some(function) => out.hole(Anchor::Code(function), offset.into(), size),
            None => out.fixed(offset.into(), size),
        }
    }

    pub(crate) fn section_offset(&mut self, name: DwAt, (section, offset): Offset) {
        self.attribute(name, DW_FORM_sec_offset).hole(Anchor::Section(section), offset.into(), 4);
    }

    pub(crate) fn reference(&mut self, name: DwAt, to: EntryId) {
        let Some((from, start)) = self.open else { return };
        self.links.push(Link { from, distance: self.attributes.offset() - start, to });
        if self.unit_of(from) == self.unit_of(to) {
            self.attribute(name, DW_FORM_ref4).fixed(0, 4);
        } else {
            let section = Anchor::Section(SectionId::DebugInfo);
            self.attribute(name, DW_FORM_ref_addr).hole(section, 0, 4);
        }
    }

    /// Writes the units that have these `roots`, in the order of their numbers.
    pub(crate) fn finish(mut self, roots: &[EntryId], sections: &mut Sections) {
        self.close();
        let mut info = Buffer::default();
        info.bytes.reserve(self.attributes.bytes.len() + 3 * self.entries.len());
        info.holes.reserve(self.attributes.holes.len() + roots.len());
        let mut abbreviations = Abbreviations::new(self.shapes.len());
        let starts: Vec<u32> = roots
            .iter()
            .map(|&root| self.write_unit(root, &mut abbreviations, &mut info))
            .collect();

        for &Link { from, distance, to } in &self.links {
            let (from, to) = (&self.entries[from], &self.entries[to]);
            debug_assert_ne!(to.offset, 0, "a reference to an entry that is not in the tree");
            let position = from.position + distance;
            if from.unit == to.unit {
                info.set_u32(position, to.offset - starts[to.unit as usize]);
            } else {
                let hole = info.holes.partition_point(|hole| hole.offset < position);
                info.holes[hole].addend = to.offset.into();
            }
        }
        abbreviations.out.byte(0);
        sections.push((SectionId::DebugAbbrev, abbreviations.out));
        sections.push((SectionId::DebugInfo, info));
        sections.push((SectionId::DebugStr, self.strings));
    }

    /// Appends a unit to `info`, and gives its offset.
    fn write_unit(&mut self, root: EntryId, codes: &mut Abbreviations, info: &mut Buffer) -> u32 {
        let (start, address_size) = (info.offset(), self.options.target.address_size());
        info.fixed(0, 4);
        info.fixed(version_number(self.options).into(), 2);
        if self.options.dwarf_version == DwarfVersion::V5 {
            info.bytes.extend([DW_UT_compile.0, address_size]);
        }
        info.hole(Anchor::Section(SectionId::DebugAbbrev), 0, 4);
        if self.options.dwarf_version == DwarfVersion::V4 {
            info.byte(address_size);
        }

        // The next entry to write at each depth. None ends a list of children.
        let mut pending = vec![Some(root)];
        while let Some(next) = pending.pop() {
            let Some(id) = next else {
                info.byte(0);
                continue;
            };
            let entry = &mut self.entries[id];
            let shape = entry.shape.expect("an entry joins the tree by being opened") as usize;
            entry.offset = info.offset();
            info.uleb(codes.code(shape, &self.shapes[shape], entry.first_child.is_some()));
            entry.position = info.offset();
            info.append(self.attributes.slice(entry.attributes.clone()));
            pending.extend((id != root).then_some(entry.next_sibling.expand()));
            pending.extend(entry.first_child.expand().map(Some));
        }
        info.set_length(start);
        start
    }

    fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Buffer {
        self.open_shape.extend([name.0, form.0]);
        &mut self.attributes
    }

    fn close(&mut self) {
        let Some((entry, _)) = self.open.take() else { return };
        let shape = self.shape_numbers.get(&self.open_shape).copied().unwrap_or_else(|| {
            let number = self.shapes.len() as u32;
            self.shapes.push(self.open_shape.clone());
            self.shape_numbers.insert(self.open_shape.clone(), number);
            number
        });
        self.open_shape.clear();
        self.entries[entry].shape = Some(shape);
        self.entries[entry].attributes.end = self.attributes.mark();
    }
}

/// The table that all units share. Codes are given out from 1 as shapes are first used.
struct Abbreviations {
    /// Each shape's code without children and with them, or 0.
    codes: Vec<[u64; 2]>,
    count: u64,
    out: Buffer,
}

impl Abbreviations {
    fn new(shape_count: usize) -> Self {
        Abbreviations { codes: vec![[0; 2]; shape_count], count: 0, out: Buffer::default() }
    }

    fn code(&mut self, number: usize, shape: &Shape, has_children: bool) -> u64 {
        let code = &mut self.codes[number][usize::from(has_children)];
        if *code == 0 {
            self.count += 1;
            *code = self.count;
            self.out.uleb(self.count);
            self.out.uleb(shape[0].into());
            self.out.byte(has_children.into());
            for &word in shape[1..].iter().chain(&[0, 0]) {
                self.out.uleb(word.into());
            }
        }
        *code
    }
}
