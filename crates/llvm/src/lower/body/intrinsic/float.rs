//! Floating-point intrinsics in terms of plain operations.
//!
//! They work on whole vectors too. A type that is passed in is then that of each lane.

use varloc_mir::generic::{
    BinaryOp, Builder, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Op,
};
use varloc_mir::ir::{Type, Value};

use super::integer::ones;
use crate::lower::body::cast::bits_of;

/// The constant with these bits.
fn from_bits(b: &mut Builder, ty: Type, bits: u128) -> Value {
    b.function.values.wide_constant(ty, &[bits as u64, (bits >> 64) as u64])
}

/// The bits of two to the power of `exponent`, or of infinity if that is too large.
fn power_bits(ty: Type, exponent: u32) -> u128 {
    let ty = ty.lane();
    let infinite = (1 << (ty.bits() - 1 - ty.fraction_bits())) - 1;
    (infinite / 2 + u128::from(exponent)).min(infinite) << ty.fraction_bits()
}

fn power_of_two(b: &mut Builder, ty: Type, exponent: u32) -> Value {
    from_bits(b, ty, power_bits(ty, exponent))
}

fn negated_power_of_two(b: &mut Builder, ty: Type, exponent: u32) -> Value {
    from_bits(b, ty, 1 << (ty.lane_bits() - 1) | power_bits(ty, exponent))
}

fn compare(b: &mut Builder, relation: FloatComparison, x: Value, y: Value) -> Value {
    b.emit(Op::FloatCompare { relation }, b.ty(x).with_lane(Type::I1), &[x, y])
}

/// Multiplying by one makes a signalling NaN quiet, and changes nothing else.
pub fn canonical(b: &mut Builder, x: Value) -> Value {
    let one = power_of_two(b, b.ty(x), 0);
    b.emit(Op::FloatBinary { op: FloatBinaryOp::Mul }, b.ty(x), &[x, one])
}

pub fn ignoring_nan(b: &mut Builder, op: FloatBinaryOp, x: Value, y: Value) -> Value {
    let [x_is_nan, y_is_nan] =
        [x, y].map(|value| compare(b, FloatComparison::Unordered, value, value));
    let chosen = match b.ty(x).lane() {
        // The operation would call a function that few C libraries have.
        Type::F128 => extreme(b, op, x, y),
        _ => b.emit(Op::FloatBinary { op }, b.ty(x), &[x, y]),
    };
    let chosen = b.select(x_is_nan, y, chosen);
    b.select(y_is_nan, x, chosen)
}

/// The lesser or greater of two numbers, where -0 is less than 0.
fn extreme(b: &mut Builder, op: FloatBinaryOp, x: Value, y: Value) -> Value {
    let (lower, upper) = if op == FloatBinaryOp::Minimum { (x, y) } else { (y, x) };
    let bits = bits_of(b, lower);
    let is_negative = b.compare_with(Comparison::Slt, bits, 0);
    let is_less = compare(b, FloatComparison::Olt, lower, upper);
    let is_at_most = compare(b, FloatComparison::Ole, lower, upper);
    let is_first = b.select(is_negative, is_at_most, is_less);
    b.select(is_first, x, y)
}

/// `x` as an integer of type `ty`, rounded as `op` rounds.
pub fn round_to_int(b: &mut Builder, op: FloatUnaryOp, ty: Type, x: Value) -> Value {
    let whole = b.emit(Op::FloatUnary { op }, b.ty(x), &[x]);
    b.emit(Op::FloatToInt { signed: true }, b.ty(x).with_lane(ty), &[whole])
}

/// `x` as the nearest integer of type `ty` towards zero; 0 for NaN.
pub fn saturating_to_int(b: &mut Builder, signed: bool, ty: Type, x: Value) -> Value {
    let (float, magnitude) = (b.ty(x), ty.lane_bits() - u32::from(signed));
    let ty = float.with_lane(ty);
    if b.has_legal_lanes(x) && ty.lane().is_legal_lane() {
        return b.emit(Op::SaturateToInt { signed }, ty, &[x]);
    }
    let mut result = b.emit(Op::FloatToInt { signed }, ty, &[x]);
    let mut replace = |b: &mut Builder, relation, bound, value| {
        let holds = compare(b, relation, x, bound);
        result = b.select(holds, value, result);
    };
    let (too_high, greatest) = (power_of_two(b, float, magnitude), ones(b, ty, 0, magnitude));
    replace(b, FloatComparison::Oge, too_high, greatest);
    let zero = b.constant(ty, 0);
    if signed {
        let too_low = negated_power_of_two(b, float, magnitude);
        let least = ones(b, ty, magnitude, ty.lane_bits());
        replace(b, FloatComparison::Ole, too_low, least);
        replace(b, FloatComparison::Unordered, x, zero);
    } else {
        let too_low = b.constant(float, 0);
        replace(b, FloatComparison::Ule, too_low, zero);
    }
    result
}

/// Whether an integer of type `ty` holds `x`, once that is rounded towards zero.
pub fn fits(b: &mut Builder, signed: bool, ty: Type, x: Value) -> Value {
    let (float, magnitude) = (b.ty(x), ty.lane_bits() - u32::from(signed));
    let whole = b.emit(Op::FloatUnary { op: FloatUnaryOp::Trunc }, float, &[x]);
    let least =
        if signed { negated_power_of_two(b, float, magnitude) } else { b.constant(float, 0) };
    let too_high = power_of_two(b, float, magnitude);
    let is_above = compare(b, FloatComparison::Oge, whole, least);
    let is_below = compare(b, FloatComparison::Olt, whole, too_high);
    b.binary(BinaryOp::And, is_above, is_below)
}

/// Whether `x` is in one of `classes`. From bit 0 these are the signalling and quiet NaNs, then
/// infinite, normal, subnormal and zero below zero, then the same four above it in reverse.
pub fn is_class(b: &mut Builder, x: Value, classes: u64) -> Value {
    let (float, bits) = (b.ty(x), bits_of(b, x));
    let (ty, sign) = (b.ty(bits), 1u128 << (float.lane_bits() - 1));
    let normal = 1u128 << float.lane().fraction_bits();
    let infinite = sign - normal;
    // Each class of either sign is a range of magnitudes, with a bit for each sign.
    let ranges = [
        (0, 1, 6, 5),
        (1, normal, 7, 4),
        (normal, infinite, 8, 3),
        (infinite, infinite + 1, 9, 2),
        (infinite + 1, infinite + normal / 2, 0, 0),
        (infinite + normal / 2, sign, 1, 1),
    ];
    let signs =
        ranges.map(|(_, _, above, below)| (classes >> above & 1 != 0, classes >> below & 1 != 0));
    let unsigned = from_bits(b, ty, sign - 1);
    let magnitude = b.binary(BinaryOp::And, bits, unsigned);
    let (mut result, mut next) = (b.constant(float.with_lane(Type::I1), 0), 0);
    for run in signs.chunk_by(|a, b| a == b) {
        let (start, end) = (ranges[next].0, ranges[next + run.len() - 1].1);
        next += run.len();
        let (tested, first) = match run[0] {
            (true, true) => (magnitude, start),
            (true, false) => (bits, start),
            (false, true) => (bits, start | sign),
            (false, false) => continue,
        };
        let (first, length) = (from_bits(b, ty, first), from_bits(b, ty, end - start));
        let distance = b.binary(BinaryOp::Sub, tested, first);
        let is_within = b.compare(Comparison::Ult, distance, length);
        result = b.binary(BinaryOp::Or, result, is_within);
    }
    result
}
