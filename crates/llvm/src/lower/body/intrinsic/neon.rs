//! The integer intrinsics of AArch64's vector unit that portable libraries use, lane by lane.

use varloc_mir::generic::{BinaryOp, Builder, Comparison};
use varloc_mir::ir::{Align, Type, Value};

use super::{Call, Intrinsic, Lanewise, integer};
use crate::error::Result;
use crate::lower::body::{Lowering, Scalars, Typed};
use crate::model::{Class, Scalar};

#[derive(Clone, Copy, Debug)]
pub enum Neon {
    /// Combines neighbouring lanes, of the first operand and then of the second.
    Pairwise(Lanewise),
    /// Combines all lanes at their own width. Any further bits of the result are zero.
    Across(Lanewise),
    /// Adds up runs of lanes, each at the width of the result.
    LongSum {
        signed: bool,
    },
    LongProduct {
        signed: bool,
    },
    /// The upper half of twice the signed product, saturated.
    DoubledHigh,
    Distance {
        signed: bool,
    },
    /// Picks bytes from all the operands but the last, which has their indices.
    Lookup,
}

/// `name` is what follows `llvm.aarch64.neon.`.
pub fn named(name: &str) -> Option<Intrinsic> {
    let neon = match name {
        "addp" => Neon::Pairwise(Lanewise::Binary(BinaryOp::Add)),
        "sqdmulh" => Neon::DoubledHigh,
        "tbl1" | "tbl2" | "tbl3" | "tbl4" => Neon::Lookup,
        _ => return with_signedness(name.strip_prefix(['s', 'u'])?, name.starts_with('s')),
    };
    Some(Intrinsic::Neon(neon))
}

fn with_signedness(name: &str, signed: bool) -> Option<Intrinsic> {
    let (least, greatest) = extremes(signed);
    Some(match name {
        "min" => Intrinsic::Lanewise(least),
        "max" => Intrinsic::Lanewise(greatest),
        "qadd" => Intrinsic::Lanewise(Lanewise::Saturating { op: BinaryOp::Add, signed }),
        "qsub" => Intrinsic::Lanewise(Lanewise::Saturating { op: BinaryOp::Sub, signed }),
        _ => Intrinsic::Neon(match name {
            "minp" => Neon::Pairwise(least),
            "maxp" => Neon::Pairwise(greatest),
            "minv" => Neon::Across(least),
            "maxv" => Neon::Across(greatest),
            "addv" => Neon::Across(Lanewise::Binary(BinaryOp::Add)),
            "addlp" | "addlv" => Neon::LongSum { signed },
            "mull" => Neon::LongProduct { signed },
            "abd" => Neon::Distance { signed },
            _ => return None,
        }),
    })
}

fn extremes(signed: bool) -> (Lanewise, Lanewise) {
    match signed {
        true => (Lanewise::Extreme(Comparison::Slt), Lanewise::Extreme(Comparison::Sgt)),
        false => (Lanewise::Extreme(Comparison::Ult), Lanewise::Extreme(Comparison::Ugt)),
    }
}

impl Lowering<'_, '_> {
    pub(super) fn neon(&mut self, neon: Neon, call: &Call) -> Result<Typed> {
        let (left, ty) = (self.argument_of(call, 0, Class::Integer)?, self.integer_result(call)?);
        if self.b.ty(left.scalars[0]).bits() > 64 {
            return Err(self.malformed("type error: no vector register has lanes this wide"));
        }
        let right = |this: &Self| this.argument_as(call, 1, left.ty);
        let value = match neon {
            Neon::Pairwise(op) => {
                let lanes = [&left.scalars[..], &right(self)?.scalars].concat();
                let scalars = lanes.chunks(2).map(|pair| op.apply(&mut self.b, pair)).collect();
                Typed { ty: left.ty, scalars }
            }
            Neon::Across(op) => {
                let total = combine(&mut self.b, op, &left.scalars);
                Typed::scalar(ty.into(), self.b.resize(total, ty, false))
            }
            Neon::LongSum { signed } => {
                let lanes = self.map(left.ty, left, |b, x| b.resize(x, ty, signed)).scalars;
                let runs = lanes.chunks(lanes.len().div_ceil(call.result.lanes()));
                let add = Lanewise::Binary(BinaryOp::Add);
                let scalars = runs.map(|run| combine(&mut self.b, add, run)).collect();
                Typed { ty: call.result, scalars }
            }
            Neon::LongProduct { signed } => {
                let lane = |b: &mut Builder, x, y| long_product(b, ty, signed, x, y);
                self.zip(left.ty.with_lane(ty.into()), left, right(self)?, lane)
            }
            Neon::DoubledHigh => self.zip(left.ty, left, right(self)?, doubled_high),
            Neon::Distance { signed } => self.zip(left.ty, left, right(self)?, |b, x, y| {
                let (least, greatest) = extremes(signed);
                let (high, low) = (greatest.apply(b, &[x, y]), least.apply(b, &[x, y]));
                b.binary(BinaryOp::Sub, high, low)
            }),
            Neon::Lookup => self.look_up(call)?,
        };
        match value.scalars.len() == value.ty.lanes() {
            true => Ok(value),
            false => Err(self.malformed("type error: the result has too many lanes")),
        }
    }

    /// The table goes in memory, followed by the zero that any index beyond it gives.
    fn look_up(&mut self, call: &Call) -> Result<Typed> {
        let last = call.arguments.len() - 1;
        let indices = self.argument_as(call, last, call.result.with_lane(Scalar::Int(8)))?;
        let mut bytes = Scalars::new();
        for index in 0..last {
            let part = call.arguments[index].value.ty.with_lane(Scalar::Int(8));
            bytes.extend_from_slice(&self.argument_as(call, index, part)?.scalars);
        }
        let length = self.b.constant(self.b.pointer(), bytes.len() as u64);
        bytes.push(self.b.constant(Type::I8, 0));
        let table = self.b.new_slot(bytes.len() as u32, Align::BYTE);
        for (offset, byte) in (0..).zip(bytes) {
            let address = self.b.field(table, offset);
            self.b.store(address, byte, Align::BYTE);
        }
        Ok(self.map(indices.ty, indices, |b, index| {
            let index = b.resize(index, b.pointer(), false);
            let index = extremes(false).0.apply(b, &[index, length]);
            let address = b.advance(table, index);
            b.load(Type::I8, address, Align::BYTE)
        }))
    }
}

fn combine(b: &mut Builder, op: Lanewise, lanes: &[Value]) -> Value {
    lanes[1..].iter().fold(lanes[0], |total, &lane| op.apply(b, &[total, lane]))
}

fn long_product(b: &mut Builder, ty: Type, signed: bool, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|factor| b.resize(factor, ty, signed));
    b.binary(BinaryOp::Mul, x, y)
}

/// Only the square of the least number overflows.
fn doubled_high(b: &mut Builder, x: Value, y: Value) -> Value {
    let (ty, bits) = (b.ty(x), b.ty(x).bits());
    let product = long_product(b, Type::int(2 * bits), true, x, y);
    let high = b.binary_with(BinaryOp::AShr, product, (bits - 1).into());
    let greatest = integer::ones(b, b.ty(high), 0, bits - 1);
    let high = extremes(true).0.apply(b, &[high, greatest]);
    b.resize(high, ty, false)
}
