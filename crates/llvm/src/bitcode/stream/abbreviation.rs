//! Abbreviations: each says how the operands of some records are encoded.

use super::bits::{Bits, MAX_WIDTH};
use crate::error::{Fault, Result};
use crate::limits;

/// How one operand is encoded.
#[derive(Clone, Copy)]
pub enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    /// A letter, a digit, `.` or `_`, in six bits.
    Character,
}

/// What follows the single operands of a record.
#[derive(Clone, Copy)]
pub enum Tail {
    Nothing,
    /// Each element takes at least one bit.
    Array(Encoding),
    Blob,
}

#[derive(Clone, Copy)]
pub struct Abbreviation<'t> {
    pub code: Encoding,
    pub operands: &'t [Encoding],
    pub tail: Tail,
}

/// The abbreviations of one block, or those that all blocks of a kind start with.
#[derive(Default)]
pub struct Abbreviations {
    /// Each has the range of its encodings, of which the first is its code's. None if it is unusable.
    entries: Vec<Option<(usize, usize, Tail)>>,
    encodings: Vec<Encoding>,
}

impl Encoding {
    #[inline(always)]
    pub fn read(self, bits: &mut Bits) -> u64 {
        const CHARACTERS: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match self {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => bits.fixed(width),
            Encoding::Variable(width) => bits.variable(width),
            Encoding::Character => CHARACTERS[bits.fixed(6) as usize].into(),
        }
    }
}

impl Abbreviations {
    pub const NONE: &'static Self = &Abbreviations { entries: Vec::new(), encodings: Vec::new() };

    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Abbreviation<'_>> {
        let (start, end, tail) = (*self.entries.get(index)?)?;
        let (&code, operands) = self.encodings[start..end].split_first()?;
        Some(Abbreviation { code, operands, tail })
    }

    /// Reads a definition, after its abbreviation id. One that no record could follow is an error only
    /// if a record uses it. LLVM allows that too, and Zig writes one with two arrays.
    pub fn define(&mut self, bits: &mut Bits) -> Result<()> {
        let (offset, start) = (bits.offset(), self.encodings.len());
        // The parts from the first array or blob on.
        let mut last = Vec::new();
        for _ in 0..bits.variable(5) {
            match Part::read(bits) {
                Some(Part::Single(encoding)) if last.is_empty() => self.encodings.push(encoding),
                Some(part) => last.push(part),
                None => {
                    return Err(Fault::malformed(
                        offset,
                        "an abbreviation in the bitcode is invalid",
                    ));
                }
            }
        }
        let tail = match last[..] {
            [] => Some(Tail::Nothing),
            [Part::Blob] => Some(Tail::Blob),
            [Part::Array, Part::Single(Encoding::Literal(_))] => None,
            [Part::Array, Part::Single(element)] => Some(Tail::Array(element)),
            _ => None,
        };
        let own = &self.encodings[start..];
        let literals = own.iter().filter(|it| matches!(it, Encoding::Literal(_))).count();
        if literals > limits::LITERAL_OPERANDS {
            return Err(Fault::limit(offset, format!("an abbreviation of {literals} literals")));
        }
        self.entries.push(tail.map(|tail| (start, self.encodings.len(), tail)));
        Ok(())
    }
}

/// One item of a definition.
enum Part {
    Single(Encoding),
    Array,
    Blob,
}

impl Part {
    fn read(bits: &mut Bits) -> Option<Part> {
        if bits.fixed(1) == 1 {
            return Some(Part::Single(Encoding::Literal(bits.variable(8))));
        }
        let encoding = match bits.fixed(3) {
            kind @ (1 | 2) => match (kind, u32::try_from(bits.variable(5)).ok()?) {
                (_, 0) => Encoding::Literal(0),
                (1, width @ 1..=MAX_WIDTH) => Encoding::Fixed(width),
                (2, width @ 2..=MAX_WIDTH) => Encoding::Variable(width),
                _ => return None,
            },
            3 => return Some(Part::Array),
            4 => Encoding::Character,
            5 => return Some(Part::Blob),
            _ => return None,
        };
        Some(Part::Single(encoding))
    }
}
