//! Arithmetic on `f16`, which neither target has: it is done on `f32`, which is wide enough that
//! rounding twice changes nothing. Conversions are spelt out, as libgcc has no routines for them.

use super::floats::{bias, constant, masked, power_of_two};
use crate::generic::{BinaryOp, Builder, Comparison, FloatBinaryOp, Inst, Op};
use crate::ir::{Type, Value};

const SIGN: u128 = 0x8000;
const MAGNITUDE: u128 = 0x7fff;
const INFINITY: u64 = 0x7c00;
const QUIET_NAN: u128 = 0x7e00;
const BIAS: i32 = 15;

/// What this makes may need expanding in its turn.
pub(super) fn expand(b: &mut Builder<'_>, inst: &Inst) -> Value {
    let (ty, x) = (b.ty(inst.result()), inst.arg(0));
    match inst.op {
        Op::FloatConvert if ty == Type::F16 => narrow(b, x),
        Op::FloatConvert if ty == Type::F32 => widen(b, x),
        Op::MultiplyAdd => {
            let [multiply, add] =
                [FloatBinaryOp::Mul, FloatBinaryOp::Add].map(|op| Op::FloatBinary { op });
            let product = promoted(b, multiply, ty, [x, inst.arg(1)].into_iter());
            promoted(b, add, ty, [product, inst.arg(2)].into_iter())
        }
        op => promoted(b, op, ty, inst.arg_values()),
    }
}

/// `op`, with `f32` in place of `f16`.
fn promoted(b: &mut Builder<'_>, op: Op, ty: Type, args: impl Iterator<Item = Value>) -> Value {
    let args: Vec<_> = args.map(|x| if b.ty(x) == Type::F16 { widen(b, x) } else { x }).collect();
    if ty != Type::F16 {
        return b.emit(op, ty, &args);
    }
    let wide = b.emit(op, Type::F32, &args);
    narrow(b, wide)
}

/// Moves each field to its place in an `f32`. A multiplication then corrects the bias, and
/// normalises a subnormal number.
fn widen(b: &mut Builder<'_>, x: Value) -> Value {
    let [magnitude, sign] = [MAGNITUDE, SIGN].map(|mask| {
        let field = masked(b, x, BinaryOp::And, mask);
        b.resize(field, Type::I32, false)
    });
    let shift = Type::F32.fraction_bits() - Type::F16.fraction_bits();
    let finite = b.binary_with(BinaryOp::Shl, magnitude, shift.into());
    let special = b.binary_with(BinaryOp::Or, finite, f32::INFINITY.to_bits().into());
    let is_finite = b.compare_with(Comparison::Ult, magnitude, INFINITY);
    let magnitude = b.select(is_finite, finite, special);
    let sign = b.binary_with(BinaryOp::Shl, sign, 16);
    let bits = b.binary(BinaryOp::Or, magnitude, sign);
    let scale = power_of_two(Type::F32, bias(Type::F32) - BIAS);
    let factors = [b.bitcast(bits, Type::F32), constant(b, Type::F32, scale)];
    b.emit(Op::FloatBinary { op: FloatBinaryOp::Mul }, Type::F32, &factors)
}

/// Rounds any wider float to the nearest `f16`, with ties to even.
fn narrow(b: &mut Builder<'_>, x: Value) -> Value {
    let (float, ty) = (b.ty(x), Type::int(b.ty(x).bits()));
    let dropped = float.fraction_bits() - Type::F16.fraction_bits();
    let with = |b: &mut Builder<'_>, op, value, bits: u128| {
        let other = constant(b, ty, bits);
        b.binary(op, value, other)
    };
    let bits = b.bitcast(x, ty);
    let magnitude = with(b, BinaryOp::And, bits, (1 << (ty.bits() - 1)) - 1);
    let kept = with(b, BinaryOp::LShr, magnitude, dropped.into());

    // A carry out of the fraction raises the exponent, as far as infinity.
    let is_odd = with(b, BinaryOp::And, kept, 1);
    let nudged = b.binary(BinaryOp::Add, magnitude, is_odd);
    let under_half = (1 << (dropped - 1)) - 1;
    let rebiased = with(b, BinaryOp::Sub, nudged, power_of_two(float, -BIAS) - under_half);
    let normal = with(b, BinaryOp::LShr, rebiased, dropped.into());

    // The last bit of this number is worth the least `f16`, so adding it does the rounding.
    let anchor = power_of_two(float, dropped as i32 + 1 - BIAS);
    let terms = [b.bitcast(magnitude, float), constant(b, float, anchor)];
    let sum = b.emit(Op::FloatBinary { op: FloatBinaryOp::Add }, float, &terms);
    let sum = b.bitcast(sum, ty);
    let subnormal = with(b, BinaryOp::Sub, sum, anchor);

    let payload = with(b, BinaryOp::And, kept, MAGNITUDE);
    let nan = with(b, BinaryOp::Or, payload, QUIET_NAN);
    let mut result = subnormal;
    for (start, value) in [
        (power_of_two(float, 1 - BIAS), normal),
        (power_of_two(float, BIAS + 1), b.constant(ty, INFINITY)),
        (power_of_two(float, bias(float) + 1) + 1, nan),
    ] {
        let start = constant(b, ty, start);
        let is_reached = b.compare(Comparison::Uge, magnitude, start);
        result = b.select(is_reached, value, result);
    }
    let top = with(b, BinaryOp::LShr, bits, (ty.bits() - 16).into());
    let sign = with(b, BinaryOp::And, top, SIGN);
    let result = b.binary(BinaryOp::Or, result, sign);
    let result = b.resize(result, Type::I16, false);
    b.bitcast(result, Type::F16)
}
