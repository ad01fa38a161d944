//! Finds the module in a file, and its blocks, without reading those.

use super::codes::{block, module};
use super::stream::{Block, BlockInfo, Item, Record, unknown};
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::model::Setting;

const MAGIC: &[u8] = b"BC\xc0\xde";

/// Starts a header that says where in the file the bitcode is.
const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";

/// Whether a file starts as bitcode does.
pub fn is_bitcode(file: &[u8]) -> bool {
    file.starts_with(MAGIC) || file.starts_with(WRAPPER)
}

#[derive(Default)]
pub struct Outline<'a> {
    pub info: BlockInfo,
    /// The names of globals and comdats.
    pub strings: &'a [u8],
    pub source_name: String,
    pub assembly: Vec<u8>,
    pub triple: Option<Setting>,
    pub data_layout: Option<Setting>,
    pub sections: Vec<Vec<u8>>,
    pub comdats: Vec<Kept>,
    /// The variables, functions and aliases, which are the first values.
    pub globals: Vec<Kept>,
    blocks: Vec<Block<'a>>,
}

/// A record that is read later.
pub struct Kept {
    pub code: u64,
    operands: Box<[u64]>,
    pos: Pos,
}

impl Kept {
    pub fn new(record: &Record) -> Self {
        Kept { code: record.code, operands: record.operands.into(), pos: record.pos }
    }

    pub fn record(&self) -> Record<'_, 'static> {
        Record { code: self.code, operands: &self.operands, blob: &[], pos: self.pos, extent: 0..0 }
    }
}

impl<'a> Outline<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        if file.len() > limits::FILE_BYTES {
            return Err(Fault::limit(0, "a file of over 4 GiB"));
        }
        let (mut outline, mut modules) = (Outline::default(), Vec::new());
        for block in Block::outermost(unwrapped(file)?)? {
            match block.id {
                block::INFO => outline.info.add(block)?,
                block::IDENTIFICATION => outline.check_epoch(block)?,
                block::MODULE => modules.push(block),
                block::STRINGS => {
                    let blob = outline.info.open(block).next_record()?.map(|record| record.blob);
                    outline.strings = blob.unwrap_or_default();
                }
                // A linker's copy of what the module says.
                block::SYMBOLS => {}
                _ => return Err(block.unknown()),
            }
        }
        match modules[..] {
            [module] => outline.add_module(module).map(|()| outline),
            [] => Err(Fault::malformed(0, "this bitcode has no module; is it truncated?")),
            [_, second, ..] => Err(Fault::unsupported(second.pos(), "several modules in a file")),
        }
    }

    /// The module's blocks that have this id, in order.
    pub fn blocks(&self, id: u64) -> impl Iterator<Item = Block<'a>> {
        self.blocks.iter().copied().filter(move |block| block.id == id)
    }

    /// Visits the records of those blocks.
    pub fn for_each_record(
        &self,
        id: u64,
        mut visit: impl FnMut(Record<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        for block in self.blocks(id) {
            let mut reader = self.info.open(block);
            while let Some(record) = reader.next_record()? {
                visit(record)?;
            }
        }
        Ok(())
    }

    /// LLVM will change the epoch if it ever changes the meaning of a record.
    fn check_epoch(&self, block: Block) -> Result<()> {
        const EPOCH: u64 = 2;
        let mut reader = self.info.open(block);
        while let Some(record) = reader.next_record()? {
            if let (EPOCH, &[epoch @ 1..=u64::MAX, ..]) = (record.code, record.operands) {
                return Err(unknown(record.pos, "epoch", epoch));
            }
        }
        Ok(())
    }

    fn add_module(&mut self, module: Block<'a>) -> Result<()> {
        let no_info = BlockInfo::default();
        let mut reader = no_info.open(module);
        while let Some(item) = reader.next_item()? {
            match item {
                Item::Record(record) => self.add_record(&record)?,
                Item::Block(block) => self.add_block(block)?,
            }
        }
        Ok(())
    }

    fn add_block(&mut self, block: Block<'a>) -> Result<()> {
        match block.id {
            block::INFO => self.info.add(block)?,
            block::ATTRIBUTE_LISTS
            | block::ATTRIBUTE_GROUPS
            | block::BUNDLE_TAGS
            | block::CONSTANTS
            | block::FUNCTION
            | block::METADATA
            | block::METADATA_KINDS
            | block::TYPES => self.blocks.push(block),
            // These are for LLVM's linker and optimiser. Two scopes have fixed numbers, and the
            // names of the others don't matter.
            block::VALUE_NAMES
            | block::USE_LISTS
            | block::THIN_LTO_SUMMARY
            | block::FULL_LTO_SUMMARY
            | block::SYNC_SCOPES => {}
            _ => return Err(block.unknown()),
        }
        Ok(())
    }

    fn add_record(&mut self, record: &Record) -> Result<()> {
        let (text, pos) = (|| String::from_utf8_lossy(&record.string()).into_owned(), record.pos);
        match record.code {
            module::VERSION if record.operands == [2] => {}
            module::VERSION => return Err(Fault::unsupported(pos, "this version of bitcode")),
            module::TRIPLE => self.triple = Some(Setting { text: text(), pos }),
            module::DATA_LAYOUT => self.data_layout = Some(Setting { text: text(), pos }),
            module::SOURCE_NAME => self.source_name = text(),
            module::SECTION_NAME => self.sections.push(record.string()),
            module::COMDAT => self.comdats.push(Kept::new(record)),
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::IFUNC => {
                self.globals.push(Kept::new(record));
            }
            module::ASSEMBLY => self.assembly = record.string(),
            // A function that has a collector is refused.
            module::COLLECTOR_NAME | module::NAMES_OFFSET | module::HASH => {}
            _ => return Err(record.unknown("module")),
        }
        Ok(())
    }
}

/// The bitstream, without any wrapper.
fn unwrapped(file: &[u8]) -> Result<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let inner = || file.get(word(8)?..)?.get(..word(12)?);
    let stream = if file.starts_with(WRAPPER) { inner() } else { Some(file) };
    let stream = stream.filter(|stream| stream.starts_with(MAGIC));
    stream.ok_or_else(|| Fault::malformed(0, "this wrapper holds no bitcode; is it truncated?"))
}
