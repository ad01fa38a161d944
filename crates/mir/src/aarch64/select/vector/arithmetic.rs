//! The lane-wise operations and reductions that are not simply one instruction.

use super::{Selector, Simd, arrangement, bytes};
use crate::aarch64::isa::{Shape, SimdOp};
use crate::generic::{BinaryOp, BitsOp, Inst, Reduction};
use crate::ir::{Type, Value};

/// A vector of `bits` bits in all, with integer lanes.
fn integers(lane_bits: u32, bits: u32) -> Type {
    Type::int(lane_bits).filling(bits)
}

impl Selector<'_> {
    pub(super) fn binary_on_lanes(&mut self, op: BinaryOp, result: Value, a: Value, b: Value) {
        let ty = self.ty(result);
        let (op, shape) = match op {
            BinaryOp::Add => (SimdOp::Add, Shape::of(ty)),
            BinaryOp::Sub => (SimdOp::Sub, Shape::of(ty)),
            BinaryOp::Mul if ty.lane_bits() == 64 => return self.multiply_doubles(result, [a, b]),
            BinaryOp::Mul => (SimdOp::Mul, Shape::of(ty)),
            BinaryOp::And => (SimdOp::And, bytes(ty)),
            BinaryOp::Or if let Some(args) = self.as_merge(a, b) => {
                return self.simd(result, SimdOp::Bsl, bytes(ty), &args);
            }
            BinaryOp::Or => (SimdOp::Orr, bytes(ty)),
            _ => (SimdOp::Eor, bytes(ty)),
        };
        self.simd(result, op, shape, &[a, b]);
    }

    /// The mask and the two sides, if `a` and `b` are what a constant and its opposite leave of those.
    fn as_merge(&self, a: Value, b: Value) -> Option<[Value; 3]> {
        let masked = |value| {
            let (side, mask) = self.definitions.arguments(value, BinaryOp::And)?;
            let bits = self.function.values.vector_bits(mask).filter(|_| self.is_spare(value))?;
            Some((side, mask, bits))
        };
        let ((if_set, mask, set), (if_clear, _, clear)) = (masked(a)?, masked(b)?);
        ((set ^ clear).count_ones() == self.ty(a).bits()).then_some([mask, if_set, if_clear])
    }

    /// No instruction multiplies lanes of 64 bits, so this does it by halves.
    fn multiply_doubles(&mut self, result: Value, factors: [Value; 2]) {
        let (ty, halves) = (self.ty(result), integers(32, 128));
        if let Some(long) = self.lengthened(&Simd::new(SimdOp::Mul, Shape::V2D, &factors)) {
            return self.finish(result, long);
        }
        let cut = factors.map(|factor| self.as_low_word(factor));
        let lows = [0, 1].map(|index| {
            let whole = cut[index].unwrap_or(factors[index]);
            self.step(integers(32, 64), Simd::new(SimdOp::Xtn, Shape::V2S, &[whole]))
        });
        if cut.iter().all(Option::is_some) {
            return self.simd(result, SimdOp::Umull, Shape::V2S, &lows);
        }
        let swapped = self.step(halves, Simd::new(SimdOp::Rev64, Shape::V4S, &factors[1..]));
        let crossed = self.step(halves, Simd::new(SimdOp::Mul, Shape::V4S, &[factors[0], swapped]));
        let sums = self.step(ty, Simd::new(SimdOp::Uaddlp, Shape::V4S, &[crossed]));
        let highs = self.step(ty, Simd::new(SimdOp::Shl, Shape::V2D, &[sums]).with(32));
        self.simd(result, SimdOp::Umlal, Shape::V2S, &[highs, lows[0], lows[1]]);
    }

    /// If no lane of `value` has more than 32 bits, a vector whose lanes end in the same 32.
    fn as_low_word(&self, value: Value) -> Option<Value> {
        let fits = |constant| self.as_constant(constant).is_some_and(|bits| bits >> 32 == 0);
        match self.definitions.binary(value) {
            Some((BinaryOp::And, inner, mask)) if self.as_constant(mask) == Some(0xffff_ffff) => {
                Some(inner)
            }
            Some((BinaryOp::And, _, mask)) => fits(mask).then_some(value),
            Some((BinaryOp::LShr, _, count)) => (self.as_constant(count)? >= 32).then_some(value),
            _ => {
                let made = self.made(value).map(|it| (it.op, it.shape.lane_bits(), it.immediate));
                (fits(value) || made == Some((SimdOp::Ushll, 32, 0))).then_some(value)
            }
        }
    }

    pub(super) fn shift_lanes(&mut self, op: BinaryOp, result: Value, a: Value, count: Value) {
        let (ty, shape) = (self.ty(result), Shape::of(self.ty(result)));
        let (by_constant, by_register) = match op {
            BinaryOp::Shl => (SimdOp::Shl, SimdOp::Ushl),
            BinaryOp::LShr => (SimdOp::Ushr, SimdOp::Ushl),
            _ => (SimdOp::Sshr, SimdOp::Sshl),
        };
        match self.as_constant(count).map(|count| count % u64::from(ty.lane_bits())) {
            Some(0) => self.rename(result, a),
            Some(amount) => self.simd_with(result, by_constant, shape, amount as u8, &[a]),
            None if op == BinaryOp::Shl => self.simd(result, by_register, shape, &[a, count]),
            None => {
                let leftwards = self.negated_counts(count, ty);
                self.simd(result, by_register, shape, &[a, leftwards]);
            }
        }
    }

    /// A shift reads only the low byte of each lane of its count.
    fn negated_counts(&mut self, counts: Value, ty: Type) -> Value {
        match self.function.values.vector_bits(counts) {
            Some(bits) => {
                let bytes = bits.to_le_bytes().into_iter().take(ty.bytes() as usize);
                self.constant_bytes(bytes.map(u8::wrapping_neg))
            }
            None => self.negation(counts, ty),
        }
    }

    /// The negation of `vector`. It is made once, and in the block that makes the vector, which is
    /// usually outside the loop that shifts by it.
    fn negation(&mut self, vector: Value, ty: Type) -> Value {
        let negate = |selector: &mut Self| {
            selector.step(ty, Simd::new(SimdOp::Neg, Shape::of(ty), &[vector]))
        };
        let Some((block, _)) = self.emitted[self.function.values.resolve(vector)] else {
            return negate(self);
        };
        let negation = self.negations[vector].unwrap_or_else(|| match block == self.block {
            true => negate(self),
            false => self.at_end_of(block, |selector| negate(selector).into()).value,
        });
        *self.negations[vector].insert(negation)
    }

    pub(super) fn high_products(&mut self, signed: bool, result: Value, a: Value, b: Value) {
        let (ty, multiply) = (self.ty(result), if signed { SimdOp::Smull } else { SimdOp::Umull });
        let (wide, half) = (integers(2 * ty.lane_bits(), 128), Shape::vector(ty.lane_bits(), 64));
        let low = self.step(wide, Simd::new(multiply, half, &[a, b]));
        if ty.bits() == 64 {
            return self.simd_with(result, SimdOp::Shrn, half, ty.lane_bits() as u8, &[low]);
        }
        let high = self.step(wide, Simd::new(multiply, half.full(), &[a, b]));
        self.simd(result, SimdOp::Uzp2, half.full(), &[low, high]);
    }

    pub(super) fn bits_of_lanes(&mut self, op: BitsOp, result: Value, a: Value) {
        let ty = self.ty(result);
        let swap = match ty.lane_bits() {
            8 => None,
            16 => Some((SimdOp::Rev16, bytes(ty))),
            32 => Some((SimdOp::Rev32, bytes(ty))),
            _ => Some((SimdOp::Rev64, bytes(ty))),
        };
        let reverse = swap.into_iter().chain([(SimdOp::Rbit, bytes(ty))]);
        let count_zeros = (SimdOp::Clz, arrangement(ty));
        let steps: Vec<_> = match op {
            BitsOp::LeadingZeros => vec![count_zeros],
            BitsOp::TrailingZeros => reverse.chain([count_zeros]).collect(),
            BitsOp::SwapBytes => swap.into_iter().collect(),
            BitsOp::Reverse => reverse.collect(),
            BitsOp::CountOnes => {
                let widths = [8, 16, 32].into_iter().filter(|&bits| bits < ty.lane_bits());
                let sums = widths.map(|bits| (SimdOp::Uaddlp, Shape::vector(bits, ty.bits())));
                [(SimdOp::Cnt, bytes(ty))].into_iter().chain(sums).collect()
            }
        };
        let Some((&(last, shape), earlier)) = steps.split_last() else {
            return self.rename(result, a);
        };
        let step = |value, &(op, shape)| self.step(ty, Simd::new(op, shape, &[value]));
        let value = earlier.iter().fold(a, step);
        self.simd(result, last, shape, &[value]);
    }

    pub(super) fn reduce(&mut self, op: Reduction, result: Value, vector: Value) {
        let ty = self.ty(vector);
        let (across, pairwise) = match op {
            Reduction::SignedMinimum => (SimdOp::Sminv, SimdOp::Sminp),
            Reduction::SignedMaximum => (SimdOp::Smaxv, SimdOp::Smaxp),
            Reduction::UnsignedMinimum => (SimdOp::Uminv, SimdOp::Uminp),
            Reduction::UnsignedMaximum => (SimdOp::Umaxv, SimdOp::Umaxp),
            Reduction::FloatMinimum => (SimdOp::Fminv, SimdOp::FminpPair),
            Reduction::FloatMaximum => (SimdOp::Fmaxv, SimdOp::FmaxpPair),
            _ if ty.lane_bits() == 64 => (SimdOp::Addv, SimdOp::AddpPair),
            _ => (SimdOp::Addv, SimdOp::Addp),
        };
        match Shape::of(ty) {
            _ if ty.lanes() == 1 => self.extract(result, vector, 0),
            shape if across.has(shape) => self.simd(result, across, shape, &[vector]),
            shape if pairwise.has(shape) => self.simd(result, pairwise, shape, &[vector, vector]),
            _ => self.simd(result, pairwise, Shape::of(ty.lane()), &[vector]),
        }
    }

    /// Doubles the width of the lanes in the low half of `narrow`.
    pub(super) fn lengthen(&mut self, signed: bool, result: Value, narrow: Value) {
        let ty = self.ty(result);
        let op = match signed {
            _ if ty.lane().is_float() => SimdOp::Fcvtl,
            true => SimdOp::Sshll,
            false => SimdOp::Ushll,
        };
        self.simd(result, op, Shape::vector(ty.lane_bits() / 2, 64), &[narrow]);
    }

    pub(super) fn narrow(&mut self, inst: &Inst) {
        let (result, lane) = (inst.result(), self.ty(inst.result()).lane());
        let op = if lane.is_float() { SimdOp::Fcvtn } else { SimdOp::Xtn };
        let narrowed = |wide| Simd::new(op, Shape::vector(lane.bits(), 64), &[wide]);
        match inst.arg_values().nth(1).filter(|&high| !self.function.values.is_undefined(high)) {
            None => self.finish(result, narrowed(inst.arg(0))),
            Some(high) => {
                let half = lane.filling(64);
                let halves = [inst.arg(0), high].map(|wide| self.step(half, narrowed(wide)));
                self.concatenate(result, halves);
            }
        }
    }
}
