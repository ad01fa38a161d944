//! Arithmetic on integers that fit one register.

use super::{Known, Legaliser};
use crate::generic::{BinaryOp, BitsOp, Comparison, Inst, Op};
use crate::ir::{Extension, Value};

/// What `op` needs of the bits above the widths of its left and right operands.
pub(super) fn needs(op: BinaryOp) -> (Extension, Extension) {
    match op {
        BinaryOp::SDiv | BinaryOp::SRem => (Extension::Sign, Extension::Sign),
        BinaryOp::UDiv | BinaryOp::URem | BinaryOp::LShr => (Extension::Zero, Extension::Zero),
        BinaryOp::AShr => (Extension::Sign, Extension::Zero),
        BinaryOp::Shl => (Extension::None, Extension::Zero),
        _ => (Extension::None, Extension::None),
    }
}

pub(super) fn extension(signed: bool) -> Extension {
    if signed { Extension::Sign } else { Extension::Zero }
}

impl Legaliser<'_> {
    /// The register for the result of `inst`, or none if it has no narrow form.
    pub(super) fn narrow(&mut self, inst: &Inst) -> Option<Value> {
        let x = inst.args().first()?.value;
        let (ty, _) = self.registers(self.b.ty(inst.results().first()?.value));
        Some(match inst.op {
            Op::Binary { op } => {
                let (left, right) = needs(op);
                let (x, y) = (self.extend_narrow(x, left), self.extend_narrow(inst.arg(1), right));
                self.binary(op, x, y)
            }
            Op::Compare { relation } => {
                let y = inst.arg(1);
                let either_will_do = matches!(relation, Comparison::Eq | Comparison::Ne);
                let signed = relation.is_signed()
                    || either_will_do && self.is_sign_extended(x) && self.is_sign_extended(y);
                let extension = extension(signed);
                let (x, y) = (self.extend_narrow(x, extension), self.extend_narrow(y, extension));
                self.compare(relation, x, y)
            }
            Op::FloatCompare { .. } => {
                let args = [self.low(x), self.low(inst.arg(1))];
                let truth = self.b.emit(inst.op, ty, &args);
                self.known[truth] = Known::extended(1, Extension::Zero);
                truth
            }
            Op::Bitcast => self.low(x),
            Op::Bits { op } => self.narrow_bits(op, x),
            Op::FloatToInt { signed } | Op::IntToFloat { signed } => {
                let x = self.extend_narrow(x, extension(signed));
                self.b.emit(inst.op, ty, &[x])
            }
            _ => return None,
        })
    }

    /// Compares two registers.
    pub(super) fn compare(&mut self, relation: Comparison, x: Value, y: Value) -> Value {
        let truth = self.b.compare(relation, x, y);
        self.known[truth] = Known::extended(1, Extension::Zero);
        truth
    }

    fn narrow_bits(&mut self, op: BitsOp, value: Value) -> Value {
        let (bits, low) = (self.bits(value), self.low(value));
        let ty = self.b.ty(low);
        let spare = u64::from(ty.bits() - bits);
        let register = match op {
            BitsOp::LeadingZeros | BitsOp::CountOnes => self.extend_narrow(value, Extension::Zero),
            BitsOp::TrailingZeros => self.binary_with(BinaryOp::Or, low, 1 << bits),
            BitsOp::SwapBytes | BitsOp::Reverse => low,
        };
        let result = self.b.emit(Op::Bits { op }, ty, &[register]);
        match op {
            BitsOp::LeadingZeros => self.binary_with(BinaryOp::Sub, result, spare),
            BitsOp::SwapBytes | BitsOp::Reverse => self.binary_with(BinaryOp::LShr, result, spare),
            BitsOp::TrailingZeros | BitsOp::CountOnes => result,
        }
    }
}
