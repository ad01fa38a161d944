//! Bytes with holes: the stuff of DWARF expressions, attributes and sections.

use std::ops::Range;

use gimli::write::{Address, Result, Writer};
use gimli::{DwEhPe, LittleEndian, SectionId};

use crate::SymbolId;

/// Little-endian bytes, and the holes in them in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Buffer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) holes: Vec<Hole>,
}

/// A field that will hold the value of `anchor` plus `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hole {
    pub(crate) offset: u32,
    pub(crate) size: u8,
    pub(crate) anchor: Anchor,
    pub(crate) addend: i64,
}

/// Something whose value only a linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// The code of the module's function with this index, even if another file's replaces it.
    Code(u32),
    /// A pointer to a symbol.
    Symbol(SymbolId),
    /// This file's part of a section.
    Section(SectionId),
    /// The index of WebAssembly's `__stack_pointer`.
    StackPointer,
    /// The index of another of WebAssembly's globals.
    Global(crate::LinkerGlobal),
}

/// A position in a [`Buffer`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    bytes: u32,
    holes: u32,
}

/// A borrowed part of a [`Buffer`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) holes: &'a [Hole],
    /// The offset of `bytes`, from which those of `holes` count.
    start: u32,
}

impl Buffer {
    pub(crate) fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { bytes: self.offset(), holes: self.holes.len() as u32 }
    }

    pub(crate) fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes as usize);
        self.holes.truncate(mark.holes as usize);
    }

    pub(crate) fn slice(&self, Range { start, end }: Range<Mark>) -> Slice<'_> {
        Slice {
            bytes: &self.bytes[start.bytes as usize..end.bytes as usize],
            holes: &self.holes[start.holes as usize..end.holes as usize],
            start: start.bytes,
        }
    }

    pub(crate) fn since(&self, start: Mark) -> Slice<'_> {
        self.slice(start..self.mark())
    }

    pub(crate) fn all(&self) -> Slice<'_> {
        self.since(Mark::default())
    }

    pub(crate) fn append(&mut self, slice: Slice<'_>) {
        let start = self.offset();
        self.holes.extend(slice.holes_from(start));
        self.bytes.extend_from_slice(slice.bytes);
    }

    pub(crate) fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// The low `size` bytes of `value`.
    pub(crate) fn fixed(&mut self, value: u64, size: u8) {
        let end = self.bytes.len() + usize::from(size);
        self.bytes.extend_from_slice(&value.to_le_bytes());
        self.bytes.truncate(end);
    }

    pub(crate) fn uleb(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    pub(crate) fn sleb(&mut self, mut value: i64) {
        while !(-0x40..0x40).contains(&value) {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8 & 0x7f);
    }

    pub(crate) fn hole(&mut self, anchor: Anchor, addend: i64, size: u8) {
        self.holes.push(Hole { offset: self.offset(), size, anchor, addend });
        self.fixed(0, size);
    }

    pub(crate) fn set_u32(&mut self, offset: u32, value: u32) {
        self.bytes[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
    }

    /// Fills in the DWARF length field at `offset`, which measures all that follows it.
    pub(crate) fn set_length(&mut self, offset: u32) {
        self.set_u32(offset, self.offset() - offset - 4);
    }
}

impl Slice<'_> {
    /// The opcode before each hole of an expression.
    pub(crate) fn relocated_operations(&self) -> impl Iterator<Item = gimli::DwOp> {
        self.holes_from(0).map(|hole| gimli::DwOp(self.bytes[hole.offset as usize - 1]))
    }

    /// The holes, as they would be if the bytes were at `start`.
    fn holes_from(&self, start: u32) -> impl Iterator<Item = Hole> {
        self.holes
            .iter()
            .map(move |&hole| Hole { offset: hole.offset - self.start + start, ..hole })
    }
}

impl PartialEq for Slice<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.holes_from(0).eq(other.holes_from(0))
    }
}

/// Lets gimli write frame tables and line tables' headers. A symbol's number is a function's index.
impl Writer for Buffer {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn write_address(&mut self, address: Address, size: u8) -> Result<()> {
        match address {
            Address::Constant(value) => self.fixed(value, size),
            Address::Symbol { symbol, addend } => {
                self.hole(Anchor::Code(symbol as u32), addend, size);
            }
        }
        Ok(())
    }

    /// Frame tables use only 4-byte distances.
    fn write_eh_pointer(&mut self, address: Address, _: DwEhPe, _: u8) -> Result<()> {
        self.write_address(address, 4)
    }
}
