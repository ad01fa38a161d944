//! Makes lldb read the right variables in a caller's frame.
//!
//! lldb 22 picks an entry from a location list by the frame's pc register, and reads that register
//! with a packet that names no frame. Given the innermost pc, it finds no entry for a caller in
//! another function, and for a recursive caller it finds the wrong one.
//!
//! But its packet for a local does name the frame. So we answer that the pc is [`any_caller`], which
//! is in no function, and serve a copy of the module whose lists have one more entry, for that
//! address. Its expression reads the frame's real pc from an imaginary local, [`PC_LOCAL`], and
//! branches to the expression that holds there:
//!
//! ```text
//! [0x20, 0x38): A         [0x20, 0x38): A
//! [0x38, 0x50): B    ->   [0x38, 0x50): B
//!                         BEYOND_CODE:  if pc in 0x20..0x38 { A } else if pc in 0x38..0x50 { B } ...
//! ```
//!
//! An lldb that knows its callers' pcs never uses that entry. One that reads the module's own file
//! finds no entry, and so shows no wrong value either.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use gimli::write::{EndianVec, Writer};
use gimli::{AttributeValue, DwOp, EndianSlice, LittleEndian, LocationListsOffset, SectionId};

use super::recursion::{self, MAX_MODULE_BYTES};
use crate::image::Image;
use crate::machine::wasm::code::Calls;

/// The pc that every caller is said to have, beyond the last copy of the module.
pub fn any_caller() -> u64 {
    recursion::copy_address(recursion::CROWD + 2)
}

/// Holds [`any_caller`] as a code address of whichever copy, and holds no code.
const BEYOND_CODE: Range<u64> = MAX_MODULE_BYTES..(recursion::CROWD + 2) * MAX_MODULE_BYTES;

/// The greatest index that lldb can ask for. No engine allows that many locals.
pub const PC_LOCAL: u32 = 0xff_ffff;

/// A register that can never be read. An expression has no other way to say that there is no value
/// than to fail, which lldb words as "register NAME is not available".
pub const MISSING_REGISTER: usize = 1;
/// That register's name.
pub const MISSING_REGISTER_NAME: &str = "for this variable";

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Bytes = EndianVec<LittleEndian>;

/// A range of code, and the expression that holds in it.
type Entry<'a> = (Range<u64>, &'a [u8]);

/// The module's file with the added entries. Nothing that was in it has moved.
pub fn adapt(image: &Image, calls: &Calls) -> Result<Vec<u8>> {
    let section = |id: SectionId| image.section(id.name()).1;
    let dwarf = gimli::Dwarf::load(|id| anyhow::Ok(Reader::new(section(id), LittleEndian)))?;
    let mut info = copy(section(SectionId::DebugInfo))?;
    let mut old_lists = copy(section(SectionId::DebugLoc))?;
    let mut new_lists = copy(section(SectionId::DebugLocLists))?;

    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(&dwarf);
        let encoding = unit.encoding();
        ensure!(
            encoding.address_size == 4 && encoding.format == gimli::Format::Dwarf32,
            "the DWARF is not 32-bit"
        );
        let lists = if encoding.version < 5 { &mut old_lists } else { &mut new_lists };
        for (position, value) in list_attributes(unit)? {
            let Some(offset) = unit.attr_locations_offset(value)? else { continue };
            let mut entries = read_list(unit, offset)?;
            let at_calls = entries.iter().filter(|(range, _)| calls.any_end_in(range));
            let Some(switch) = switch(at_calls)? else { continue };
            entries.push((BEYOND_CODE, switch.slice()));

            let offset = lists.len() as u64;
            write_list(lists, &entries, encoding.version)?;
            if let AttributeValue::DebugLocListsIndex(index) = value {
                let table = unit.loclists_base.0;
                lists.write_udata_at(table + 4 * index.0, offset - table as u64, 4)?;
            } else {
                info.write_udata_at(position, offset, 4)?;
            }
        }
    }

    let mut module = image.bytes.clone();
    replace_section(&mut module, image, SectionId::DebugInfo, info.slice())?;
    replace_section(&mut module, image, SectionId::DebugLoc, old_lists.slice())?;
    replace_section(&mut module, image, SectionId::DebugLocLists, new_lists.slice())?;
    Ok(module)
}

fn copy(section: &[u8]) -> Result<Bytes> {
    let mut bytes = Bytes::new(LittleEndian);
    bytes.write(section)?;
    Ok(bytes)
}

/// The attributes that refer to location lists, each with its position in `.debug_info`.
fn list_attributes<'a>(
    unit: gimli::UnitRef<'_, Reader<'a>>,
) -> Result<Vec<(usize, AttributeValue<Reader<'a>>)>> {
    let mut found = Vec::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        for &specification in abbreviation.attributes() {
            let position = unit.header.offset().0 + entries.next_offset().0;
            let value = entries.read_attribute(specification)?.value();
            if let AttributeValue::LocationListsRef(_) | AttributeValue::DebugLocListsIndex(_) =
                value
            {
                found.push((position, value));
            }
        }
    }
    Ok(found)
}

fn read_list<'a>(
    unit: gimli::UnitRef<'_, Reader<'a>>,
    offset: LocationListsOffset,
) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    let mut list = unit.locations(offset)?;
    while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
        entries.push((range.begin..range.end, data.0.slice()));
    }
    Ok(entries)
}

fn write_list(out: &mut Bytes, entries: &[Entry<'_>], version: u16) -> Result<()> {
    if version < 5 {
        // Makes the base address 0.
        out.write_u32(u32::MAX)?;
        out.write_u32(0)?;
    }
    for (range, expression) in entries {
        if version >= 5 {
            out.write_u8(gimli::DW_LLE_start_end.0)?;
        }
        out.write_udata(range.start, 4)?;
        out.write_udata(range.end, 4)?;
        if version < 5 {
            out.write_udata(expression.len() as u64, 2)?;
        } else {
            out.write_uleb128(expression.len() as u64)?;
        }
        out.write(expression)?;
    }
    Ok(if version < 5 { out.write_u64(0) } else { out.write_u8(gimli::DW_LLE_end_of_list.0) }?)
}

/// An expression that does as the entry for the frame's pc does, unless there are no entries. Those
/// that a branch couldn't reach are left out, and so are unavailable.
fn switch<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Result<Option<Bytes>> {
    /// More than one entry's tests and the last operation take.
    const MARGIN: usize = 64;

    let mut out = Bytes::new(LittleEndian);
    write_operation(&mut out, gimli::DW_OP_WASM_location, &[0, PC_LOCAL.into()])?;
    let mut exits = Vec::new();
    for (range, expression) in entries {
        if expression.is_empty() || out.len() + expression.len() + MARGIN > i16::MAX as usize {
            continue;
        }
        let mut misses = Vec::new();
        for (bound, is_outside) in [(range.start, gimli::DW_OP_lt), (range.end, gimli::DW_OP_ge)] {
            write_operation(&mut out, gimli::DW_OP_dup, &[])?;
            write_operation(&mut out, gimli::DW_OP_constu, &[bound])?;
            write_operation(&mut out, is_outside, &[])?;
            misses.push(write_branch(&mut out, gimli::DW_OP_bra)?);
        }
        write_operation(&mut out, gimli::DW_OP_drop, &[])?;
        out.write(expression)?;
        exits.push(write_branch(&mut out, gimli::DW_OP_skip)?);
        land(&mut out, &misses)?;
    }
    write_operation(&mut out, gimli::DW_OP_regx, &[MISSING_REGISTER as u64])?;
    land(&mut out, &exits)?;
    Ok((!exits.is_empty()).then_some(out))
}

fn write_operation(out: &mut Bytes, operation: DwOp, operands: &[u64]) -> Result<()> {
    out.write_u8(operation.0)?;
    Ok(operands.iter().try_for_each(|&operand| out.write_uleb128(operand))?)
}

/// Returns the branch's end, for [`land`].
fn write_branch(out: &mut Bytes, operation: DwOp) -> Result<usize> {
    out.write(&[operation.0, 0, 0])?;
    Ok(out.len())
}

/// Makes branches lead to the next operation.
fn land(out: &mut Bytes, branches: &[usize]) -> Result<()> {
    let here = out.len();
    Ok(branches.iter().try_for_each(|&end| out.write_u16_at(end - 2, (here - end) as u16))?)
}

/// Overwrites a section, or if it has grown, spoils its name and adds another at the module's end.
fn replace_section(
    module: &mut Vec<u8>,
    image: &Image,
    id: SectionId,
    content: &[u8],
) -> Result<()> {
    let Some(old) = image.section_in_file(id.name()) else { return Ok(()) };
    if old.len() == content.len() {
        module[old].copy_from_slice(content);
        return Ok(());
    }
    module[old.start - id.name().len()] = b'_';
    let size = u32::try_from(1 + id.name().len() + content.len());
    let mut header = Bytes::new(LittleEndian);
    header.write_u8(0)?;
    header.write_uleb128(size.context("the location lists are too large")?.into())?;
    header.write_uleb128(id.name().len() as u64)?;
    module.extend([header.slice(), id.name().as_bytes(), content].concat());
    Ok(())
}
