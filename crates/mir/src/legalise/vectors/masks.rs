//! Gets one scalar from all the lanes of a mask, or of another part.

use super::parts::bitcast;
use super::split::Splitter;
use crate::generic::{BinaryOp, Comparison, Lanes, Op, Reduction};
use crate::ir::{Type, Value, low_bits};

const SUM: Op = Op::Reduce { op: Reduction::Add };

impl Splitter<'_> {
    /// The reduction of `vector`, unless that must be unrolled.
    pub fn reduce_parts(&mut self, op: Reduction, vector: Value) -> Option<Value> {
        use Reduction::{And, Mul, Or, SignedMaximum, SignedMinimum};
        use Reduction::{UnsignedMaximum, UnsignedMinimum};
        let (ty, part) = (self.b.ty(vector), self.part_of(vector)?);
        if ty.lane() != Type::I1 {
            let op = Op::Reduce { op };
            let is_whole = ty == part && self.unit.has(op, ty, ty.lane());
            let parts = is_whole.then(|| self.parts(vector, part))?;
            return Some(self.b.emit(op, ty.lane(), &parts));
        }
        // Any lane is set if the greatest is, and all are if the least is.
        let (join, extreme, relation, bits) = match op {
            Or | UnsignedMaximum | SignedMinimum => {
                (BinaryOp::Or, UnsignedMaximum, Comparison::Ne, 0)
            }
            And | Mul | UnsignedMinimum | SignedMaximum => {
                (BinaryOp::And, UnsignedMinimum, Comparison::Eq, u64::MAX)
            }
            _ => return None,
        };
        let extreme = Op::Reduce { op: extreme };
        // The bytes of a mask are a mask too.
        let bytes = Type::I8.filling(part.bits());
        if ty.lanes().is_multiple_of(part.lanes()) && self.unit.has(extreme, bytes, Type::I8) {
            let parts = self.parts(vector, part).into_iter();
            let joined = parts.reduce(|x, y| self.b.binary(join, x, y))?;
            let joined = bitcast(&mut self.b, joined, bytes);
            let byte = self.b.emit(extreme, Type::I8, &[joined]);
            return Some(self.b.compare_with(Comparison::Ne, byte, 0));
        }
        let all = self.bitmask(vector)?;
        Some(self.b.compare_with(relation, all, low_bits(bits, ty.lanes() as u32)))
    }

    /// The integer with a bit for each lane of a mask, unless that must be unrolled.
    pub fn bitmask(&mut self, mask: Value) -> Option<Value> {
        let (count, part) = (self.b.ty(mask).lanes(), self.part_of(mask)?);
        let summed = if part.lanes() == 16 { Type::I16.filling(128) } else { part };
        let is_native = self.unit.has(Op::Bitmask, part, Type::I32);
        if count > 64 || !(is_native || self.unit.has(SUM, summed, summed.lane())) {
            return None;
        }
        let ty = Type::int(count as u32);
        let mut all = self.b.constant(ty, 0);
        for (index, each) in self.parts(mask, part).into_iter().enumerate() {
            let bits = match is_native {
                true => self.b.emit(Op::Bitmask, Type::I32, &[each]),
                false => self.sum_of_weights(each, summed),
            };
            let bits = self.b.resize(bits, ty, false);
            let bits = self.b.binary_with(BinaryOp::Shl, bits, (index * part.lanes()) as u64);
            all = self.b.binary(BinaryOp::Or, all, bits);
        }
        Some(all)
    }

    /// Keeps its own bit in each lane, and adds up the lanes as a `summed`.
    fn sum_of_weights(&mut self, mask: Value, summed: Type) -> Value {
        let (part, b) = (self.b.ty(mask), &mut self.b);
        let weights: Lanes =
            (0..part.lanes()).map(|lane| b.constant(part.lane(), 1 << (lane % 8))).collect();
        let weights = b.build(&weights);
        let mut bits = b.binary(BinaryOp::And, mask, weights);
        if part != summed {
            // The second eight bytes become the upper halves of wider lanes.
            bits = b.permute(bits, (0..16).map(|at| at / 2 + at % 2 * 8));
            bits = bitcast(b, bits, summed);
        }
        b.emit(SUM, summed.lane(), &[bits])
    }
}
