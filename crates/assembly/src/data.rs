//! Bytes as directives.

use std::fmt::{self, Display, Write};

use crate::listing::Listing;

/// The bytes on a line of a string that is no text.
const LINE_BYTES: usize = 32;

/// How to show bytes.
#[derive(Clone, Copy)]
pub enum Form {
    /// As strings, which are the quickest to assemble.
    Opaque,
    /// As text if they are that, and otherwise as numbers of this many bytes. Each number has its own
    /// line, where a script finds it after its label.
    Numbers(usize),
}

impl Form {
    /// For a variable, whose alignment is nearly always the size of its widest member.
    pub fn of_variable(alignment: u64) -> Form {
        Form::Numbers(alignment.min(8) as usize)
    }
}

/// A target's directives for numbers of 1, 2, 4 and 8 bytes.
pub type Directives = [&'static str; 4];

pub fn print(bytes: &[u8], form: Form, directives: &Directives, out: &mut Listing) {
    let is_text = |text: &[u8]| text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n'));
    let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let done = match form {
        Form::Opaque => {
            // A few zeros assemble sooner as a part of the string.
            let length = if bytes.len() - length < LINE_BYTES { bytes.len() } else { length };
            for line in bytes[..length].chunks(LINE_BYTES) {
                out.line(format_args!(".ascii\t{}", Quoted(line)));
            }
            length
        }
        Form::Numbers(width)
            if (width == 1 || length > 8) && length > 1 && is_text(&bytes[..length]) =>
        {
            let directive = if length < bytes.len() { ".asciz" } else { ".ascii" };
            out.line(format_args!("{directive}\t{}", Quoted(&bytes[..length])));
            bytes.len().min(length + 1)
        }
        Form::Numbers(width) => {
            let width = 1 << width.ilog2().min(bytes.len().trailing_zeros());
            // A lone number is spelt out even if it is zero.
            let length = if bytes.len() == width { width } else { length.next_multiple_of(width) };
            for number in bytes[..length].chunks(width) {
                let value =
                    number.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
                out.line(format_args!("{}\t{value}", directives[width.ilog2() as usize]));
            }
            length
        }
    };
    zeros((bytes.len() - done) as u64, out);
}

pub fn zeros(count: u64, out: &mut Listing) {
    if count > 0 {
        out.line(format_args!(".zero\t{count}"));
    }
}

/// Bytes as a string in quotes.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(4 * self.0.len());
        for &byte in self.0 {
            match byte {
                b'"' | b'\\' => text.extend(['\\', byte.into()]),
                b'\n' => text.push_str("\\n"),
                b' '..=b'~' => text.push(byte.into()),
                _ => text.extend(
                    [b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]
                        .map(char::from),
                ),
            }
        }
        f.write_char('"')?;
        f.write_str(&text)?;
        f.write_char('"')
    }
}
