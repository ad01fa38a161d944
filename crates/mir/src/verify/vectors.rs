//! The operands of the operations on vectors.

use crate::Result;
use crate::generic::{Inst, Op};
use crate::ir::{Immediate, Type, Values};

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
pub fn rule(op: Op, args: &[Type], results: &[Type]) -> Option<(bool, &'static str)> {
    use Type::{Int, Vector};
    Some(match op {
        Op::Splat => (
            matches!((args, results), (&[lane], [Vector(ty)]) if ty.lane() == lane),
            "a scalar, for a vector of such lanes",
        ),
        Op::Build => (
            matches!(results, [Vector(ty)]
                if args.len() == ty.lanes() && args.iter().all(|&lane| lane == ty.lane())),
            "a scalar for each lane of its result",
        ),
        Op::Extract => (
            matches!((args, results), ([Vector(ty), Int(_)], &[lane]) if ty.lane() == lane),
            "a vector and an integer, for a lane",
        ),
        Op::Insert => (
            matches!((args, results), (&[Vector(ty), lane, Int(_)], &[result])
                if ty.lane() == lane && result == Vector(ty)),
            "a vector of its own type, a lane and an integer",
        ),
        Op::Shuffle => (
            matches!((args, results), (&[Vector(a), Vector(b), mask], [Vector(ty)])
                if a == b && a.lane() == ty.lane() && mask == Type::I32.times(ty.lanes())),
            "two vectors of one type and an i32 for each lane of its result",
        ),
        Op::Reduce { op } => (
            matches!((args, results), ([start @ .., Vector(ty)], &[lane])
                if ty.lane() == lane && lane.is_float() == op.is_float()
                    && (start.is_empty() || start == [lane])),
            "a vector that suits it, perhaps after a start, for a lane",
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
