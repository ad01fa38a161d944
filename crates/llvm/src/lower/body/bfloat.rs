//! `bfloat`, which is the upper half of a `float`.
//!
//! MIR keeps its bits in an `f16`, since both are stored and passed alike. Each operation widens its
//! operands to `f32`, and rounds its result. All of this works on whole vectors too.

use varloc_mir::generic::{BinaryOp, Builder, FloatComparison, FloatUnaryOp, Op};
use varloc_mir::ir::{Type, Value};

use super::cast::bits_of;
use crate::model::{Scalar, Ty};

/// The bit that makes a NaN quiet.
const QUIET: u64 = 0x40;

pub fn is_in(ty: Ty) -> bool {
    ty.lane() == Some(Scalar::Bfloat)
}

/// The type that operations on a `ty` are done in.
pub fn working_type(ty: Ty) -> Ty {
    if is_in(ty) { ty.with_lane(Scalar::Float) } else { ty }
}

/// A value of type `ty`, in its [working type](working_type).
#[inline]
pub fn unpacked(b: &mut Builder, x: Value, ty: Ty) -> Value {
    if !is_in(ty) {
        return x;
    }
    let (shape, bits) = (b.ty(x), bits_of(b, x));
    let bits = b.resize(bits, shape.with_lane(Type::I32), false);
    let bits = b.binary_with(BinaryOp::Shl, bits, 16);
    b.bitcast(bits, shape.with_lane(Type::F32))
}

/// The result of an operation, as the `ty` that it is meant to be.
#[inline]
pub fn packed(b: &mut Builder, x: Value, ty: Ty) -> Value {
    if is_in(ty) { round(b, x) } else { x }
}

/// Rounds any wider float to the nearest, with ties to even.
pub fn round(b: &mut Builder, x: Value) -> Value {
    let x = if b.ty(x).lane() == Type::F32 { x } else { round_to_odd(b, x) };
    let (shape, bits) = (b.ty(x), bits_of(b, x));
    let kept = b.binary_with(BinaryOp::LShr, bits, 16);
    let is_odd = b.binary_with(BinaryOp::And, kept, 1);
    let nudge = b.binary_with(BinaryOp::Add, is_odd, 0x7fff);
    let nudged = b.binary(BinaryOp::Add, bits, nudge);
    let rounded = b.binary_with(BinaryOp::LShr, nudged, 16);
    let nan = b.binary_with(BinaryOp::Or, kept, QUIET);
    let is_nan = compare(b, FloatComparison::Unordered, x, x);
    let bits = b.select(is_nan, nan, rounded);
    let bits = b.resize(bits, shape.with_lane(Type::I16), false);
    b.bitcast(bits, shape.with_lane(Type::F16))
}

/// The `f32` next to `x` whose last bit is set, unless one equals `x`. Rounding that again gives
/// what rounding `x` itself would.
fn round_to_odd(b: &mut Builder, x: Value) -> Value {
    let wide = b.ty(x);
    let near = b.emit(Op::FloatConvert, wide.with_lane(Type::F32), &[x]);
    let back = b.emit(Op::FloatConvert, wide, &[near]);
    let [x, back] =
        [x, back].map(|it| b.emit(Op::FloatUnary { op: FloatUnaryOp::Abs }, wide, &[it]));
    let bits = bits_of(b, near);
    let [has_grown, is_inexact] = [FloatComparison::Ogt, FloatComparison::One].map(|relation| {
        let holds = compare(b, relation, back, x);
        b.resize(holds, b.ty(bits), false)
    });
    let truncated = b.binary(BinaryOp::Sub, bits, has_grown);
    let odd = b.binary(BinaryOp::Or, truncated, is_inexact);
    b.bitcast(odd, b.ty(near))
}

fn compare(b: &mut Builder, relation: FloatComparison, x: Value, y: Value) -> Value {
    b.emit(Op::FloatCompare { relation }, b.ty(x).with_lane(Type::I1), &[x, y])
}
