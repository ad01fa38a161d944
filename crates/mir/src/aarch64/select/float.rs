//! Floating-point arithmetic and conversions.

use super::Selector;
use crate::aarch64::isa::{
    Access, ConvertOp, FloatBinaryOp, FloatUnaryOp, Op, Precision, Shift, Size,
};
use crate::generic::{self, Inst};
use crate::ir::{Operand, Type, Value};
use crate::machine::Class;

impl Selector<'_> {
    fn precision(&self, value: Value) -> Precision {
        Precision::of(self.ty(value))
    }

    pub(super) fn float_binary(&mut self, op: generic::FloatBinaryOp, inst: &Inst) {
        let op = match op {
            generic::FloatBinaryOp::Add => FloatBinaryOp::Add,
            generic::FloatBinaryOp::Sub => FloatBinaryOp::Sub,
            generic::FloatBinaryOp::Mul => FloatBinaryOp::Mul,
            generic::FloatBinaryOp::Div => FloatBinaryOp::Div,
            generic::FloatBinaryOp::Minimum => FloatBinaryOp::Min,
            generic::FloatBinaryOp::Maximum => FloatBinaryOp::Max,
            generic::FloatBinaryOp::CopySign => return self.copy_sign(inst),
        };
        self.direct(Op::FloatBinary { op, precision: self.precision(inst.result()) }, inst);
    }

    fn copy_sign(&mut self, inst: &Inst) {
        let (ty, size) = (self.ty(inst.result()), self.size(inst.result()));
        let mut shifted = |value, shift, amount| {
            let bits = self.in_bank(value, false);
            self.compute(size.ty(), Op::shift(size, shift, amount), &[bits])
        };
        let magnitude = shifted(inst.arg(0), Shift::Left, 1);
        let sign = shifted(inst.arg(1), Shift::Right, size.bits() as u8 - 1);
        let joined = self.compute(size.ty(), Op::Extract { size, start: 1 }, &[sign, magnitude]);
        self.define(inst.result(), move_to(ty), &[joined]);
    }

    pub(super) fn float_unary(&mut self, op: generic::FloatUnaryOp, inst: &Inst) {
        let op = match op {
            generic::FloatUnaryOp::Neg => FloatUnaryOp::Neg,
            generic::FloatUnaryOp::Abs => FloatUnaryOp::Abs,
            generic::FloatUnaryOp::Sqrt => FloatUnaryOp::Sqrt,
            generic::FloatUnaryOp::Ceil => FloatUnaryOp::Ceil,
            generic::FloatUnaryOp::Floor => FloatUnaryOp::Floor,
            generic::FloatUnaryOp::Trunc => FloatUnaryOp::Trunc,
            generic::FloatUnaryOp::Nearest => FloatUnaryOp::Nearest,
            generic::FloatUnaryOp::Round => FloatUnaryOp::Round,
            generic::FloatUnaryOp::RoundExactly => FloatUnaryOp::RoundExactly,
            generic::FloatUnaryOp::RoundQuietly => FloatUnaryOp::RoundQuietly,
        };
        self.direct(Op::FloatUnary { op, precision: self.precision(inst.result()) }, inst);
    }

    pub(super) fn float_multiply_add(&mut self, inst: &Inst) {
        self.direct(Op::FloatMultiplyAdd { precision: self.precision(inst.result()) }, inst);
    }

    pub(super) fn float_convert(&mut self, inst: &Inst) {
        let precision = self.precision(inst.arg(0));
        self.direct(Op::FloatUnary { op: FloatUnaryOp::Convert, precision }, inst);
    }

    pub(super) fn float_to_int(&mut self, signed: bool, inst: &Inst) {
        let op = if signed { ConvertOp::ToSigned } else { ConvertOp::ToUnsigned };
        let (size, precision) = (self.size(inst.result()), self.precision(inst.arg(0)));
        self.direct(Op::Convert { op, size, precision }, inst);
    }

    pub(super) fn int_to_float(&mut self, signed: bool, inst: &Inst) {
        let op = if signed { ConvertOp::FromSigned } else { ConvertOp::FromUnsigned };
        let (size, precision) = (self.size(inst.arg(0)), self.precision(inst.result()));
        self.direct(Op::Convert { op, size, precision }, inst);
    }

    /// The allocator removes the copy. Until then it hides `value`'s definition from `result`'s users.
    pub(super) fn pin(&mut self, result: Value, value: Value) {
        let value = self.register(value);
        self.perform(Op::Keep, &[value]);
        self.define(result, Op::Copy { access: Access::of(self.ty(result)) }, &[value]);
    }

    pub(super) fn signal_nan(&mut self, inst: &Inst) {
        self.direct(Op::FloatSignal { precision: self.precision(inst.arg(0)) }, inst);
    }

    pub(super) fn bitcast(&mut self, result: Value, a: Value) {
        let a = self.register(a);
        self.define(result, move_to(self.ty(result)), &[a]);
    }

    /// The bits of `value` in a floating-point register, or in an integer one.
    pub(super) fn in_bank(&mut self, value: Value, is_float: bool) -> Operand {
        let (ty, register) = (self.ty(value), self.own_register(value));
        if (Class::of(ty) == Class::Float) == is_float {
            return register;
        }
        let other = counterpart(ty);
        self.compute(other, move_to(other), &[register])
    }
}

/// The type of the same size in the other kind of register.
pub fn counterpart(ty: Type) -> Type {
    match (Class::of(ty), Size::of(ty)) {
        (Class::Float, size) => size.ty(),
        (Class::Integer, Size::W) => Type::F32,
        (Class::Integer, Size::X) => Type::F64,
    }
}

/// Moves bits to a `ty` from its counterpart.
fn move_to(ty: Type) -> Op {
    let op = match Class::of(ty) {
        Class::Float => ConvertOp::FromBits,
        Class::Integer => ConvertOp::ToBits,
    };
    Op::Convert { op, size: Size::of(ty), precision: Precision::of(ty) }
}
