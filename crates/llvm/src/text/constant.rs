//! The syntax of constants.

use cranelift_entity::EntityRef;
use smallvec::smallvec;

use super::parser::{BlockAddress, Parser};
use super::{Cursor, keywords, literal, unescape};
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::model::{
    BlockId, Constant, ConstantId, Expression, Op, Operand, Scalar, Shape, Ty, Value,
};

/// Whether the next word starts a constant, and is not an attribute.
pub fn is_constant_next(text: &Cursor) -> bool {
    let word = text.peek_word();
    keywords::binary_op(word).is_some()
        || keywords::cast_op(word).is_some()
        || matches!(
            word,
            b"c" | b"true"
                | b"false"
                | b"null"
                | b"none"
                | b"undef"
                | b"poison"
                | b"zeroinitializer"
                | b"getelementptr"
                | b"splat"
                | b"blockaddress"
                | b"dso_local_equivalent"
                | b"no_cfi"
                | b"icmp"
                | b"select"
                | [b'u', b'0', b'x', ..]
        )
}

impl<'a> Parser<'_, 'a> {
    /// Reads a constant of type `ty`.
    pub fn constant(&mut self, ty: Ty) -> Result<ConstantId> {
        self.nested_constant(ty, 0)
    }

    /// Reads a type, then a constant of that type.
    pub fn typed_constant(&mut self) -> Result<ConstantId> {
        let ty = self.sized_type()?;
        self.constant(ty)
    }

    /// Reads a pointer. LLVM leaves out the type of an alias's expression.
    pub fn address(&mut self) -> Result<ConstantId> {
        if is_constant_next(self.text) {
            return self.constant(Ty::POINTER);
        }
        self.part_as(Ty::POINTER, 0)
    }

    /// A type and a constant, inside another constant.
    fn part(&mut self, depth: u32) -> Result<(Ty, ConstantId)> {
        if depth == limits::NESTING {
            let message = format!("a constant nested over {depth} deep");
            return Err(Fault::limit(self.text.pos(), message));
        }
        let ty = self.sized_type()?;
        Ok((ty, self.nested_constant(ty, depth + 1)?))
    }

    fn part_as(&mut self, expected: Ty, depth: u32) -> Result<ConstantId> {
        let start = self.text.pos();
        let (ty, constant) = self.part(depth)?;
        self.tables.types.check_same(ty, expected, start).map(|()| constant)
    }

    fn nested_constant(&mut self, ty: Ty, depth: u32) -> Result<ConstantId> {
        if let Ty::Scalar(Scalar::Int(bits @ ..=64)) = ty
            && let Some(number) = self.text.eat_number()
        {
            return Ok(self.tables.constants.add_integer(bits, number));
        }
        let start = *self.text;
        let constant = match (self.text.peek(), ty) {
            (b'0'..=b'9' | b'-' | b'+', Ty::Scalar(scalar)) if scalar.bits().is_some() => {
                Constant::Bits(literal::parse(self.text, scalar)?)
            }
            (b'@', Ty::POINTER) => Constant::Global(self.global()?),
            (b'[' | b'{' | b'<', _) => self.parts(ty, depth)?,
            (b'b', _) if self.text.eat_word("blockaddress") => return self.block_address(ty),
            (b'a'..=b'z', _) => self.keyword_constant(ty, depth)?,
            _ => return Err(self.mismatch(start, ty)),
        };
        self.tables.constants.add(&self.tables.types, ty, constant, start.pos())
    }

    fn mismatch(&self, at: Cursor, ty: Ty) -> Fault {
        at.expected(&format!("a value of type {}", self.tables.types.shown(ty)))
    }

    fn keyword_constant(&mut self, ty: Ty, depth: u32) -> Result<Constant<'a>> {
        let start = *self.text;
        Ok(match (self.text.word(), ty) {
            (b"undef", _) => Constant::Undef,
            (b"poison", _) => Constant::Poison,
            (b"zeroinitializer", _)
            | (b"null", Ty::POINTER | Ty::Scalar(Scalar::ExternRef | Scalar::FuncRef))
            | (b"none", Ty::Token)
            | (b"false", Ty::I1) => Constant::Zero,
            (b"true", Ty::I1) => Constant::Bits(smallvec![1]),
            ([b'u', b'0', b'x', ..], Ty::Scalar(scalar)) if scalar.bits().is_some() => {
                *self.text = start;
                Constant::Bits(literal::parse(self.text, scalar)?)
            }
            (b"c", _) => {
                let bytes = unescape(self.text.string()?);
                let shape = Shape::Array { element: Ty::I8, count: bytes.len() as u64 };
                if self.tables.types.shape(ty) != Some(&shape) {
                    let (length, ty) = (bytes.len(), self.tables.types.shown(ty));
                    return Err(start.error(format!("a string of {length} bytes is not a {ty}")));
                }
                Constant::Data(bytes)
            }
            (b"splat", Ty::Vector(lane, _)) => {
                self.text.expect(b'(')?;
                let each = self.part_as(Ty::Scalar(lane), depth)?;
                self.text.expect(b')').map(|()| Constant::Splat(each))?
            }
            (b"dso_local_equivalent" | b"no_cfi", Ty::POINTER) => Constant::Global(self.global()?),
            (word, _) => Constant::Expression(Box::new(self.expression(word, start, ty, depth)?)),
        })
    }

    fn parts(&mut self, ty: Ty, depth: u32) -> Result<Constant<'a>> {
        let start = *self.text;
        let (open, close, count) = match (ty, self.tables.types.shape(ty)) {
            (Ty::Vector(_, lanes), _) => ("<", b'>', lanes.into()),
            (_, Some(Shape::Array { count, .. })) => ("[", b']', *count),
            (_, Some(Shape::Struct { fields, is_packed })) => {
                (if *is_packed { "<{" } else { "{" }, b'}', fields.len() as u64)
            }
            _ => return Err(self.mismatch(start, ty)),
        };
        if !self.text.eat_exactly(open) {
            return Err(self.mismatch(start, ty));
        }
        let miscounted = || start.error(format!("type error: this must have {count} elements"));
        let mut parts = Vec::new();
        while self.text.next_item(close, parts.is_empty())? {
            let part = self.tables.types.part(ty, parts.len() as u64);
            let part = part.or(ty.lane().map(Ty::Scalar)).ok_or_else(miscounted)?;
            parts.push(self.part_as(part, depth)?);
        }
        if open == "<{" {
            self.text.expect(b'>')?;
        }
        if parts.len() as u64 == count {
            Ok(Constant::Parts(parts.into()))
        } else {
            Err(miscounted())
        }
    }

    /// Reads what follows the first `word` of an expression, which is at `start`.
    fn expression(&mut self, word: &[u8], start: Cursor, ty: Ty, depth: u32) -> Result<Expression> {
        let flags = keywords::flags(self.text);
        let predicate =
            (word == b"icmp").then(|| keywords::int_predicate(self.text)).transpose()?;
        if self.text.eat_word("inrange") {
            self.text.skip()?;
        }
        if !self.text.eat(b'(') {
            return Err(self.mismatch(start, ty));
        }
        let op = match word {
            b"getelementptr" => {
                let source = self.sized_type()?;
                self.text.expect(b',')?;
                Some(Op::GetElementPtr { source })
            }
            b"select" => Some(Op::Select),
            _ => predicate
                .map(Op::Compare)
                .or(keywords::binary_op(word).map(Op::Binary))
                .or(keywords::cast_op(word).map(|cast| Op::Cast(cast, ty))),
        };
        let mut op = op.ok_or_else(|| {
            start.unsupported(format!("the constant expression {}", quoted(word)))
        })?;
        let mut operands = Vec::new();
        while operands.is_empty() || self.text.eat(b',') {
            self.text.eat_word("inrange");
            let pos = self.text.pos();
            let (ty, constant) = self.part(depth)?;
            operands.push(Operand::new(ty, Value::Constant(constant), pos));
        }
        if let Op::Cast(_, to) = &mut op {
            self.text.expect_word("to")?;
            *to = self.ty()?;
        }
        self.text.expect(b')').map(|()| Expression { op, flags, operands })
    }

    /// Reads `(@function, %label)`. The label is looked up once the function can be read.
    fn block_address(&mut self, ty: Ty) -> Result<ConstantId> {
        self.text.expect(b'(')?;
        let (pos, function) = (self.text.pos(), self.global()?);
        self.text.expect(b',')?;
        let label = self.text.name(b'%')?;
        self.text.expect(b')')?;
        let address = Constant::BlockAddress { function, block: BlockId::new(0) };
        let constant = self.tables.constants.add(&self.tables.types, ty, address, pos)?;
        self.block_addresses.push(BlockAddress { constant, function, label, pos });
        Ok(constant)
    }
}
