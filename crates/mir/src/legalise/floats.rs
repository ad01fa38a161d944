//! Floats as bits, for the types that have no instructions.

use crate::generic::{BinaryOp, Builder, FloatBinaryOp, FloatUnaryOp, Inst, Op};
use crate::ir::{Type, Value};

/// The result of `inst`, if all that it does is change a sign.
pub(super) fn change_sign(b: &mut Builder<'_>, inst: &Inst) -> Option<Value> {
    let (ty, x) = (b.ty(inst.result()), inst.arg(0));
    let sign = ty.is_float().then(|| 1 << (ty.bits() - 1))?;
    let bits = match inst.op {
        Op::FloatUnary { op: FloatUnaryOp::Neg } => masked(b, x, BinaryOp::Xor, sign),
        Op::FloatUnary { op: FloatUnaryOp::Abs } => masked(b, x, BinaryOp::And, sign - 1),
        Op::FloatBinary { op: FloatBinaryOp::CopySign } => {
            let magnitude = masked(b, x, BinaryOp::And, sign - 1);
            let sign = masked(b, inst.arg(1), BinaryOp::And, sign);
            b.binary(BinaryOp::Or, magnitude, sign)
        }
        _ => return None,
    };
    Some(b.bitcast(bits, ty))
}

/// The bits of `x`, combined with a mask.
pub(super) fn masked(b: &mut Builder<'_>, x: Value, op: BinaryOp, mask: u128) -> Value {
    let ty = Type::int(b.ty(x).bits());
    let (bits, mask) = (b.bitcast(x, ty), constant(b, ty, mask));
    b.binary(op, bits, mask)
}

pub(super) fn constant(b: &mut Builder<'_>, ty: Type, bits: u128) -> Value {
    b.function.values.wide_constant(ty, &[bits as u64, (bits >> 64) as u64])
}

pub(super) fn exponent_bits(float: Type) -> u32 {
    float.bits() - 1 - float.fraction_bits()
}

/// What the exponent's field holds for the number one.
pub(super) fn bias(float: Type) -> i32 {
    (1 << (exponent_bits(float) - 1)) - 1
}

/// The bits of a power of two.
pub(super) fn power_of_two(float: Type, exponent: i32) -> u128 {
    ((bias(float) + exponent) as u128) << float.fraction_bits()
}
