//! Turns the offset of a fault into a line and a column.

use super::Cursor;
use super::parser::Names;
use crate::error::{Error, Fault};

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
