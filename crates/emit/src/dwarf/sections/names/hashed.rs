//! `.debug_names`: one hash table for all units, as section 6.1.1 of DWARF 5 lays it out.

use gimli::{DwTag, SectionId};

use super::{Catalogue, Facts, Indexed};
use crate::buffer::{Anchor, Buffer};
use crate::dwarf::Sections;
use crate::dwarf::sections::strings::Strings;
use crate::dwarf::sections::without_nul;

/// One name of one entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing<'a> {
    hash: u32,
    name: &'a str,
    unit: u32,
    offset: u32,
    tag: u16,
}

pub(super) fn write<'a>(
    catalogue: &Catalogue<'a>,
    units: &[Indexed],
    strings: &mut Strings<'a>,
    sections: &mut Sections,
) {
    let listings = listings(catalogue);
    let mut names: Vec<_> = listings.chunk_by(|a, b| a.name == b.name).collect();
    let bucket_count = names.len().div_ceil(2);
    let bucket = |name: &[Listing<'_>]| name[0].hash as usize % bucket_count;
    names.sort_by_key(|name| bucket(name));
    let mut buckets = vec![0; bucket_count];
    for (position, name) in names.iter().enumerate().rev() {
        buckets[bucket(name)] = position as u64 + 1;
    }

    // An abbreviation's code is its tag. The only unit of an index need not be named.
    let names_units = units.len() > 1;
    let mut tags: Vec<_> = listings.iter().map(|listing| listing.tag).collect();
    tags.sort_unstable();
    tags.dedup();
    let mut abbreviations = Buffer::default();
    for tag in tags {
        let unit = [gimli::DW_IDX_compile_unit.0, gimli::DW_FORM_udata.0]
            .into_iter()
            .filter(|_| names_units);
        let words = [tag, tag].into_iter().chain(unit);
        for word in words.chain([gimli::DW_IDX_die_offset.0, gimli::DW_FORM_ref4.0, 0, 0]) {
            abbreviations.uleb(word.into());
        }
    }
    abbreviations.byte(0);

    let mut out = Buffer::default();
    out.bytes.extend([0, 0, 0, 0, 5, 0, 0, 0]);
    // There are no type units, and no augmentation string.
    for count in [units.len(), 0, 0, bucket_count, names.len(), abbreviations.bytes.len(), 0] {
        out.fixed(count as u64, 4);
    }
    for unit in units {
        out.hole(Anchor::Section(SectionId::DebugInfo), unit.extent.start.into(), 4);
    }
    buckets.into_iter().for_each(|first| out.fixed(first, 4));
    names.iter().for_each(|name| out.fixed(name[0].hash.into(), 4));
    names.iter().for_each(|name| strings.refer(name[0].name, &mut out));
    let mut pool = Buffer::default();
    for name in names {
        out.fixed(pool.offset().into(), 4);
        for listing in name {
            pool.uleb(listing.tag.into());
            if names_units {
                pool.uleb(listing.unit.into());
            }
            pool.fixed(listing.offset.into(), 4);
        }
        pool.byte(0);
    }
    out.append(abbreviations.all());
    out.append(pool.all());
    out.set_length(0);
    sections.link(SectionId::DebugNames, out);
}

/// Sorted, and so by hash and then by name.
fn listings<'a>(catalogue: &Catalogue<'a>) -> Vec<Listing<'a>> {
    let mut listings = Vec::new();
    for facts @ &Facts { unit, offset, tag, .. } in catalogue.entries.values() {
        if is_indexed(facts) {
            let linkage_name = catalogue.with_origins(facts).find_map(|facts| facts.linkage_name);
            for name in catalogue.name(facts).into_iter().chain(linkage_name).map(without_nul) {
                let hash = gimli::case_folding_djb_hash(name);
                listings.push(Listing { hash, name, unit, offset, tag });
            }
        }
    }
    listings.sort_unstable();
    listings.dedup();
    listings
}

fn is_indexed(facts: &Facts<'_>) -> bool {
    match DwTag(facts.tag) {
        _ if facts.is_declaration => false,
        gimli::DW_TAG_subprogram
        | gimli::DW_TAG_inlined_subroutine
        | gimli::DW_TAG_label
        | gimli::DW_TAG_variable => facts.has_address,
        gimli::DW_TAG_namespace | gimli::DW_TAG_enumerator | gimli::DW_TAG_imported_declaration => {
            true
        }
        tag => super::public::is_type(tag),
    }
}
