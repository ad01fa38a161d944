//! The operands of the operations on vectors.

use crate::Result;
use crate::generic::{BinaryOp, Half, Inst, Op};
use crate::ir::{Immediate, Type, Values};

/// Checks that an operation belongs on its side of `split-vectors`.
pub fn stage(values: &Values, inst: &Inst, is_split: bool) -> Result<()> {
    let mut types = inst.operands().iter().map(|operand| values.ty(operand.value));
    let first = inst.args().first().map(|arg| values.ty(arg.value));
    let is_left = match inst.op {
        Op::Lanes { .. } | Op::Absolute | Op::SaturateToInt { .. } => {
            let are_legal = types.clone().all(|ty| ty.is_vector() && ty.lane().is_legal_lane());
            require!(are_legal, "this takes vectors with lanes of 8, 16, 32 or 64 bits");
            types.all(|ty| Some(ty.bits()) == first.map(Type::bits))
        }
        Op::Shift { .. } | Op::Widen { .. } | Op::Narrow { .. } | Op::Bitmask => {
            require!(is_split, "only `split-vectors` makes this operation");
            true
        }
        _ if !is_split || !types.clone().any(Type::is_vector) => true,
        Op::Build | Op::Advance | Op::SignExtendLow { .. } => false,
        Op::Extract | Op::Insert => {
            let index = inst.arg_values().next_back().and_then(|index| values.as_constant(index));
            index.zip(first).is_some_and(|(index, ty)| index < ty.lanes() as u64)
        }
        Op::Reduce { .. } => inst.args().len() == 1,
        op if op.is_lanewise() && op != Op::Select => {
            types.all(|ty| Some(ty.bits()) == first.map(Type::bits))
        }
        _ => true,
    };
    require!(is_left || !is_split, "`split-vectors` leaves no such operation");
    Ok(())
}

/// Checks the masks of an operation on legal vectors, and leaves truth values in their place.
pub fn masks_to_truths(op: Op, args: &mut [Type], results: &mut [Type], truth: Type) -> Result<()> {
    let (mask, other) = match (op, args, results) {
        (Op::Compare { .. } | Op::FloatCompare { .. }, [other, ..], [mask])
        | (Op::Select, [mask, ..], [other]) => (mask, *other),
        _ => return Ok(()),
    };
    if mask.is_vector() {
        require!(*mask == other.as_integers(), "a mask has integer lanes, as wide as the others");
        *mask = mask.with_lane(truth);
    }
    Ok(())
}

/// Checks that a lane-wise operation has as many lanes in every operand, and leaves the types of
/// one lane for the rules of scalars to check.
pub fn narrow_to_lane(op: Op, args: &mut [Type], results: &mut [Type]) -> Result<()> {
    let has_one_truth = op == Op::Select && args.first().is_some_and(|truth| !truth.is_vector());
    let mut types = results.iter().chain(&args[has_one_truth.into()..]);
    let shape = types.next().map(|first| first.with_lane(Type::I1));
    let agree = types.all(|ty| Some(ty.with_lane(Type::I1)) == shape);
    require!(agree, "the operands of this operation must be scalars, or have equally many lanes");
    args.iter_mut().chain(results).for_each(|ty| *ty = ty.lane());
    Ok(())
}

/// For an operation that only vectors have, whether it has the right types, and which those are.
/// `scalar` gives the type that holds a lane outside its vector.
pub fn rule(
    op: Op,
    args: &[Type],
    results: &[Type],
    scalar: impl Fn(Type) -> Type,
) -> Option<(bool, &'static str)> {
    use Type::{Int, Vector};
    Some(match op {
        Op::Splat => (
            matches!((args, results), (&[lane], [Vector(ty)]) if scalar(ty.lane()) == lane),
            "a scalar, for a vector of such lanes",
        ),
        Op::Build => (
            matches!(results, [Vector(ty)]
                if args.len() == ty.lanes() && args.iter().all(|&lane| lane == ty.lane())),
            "a scalar for each lane of its result",
        ),
        Op::Extract => (
            matches!((args, results), ([Vector(ty), Int(_)], &[lane]) if scalar(ty.lane()) == lane),
            "a vector and an integer, for a lane",
        ),
        Op::Insert => (
            matches!((args, results), (&[Vector(ty), lane, Int(_)], &[result])
                if scalar(ty.lane()) == lane && result == Vector(ty)),
            "a vector of its own type, a lane and an integer",
        ),
        Op::Shuffle => (
            matches!((args, results), (&[Vector(a), Vector(b), mask], [Vector(ty)])
                if a == b && a.lane() == ty.lane() && mask == Type::I32.times(ty.lanes())),
            "two vectors of one type and an i32 for each lane of its result",
        ),
        Op::Reduce { op } => (
            matches!((args, results), ([start @ .., Vector(ty)], &[lane])
                if scalar(ty.lane()) == lane && ty.lane().is_float() == op.is_float()
                    && (start.is_empty() || start == [lane])),
            "a vector that suits it, perhaps after a start, for a lane",
        ),
        Op::Shift { op } => (
            matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)
                && matches!((args, results), (&[Vector(ty), Type::I32], &[result])
                    if result == Vector(ty) && !ty.lane().is_float()),
            "`shl`, `lshr` or `ashr`, a vector of integers of its own type, and an i32",
        ),
        Op::Widen { half, .. } => (
            matches!((args, results), (&[from @ Vector(_)], &[to @ Vector(_)])
                if to.bits() == 128 && to.lane_bits() == 2 * from.lane_bits()
                    && (from.bits() == 128 || half == Half::Low)
                    && (to.lane().is_float() || !from.lane().is_float())),
            "a vector with that half, for 128 bits of lanes that are twice as wide",
        ),
        Op::Narrow { .. } => (
            matches!((args, results), (&[from @ Vector(_), ..], &[to @ Vector(_)])
                if from.bits() == 128 && args.iter().all(|&arg| arg == from)
                    && to.lanes() == args.len() * from.lanes()
                    && from.lane_bits() == 2 * to.lane_bits()
                    && (from.lane().is_float() || !to.lane().is_float())),
            "one or two vectors of 128 bits, for as many lanes of half the width",
        ),
        Op::Bitmask => (
            matches!((args, results), ([Vector(ty)], [Type::I32]) if !ty.lane().is_float()),
            "a mask, for an i32",
        ),
        _ => return None,
    })
}

/// Checks the mask of a shuffle that has the right types.
pub fn mask(values: &Values, shuffle: &Inst) -> Result<()> {
    let (mask, count) = (shuffle.arg(2), 2 * values.ty(shuffle.arg(0)).lanes() as u64);
    let names_lane = |&index| match values.as_immediate(index) {
        Some(Immediate::Bits(index)) => index < count,
        other => other == Some(Immediate::Undefined),
    };
    let is_right = values.lanes(mask).unwrap_or(&[mask]).iter().all(names_lane);
    require!(is_right, "each lane of a mask must be `undef` or a constant below {count}");
    Ok(())
}
