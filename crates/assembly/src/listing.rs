//! The text, and which of its lines the programmer wrote.

use std::fmt::{Display, Write};
use std::ops::Range;

/// A module as assembly text.
#[derive(Default)]
pub struct Listing {
    /// Its lines.
    pub text: String,
    /// The processors and the features that it needs, as in `+crc`. The first processor counts.
    pub features: Vec<String>,
    /// The bytes that the programmer wrote, each with the origin of its first line.
    quotations: Vec<(Range<usize>, Origin)>,
}

/// Where a line of the text comes from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// The assembly at the top level of the module.
    TopLevel {
        /// The line of that assembly, from 1.
        line: usize,
    },
    /// The statement of inline assembly with this index.
    Statement(usize),
}

impl Listing {
    /// The origin and the text of a line, counted from 1, if the programmer wrote it.
    pub fn origin(&self, number: usize) -> Option<(Origin, &str)> {
        let mut lines = self.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(number.checked_sub(1)?).map(str::len).sum();
        let (bytes, origin) = self.quotations.iter().find(|(bytes, _)| bytes.contains(&start))?;
        let origin = match *origin {
            Origin::TopLevel { line } => {
                Origin::TopLevel { line: line + self.text[bytes.start..start].lines().count() }
            }
            statement => statement,
        };
        Some((origin, lines.next()?.trim()))
    }

    /// Adds a directive or an instruction.
    pub(crate) fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "\t{line}");
    }

    pub(crate) fn label(&mut self, name: impl Display) {
        let _ = writeln!(self.text, "{name}:");
    }

    /// Defines a symbol so many bytes `back`, inside the instruction or the pointer just printed.
    pub(crate) fn define(&mut self, name: &str, back: u64) {
        match back {
            0 => self.label(name),
            _ => self.line(format_args!(".set\t{name}, .-{back}")),
        }
    }

    /// Stops the assembler unless `size` is `expected`. Unlike `.if`, this waits for the layout.
    pub(crate) fn require(&mut self, size: &str, expected: u32) {
        self.line(format_args!(".org\t.+(({size})-{expected}); .org .+({expected}-({size}))"));
    }

    pub(crate) fn blank_line(&mut self) {
        self.text.push('\n');
    }

    /// Adds what the programmer wrote.
    pub(crate) fn quote(&mut self, text: &str, origin: Origin) {
        let start = self.text.len();
        self.line(text);
        self.quotations.push((start..self.text.len(), origin));
    }
}
