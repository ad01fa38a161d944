//! `.debug_macro`. DWARF 4 gets GNU's forerunner of it, since lldb can't read `.debug_macinfo`.

use gimli::SectionId;
use gimli::constants::*;
use varloc_source::Macro;

use super::lines::LineTable;
use super::strings::Strings;
use super::{version_number, without_nul};
use crate::Options;
use crate::buffer::{Anchor, Buffer};
use crate::dwarf::NEWER_SOURCE;

/// The flag of a header that ends with the offset of a line table.
const HAS_LINE_TABLE: u8 = 2;

/// Appends a unit's macros to `out`. Their files join `lines`, which will be at `line_offset`.
pub(crate) fn write<'a>(
    options: &Options,
    macros: &'a [Macro],
    (lines, line_offset): (&mut LineTable<'_>, u32),
    strings: &mut Strings<'a>,
    out: &mut Buffer,
) {
    let is_split = options.split_dwarf.is_some();
    out.fixed(version_number(options).into(), 2);
    out.byte(HAS_LINE_TABLE);
    match is_split {
        false => out.hole(Anchor::Section(SectionId::DebugLine), line_offset.into(), 4),
        true => out.fixed(0, 4),
    }
    // Most macros recur in every unit, and the linker merges their strings. It never sees a split unit.
    let mut directive = |out: &mut Buffer, [inline, shared]: [DwMacro; 2], line: u32, text| {
        out.byte(if is_split { inline.0 } else { shared.0 });
        out.uleb(line.into());
        match is_split {
            false => strings.refer(text, out),
            true => out.bytes.extend(without_nul(text).bytes().chain([0])),
        }
    };
    let mut depth = 0_usize;
    for entry in macros {
        match entry {
            Macro::Define { line, text } => {
                directive(out, [DW_MACRO_define, DW_MACRO_define_strp], *line, text);
            }
            Macro::Undefine { line, name } => {
                directive(out, [DW_MACRO_undef, DW_MACRO_undef_strp], *line, name);
            }
            &Macro::Enter { line, file } => {
                out.byte(DW_MACRO_start_file.0);
                out.uleb(line.into());
                out.uleb(lines.file_number(file));
                depth += 1;
            }
            Macro::Leave if depth == 0 => {}
            Macro::Leave => {
                out.byte(DW_MACRO_end_file.0);
                depth -= 1;
            }
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }
    out.bytes.extend(std::iter::repeat_n(DW_MACRO_end_file.0, depth));
    out.byte(0);
}
