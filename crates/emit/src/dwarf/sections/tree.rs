//! `.debug_info` and `.debug_abbrev`: the tree of entries.
//!
//! An entry is first *reserved*, so that others can refer to it, and later *opened*, which makes it
//! its parent's last child. Attributes go to the entry that was opened last, and are encoded at
//! once. All that remains for the end is to lay the entries out and fill in the references.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use gimli::SectionId;
use gimli::constants::*;
use rustc_hash::FxHashMap;

use super::addresses::Addresses;
use super::lists::Pointer;
use super::names::{Catalogue, Facts};
use super::strings::Strings;
use super::{EntryId, version_number};
use crate::buffer::{Anchor, Buffer, Mark, Slice};
use crate::{DwarfVersion, Options};

/// What the units of a tree are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnitKind {
    Whole,
    /// A unit for a `.dwo` file. It has no relocations, and names strings and addresses by index.
    Split,
    /// What stands for a split unit in the object.
    Skeleton,
}

impl UnitKind {
    /// The kind of the units that describe the source.
    pub(crate) fn of_source(options: &Options) -> Self {
        if options.split_dwarf.is_some() { UnitKind::Split } else { UnitKind::Whole }
    }
}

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
    kind: UnitKind,
    entries: PrimaryMap<EntryId, Entry>,
    attributes: Buffer,
    links: Vec<Link>,
    shapes: Vec<Shape>,
    shape_numbers: FxHashMap<Shape, u32>,
    pub(crate) strings: Strings<'a>,
    /// Only if there is to be an index of names.
    catalogue: Option<Catalogue<'a>>,
    /// The entry that attributes go to, and the offset of its first.
    open: Option<(EntryId, u32)>,
    open_shape: Shape,
}

/// A tree that has been laid out.
pub(crate) struct Written<'a> {
    pub(crate) abbreviations: Buffer,
    pub(crate) info: Buffer,
    pub(crate) strings: Strings<'a>,
    pub(crate) catalogue: Option<Catalogue<'a>>,
    /// Where each unit is in `info`.
    pub(crate) extents: Vec<Range<u32>>,
    /// Where the id of a split unit or a skeleton ends.
    pub(crate) dwo_id_end: u32,
}

impl Written<'_> {
    pub(crate) fn set_dwo_id(&mut self, id: u64) {
        self.info.bytes[self.dwo_id_end as usize - 8..][..8].copy_from_slice(&id.to_le_bytes());
    }
}

/// The size of a unit's header.
pub(crate) fn header_size(options: &Options, kind: UnitKind) -> u32 {
    match (options.dwarf_version, kind) {
        (DwarfVersion::V4, _) => 11,
        (DwarfVersion::V5, UnitKind::Whole) => 12,
        (DwarfVersion::V5, UnitKind::Split | UnitKind::Skeleton) => 20,
    }
}

impl<'a> Tree<'a> {
    /// A tree with room for so many usual `entries`.
    pub(crate) fn new(options: &'a Options, kind: UnitKind, entries: usize) -> Self {
        let (bytes, holes) = (Vec::with_capacity(12 * entries), Vec::with_capacity(entries));
        Tree {
            options,
            kind,
            entries: PrimaryMap::with_capacity(entries),
            attributes: Buffer { bytes, holes },
            links: Vec::with_capacity(entries),
            shapes: Vec::new(),
            shape_numbers: FxHashMap::default(),
            strings: Strings::default(),
            catalogue: options.name_index.map(|_| Catalogue::default()),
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
        self.note(|facts| (facts.tag, facts.parent) = (tag.0, parent));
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
            self.note(|facts| match name {
                gimli::DW_AT_declaration => facts.is_declaration = true,
                gimli::DW_AT_external => facts.is_external = true,
                gimli::DW_AT_enum_class => facts.is_scoped = true,
                _ => {}
            });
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

    pub(crate) fn four_bytes(&mut self, name: DwAt, value: u32) {
        self.attribute(name, DW_FORM_data4).fixed(value.into(), 4);
    }

    pub(crate) fn block(&mut self, name: DwAt, bytes: &[u8]) {
        let out = self.attribute(name, DW_FORM_block);
        out.uleb(bytes.len() as u64);
        out.bytes.extend_from_slice(bytes);
    }

    /// An expression that has no holes.
    pub(crate) fn expression(&mut self, name: DwAt, expression: Slice<'_>) {
        let out = self.attribute(name, DW_FORM_exprloc);
        out.uleb(expression.bytes.len() as u64);
        out.append(expression);
    }

    /// Any expression. It is left out if a split unit can't have it.
    pub(crate) fn linked_expression(
        &mut self,
        name: DwAt,
        expression: Slice<'_>,
        addresses: &mut Addresses,
    ) {
        if self.kind != UnitKind::Split {
            self.expression(name, expression);
        } else if let Some(expression) = addresses.indirect(expression) {
            self.expression(name, expression.all());
        }
    }

    /// Tells the index of an expression that the open variable has somewhere.
    pub(crate) fn note_location(&mut self, expression: Slice<'_>) {
        self.note(|facts| {
            facts.has_address |= expression.relocated_operations().any(|op| op == DW_OP_addr);
        });
    }

    pub(crate) fn string(&mut self, name: DwAt, text: &'a str) {
        self.note(|facts| match name {
            gimli::DW_AT_name => facts.name = Some(text),
            gimli::DW_AT_linkage_name => facts.linkage_name = Some(text),
            _ => {}
        });
        if self.kind == UnitKind::Split {
            let (form, index) =
                (self.either(DW_FORM_GNU_str_index, DW_FORM_strx), self.strings.index(text));
            self.attribute(name, form).uleb(index.into());
        } else {
            self.attribute(name, DW_FORM_strp);
            self.strings.refer(text, &mut self.attributes);
        }
    }

    /// An offset in the module's function number `function`.
    pub(crate) fn address(
        &mut self,
        name: DwAt,
        (function, offset): (u32, u32),
        addresses: &mut Addresses,
    ) {
        if self.kind == UnitKind::Split {
            let form = self.either(DW_FORM_GNU_addr_index, DW_FORM_addrx);
            self.attribute(name, form).uleb(addresses.of_code(function, offset));
        } else {
            let size = self.options.target.address_size();
            self.attribute(name, DW_FORM_addr).hole(Anchor::Code(function), offset.into(), size);
        }
    }

    pub(crate) fn zero_address(&mut self, name: DwAt) {
        let size = self.options.target.address_size();
        self.attribute(name, DW_FORM_addr).fixed(0, size);
    }

    pub(crate) fn pointer(&mut self, name: DwAt, pointer: Pointer) {
        match pointer {
            Pointer::Relocated(section, offset) => {
                let out = self.attribute(name, DW_FORM_sec_offset);
                out.hole(Anchor::Section(section), offset.into(), 4);
            }
            Pointer::Own(offset) => {
                self.attribute(name, DW_FORM_sec_offset).fixed(offset.into(), 4)
            }
            Pointer::Index(form, index) => self.attribute(name, form).uleb(index.into()),
        }
    }

    /// Ends the root of a split unit or a skeleton. DWARF 4 has the id there, and not in the header.
    pub(crate) fn name_dwo(&mut self, name: &'a str) {
        self.string(self.either(DW_AT_GNU_dwo_name, DW_AT_dwo_name), name);
        if self.options.dwarf_version == DwarfVersion::V4 {
            self.attribute(DW_AT_GNU_dwo_id, DW_FORM_data8).fixed(0, 8);
        }
    }

    pub(crate) fn reference(&mut self, name: DwAt, to: EntryId) {
        let Some((from, start)) = self.open else { return };
        if name == DW_AT_abstract_origin || name == DW_AT_specification {
            self.note(|facts| facts.origin = Some(to));
        }
        self.links.push(Link { from, distance: self.attributes.offset() - start, to });
        if self.unit_of(from) == self.unit_of(to) {
            self.attribute(name, DW_FORM_ref4).fixed(0, 4);
        } else {
            let section = Anchor::Section(SectionId::DebugInfo);
            self.attribute(name, DW_FORM_ref_addr).hole(section, 0, 4);
        }
    }

    /// Writes the units that have these `roots`, in the order of their numbers.
    pub(crate) fn finish(mut self, roots: &[EntryId]) -> Written<'a> {
        let root_size = self.open.map_or(0, |(_, start)| self.attributes.offset() - start);
        self.close();
        let mut info = Buffer::default();
        info.bytes.reserve(self.attributes.bytes.len() + 3 * self.entries.len());
        info.holes.reserve(self.attributes.holes.len() + roots.len());
        let mut abbreviations = Abbreviations::new(self.shapes.len());
        let extents: Vec<_> = roots
            .iter()
            .map(|&root| self.write_unit(root, &mut abbreviations, &mut info))
            .collect();

        for &Link { from, distance, to } in &self.links {
            let (from, to) = (&self.entries[from], &self.entries[to]);
            debug_assert_ne!(to.offset, 0, "a reference to an entry that is not in the tree");
            let position = from.position + distance;
            if from.unit == to.unit {
                info.set_u32(position, to.offset - extents[to.unit as usize].start);
            } else {
                let hole = info.holes.partition_point(|hole| hole.offset < position);
                info.holes[hole].addend = to.offset.into();
            }
        }
        abbreviations.out.byte(0);
        let dwo_id_end = self.either(
            self.entries[roots[0]].position + root_size,
            header_size(self.options, self.kind),
        );
        let Tree { strings, catalogue, .. } = self;
        Written { abbreviations: abbreviations.out, info, strings, catalogue, extents, dwo_id_end }
    }

    /// Appends a unit to `info`, and gives its extent.
    fn write_unit(
        &mut self,
        root: EntryId,
        codes: &mut Abbreviations,
        info: &mut Buffer,
    ) -> Range<u32> {
        let start = info.offset();
        self.write_header(info);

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
            if let Some(catalogue) = &mut self.catalogue {
                let facts = &mut catalogue.entries[id];
                (facts.unit, facts.offset) = (entry.unit, entry.offset - start);
            }
            info.append(self.attributes.slice(entry.attributes.clone()));
            pending.extend((id != root).then_some(entry.next_sibling.expand()));
            pending.extend(entry.first_child.expand().map(Some));
        }
        info.set_length(start);
        start..info.offset()
    }

    fn write_header(&self, info: &mut Buffer) {
        let (version, address_size) =
            (self.options.dwarf_version, self.options.target.address_size());
        info.fixed(0, 4);
        info.fixed(version_number(self.options).into(), 2);
        if version == DwarfVersion::V5 {
            let ty = match self.kind {
                UnitKind::Whole => DW_UT_compile,
                UnitKind::Split => DW_UT_split_compile,
                UnitKind::Skeleton => DW_UT_skeleton,
            };
            info.bytes.extend([ty.0, address_size]);
        }
        match self.kind {
            UnitKind::Split => info.fixed(0, 4),
            _ => info.hole(Anchor::Section(SectionId::DebugAbbrev), 0, 4),
        }
        match (version, self.kind) {
            (DwarfVersion::V4, _) => info.byte(address_size),
            (DwarfVersion::V5, UnitKind::Whole) => {}
            (DwarfVersion::V5, UnitKind::Split | UnitKind::Skeleton) => info.fixed(0, 8),
        }
    }

    fn either<T>(&self, in_version_4: T, in_version_5: T) -> T {
        if self.options.dwarf_version == DwarfVersion::V4 { in_version_4 } else { in_version_5 }
    }

    /// Tells the index of names, if there is one, about the open entry.
    fn note(&mut self, change: impl FnOnce(&mut Facts<'a>)) {
        if let Some((catalogue, (entry, _))) = self.catalogue.as_mut().zip(self.open) {
            change(&mut catalogue.entries[entry]);
        }
    }

    fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Buffer {
        if name == DW_AT_low_pc || name == DW_AT_ranges {
            self.note(|facts| facts.has_address = true);
        }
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
