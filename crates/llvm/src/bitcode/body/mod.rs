//! Decodes the block of one function into a [`Body`].
//!
//! Values are numbered in this order: the module's, the function's parameters, its constants, and the
//! results of its instructions. An operand is usually written as its distance back from the next
//! result. It is followed by its type only if it refers forward, and the instruction doesn't imply one.

mod calls;
mod debug;
mod instructions;

use cranelift_entity::EntityRef;
use varloc_source::SiteId;

use super::Bitcode;
use super::codes::{block, function as code};
use super::constants::Numbering;
use super::head::Role;
use super::metadata::Unread;
use super::operations::block_id;
use super::stream::{Block, Item, Reader, Record, narrow};
use crate::error::{Fault, Pos, Result};
use crate::model::{
    Body, BodyBuilder, Bundle, GlobalId, InstructionId, LocalId, Module, Operand, Ty, Value,
};

pub fn decode<'m>(
    bitcode: &'m Bitcode<'m>,
    module: &'m Module<'m>,
    id: GlobalId,
) -> Result<Body<'m>> {
    let global = &module.globals[id];
    let Some((unread, function)) = bitcode.bodies.get(&id).zip(global.as_function()) else {
        return Err(Fault::malformed(global.pos, "this is no function with a body"));
    };
    let mut constants = bitcode.module_constants();
    constants.first += function.parameters.len();
    let mut decoder = BodyDecoder {
        bitcode,
        module,
        unread,
        builder: BodyBuilder::new(&module.tables, function, unread.sites.len())?,
        constants,
        site: None,
        postponed: None,
        written: Vec::with_capacity(unread.sites.len()),
        bundles: Vec::new(),
        bundled: Vec::new(),
    };
    let mut reader = bitcode.info.open(unread.block);
    while let Some(item) = reader.next_item()? {
        match item {
            Item::Block(block) => decoder.block(block)?,
            Item::Record(record) if Role::of(record.code) == Role::NoInstruction => {
                decoder.other_record(record)?;
            }
            Item::Record(mut record) => {
                let located = unread.sites[decoder.written.len()];
                decoder.site = located.site.expand();
                decoder.instruction(&mut record).map_err(|fault| fault.at_site(decoder.site))?;
                reader.skip(located.bits);
            }
        }
    }
    decoder.postponed.map_or(Ok(()), Err)?;
    decoder.builder.finish(unread.block.pos())
}

struct BodyDecoder<'m> {
    bitcode: &'m Bitcode<'m>,
    module: &'m Module<'m>,
    unread: &'m Unread<'m>,
    builder: BodyBuilder<'m>,
    constants: Numbering<'m>,
    /// That of the present instruction.
    site: Option<SiteId>,
    /// The fault of an `alloca`. That has no site, and a use of it is likely to fail in the same way.
    postponed: Option<Fault>,
    /// The instructions as bitcode counts them. A call of `llvm.dbg.*` is none in the model.
    written: Vec<Option<InstructionId>>,
    /// The bundles of the next call, and their operands.
    bundles: Vec<Bundle<'m>>,
    bundled: Vec<Operand>,
}

impl<'m> BodyDecoder<'m> {
    /// The survey has checked the order of the blocks, and has read the metadata.
    fn block(&mut self, block: Block) -> Result<()> {
        let Bitcode { info, types, .. } = self.bitcode;
        match block.id {
            block::CONSTANTS => self.constants.read(info.open(block), types, self.builder.tables()),
            block::ATTACHMENTS => self.attachments(info.open(block)),
            _ => Ok(()),
        }
    }

    fn attachments(&mut self, mut reader: Reader) -> Result<()> {
        while let Some(record) = reader.next_record()? {
            // A record with no index is the function's own.
            let (&[index], pairs) = record.operands.as_rchunks() else { continue };
            let Some(instruction) = *record.entry(&self.written, index, "instruction")? else {
                continue;
            };
            for &pair in pairs {
                let attachment = self.bitcode.attachment(self.unread.owner, pair, record.pos)?;
                self.builder.attach(instruction, attachment);
            }
        }
        Ok(())
    }

    /// Reads a record that is no instruction. The survey has read the locations, and the blocks are
    /// counted as they end.
    #[inline]
    fn other_record(&mut self, mut record: Record) -> Result<()> {
        match record.code {
            code::BUNDLE => self.bundle(&mut record),
            code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE => self.debug_record(&mut record),
            _ => Ok(()),
        }
    }

    /// The number of the value that is this far back from the next result. LLVM counts in 32 bits.
    #[inline(always)]
    fn absolute(&self, distance: u64) -> u32 {
        let next = self.constants.inherited.len()
            + self.constants.own.len()
            + self.builder.body().locals.len();
        (next as u32).wrapping_sub(distance as u32)
    }

    /// The value with this number, and its type unless it is still to be defined.
    #[inline(always)]
    fn value(&self, number: u32, pos: Pos) -> Result<(Value, Option<Ty>)> {
        let (constants, body, index) = (&self.constants, self.builder.body(), number as usize);
        let first_parameter = constants.inherited.len();
        let local = if index >= constants.end() {
            index - first_parameter - constants.own.len()
        } else if (first_parameter..constants.first).contains(&index) {
            index - first_parameter
        } else {
            let constant = constants.get(number.into(), pos)?;
            return Ok((Value::Constant(constant), Some(body.tables.constants.ty(constant))));
        };
        // The greatest number is reserved, and no function has half as many locals.
        let local = LocalId::new(local.min(u32::MAX as usize / 2));
        Ok((Value::Local(local), body.locals.get(local).map(|local| local.ty)))
    }

    /// Takes an operand, and its type if that is written.
    #[inline(always)]
    fn take_operand(&self, record: &mut Record) -> Result<Operand> {
        let (value, ty) = self.value(self.absolute(record.take()?), record.pos)?;
        let ty = ty.map_or_else(|| self.take_type(record), Ok)?;
        Ok(Operand::new(ty, value, record.pos))
    }

    /// The operand with this number, which must be a `ty`.
    #[inline(always)]
    fn operand_of(&self, number: u32, ty: Ty, pos: Pos) -> Result<Operand> {
        Ok(Operand::new(ty, self.value(number, pos)?.0, pos))
    }

    /// Takes an operand whose type the instruction implies.
    #[inline(always)]
    fn take_operand_of(&self, record: &mut Record, ty: Ty) -> Result<Operand> {
        self.operand_of(self.absolute(record.take()?), ty, record.pos)
    }

    #[inline(always)]
    fn take_type(&self, record: &mut Record) -> Result<Ty> {
        self.bitcode.types.get(record.take()?, record.pos)
    }

    /// Adds an operand to the next instruction or debug record, and gives its type.
    #[inline(always)]
    fn push(&mut self, operand: Operand) -> Result<Ty> {
        self.builder.operand(operand).map(|_| operand.ty)
    }

    fn push_operand(&mut self, record: &mut Record) -> Result<Ty> {
        self.push(self.take_operand(record)?)
    }

    fn push_operand_of(&mut self, record: &mut Record, ty: Ty) -> Result<Ty> {
        self.push(self.take_operand_of(record, ty)?)
    }

    /// Pushes an operand that is written as its own number.
    fn push_absolute(&mut self, number: u64, ty: Ty, pos: Pos) -> Result<Ty> {
        self.push(self.operand_of(narrow(number), ty, pos)?)
    }

    fn push_blocks(&mut self, blocks: &[u64], pos: Pos) -> Result<()> {
        blocks
            .iter()
            .try_for_each(|&block| self.push(Operand::block(block_id(block), pos)).map(drop))
    }
}
