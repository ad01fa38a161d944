//! `.debug_pubnames` and `.debug_pubtypes`: each unit's global names, qualified as in C++.
//!
//! GNU's form adds a byte that says what kind of thing a name is. Linkers build `.gdb_index` from it.

use gimli::{DwLang, DwTag, SectionId};

use super::{Catalogue, Facts, Indexed};
use crate::NameIndex;
use crate::buffer::{Anchor, Buffer};
use crate::dwarf::Sections;
use crate::dwarf::sections::without_nul;

/// A name that is nested more deeply is left out. Otherwise the lists could be of quadratic size.
const MAX_DEPTH: usize = 64;

/// The bits of GNU's byte.
const TYPE: u8 = 1 << 4;
const VARIABLE: u8 = 2 << 4;
const FUNCTION: u8 = 3 << 4;
const STATIC: u8 = 1 << 7;

pub(super) fn write(
    catalogue: &Catalogue<'_>,
    form: NameIndex,
    units: &[Indexed],
    sections: &mut Sections,
) {
    // For each unit, its other names and its types.
    let mut lists = vec![[Buffer::default(), Buffer::default()]; units.len()];
    for facts in catalogue.entries.values() {
        if let Some(kind) = kind(catalogue, facts, units[facts.unit as usize].language)
            && let Some(name) = qualified_name(catalogue, facts)
        {
            let out = &mut lists[facts.unit as usize][usize::from(is_type(DwTag(facts.tag)))];
            out.fixed(facts.offset.into(), 4);
            out.bytes.extend((form == NameIndex::Gnu).then_some(kind));
            out.bytes.extend(name.bytes().chain([0]));
        }
    }
    let ids = match form {
        NameIndex::Standard => [SectionId::DebugPubNames, SectionId::DebugPubTypes],
        NameIndex::Gnu => [SectionId::DebugGnuPubNames, SectionId::DebugGnuPubTypes],
    };
    for (which, id) in ids.into_iter().enumerate() {
        let mut out = Buffer::default();
        for (Indexed { extent, .. }, lists) in units.iter().zip(&lists) {
            let start = out.offset();
            out.bytes.extend([0, 0, 0, 0, 2, 0]);
            out.hole(Anchor::Section(SectionId::DebugInfo), extent.start.into(), 4);
            out.fixed(extent.len() as u64, 4);
            out.append(lists[which].all());
            out.fixed(0, 4);
            out.set_length(start);
        }
        sections.link(id, out);
    }
}

/// Whether an entry with this tag and a name declares a type.
pub(super) fn is_type(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_base_type
            | gimli::DW_TAG_unspecified_type
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            // Rust and Zig name these too.
            | gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
            | gimli::DW_TAG_ptr_to_member_type
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
            | gimli::DW_TAG_array_type
            | gimli::DW_TAG_subroutine_type
    )
}

/// GNU's byte, if this is the sort of entry that is listed.
fn kind(catalogue: &Catalogue<'_>, facts: &Facts<'_>, language: DwLang) -> Option<u8> {
    let is_cxx = matches!(
        language,
        gimli::DW_LANG_C_plus_plus
            | gimli::DW_LANG_C_plus_plus_03
            | gimli::DW_LANG_C_plus_plus_11
            | gimli::DW_LANG_C_plus_plus_14
    );
    let is_external = || catalogue.with_origins(facts).any(|facts| facts.is_external);
    let (kind, is_global) = match DwTag(facts.tag) {
        _ if facts.is_declaration => return None,
        gimli::DW_TAG_subprogram => (FUNCTION, is_external()),
        gimli::DW_TAG_variable => (VARIABLE, is_external()),
        gimli::DW_TAG_enumerator => (VARIABLE, is_cxx),
        gimli::DW_TAG_namespace => (TYPE, true),
        gimli::DW_TAG_structure_type
        | gimli::DW_TAG_class_type
        | gimli::DW_TAG_union_type
        | gimli::DW_TAG_enumeration_type => (TYPE, is_cxx),
        tag if is_type(tag) => (TYPE, false),
        _ => return None,
    };
    Some(if is_global { kind } else { kind | STATIC })
}

/// None for what has no name, or is declared in a function.
fn qualified_name(catalogue: &Catalogue<'_>, facts: &Facts<'_>) -> Option<String> {
    let mut parts = vec![without_nul(catalogue.name(facts)?)];
    let mut parent = catalogue.with_origins(facts).last()?.parent;
    for _ in 0..MAX_DEPTH {
        let outer = &catalogue.entries[parent?];
        match DwTag(outer.tag) {
            gimli::DW_TAG_compile_unit => {
                parts.reverse();
                return Some(parts.join("::"));
            }
            gimli::DW_TAG_subprogram
            | gimli::DW_TAG_lexical_block
            | gimli::DW_TAG_inlined_subroutine => return None,
            gimli::DW_TAG_enumeration_type if !outer.is_scoped => {}
            _ => parts.extend(catalogue.name(outer).map(without_nul)),
        }
        parent = outer.parent;
    }
    None
}
