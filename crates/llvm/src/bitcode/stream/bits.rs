//! Reads integers of fixed and variable widths from a string of bits.

/// The widest integer, or chunk of one, that a bitstream may use.
pub const MAX_WIDTH: u32 = 32;

/// A place in a string of bits, which start at the low end of each byte.
///
/// Reading never fails, so that the inner loops have no errors to pass on. Beyond the end there are
/// zeros, and the caller asks [`is_spoilt`](Self::is_spoilt) once for each record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    at: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], offset: usize) -> Self {
        Bits { bytes, at: 8 * offset as u64 }
    }

    /// The byte that the next bit is in.
    #[inline]
    pub fn offset(&self) -> usize {
        (self.at / 8) as usize
    }

    #[inline]
    pub fn remaining(&self) -> u64 {
        (8 * self.bytes.len() as u64).saturating_sub(self.at)
    }

    /// Whether anything was read beyond the end, or an integer had more than 64 bits.
    #[inline]
    pub fn is_spoilt(&self) -> bool {
        self.at > 8 * self.bytes.len() as u64
    }

    #[cold]
    pub fn spoil(&mut self) {
        self.at = 8 * self.bytes.len() as u64 + 1;
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.offset()..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        u64::from_le_bytes(word) >> (self.at % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.at += u64::from(width);
        value
    }

    /// An integer in chunks of `width` bits. The top bit of each says whether another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0);
        while chunk & more != 0 {
            shift += width - 1;
            if shift >= u64::BITS {
                self.spoil();
                break;
            }
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
        }
        value
    }

    /// Passes the padding up to a multiple of 32 bits.
    pub fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    /// Passes `length` bytes that are padded at both ends. Gives them with all that precedes them, and
    /// the offset of the first.
    pub fn aligned_bytes(&mut self, length: u64) -> (&'a [u8], usize) {
        self.align();
        if length > self.remaining() / 8 || self.is_spoilt() {
            self.spoil();
            return (&[], 0);
        }
        let start = self.offset();
        self.at += 8 * length;
        let end = self.offset();
        self.align();
        (&self.bytes[..end], start)
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}
