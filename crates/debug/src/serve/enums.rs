//! Keeps Rust's enums readable in a unit that is [said to be C++](super::languages).
//!
//! lldb 22 reads `DW_TAG_variant_part` only in Rust, where it makes a union of it. We write out that
//! union, with the names that Rust's formatters for lldb expect. `Option<u32>` becomes:
//!
//! ```text
//! struct { union {
//!     struct { u32 $discr$; None value; } $variant$0;     // every member is at its own offset,
//!     struct { u32 $discr$; Some value; } $variant$1;     // so these overlap
//! } $variants$; }
//! ```
//!
//! The union goes in a new unit. The member `$variants$` takes the bytes of the variant part.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use gimli::constants::*;
use gimli::write::Writer;
use gimli::{AttributeValue, LittleEndian, SectionId};

use super::new_unit::{self, NewUnit, Value};
use super::sections::{Bytes, Reader, Sections, Unit};

/// The code of the abbreviation for `$variants$`. It is far above any that a compiler uses.
const HOLDER_CODE: u64 = 0x3fff;

struct VariantPart {
    /// Its offsets in `.debug_info`, with all that is inside it.
    bytes: Range<usize>,
    /// The size of the enum.
    size: u64,
    discriminant: Option<Member>,
    variants: Vec<Variant>,
}

struct Variant {
    name: String,
    /// The discriminant that selects it, unless it takes all others.
    selector: Option<u128>,
    data: Member,
}

#[derive(Clone, Copy)]
struct Member {
    /// The offset of its type's entry.
    ty: usize,
    offset: u64,
}

pub fn adapt(sections: &mut Sections<'_>) -> Result<()> {
    let mut parts = Vec::new();
    // For each table of abbreviations, the fields that name it in the headers of units with enums.
    let mut tables = BTreeMap::<usize, Vec<usize>>::new();
    sections.for_each_unit(|_, unit| {
        let (found, header) = (variant_parts(unit)?, &unit.header);
        let field = header.offset().0 + if header.version() < 5 { 6 } else { 8 };
        let fields = tables.entry(header.debug_abbrev_offset().0).or_default();
        fields.extend((!found.is_empty()).then_some(field));
        parts.extend(found);
        Ok(())
    })?;
    if parts.is_empty() {
        return Ok(());
    }

    let strings = sections.edit(SectionId::DebugStr)?;
    let name = strings.len();
    strings.write(b"$variants$\0")?;
    let mut unit = NewUnit::begin(sections, DW_LANG_C_plus_plus, &[])?;
    for part in &parts {
        let union = write_union(&mut unit, part)?;
        overwrite(sections.edit(SectionId::DebugInfo)?, &part.bytes, name, union)?;
    }
    unit.finish(sections)?;
    extend_tables(sections, &tables)
}

fn variant_parts(unit: Unit<'_, '_>) -> Result<Vec<VariantPart>> {
    let mut parts = Vec::new();
    // The size of each entry that the next is in.
    let mut sizes = Vec::new();
    let (mut entries, mut entry) = (unit.entries_raw(None)?, Entry::null());
    let position = |offset: gimli::UnitOffset| unit.header.offset().0 + offset.0;
    while !entries.is_empty() {
        if !entries.read_entry(&mut entry)? {
            continue;
        }
        sizes.truncate(usize::try_from(entry.depth())?);
        if entry.tag() != DW_TAG_variant_part || !entry.has_children() {
            sizes.push(number(&entry, DW_AT_byte_size));
            continue;
        }
        let (start, depth) = (position(entry.offset()), entry.depth());
        let (mut discriminant, mut variants, mut value) = (None, Vec::new(), None);
        while entries.next_depth() > depth {
            entries.read_entry(&mut entry)?;
            match (entry.tag(), entry.depth() - depth) {
                (gimli::DW_TAG_member, 1) => discriminant = member(unit, &entry),
                (gimli::DW_TAG_variant, 1) => value = selector(&entry),
                (gimli::DW_TAG_member, 2) => {
                    let name = entry.attr_value(DW_AT_name).map(|name| unit.attr_string(name));
                    let name = name.transpose()?.map(|name| name.to_string_lossy().into_owned());
                    let variant = |(name, data)| Variant { name, selector: value, data };
                    variants.extend(name.zip(member(unit, &entry)).map(variant));
                }
                _ => {}
            }
        }
        let (bytes, size) = (start..position(entries.next_offset()), sizes.last().copied());
        parts.push(VariantPart { bytes, size: size.unwrap_or(0), discriminant, variants });
    }
    Ok(parts)
}

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

fn number(entry: &Entry<'_>, name: DwAt) -> u64 {
    entry.attr_value(name).and_then(|value| value.udata_value()).unwrap_or(0)
}

fn member(unit: Unit<'_, '_>, entry: &Entry<'_>) -> Option<Member> {
    let ty = match entry.attr_value(DW_AT_type)? {
        AttributeValue::UnitRef(offset) => unit.header.offset().0 + offset.0,
        AttributeValue::DebugInfoRef(offset) => offset.0,
        _ => return None,
    };
    Some(Member { ty, offset: number(entry, DW_AT_data_member_location) })
}

/// The bits of the discriminant that selects a variant.
fn selector(variant: &Entry<'_>) -> Option<u128> {
    match variant.attr_value(DW_AT_discr_value)? {
        AttributeValue::Sdata(value) => Some(value.cast_unsigned().into()),
        AttributeValue::Data16(value) => Some(value),
        AttributeValue::Block(bytes) => Some(u128::from_le_bytes(bytes.slice().try_into().ok()?)),
        value => value.udata_value().map(u128::from),
    }
}

/// Returns the union's offset.
fn write_union(unit: &mut NewUnit, part: &VariantPart) -> Result<usize> {
    let open = |unit: &mut NewUnit, tag, name: &str| {
        unit.open(
            tag,
            &[(DW_AT_name, Value::Text(name)), (DW_AT_byte_size, Value::Number(part.size))],
        )
    };
    // lldb takes types of one name for one type.
    let namespace = format!("enum{}", part.bytes.start);
    unit.open(DW_TAG_namespace, &[(DW_AT_name, Value::Text(&namespace))])?;
    let mut members = Vec::new();
    for Variant { name, selector, data } in &part.variants {
        let ty = open(unit, DW_TAG_structure_type, &format!("{name}$Variant"))?;
        if let Some(discriminant) = selector.and(part.discriminant) {
            add_member(unit, "$discr$", discriminant)?;
        }
        add_member(unit, "value", *data)?;
        unit.close()?;
        let selector = selector.map(|bits| bits.to_string()).unwrap_or_default();
        members.push((format!("$variant${selector}"), Member { ty, offset: 0 }));
    }
    let union = open(unit, DW_TAG_union_type, "Variants")?;
    members.into_iter().try_for_each(|(name, member)| add_member(unit, &name, member))?;
    unit.close()?;
    unit.close()?;
    Ok(union)
}

fn add_member(unit: &mut NewUnit, name: &str, Member { ty, offset }: Member) -> Result<()> {
    let attributes = [
        (DW_AT_name, Value::Text(name)),
        (DW_AT_type, Value::Entry(ty)),
        (DW_AT_data_member_location, Value::Number(offset)),
    ];
    unit.add(DW_TAG_member, &attributes)
}

/// The attributes of `$variants$`. Its description is only there to take up bytes.
fn holder(name: usize, union: usize, filler: &str) -> [(DwAt, Value<'_>); 3] {
    [
        (DW_AT_name, Value::SharedText(name)),
        (DW_AT_type, Value::Entry(union)),
        (DW_AT_description, Value::Text(filler)),
    ]
}

/// Puts `$variants$` in the place of a variant part, unless that is too small to have a variant.
fn overwrite(info: &mut Bytes, bytes: &Range<usize>, name: usize, union: usize) -> Result<()> {
    let encode = |filler: &str| {
        let mut entry = Bytes::new(LittleEndian);
        new_unit::write_entry(&mut entry, HOLDER_CODE, &holder(name, union, filler))?;
        entry.write_u8(0)?;
        anyhow::Ok(entry)
    };
    if let Some(spare) = bytes.len().checked_sub(encode("")?.len()) {
        info.write_at(bytes.start, encode(&" ".repeat(spare))?.slice())?;
    }
    Ok(())
}

/// Gives each unit with enums a copy of its table of abbreviations, with one more for `$variants$`.
fn extend_tables(sections: &mut Sections<'_>, tables: &BTreeMap<usize, Vec<usize>>) -> Result<()> {
    let old = sections.original(SectionId::DebugAbbrev);
    let added = new_unit::abbreviation(DW_TAG_member, &holder(0, 0, ""))?;
    let ends = tables.keys().copied().skip(1).chain([old.len()]);
    for ((&start, fields), end) in tables.iter().zip(ends).filter(|((_, it), _)| !it.is_empty()) {
        let section = sections.edit(SectionId::DebugAbbrev)?;
        let offset = section.len() as u64;
        section.write_uleb128(HOLDER_CODE)?;
        section.write(added.slice())?;
        section.write(old.get(start..end).context("a unit has no abbreviations")?)?;
        section.write_u8(0)?;
        let info = sections.edit(SectionId::DebugInfo)?;
        fields.iter().try_for_each(|&field| info.write_udata_at(field, offset, 4))?;
    }
    Ok(())
}
