//! The rules for extending, truncating and reinterpreting.

use std::cmp::Ordering;

use varloc_mir::generic::{BinaryOp, Comparison, Op};
use varloc_mir::ir::{Immediate, Type, Value, low_bits};

use super::graph::{Graph, Node};

impl Graph<'_> {
    /// The integer `value`, truncated or extended by `extension` to `ty`.
    pub(super) fn resize(&mut self, value: Value, ty: Type, extension: Op) -> Value {
        match self.bits(value).cmp(&ty.bits()) {
            Ordering::Less => self.unary(extension, ty, value),
            Ordering::Equal => value,
            Ordering::Greater => self.unary(Op::Truncate, ty, value),
        }
    }

    pub(super) fn zero_extension(&mut self, a: Value, ty: Type) -> Option<Value> {
        if let Some(constant) = self.as_constant(a) {
            return Some(self.constant(ty, constant));
        }
        let Node { op, args: [x, ..], .. } = self.node(a)?;
        match op {
            Op::ZeroExtend => Some(self.unary(op, ty, x)),
            // The truncation lost nothing.
            Op::Truncate if self.bits(x) <= 64 && self.range(x).max >> self.bits(a) == 0 => {
                Some(self.resize(x, ty, Op::ZeroExtend))
            }
            _ => None,
        }
    }

    pub(super) fn sign_extension(&mut self, a: Value, ty: Type) -> Option<Value> {
        if let Some(constant) = self.function.values.as_signed_constant(a) {
            let upper = if constant < 0 { u64::MAX } else { 0 };
            let limbs = [constant as u64].into_iter().chain(std::iter::repeat(upper));
            let limbs: Vec<_> = limbs.take(ty.bits().div_ceil(64) as usize).collect();
            let wide = self.function.values.wide_constant(ty, &limbs);
            return Some(self.leader(wide));
        }
        let Node { op, args: [x, ..], .. } = self.node(a)?;
        match op {
            Op::ZeroExtend | Op::SignExtend => Some(self.unary(op, ty, x)),
            _ if self.bits(a) <= 64 && self.ones(a) >> (self.bits(a) - 1) == 0 => {
                Some(self.unary(Op::ZeroExtend, ty, a))
            }
            _ => None,
        }
    }

    pub(super) fn truncation(&mut self, a: Value, ty: Type) -> Option<Value> {
        let values = &mut self.function.values;
        if let Some(limbs) =
            values.limbs(a).map(<[u64]>::to_vec).or(values.as_constant(a).map(|it| vec![it]))
        {
            let narrow = values.wide_constant(ty, &limbs);
            return Some(self.leader(narrow));
        }
        if values.is_undefined(a) {
            return Some(self.immediate(ty, Immediate::Undefined));
        }
        let Node { op, args: [x, y, _], .. } = self.node(a)?;
        let wanted = low_bits(u64::MAX, ty.bits());
        match op {
            Op::ZeroExtend | Op::SignExtend | Op::Truncate => Some(self.resize(x, ty, op)),
            _ if ty.bits() > 64 => None,
            Op::Binary { op: BinaryOp::And }
                if self.as_constant(y).is_some_and(|it| it & wanted == wanted) =>
            {
                Some(self.unary(Op::Truncate, ty, x))
            }
            Op::Select if ty == Type::I1 && self.bits(a) <= 64 && self.ones(a) == 1 => {
                Some(self.compare_with(Comparison::Ne, a, 0))
            }
            _ => {
                let rest = self.without_lost_operand(a, wanted)?;
                Some(self.unary(Op::Truncate, ty, rest))
            }
        }
    }

    pub(super) fn bitcast(&mut self, a: Value, ty: Type) -> Option<Value> {
        match self.function.values.as_immediate(a) {
            _ if self.ty(a) == ty => Some(a),
            Some(same @ (Immediate::Bits(_) | Immediate::Wide { .. } | Immediate::Undefined)) => {
                Some(self.immediate(ty, same))
            }
            _ => self.second_bitcast(a, ty),
        }
    }

    /// Makes two bitcasts one, or none. It holds for vectors too.
    pub(super) fn second_bitcast(&mut self, a: Value, ty: Type) -> Option<Value> {
        let x = self.as_unary(a, Op::Bitcast)?;
        Some(if self.ty(x) == ty { x } else { self.unary(Op::Bitcast, ty, x) })
    }
}
