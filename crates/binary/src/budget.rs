//! A bound on the work that one file can cause.
//!
//! DWARF lets any number of entries share one list, string or table, so a small file can describe
//! a quadratic amount. Counting at the source, in the reader, bounds all such loops at once.

use std::borrow::Cow;
use std::cell::Cell;

use gimli::{EndianSlice, Reader, ReaderOffsetId, Result, RunTimeEndian};

/// A part of a section that has been paid for.
pub type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// How many more bytes may be read or kept.
#[derive(Debug)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// The error for a budget that has run out. gimli itself gives it only when evaluating.
    pub(crate) const SPENT: gimli::Error = gimli::Error::TooManyIterations;

    /// A budget for this much DWARF. Compilers' output needs far less.
    pub(crate) fn for_bytes(bytes: usize) -> Self {
        Budget(Cell::new(bytes.saturating_mul(128).saturating_add(4 << 20)))
    }

    /// Pays for reading or keeping this many bytes.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.0.take().checked_sub(bytes).ok_or(Self::SPENT)?;
        self.0.set(left);
        Ok(())
    }

    /// Pays for the memory of `item`.
    pub fn keep<T>(&self, item: T) -> Result<T> {
        self.spend(size_of::<T>()).map(|()| item)
    }
}

/// A part of a section, which charges for each byte that is read from it.
#[derive(Clone, Copy, Debug)]
pub struct Metered<'a> {
    slice: Slice<'a>,
    budget: &'a Budget,
}

impl<'a> Metered<'a> {
    pub(crate) fn new(slice: Slice<'a>, budget: &'a Budget) -> Self {
        Metered { slice, budget }
    }

    /// Charges for all the bytes at once, and gives them.
    pub fn read_all(self) -> Result<Slice<'a>> {
        self.budget.spend(self.len()).map(|()| self.slice)
    }
}

impl Reader for Metered<'_> {
    type Endian = RunTimeEndian;
    type Offset = usize;

    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.budget.spend(buffer.len())?;
        self.slice.read_slice(buffer)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let found = Reader::find(&self.slice, byte);
        self.budget.spend(found.unwrap_or(self.len()))?;
        found
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        Ok(Metered::new(Reader::split(&mut self.slice, length)?, self.budget))
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.slice.skip(length)
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.slice.truncate(length)
    }

    fn empty(&mut self) {
        self.slice.empty();
    }

    fn endian(&self) -> RunTimeEndian {
        self.slice.endian()
    }

    fn len(&self) -> usize {
        self.slice.len()
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.slice.offset_from(base.slice)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        self.slice.offset_id()
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.slice.lookup_offset_id(id)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.slice.to_slice()
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        Reader::to_string(&self.slice)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Reader::to_string_lossy(&self.slice)
    }
}
