//! Conversions.

use varloc_mir::generic::{Builder, Op};
use varloc_mir::ir::{Type, Value};

use super::{Lowering, Typed, bfloat};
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
        Ok(Typed::single(ty, convert(&mut self.b, conversion, value, [operand.ty, ty], to.lane())))
    }
}

/// Applies a `conversion` from or to floats, between two of LLVM's types. `lane` is MIR's for the second.
pub fn convert(
    b: &mut Builder,
    conversion: Op,
    x: Value,
    [from, to]: [Ty; 2],
    lane: Type,
) -> Value {
    let mut x = bfloat::unpacked(b, x, from);
    let (source, target) = (b.ty(x), b.ty(x).with_lane(lane));
    if !bfloat::is_in(to) {
        return if source == target { x } else { b.emit(conversion, target, &[x]) };
    }
    if let Type::Int(bits) = source.lane() {
        // A float that holds the integer exactly, so that it is rounded only once.
        let holds = |float: &Type| u32::from(bits) <= float.fraction_bits();
        let exact = [Type::F32, Type::F64].into_iter().find(holds).unwrap_or(Type::F128);
        x = b.emit(conversion, source.with_lane(exact), &[x]);
    }
    bfloat::round(b, x)
}

/// The bits of a float, or an integer itself. A vector keeps its lanes.
pub fn bits_of(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    b.bitcast(value, ty.with_lane(Type::int(ty.lane_bits())))
}
