//! Conversions.

use varloc_mir::generic::{Builder, Op};
use varloc_mir::ir::{Type, Value};

use super::{Lowering, Typed};
use crate::error::Result;
use crate::model::{CastOp, Operand, Ty};

impl Lowering<'_, '_> {
    pub(super) fn cast(&mut self, op: CastOp, ty: Ty, operand: &Operand) -> Result<Typed> {
        let value = self.scalar(operand)?;
        let to = self.types.member(ty).expect("casts give members or vectors");
        let conversion = match op {
            CastOp::Bitcast => return Ok(Typed::single(ty, self.b.bitcast(value, to))),
            CastOp::Trunc
            | CastOp::ZExt
            | CastOp::SExt
            | CastOp::PtrToInt
            | CastOp::PtrToAddr
            | CastOp::IntToPtr => {
                return Ok(Typed::single(ty, self.b.resize(value, to, op == CastOp::SExt)));
            }
            CastOp::FpTrunc | CastOp::FpExt => Op::FloatConvert,
            CastOp::FpToSi => Op::FloatToInt { signed: true },
            CastOp::FpToUi => Op::FloatToInt { signed: false },
            CastOp::SiToFp => Op::IntToFloat { signed: true },
            CastOp::UiToFp => Op::IntToFloat { signed: false },
        };
        Ok(Typed::single(ty, self.b.emit(conversion, to, &[value])))
    }
}

/// The bits of a float, or an integer itself. A vector keeps its lanes.
pub fn bits_of(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    b.bitcast(value, ty.with_lane(Type::int(ty.lane_bits())))
}
