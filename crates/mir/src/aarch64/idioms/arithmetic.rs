//! Arithmetic that C does on wider lanes than its operands and its result have.

use super::{Definitions, on_registers};
use crate::generic::{BinaryOp, Builder, Inst, LanesOp, Op};
use crate::ir::{Type, Value, low_bits};

const ADD: Op = Op::Binary { op: BinaryOp::Add };

/// What takes the place of the result of `inst`. If nothing does, no instruction is added.
pub fn replace(b: &mut Builder<'_>, definitions: &Definitions, inst: &Inst) -> Option<Value> {
    let (ty, x) = (b.ty(inst.result_values().next()?), inst.arg_values().next()?);
    match inst.op {
        Op::Truncate => average(b, definitions, ty, x).or_else(|| saturate(b, definitions, ty, x)),
        Op::Absolute => {
            let (left, right) = definitions.arguments(x, Op::Binary { op: BinaryOp::Sub })?;
            let (args, signed) = before_extension(b, definitions, [left, right])?;
            let lane = b.ty(args[0]).lane();
            let distance = on_registers(b, if signed { "sabd" } else { "uabd" }, lane, &args)?;
            Some(b.resize(distance, ty, false))
        }
        // The exact result has twice the bits of the operands, so the rest can be extended later.
        Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) } => {
            let (args, signed) = before_extension(b, definitions, [x, inst.arg(1)])?;
            let bits = Some(2 * b.ty(args[0]).lane_bits()).filter(|&bits| bits < ty.lane_bits())?;
            let [left, right] =
                args.map(|arg| b.resize(arg, ty.with_lane(Type::int(bits)), signed));
            let exact = b.binary(op, left, right);
            Some(b.resize(exact, ty, signed || op == BinaryOp::Sub))
        }
        // A mask becomes 0 or 1 while it fills few registers.
        Op::ZeroExtend => {
            let is_comparison =
                |it: &&Inst| matches!(it.op, Op::Compare { .. } | Op::FloatCompare { .. });
            let mask = b.ty(definitions.get(x).filter(is_comparison)?.arg(0)).as_integers();
            let ones = (mask.lane_bits() < ty.lane_bits()
                && b.has_legal_lanes(definitions.get(x)?.arg(0)))
            .then(|| b.resize(x, mask, false))?;
            Some(b.resize(ones, ty, false))
        }
        _ => None,
    }
}

/// The vectors of one type that `values` were extended from, and whether that was as signed.
fn before_extension(
    b: &Builder<'_>,
    definitions: &Definitions,
    values: [Value; 2],
) -> Option<([Value; 2], bool)> {
    let [left, right] = [definitions.get(values[0])?, definitions.get(values[1])?];
    let are_extended = matches!(left.op, Op::ZeroExtend | Op::SignExtend) && left.op == right.op;
    let args = are_extended.then(|| [left.arg(0), right.arg(0)])?;
    let are_alike = b.ty(args[0]) == b.ty(args[1]) && b.has_legal_lanes(args[0]);
    are_alike.then_some((args, left.op == Op::SignExtend))
}

/// `(a + b) >> 1` or `(a + b + 1) >> 1`, as the `ty` that `a` and `b` had.
fn average(b: &mut Builder<'_>, definitions: &Definitions, ty: Type, wide: Value) -> Option<Value> {
    let shifts = [BinaryOp::LShr, BinaryOp::AShr].map(|op| Op::Binary { op });
    let (sum, count) = shifts.into_iter().find_map(|op| definitions.arguments(wide, op))?;
    let (left, right) =
        definitions.arguments(sum, ADD).filter(|_| b.as_constant(count) == Some(1))?;
    let split = |term| definitions.arguments(term, ADD).map_or(vec![term], |(x, y)| vec![x, y]);
    let mut terms = [split(left), split(right)].concat();
    let one = terms.iter().position(|&term| b.as_constant(term) == Some(1));
    let rounding = one.map_or("", |index| {
        terms.remove(index);
        "r"
    });
    let (args, signed) = before_extension(b, definitions, terms.try_into().ok()?)?;
    let name = format!("{}{rounding}hadd", if signed { 's' } else { 'u' });
    (b.ty(args[0]) == ty).then(|| on_registers(b, &name, ty.lane(), &args))?
}

/// A `wide` vector that has been clamped to the range of a `ty`, whose lanes are half as wide.
fn saturate(
    b: &mut Builder<'_>,
    definitions: &Definitions,
    ty: Type,
    wide: Value,
) -> Option<Value> {
    use LanesOp::{SignedMaximum, SignedMinimum, UnsignedMinimum};
    let (bits, wide_bits) = (ty.lane_bits(), b.ty(wide).lane_bits());
    if wide_bits != 2 * bits || wide_bits > 64 {
        return None;
    }
    let bounded = |value, op, bound: u64| {
        let (inner, limit) = definitions.arguments(value, Op::Lanes { op })?;
        (b.as_constant(limit) == Some(low_bits(bound, wide_bits))).then_some(inner)
    };
    let clamped = |least, greatest, minimum| {
        let below =
            bounded(wide, minimum, greatest).and_then(|it| bounded(it, SignedMaximum, least));
        below.or_else(|| bounded(bounded(wide, SignedMaximum, least)?, SignedMinimum, greatest))
    };
    let (unsigned, signed) = (low_bits(u64::MAX, bits), low_bits(u64::MAX, bits - 1));
    let (name, x) = [
        ("sqxtn", clamped(!signed, signed, SignedMinimum)),
        ("sqxtun", clamped(0, unsigned, SignedMinimum).or(clamped(0, unsigned, UnsignedMinimum))),
        ("uqxtn", bounded(wide, UnsignedMinimum, unsigned)),
    ]
    .into_iter()
    .find_map(|(name, x)| Some((name, x?)))?;
    on_registers(b, name, ty.lane(), &[x])
}
