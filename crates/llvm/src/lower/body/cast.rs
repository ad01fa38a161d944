//! Conversions, and the regrouping of bits between lanes of different widths.

use varloc_mir::generic::{BinaryOp, Builder, Op};
use varloc_mir::ir::{Type, Value};

use super::{Lowering, Scalars, Typed};
use crate::error::Result;
use crate::model::{CastOp, Operand, Ty};

impl Lowering<'_, '_> {
    pub(super) fn cast(&mut self, op: CastOp, ty: Ty, operand: &Operand) -> Result<Typed> {
        let value = self.operand(operand)?;
        let to = self.types.lane(ty).expect("casts give scalars or vectors");
        let conversion = match op {
            CastOp::Bitcast => {
                return Ok(Typed { ty, scalars: regroup(&mut self.b, &value.scalars, to) });
            }
            CastOp::Trunc
            | CastOp::ZExt
            | CastOp::SExt
            | CastOp::PtrToInt
            | CastOp::PtrToAddr
            | CastOp::IntToPtr => {
                return Ok(self.map(ty, &value, |b, lane| b.resize(lane, to, op == CastOp::SExt)));
            }
            CastOp::FpTrunc | CastOp::FpExt => Op::FloatConvert,
            CastOp::FpToSi => Op::FloatToInt { signed: true },
            CastOp::FpToUi => Op::FloatToInt { signed: false },
            CastOp::SiToFp => Op::IntToFloat { signed: true },
            CastOp::UiToFp => Op::IntToFloat { signed: false },
        };
        Ok(self.map(ty, &value, |b, lane| b.emit(conversion, to, &[lane])))
    }
}

/// The bits of a float, or an integer itself.
pub fn bits_of(b: &mut Builder, value: Value) -> Value {
    b.bitcast(value, Type::int(b.ty(value).bits()))
}

/// The bits of `lanes`, low lane first, cut into values of type `ty`. The last is filled with zeros.
pub fn regroup(b: &mut Builder, lanes: &[Value], ty: Type) -> Scalars {
    let (from, to) = (b.ty(lanes[0]).bits(), ty.bits());
    if from == to {
        return lanes.iter().map(|&lane| b.bitcast(lane, ty)).collect();
    }
    let lanes: Scalars = lanes.iter().map(|&lane| bits_of(b, lane)).collect();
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
