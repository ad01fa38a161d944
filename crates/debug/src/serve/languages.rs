//! Lets lldb evaluate expressions and conditions in every frame.
//!
//! lldb 22 compiles an expression in its frame's language if that is C or C++, and otherwise as
//! Objective-C++. clang has no Objective-C for wasm, and aborts. So in the DWARF that lldb reads, a unit
//! of any other language is one of C++, and the code that has no debug information is C.

use anyhow::Result;
use gimli::SectionId;
use gimli::constants::*;
use gimli::write::Writer;

use super::enums;
use super::guest::HOST;
use super::new_unit::{NewUnit, Value};
use super::sections::{Sections, Unit};
use crate::dwarf::DebugInfo;
use crate::image::{Code, Image};

/// The languages whose expressions lldb compiles without Objective-C.
const SAFE: [DwLang; 8] = [
    DW_LANG_C,
    DW_LANG_C89,
    DW_LANG_C99,
    DW_LANG_C11,
    DW_LANG_C_plus_plus,
    DW_LANG_C_plus_plus_03,
    DW_LANG_C_plus_plus_11,
    DW_LANG_C_plus_plus_14,
];

pub fn adapt(sections: &mut Sections<'_>, image: &Image, info: &DebugInfo) -> Result<()> {
    sections.for_each_unit(relabel)?;
    enums::adapt(sections)?;
    let host = Code { name: "JavaScript".to_owned(), range: 0..HOST + 1, entry: HOST };
    describe(sections, &[host])?;
    let is_bare =
        |code: &Code| info.function_at(code.entry).is_none() && info.lines.at(code.entry).is_none();
    let runs = image.functions().chunk_by(|one, next| is_bare(one) == is_bare(next));
    runs.filter(|run| is_bare(&run[0])).try_for_each(|run| describe(sections, run))
}

fn relabel(sections: &mut Sections<'_>, unit: Unit<'_, '_>) -> Result<()> {
    let mut entries = unit.entries_raw(None)?;
    let Some(root) = entries.read_abbreviation()? else { return Ok(()) };
    for &specification in root.attributes() {
        let start = entries.next_offset().0;
        if let gimli::AttributeValue::Language(language) =
            entries.read_attribute(specification)?.value()
            && !SAFE.contains(&language)
        {
            let (offset, size) = (unit.header.offset().0 + start, entries.next_offset().0 - start);
            let info = sections.edit(SectionId::DebugInfo)?;
            info.write_udata_at(offset, DW_LANG_C_plus_plus.0.into(), size as u8)?;
        }
    }
    Ok(())
}

/// Gives adjacent functions a unit, with no more than their names and addresses.
fn describe(sections: &mut Sections<'_>, functions: &[Code]) -> Result<()> {
    let extent = |first: &Code, last: &Code| {
        [
            (DW_AT_low_pc, Value::Address(first.range.start)),
            (DW_AT_high_pc, Value::Address(last.range.end)),
        ]
    };
    let mut unit = NewUnit::begin(
        sections,
        DW_LANG_C99,
        &extent(&functions[0], &functions[functions.len() - 1]),
    )?;
    for function in functions {
        let [low, high] = extent(function, function);
        unit.add(DW_TAG_subprogram, &[(DW_AT_name, Value::Text(&function.name)), low, high])?;
    }
    unit.finish(sections)
}
