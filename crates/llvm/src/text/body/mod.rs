//! Decodes the body of one function: its labels and statements, and the operands of those.

mod call;
mod instruction;
mod locals;
mod record;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Cursor;
use super::locate::site_in_line;
use super::parser::{BlockAddress, Names, Parser};
use super::types::eat_usual_type;
use crate::error::{Fault, Pos, Result};
use crate::model::metadata::Kind;
use crate::model::{
    Attachment, AttributeSet, BlockId, Body, BodyBuilder, ConstantId, Function, InstructionId,
    LocalId, Name, Operand, Scalar, Tables, Ty, Value,
};
use locals::Locals;

/// About how many bytes of text there are to an instruction.
const BYTES_PER_INSTRUCTION: usize = 56;

/// A body that is still text.
pub struct Source<'a> {
    /// From the opening brace to the closing one.
    pub text: Cursor<'a>,
    pub parameter_names: Vec<Option<Name<'a>>>,
}

/// A use of a name that was not defined yet.
struct Forward<'a> {
    operand: usize,
    name: Name<'a>,
    pos: Pos,
}

pub struct BodyParser<'a> {
    text: Cursor<'a>,
    builder: BodyBuilder<'a>,
    names: &'a Names<'a>,
    locals: Locals<'a>,
    forward: Vec<Forward<'a>>,
    pub block_addresses: Vec<BlockAddress<'a>>,
    /// What the function returns.
    result: Ty,
}

impl<'a> BodyParser<'a> {
    /// Reads the whole text. [`finish`](Self::finish) then gives the body.
    pub fn parse(
        source: &Source<'a>,
        function: &Function,
        tables: &'a Tables<'a>,
        names: &'a Names<'a>,
    ) -> Result<Self> {
        let length = source.text.rest().len();
        let mut parser = BodyParser {
            text: source.text,
            builder: BodyBuilder::new(tables, function, length / BYTES_PER_INSTRUCTION)?,
            names,
            locals: Locals::new(length / BYTES_PER_INSTRUCTION, length),
            forward: Vec::new(),
            block_addresses: Vec::new(),
            result: function.result.ty,
        };
        for (index, name) in source.parameter_names.iter().enumerate() {
            let value = Value::Local(LocalId::new(index));
            parser.locals.define(name.clone(), value, function.parameters[index].pos)?;
        }
        parser.text.expect(b'{')?;
        loop {
            parser.block()?;
            if parser.text.eat(b'}') {
                return parser.text.expect_end().map(|()| parser);
            }
        }
    }

    /// `blocks` has the block of each of the `block_addresses`.
    pub fn finish(mut self, blocks: &[(ConstantId, BlockId)]) -> Result<Body<'a>> {
        for &(address, block) in blocks {
            self.builder.tables().constants.set_block(address, block);
        }
        for Forward { operand, name, pos } in &self.forward {
            let undefined =
                || Fault::malformed(*pos, format!("{} is not defined", name.shown('%')));
            self.builder.set_value(*operand, self.locals.get(name).ok_or_else(undefined)?);
        }
        self.builder.finish(self.text.pos())
    }

    pub fn into_labels(self) -> FxHashMap<Name<'static>, BlockId> {
        self.locals.into_labels()
    }

    #[inline(always)]
    fn parser(&mut self) -> Parser<'_, 'a> {
        Parser {
            text: &mut self.text,
            tables: self.builder.tables(),
            names: self.names,
            block_addresses: &mut self.block_addresses,
        }
    }

    fn block(&mut self) -> Result<()> {
        let (start, block) = (self.text.pos(), self.builder.body().blocks.next_key());
        self.locals.define(self.text.eat_label(), Value::Block(block), start)?;
        while self.builder.body().blocks.next_key() == block {
            let start = self.text;
            let outcome = if self.text.peek() == b'#' { self.record() } else { self.statement() };
            outcome.map_err(|fault| fault.at_site(site_in_line(start, &self.names.metadata)))?;
        }
        while self.text.eat_word("uselistorder") {
            self.text.skip_statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let start = self.text.pos();
        let mut name = None;
        if self.text.peek() == b'%' {
            name = Some(self.local_name()?);
            self.text.expect(b'=')?;
        }
        let id = self.builder.body().instructions.next_key();
        let result = match self.operation(start)? {
            Some((op, flags)) => {
                let result = self.builder.instruction(op, flags, start)?;
                self.attachments(id).map(|()| result)?
            }
            None => None,
        };
        match (result, name) {
            (Some(local), name) => self.locals.define(name, Value::Local(local), start),
            (None, None) => Ok(()),
            (None, Some(_)) => {
                Err(Fault::malformed(start, "this instruction has no result to name"))
            }
        }
    }

    /// Reads the metadata that ends an instruction. Few have any but `!dbg` and `!tbaa`.
    #[inline(always)]
    fn attachments(&mut self, instruction: InstructionId) -> Result<()> {
        let metadata = &self.names.metadata;
        if let Some(site) = metadata.eat_usual(&mut self.text, ", !dbg !", Kind::Site) {
            self.builder.set_site(instruction, site.id());
        }
        let pos = self.text.pos();
        if let Some(node) = metadata.eat_usual(&mut self.text, ", !tbaa !", Kind::Tuple) {
            self.builder.attach(instruction, Attachment { kind: b"tbaa".into(), node, pos });
        }
        if self.text.peek() == b',' { self.other_attachments(instruction) } else { Ok(()) }
    }

    fn other_attachments(&mut self, instruction: InstructionId) -> Result<()> {
        while self.text.eat(b',') {
            let pos = self.text.pos();
            match self.names.metadata.attachment(&mut self.text)? {
                (b"dbg", node) => {
                    self.builder.set_site(instruction, node.expect(Kind::Site, pos.offset())?);
                }
                (kind, node) => {
                    self.builder.attach(instruction, Attachment { kind: kind.into(), node, pos });
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn local_name(&mut self) -> Result<Name<'a>> {
        match self.text.eat_numbered("%") {
            Some(number) => Ok(Name::Number(number)),
            None => self.text.name(b'%'),
        }
    }

    /// Passes a value as nine in ten are: a small number, or a numbered local that is defined.
    #[inline(always)]
    fn eat_usual_value(&mut self, text: &mut Cursor<'a>, scalar: Scalar) -> Option<Value> {
        if text.peek() == b'%' {
            return self.locals.numbered(text.eat_numbered("%")?);
        }
        let Scalar::Int(bits @ ..=64) = scalar else { return None };
        let number = text.eat_numbered("")?.into();
        Some(Value::Constant(self.builder.tables().constants.add_integer(bits, number)))
    }

    /// Reads a type and a value, as the next operand. Gives the type.
    fn typed(&mut self) -> Result<Ty> {
        let (pos, mut ahead) = (self.text.pos(), self.text);
        if let Some(scalar) = eat_usual_type(&mut ahead)
            && let Some(value) = self.eat_usual_value(&mut ahead, scalar)
        {
            self.text = ahead;
            self.builder.operand(Operand::new(Ty::Scalar(scalar), value, pos))?;
            return Ok(Ty::Scalar(scalar));
        }
        let ty = self.parser().value_type()?;
        self.any_value(ty, AttributeSet::EMPTY, pos).map(|()| ty)
    }

    /// The same after a comma.
    #[inline]
    fn next_typed(&mut self) -> Result<Ty> {
        self.text.expect(b',')?;
        self.typed()
    }

    /// Reads a value whose type is not written before it, as the next operand.
    #[inline]
    fn untyped(&mut self, ty: Ty) -> Result<()> {
        self.value(ty, AttributeSet::EMPTY, self.text.pos())
    }

    /// Reads the value of the next operand, which starts at `pos`.
    fn value(&mut self, ty: Ty, attributes: AttributeSet, pos: Pos) -> Result<()> {
        let mut ahead = self.text;
        if let Ty::Scalar(scalar) = ty
            && let Some(value) = self.eat_usual_value(&mut ahead, scalar)
        {
            self.text = ahead;
            return self.builder.operand(Operand { ty, value, attributes, pos }).map(drop);
        }
        self.any_value(ty, attributes, pos)
    }

    #[inline(never)]
    fn any_value(&mut self, ty: Ty, attributes: AttributeSet, pos: Pos) -> Result<()> {
        if self.text.peek() == b'%' {
            return self.local(ty, attributes, pos);
        }
        let value = Value::Constant(self.parser().constant(ty)?);
        self.builder.operand(Operand { ty, value, attributes, pos }).map(drop)
    }

    /// Reads `%name`, as the next operand.
    #[inline(always)]
    fn local(&mut self, ty: Ty, attributes: AttributeSet, pos: Pos) -> Result<()> {
        let (start, name) = (self.text.pos(), self.local_name()?);
        let known = self.locals.get(&name);
        let value = known.unwrap_or(Value::Local(LocalId::from_u32(u32::MAX - 1)));
        let operand = self.builder.operand(Operand { ty, value, attributes, pos })?;
        if known.is_none() {
            self.forward.push(Forward { operand, name, pos: start });
        }
        Ok(())
    }

    /// Reads the name of a block, as the next operand.
    fn block_name(&mut self) -> Result<()> {
        self.local(Ty::Label, AttributeSet::EMPTY, self.text.pos())
    }

    /// `label %name`
    #[inline]
    fn target(&mut self) -> Result<()> {
        self.text.expect_word("label")?;
        self.block_name()
    }
}
