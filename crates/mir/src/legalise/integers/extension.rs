//! Fills the bits above an integer's width, unless they are known to be right already.

use super::{Legaliser, Limbs, top_bits};
use crate::generic::{BinaryOp, Op};
use crate::ir::{Extension, Immediate, Type, Value, low_bits, sign_extend};

/// The fewest low bits of a register that all its other bits are known to extend.
#[derive(Clone, Copy)]
pub(super) struct Known {
    unsigned: u8,
    signed: u8,
}

impl Default for Known {
    fn default() -> Self {
        Known { unsigned: 64, signed: 64 }
    }
}

impl Known {
    pub(super) fn extended(bits: u32, extension: Extension) -> Known {
        let bits = bits as u8;
        match extension {
            Extension::None => Known::default(),
            Extension::Zero => Known { unsigned: bits, signed: bits + 1 },
            Extension::Sign => Known { unsigned: 64, signed: bits },
        }
    }

    /// What is true of both.
    pub(super) fn either(self, other: Known) -> Known {
        Known { unsigned: self.unsigned.max(other.unsigned), signed: self.signed.max(other.signed) }
    }
}

impl Legaliser<'_> {
    pub(super) fn known(&self, register: Value) -> Known {
        let Some(constant) = self.b.as_constant(register) else { return self.known[register] };
        let signed = sign_extend(constant, self.bits(register));
        Known {
            unsigned: (64 - constant.leading_zeros()) as u8,
            signed: (65 - (signed ^ (signed >> 63)).leading_zeros()) as u8,
        }
    }

    /// What is known of `x op y`, for registers.
    pub(super) fn known_of(&self, op: BinaryOp, x: Value, y: Value) -> Known {
        // The commonest operations tell nothing.
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) {
            return Known::default();
        }
        let (left, right) = (self.known(x), self.known(y));
        let unsigned = |bits: u8| Known::extended(bits.into(), Extension::Zero);
        let width = left.unsigned.min(self.bits(x) as u8);
        match (op, self.b.as_constant(y)) {
            (BinaryOp::And, _) => unsigned(left.unsigned.min(right.unsigned)),
            (BinaryOp::Or | BinaryOp::Xor, _) => left.either(right),
            (BinaryOp::LShr, Some(count @ ..64)) => unsigned(width.saturating_sub(count as u8)),
            (BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::URem, _) => unsigned(width),
            (BinaryOp::AShr, _) => Known::extended(left.signed.into(), Extension::Sign),
            _ => Known::default(),
        }
    }

    /// `x op y` on registers, noting what is known of the result.
    pub(super) fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        let result = self.b.binary(op, x, y);
        if result != x && result != y {
            self.known[result] = self.known_of(op, x, y);
        }
        result
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, x: Value, constant: u64) -> Value {
        let y = self.b.constant(self.b.ty(x), constant);
        self.binary(op, x, y)
    }

    /// Whether a value of the input needs no work to be sign-extended.
    pub(super) fn is_sign_extended(&mut self, value: Value) -> bool {
        let register = self.low(value);
        self.b.function.values.is_immediate(register)
            || u32::from(self.known(register).signed) <= self.bits(value)
    }

    /// The registers of a value of the input, with the bits above its width filled.
    pub(super) fn extend(&mut self, value: Value, extension: Extension) -> Limbs {
        let mut limbs = self.limbs(value);
        if extension != Extension::None && !self.is_legal(value) {
            let top = limbs.len() - 1;
            let (bits, signed) = (top_bits(self.bits(value)), extension == Extension::Sign);
            limbs[top] = self.extend_register(limbs[top], bits, signed);
        }
        limbs
    }

    /// As [`extend`](Self::extend), for a value that has one register.
    pub(super) fn extend_narrow(&mut self, value: Value, extension: Extension) -> Value {
        let register = self.low(value);
        if extension == Extension::None || self.is_legal(value) {
            return register;
        }
        self.extend_register(register, self.bits(value), extension == Extension::Sign)
    }

    pub(super) fn extend_register(&mut self, register: Value, bits: u32, signed: bool) -> Value {
        let (ty, known) = (self.b.ty(register), self.known(register));
        if bits >= ty.bits().min((if signed { known.signed } else { known.unsigned }).into()) {
            return register;
        }
        match self.b.function.values.as_immediate(register) {
            Some(Immediate::Undefined) => return self.b.constant(ty, 0),
            Some(Immediate::Bits(x)) if signed => {
                return self.b.constant(ty, sign_extend(x, bits) as u64);
            }
            _ => {}
        }
        if let Some(&done) = self.extended.get(&(register, bits, signed)) {
            return done;
        }
        let result = match (signed, bits) {
            (false, _) => self.binary_with(BinaryOp::And, register, low_bits(u64::MAX, bits)),
            (true, 8 | 16 | 32) => {
                self.b.emit(Op::SignExtendLow { bits: bits as u8 }, ty, &[register])
            }
            (true, 1) if known.unsigned <= 1 => {
                let zero = self.b.constant(ty, 0);
                self.b.binary(BinaryOp::Sub, zero, register)
            }
            (true, _) => {
                let at_top = self.b.binary_with(BinaryOp::Shl, register, (ty.bits() - bits).into());
                self.b.binary_with(BinaryOp::AShr, at_top, (ty.bits() - bits).into())
            }
        };
        if signed {
            self.known[result] = Known::extended(bits, Extension::Sign);
        }
        self.extended.insert((register, bits, signed), result);
        result
    }

    /// The registers of a value of the input, truncated or extended to `ty`.
    pub(super) fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Limbs {
        let mut limbs = match (ty.bits() > self.bits(value), signed) {
            (false, _) => self.limbs(value),
            (true, false) => self.extend(value, Extension::Zero),
            (true, true) => self.extend(value, Extension::Sign),
        };
        let (register, count) = self.registers(ty);
        limbs[0] = self.resize_register(limbs[0], register, signed);
        if limbs.len() < count as usize {
            let filler = self.filler(&limbs, signed);
            limbs.resize(count as usize, filler);
        }
        limbs.truncate(count as usize);
        limbs
    }

    /// Moves between `i32` and `i64`.
    pub(super) fn resize_register(&mut self, register: Value, ty: Type, signed: bool) -> Value {
        let (from, known) = (self.bits(register), self.known(register));
        let result = self.b.resize(register, ty, signed);
        if result != register {
            self.known[result] = match (from < ty.bits(), signed) {
                (false, _) => known,
                (true, false) => Known::extended(from.min(known.unsigned.into()), Extension::Zero),
                (true, true) => Known::extended(from.min(known.signed.into()), Extension::Sign),
            };
        }
        result
    }

    /// The limb that would extend `limbs`, whose top one has no junk.
    pub(super) fn filler(&mut self, limbs: &[Value], signed: bool) -> Value {
        match signed {
            true => self.b.binary_with(BinaryOp::AShr, limbs[limbs.len() - 1], 63),
            false => self.b.constant(Type::I64, 0),
        }
    }
}
