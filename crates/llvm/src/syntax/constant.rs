//! Constants. Expressions are folded as they are read, as far as a linker could follow.

use std::borrow::Cow;

use smallvec::smallvec;
use varloc_mir::generic::{BinaryOp, Comparison};
use varloc_mir::ir::{Symbol, Type, low_bits, sign_extend};

use super::lanes::reinterpret;
use super::literal::{self, Limbs};
use super::types::{Class, Shape, Step, Ty, Types, Walk};
use super::{Cursor, unescape};
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::module::Globals;

/// A constant, which has been checked against its type.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant<'a> {
    Zero,
    Undefined,
    Bits(Limbs),
    Address {
        symbol: Symbol,
        offset: i64,
    },
    /// An array of `i8`.
    Bytes(Cow<'a, [u8]>),
    /// The parts of an aggregate or the lanes of a vector.
    Parts(Vec<Constant<'a>>),
    /// A vector with the same in every lane.
    Splat(Box<Constant<'a>>),
    Computed(Box<Computation<'a>>),
}

/// An operation on integers or addresses that could not be folded. Types are those of operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Computation<'a> {
    Binary(BinaryOp, [Constant<'a>; 2]),
    Compare(Comparison, Type, [Constant<'a>; 2]),
    Select([Constant<'a>; 3]),
    Resize { from: Type, signed: bool, operand: Constant<'a> },
}

impl<'a> Constant<'a> {
    fn integer(ty: Type, value: u64) -> Self {
        Constant::Bits(smallvec![low_bits(value, ty.bits())])
    }

    /// The bits of a number of at most 64.
    pub fn as_bits(&self) -> Option<u64> {
        match self {
            Constant::Zero => Some(0),
            Constant::Bits(limbs) if limbs.len() == 1 => Some(limbs[0]),
            _ => None,
        }
    }

    /// The symbol whose very address this is.
    pub fn as_symbol(&self) -> Option<Symbol> {
        if let Constant::Address { symbol, offset: 0 } = *self { Some(symbol) } else { None }
    }

    fn binary(op: BinaryOp, ty: Type, a: Self, b: Self) -> Self {
        let signed = |operand: &Self| {
            operand.as_bits().filter(|_| ty.bits() <= 64).map(|bits| sign_extend(bits, ty.bits()))
        };
        let integer = |value: i64| Constant::integer(ty, value as u64);
        match (op, &a, signed(&a), signed(&b)) {
            (BinaryOp::Add, _, Some(x), Some(y)) => integer(x.wrapping_add(y)),
            (BinaryOp::Sub, _, Some(x), Some(y)) => integer(x.wrapping_sub(y)),
            (BinaryOp::Mul, _, Some(x), Some(y)) => integer(x.wrapping_mul(y)),
            (BinaryOp::Add, &Constant::Address { symbol, offset }, _, Some(y)) => {
                Constant::Address { symbol, offset: offset.wrapping_add(y) }
            }
            (BinaryOp::Sub, &Constant::Address { symbol, offset }, _, Some(y)) => {
                Constant::Address { symbol, offset: offset.wrapping_sub(y) }
            }
            _ => Constant::Computed(Box::new(Computation::Binary(op, [a, b]))),
        }
    }

    fn resize(self, from: Type, to: Type, signed: bool) -> Self {
        match self.as_bits().filter(|_| from.bits().max(to.bits()) <= 64) {
            _ if from == to || self == Constant::Undefined => self,
            Some(bits) if signed => Constant::integer(to, sign_extend(bits, from.bits()) as u64),
            Some(bits) => Constant::integer(to, bits),
            None => {
                Constant::Computed(Box::new(Computation::Resize { from, signed, operand: self }))
            }
        }
    }
}

pub fn binary_op(word: &[u8]) -> Option<BinaryOp> {
    Some(match word {
        b"add" => BinaryOp::Add,
        b"sub" => BinaryOp::Sub,
        b"mul" => BinaryOp::Mul,
        b"sdiv" => BinaryOp::SDiv,
        b"udiv" => BinaryOp::UDiv,
        b"srem" => BinaryOp::SRem,
        b"urem" => BinaryOp::URem,
        b"and" => BinaryOp::And,
        b"or" => BinaryOp::Or,
        b"xor" => BinaryOp::Xor,
        b"shl" => BinaryOp::Shl,
        b"lshr" => BinaryOp::LShr,
        b"ashr" => BinaryOp::AShr,
        _ => return None,
    })
}

/// Reads the predicate of an `icmp`.
pub fn comparison(text: &mut Cursor) -> Result<Comparison> {
    text.eat_word("samesign");
    let start = *text;
    Ok(match text.word() {
        b"eq" => Comparison::Eq,
        b"ne" => Comparison::Ne,
        b"slt" => Comparison::Slt,
        b"sle" => Comparison::Sle,
        b"sgt" => Comparison::Sgt,
        b"sge" => Comparison::Sge,
        b"ult" => Comparison::Ult,
        b"ule" => Comparison::Ule,
        b"ugt" => Comparison::Ugt,
        b"uge" => Comparison::Uge,
        _ => return Err(start.expected("a comparison")),
    })
}

/// Whether the next word starts a constant, and is not an attribute.
pub fn is_keyword(text: &Cursor) -> bool {
    let word = text.peek_word();
    binary_op(word).is_some()
        || is_cast(word)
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

fn is_cast(word: &[u8]) -> bool {
    matches!(
        word,
        b"bitcast" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"trunc" | b"zext" | b"sext"
    )
}

/// Reads a constant of type `ty`, which has a size.
pub fn parse<'a>(
    text: &mut Cursor<'a>,
    types: &mut Types<'a>,
    globals: &Globals<'a>,
    ty: Ty,
) -> Result<Constant<'a>> {
    Parser { text, types, globals, depth: 0 }.constant(ty)
}

/// Reads a type, then a constant of that type.
pub fn parse_typed<'a>(
    text: &mut Cursor<'a>,
    types: &mut Types<'a>,
    globals: &Globals<'a>,
) -> Result<(Ty, Constant<'a>)> {
    Parser { text, types, globals, depth: 0 }.typed()
}

/// Reads a constant whose type is not written, as that of an alias's expression is not.
pub fn parse_address<'a>(
    text: &mut Cursor<'a>,
    types: &mut Types<'a>,
    globals: &Globals<'a>,
) -> Result<Constant<'a>> {
    let pointer = types.pointer();
    match is_keyword(text) {
        true => parse(text, types, globals, pointer),
        false => parse_typed(text, types, globals).map(|(_, constant)| constant),
    }
}

struct Parser<'p, 'a> {
    text: &'p mut Cursor<'a>,
    types: &'p mut Types<'a>,
    globals: &'p Globals<'a>,
    depth: u32,
}

impl<'a> Parser<'_, 'a> {
    fn typed(&mut self) -> Result<(Ty, Constant<'a>)> {
        if self.depth == limits::NESTING {
            let message = format!("a constant nested over {} deep", self.depth);
            return Err(Fault::limit(self.text.offset(), message));
        }
        let (ty, _) = self.types.parse_sized(self.text)?;
        self.depth += 1;
        let constant = self.constant(ty)?;
        self.depth -= 1;
        Ok((ty, constant))
    }

    fn typed_as(&mut self, expected: Ty) -> Result<Constant<'a>> {
        let start = self.text.offset();
        let (ty, constant) = self.typed()?;
        self.types.check_same(ty, expected, start).map(|()| constant)
    }

    /// An integer or a pointer, with its type.
    fn integral(&mut self) -> Result<(Ty, Type, Constant<'a>)> {
        let start = self.text.offset();
        let (ty, constant) = self.typed()?;
        Ok((ty, integral(ty, start)?, constant))
    }

    fn constant(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let start = *self.text;
        match (self.text.peek(), ty) {
            (b'0'..=b'9' | b'-' | b'+', Ty::Scalar(scalar)) if !scalar.is_pointer => {
                literal::parse(self.text, scalar.ty).map(Constant::Bits)
            }
            (b'0', Ty::Bfloat) if self.text.peek_word().len() == "0xR0000".len() => {
                let digits = str::from_utf8(&self.text.word()[3..]).unwrap_or_default();
                let bits = u64::from_str_radix(digits, 16).map_err(|_| self.mismatch(start, ty))?;
                Ok(Constant::integer(Type::I16, bits))
            }
            (b'@', _) if ty == self.types.pointer() => {
                Ok(Constant::Address { symbol: self.globals.parse_symbol(self.text)?, offset: 0 })
            }
            (b'[' | b'{' | b'<', _) => self.parts(ty),
            (b'a'..=b'z', _) => self.keyword(ty),
            _ => Err(self.mismatch(start, ty)),
        }
    }

    fn mismatch(&self, at: Cursor, ty: Ty) -> Fault {
        at.expected(&format!("a value of type {}", self.types.shown(ty)))
    }

    fn keyword(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let start = *self.text;
        match (self.text.word(), ty) {
            (b"undef" | b"poison", _) => Ok(Constant::Undefined),
            (b"zeroinitializer", _) => Ok(Constant::Zero),
            (b"null", _) if ty == self.types.pointer() => Ok(Constant::Zero),
            (b"false", _) if ty == Type::I1.into() => Ok(Constant::Zero),
            (b"true", _) if ty == Type::I1.into() => Ok(Constant::integer(Type::I1, 1)),
            ([b'u', b'0', b'x', ..], Ty::Scalar(scalar)) if !scalar.is_pointer => {
                *self.text = start;
                literal::parse(self.text, scalar.ty).map(Constant::Bits)
            }
            (b"c", _) => {
                let bytes = unescape(self.text.string()?);
                let shape = Shape::Array { element: Type::I8.into(), count: bytes.len() as u64 };
                if self.types.shape(ty) != Some(&shape) {
                    let (length, ty) = (bytes.len(), self.types.shown(ty));
                    return Err(start.error(format!("a string of {length} bytes is not a {ty}")));
                }
                Ok(Constant::Bytes(bytes))
            }
            (b"splat", Ty::Vector(lane, _)) => {
                self.text.expect(b'(')?;
                let each = self.typed_as(Ty::Scalar(lane))?;
                self.text.expect(b')').map(|()| Constant::Splat(Box::new(each)))
            }
            (b"dso_local_equivalent" | b"no_cfi", _) if self.text.peek() == b'@' => {
                self.constant(ty)
            }
            (word, _) => {
                let (found, constant) = self.expression(word, start, ty)?;
                self.types.check_same(found, ty, start.offset()).map(|()| constant)
            }
        }
    }

    fn parts(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let start = *self.text;
        let (open, close, count) = match (ty, self.types.shape(ty)) {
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
            let part = self.types.part(ty, parts.len() as u64).map(|part| part.ty);
            parts.push(self.typed_as(part.or(ty.lane().map(Ty::Scalar)).ok_or_else(miscounted)?)?);
        }
        if open == "<{" {
            self.text.expect(b'>')?;
        }
        if parts.len() as u64 == count { Ok(Constant::Parts(parts)) } else { Err(miscounted()) }
    }

    /// Reads what follows the first `word` of an expression.
    fn expression(&mut self, word: &[u8], start: Cursor, ty: Ty) -> Result<(Ty, Constant<'a>)> {
        let relation = (word == b"icmp").then(|| comparison(self.text)).transpose()?;
        while matches!(self.text.peek_word(), b"inbounds" | b"nuw" | b"nsw" | b"nusw" | b"exact") {
            self.text.word();
        }
        if self.text.eat_word("inrange") {
            self.text.skip()?;
        }
        if !self.text.eat(b'(') {
            return Err(self.mismatch(start, ty));
        }
        let result = match (word, binary_op(word), relation) {
            (b"getelementptr", ..) => (self.types.pointer(), self.element_address()?),
            (b"blockaddress", ..) => (self.types.pointer(), self.block_address()?),
            (b"select", ..) => (ty, self.select(ty)?),
            (_, Some(op), _) => {
                let (ty, width, [a, b]) = self.two_operands()?;
                (ty, Constant::binary(op, width, a, b))
            }
            (_, _, Some(relation)) => {
                let (_, width, operands) = self.two_operands()?;
                let comparison = Computation::Compare(relation, width, operands);
                (Type::I1.into(), Constant::Computed(Box::new(comparison)))
            }
            _ if is_cast(word) => self.cast(word)?,
            _ => return Err(start.unsupported(format!("the constant expression {}", quoted(word)))),
        };
        self.text.expect(b')').map(|()| result)
    }

    fn cast(&mut self, word: &[u8]) -> Result<(Ty, Constant<'a>)> {
        let start = self.text.offset();
        let (from, operand) = self.typed()?;
        self.text.expect_word("to")?;
        let to = self.types.parse(self.text)?;
        let is_numeric = word == b"bitcast" && to.class() != Some(Class::Pointer);
        if let Some(bits) =
            is_numeric.then(|| reinterpret(&operand, from, to, self.types)).flatten()
        {
            return Ok((to, bits));
        }
        Ok((to, operand.resize(integral(from, start)?, integral(to, start)?, word == b"sext")))
    }

    fn two_operands(&mut self) -> Result<(Ty, Type, [Constant<'a>; 2])> {
        let (ty, width, a) = self.integral()?;
        self.text.expect(b',')?;
        Ok((ty, width, [a, self.typed_as(ty)?]))
    }

    fn select(&mut self, expected: Ty) -> Result<Constant<'a>> {
        let truth = self.typed_as(Type::I1.into())?;
        self.text.expect(b',')?;
        let start = self.text.offset();
        let (ty, _, [a, b]) = self.two_operands()?;
        self.types.check_same(ty, expected, start)?;
        Ok(Constant::Computed(Box::new(Computation::Select([truth, a, b]))))
    }

    fn block_address(&mut self) -> Result<Constant<'a>> {
        let start = self.text.offset();
        let function = self.globals.parse(self.text)?;
        self.text.expect(b',')?;
        let number = function.label_number(&self.text.name(b'%')?, start)?;
        Ok(Constant::integer(Type::I32, number.into()))
    }

    fn element_address(&mut self) -> Result<Constant<'a>> {
        let width = Type::pointer(self.types.target.architecture);
        let (source, _) = self.types.parse_sized(self.text)?;
        self.text.expect(b',')?;
        let mut address = self.typed_as(self.types.pointer())?;
        let (mut walk, mut unfolded) = (Walk::new(source), 0);
        while self.text.eat(b',') {
            self.text.eat_word("inrange");
            let start = self.text.offset();
            let (_, from, index) = self.integral()?;
            let distance = match walk.step(self.types, index.as_bits(), start)? {
                Step::Field(offset) => Constant::integer(width, offset),
                Step::Scaled(size) => {
                    let index = index.resize(from, width, true);
                    Constant::binary(BinaryOp::Mul, width, index, Constant::integer(width, size))
                }
            };
            address = Constant::binary(BinaryOp::Add, width, address, distance);
            unfolded += u32::from(matches!(address, Constant::Computed(_)));
            if unfolded > 4 {
                return Err(Fault::unsupported(start, "this many symbolic indices in a constant"));
            }
        }
        Ok(address)
    }
}

fn integral(ty: Ty, offset: usize) -> Result<Type> {
    match ty {
        Ty::Scalar(scalar) if scalar.class() != Class::Float => Ok(scalar.ty),
        _ => Err(Fault::unsupported(offset, "a constant expression on floats or vectors")),
    }
}
