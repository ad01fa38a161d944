//! The instructions that compute each lane of their result from that lane of their operands.

use varloc_mir::generic::{Builder, FloatBinaryOp, FloatUnaryOp, Op};
use varloc_mir::ir::{Type, Value};

use super::intrinsic::library;
use super::{Lowering, Typed, bfloat};
use crate::error::Result;
use crate::lower::operators::{binary_op, comparison, float_comparison};
use crate::model::{self, FloatOp, FloatPredicate, IntPredicate, Operand, Ty};

impl Lowering<'_, '_> {
    /// The result of type `ty` that `compute` makes from two operands.
    #[inline]
    fn zip_operands(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        compute: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Result<Typed> {
        let (left, right) = (self.scalar(&operands[0])?, self.scalar(&operands[1])?);
        let b = &mut self.b;
        let [left, right] = [left, right].map(|it| bfloat::unpacked(b, it, operands[0].ty));
        let result = compute(b, left, right);
        Ok(Typed::single(ty, bfloat::packed(b, result, ty)))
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
        let (negate, value) = (Op::FloatUnary { op: FloatUnaryOp::Neg }, self.scalar(operand)?);
        Ok(Typed::single(operand.ty, self.b.emit(negate, self.b.ty(value), &[value])))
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
        self.zip_operands(ty, operands, |b, x, y| compare_floats(b, predicate, x, y))
    }

    pub(super) fn select(&mut self, operands: &[Operand]) -> Result<Typed> {
        let truth = self.scalar(&operands[0])?;
        let (mut chosen, other) = (self.operand(&operands[1])?, self.operand(&operands[2])?);
        for (member, &other) in chosen.members.iter_mut().zip(&other.members) {
            *member = self.b.select(truth, *member, other);
        }
        Ok(chosen)
    }
}

pub fn compare_floats(b: &mut Builder, predicate: FloatPredicate, x: Value, y: Value) -> Value {
    let truth = b.ty(x).with_lane(Type::I1);
    match float_comparison(predicate) {
        Some(relation) => b.emit(Op::FloatCompare { relation }, truth, &[x, y]),
        None => b.constant(truth, (predicate == FloatPredicate::True).into()),
    }
}
