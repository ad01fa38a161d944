//! LLVM's bitstream: nested blocks of records, each of which is a code and some integers.
//!
//! A block states its length. So a [`Reader`] passes an inner block without looking inside, and that
//! block can be read later, on any thread. A reader reuses one buffer for all its records.
//!
//! An operand takes at least one bit, but for a few literals in each record. So reading takes time in
//! proportion to the length of the stream.

mod abbreviation;
mod bits;
mod record;

use rustc_hash::FxHashMap;

use crate::error::{Fault, Pos, Result};
use abbreviation::{Abbreviation, Abbreviations, Tail};
pub use bits::Bits;
pub use record::{Record, narrow, signed, string, undefined, unknown};

/// The abbreviation ids that are built in.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;

/// The width of abbreviation ids outside all blocks.
const OUTER_WIDTH: u32 = 2;

/// A block that has not been read.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u64,
    /// It ends where the block does.
    bits: Bits<'a>,
    /// Of its abbreviation ids.
    width: u32,
}

impl<'a> Block<'a> {
    /// The blocks of a stream, which follow its four bytes of magic.
    pub fn outermost(stream: &'a [u8]) -> Result<Vec<Self>> {
        let (mut bits, mut blocks) = (Bits::new(stream, 4), Vec::new());
        // An archiver or a wrapper may have added padding, too short to be a block or all zeros.
        while bits.remaining() > 64 && stream[bits.offset()..].iter().any(|&byte| byte != 0) {
            if bits.fixed(OUTER_WIDTH) != ENTER_BLOCK {
                return Err(damaged(bits.offset()));
            }
            blocks.push(Block::pass(&mut bits)?);
        }
        Ok(blocks)
    }

    /// Passes a block, after its abbreviation id.
    fn pass(bits: &mut Bits<'a>) -> Result<Self> {
        let (offset, id, width) = (bits.offset(), bits.variable(8), narrow(bits.variable(4)));
        bits.align();
        let words = bits.fixed(32);
        let (bytes, start) = bits.aligned_bytes(4 * words);
        match !bits.is_spoilt() && (OUTER_WIDTH..=bits::MAX_WIDTH).contains(&width) {
            true => Ok(Block { id, bits: Bits::new(bytes, start), width }),
            false => Err(damaged(offset)),
        }
    }

    /// In bytes.
    pub fn length(&self) -> usize {
        self.bits.remaining() as usize / 8
    }

    pub fn pos(&self) -> Pos {
        self.bits.offset().into()
    }

    #[cold]
    pub fn unknown(&self) -> Fault {
        unknown(self.pos(), "block", self.id)
    }
}

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub struct BlockInfo {
    by_id: FxHashMap<u64, Abbreviations>,
    /// Where they are defined. They don't apply to the blocks before that.
    offset: Option<usize>,
}

impl BlockInfo {
    /// Adds those of the stream's one `BLOCKINFO` block. Its other records only give names, for tools.
    pub fn add(&mut self, block: Block) -> Result<()> {
        const SET_BLOCK_ID: u64 = 1;
        if self.offset.replace(block.bits.offset()).is_some() {
            return Err(Fault::unsupported(block.pos(), "a second `BLOCKINFO` block"));
        }
        let (mut reader, mut subject) = (Reader::new(block, Abbreviations::NONE), None);
        loop {
            let (start, offset) = (reader.bits.place(), reader.bits.offset());
            match (reader.bits.fixed(reader.width), subject) {
                (END_BLOCK, _) => return Ok(()),
                (DEFINE_ABBREVIATION, Some(id)) => {
                    self.by_id.entry(id).or_default().define(&mut reader.bits)?;
                }
                (UNABBREVIATED, _) => match reader.record(UNABBREVIATED, start)? {
                    mut record if record.code == SET_BLOCK_ID => subject = Some(record.take()?),
                    _ => {}
                },
                _ => return Err(damaged(offset)),
            }
        }
    }

    pub fn open<'a>(&self, block: Block<'a>) -> Reader<'_, 'a> {
        let own = self.by_id.get(&block.id).filter(|_| self.offset < Some(block.bits.offset()));
        Reader::new(block, own.unwrap_or(Abbreviations::NONE))
    }
}

pub enum Item<'r, 'a> {
    Record(Record<'r, 'a>),
    Block(Block<'a>),
}

/// Reads one block.
pub struct Reader<'i, 'a> {
    bits: Bits<'a>,
    width: u32,
    inherited: &'i Abbreviations,
    own: Abbreviations,
    /// It starts with the operands of the last record, and never shrinks.
    operands: Vec<u64>,
}

impl<'i, 'a> Reader<'i, 'a> {
    fn new(block: Block<'a>, inherited: &'i Abbreviations) -> Self {
        let (own, operands) = (Abbreviations::default(), vec![0; 32]);
        Reader { bits: block.bits, width: block.width, inherited, own, operands }
    }

    /// None at the end of the block.
    #[inline(always)]
    pub fn next_item(&mut self) -> Result<Option<Item<'_, 'a>>> {
        loop {
            let (start, offset) = (self.bits.place(), self.bits.offset());
            match self.bits.fixed(self.width) {
                END_BLOCK if self.bits.is_spoilt() => return Err(damaged(offset)),
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => return Block::pass(&mut self.bits).map(Item::Block).map(Some),
                DEFINE_ABBREVIATION => self.own.define(&mut self.bits)?,
                id => return self.record(id, start).map(Item::Record).map(Some),
            }
        }
    }

    /// The same for a block that holds only records.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_, 'a>>> {
        match self.next_item()? {
            Some(Item::Record(record)) => Ok(Some(record)),
            Some(Item::Block(block)) => Err(block.unknown()),
            None => Ok(None),
        }
    }

    /// Passes a record that is known to have this many bits.
    #[inline]
    pub fn skip(&mut self, bits: u8) {
        self.bits.skip(bits);
    }

    /// Reads a record that starts at the bit `start`, after its abbreviation `id`.
    #[inline(always)]
    fn record(&mut self, id: u64, start: u64) -> Result<Record<'_, 'a>> {
        let offset = (start / 8) as usize;
        let abbreviation = match (id as usize).checked_sub(UNABBREVIATED as usize + 1) {
            None => Some(Abbreviation::PLAIN),
            Some(index) => match index.checked_sub(self.inherited.count()) {
                Some(own) => self.own.get(own),
                None => self.inherited.get(index),
            },
        };
        let abbreviation = abbreviation.ok_or_else(|| damaged(offset))?;
        let (code, operands, blob) = expand(abbreviation, &mut self.bits, &mut self.operands);
        let (pos, extent) = (offset.into(), start..self.bits.place());
        match self.bits.is_spoilt() {
            true => Err(damaged(offset)),
            false => Ok(Record { code, operands, blob, pos, extent }),
        }
    }
}

/// Reads the code, the operands and the blob of a record. This is the decoder's inner loop.
#[inline]
fn expand<'r, 'a>(
    abbreviation: &Abbreviation,
    place: &mut Bits<'a>,
    buffer: &'r mut Vec<u64>,
) -> (u64, &'r [u64], &'a [u8]) {
    // A copy stays in registers.
    let (mut bits, mut blob) = (*place, &[][..]);
    let (code, mut count) = (abbreviation.code.read(&mut bits), 0);
    let singles = &abbreviation.operands;
    for (operand, encoding) in room(buffer, &mut count, singles.len()).iter_mut().zip(singles) {
        *operand = encoding.read(&mut bits);
    }
    match abbreviation.tail {
        Tail::Nothing => {}
        Tail::Integers => {
            for operand in room(buffer, &mut count, bits.count()) {
                *operand = bits.variable(6);
            }
        }
        Tail::Array(element) => {
            for operand in room(buffer, &mut count, bits.count()) {
                *operand = element.read(&mut bits);
            }
        }
        Tail::Blob => {
            let length = bits.variable(6);
            let (bytes, start) = bits.aligned_bytes(length);
            blob = &bytes[start..];
        }
    }
    *place = bits;
    (code, &buffer[..count], blob)
}

/// Room for `more` operands after the first `count`, which then counts those too.
#[inline(always)]
fn room<'r>(buffer: &'r mut Vec<u64>, count: &mut usize, more: usize) -> &'r mut [u64] {
    *count += more;
    if buffer.len() < *count {
        buffer.resize(*count, 0);
    }
    &mut buffer[*count - more..*count]
}

#[cold]
fn damaged(offset: usize) -> Fault {
    Fault::malformed(offset, format!("the bitcode is damaged at byte {offset}; is it truncated?"))
}
