//! Conversions, and the regrouping of bits between lanes of different widths.

use varloc_mir::generic::{BinaryOp, Builder, Op};
use varloc_mir::ir::{Type, Value};

use super::{Lowering, Scalars, Typed};
use crate::error::Result;
use crate::syntax::types::Class::{Float, Integer, Pointer};
use crate::syntax::types::Ty;

impl Lowering<'_, '_> {
    pub(super) fn cast(&mut self, opcode: &[u8]) -> Result<Typed> {
        self.skip_flags();
        let value = self.typed()?;
        self.text.expect_word("to")?;
        let ty = self.types.parse_value(&mut self.text)?;
        self.convert(opcode, &value, ty).ok_or_else(|| {
            let opcode = String::from_utf8_lossy(opcode);
            let (from, to) = (self.types.shown(value.ty), self.types.shown(ty));
            self.malformed(format!("type error: `{opcode}` cannot turn {from} into {to}"))
        })
    }

    fn convert(&mut self, opcode: &[u8], value: &Typed, ty: Ty) -> Option<Typed> {
        let (from, to) = (value.ty.lane()?, ty.lane()?);
        let (from_bits, to_bits) = (from.ty.bits() as usize, to.ty.bits() as usize);
        if opcode == b"bitcast" {
            let is_valid = from.is_pointer == to.is_pointer
                && from_bits * value.ty.lanes() == to_bits * ty.lanes();
            return is_valid
                .then(|| Typed { ty, scalars: regroup(&mut self.b, &value.scalars, to.ty) });
        }
        let op = match (opcode, from.class(), to.class()) {
            _ if value.ty.with_lane(to.ty) != ty.with_lane(to.ty) => return None,
            (b"trunc", Integer, Integer) if from_bits > to_bits => None,
            (b"zext" | b"sext", Integer, Integer) if from_bits < to_bits => None,
            (b"ptrtoint" | b"ptrtoaddr", Pointer, Integer) | (b"inttoptr", Integer, Pointer) => {
                None
            }
            (b"fptrunc", Float, Float) if from_bits > to_bits => Some(Op::FloatConvert),
            (b"fpext", Float, Float) if from_bits < to_bits => Some(Op::FloatConvert),
            (b"fptosi", Float, Integer) => Some(Op::FloatToInt { signed: true }),
            (b"fptoui", Float, Integer) => Some(Op::FloatToInt { signed: false }),
            (b"sitofp", Integer, Float) => Some(Op::IntToFloat { signed: true }),
            (b"uitofp", Integer, Float) => Some(Op::IntToFloat { signed: false }),
            _ => return None,
        };
        Some(self.map(ty, value, |b, lane| match op {
            Some(op) => b.emit(op, to.ty, &[lane]),
            None => b.resize(lane, to.ty, opcode == b"sext"),
        }))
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
