//! Comparisons, and the branches and selects that read their flags.
//!
//! A truth value is computed where it stands, flags first. Its users read those flags if they are
//! still there and otherwise compare again, so that the value itself is usually swept away.

use super::Selector;
use crate::aarch64::isa::{AluOp, Condition, Op, Precision, Register, SelectOp, Size, immediate};
use crate::generic::{self, BinaryOp, Comparison, FloatComparison};
use crate::ir::{Operand, Type, Value, low_bits};
use crate::machine::Class;

/// How many levels of `&&`, `||` and `!` become one chain of conditional comparisons.
const MAX_DEPTH: u32 = 4;

/// `first && second` or `first || second`, where `second` compares integers.
struct Junction {
    first: Value,
    second: (Comparison, Value, Value),
    is_conjunction: bool,
}

impl Selector<'_> {
    /// Computes the result of a comparison as 0 or 1.
    pub(super) fn truth(&mut self, result: Value) {
        let condition = self.condition(result, MAX_DEPTH).inverse();
        let set = Op::Select { op: SelectOp::Increment, size: Size::W, condition };
        self.define(result, set, &[Register::ZERO.into(); 2]);
    }

    /// Sets the flags, and gives the condition that holds if `truth` is not zero.
    fn condition(&mut self, truth: Value, depth: u32) -> Condition {
        if let Some((held, condition)) = self.flags
            && held == truth
        {
            return condition;
        }
        let condition = if let Some((relation, a, b)) = self.as_comparison(truth) {
            self.compare(relation, a, b)
        } else if let Some((relation, a, b)) = self.as_float_comparison(truth) {
            self.compare_floats(relation, a, b)
        } else if let Some(inner) = self.as_negation(truth).filter(|_| depth > 0) {
            self.condition(inner, depth - 1).inverse()
        } else if let Some(junction) = self.as_junction(truth).filter(|_| depth > 0) {
            self.chain(&junction, depth - 1)
        } else {
            let zero = self.function.values.constant(Type::I32, 0);
            self.compare(Comparison::Ne, truth, zero)
        };
        self.flags = Some((truth, condition));
        condition
    }

    /// The comparison that `truth` is, unless repeating it here would keep two values alive for one.
    fn as_comparison(&self, truth: Value) -> Option<(Comparison, Value, Value)> {
        let inst = self.definitions.inst(truth)?;
        let generic::Op::Compare { relation } = inst.op else { return None };
        let (a, b) = (inst.arg(0), inst.arg(1));
        let is_cheap = self.definitions.is_in(truth, self.block) || self.as_constant(b).is_some();
        is_cheap.then_some((relation, a, b))
    }

    fn as_float_comparison(&self, truth: Value) -> Option<(FloatComparison, Value, Value)> {
        let inst = self.definitions.inst(truth)?;
        let generic::Op::FloatCompare { relation } = inst.op else { return None };
        self.definitions.is_in(truth, self.block).then(|| (relation, inst.arg(0), inst.arg(1)))
    }

    fn as_negation(&self, truth: Value) -> Option<Value> {
        let (inner, one) = self.definitions.arguments(truth, BinaryOp::Xor)?;
        (self.as_constant(one) == Some(1)).then_some(inner)
    }

    fn as_junction(&self, truth: Value) -> Option<Junction> {
        let inst = self.definitions.inst(truth)?;
        let (a, b, is_conjunction) = match inst.op {
            generic::Op::Binary { op: BinaryOp::And } => (inst.arg(0), inst.arg(1), true),
            generic::Op::Binary { op: BinaryOp::Or } => (inst.arg(0), inst.arg(1), false),
            generic::Op::Select if self.is_zero(inst.arg(2)) => (inst.arg(0), inst.arg(1), true),
            generic::Op::Select if self.as_constant(inst.arg(1)) == Some(1) => {
                (inst.arg(0), inst.arg(2), false)
            }
            _ => return None,
        };
        let junction = |first, second| {
            // Beside an `and`, the other side may have junk above its lowest bit.
            let is_truth =
                inst.op != generic::Op::Binary { op: BinaryOp::And } || self.is_truth(first);
            let second = self.as_comparison(second).filter(|_| is_truth)?;
            Some(Junction { first, second, is_conjunction })
        };
        // `ccmp` takes only small immediates, so a large one is better compared first.
        let is_small = |junction: &Junction| self.small_immediate(junction.second.2).is_some();
        let junction = match (junction(a, b), junction(b, a)) {
            (Some(forward), Some(backward)) if is_small(&backward) && !is_small(&forward) => {
                backward
            }
            (forward, backward) => forward.or(backward)?,
        };
        self.definitions.is_in(truth, self.block).then_some(junction)
    }

    /// Whether `value` is plainly 0 or 1.
    fn is_truth(&self, mut value: Value) -> bool {
        for _ in 0..MAX_DEPTH {
            match self.definitions.inst(value) {
                Some(inst) if inst.op == (generic::Op::Binary { op: BinaryOp::And }) => {
                    value = inst.arg(1);
                }
                Some(inst) => {
                    return matches!(
                        inst.op,
                        generic::Op::Compare { .. } | generic::Op::FloatCompare { .. }
                    );
                }
                None => return self.as_constant(value) == Some(1),
            }
        }
        false
    }

    fn small_immediate(&self, value: Value) -> Option<i32> {
        self.as_signed_constant(value).filter(|value| value.unsigned_abs() < 32).map(|v| v as i32)
    }

    fn chain(&mut self, junction: &Junction, depth: u32) -> Condition {
        let first = self.condition(junction.first, depth);
        let (relation, a, b) = junction.second;
        let (size, second) = (self.size(a), Condition::of(relation));
        // Where the first settles the matter, the flags are made to say so.
        let (condition, settled) = match junction.is_conjunction {
            true => (first, second.inverse()),
            false => (first.inverse(), second),
        };
        let (a, flags) = (self.register(a), settled.satisfying_flags());
        match self.small_immediate(b) {
            Some(value) => {
                self.perform(Op::CompareImmediateIf { size, value, condition, flags }, &[a])
            }
            None => {
                let b = self.register(b);
                self.perform(Op::CompareIf { size, condition, flags }, &[a, b]);
            }
        }
        second
    }

    fn compare(&mut self, relation: Comparison, a: Value, b: Value) -> Condition {
        let (size, condition) = (self.size(a), Condition::of(relation));
        let discarded = Register::ZERO.into();
        if self.is_zero(b)
            && matches!(condition, Condition::Eq | Condition::Ne)
            && let Some((value, mask)) = self.definitions.arguments(a, BinaryOp::And)
            && self.definitions.is_absorbable(a, self.block)
        {
            self.alu(AluOp::AndSetFlags, size, discarded, value, mask);
            return condition;
        }
        let (condition, a, b) = match self.absorbs_more(AluOp::SubSetFlags, size, a, b) {
            true => (condition.swapped(), b, a),
            false => (condition, a, b),
        };
        let (condition, b) = self.with_nearby_immediate(condition, b).unwrap_or((condition, b));
        self.alu(AluOp::SubSetFlags, size, discarded, a, b);
        condition
    }

    /// Turns `> 0xffff` into `>= 0x10000` and the like, whose constant fits in the instruction.
    fn with_nearby_immediate(
        &mut self,
        condition: Condition,
        b: Value,
    ) -> Option<(Condition, Value)> {
        let bound = self.as_constant(b).filter(|bound| (0x1000..1 << 24).contains(bound))?;
        let (condition, bound) = match condition {
            Condition::Hi => (Condition::Hs, bound + 1),
            Condition::Gt => (Condition::Ge, bound + 1),
            Condition::Lo => (Condition::Ls, bound - 1),
            Condition::Lt => (Condition::Le, bound - 1),
            _ => return None,
        };
        immediate::arithmetic(bound)?;
        Some((condition, self.function.values.constant(self.ty(b), bound)))
    }

    fn compare_floats(&mut self, relation: FloatComparison, a: Value, b: Value) -> Condition {
        let precision = Precision::of(self.ty(a));
        let needs_two = matches!(relation, FloatComparison::One | FloatComparison::Ueq);
        let args =
            [self.register(a), if needs_two { self.register(b) } else { self.register_or_zero(b) }];
        self.perform(Op::FloatCompare { precision }, &args);
        if needs_two {
            // Make equal look like unordered.
            let flags = Condition::Vs.satisfying_flags();
            self.perform(Op::FloatCompareIf { precision, condition: Condition::Ne, flags }, &args);
        }
        match relation {
            FloatComparison::Oeq => Condition::Eq,
            FloatComparison::Olt => Condition::Mi,
            FloatComparison::Ole => Condition::Ls,
            FloatComparison::Ogt => Condition::Gt,
            FloatComparison::Oge => Condition::Ge,
            FloatComparison::Ordered | FloatComparison::One => Condition::Vc,
            FloatComparison::Une => Condition::Ne,
            FloatComparison::Ult => Condition::Lt,
            FloatComparison::Ule => Condition::Le,
            FloatComparison::Ugt => Condition::Hi,
            FloatComparison::Uge => Condition::Pl,
            FloatComparison::Unordered | FloatComparison::Ueq => Condition::Vs,
        }
    }

    pub(super) fn branch(&mut self, truth: Value) {
        let negated = self.as_negation(truth);
        let Some((op, tested, holds_if_zero)) = self.as_test(negated.unwrap_or(truth)) else {
            let condition = self.condition(truth, MAX_DEPTH);
            return self.perform(Op::BranchIf { condition }, &[]);
        };
        if holds_if_zero == negated.is_some() {
            self.function.blocks[self.block].edges.reverse();
        }
        let tested = self.register(tested);
        self.perform(op, &[tested]);
    }

    /// The branch that decides `truth` without the flags, its argument, and whether `truth` holds
    /// when that branch finds zero.
    fn as_test(&self, truth: Value) -> Option<(Op, Value, bool)> {
        let Some((relation, a, b)) = self.as_comparison(truth) else {
            let uses_flags =
                self.as_junction(truth).is_some() || self.as_float_comparison(truth).is_some();
            return (!uses_flags).then(|| self.zero_test(truth, false));
        };
        let sign = Op::BranchIfClear { bit: self.ty(a).bits() as u8 - 1 };
        match (relation, self.as_signed_constant(b)?) {
            (Comparison::Eq, 0) => Some(self.zero_test(a, true)),
            (Comparison::Ne, 0) => Some(self.zero_test(a, false)),
            (Comparison::Slt, 0) | (Comparison::Sle, -1) => Some((sign, a, false)),
            (Comparison::Sge, 0) | (Comparison::Sgt, -1) => Some((sign, a, true)),
            _ => None,
        }
    }

    fn zero_test(&self, value: Value, holds_if_zero: bool) -> (Op, Value, bool) {
        if let Some((inner, mask)) = self.definitions.arguments(value, BinaryOp::And)
            && let Some(mask) = self.as_constant(mask).filter(|mask| mask.is_power_of_two())
        {
            return (Op::BranchIfClear { bit: mask.ilog2() as u8 }, inner, holds_if_zero);
        }
        (Op::BranchIfZero { size: self.size(value) }, value, holds_if_zero)
    }

    pub(super) fn choose(&mut self, result: Value, truth: Value, if_true: Value, if_false: Value) {
        let (ty, condition) = (self.ty(result), self.condition(truth, MAX_DEPTH));
        if Class::of(ty) == Class::Float {
            let op = match ty.bits() {
                128 => Op::SelectQuad { condition },
                _ => Op::FloatSelect { precision: Precision::of(ty), condition },
            };
            let args = [self.register(if_true), self.register(if_false)];
            return self.define(result, op, &args);
        }
        let (condition, first, second) = match self.as_modified(if_true, if_false) {
            Some(_) => (condition.inverse(), if_false, if_true),
            None => (condition, if_true, if_false),
        };
        let (op, second) =
            self.as_modified(second, first).unwrap_or((SelectOp::Plain, Some(second)));
        let second =
            second.map_or(Operand::from(Register::ZERO), |value| self.register_or_zero(value));
        let args = [self.register_or_zero(first), second];
        self.define(result, Op::Select { op, size: Size::of(ty), condition }, &args);
    }

    /// How a select whose other side is `other` can compute `value`, and from what. None is zero.
    fn as_modified(&self, value: Value, other: Value) -> Option<(SelectOp, Option<Value>)> {
        if let Some(constant) = self.as_signed_constant(value) {
            let before = low_bits((constant as u64).wrapping_sub(1), self.ty(value).bits());
            return match constant {
                0 => None,
                1 => Some((SelectOp::Increment, None)),
                -1 => Some((SelectOp::Invert, None)),
                _ => (self.as_constant(other) == Some(before))
                    .then_some((SelectOp::Increment, Some(other))),
            };
        }
        let (op, inner) = match self.definitions.binary(value)? {
            (BinaryOp::Add, inner, one) if self.as_constant(one) == Some(1) => {
                (SelectOp::Increment, inner)
            }
            (BinaryOp::Sub, zero, inner) if self.is_zero(zero) => (SelectOp::Negate, inner),
            _ => (SelectOp::Invert, self.as_complement(value)?),
        };
        self.definitions.has_one_use(value).then_some((op, Some(inner)))
    }
}
