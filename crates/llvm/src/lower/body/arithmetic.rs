//! The instructions that compute each lane of their result from that lane of their operands.

use varloc_mir::generic::{Builder, FloatBinaryOp, FloatUnaryOp, Op};
use varloc_mir::ir::{Type, Value};

use super::intrinsic::library;
use super::{Lowering, Typed};
use crate::error::Result;
use crate::lower::operators::{binary_op, comparison, float_comparison};
use crate::model::{self, FloatOp, FloatPredicate, IntPredicate, Operand, Ty};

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

    /// Applies `lane` to the lanes of two operands.
    #[inline]
    fn zip_operands(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        lane: impl FnMut(&mut Builder, Value, Value) -> Value,
    ) -> Result<Typed> {
        let (left, right) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
        Ok(self.zip(ty, &left, &right, lane))
    }

    pub(super) fn binary(&mut self, op: model::BinaryOp, operands: &[Operand]) -> Result<Typed> {
        self.zip_operands(operands[0].ty, operands, |b, x, y| b.binary(binary_op(op), x, y))
    }

    pub(super) fn float(&mut self, op: FloatOp, operands: &[Operand]) -> Result<Typed> {
        let ty = operands[0].ty;
        let op = match op {
            FloatOp::Add => FloatBinaryOp::Add,
            FloatOp::Sub => FloatBinaryOp::Sub,
            FloatOp::Mul => FloatBinaryOp::Mul,
            FloatOp::Div => FloatBinaryOp::Div,
            FloatOp::Rem => return self.zip_operands(ty, operands, library::remainder),
        };
        self.zip_operands(ty, operands, |b, x, y| b.emit(Op::FloatBinary { op }, b.ty(x), &[x, y]))
    }

    pub(super) fn negate(&mut self, operand: &Operand) -> Result<Typed> {
        let (negate, value) = (Op::FloatUnary { op: FloatUnaryOp::Neg }, self.operand(operand)?);
        Ok(self.map(value.ty, &value, |b, x| b.emit(negate, b.ty(x), &[x])))
    }

    pub(super) fn compare(
        &mut self,
        predicate: IntPredicate,
        ty: Ty,
        operands: &[Operand],
    ) -> Result<Typed> {
        self.zip_operands(ty, operands, |b, x, y| b.compare(comparison(predicate), x, y))
    }

    pub(super) fn float_compare(
        &mut self,
        predicate: FloatPredicate,
        ty: Ty,
        operands: &[Operand],
    ) -> Result<Typed> {
        self.zip_operands(ty, operands, |b, x, y| match float_comparison(predicate) {
            Some(relation) => b.emit(Op::FloatCompare { relation }, Type::I1, &[x, y]),
            None => b.constant(Type::I1, (predicate == FloatPredicate::True).into()),
        })
    }

    pub(super) fn select(&mut self, operands: &[Operand]) -> Result<Typed> {
        let truths = self.operand(&operands[0])?;
        let mut lane = 0;
        self.zip_operands(operands[1].ty, &operands[1..], |b, x, y| {
            let truth = *truths.scalars.get(lane).unwrap_or(&truths.scalars[0]);
            lane += 1;
            b.select(truth, x, y)
        })
    }
}
