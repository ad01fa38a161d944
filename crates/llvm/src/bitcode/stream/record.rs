//! One record, whose operands are taken from the front.

use std::ops::Range;

use crate::error::{Fault, Pos, Result};

pub struct Record<'r, 'a> {
    pub code: u64,
    /// Those that have not been taken yet.
    pub operands: &'r [u64],
    pub blob: &'a [u8],
    pub pos: Pos,
    /// Its bits in the stream.
    pub extent: Range<u64>,
}

impl<'r> Record<'r, '_> {
    #[inline(always)]
    pub fn take(&mut self) -> Result<u64> {
        self.take_optional().ok_or_else(|| self.invalid("too few operands"))
    }

    #[inline(always)]
    pub fn take_optional(&mut self) -> Option<u64> {
        self.operands.split_off_first().copied()
    }

    #[inline(always)]
    pub fn take_array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (first, rest) =
            self.operands.split_first_chunk().ok_or_else(|| self.invalid("too few operands"))?;
        self.operands = rest;
        Ok(*first)
    }

    pub fn take_many(&mut self, count: u64) -> Result<&'r [u64]> {
        let many = usize::try_from(count).ok().and_then(|count| self.operands.split_off(..count));
        many.ok_or_else(|| self.invalid("too few operands"))
    }

    #[inline(always)]
    pub fn take_rest(&mut self) -> &'r [u64] {
        std::mem::take(&mut self.operands)
    }

    /// The first `N` operands, with zeros for those that an older LLVM doesn't write.
    #[inline]
    pub fn padded<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|index| self.operands.get(index).copied().unwrap_or(0))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.operands.is_empty()
    }

    /// The operands that remain, as a string.
    pub fn string(&self) -> Vec<u8> {
        string(self.operands)
    }

    /// The entry of a table that an operand names. `noun` says what the table holds.
    #[inline(always)]
    pub fn entry<'t, T>(&self, table: &'t [T], index: u64, noun: &str) -> Result<&'t T> {
        let entry = usize::try_from(index).ok().and_then(|index| table.get(index));
        entry.ok_or_else(|| undefined(self.pos, noun, index))
    }

    /// Says that the record has this `flaw`.
    #[cold]
    pub fn invalid(&self, flaw: &str) -> Fault {
        let (code, offset) = (self.code, self.pos.offset());
        Fault::malformed(
            self.pos,
            format!("the record with code {code} at byte {offset} has {flaw}"),
        )
    }

    /// Says that varloc doesn't know the code, in a block that holds such things as `noun`.
    #[cold]
    pub fn unknown(&self, noun: &str) -> Fault {
        unknown(self.pos, &format!("{noun} record"), self.code)
    }
}

/// A string that has an operand for each byte.
pub fn string(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&byte| byte as u8).collect()
}

/// A signed number has its sign in the lowest bit. A negative zero is the least number.
#[inline]
pub fn signed(operand: u64) -> i64 {
    match ((operand >> 1) as i64, operand & 1) {
        (magnitude, 0) => magnitude,
        (0, _) => i64::MIN,
        (magnitude, _) => -magnitude,
    }
}

/// An operand that numbers something. No table has the greatest number, so all beyond it become that.
#[inline]
pub fn narrow(operand: u64) -> u32 {
    operand.try_into().unwrap_or(u32::MAX)
}

#[cold]
pub fn undefined(pos: Pos, noun: &str, number: u64) -> Fault {
    Fault::malformed(pos, format!("{noun} number {number} is not defined"))
}

#[cold]
pub fn unknown(pos: Pos, noun: &str, code: u64) -> Fault {
    Fault::unsupported(pos, format!("the unknown {noun} with code {code} in bitcode"))
}
