//! Comparisons that a target lacks, from those that it has.

use crate::generic::{BinaryOp, Builder, Comparison, FloatComparison, Op};
use crate::ir::{Type, Value};
use crate::legalise::vectors::unit::Unit;

pub fn integers(
    b: &mut Builder<'_>,
    unit: Unit<'_>,
    relation: Comparison,
    x: Value,
    y: Value,
) -> Option<Value> {
    let ty = b.ty(x);
    let has = |relation| unit.has_lanewise(Op::Compare { relation }, ty);
    if has(relation.swapped()) {
        return Some(b.compare(relation.swapped(), y, x));
    }
    if has(relation.negated()) || has(relation.negated().swapped()) {
        let fails = b.compare(relation.negated(), x, y);
        return Some(b.not(fails));
    }
    let signed = match relation {
        Comparison::Ult => Comparison::Slt,
        Comparison::Ule => Comparison::Sle,
        Comparison::Ugt => Comparison::Sgt,
        Comparison::Uge => Comparison::Sge,
        _ => return None,
    };
    has(Comparison::Sgt).then(|| {
        let [x, y] = [x, y].map(|it| b.binary_with(BinaryOp::Xor, it, 1 << (ty.lane_bits() - 1)));
        b.compare(signed, x, y)
    })
}

/// It needs the target to have `oeq`, `ogt` and `oge`.
pub fn floats(
    b: &mut Builder<'_>,
    unit: Unit<'_>,
    relation: FloatComparison,
    x: Value,
    y: Value,
) -> Option<Value> {
    use FloatComparison::{
        Oeq, Oge, Ogt, Ole, Olt, One, Ordered, Ueq, Uge, Ugt, Ule, Ult, Une, Unordered,
    };
    let (ty, truth) = (b.ty(x), b.ty(x).with_lane(Type::I1));
    let has = |relation| unit.has_lanewise(Op::FloatCompare { relation }, ty);
    if ![Oeq, Ogt, Oge].into_iter().all(has) {
        return None;
    }
    let mut compare = |relation, x, y| b.emit(Op::FloatCompare { relation }, truth, &[x, y]);
    let opposite = match relation {
        Oeq | Ogt | Oge => return None,
        Olt => return Some(compare(Ogt, y, x)),
        Ole => return Some(compare(Oge, y, x)),
        One => {
            let (is_above, is_below) = (compare(Ogt, x, y), compare(Ogt, y, x));
            return Some(b.binary(BinaryOp::Or, is_above, is_below));
        }
        Ordered if x == y => return Some(compare(Oeq, x, x)),
        Ordered => {
            let (first, second) = (compare(Oeq, x, x), compare(Oeq, y, y));
            return Some(b.binary(BinaryOp::And, first, second));
        }
        Ueq => One,
        Une => Oeq,
        Ult => Oge,
        Ule => Ogt,
        Ugt => Ole,
        Uge => Olt,
        Unordered => Ordered,
    };
    let fails = compare(opposite, x, y);
    Some(b.not(fails))
}
