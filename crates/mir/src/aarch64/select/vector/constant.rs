//! Puts constant vectors in registers.

use super::Selector;
use crate::aarch64::isa::{Access, Op, Shape, SimdOp, Size, immediate};
use crate::aarch64::select::constant::Constant;
use crate::ir::{Operand, Type, Value, low_bits};

impl Selector<'_> {
    /// A register that holds `bits`, as an `f64` or an `f128`.
    pub(in crate::aarch64::select) fn vector_constant(&mut self, ty: Type, bits: u128) -> Operand {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        if ty.bits() == 64 || low == high {
            if immediate::vector(low).is_some() {
                return self.compute(ty, Op::VectorImmediate { bits: low }, &[]);
            }
            // Up to three instructions are smaller than a load with its constant.
            let period = [16, 32].into_iter().find(|&period| low.rotate_left(period) == low);
            let is_short = low >> 32 == 0 || immediate::logical(Size::X, low).is_some();
            if let Some(lane_bits) = period.or(is_short.then_some(64)) {
                let lane = Type::int(lane_bits).widened();
                let make = Op::Constant { size: Size::of(lane), bits: low_bits(low, lane_bits) };
                let lane = self.compute(lane, make, &[]);
                let shape = Shape::vector(lane_bits, 128);
                return self.compute(ty, Op::simd(SimdOp::DupGeneral, shape), &[lane]);
            }
        }
        let access = if high == 0 { Access::D } else { Access::Q };
        let bits = self.function.literals.push(bits);
        self.compute(ty, Op::LoadLiteral { access, bits }, &[])
    }

    /// A register that holds these bytes, of which there are 8 or 16.
    pub(super) fn constant_bytes(&mut self, bytes: impl DoubleEndedIterator<Item = u8>) -> Value {
        let push = |(bits, width), byte| (bits << 8 | u128::from(byte), width + 8);
        let (bits, width) = bytes.rev().fold((0, 0), push);
        self.shared(Constant::vector(width, bits)).value
    }

    /// Whether one instruction makes `value` from nothing.
    pub(super) fn is_vector_immediate(&self, value: Value) -> bool {
        let is_repeated =
            |bits: &u128| self.ty(value).bits() == 64 || bits.rotate_left(64) == *bits;
        let bits = self.function.values.vector_bits(value).filter(is_repeated);
        bits.is_some_and(|bits| immediate::vector(bits as u64).is_some())
    }

    pub(super) fn is_all_ones(&self, value: Value) -> bool {
        self.function.values.vector_bits(value) == Some(u128::MAX >> (128 - self.ty(value).bits()))
    }
}
