//! Turns the offset of a fault into a line and a column.

use varloc_source::SiteId;

use super::Cursor;
use super::metadata::Index;
use super::parser::Names;
use crate::error::{Error, Fault};
use crate::model::Name;
use crate::model::metadata::{Kind, Reference};

pub fn in_file(fault: Fault, file: &[u8], function: Option<&str>) -> Error {
    let before = &file[..fault.pos().offset().min(file.len())];
    let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    let characters = before[line_start..].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    Error {
        line: memchr::memchr_iter(b'\n', before).count() as u32 + 1,
        column: characters as u32 + 1,
        ..fault.without_place(function)
    }
}

/// The `!dbg` of the instruction that `text` is in, which need not be one that can be read.
#[cold]
pub fn site_in_line<'a>(text: Cursor<'a>, metadata: &Index<'a>) -> Option<SiteId> {
    let mut text = text.at(text.offset() + memchr::memmem::rfind(text.line(), b"!dbg !")?);
    metadata.eat_usual(&mut text, "!dbg !", Kind::Site).map(Reference::id)
}

/// The site of the first instruction that names a global.
#[cold]
pub fn first_use<'a>(global: &Name, file: &'a [u8], metadata: &Index<'a>) -> Option<SiteId> {
    memchr::memchr_iter(b'@', file).find_map(|offset| {
        let mut text = Cursor::new(file).at(offset);
        let start = text;
        text.name(b'@')
            .ok()
            .filter(|name| name == global)
            .and_then(|_| site_in_line(start, metadata))
    })
}

/// Moves a fault that is about the value of an operand to that value's name, and names it.
pub fn at_value(fault: Fault, file: &[u8], names: &Names) -> Fault {
    if !fault.is_about_value() {
        return fault;
    }
    let mut text = Cursor::new(file).at(fault.pos().offset());
    while !text.is_at_end() {
        let start = text.pos();
        if text.peek() != b'%' {
            if text.skip().is_err() {
                break;
            }
        } else if let Ok(name) = text.name(b'%') {
            // A type and a value may have one name, but only a value ends an operand.
            let ends_operand = matches!(text.peek(), b',' | b')' | b']') || text.starts_line();
            if ends_operand || !names.types.contains_key(&name) {
                return fault.with_value(&name.shown('%'), start);
            }
        }
    }
    fault
}
