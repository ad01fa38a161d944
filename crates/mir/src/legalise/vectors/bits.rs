//! Moves bits between scalars of different widths.

use crate::generic::{BinaryOp, Builder, Lanes};
use crate::ir::{Type, Value};

/// The bits of `lanes`, low lane first, cut into values of type `ty`. The last is filled with zeros.
pub fn regroup(b: &mut Builder<'_>, lanes: &[Value], ty: Type) -> Lanes {
    let (from, to) = (b.ty(lanes[0]).bits(), ty.bits());
    if from == to {
        return lanes.iter().map(|&lane| b.bitcast(lane, ty)).collect();
    }
    let lanes: Lanes = lanes.iter().map(|&lane| b.bitcast(lane, Type::int(from))).collect();
    let total = from * lanes.len() as u32;
    let gather = |start: u32| {
        let mut sum = None;
        for index in start / from..(start + to).min(total).div_ceil(from) {
            let (lane, own) = (lanes[index as usize], index * from);
            let kept = b.binary_with(BinaryOp::LShr, lane, start.saturating_sub(own).into());
            let kept = b.resize(kept, Type::int(to), false);
            let placed = b.binary_with(BinaryOp::Shl, kept, own.saturating_sub(start).into());
            sum = Some(sum.map_or(placed, |sum| b.binary(BinaryOp::Or, sum, placed)));
        }
        b.bitcast(sum.expect("each result has bits of some lane"), ty)
    };
    (0..total).step_by(to as usize).map(gather).collect()
}
