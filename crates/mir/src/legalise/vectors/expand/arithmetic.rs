//! Arithmetic that a target lacks, from simpler arithmetic.

use crate::generic::BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
use crate::generic::{BitsOp, Builder, Comparison, FloatBinaryOp, Inst, LanesOp, Op};
use crate::ir::{Type, Value};
use crate::legalise::vectors::unit::Unit;

const COUNT_ONES: Op = Op::Bits { op: BitsOp::CountOnes };
const REVERSE: Op = Op::Bits { op: BitsOp::Reverse };

pub fn expand(b: &mut Builder<'_>, unit: Unit<'_>, inst: &Inst) -> Option<Value> {
    let (x, ty) = (inst.arg(0), b.ty(inst.arg(0)));
    // No scalar has these two.
    match inst.op {
        Op::Lanes { op } => return Some(clamped(b, op, x, inst.arg(1))),
        Op::Absolute => {
            let sign = sign_mask(b, x);
            let flipped = b.binary(Xor, x, sign);
            return Some(b.binary(Sub, flipped, sign));
        }
        _ => unit.part(ty).filter(|_| ty.lane() != Type::I1)?,
    };
    let (bits, sign) = (ty.lane_bits(), 1 << (ty.lane_bits() - 1));
    let has_on_bytes = |op| unit.has_lanewise(op, Type::I8.filling(128));
    let float = |op| Op::FloatBinary { op };
    Some(match inst.op {
        Op::Advance => b.binary(Add, x, inst.arg(1)),
        Op::RotateLeft => rotate_left(b, x, inst.arg(1)),
        Op::Binary { op: Mul } if bits == 8 => {
            let wide = ty.with_lane(Type::I16);
            let [x, y] = [x, inst.arg(1)].map(|factor| b.resize(factor, wide, false));
            let product = b.binary(Mul, x, y);
            b.resize(product, ty, false)
        }
        Op::Bits { op: BitsOp::SwapBytes } => move_bytes(b, x, |at, size| size - 1 - at)?,
        REVERSE if bits > 8 && has_on_bytes(REVERSE) => {
            let swapped = move_bytes(b, x, |at, size| size - 1 - at)?;
            on_bytes(b, swapped, REVERSE)?
        }
        COUNT_ONES if bits > 8 && has_on_bytes(COUNT_ONES) => {
            // The counts of a lane's bytes add up in its highest byte.
            let mut counts = on_bytes(b, x, COUNT_ONES)?;
            for distance in [8, 16, 32].into_iter().filter(|&distance| distance < bits) {
                let moved = b.binary_with(Shl, counts, distance.into());
                counts = b.binary(Add, counts, moved);
            }
            b.binary_with(LShr, counts, (bits - 8).into())
        }
        Op::Bits { op: BitsOp::TrailingZeros } if has_on_bytes(COUNT_ONES) => {
            let (below, zeros) = (b.binary_with(Sub, x, 1), b.not(x));
            let trailing = b.binary(And, below, zeros);
            b.emit(COUNT_ONES, ty, &[trailing])
        }
        Op::MultiplyAdd if unit.has_lanewise(float(FloatBinaryOp::Mul), ty) => {
            let product = b.emit(float(FloatBinaryOp::Mul), ty, &[x, inst.arg(1)]);
            b.emit(float(FloatBinaryOp::Add), ty, &[product, inst.arg(2)])
        }
        Op::FloatBinary { op: FloatBinaryOp::CopySign } => {
            let [magnitude, sign] = [(x, !sign), (inst.arg(1), sign)].map(|(value, mask)| {
                let bits = b.bitcast(value, ty.as_integers());
                b.binary_with(And, bits, mask)
            });
            let bits = b.binary(Or, magnitude, sign);
            b.bitcast(bits, ty)
        }
        _ => return None,
    })
}

/// All ones in the lanes that are negative, and zero in the others.
fn sign_mask(b: &mut Builder<'_>, x: Value) -> Value {
    b.binary_with(AShr, x, (b.ty(x).lane_bits() - 1).into())
}

fn clamped(b: &mut Builder<'_>, op: LanesOp, x: Value, y: Value) -> Value {
    let first_if = |b: &mut Builder<'_>, relation| {
        let is_first = b.compare(relation, x, y);
        b.select(is_first, x, y)
    };
    match op {
        LanesOp::SignedMinimum => first_if(b, Comparison::Slt),
        LanesOp::SignedMaximum => first_if(b, Comparison::Sgt),
        LanesOp::UnsignedMinimum => first_if(b, Comparison::Ult),
        LanesOp::UnsignedMaximum => first_if(b, Comparison::Ugt),
        LanesOp::UnsignedSaturatingAdd => {
            let room = b.not(y);
            let x = b.extreme(Comparison::Ult, x, room);
            b.binary(Add, x, y)
        }
        LanesOp::UnsignedSaturatingSub => {
            let x = b.extreme(Comparison::Ugt, x, y);
            b.binary(Sub, x, y)
        }
        LanesOp::SignedSaturatingAdd | LanesOp::SignedSaturatingSub => {
            let (op, turns) = match op {
                LanesOp::SignedSaturatingAdd => (Add, Comparison::Slt),
                _ => (Sub, Comparison::Sgt),
            };
            // The result moves away from `x` as the sign of `y` says, or else it has wrapped.
            let wrapped = b.binary(op, x, y);
            let is_negative = b.compare_with(Comparison::Slt, y, 0);
            let has_turned = b.compare(turns, wrapped, x);
            let overflows = b.binary(Xor, is_negative, has_turned);
            let sign = sign_mask(b, x);
            let limit = b.binary_with(Xor, sign, (1 << (b.ty(x).lane_bits() - 1)) - 1);
            b.select(overflows, limit, wrapped)
        }
    }
}

fn rotate_left(b: &mut Builder<'_>, x: Value, count: Value) -> Value {
    let (ty, last) = (b.ty(x), u64::from(b.ty(x).lane_bits() - 1));
    if let Some(count) = b.as_constant(count).map(|count| (count & last) as usize)
        && count.is_multiple_of(8)
        && let Some(moved) = move_bytes(b, x, |at, size| (at + size - count / 8) % size)
    {
        return moved;
    }
    let zero = b.constant(ty, 0);
    let opposite = b.binary(Sub, zero, count);
    let [high, low] = [(Shl, count), (LShr, opposite)].map(|(op, count)| {
        let count = b.binary_with(And, count, last);
        b.binary(op, x, count)
    });
    b.binary(Or, high, low)
}

/// The type of the bytes of a `ty`, unless they are too many for a vector.
fn bytes_of(ty: Type) -> Option<Type> {
    crate::ir::Vector::new(Type::I8, ty.bytes() as usize).map(Type::Vector)
}

fn on_bytes(b: &mut Builder<'_>, x: Value, op: Op) -> Option<Value> {
    let ty = bytes_of(b.ty(x))?;
    let bytes = b.bitcast(x, ty);
    let bytes = b.emit(op, ty, &[bytes]);
    Some(b.bitcast(bytes, b.ty(x)))
}

/// Moves bytes within each lane. From a byte's index and the lane's size, `source` gives its source.
fn move_bytes(
    b: &mut Builder<'_>,
    x: Value,
    source: impl Fn(usize, usize) -> usize,
) -> Option<Value> {
    let (ty, size) = (bytes_of(b.ty(x))?, b.ty(x).lane().bytes() as usize);
    let bytes = b.bitcast(x, ty);
    let moved =
        b.permute(bytes, (0..ty.lanes()).map(|at| at - at % size + source(at % size, size)));
    Some(b.bitcast(moved, b.ty(x)))
}
