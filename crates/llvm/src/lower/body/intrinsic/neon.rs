//! The intrinsics of AArch64's vector unit that are not just one row of its tables.

use std::iter::repeat_n;

use varloc_mir::generic::{BinaryOp, Comparison};
use varloc_mir::ir::{Type, Value};

use super::{Call, Lanewise};
use crate::error::Result;
use crate::lower::body::{Lowering, Typed};
use crate::model::{Class, Ty};

#[derive(Clone, Copy, Debug)]
pub enum Neon {
    /// Combines all lanes at their own width. Any further bits of the result are zero.
    Across(Lanewise),
    /// Adds all lanes at twice their width, and extends that to the result's.
    LongSum { signed: bool },
    /// Adds floats in pairs, until one is left.
    FloatSum,
    /// The row of this name, whose second operand is one lane of a vector.
    ByLane(&'static str),
    /// `sqshlu`, whose count is the first lane of a constant.
    ShiftToUnsigned,
}

impl Neon {
    /// `name` is what follows `llvm.aarch64.neon.`.
    pub fn named(name: &str) -> Option<Neon> {
        Some(match name {
            "saddv" | "uaddv" => Neon::Across(Lanewise::Binary(BinaryOp::Add)),
            "sminv" => Neon::Across(Lanewise::Extreme(Comparison::Slt)),
            "smaxv" => Neon::Across(Lanewise::Extreme(Comparison::Sgt)),
            "uminv" => Neon::Across(Lanewise::Extreme(Comparison::Ult)),
            "umaxv" => Neon::Across(Lanewise::Extreme(Comparison::Ugt)),
            "saddlv" | "uaddlv" => Neon::LongSum { signed: name == "saddlv" },
            "faddv" => Neon::FloatSum,
            "sqdmulh.lane" | "sqdmulh.laneq" => Neon::ByLane("aarch64.neon.sqdmulh"),
            "sqrdmulh.lane" | "sqrdmulh.laneq" => Neon::ByLane("aarch64.neon.sqrdmulh"),
            "sqshlu" => Neon::ShiftToUnsigned,
            _ => return None,
        })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn neon(&mut self, neon: Neon, call: &Call) -> Result<Typed> {
        let class = if matches!(neon, Neon::FloatSum) { Class::Float } else { Class::Integer };
        let x = self.argument_of(call, 0, class)?.members[0];
        let ty = self.b.ty(x);
        match neon {
            Neon::Across(op) => {
                let total = op.reduce(&mut self.b, None, x);
                self.extended_to_result(total, false, call)
            }
            Neon::LongSum { signed } => {
                let name = if signed { "aarch64.neon.saddlv" } else { "aarch64.neon.uaddlv" };
                let wide = Type::int(2 * ty.lane_bits().min(64));
                let total = self.tabled(name, wide.into(), &[x])?.members[0];
                self.extended_to_result(total, signed, call)
            }
            Neon::FloatSum => {
                let mut terms = x;
                for count in (1..ty.lanes().ilog2()).rev().map(|log| 1 << log) {
                    let own = self.b.ty(terms).into();
                    let sums = self.tabled("aarch64.neon.faddp", own, &[terms, terms])?.members[0];
                    terms = self.b.permute(sums, 0..count);
                }
                self.tabled("aarch64.neon.faddv", call.result, &[terms])
            }
            Neon::ByLane(name) => {
                let factors = self.argument_of(call, 1, Class::Integer)?.members[0];
                let lane = self.constant_argument(call, 2)? as usize;
                if !self.b.ty(factors).is_vector() || lane >= self.b.ty(factors).lanes() {
                    return Err(self.malformed("the second argument has no such lane"));
                }
                let factor = self.b.permute(factors, repeat_n(lane, ty.lanes()));
                self.tabled(name, call.result, &[x, factor])
            }
            Neon::ShiftToUnsigned => {
                let counts = self.argument_of(call, 1, Class::Integer)?.members[0];
                let count = self.b.lane(counts, 0);
                let count = self.b.resize(count, Type::I32, false);
                self.tabled("aarch64.neon.sqshlu", call.result, &[x, count])
            }
        }
    }

    fn extended_to_result(&mut self, total: Value, signed: bool, call: &Call) -> Result<Typed> {
        let ty = self.integer_result(call)?;
        Ok(Typed::single(Ty::from(ty), self.b.resize(total, ty, signed)))
    }
}
