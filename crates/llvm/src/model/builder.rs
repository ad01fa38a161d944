//! How a decoder makes a [`Body`].
//!
//! It pushes the operands of an instruction or a record, and then the instruction or the record. A
//! block ends with its terminator, and the next instruction starts another. An operand may name a
//! local or a block that doesn't exist yet.

use cranelift_entity::{EntityRef, PrimaryMap};
use varloc_source::SiteId;

use super::body::{
    Attachment, Block, BlockId, Body, InstructionId, Local, LocalId, Operand, Record, RecordKind,
    Value,
};
use super::global::Function;
use super::instruction::{Call, Flags, Instruction, Op};
use super::table::Span;
use super::types::Ty;
use super::{Tables, check, constant};
use crate::error::{Fault, Pos, Result};
use crate::limits;

pub struct BodyBuilder<'a> {
    body: Body<'a>,
    /// The function's.
    result: Ty,
    /// The first operand that belongs to no instruction or record yet.
    pending: usize,
    /// The first instruction of the block that has no terminator yet.
    block_start: usize,
    /// The operands that name what didn't exist when they were pushed.
    forward: Vec<u32>,
}

impl<'a> BodyBuilder<'a> {
    /// `instructions` is a guess at how many there will be.
    pub fn new(module: &'a Tables<'a>, function: &Function, instructions: usize) -> Result<Self> {
        let mut body = Body {
            tables: Tables::extending(module),
            locals: PrimaryMap::with_capacity(function.parameters.len() + instructions),
            blocks: PrimaryMap::with_capacity(instructions / 4),
            instructions: PrimaryMap::with_capacity(instructions),
            operands: Vec::with_capacity(2 * instructions),
            calls: PrimaryMap::new(),
            records: Vec::new(),
            attachments: Vec::new(),
        };
        for parameter in &function.parameters {
            module.types.check_value(parameter.ty, parameter.pos)?;
            let (next, block) = (InstructionId::new(0), BlockId::new(0));
            body.locals.push(Local { ty: parameter.ty, next, block });
        }
        let result = function.result.ty;
        Ok(BodyBuilder { body, result, pending: 0, block_start: 0, forward: Vec::new() })
    }

    /// What has been built so far.
    #[inline]
    pub fn body(&self) -> &Body<'a> {
        &self.body
    }

    #[inline]
    pub fn tables(&mut self) -> &mut Tables<'a> {
        &mut self.body.tables
    }

    /// Whether the next instruction starts a block.
    #[inline]
    pub fn is_between_blocks(&self) -> bool {
        self.block_start == self.body.instructions.len()
    }

    /// Adds an operand to the next instruction or record, and gives its index.
    #[inline(always)]
    pub fn operand(&mut self, operand: Operand) -> Result<usize> {
        let index = self.body.operands.len();
        if !self.is_checked(&operand)? {
            self.forward.push(index as u32);
        }
        self.body.operands.push(operand);
        Ok(index)
    }

    /// For a decoder that learns the number of a local or a block only at its definition. Until
    /// then, it gives the operand a number that is out of range.
    pub fn set_value(&mut self, operand: usize, value: Value) {
        self.body.operands[operand].value = value;
    }

    /// Checks that an operand's value has the operand's type. False if the value doesn't exist yet.
    #[inline(always)]
    fn is_checked(&self, operand: &Operand) -> Result<bool> {
        let Tables { types, constants, .. } = &self.body.tables;
        let ty = match operand.value {
            Value::Local(local) => match self.body.locals.get(local) {
                Some(local) => local.ty,
                None => return Ok(false),
            },
            Value::Block(block) if block.index() > self.body.blocks.len() => return Ok(false),
            Value::Block(_) => Ty::Label,
            Value::Constant(id) if constants.size(id) > limits::CONSTANT_PARTS => {
                return Err(constant::too_large(operand.pos));
            }
            Value::Constant(id) => constants.ty(id),
            Value::Metadata(_) => Ty::Metadata,
            Value::Index(_) | Value::Absent => Ty::Void,
        };
        types.check_same(ty, operand.ty, operand.pos).map_err(Fault::at_value).map(|()| true)
    }

    #[inline]
    fn take_operands(&mut self) -> Span {
        let end = self.body.operands.len();
        Span::new(std::mem::replace(&mut self.pending, end)..end)
    }

    /// The operation for the next instruction, which is a `call` or an `invoke`.
    pub fn call(&mut self, call: Call<'a>) -> Op {
        Op::Call(self.body.calls.push(call))
    }

    /// Adds an instruction, after checking its operands. Gives its result, if it has one.
    pub fn instruction(&mut self, op: Op, flags: Flags, pos: Pos) -> Result<Option<LocalId>> {
        let operands = self.take_operands();
        let ty = check::instruction_type(&mut self.body, op, operands, self.result, pos)?;
        if matches!(op, Op::Phi(_)) && !self.admits_phi() {
            let message = "a `phi` must be at the start of a block, and not the first";
            return Err(Fault::malformed(pos, message));
        }
        let body = &mut self.body;
        body.instructions.push(Instruction { op, flags, ty, operands, site: None.into(), pos });
        let (next, block) = (body.instructions.next_key(), body.blocks.next_key());
        if body.is_terminator(op) {
            body.blocks.push(Block { instructions: Span::new(self.block_start..next.index()) });
            self.block_start = next.index();
        }
        Ok((ty != Ty::Void).then(|| body.locals.push(Local { ty, next, block })))
    }

    fn admits_phi(&self) -> bool {
        let follows_phi = matches!(self.body.instructions.last(), Some((_, last)) if matches!(last.op, Op::Phi(_)));
        !self.body.blocks.is_empty() && (self.is_between_blocks() || follows_phi)
    }

    #[inline]
    pub fn set_site(&mut self, instruction: InstructionId, site: SiteId) {
        self.body.instructions[instruction].site = site.into();
    }

    #[inline]
    pub fn attach(&mut self, instruction: InstructionId, attachment: Attachment<'a>) {
        self.body.attachments.push((instruction, attachment));
    }

    /// Adds a record that precedes the instruction `before`, which may have been added already.
    #[inline]
    pub fn record(
        &mut self,
        kind: RecordKind,
        before: InstructionId,
        site: Option<SiteId>,
        pos: Pos,
    ) {
        let operands = self.take_operands();
        self.body.records.push(Record { kind, before, operands, site, is_dangling: false, pos });
    }

    /// Checks what needs the whole function. `end` is where its body ends.
    pub fn finish(mut self, end: Pos) -> Result<Body<'a>> {
        // Both are in order already, in what LLVM writes.
        if !self.body.records.is_sorted_by_key(|record| record.before) {
            self.body.records.sort_by_key(|record| record.before);
        }
        if !self.body.attachments.is_sorted_by_key(|&(instruction, _)| instruction) {
            self.body.attachments.sort_by_key(|&(instruction, _)| instruction);
        }
        let ends_with_record = self
            .body
            .records
            .last()
            .is_some_and(|last| !self.body.instructions.is_valid(last.before));
        if self.body.blocks.is_empty() || !self.is_between_blocks() || ends_with_record {
            return Err(Fault::malformed(end, "the function's last block has no terminator"));
        }
        for &index in &self.forward {
            let operand = &self.body.operands[index as usize];
            if !self.is_checked(operand)? {
                return Err(Fault::about_value(operand.pos, "is not defined"));
            }
        }
        check::control_flow(&mut self.body)?;
        Ok(self.body)
    }
}
