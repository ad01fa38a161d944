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

use anyhow::Result;
use gimli::write::Writer;
use gimli::{AttributeValue, DwOp, LittleEndian, LocationListsOffset, SectionId};

use super::recursion::{self, MAX_MODULE_BYTES};
use super::sections::{Bytes, Reader, Sections, Unit};
use crate::machine::wasm::code::Calls;

/// The pc that every caller is said to have, beyond the last copy of the module.
pub fn any_caller() -> u64 {
    recursion::copy_address(recursion::CROWDS.end)
}

/// Holds [`any_caller`] as a code address of whichever copy, and holds no code.
const BEYOND_CODE: Range<u64> = MAX_MODULE_BYTES..recursion::CROWDS.end * MAX_MODULE_BYTES;

/// The greatest index that lldb can ask for. No engine allows that many locals.
pub const PC_LOCAL: u32 = 0xff_ffff;

/// A register that can never be read. An expression has no other way to say that there is no value
/// than to fail, which lldb words as "register NAME is not available".
pub const MISSING_REGISTER: usize = 1;
/// That register's name.
pub const MISSING_REGISTER_NAME: &str = "for this variable";

/// A range of code, and the expression that holds in it.
type Entry<'a> = (Range<u64>, &'a [u8]);

/// Adds the entries to a unit's lists.
pub fn adapt(sections: &mut Sections<'_>, unit: Unit<'_, '_>, calls: &Calls) -> Result<()> {
    let version = unit.encoding().version;
    for (position, value) in list_attributes(unit)? {
        let Some(offset) = unit.attr_locations_offset(value)? else { continue };
        let mut entries = read_list(unit, offset)?;
        let at_calls = entries.iter().filter(|(range, _)| calls.any_end_in(range));
        let Some(switch) = switch(at_calls)? else { continue };
        entries.push((BEYOND_CODE, switch.slice()));

        let section = if version < 5 { SectionId::DebugLoc } else { SectionId::DebugLocLists };
        let lists = sections.edit(section)?;
        let offset = lists.len() as u64;
        write_list(lists, &entries, version)?;
        if let AttributeValue::DebugLocListsIndex(index) = value {
            let table = unit.loclists_base.0;
            lists.write_udata_at(table + 4 * index.0, offset - table as u64, 4)?;
        } else {
            sections.edit(SectionId::DebugInfo)?.write_udata_at(position, offset, 4)?;
        }
    }
    Ok(())
}

/// The attributes that refer to location lists, each with its position in `.debug_info`.
fn list_attributes<'a>(unit: Unit<'_, 'a>) -> Result<Vec<(usize, AttributeValue<Reader<'a>>)>> {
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

fn read_list<'a>(unit: Unit<'_, 'a>, offset: LocationListsOffset) -> Result<Vec<Entry<'a>>> {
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
