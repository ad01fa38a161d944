//! Shifts, masks, extensions and counts of bits.

use varloc_source::Operation;

use super::Selector;
use crate::aarch64::isa::{
    Access, AluOp, BitfieldOp, ConvertOp, Extend, Op, Precision, Register, Shift, SimdOp, Size,
    UnaryOp, VectorOp,
};
use crate::generic::{self, BinaryOp, BitsOp};
use crate::ir::{Derivation, Origin, Type, Value};

impl Selector<'_> {
    /// The parts of a `value` that is a shift by a constant.
    pub(super) fn as_shift(&self, value: Value) -> Option<(Value, Shift, u8)> {
        let (op, inner, by) = self.definitions.binary(value)?;
        let by = self.as_constant(by)?;
        let (shift, amount) = match op {
            BinaryOp::Shl => (Shift::Left, by),
            BinaryOp::LShr => (Shift::Right, by),
            BinaryOp::AShr => (Shift::SignedRight, by),
            BinaryOp::Mul if by.is_power_of_two() => (Shift::Left, by.ilog2().into()),
            _ => return None,
        };
        (amount < self.ty(value).bits().into()).then_some((inner, shift, amount as u8))
    }

    pub(super) fn as_left_shift(&self, value: Value) -> Option<(Value, u8)> {
        let (inner, shift, amount) = self.as_shift(value)?;
        (shift == Shift::Left).then_some((inner, amount))
    }

    /// The parts of a `value` that is the low bits of another: which, how many, and whether they
    /// are sign-extended. None also if the extension turned out to need no instruction.
    fn as_low_field(&self, value: Value) -> Option<(Value, u32, bool)> {
        let inst = self.definitions.inst(value)?;
        let (bits, signed) = match inst.op {
            generic::Op::ZeroExtend => (32, false),
            generic::Op::SignExtend => (32, true),
            generic::Op::SignExtendLow { bits } => (bits.into(), true),
            generic::Op::Binary { op: BinaryOp::And } => (self.as_low_mask(inst.arg(1))?, false),
            _ => return None,
        };
        let values = &self.function.values;
        (values.resolve(inst.arg(0)) != values.resolve(value)).then(|| (inst.arg(0), bits, signed))
    }

    /// The number of ones in a constant whose ones are all at the bottom.
    fn as_low_mask(&self, value: Value) -> Option<u32> {
        let mask = self.as_constant(value)?;
        (mask != 0 && mask.count_ones() == mask.trailing_ones()).then(|| mask.count_ones())
    }

    /// The parts of a `value` that an extended operand can compute.
    pub(super) fn as_extension(&self, value: Value) -> Option<(Value, Extend)> {
        let (inner, bits, signed) = self.as_low_field(value)?;
        let extend = match (bits, signed) {
            (8, false) => Extend::Uxtb,
            (16, false) => Extend::Uxth,
            (32, false) => Extend::Uxtw,
            (8, true) => Extend::Sxtb,
            (16, true) => Extend::Sxth,
            (32, true) => Extend::Sxtw,
            _ => return None,
        };
        (bits == 32 || self.definitions.has_one_use(value)).then_some((inner, extend))
    }

    pub(super) fn and(&mut self, result: Value, a: Value, b: Value) {
        let size = self.size(result);
        if let (Some((inner, Shift::Right | Shift::SignedRight, start)), Some(bits)) =
            (self.as_shift(a), self.as_low_mask(b))
            && u32::from(start) + bits <= size.bits()
            && self.definitions.has_one_use(a)
        {
            return self.bitfield(result, inner, false, start, start + bits as u8 - 1);
        }
        self.commutative(AluOp::And, result, a, b);
    }

    pub(super) fn shift(&mut self, shift: Shift, result: Value, a: Value, count: Value) {
        let size = self.size(result);
        if let Some(count) = self.as_constant(count) {
            return self.shift_by(shift, result, a, (count % u64::from(size.bits())) as u8);
        }
        // The instruction reads only the low bits of its count.
        let field = self.as_low_field(count).filter(|&(_, bits, _)| bits >= size.bits().ilog2());
        let args = [self.register(a), self.register(field.map_or(count, |(inner, ..)| inner))];
        self.define(result, Op::Binary { op: shift.by_register(), size }, &args);
    }

    pub(super) fn shift_by(&mut self, shift: Shift, result: Value, a: Value, amount: u8) {
        let size = self.size(result);
        let last = size.bits() as u8 - 1;
        if shift == Shift::Left
            && let Some((inner, bits, signed)) = self.as_low_field(a)
        {
            let top = (bits as u8 - 1).min(last - amount);
            return self.bitfield(result, inner, signed, amount.wrapping_neg() & last, top);
        }
        if shift != Shift::Left
            && let Some((inner, raised)) = self.as_left_shift(a)
        {
            let (signed, rotation) =
                (shift == Shift::SignedRight, amount.wrapping_sub(raised) & last);
            return self.bitfield(result, inner, signed, rotation, last - raised);
        }
        if shift != Shift::Left
            && let Some((inner, bits, signed)) = self.as_low_field(a)
            && signed == (shift == Shift::SignedRight)
            && u32::from(amount) < bits
        {
            return self.bitfield(result, inner, signed, amount, bits as u8 - 1);
        }
        let a = self.register(a);
        self.define(result, Op::shift(size, shift, amount), &[a]);
    }

    pub(super) fn rotate_left(&mut self, result: Value, a: Value, count: Value) {
        let size = self.size(result);
        if let Some(count) = self.as_constant(count) {
            let (a, amount) = (self.register(a), count.wrapping_neg() % u64::from(size.bits()));
            return self.define(result, Op::shift(size, Shift::Rotate, amount as u8), &[a, a]);
        }
        let args = [Register::ZERO.into(), self.register(count)];
        let back = self.compute(Type::I32, Op::plain(AluOp::Sub, Size::W), &args);
        self.shift(Shift::Rotate, result, a, back.value);
    }

    fn bitfield(&mut self, result: Value, a: Value, signed: bool, rotation: u8, top: u8) {
        let op = if signed { BitfieldOp::Signed } else { BitfieldOp::Unsigned };
        let (a, size) = (self.register(a), self.size(result));
        self.define(result, Op::Bitfield { op, size, rotation, top }, &[a]);
    }

    pub(super) fn sign_extend(&mut self, result: Value, a: Value, bits: u8) {
        if !self.extract_signed(result, a, bits.into()) {
            self.bitfield(result, a, true, 0, bits - 1);
        }
    }

    /// Extends an `i32` to an `i64`. Often the instruction that computes it does that as well.
    pub(super) fn widen(&mut self, wide: Value, narrow: Value, signed: bool) {
        if let Origin::Replaced(earlier) = self.function.values.origin(narrow)
            && let Some(extension) = self.definitions.inst(earlier)
            && self.definitions.inst(wide).is_some_and(|own| own.op == extension.op)
            && extension.arg(0) == narrow
        {
            return self.rename(wide, earlier);
        }
        if let Some((block, index)) = self.emitted[narrow]
            && let inst = &mut self.function.blocks[block].insts[index as usize]
            && let Some(op) = extending(inst.op, signed)
        {
            inst.op = op;
            inst.results_mut()[0].value = wide;
            self.emitted[narrow] = None;
            return self.merge_names(wide, narrow, signed);
        }
        match self.as_low_field(narrow) {
            Some((inner, bits @ ..32, is_signed)) if signed || !is_signed => {
                self.bitfield(wide, inner, is_signed, 0, bits as u8 - 1);
            }
            _ => self.bitfield(wide, narrow, signed, 0, 31),
        }
    }

    /// Makes `narrow` the low half of `wide`, which can still be recomputed in the way `narrow` could.
    fn merge_names(&mut self, wide: Value, narrow: Value, signed: bool) {
        let values = &mut self.function.values;
        let left = values.fresh(Type::I32);
        values.set_origin(left, values.origin(narrow));
        let operation = if signed { Operation::SignExtend(64) } else { Operation::ZeroExtend(64) };
        values.set_origin(wide, Origin::Derived(Derivation { operation, left, right: None }));
        values.replace(narrow, wide);
    }

    pub(super) fn bits(&mut self, op: BitsOp, result: Value, a: Value) {
        let size = self.size(result);
        let unary = |op| Op::Unary { op, size };
        let a = self.register(a);
        match op {
            BitsOp::LeadingZeros => self.define(result, unary(UnaryOp::LeadingZeros), &[a]),
            BitsOp::SwapBytes => self.define(result, unary(UnaryOp::ReverseBytes), &[a]),
            BitsOp::Reverse => self.define(result, unary(UnaryOp::ReverseBits), &[a]),
            BitsOp::TrailingZeros => {
                let reversed = self.compute(size.ty(), unary(UnaryOp::ReverseBits), &[a]);
                self.define(result, unary(UnaryOp::LeadingZeros), &[reversed]);
            }
            BitsOp::CountOnes => {
                let moved = |op| Op::Convert { op, size, precision: Precision::of(size.ty()) };
                let bytes = self.compute(Type::F64, moved(ConvertOp::FromBits), &[a]);
                let counts =
                    self.compute(Type::F64, Op::Vector { op: VectorOp::CountOnes }, &[bytes]);
                let total = self.compute(Type::F64, Op::Vector { op: VectorOp::Sum }, &[counts]);
                self.define(result, moved(ConvertOp::ToBits), &[total]);
            }
        }
    }
}

/// The operation that gives the 32-bit result of `op`, extended to 64 bits, at no extra cost.
fn extending(mut op: Op, signed: bool) -> Option<Op> {
    match op {
        Op::Load { .. } | Op::LoadIndexed { .. } | Op::LoadLow { .. } | Op::LoadSlot { .. } => {
            let access = op.access_mut()?;
            *access = match *access {
                Access::W if signed => Access::SignedWToX,
                Access::SignedByteToW if signed => Access::SignedByteToX,
                Access::SignedHalfToW if signed => Access::SignedHalfToX,
                other => other,
            };
            Some(op)
        }
        Op::Simd { op: SimdOp::UmovW, .. } if !signed => Some(op),
        Op::Shifted { size, .. }
        | Op::Extended { size, .. }
        | Op::Immediate { size, .. }
        | Op::Binary { size, .. }
        | Op::Unary { size, .. }
        | Op::Multiply { size, .. }
        | Op::Bitfield { size, .. }
        | Op::Extract { size, .. }
        | Op::Select { size, .. }
        | Op::Convert { size, .. } => (size == Size::W && !signed).then_some(op),
        _ => None,
    }
}
