//! Reads integers of fixed and variable widths from a string of bits.

/// The widest integer, or chunk of one, that a bitstream may use.
pub const MAX_WIDTH: u32 = 32;

/// How many bits one load is sure to give.
const PEEKED: u32 = 57;

/// How an integer is laid out: in chunks of one width. One loop reads all kinds, since a choice
/// between them would be a branch that is hard to predict.
#[derive(Clone, Copy, PartialEq)]
pub struct Chunks {
    width: u32,
    /// The bits of a chunk that belong to the integer.
    payload: u32,
    /// The bit of a chunk that says whether another follows, if it has one.
    more: u32,
}

impl Chunks {
    #[inline]
    pub const fn fixed(width: u32) -> Self {
        Chunks { width, payload: ((1u64 << width) - 1) as u32, more: 0 }
    }

    #[inline]
    pub const fn variable(width: u32) -> Self {
        let more = 1 << (width - 1);
        Chunks { width, payload: more - 1, more }
    }
}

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

    /// The number of the next bit.
    #[inline]
    pub fn place(&self) -> u64 {
        self.at
    }

    #[inline]
    pub fn skip(&mut self, count: u8) {
        self.at += u64::from(count);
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

    #[inline]
    pub fn spoil(&mut self) {
        self.at = 8 * self.bytes.len() as u64 + 1;
    }

    /// At least the next [`PEEKED`] bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let offset = self.offset();
        let word = self.bytes.get(offset..offset + 8).and_then(<[u8]>::first_chunk);
        let word = word.map_or_else(|| padded(self.bytes, offset), |&it| u64::from_le_bytes(it));
        word >> (self.at % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        self.integer(Chunks::fixed(width))
    }

    /// An integer in chunks of `width` bits. The top bit of each says whether another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        self.integer(Chunks::variable(width))
    }

    #[inline(always)]
    pub fn integer(&mut self, chunks: Chunks) -> u64 {
        let Chunks { width, payload, more } = chunks;
        let mut word = self.peek();
        let (mut value, mut length, mut shift) = (word & u64::from(payload), width, 0);
        while word & u64::from(more) != 0 {
            (word, length, shift) = (word >> width, length + width, shift + width - 1);
            if length > PEEKED {
                (value, self.at) = self.long_integer(chunks);
                return value;
            }
            value |= (word & u64::from(payload)) << shift;
        }
        self.at += u64::from(length);
        value
    }

    /// An integer that one load does not reach the end of, and the place after it.
    #[cold]
    fn long_integer(mut self, Chunks { width, payload, more }: Chunks) -> (u64, u64) {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(width as usize - 1) {
            let chunk = self.fixed(width);
            value |= (chunk & u64::from(payload)) << shift;
            if chunk & u64::from(more) == 0 {
                return (value, self.at);
            }
        }
        self.spoil();
        (value, self.at)
    }

    /// The length of an array, each of whose elements takes at least one bit.
    #[inline(always)]
    pub fn count(&mut self) -> usize {
        let count = self.variable(6);
        if count > self.remaining() {
            self.spoil();
            return 0;
        }
        count as usize
    }

    /// Passes the padding up to a multiple of 32 bits.
    #[inline]
    pub fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    /// Passes `length` bytes that are padded at both ends. Gives them with all that precedes them, and
    /// the offset of the first.
    #[inline(always)]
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
fn padded(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| bytes.get(offset + index).copied().unwrap_or(0)))
}
