//! The integer intrinsics of AArch64's vector unit that portable libraries use, in generic operations.

use varloc_mir::generic::{BinaryOp, Builder, Comparison};
use varloc_mir::ir::{Align, Type, Value};

use super::{Call, Intrinsic, Lanewise, integer};
use crate::error::Result;
use crate::lower::body::{Lowering, Members, Typed};
use crate::model::{Class, Scalar, Ty};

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
        let (left, lane) = (self.argument_of(call, 0, Class::Integer)?, self.integer_result(call)?);
        let (x, ty) = (left.members[0], self.b.ty(left.members[0]));
        if ty.lane_bits().max(lane.bits()) > 128 {
            return Err(self.malformed("type error: no vector register has lanes this wide"));
        }
        let right = |this: &Self| Ok(this.argument_as(call, 1, left.ty)?.members[0]);
        let value = match neon {
            Neon::Pairwise(op) if ty.is_vector() => {
                let y = right(self)?;
                let halves =
                    [0, 1].map(|first| self.b.shuffle(x, y, (first..2 * ty.lanes()).step_by(2)));
                op.apply(&mut self.b, &halves)
            }
            Neon::Across(op) => {
                let total = op.reduce(&mut self.b, None, x);
                self.b.resize(total, lane, false)
            }
            Neon::LongSum { signed }
                if ty.is_vector() && ty.lanes().is_multiple_of(call.result.lanes()) =>
            {
                let wide = self.b.resize(x, ty.with_lane(lane), signed);
                match call.result {
                    Ty::Vector(_, lanes) => sum_of_runs(&mut self.b, wide, lanes.into()),
                    _ => Lanewise::Binary(BinaryOp::Add).reduce(&mut self.b, None, wide),
                }
            }
            Neon::Pairwise(_) | Neon::LongSum { .. } => {
                return Err(self.malformed("type error: this needs a vector with more lanes"));
            }
            Neon::LongProduct { signed } => {
                let y = right(self)?;
                long_product(&mut self.b, lane, signed, x, y)
            }
            Neon::DoubledHigh => {
                let y = right(self)?;
                doubled_high(&mut self.b, x, y)
            }
            Neon::Distance { signed } => {
                let (args, (least, greatest)) = ([x, right(self)?], extremes(signed));
                let [high, low] = [greatest, least].map(|op| op.apply(&mut self.b, &args));
                self.b.binary(BinaryOp::Sub, high, low)
            }
            Neon::Lookup => self.look_up(call)?,
        };
        Ok(Typed::single(self.b.ty(value).into(), value))
    }

    /// The table goes in memory, followed by the zero that any index beyond it gives.
    fn look_up(&mut self, call: &Call) -> Result<Value> {
        let mut parts = Members::new();
        for (index, argument) in call.arguments.iter().enumerate() {
            let bytes = argument.value.ty.with_lane(Scalar::Int(8));
            parts.push(self.argument_as(call, index, bytes)?.members[0]);
        }
        let (b, indices) = (&mut self.b, parts.pop().expect("there is a first argument"));
        let length: u32 = parts.iter().map(|&part| b.ty(part).bytes()).sum();
        parts.push(b.constant(Type::I8, 0));
        let (table, mut offset) = (b.new_slot(length + 1, Align::BYTE), 0);
        for part in parts {
            let address = b.field(table, offset);
            b.store(address, part, Align::BYTE);
            offset += u64::from(b.ty(part).bytes());
        }
        let length = b.constant(b.pointer(), length.into());
        Ok(b.lane_by_lane(&[indices], |b, index| {
            let index = b.resize(index[0], b.pointer(), false);
            let index = extremes(false).0.apply(b, &[index, length]);
            let address = b.advance(table, index);
            b.load(Type::I8, address, Align::BYTE)
        }))
    }
}

/// Cuts `vector` into `count` runs of neighbouring lanes, and gives the vector of their sums.
fn sum_of_runs(b: &mut Builder, vector: Value, count: usize) -> Value {
    let lanes = b.ty(vector).lanes();
    let run = lanes / count;
    let nth_of_each = |first| b.shuffle(vector, vector, (first..lanes).step_by(run));
    let terms: Members = (0..run).map(nth_of_each).collect();
    terms[1..].iter().fold(terms[0], |sum, &term| b.binary(BinaryOp::Add, sum, term))
}

fn long_product(b: &mut Builder, lane: Type, signed: bool, x: Value, y: Value) -> Value {
    let [x, y] = [x, y].map(|factor| b.resize(factor, b.ty(factor).with_lane(lane), signed));
    b.binary(BinaryOp::Mul, x, y)
}

/// Only the square of the least number overflows.
fn doubled_high(b: &mut Builder, x: Value, y: Value) -> Value {
    let (ty, bits) = (b.ty(x), b.ty(x).lane_bits());
    let product = long_product(b, Type::int(2 * bits), true, x, y);
    let high = b.binary_with(BinaryOp::AShr, product, (bits - 1).into());
    let greatest = integer::ones(b, b.ty(high), 0, bits - 1);
    let high = extremes(true).0.apply(b, &[high, greatest]);
    b.resize(high, ty, false)
}
