//! The instructions that compute each lane of their result from that lane of their operands.

use varloc_mir::generic::{BinaryOp, Builder, FloatBinaryOp, FloatComparison, FloatUnaryOp, Op};
use varloc_mir::ir::{Type, Value};

use super::intrinsic::library;
use super::{Lowering, Typed};
use crate::error::Result;
use crate::syntax::constant::comparison;
use crate::syntax::types::{Class, Ty};

impl Lowering<'_, '_> {
    /// The value of type `ty` that has what `lane` makes of each scalar of `a`.
    #[inline]
    pub(super) fn map(
        &mut self,
        ty: Ty,
        a: &Typed,
        mut lane: impl FnMut(&mut Builder, Value) -> Value,
    ) -> Typed {
        self.zip(ty, a, a, |b, value, _| lane(b, value))
    }

    #[inline]
    pub(super) fn zip(
        &mut self,
        ty: Ty,
        left: &Typed,
        right: &Typed,
        mut lane: impl FnMut(&mut Builder, Value, Value) -> Value,
    ) -> Typed {
        match (&left.scalars[..], &right.scalars[..]) {
            (&[x], &[y]) => Typed::scalar(ty, lane(&mut self.b, x, y)),
            (left, right) => {
                let pairs = left.iter().zip(right);
                Typed { ty, scalars: pairs.map(|(&x, &y)| lane(&mut self.b, x, y)).collect() }
            }
        }
    }

    /// The second operand, which has the type of the first.
    #[inline(always)]
    fn second(&mut self, first: &Typed) -> Result<Typed> {
        self.text.expect(b',')?;
        self.operand(first.ty)
    }

    pub(super) fn binary(&mut self, op: BinaryOp) -> Result<Typed> {
        self.skip_flags();
        let left = self.typed_of(Class::Integer)?;
        let right = self.second(&left)?;
        Ok(self.zip(left.ty, &left, &right, |b, x, y| b.binary(op, x, y)))
    }

    pub(super) fn float(&mut self, opcode: &[u8]) -> Result<Typed> {
        self.skip_flags();
        let left = self.typed_of(Class::Float)?;
        let op = match opcode {
            b"fadd" => FloatBinaryOp::Add,
            b"fsub" => FloatBinaryOp::Sub,
            b"fmul" => FloatBinaryOp::Mul,
            b"fdiv" => FloatBinaryOp::Div,
            b"frem" => {
                let right = self.second(&left)?;
                return Ok(self.zip(left.ty, &left, &right, library::remainder));
            }
            _ => {
                let negate = Op::FloatUnary { op: FloatUnaryOp::Neg };
                return Ok(self.map(left.ty, &left, |b, x| b.emit(negate, b.ty(x), &[x])));
            }
        };
        let (op, right) = (Op::FloatBinary { op }, self.second(&left)?);
        Ok(self.zip(left.ty, &left, &right, |b, x, y| b.emit(op, b.ty(x), &[x, y])))
    }

    pub(super) fn compare(&mut self) -> Result<Typed> {
        let relation = comparison(&mut self.text)?;
        let start = self.text.offset();
        let left = self.typed()?;
        if left.ty.class() != Some(Class::Pointer) {
            self.check_class(left.ty, Class::Integer, start)?;
        }
        let right = self.second(&left)?;
        let ty = left.ty.with_lane(Type::I1);
        Ok(self.zip(ty, &left, &right, |b, x, y| b.compare(relation, x, y)))
    }

    pub(super) fn float_compare(&mut self) -> Result<Typed> {
        // Either a relation, or what the result always is.
        let test = loop {
            let start = self.text;
            break match self.text.word() {
                b"oeq" => Ok(FloatComparison::Oeq),
                b"one" => Ok(FloatComparison::One),
                b"olt" => Ok(FloatComparison::Olt),
                b"ole" => Ok(FloatComparison::Ole),
                b"ogt" => Ok(FloatComparison::Ogt),
                b"oge" => Ok(FloatComparison::Oge),
                b"ord" => Ok(FloatComparison::Ordered),
                b"ueq" => Ok(FloatComparison::Ueq),
                b"une" => Ok(FloatComparison::Une),
                b"ult" => Ok(FloatComparison::Ult),
                b"ule" => Ok(FloatComparison::Ule),
                b"ugt" => Ok(FloatComparison::Ugt),
                b"uge" => Ok(FloatComparison::Uge),
                b"uno" => Ok(FloatComparison::Unordered),
                b"true" => Err(1),
                b"false" => Err(0),
                b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn"
                | b"reassoc" => continue,
                _ => return Err(start.expected("a comparison")),
            };
        };
        let left = self.typed_of(Class::Float)?;
        let right = self.second(&left)?;
        Ok(self.zip(left.ty.with_lane(Type::I1), &left, &right, |b, x, y| match test {
            Ok(relation) => b.emit(Op::FloatCompare { relation }, Type::I1, &[x, y]),
            Err(truth) => b.constant(Type::I1, truth),
        }))
    }

    pub(super) fn select(&mut self) -> Result<Typed> {
        self.skip_flags();
        let start = self.text.offset();
        let truths = self.typed()?;
        self.text.expect(b',')?;
        let left = self.typed()?;
        self.text.expect(b',')?;
        let right = self.typed_as(left.ty)?;
        if truths.ty != Type::I1.into() {
            self.types.check_same(truths.ty, left.ty.with_lane(Type::I1), start)?;
        }
        let mut lane = 0;
        Ok(self.zip(left.ty, &left, &right, |b, x, y| {
            let truth = *truths.scalars.get(lane).unwrap_or(&truths.scalars[0]);
            lane += 1;
            b.select(truth, x, y)
        }))
    }
}
