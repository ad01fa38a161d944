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
use abbreviation::{Abbreviation, Abbreviations, Encoding, Tail};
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
            let offset = reader.bits.offset();
            match (reader.bits.fixed(reader.width), subject) {
                (END_BLOCK, _) => return Ok(()),
                (DEFINE_ABBREVIATION, Some(id)) => {
                    self.by_id.entry(id).or_default().define(&mut reader.bits)?;
                }
                (UNABBREVIATED, _) => match reader.record(UNABBREVIATED, offset)? {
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
    operands: Vec<u64>,
}

impl<'i, 'a> Reader<'i, 'a> {
    fn new(block: Block<'a>, inherited: &'i Abbreviations) -> Self {
        let (own, operands) = (Abbreviations::default(), Vec::with_capacity(32));
        Reader { bits: block.bits, width: block.width, inherited, own, operands }
    }

    /// None at the end of the block.
    #[inline(always)]
    pub fn next_item(&mut self) -> Result<Option<Item<'_, 'a>>> {
        loop {
            let offset = self.bits.offset();
            match self.bits.fixed(self.width) {
                END_BLOCK if self.bits.is_spoilt() => return Err(damaged(offset)),
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => return Block::pass(&mut self.bits).map(Item::Block).map(Some),
                DEFINE_ABBREVIATION => self.own.define(&mut self.bits)?,
                id => return self.record(id, offset).map(Item::Record).map(Some),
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

    /// Reads a record, after its abbreviation `id`.
    #[inline(always)]
    fn record(&mut self, id: u64, offset: usize) -> Result<Record<'_, 'a>> {
        const PLAIN: Encoding = Encoding::Variable(6);
        let abbreviation = match (id as usize).checked_sub(UNABBREVIATED as usize + 1) {
            None => Some(Abbreviation { code: PLAIN, operands: &[], tail: Tail::Array(PLAIN) }),
            Some(index) => match index.checked_sub(self.inherited.count()) {
                Some(own) => self.own.get(own),
                None => self.inherited.get(index),
            },
        };
        let abbreviation = abbreviation.ok_or_else(|| damaged(offset))?;
        let (code, blob) = expand(abbreviation, &mut self.bits, &mut self.operands);
        match self.bits.is_spoilt() {
            true => Err(damaged(offset)),
            false => Ok(Record { code, operands: &self.operands, blob, pos: offset.into() }),
        }
    }
}

/// Reads the code, the operands and the blob of a record. This is the decoder's inner loop.
fn expand<'a>(
    abbreviation: Abbreviation,
    place: &mut Bits<'a>,
    operands: &mut Vec<u64>,
) -> (u64, &'a [u8]) {
    // A copy stays in registers.
    let (mut bits, mut blob) = (*place, &[][..]);
    let code = abbreviation.code.read(&mut bits);
    operands.clear();
    operands.extend(abbreviation.operands.iter().map(|encoding| encoding.read(&mut bits)));
    match abbreviation.tail {
        Tail::Nothing => {}
        Tail::Array(element) => match (bits.variable(6), element) {
            (count, _) if count > bits.remaining() => bits.spoil(),
            (count, Encoding::Variable(6)) => {
                operands.extend((0..count as usize).map(|_| bits.variable(6)));
            }
            (count, _) => operands.extend((0..count as usize).map(|_| element.read(&mut bits))),
        },
        Tail::Blob => {
            let length = bits.variable(6);
            let (bytes, start) = bits.aligned_bytes(length);
            blob = &bytes[start..];
        }
    }
    *place = bits;
    (code, blob)
}

#[cold]
fn damaged(offset: usize) -> Fault {
    Fault::malformed(offset, format!("the bitcode is damaged at byte {offset}; is it truncated?"))
}
