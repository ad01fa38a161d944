//! The syntax of `call`, `invoke` and `callbr`.

use super::BodyParser;
use crate::error::{Pos, Result};
use crate::model::{
    AttributeSet, Bundle, Call, CallKind, Constant, Flags, InlineAssembly, Op, Operand, Ty, Value,
};
use crate::text::attributes::Gathered;
use crate::text::types::address_space;
use crate::text::{keywords, unescape};

impl<'a> BodyParser<'a> {
    /// Reads from after the first word of the statement at `pos`. None if it is a debug record.
    pub(super) fn call(&mut self, mut kind: CallKind, pos: Pos) -> Result<Option<(Op, Flags)>> {
        if !matches!(kind, CallKind::Plain | CallKind::Invoke | CallKind::Branch(_)) {
            self.text.expect_word("call")?;
        }
        let flags = keywords::flags(&mut self.text);
        let (convention, result_attributes) = self.parser().result_attributes()?;
        let (start, space) = (self.text.pos(), address_space(&mut self.text)?);
        let callee_type = Ty::pointer_into(space.unwrap_or(0), start)?;
        let start = self.text.pos();
        let (result, fixed) = self.parser().called_type()?;
        if !matches!(result, Ty::Void | Ty::Token) {
            self.builder.body().tables.types.check_value(result, start)?;
        }
        if !matches!(kind, CallKind::Invoke | CallKind::Branch(_)) && self.debug_call(pos)? {
            return Ok(None);
        }
        let callee = self.text.pos();
        if self.text.eat_word("asm") {
            self.assembly(callee)?;
        } else {
            self.untyped(callee_type)?;
        }
        let argument_count = self.arguments(kind)?;
        let (attributes, bundles) = (self.call_attributes()?, self.bundles()?);
        if kind == CallKind::Invoke {
            for word in ["to", "unwind"] {
                self.text.expect_word(word)?;
                self.target()?;
            }
        } else if let CallKind::Branch(count) = &mut kind {
            self.text.expect_word("to")?;
            self.target()?;
            self.text.expect(b'[')?;
            while self.text.next_item(b']', *count == 1)? {
                self.target()?;
                *count += 1;
            }
        }
        let call = Call {
            kind,
            convention,
            result,
            result_attributes,
            attributes,
            argument_count,
            fixed,
            bundles,
        };
        Ok(Some((self.builder.call(call), flags)))
    }

    /// Reads from after the word `asm`, which is at `pos`, to the arguments.
    fn assembly(&mut self, pos: Pos) -> Result<()> {
        let has_side_effects = self.text.eat_word("sideeffect");
        let words = std::iter::repeat_with(|| self.text.word()).take_while(|word| !word.is_empty());
        let may_unwind = words.filter(|word| *word == b"unwind").count() > 0;
        let template = unescape(self.text.string()?);
        self.text.expect(b',')?;
        let assembly = InlineAssembly {
            template,
            constraints: self.text.utf8_string()?,
            has_side_effects,
            may_unwind,
        };
        let tables = self.builder.tables();
        let callee = Constant::Assembly(Box::new(assembly));
        let callee = tables.constants.add(&tables.types, Ty::POINTER, callee, pos)?;
        self.builder.operand(Operand::new(Ty::POINTER, Value::Constant(callee), pos)).map(drop)
    }

    /// Reads a list in brackets, and gives its length.
    fn arguments(&mut self, kind: CallKind) -> Result<u32> {
        self.text.expect(b'(')?;
        let mut count = 0;
        while self.text.next_item(b')', count == 0)? {
            // A thunk passes on its variable arguments.
            if kind == CallKind::MustTail && self.text.eat_exactly("...") {
                return self.text.expect(b')').map(|()| count);
            }
            let (pos, ty) = (self.text.pos(), self.parser().ty()?);
            if ty == Ty::Metadata {
                self.metadata_argument(pos)?;
            } else {
                let attributes = self.parser().value_attributes()?;
                self.value(ty, attributes, pos)?;
            }
            count += 1;
        }
        Ok(count)
    }

    fn metadata_argument(&mut self, pos: Pos) -> Result<()> {
        let node = match self.text.peek() {
            b'!' => self.names.metadata.reference(&mut self.text)?.at,
            _ => self.skip_operand().map(|()| 0)?,
        };
        self.builder.operand(Operand::new(Ty::Metadata, Value::Metadata(node), pos)).map(drop)
    }

    /// Passes the rest of an operand in a list.
    pub(super) fn skip_operand(&mut self) -> Result<()> {
        while !matches!(self.text.peek(), b',' | b')') {
            self.text.skip()?;
        }
        Ok(())
    }

    /// Only the end of the line tells these from the next instruction.
    pub(super) fn call_attributes(&mut self) -> Result<AttributeSet> {
        if self.text.peek() == b',' {
            return Ok(AttributeSet::EMPTY);
        }
        let (mut parser, mut gathered) = (self.parser(), Gathered::default());
        while !parser.text.starts_line()
            && parser.text.peek_word() != b"to"
            && parser.gather_attribute(&mut gathered)?
        {}
        parser.gathered_set(gathered)
    }

    /// `[ "tag"(i32 1), "other"() ]`, if that is next.
    fn bundles(&mut self) -> Result<Vec<Bundle<'a>>> {
        let (mut bundles, pos) = (Vec::new(), self.text.pos());
        if self.text.eat(b'[') {
            while self.text.next_item(b']', bundles.is_empty())? {
                let tag = unescape(self.text.string()?);
                bundles.push(Bundle { tag, operand_count: self.arguments(CallKind::Plain)?, pos });
            }
        }
        Ok(bundles)
    }
}
