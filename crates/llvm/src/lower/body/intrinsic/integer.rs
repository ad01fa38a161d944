//! Integer intrinsics in terms of plain operations, at the IR's own width.
//!
//! They work on whole vectors too. A type that is passed in is then that of each lane.

use varloc_mir::generic::BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, URem, Xor};
use varloc_mir::generic::Comparison::{Ne, Sgt, Slt, Ugt, Ult};
use varloc_mir::generic::{BinaryOp, Builder, LanesOp, Op};
use varloc_mir::ir::{Type, Value};

/// The constant of type `ty` that has ones from bit `start` up to, but not at, bit `end`.
pub fn ones(b: &mut Builder, ty: Type, start: u32, end: u32) -> Value {
    let below = |bit: u32, limb: u32| !u64::MAX.unbounded_shl(bit.saturating_sub(limb * 64));
    let limbs: Vec<u64> = (0..ty.lane_bits().div_ceil(64))
        .map(|limb| below(end, limb) & !below(start, limb))
        .collect();
    b.function.values.wide_constant(ty, &limbs)
}

/// All ones if `x` is negative, and otherwise zero.
fn sign_mask(b: &mut Builder, x: Value) -> Value {
    b.binary_with(AShr, x, (b.ty(x).lane_bits() - 1).into())
}

pub fn absolute(b: &mut Builder, x: Value) -> Value {
    if b.has_legal_lanes(x) {
        return b.emit(Op::Absolute, b.ty(x), &[x]);
    }
    let mask = sign_mask(b, x);
    let flipped = b.binary(Xor, x, mask);
    b.binary(Sub, flipped, mask)
}

/// -1, 0 or 1, as a `ty`.
pub fn three_way(b: &mut Builder, signed: bool, ty: Type, x: Value, y: Value) -> Value {
    let ty = b.ty(x).with_lane(ty);
    let [above, below] = if signed { [Sgt, Slt] } else { [Ugt, Ult] }.map(|relation| {
        let holds = b.compare(relation, x, y);
        b.resize(holds, ty, false)
    });
    b.binary(Sub, above, below)
}

/// The wrapped sum, difference, product or left shift, and whether it differs from the true one.
pub fn with_overflow(
    b: &mut Builder,
    op: BinaryOp,
    signed: bool,
    x: Value,
    y: Value,
) -> (Value, Value) {
    if op == Mul {
        return multiply(b, signed, x, y);
    }
    let result = b.binary(op, x, y);
    let overflows = match (op, signed) {
        (Shl, _) => {
            let restored = b.binary(if signed { AShr } else { LShr }, result, y);
            b.compare(Ne, restored, x)
        }
        (Add, false) => b.compare(Ult, result, x),
        (_, false) => b.compare(Ult, x, y),
        // The result moves away from `x` in the direction that the sign of `y` says, or it wrapped.
        (_, true) => {
            let is_negative = b.compare_with(Slt, y, 0);
            let has_turned = b.compare(if op == Add { Slt } else { Sgt }, result, x);
            b.binary(Xor, is_negative, has_turned)
        }
    };
    (result, overflows)
}

fn multiply(b: &mut Builder, signed: bool, x: Value, y: Value) -> (Value, Value) {
    let ty = b.ty(x);
    if ty.lane() == Type::I64 {
        let (low, high) = (b.binary(Mul, x, y), b.emit(Op::MultiplyHigh { signed }, ty, &[x, y]));
        let expected = if signed { sign_mask(b, low) } else { b.constant(ty, 0) };
        return (low, b.compare(Ne, high, expected));
    }
    let wide = ty.with_lane(Type::int((2 * ty.lane_bits()).next_multiple_of(32)));
    let (x, y) = (b.resize(x, wide, signed), b.resize(y, wide, signed));
    let product = b.binary(Mul, x, y);
    let low = b.resize(product, ty, false);
    let restored = b.resize(low, wide, signed);
    (low, b.compare(Ne, restored, product))
}

pub fn saturating(b: &mut Builder, op: BinaryOp, signed: bool, x: Value, y: Value) -> Value {
    if op != Shl && b.has_legal_lanes(x) {
        let op = match (op, signed) {
            (Add, true) => LanesOp::SignedSaturatingAdd,
            (Add, false) => LanesOp::UnsignedSaturatingAdd,
            (_, true) => LanesOp::SignedSaturatingSub,
            (_, false) => LanesOp::UnsignedSaturatingSub,
        };
        return b.emit(Op::Lanes { op }, b.ty(x), &[x, y]);
    }
    let (ty, (result, overflows)) = (b.ty(x), with_overflow(b, op, signed, x, y));
    let limit = match (signed, op) {
        // Each of these can only overflow on the side of zero that `x` is on.
        (true, _) => {
            let (mask, greatest) = (sign_mask(b, x), ones(b, ty, 0, ty.lane_bits() - 1));
            b.binary(Xor, mask, greatest)
        }
        (false, Sub) => b.constant(ty, 0),
        (false, _) => b.all_ones(ty),
    };
    b.select(overflows, limit, result)
}

/// Shifts `high` and `low` as one number, and gives the half that the bits move into.
pub fn funnel_shift(
    b: &mut Builder,
    is_left: bool,
    high: Value,
    low: Value,
    count: Value,
) -> Value {
    if b.function.values.lanes(count).is_some() {
        // A constant count makes shorter code, even if it is not the same in every lane.
        let one =
            |b: &mut Builder, args: &[Value]| funnel_shift(b, is_left, args[0], args[1], args[2]);
        return b.lane_by_lane(&[high, low, count], one);
    }
    let (ty, bits) = (b.ty(high), u64::from(b.ty(high).lane_bits()));
    let constant = b.as_constant(count).map(|count| count % bits);
    if constant == Some(0) || bits == 1 {
        return if is_left { high } else { low };
    }
    if let Some(count) = constant {
        let left = if is_left { count } else { bits - count };
        if high == low {
            let left = b.constant(ty, left);
            return b.emit(Op::RotateLeft, ty, &[high, left]);
        }
        let (high, low) = (b.binary_with(Shl, high, left), b.binary_with(LShr, low, bits - left));
        return b.binary(Or, high, low);
    }
    if high == low && (is_left || bits.is_power_of_two()) {
        let zero = b.constant(ty, 0);
        let left = if is_left { count } else { b.binary(Sub, zero, count) };
        return b.emit(Op::RotateLeft, ty, &[high, left]);
    }
    let last = b.constant(ty, bits - 1);
    let count = if bits.is_power_of_two() {
        b.binary(And, count, last)
    } else {
        b.binary_with(URem, count, bits)
    };
    // The other half moves in two steps, since one of the whole width would give any value.
    let rest = b.binary(Sub, last, count);
    let (towards, away, kept, other) =
        if is_left { (Shl, LShr, high, low) } else { (LShr, Shl, low, high) };
    let (kept, other) = (b.binary(towards, kept, count), b.binary_with(away, other, 1));
    let other = b.binary(away, other, rest);
    b.binary(Or, kept, other)
}

/// How many lanes of `vector` are zero before one is not, as a `ty`.
pub fn leading_zero_lanes(b: &mut Builder, ty: Type, vector: Value) -> Value {
    let lanes = b.lanes(vector);
    let mut count = b.constant(ty, lanes.len() as u64);
    for (index, &lane) in lanes.iter().enumerate().rev() {
        let (is_set, index) = (b.compare_with(Ugt, lane, 0), b.constant(ty, index as u64));
        count = b.select(is_set, index, count);
    }
    count
}
