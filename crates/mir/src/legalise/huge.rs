//! Division and conversion of integers wider than 128 bits, for which no routines exist.

use super::{floats, operations, quad};
use crate::generic::{BinaryOp, BitsOp, Builder, Comparison, FloatBinaryOp, Op};
use crate::ir::{Edge, Type, Value};

pub(super) fn divide(b: &mut Builder<'_>, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
    let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let (dividend, dividend_is_negative) = magnitude(b, dividend, signed);
    let (divisor, divisor_is_negative) = magnitude(b, divisor, signed);
    let (quotient, remainder) = long_division(b, dividend, divisor);
    if matches!(op, BinaryOp::SRem | BinaryOp::URem) {
        return negate_if(b, dividend_is_negative, remainder);
    }
    let signs_differ = b.binary(BinaryOp::Xor, dividend_is_negative, divisor_is_negative);
    negate_if(b, signs_differ, quotient)
}

/// `a % divisor`, unsigned, at any width.
pub(super) fn remainder_by_small(b: &mut Builder<'_>, a: Value, divisor: u32) -> Value {
    let divisor = b.constant(b.ty(a), divisor.into());
    long_division(b, a, divisor).1
}

/// The unsigned quotient and remainder, by a loop that finds one bit each time round.
fn long_division(b: &mut Builder<'_>, dividend: Value, divisor: Value) -> (Value, Value) {
    let ty = b.ty(dividend);
    let params =
        |b: &Builder<'_>| -> Vec<_> { b.function.blocks[b.block].param_values().collect() };
    let step = b.append_block(&[ty, ty, Type::I32]);
    let done = b.split_off();
    let start = [dividend, b.constant(ty, 0), b.constant(Type::I32, ty.bits().into())];
    b.terminate(Op::Jump, &[], [Edge { target: step, args: start[..].into() }]);

    // The dividend leaves `quotient` at the top as the quotient's bits enter at the bottom.
    b.block = step;
    let [quotient, remainder, count] = params(b)[..] else { unreachable!() };
    let overflows = b.compare_with(Comparison::Slt, remainder, 0);
    let next_bit = b.binary_with(BinaryOp::LShr, quotient, u64::from(ty.bits() - 1));
    let remainder = b.binary_with(BinaryOp::Shl, remainder, 1);
    let remainder = b.binary(BinaryOp::Or, remainder, next_bit);
    let is_enough = b.compare(Comparison::Uge, remainder, divisor);
    let fits = b.binary(BinaryOp::Or, overflows, is_enough);
    let reduced = b.binary(BinaryOp::Sub, remainder, divisor);
    let remainder = b.select(fits, reduced, remainder);
    let quotient = b.binary_with(BinaryOp::Shl, quotient, 1);
    let digit = b.resize(fits, ty, false);
    let quotient = b.binary(BinaryOp::Or, quotient, digit);
    let count = b.binary_with(BinaryOp::Sub, count, 1);
    let goes_on = b.compare_with(Comparison::Ne, count, 0);
    let again = Edge { target: step, args: [quotient, remainder, count][..].into() };
    b.terminate(Op::Branch, &[goes_on], [again, done.into()]);

    b.block = done;
    (quotient, remainder)
}

/// Shifts the significand into place.
pub(super) fn from_float(b: &mut Builder<'_>, a: Value, ty: Type, signed: bool) -> Value {
    let (exponent_bits, fraction_bits) = (floats::exponent_bits(b.ty(a)), b.ty(a).fraction_bits());
    let bias = floats::bias(b.ty(a)) as u64;
    let bits = b.bitcast(a, Type::int(b.ty(a).bits()));
    let is_negative = b.compare_with(Comparison::Slt, bits, 0);
    let exponent = b.binary_with(BinaryOp::LShr, bits, fraction_bits.into());
    let exponent = b.resize(exponent, Type::int(exponent_bits), false);
    let is_below_one = b.compare_with(Comparison::Ult, exponent, bias);

    // With its hidden bit restored at the very top, the significand only ever shifts right.
    let fraction = b.resize(bits, ty, false);
    let fraction = b.binary_with(BinaryOp::Shl, fraction, (ty.bits() - 1 - fraction_bits).into());
    let one = b.constant(ty, 1);
    let hidden = b.binary_with(BinaryOp::Shl, one, (ty.bits() - 1).into());
    let significand = b.binary(BinaryOp::Or, fraction, hidden);
    let largest = b.constant(ty, bias + u64::from(ty.bits() - 1));
    let exponent = b.resize(exponent, ty, false);
    let distance = b.binary(BinaryOp::Sub, largest, exponent);
    let whole = b.binary(BinaryOp::LShr, significand, distance);
    let zero = b.constant(ty, 0);
    let whole = b.select(is_below_one, zero, whole);
    if signed { negate_if(b, is_negative, whole) } else { whole }
}

/// Converts the top 127 bits, with one more that says if any were dropped, and scales the result.
pub(super) fn to_float(b: &mut Builder<'_>, a: Value, ty: Type, signed: bool) -> Value {
    let (a, is_negative) = magnitude(b, a, signed);
    let wide = b.ty(a);
    let zeros = b.emit(Op::Bits { op: BitsOp::LeadingZeros }, wide, &[a]);
    let (excess, zero) = (b.constant(wide, (wide.bits() - 127).into()), b.constant(wide, 0));
    let is_small = b.compare(Comparison::Uge, zeros, excess);
    let scale = b.binary(BinaryOp::Sub, excess, zeros);
    let scale = b.select(is_small, zero, scale);
    let top = b.binary(BinaryOp::LShr, a, scale);
    let restored = b.binary(BinaryOp::Shl, top, scale);
    let is_inexact = b.compare(Comparison::Ne, restored, a);
    let [top, sticky] = [top, is_inexact].map(|part| b.resize(part, Type::I128, false));
    let top = b.binary(BinaryOp::Or, top, sticky);
    let top = negate_if(b, is_negative, top);
    let rounded = operations::int_to_float(b, top, ty, true);

    // Two to the power of `scale`, or infinity where the exponent cannot hold that.
    let scale = b.resize(scale, Type::int(ty.bits()), false);
    let exponent = b.binary_with(BinaryOp::Add, scale, floats::bias(ty) as u64);
    let infinite = b.constant(b.ty(scale), (1 << floats::exponent_bits(ty)) - 1);
    let overflows = b.compare(Comparison::Ugt, exponent, infinite);
    let exponent = b.select(overflows, infinite, exponent);
    let factor = b.binary_with(BinaryOp::Shl, exponent, ty.fraction_bits().into());
    let factor = b.bitcast(factor, ty);
    match ty {
        Type::F128 => quad::binary(b, FloatBinaryOp::Mul, rounded, factor),
        _ => b.emit(Op::FloatBinary { op: FloatBinaryOp::Mul }, ty, &[rounded, factor]),
    }
}

/// The absolute value of `a`, and whether it was negative.
fn magnitude(b: &mut Builder<'_>, a: Value, signed: bool) -> (Value, Value) {
    let is_negative =
        if signed { b.compare_with(Comparison::Slt, a, 0) } else { b.constant(Type::I1, 0) };
    (negate_if(b, is_negative, a), is_negative)
}

fn negate_if(b: &mut Builder<'_>, truth: Value, a: Value) -> Value {
    let zero = b.constant(b.ty(a), 0);
    let negated = b.binary(BinaryOp::Sub, zero, a);
    b.select(truth, negated, a)
}
