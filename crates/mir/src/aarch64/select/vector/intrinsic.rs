//! Intrinsics that are instructions of the table of Advanced SIMD.

use smallvec::SmallVec;

use super::{Selector, Simd, arrangement, bytes};
use crate::aarch64::isa::{Layout, Shape, SimdOp};
use crate::generic::Inst;
use crate::intrinsics::Intrinsic;
use crate::ir::Value;
use crate::text::Field;

/// The instruction of a row, in the first view of the overload that it has.
fn instruction(intrinsic: Intrinsic) -> Option<(SimdOp, Shape)> {
    let (op, ty) = (SimdOp::named(intrinsic.simd_word()?)?, intrinsic.overload());
    let views = [Shape::of(ty), Shape::of(ty.lane()), arrangement(ty), bytes(ty)];
    Some((op, views.into_iter().find(|&shape| op.has(shape))?))
}

/// The forms of a shift by a vector that go left by an immediate, and that go right by one.
fn by_immediate(op: SimdOp) -> Option<(SimdOp, Option<SimdOp>)> {
    Some(match op {
        SimdOp::Sshl => (SimdOp::Shl, Some(SimdOp::Sshr)),
        SimdOp::Ushl => (SimdOp::Shl, Some(SimdOp::Ushr)),
        SimdOp::Srshl => (SimdOp::Shl, Some(SimdOp::Srshr)),
        SimdOp::Urshl => (SimdOp::Shl, Some(SimdOp::Urshr)),
        SimdOp::Sqshl => (SimdOp::SqshlImm, None),
        SimdOp::Uqshl => (SimdOp::UqshlImm, None),
        _ => return None,
    })
}

impl Selector<'_> {
    pub(in crate::aarch64::select) fn simd_intrinsic(&mut self, inst: &Inst, intrinsic: Intrinsic) {
        let (op, shape) = instruction(intrinsic).expect("a test checks every row");
        let mut args: SmallVec<[Value; 4]> = inst.arg_values().collect();
        let constant = intrinsic.constants().next().map(|(index, _)| args.remove(index));
        let constant = constant.and_then(|it| self.as_constant(it)).unwrap_or(0) as u32;
        let plain = Simd::new(op, shape, &args);
        let chosen = match op.layout() {
            Layout::Sm3Round => plain.on_lane(constant),
            _ if shape == Shape::V1D => self.on_second_lanes(&plain).unwrap_or(plain),
            _ => self.constant_shift(&plain).unwrap_or(plain.with(constant)),
        };
        self.finish(inst.result(), chosen);
    }

    /// LLVM writes `vmull_high_p64` as a product of two integers.
    fn on_second_lanes(&self, plain: &Simd) -> Option<Simd> {
        let whole = |index: usize| {
            let (vector, lane) = self.as_lane(plain.args[index], 64)?;
            let (whole, lane) = self.lane_of_whole(vector, lane, 64);
            (lane == 1).then_some(whole)
        };
        Some(Simd::new(plain.op, Shape::V2D, &[whole(0)?, whole(1)?]))
    }

    /// LLVM writes `vrshr_n` and its kin as shifts by a vector. The low byte of a lane is the count.
    fn constant_shift(&self, plain: &Simd) -> Option<Simd> {
        let (left, right) = by_immediate(plain.op)?;
        let count = self.as_constant(plain.args[1])? as i8;
        let (amount, bits) = (u32::from(count.unsigned_abs()), plain.shape.lane_bits());
        let op = match count {
            0.. => Some(left).filter(|_| amount < bits),
            _ => right.filter(|_| amount <= bits),
        };
        Some(Simd::new(op?, plain.shape, &plain.args[..1]).with(amount))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_names_an_instruction_with_as_many_arguments() {
        for intrinsic in Intrinsic::all().filter(|it| it.simd_word().is_some()) {
            let (op, shape) = instruction(intrinsic).unwrap_or_else(|| panic!("{intrinsic}"));
            let registers = intrinsic.args().len() - intrinsic.constants().count();
            assert_eq!(op.arguments(shape), registers, "{intrinsic}");
        }
    }
}
