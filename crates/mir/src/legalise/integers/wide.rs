//! Arithmetic on integers of several limbs. None of it branches.

use smallvec::smallvec;

use super::narrow::{extension, needs};
use super::{Known, Legaliser, Limbs, top_bits};
use crate::generic::{BinaryOp, BitsOp, Comparison, Inst, Op};
use crate::ir::{Align, Extension, Type, Value};

impl Legaliser<'_> {
    /// The registers for the result of `inst`, or none if it has no wide form.
    pub(super) fn wide(&mut self, inst: &Inst) -> Option<Limbs> {
        let x = inst.args().first()?.value;
        Some(match inst.op {
            Op::Binary { op } => {
                let (x, y) = (self.extend(x, needs(op).0), self.limbs(inst.arg(1)));
                match op {
                    BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                        x.into_iter().zip(y).map(|(x, y)| self.b.binary(op, x, y)).collect()
                    }
                    BinaryOp::Add | BinaryOp::Sub => self.add(op, &x, &y),
                    BinaryOp::Mul => self.multiply(&x, &y),
                    BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shift(op, x, y[0]),
                    _ => return None,
                }
            }
            Op::Compare { relation } => {
                let extension = extension(relation.is_signed());
                let (x, y) = (self.extend(x, extension), self.extend(inst.arg(1), extension));
                smallvec![self.compare_limbs(relation, &x, &y)]
            }
            Op::Bits { op: BitsOp::SwapBytes | BitsOp::Reverse } => {
                let limbs = self.limbs(x).into_iter().rev();
                let turned = limbs.map(|limb| self.b.emit(inst.op, Type::I64, &[limb])).collect();
                let spare = self.b.constant(Type::I64, (64 - top_bits(self.bits(x))).into());
                self.shift(BinaryOp::LShr, turned, spare)
            }
            Op::Bits { op } => self.count_bits(op, x),
            Op::Bitcast => self.bitcast(x, self.b.ty(inst.result())),
            _ => return None,
        })
    }

    /// `x op y` for one limb, and whether it carried or borrowed.
    fn with_carry(&mut self, op: BinaryOp, x: Value, y: Value) -> (Value, Value) {
        let result = self.b.binary(op, x, y);
        let carried = match op {
            _ if result == x || result == y && op == BinaryOp::Add => self.b.constant(Type::I32, 0),
            BinaryOp::Add => self.b.compare(Comparison::Ult, result, x),
            _ => self.b.compare(Comparison::Ult, x, y),
        };
        (result, self.b.resize(carried, Type::I64, false))
    }

    /// Adds or subtracts.
    fn add(&mut self, op: BinaryOp, x: &[Value], y: &[Value]) -> Limbs {
        let mut carry = self.b.constant(Type::I64, 0);
        let mut limbs = Limbs::new();
        for (&x, &y) in x.iter().zip(y) {
            let (partial, first) = self.with_carry(op, x, y);
            let (limb, second) = self.with_carry(op, partial, carry);
            carry = self.b.binary(BinaryOp::Or, first, second);
            limbs.push(limb);
        }
        limbs
    }

    /// Long multiplication, a row for each limb of `y`.
    fn multiply(&mut self, x: &[Value], y: &[Value]) -> Limbs {
        let zero = self.b.constant(Type::I64, 0);
        let mut total: Limbs = smallvec![zero; x.len()];
        for (row, &y) in y.iter().enumerate() {
            let mut carry = zero;
            for (sum, &x) in total[row..].iter_mut().zip(x) {
                let low = self.b.binary(BinaryOp::Mul, x, y);
                let is_small =
                    [x, y].iter().any(|&side| matches!(self.b.as_constant(side), Some(0 | 1)));
                let high = match is_small {
                    true => zero,
                    false => self.b.emit(Op::MultiplyHigh { signed: false }, Type::I64, &[x, y]),
                };
                let (partial, first) = self.with_carry(BinaryOp::Add, *sum, low);
                let (limb, second) = self.with_carry(BinaryOp::Add, partial, carry);
                let carries = self.b.binary(BinaryOp::Add, first, second);
                carry = self.b.binary(BinaryOp::Add, high, carries);
                *sum = limb;
            }
        }
        total
    }

    /// Moves whole limbs, a step for each bit of the count above 63, and then bits within them.
    fn shift(&mut self, op: BinaryOp, mut limbs: Limbs, count: Value) -> Limbs {
        let filler = self.filler(&limbs, op == BinaryOp::AShr);
        // With the limbs in reverse, a left shift too draws each from those after it.
        let (along, against) = match op {
            BinaryOp::Shl => (BinaryOp::Shl, BinaryOp::LShr),
            _ => (BinaryOp::LShr, BinaryOp::Shl),
        };
        let reverse_if_left = |limbs: &mut Limbs| (op == BinaryOp::Shl).then(|| limbs.reverse());
        reverse_if_left(&mut limbs);

        for step in (0..limbs.len().next_power_of_two().ilog2()).map(|bit| 1 << bit) {
            let bit = self.b.binary_with(BinaryOp::And, count, 64 * step as u64);
            let moves = self.b.compare_with(Comparison::Ne, bit, 0);
            for index in 0..limbs.len() {
                let moved = limbs.get(index + step).copied().unwrap_or(filler);
                limbs[index] = self.b.select(moves, moved, limbs[index]);
            }
        }

        let count = self.b.binary_with(BinaryOp::And, count, 63);
        let rest = self.b.binary_with(BinaryOp::Xor, count, 63);
        let last = limbs.len() - 1;
        for index in 0..last {
            let own = self.b.binary(along, limbs[index], count);
            let entering = match self.b.as_constant(count) {
                Some(0) => self.b.constant(Type::I64, 0),
                Some(count) => self.b.binary_with(against, limbs[index + 1], 64 - count),
                // Two steps, because a count of zero would otherwise shift by the whole width.
                None => {
                    let next = self.b.binary_with(against, limbs[index + 1], 1);
                    self.b.binary(against, next, rest)
                }
            };
            limbs[index] = self.b.binary(BinaryOp::Or, own, entering);
        }
        limbs[last] = self.b.binary(op, limbs[last], count);
        reverse_if_left(&mut limbs);
        limbs
    }

    /// The highest limbs that differ decide.
    fn compare_limbs(&mut self, relation: Comparison, x: &[Value], y: &[Value]) -> Value {
        let zero = self.b.constant(Type::I64, 0);
        let unsigned = match relation {
            Comparison::Eq | Comparison::Ne => {
                let differences = x.iter().zip(y).fold(zero, |so_far, (&x, &y)| {
                    let difference = self.b.binary(BinaryOp::Xor, x, y);
                    self.b.binary(BinaryOp::Or, so_far, difference)
                });
                return self.compare(relation, differences, zero);
            }
            Comparison::Slt => Comparison::Ult,
            Comparison::Sle => Comparison::Ule,
            Comparison::Sgt => Comparison::Ugt,
            Comparison::Sge => Comparison::Uge,
            unsigned => unsigned,
        };
        let mut truth = self.compare(unsigned, x[0], y[0]);
        for index in 1..x.len() {
            let relation = if index + 1 == x.len() { relation } else { unsigned };
            let here = self.compare(relation, x[index], y[index]);
            let is_tied = self.b.compare(Comparison::Eq, x[index], y[index]);
            truth = self.b.select(is_tied, truth, here);
            self.known[truth] = Known::extended(1, Extension::Zero);
        }
        truth
    }

    fn count_bits(&mut self, op: BitsOp, value: Value) -> Limbs {
        let mut limbs = self.extend(value, Extension::Zero);
        let (top, spare) = (limbs.len() - 1, 64 - top_bits(self.bits(value)));
        if op == BitsOp::TrailingZeros {
            let sentinel = 1u64.checked_shl(64 - spare).unwrap_or(0);
            limbs[top] = self.b.binary_with(BinaryOp::Or, limbs[top], sentinel);
            limbs.reverse();
        }
        let zero = self.b.constant(Type::I64, 0);
        let mut count = zero;
        for &limb in &limbs {
            let own = self.b.emit(Op::Bits { op }, Type::I64, &[limb]);
            let sum = self.b.binary(BinaryOp::Add, count, own);
            // A run of zeros goes on into the limbs before only if it spans this one.
            count = if op == BitsOp::CountOnes {
                sum
            } else {
                let is_empty = self.b.compare(Comparison::Eq, limb, zero);
                self.b.select(is_empty, sum, own)
            };
        }
        if op == BitsOp::LeadingZeros {
            count = self.b.binary_with(BinaryOp::Sub, count, spare.into());
        }
        limbs.fill(zero);
        limbs[0] = count;
        limbs
    }

    /// Between `i128` and `f128`, which pass through memory where the float has a register.
    fn bitcast(&mut self, value: Value, to: Type) -> Limbs {
        let (limbs, (register, count)) = (self.limbs(value), self.registers(to));
        if limbs.len() == count as usize {
            return limbs;
        }
        let slot = self.b.new_slot(16, Align::STACK);
        for (index, limb) in (0..).zip(limbs) {
            let address = self.b.field(slot, 8 * index);
            self.b.store(address, limb, Align::of(self.b.ty(limb)));
        }
        let load = |index| {
            let address = self.b.field(slot, 8 * u64::from(index));
            self.b.load(register, address, Align::of(register))
        };
        (0..count).map(load).collect()
    }
}
