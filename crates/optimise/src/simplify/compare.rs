//! The rules for comparing integers, and for choosing by a truth value.

use varloc_mir::generic::BinaryOp::{Add, And, Or, Sub, Xor};
use varloc_mir::generic::Comparison::{self, *};
use varloc_mir::generic::Op;
use varloc_mir::ir::{Binding, Flags, Immediate, PointerFlags, Type, Value, low_bits, sign_extend};

use super::graph::{Graph, Node};
use crate::analysis::Base;

impl Graph<'_> {
    pub(super) fn compare(&mut self, relation: Comparison, a: Value, b: Value) -> Value {
        self.make(Op::Compare { relation }, Type::I1, Flags::empty(), &[a, b])
    }

    /// `a relation constant`.
    pub(super) fn compare_with(&mut self, relation: Comparison, a: Value, constant: u64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.compare(relation, a, b)
    }

    pub(super) fn not(&mut self, truth: Value) -> Value {
        self.binary_with(Xor, truth, 1)
    }

    pub(super) fn comparison(&mut self, relation: Comparison, a: Value, b: Value) -> Option<Value> {
        if self.bits(a) > 64 {
            return None;
        }
        if let Some(holds) = self.decide(relation, a, b) {
            return Some(self.truth(holds));
        }
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(_), None) => Some(self.compare(relation.swapped(), b, a)),
            (_, Some(constant)) => self.comparison_with(relation, a, constant),
            (None, None) => self.comparison_of_values(relation, a, b),
        }
    }

    fn comparison_of_values(&mut self, relation: Comparison, a: Value, b: Value) -> Option<Value> {
        let is_equality = matches!(relation, Eq | Ne);
        let [x, y] = [a, b].map(|it| self.memory.addresses.of(&self.function.values, it));
        match (x.base, y.base) {
            _ if !is_equality => {}
            (first, second) if first == second => {
                return Some(self.truth(relation.holds(
                    self.bits(a),
                    x.offset as u64,
                    y.offset as u64,
                )));
            }
            (Base::Slot(_), Base::Slot(_)) if x.offset == 0 && y.offset == 0 => {
                return Some(self.truth(relation == Ne));
            }
            _ => {}
        }
        // x + y == x  =>  y == 0
        for (sum, other) in [(a, b), (b, a)] {
            if let Some((_, y)) = self.as_binary(sum, Add).filter(|it| is_equality && it.0 == other)
            {
                return Some(self.compare_with(relation, y, 0));
            }
        }
        // Extending both sides alike changes nothing.
        let (first, second) = self.node(a).zip(self.node(b))?;
        let (x, y) = (first.args[0], second.args[0]);
        let is_order_kept =
            first.op == Op::SignExtend || first.op == Op::ZeroExtend && !relation.is_signed();
        (is_order_kept && first.op == second.op && self.ty(x) == self.ty(y) && self.bits(x) >= 32)
            .then(|| self.compare(relation, x, y))
    }

    fn comparison_with(&mut self, relation: Comparison, a: Value, constant: u64) -> Option<Value> {
        let bits = self.bits(a);
        match (relation, constant) {
            (Ne, 0) | (Eq, 1) if bits == 1 => return Some(a),
            (Eq, 0) | (Ne, 1) if bits == 1 => return Some(self.not(a)),
            (Ugt, 0) | (Uge, 1) => return Some(self.compare_with(Ne, a, 0)),
            (Ule, 0) | (Ult, 1) => return Some(self.compare_with(Eq, a, 0)),
            (Eq | Ne, 0) if self.is_not_null(a) => return Some(self.truth(relation == Ne)),
            _ => {}
        }
        let Node { op, args: [x, y, z], .. } = self.node(a)?;
        let is_equality = matches!(relation, Eq | Ne);
        let holds =
            |this: &Self, value| Some(relation.holds(bits, this.as_constant(value)?, constant));
        match op {
            Op::ZeroExtend if self.ty(x) == Type::I1 => self.choose_truth(
                x,
                relation.holds(bits, 1, constant),
                relation.holds(bits, 0, constant),
            ),
            Op::Select => self.choose_truth(x, holds(self, y)?, holds(self, z)?),
            Op::ZeroExtend if !relation.is_signed() && self.bits(x) >= 32 => (constant
                == low_bits(constant, self.bits(x)))
            .then(|| self.compare_with(relation, x, constant)),
            Op::SignExtend if self.bits(x) >= 32 || is_equality => {
                let fits = sign_extend(constant, self.bits(x)) == sign_extend(constant, bits);
                fits.then(|| self.compare_with(relation, x, constant))
            }
            Op::Binary { op: Sub | Xor } if is_equality && constant == 0 => {
                Some(self.compare(relation, x, y))
            }
            _ => None,
        }
    }

    /// The truth value that is `if_true` where `truth` holds, and otherwise `if_false`.
    fn choose_truth(&mut self, truth: Value, if_true: bool, if_false: bool) -> Option<Value> {
        Some(match (if_true, if_false) {
            (true, false) => truth,
            (false, true) => self.not(truth),
            (both, _) => self.truth(both),
        })
    }

    fn is_not_null(&self, value: Value) -> bool {
        let (function, module) = (&*self.function, self.cx.module);
        if let Some(Node { op: Op::Advance, args: [_, distance, _], .. }) = self.node(value)
            && self.as_constant(distance).is_some_and(|distance| distance != 0)
        {
            return true;
        }
        match function.values.as_immediate(value) {
            Some(Immediate::Slot { offset: 0.., .. }) => true,
            Some(Immediate::Symbol { symbol, offset: 0.. }) => {
                module.symbols[symbol].binding != Binding::Weak
                    || module.symbols[symbol].is_discardable
            }
            _ => {
                let mut params = function.blocks[function.entry()]
                    .param_values()
                    .zip(&function.signature.params);
                params.any(|(param, declared)| {
                    param == value && declared.facts.flags.contains(PointerFlags::NOT_NULL)
                })
            }
        }
    }

    pub(super) fn selection(&mut self, truth: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(truth) = self.as_constant(truth) {
            return Some(if truth != 0 { a } else { b });
        }
        if let Some((opposite, 1)) = self.as_binary_with(truth, Xor) {
            return Some(self.make(Op::Select, ty, Flags::empty(), &[opposite, b, a]));
        }
        let is_undefined = |it| self.function.values.is_undefined(it);
        match (self.as_constant(a), self.as_constant(b)) {
            _ if a == b || is_undefined(b) => Some(a),
            _ if is_undefined(a) => Some(b),
            _ if ty.is_float() => None,
            (Some(1), Some(0)) => Some(self.resize(truth, ty, Op::ZeroExtend)),
            (Some(0), Some(1)) => {
                let opposite = self.not(truth);
                Some(self.resize(opposite, ty, Op::ZeroExtend))
            }
            (Some(1), None) if ty == Type::I1 => Some(self.binary(Or, truth, b)),
            (None, Some(0)) if ty == Type::I1 => Some(self.binary(And, truth, a)),
            _ => None,
        }
    }
}
