//! Abbreviations: each says how the operands of some records are encoded.

use super::bits::{Bits, Chunks, MAX_WIDTH};
use crate::error::{Fault, Result};
use crate::limits;

/// How one operand is encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// The sum of the two. A literal's chunks take no bits, and any other has a base of 0.
    Integer { base: u64, chunks: Chunks },
    /// A letter, a digit, `.` or `_`, in six bits.
    Character,
}

/// What follows the single operands of a record.
#[derive(Clone, Copy)]
pub enum Tail {
    Nothing,
    /// An array in chunks of six bits, as most are.
    Integers,
    /// Any other array. Each element takes at least one bit.
    Array(Encoding),
    Blob,
}

pub struct Abbreviation {
    pub code: Encoding,
    pub operands: Vec<Encoding>,
    pub tail: Tail,
}

/// The abbreviations of one block, or those that all blocks of a kind start with.
#[derive(Default)]
pub struct Abbreviations {
    /// None for one that is unusable.
    entries: Vec<Option<Abbreviation>>,
}

impl Encoding {
    const fn of(chunks: Chunks) -> Self {
        Encoding::Integer { base: 0, chunks }
    }

    fn literal(base: u64) -> Self {
        Encoding::Integer { base, chunks: Chunks::fixed(0) }
    }

    fn is_literal(self) -> bool {
        matches!(self, Encoding::Integer { chunks, .. } if chunks == Chunks::fixed(0))
    }

    #[inline(always)]
    pub fn read(self, bits: &mut Bits) -> u64 {
        const CHARACTERS: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match self {
            Encoding::Integer { base, chunks } => base | bits.integer(chunks),
            Encoding::Character => CHARACTERS[bits.fixed(6) as usize].into(),
        }
    }
}

impl Abbreviation {
    /// How a record with no abbreviation is encoded.
    pub const PLAIN: &'static Self = &Abbreviation {
        code: Encoding::of(Chunks::variable(6)),
        operands: Vec::new(),
        tail: Tail::Integers,
    };
}

impl Abbreviations {
    pub const NONE: &'static Self = &Abbreviations { entries: Vec::new() };

    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Abbreviation> {
        self.entries.get(index)?.as_ref()
    }

    /// Reads a definition, after its abbreviation id. One that no record could follow is an error only
    /// if a record uses it. LLVM allows that too, and Zig writes one with two arrays.
    pub fn define(&mut self, bits: &mut Bits) -> Result<()> {
        let (offset, mut singles) = (bits.offset(), Vec::new());
        // The parts from the first array or blob on.
        let mut last = Vec::new();
        for _ in 0..bits.variable(5) {
            match Part::read(bits) {
                Some(Part::Single(encoding)) if last.is_empty() => singles.push(encoding),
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
            [Part::Array, Part::Single(element)] if element.is_literal() => None,
            [Part::Array, Part::Single(element)] if element == Abbreviation::PLAIN.code => {
                Some(Tail::Integers)
            }
            [Part::Array, Part::Single(element)] => Some(Tail::Array(element)),
            _ => None,
        };
        let literals = singles.iter().filter(|it| it.is_literal()).count();
        if literals > limits::LITERAL_OPERANDS {
            return Err(Fault::limit(offset, format!("an abbreviation of {literals} literals")));
        }
        let usable = tail.filter(|_| !singles.is_empty());
        let abbreviation = |tail| Abbreviation { code: singles.remove(0), operands: singles, tail };
        self.entries.push(usable.map(abbreviation));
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
            return Some(Part::Single(Encoding::literal(bits.variable(8))));
        }
        let encoding = match bits.fixed(3) {
            kind @ (1 | 2) => match (kind, u32::try_from(bits.variable(5)).ok()?) {
                (_, 0) => Encoding::literal(0),
                (1, width @ 1..=MAX_WIDTH) => Encoding::of(Chunks::fixed(width)),
                (2, width @ 2..=MAX_WIDTH) => Encoding::of(Chunks::variable(width)),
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
