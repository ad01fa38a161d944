//! Conversions as steps that a target has: those of one width, and those that double or halve it.

use crate::generic::{BinaryOp, Builder, Comparison, FloatComparison, Half, Op};
use crate::ir::{Type, Value};
use crate::legalise::floats::{bias, constant, power_of_two};
use crate::legalise::vectors::unit::Unit;

pub fn expand(b: &mut Builder<'_>, unit: Unit<'_>, op: Op, x: Value, ty: Type) -> Option<Value> {
    let (source, to) = (b.ty(x), ty.lane());
    let from = source.lane();
    let have_parts = unit.part(source).is_some() && unit.part(ty).is_some();
    let narrows = |signed| unit.converts(Op::Narrow { signed }, from, Type::int(from.bits() / 2));
    match op {
        Op::SaturateToInt { signed } => {
            let is_same = from.bits() == to.bits() && unit.has_lanewise(op, source);
            let is_half = from.bits() == 2 * to.bits() && have_parts && narrows(signed);
            (!is_same && !is_half).then(|| saturate(b, signed, x, ty))
        }
        _ if !have_parts => None,
        Op::ZeroExtend if from == Type::I1 => {
            let mask = b.resize(x, ty, true);
            Some(b.binary_with(BinaryOp::And, mask, 1))
        }
        Op::Truncate if to == Type::I1 => {
            let bit = b.binary_with(BinaryOp::And, x, 1);
            Some(b.compare_with(Comparison::Eq, bit, 1))
        }
        Op::FloatConvert if to.bits() > 2 * from.bits() => {
            let single = b.emit(op, ty.with_lane(Type::F32), &[x]);
            Some(b.emit(op, ty, &[single]))
        }
        Op::IntToFloat { signed } if from.bits() < to.bits() => {
            let (half, whole) = (Type::int(to.bits() / 2), Type::int(to.bits()));
            let step = match unit.converts(Op::Widen { half: Half::Low, signed }, half, to) {
                true => Some(half).filter(|&half| half != from),
                false => Some(whole).filter(|&whole| unit.converts(op, whole, to)),
            };
            let extended = b.resize(x, ty.with_lane(step?), signed);
            Some(b.emit(op, ty, &[extended]))
        }
        // A result that is out of range may be any value.
        Op::FloatToInt { signed } if from.bits() > to.bits() => {
            let step = match narrows(signed) {
                true => Some(Type::int(from.bits() / 2)).filter(|&half| half != to),
                false => Some(Type::int(from.bits())).filter(|_| unit.has_lanewise(op, source)),
            };
            let converted = b.emit(op, ty.with_lane(step?), &[x]);
            Some(b.resize(converted, ty, signed))
        }
        Op::FloatToInt { .. } if from.bits() < to.bits() => {
            let wide = ty.with_lane(if to == Type::I64 { Type::F64 } else { Type::F32 });
            let exact =
                unit.has_lanewise(op, wide).then(|| b.emit(Op::FloatConvert, wide, &[x]))?;
            Some(b.emit(op, ty, &[exact]))
        }
        _ => None,
    }
}

/// Converts, and then corrects the lanes that were out of range or NaN.
fn saturate(b: &mut Builder<'_>, signed: bool, x: Value, ty: Type) -> Value {
    let (floats, float) = (b.ty(x), b.ty(x).lane());
    let magnitude = ty.lane_bits() - u32::from(signed);
    let too_high = power_of_two(float, (magnitude as i32).min(bias(float) + 1));
    let greatest = u64::MAX >> (64 - magnitude);
    let corrections: &[_] = match signed {
        true => &[
            (FloatComparison::Oge, too_high, greatest),
            (FloatComparison::Ole, too_high | 1 << (float.bits() - 1), !greatest),
            (FloatComparison::Unordered, 0, 0),
        ],
        false => &[(FloatComparison::Oge, too_high, greatest), (FloatComparison::Ule, 0, 0)],
    };
    let mut result = b.emit(Op::FloatToInt { signed }, ty, &[x]);
    for &(relation, bound, limit) in corrections {
        let (bound, limit) = (constant(b, floats, bound), b.constant(ty, limit));
        let holds = b.emit(Op::FloatCompare { relation }, ty.with_lane(Type::I1), &[x, bound]);
        result = b.select(holds, limit, result);
    }
    result
}
