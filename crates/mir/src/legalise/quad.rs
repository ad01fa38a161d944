//! Arithmetic on `f128`, which neither target has, through calls.

use super::operations::mode;
use crate::generic::{
    BinaryOp, Builder, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Inst, Op,
};
use crate::ir::{Type, Value};

pub(super) fn expand(b: &mut Builder<'_>, inst: &Inst) -> Value {
    let a = inst.arg(0);
    match inst.op {
        Op::FloatBinary { op } => binary(b, op, a, inst.arg(1)),
        Op::FloatUnary { op } => unary(b, op, a),
        Op::FloatCompare { relation } => compare(b, relation, a, inst.arg(1)),
        Op::MultiplyAdd => {
            let product = binary(b, FloatBinaryOp::Mul, a, inst.arg(1));
            binary(b, FloatBinaryOp::Add, product, inst.arg(2))
        }
        _ => convert(b, a, b.ty(inst.result())),
    }
}

pub(super) fn binary(b: &mut Builder<'_>, op: FloatBinaryOp, x: Value, y: Value) -> Value {
    let routine = match op {
        FloatBinaryOp::Add => "__addtf3",
        FloatBinaryOp::Sub => "__subtf3",
        FloatBinaryOp::Mul => "__multf3",
        FloatBinaryOp::Div => "__divtf3",
        FloatBinaryOp::Minimum => "fminimuml",
        FloatBinaryOp::Maximum => "fmaximuml",
        FloatBinaryOp::CopySign => unreachable!("a change of sign needs no call"),
    };
    b.call_routine(routine, Type::F128, &[x, y])
}

fn unary(b: &mut Builder<'_>, op: FloatUnaryOp, x: Value) -> Value {
    let routine = match op {
        FloatUnaryOp::Sqrt => "sqrtl",
        FloatUnaryOp::Ceil => "ceill",
        FloatUnaryOp::Floor => "floorl",
        FloatUnaryOp::Trunc => "truncl",
        FloatUnaryOp::Round => "roundl",
        FloatUnaryOp::RoundExactly => "rintl",
        FloatUnaryOp::RoundQuietly => "nearbyintl",
        // Not every C library has `roundevenl`.
        FloatUnaryOp::Nearest if !b.module.target().has_rounding_modes => "nearbyintl",
        FloatUnaryOp::Nearest => "roundevenl",
        FloatUnaryOp::Neg | FloatUnaryOp::Abs => unreachable!("a change of sign needs no call"),
    };
    b.call_routine(routine, Type::F128, &[x])
}

fn convert(b: &mut Builder<'_>, x: Value, to: Type) -> Value {
    let verb = match b.ty(x) {
        from if from == to => return x,
        Type::F128 => "trunc",
        _ => "extend",
    };
    b.call_routine(&format!("__{verb}{}{}2", mode(b.ty(x)), mode(to)), to, &[x])
}

/// Each routine returns a number that relates to zero as `x` does to `y`, and that fails its own
/// relation if either is NaN. So an unordered relation is the negation of an ordered one.
fn compare(b: &mut Builder<'_>, relation: FloatComparison, x: Value, y: Value) -> Value {
    let (routine, to_zero) = match relation {
        FloatComparison::Oeq => ("__eqtf2", Comparison::Eq),
        FloatComparison::Une => ("__netf2", Comparison::Ne),
        FloatComparison::Olt => ("__lttf2", Comparison::Slt),
        FloatComparison::Uge => ("__lttf2", Comparison::Sge),
        FloatComparison::Ole => ("__letf2", Comparison::Sle),
        FloatComparison::Ugt => ("__letf2", Comparison::Sgt),
        FloatComparison::Ogt => ("__gttf2", Comparison::Sgt),
        FloatComparison::Ule => ("__gttf2", Comparison::Sle),
        FloatComparison::Oge => ("__getf2", Comparison::Sge),
        FloatComparison::Ult => ("__getf2", Comparison::Slt),
        FloatComparison::Ordered => ("__unordtf2", Comparison::Eq),
        FloatComparison::Unordered => ("__unordtf2", Comparison::Ne),
        FloatComparison::One | FloatComparison::Ueq => {
            let (op, parts) = match relation {
                FloatComparison::One => {
                    (BinaryOp::And, [FloatComparison::Une, FloatComparison::Ordered])
                }
                _ => (BinaryOp::Or, [FloatComparison::Oeq, FloatComparison::Unordered]),
            };
            let [first, second] = parts.map(|part| compare(b, part, x, y));
            return b.binary(op, first, second);
        }
    };
    let order = b.call_routine(routine, Type::I32, &[x, y]);
    b.compare_with(to_zero, order, 0)
}
