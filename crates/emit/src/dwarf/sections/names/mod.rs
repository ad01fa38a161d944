//! The indexes by which debuggers and linkers find a name without reading every unit.
//!
//! A [`Catalogue`] is told of entries as they are written. Then [`hashed`] makes `.debug_names` of it, or
//! [`public`] makes the older lists.

mod hashed;
mod public;

use cranelift_entity::SecondaryMap;
use gimli::constants::*;

use super::EntryId;
use super::strings::Strings;
use crate::dwarf::Sections;
use crate::{DwarfVersion, NameIndex, Options};

/// What the indexes call a namespace that has no name.
const ANONYMOUS: &str = "(anonymous namespace)";

/// What the indexes need to know of each entry.
#[derive(Default)]
pub(crate) struct Catalogue<'a> {
    pub(super) entries: SecondaryMap<EntryId, Facts<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts<'a> {
    pub(super) tag: u16,
    pub(super) parent: Option<EntryId>,
    pub(super) unit: u32,
    /// From the start of the unit.
    pub(super) offset: u32,
    pub(super) name: Option<&'a str>,
    pub(super) linkage_name: Option<&'a str>,
    /// The entry that this one is a copy or the definition of.
    pub(super) origin: Option<EntryId>,
    pub(super) is_declaration: bool,
    pub(super) is_external: bool,
    /// Whether it is an enumeration that qualifies its enumerators.
    pub(super) is_scoped: bool,
    /// Whether it has code, or a location that involves a fixed address.
    pub(super) has_address: bool,
}

/// A unit as an index refers to it.
pub(crate) struct Indexed {
    /// Where it is in `.debug_info`. For a split unit that is where its skeleton is.
    pub(crate) extent: std::ops::Range<u32>,
    pub(crate) language: DwLang,
}

impl<'a> Catalogue<'a> {
    pub(crate) fn write(
        &self,
        options: &Options,
        units: &[Indexed],
        strings: &mut Strings<'a>,
        sections: &mut Sections,
    ) {
        match (options.name_index, options.dwarf_version) {
            (None, _) => {}
            (Some(NameIndex::Standard), DwarfVersion::V5) => {
                hashed::write(self, units, strings, sections);
            }
            (Some(form), _) => public::write(self, form, units, sections),
        }
    }

    /// An entry, and then those that it takes attributes from: a copy's abstract entry, and that one's
    /// declaration.
    fn with_origins(&self, facts: &Facts<'a>) -> impl Iterator<Item = Facts<'a>> {
        std::iter::successors(Some(*facts), |facts| Some(self.entries[facts.origin?])).take(3)
    }

    fn name(&self, facts: &Facts<'a>) -> Option<&'a str> {
        let name = self.with_origins(facts).find_map(|facts| facts.name);
        name.or((DwTag(facts.tag) == DW_TAG_namespace).then_some(ANONYMOUS))
    }
}
