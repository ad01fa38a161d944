//! The units' own entries, which are written last, and the sections that the walk ends with.
//!
//! With split DWARF there is one unit. The object keeps a *skeleton* of it, which has all that needs
//! the linker: the line table, the unit's ranges, and the table of addresses.

use std::hash::Hasher;

use gimli::SectionId;
use gimli::constants::*;
use gimli::write::DebugLine;
use twox_hash::XxHash64;
use varloc_source::Unit;

use super::Entries;
use crate::buffer::Buffer;
use crate::dwarf::Sections;
use crate::dwarf::sections::lines::LineTable;
use crate::dwarf::sections::lists::{Lists, Pointer};
use crate::dwarf::sections::names::{Catalogue, Indexed};
use crate::dwarf::sections::tree::{Tree, UnitKind, Written};
use crate::dwarf::sections::{EntryId, macros};
use crate::{DwarfVersion, Error, Options};

/// A unit whose own entry is still to be written.
pub(super) struct OpenUnit<'a> {
    pub(super) source: Option<&'a Unit>,
    pub(super) root: EntryId,
    pub(super) lines: LineTable<'a>,
    /// The index and size of each of its functions.
    pub(super) functions: Vec<(u32, u32)>,
}

impl<'a> OpenUnit<'a> {
    fn producer(&self) -> &'a str {
        self.source.map_or("varloc", |unit| &unit.producer)
    }

    fn language(&self) -> DwLang {
        self.source.filter(|unit| unit.language != 0).map_or(DW_LANG_C99, |it| DwLang(it.language))
    }

    /// Gives a split unit's own strings the first indices, which take one byte each.
    pub(super) fn reserve_strings(&self, tree: &mut Tree<'a>, dwo_name: &'a str) {
        for text in [self.producer(), self.lines.primary().1, dwo_name] {
            tree.strings.index(text);
        }
    }

    /// Opens the unit's entry, with what a split unit has too. `wide_type_offset` counts its attributes.
    fn open(&self, tree: &mut Tree<'a>) {
        tree.open(self.root, None, DW_TAG_compile_unit);
        tree.string(DW_AT_producer, self.producer());
        tree.two_bytes(DW_AT_language, self.language().0);
        tree.string(DW_AT_name, self.lines.primary().1);
    }

    /// Writes the attributes that a skeleton takes over from a split unit.
    fn locate(
        &self,
        options: &Options,
        tree: &mut Tree<'a>,
        lists: &mut Lists,
        lines: &mut DebugLine<Buffer>,
    ) -> Result<(), Error> {
        tree.string(DW_AT_comp_dir, self.lines.primary().0);
        let table = self.lines.write(lines)?;
        tree.pointer(DW_AT_stmt_list, Pointer::Relocated(SectionId::DebugLine, table));
        tree.zero_address(DW_AT_low_pc);
        let ranges = self.functions.iter().map(|&(function, size)| (function, 0..size));
        tree.pointer(DW_AT_ranges, lists.relocated_ranges(ranges));
        let addresses = Pointer::Relocated(SectionId::DebugAddr, lists.addresses.base());
        match options.dwarf_version {
            DwarfVersion::V5 => tree.pointer(DW_AT_addr_base, addresses),
            DwarfVersion::V4 if options.split_dwarf.is_some() => {
                if !lists.addresses.is_empty() {
                    tree.pointer(DW_AT_GNU_addr_base, addresses);
                }
                tree.pointer(DW_AT_GNU_ranges_base, Pointer::Relocated(SectionId::DebugRanges, 0));
            }
            DwarfVersion::V4 => {}
        }
        tree.flag(DW_AT_GNU_pubnames, options.lists_public_names());
        Ok(())
    }

    /// Appends the unit's macros to `section`. Its line table must then be written at `line_offset`.
    fn macros(
        &mut self,
        options: &Options,
        tree: &mut Tree<'a>,
        section: &mut Buffer,
        line_offset: u32,
    ) {
        if !options.has_macros {
            return;
        }
        let name = match options.dwarf_version {
            DwarfVersion::V4 => DW_AT_GNU_macros,
            DwarfVersion::V5 => DW_AT_macros,
        };
        let pointer = match options.split_dwarf {
            None => Pointer::Relocated(SectionId::DebugMacro, section.offset()),
            Some(_) => Pointer::Own(section.offset()),
        };
        tree.pointer(name, pointer);
        let list = self.source.map_or(&[][..], |unit| &unit.macros);
        macros::write(options, list, (&mut self.lines, line_offset), &mut tree.strings, section);
    }
}

impl<'a> Entries<'a> {
    pub(super) fn finish(self) -> Result<Sections, Error> {
        let Entries { options, mut tree, mut lists, mut units, .. } = self;
        let mut sections = Sections::default();
        let (mut lines, mut macros) = (DebugLine(Buffer::default()), Buffer::default());
        let mut written = match &options.split_dwarf {
            None => {
                for unit in &mut units {
                    unit.open(&mut tree);
                    unit.macros(options, &mut tree, &mut macros, lines.0.offset());
                    unit.locate(options, &mut tree, &mut lists, &mut lines)?;
                }
                tree.finish(&units.iter().map(|unit| unit.root).collect::<Vec<_>>())
            }
            Some(name) => {
                let unit = &mut units[0];
                let (id, catalogue) = split_off(options, name, unit, tree, &lists, &mut sections)?;
                let mut skeleton = Tree::new(options, UnitKind::Skeleton, 1);
                let root = skeleton.reserve(0);
                let tag = match options.dwarf_version {
                    DwarfVersion::V4 => DW_TAG_compile_unit,
                    DwarfVersion::V5 => DW_TAG_skeleton_unit,
                };
                skeleton.open(root, None, tag);
                unit.locate(options, &mut skeleton, &mut lists, &mut lines)?;
                skeleton.name_dwo(name);
                let mut written = skeleton.finish(&[root]);
                written.set_dwo_id(id);
                Written { catalogue, ..written }
            }
        };

        sections.link(SectionId::DebugLine, lines.0);
        sections.link(SectionId::DebugAbbrev, written.abbreviations);
        sections.link(SectionId::DebugInfo, written.info);
        if let Some(catalogue) = written.catalogue {
            let indexed =
                |(extent, unit): (_, &OpenUnit<'_>)| Indexed { extent, language: unit.language() };
            let indexed: Vec<_> = written.extents.into_iter().zip(&units).map(indexed).collect();
            catalogue.write(options, &indexed, &mut written.strings, &mut sections);
        }
        sections.link(SectionId::DebugStr, written.strings.finish());
        sections.link(SectionId::DebugMacro, macros);
        lists.finish(&mut sections);
        sections.check_sizes().map(|()| sections)
    }
}

/// Writes a split unit's sections, but for its lists. Gives its id, and what the indexes need.
fn split_off<'a>(
    options: &Options,
    name: &'a str,
    unit: &mut OpenUnit<'a>,
    mut tree: Tree<'a>,
    lists: &Lists,
    sections: &mut Sections,
) -> Result<(u64, Option<Catalogue<'a>>), Error> {
    let mut macros = Buffer::default();
    unit.open(&mut tree);
    unit.macros(options, &mut tree, &mut macros, 0);
    tree.name_dwo(name);
    let mut written = tree.finish(&[unit.root]);
    let offsets = written.strings.offsets(options.dwarf_version);
    let strings = std::mem::take(&mut written.strings).finish();

    // The id tells a debugger that the file is from this build, and not from an earlier one.
    let mut hasher = XxHash64::default();
    let entries =
        [&written.info, &written.abbreviations, &strings, &macros].map(|it| &it.bytes[..]);
    hasher.write(unit.lines.primary().0.as_bytes());
    entries.into_iter().chain(lists.contents()).for_each(|part| hasher.write(part));
    written.set_dwo_id(hasher.finish());

    sections.split_off(SectionId::DebugAbbrev, written.abbreviations);
    sections.split_off(SectionId::DebugInfo, written.info);
    sections.split_off(SectionId::DebugStr, strings);
    sections.split_off(SectionId::DebugStrOffsets, offsets);
    if options.has_macros {
        let mut files = DebugLine(Buffer::default());
        unit.lines.write_files(&mut files)?;
        sections.split_off(SectionId::DebugLine, files.0);
        sections.split_off(SectionId::DebugMacro, macros);
    }
    Ok((hasher.finish(), written.catalogue))
}
