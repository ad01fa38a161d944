//! Additions, logic and multiplications.

use super::Selector;
use crate::aarch64::isa::{AluOp, Extend, MultiplyOp, Op, Register, Shift, Size, immediate};
use crate::generic::BinaryOp;
use crate::ir::{Operand, Value, low_bits};

/// The forms that the second operand of an [`AluOp`] can take, from the least work saved to the most.
#[derive(Clone, Copy)]
enum Second {
    Plain(Value),
    Shifted(Value, Shift, u8),
    Extended(Value, Extend, u8),
    Immediate(u64),
}

impl Second {
    fn saving(self) -> u8 {
        match self {
            Second::Plain(_) => 0,
            Second::Shifted(..) | Second::Extended(_, _, 0) => 1,
            Second::Extended(..) => 2,
            Second::Immediate(_) => 3,
        }
    }
}

impl Selector<'_> {
    pub(super) fn binary(&mut self, op: BinaryOp, result: Value, a: Value, b: Value) {
        match op {
            BinaryOp::Add => self.add(result, a, b),
            BinaryOp::Sub => self.subtract(result, a, b),
            BinaryOp::Mul => self.multiply(result, a, b),
            BinaryOp::SDiv => self.divide(result, a, b, true),
            BinaryOp::UDiv => self.divide(result, a, b, false),
            BinaryOp::SRem => self.remainder(result, a, b, true),
            BinaryOp::URem => self.remainder(result, a, b, false),
            BinaryOp::And => self.and(result, a, b),
            BinaryOp::Or => self.commutative(AluOp::Or, result, a, b),
            BinaryOp::Xor => self.xor(result, a, b),
            BinaryOp::Shl => self.shift(Shift::Left, result, a, b),
            BinaryOp::LShr => self.shift(Shift::Right, result, a, b),
            BinaryOp::AShr => self.shift(Shift::SignedRight, result, a, b),
        }
    }

    pub(super) fn add(&mut self, result: Value, a: Value, b: Value) {
        for (product, addend) in [(b, a), (a, b)] {
            if self.as_constant(addend).is_none() && self.accumulate(result, product, addend, false)
            {
                return;
            }
        }
        self.commutative(AluOp::Add, result, a, b);
    }

    fn subtract(&mut self, result: Value, a: Value, b: Value) {
        if !self.accumulate(result, b, a, true) {
            self.alu(AluOp::Sub, self.size(result), result.into(), a, b);
        }
    }

    fn xor(&mut self, result: Value, a: Value, b: Value) {
        if self.as_signed_constant(b) == Some(-1) {
            let zero = self.function.values.constant(self.ty(a), 0);
            self.alu(AluOp::OrNot, self.size(result), result.into(), zero, a);
        } else {
            self.commutative(AluOp::Xor, result, a, b);
        }
    }

    pub(super) fn commutative(&mut self, op: AluOp, result: Value, a: Value, b: Value) {
        let size = self.size(result);
        let (a, b) = if self.absorbs_more(op, size, a, b) { (b, a) } else { (a, b) };
        self.alu(op, size, result.into(), a, b);
    }

    /// Whether `op` would absorb more of `a` than of `b` as its second operand.
    pub(super) fn absorbs_more(&self, op: AluOp, size: Size, a: Value, b: Value) -> bool {
        let saving = |value| {
            let (absorbing, second) = self.second(op, size, value);
            second.saving() + u8::from(absorbing != op)
        };
        saving(a) > saving(b)
    }

    /// Emits `result = a op b`.
    pub(super) fn alu(&mut self, op: AluOp, size: Size, result: Operand, a: Value, b: Value) {
        let (op, second) = self.second(op, size, b);
        let (op, args) = match second {
            Second::Immediate(value) => {
                let a = self.register(a);
                return self.emit(Op::Immediate { op, size, value }, &[result], &[a]);
            }
            Second::Extended(inner, extend, amount) if !self.is_zero(a) => (
                Op::Extended { op, size, extend, amount },
                [self.register(a), self.register(inner)],
            ),
            Second::Shifted(inner, shift, amount) => {
                let args = [self.register_or_zero(a), self.register(inner)];
                (Op::Shifted { op, size, shift, amount }, args)
            }
            Second::Plain(b) => (Op::plain(op, size), [self.register_or_zero(a), self.register(b)]),
            Second::Extended(..) => (Op::plain(op, size), [Register::ZERO.into(), b.into()]),
        };
        self.emit(op, &[result], &args);
    }

    /// The best form for `value` as the second operand of `op`, and the operation that takes it so.
    fn second(&self, op: AluOp, size: Size, value: Value) -> (AluOp, Second) {
        if let Some(bits) = self.as_constant(value) {
            return immediate_form(op, size, bits).unwrap_or((op, Second::Plain(value)));
        }
        let (op, value) = match (op.opposite(), self.as_complement(value)) {
            (Some(opposite), Some(inner)) if op.is_logical() => (opposite, inner),
            _ => (op, value),
        };
        let shifted = self.as_shift(value).filter(|_| self.definitions.has_one_use(value));
        let extended = match shifted {
            _ if op.is_logical() => None,
            Some((inner, Shift::Left, amount @ ..=4)) => self.as_extension(inner).zip(Some(amount)),
            _ => self.as_extension(value).zip(Some(0)),
        };
        let second = match (extended, shifted) {
            (Some(((inner, extend), amount)), _) => Second::Extended(inner, extend, amount),
            (None, Some((inner, shift, amount))) => Second::Shifted(inner, shift, amount),
            (None, None) => Second::Plain(value),
        };
        (op, second)
    }

    /// The `a` of a `value` that is `!a`.
    pub(super) fn as_complement(&self, value: Value) -> Option<Value> {
        let (inner, ones) = self.definitions.arguments(value, BinaryOp::Xor)?;
        (self.as_signed_constant(ones) == Some(-1)).then_some(inner)
    }

    fn multiply(&mut self, result: Value, a: Value, b: Value) {
        let size = self.size(result);
        let (a, b) = if self.as_constant(a).is_some() { (b, a) } else { (a, b) };
        match self.as_constant(b) {
            Some(factor) if factor.is_power_of_two() => {
                self.shift_by(Shift::Left, result, a, factor.ilog2() as u8);
            }
            Some(factor @ 3..) if (factor - 1).is_power_of_two() => {
                let (a, amount) = (self.register(a), factor.ilog2() as u8);
                let add = Op::Shifted { op: AluOp::Add, size, shift: Shift::Left, amount };
                self.define(result, add, &[a, a]);
            }
            _ => self.multiply_add(result, [a, b], Register::ZERO.into(), false),
        }
    }

    /// Emits `result = addend ± product` as one instruction, if that saves one.
    fn accumulate(&mut self, result: Value, product: Value, addend: Value, subtract: bool) -> bool {
        let Some((a, b)) = self.definitions.arguments(product, BinaryOp::Mul) else { return false };
        let is_shift = self.as_constant(b).is_some_and(u64::is_power_of_two);
        if is_shift || !self.definitions.is_absorbable(product, self.block) {
            return false;
        }
        let addend = self.register_or_zero(addend);
        self.multiply_add(result, [a, b], addend, subtract);
        true
    }

    fn multiply_add(
        &mut self,
        result: Value,
        factors: [Value; 2],
        addend: Operand,
        subtract: bool,
    ) {
        let size = self.size(result);
        let narrowed = |extend: Extend, factor| match self.as_signed_constant(factor) {
            Some(constant) => i32::try_from(constant).is_ok_and(|low| low >= 0).then_some(factor),
            None => {
                self.as_extension(factor).filter(|found| found.1 == extend).map(|found| found.0)
            }
        };
        let long = |op, extend| {
            let narrow = [narrowed(extend, factors[0])?, narrowed(extend, factors[1])?];
            (size == Size::X).then_some((op, narrow))
        };
        let (op, [a, b]) = long(MultiplyOp::SignedLong, Extend::Sxtw)
            .or_else(|| long(MultiplyOp::UnsignedLong, Extend::Uxtw))
            .unwrap_or((MultiplyOp::Plain, factors));
        let args = [self.register(a), self.register(b), addend];
        self.define(result, Op::Multiply { op, size, subtract }, &args);
    }
}

fn immediate_form(op: AluOp, size: Size, bits: u64) -> Option<(AluOp, Second)> {
    let negated = low_bits(bits.wrapping_neg(), size.bits());
    match op {
        AluOp::AndNot | AluOp::OrNot | AluOp::XorNot => None,
        _ if op.is_logical() => {
            immediate::logical(size, bits).map(|_| (op, Second::Immediate(bits)))
        }
        _ if immediate::arithmetic(bits).is_some() => Some((op, Second::Immediate(bits))),
        _ => {
            immediate::arithmetic(negated).and(op.opposite()).zip(Some(Second::Immediate(negated)))
        }
    }
}
