//! Divisions and remainders. Dividing by a constant becomes a shift, or a multiplication by its
//! reciprocal after Granlund and Montgomery.

use super::Selector;
use crate::aarch64::isa::{
    self, AluOp, Condition, MultiplyOp, Op, Register, SelectOp, Shift, Size,
};
use crate::generic::reciprocal;
use crate::ir::{Type, Value};
use crate::pass::Level;

impl Selector<'_> {
    pub(super) fn divide(&mut self, result: Value, a: Value, b: Value, signed: bool) {
        let size = self.size(result);
        let power = self.as_constant(b).filter(|divisor| divisor.is_power_of_two());
        match power.map(|divisor| divisor.ilog2() as u8) {
            Some(amount) if !signed => self.shift_by(Shift::Right, result, a, amount),
            Some(amount @ 1..=12) => {
                // A shift rounds down, so a negative dividend is raised first.
                let (a, value) = (self.register(a), (1 << amount) - 1);
                let raised =
                    self.compute(size.ty(), Op::Immediate { op: AluOp::Add, size, value }, &[a]);
                let compare = Op::Immediate { op: AluOp::SubSetFlags, size, value: 0 };
                self.emit(compare, &[Register::ZERO.into()], &[a]);
                let select = Op::Select { op: SelectOp::Plain, size, condition: Condition::Lt };
                let dividend = self.compute(size.ty(), select, &[raised, a]);
                self.define(result, Op::shift(size, Shift::SignedRight, amount), &[dividend]);
            }
            _ if self.divide_by_multiplying(result, a, b, signed) => {}
            _ => {
                let op = match signed {
                    true => isa::BinaryOp::SignedDivide,
                    false => isa::BinaryOp::UnsignedDivide,
                };
                let args = [self.register(a), self.register(b)];
                self.define(result, Op::Binary { op, size }, &args);
            }
        }
    }

    pub(super) fn remainder(&mut self, result: Value, a: Value, b: Value, signed: bool) {
        let size = self.size(result);
        let quotient = self.function.values.fresh(size.ty());
        self.divide(quotient, a, b, signed);
        let args = [quotient.into(), self.register(b), self.register(a)];
        self.define(result, Op::Multiply { op: MultiplyOp::Plain, size, subtract: true }, &args);
    }

    /// Says whether it could: `b` must be a positive constant whose reciprocal fits in a register.
    fn divide_by_multiplying(&mut self, result: Value, a: Value, b: Value, signed: bool) -> bool {
        let size = self.size(result);
        let divisor =
            self.as_signed_constant(b).filter(|&divisor| divisor > 2 && self.level != Level::Fast);
        let Some((factor, amount)) =
            divisor.and_then(|divisor| reciprocal(divisor as u64, size.bits(), signed))
        else {
            return false;
        };
        let (a, factor) = (self.register(a), self.integer(size, factor));
        let (product, amount) = match (size, signed) {
            (Size::W, _) => {
                let op = if signed { MultiplyOp::SignedLong } else { MultiplyOp::UnsignedLong };
                let multiply = Op::Multiply { op, size: Size::X, subtract: false };
                (
                    self.compute(Type::I64, multiply, &[a, factor, Register::ZERO.into()]),
                    amount + 32,
                )
            }
            (Size::X, _) => (self.compute(Type::I64, high_product(signed), &[a, factor]), amount),
        };
        let shift =
            Op::shift(Size::X, if signed { Shift::SignedRight } else { Shift::Right }, amount);
        if signed {
            // That rounds down, which is one too low for a negative dividend.
            let floor = self.compute(size.ty(), shift, &[product]);
            let add_sign = Op::Shifted {
                op: AluOp::Add,
                size,
                shift: Shift::Right,
                amount: size.bits() as u8 - 1,
            };
            self.define(result, add_sign, &[floor, a]);
        } else {
            self.define(result, shift, &[product]);
        }
        true
    }
}

pub fn high_product(signed: bool) -> Op {
    let op = match signed {
        true => isa::BinaryOp::SignedMultiplyHigh,
        false => isa::BinaryOp::UnsignedMultiplyHigh,
    };
    Op::Binary { op, size: Size::X }
}
