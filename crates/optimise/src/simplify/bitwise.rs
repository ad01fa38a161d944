//! The rules for `and`, `or`, `xor`, shifts and rotations, and which bits a result may have.

use varloc_mir::generic::BinaryOp::{self, *};
use varloc_mir::generic::{BitsOp, Op};
use varloc_mir::ir::{Flags, Type, Value, low_bits};

use super::graph::{Graph, Node};

impl Graph<'_> {
    /// The bits that the result may have set, if it is an integer of at most 64.
    pub(super) fn possible_ones(&self, Node { op, ty, args: [a, b, c], .. }: Node) -> u64 {
        let Type::Int(bits @ ..=64) = ty else { return u64::MAX };
        let up_to = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        let from = |zeros: u32| u64::MAX.checked_shl(zeros).unwrap_or(0);
        let count = || self.as_constant(b).filter(|&count| count < bits.into());
        match op {
            Op::Binary { op } => {
                let (x, y) = (self.ones(a), self.ones(b));
                let fitting = |most: Option<u64>| most.map_or(u64::MAX, up_to);
                match op {
                    And => x & y,
                    Or | Xor => x | y,
                    Add => fitting(x.checked_add(y)) & from((x | y).trailing_zeros()),
                    Mul => {
                        fitting(x.checked_mul(y)) & from(x.trailing_zeros() + y.trailing_zeros())
                    }
                    Shl => count().map_or(from(x.trailing_zeros()), |count| x << count),
                    LShr => count().map_or(up_to(x), |count| x >> count),
                    UDiv => up_to(x),
                    URem => up_to(x.min(y)),
                    _ => u64::MAX,
                }
            }
            Op::ZeroExtend => self.ones(a),
            Op::Truncate if self.bits(a) <= 64 => self.ones(a),
            Op::Select => self.ones(b) | self.ones(c),
            Op::Bits { op: BitsOp::LeadingZeros | BitsOp::TrailingZeros | BitsOp::CountOnes } => {
                up_to(bits.into())
            }
            _ => u64::MAX,
        }
    }

    pub(super) fn bitwise(&mut self, op: BinaryOp, node: Node) -> Option<Value> {
        let Node { ty, flags, args: [a, b, _], .. } = node;
        match (op, self.as_constant(b)) {
            (Shl | LShr | AShr, Some(count)) if count >= ty.bits().into() => None,
            (LShr, Some(count)) => self.shift_right(a, count),
            (Or, None) => self.rejoin(a, b).or_else(|| self.rotation(a, b)),
            _ if ty.bits() > 64 => None,
            _ if self.possible_ones(node) == 0 => Some(self.constant(ty, 0)),
            (And, Some(mask)) => self.mask(a, mask),
            (Or, Some(mask)) if self.ones(a) & !mask == 0 => Some(b),
            (Xor, Some(1))
                if let Some(Node { op: Op::Compare { relation }, args, .. }) = self.node(a) =>
            {
                Some(self.compare(relation.negated(), args[0], args[1]))
            }
            // (x op c) op d  =>  x op (c op d)
            (Or | Xor, Some(second)) => {
                let (x, first) = self.as_binary_with(a, op)?;
                Some(self.binary_with(op, x, op.apply(ty.bits(), first, second)?))
            }
            (Shl, Some(count)) => self.shift_left(a, count),
            (AShr, _) if self.is_not_negative(a) => {
                Some(self.make(Op::Binary { op: LShr }, ty, flags, &[a, b]))
            }
            (AShr, Some(count)) => self.unshifted(a, count, Flags::NO_SIGNED_WRAP),
            // zext x op zext y  =>  zext (x op y), for truth values
            (And | Xor, None) => self.on_truths(op, a, b),
            _ => None,
        }
    }

    fn on_truths(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let truth = |it| self.as_unary(it, Op::ZeroExtend).filter(|&it| self.ty(it) == Type::I1);
        let (x, y) = truth(a).zip(truth(b))?;
        let narrow = self.binary(op, x, y);
        Some(self.unary(Op::ZeroExtend, self.ty(a), narrow))
    }

    /// `a & mask`
    fn mask(&mut self, a: Value, mask: u64) -> Option<Value> {
        if self.ones(a) & !mask == 0 {
            return Some(a);
        }
        if let Some((x, first)) = self.as_binary_with(a, And) {
            return Some(self.binary_with(And, x, first & mask));
        }
        let rest = self.without_lost_operand(a, mask)?;
        Some(self.binary_with(And, rest, mask))
    }

    /// If `value` is an `or` or `xor` of which only one operand has any of the `wanted` bits, that operand.
    pub(super) fn without_lost_operand(&self, value: Value, wanted: u64) -> Option<Value> {
        let (x, y) = self.as_binary(value, Or).or_else(|| self.as_binary(value, Xor))?;
        let is_lost = |operand| match self.as_binary_with(operand, Shl) {
            _ if self.bits(operand) <= 64 => self.ones(operand) & wanted == 0,
            Some((_, count)) => count >= (64 - wanted.leading_zeros()).into(),
            None => false,
        };
        [(x, y), (y, x)].into_iter().find_map(|(lost, rest)| is_lost(lost).then_some(rest))
    }

    fn shift_left(&mut self, a: Value, count: u64) -> Option<Value> {
        if let Some((x, first)) = self.as_binary_with(a, Shl)
            && first.saturating_add(count) < self.bits(a).into()
        {
            return Some(self.binary_with(Shl, x, first + count));
        }
        // (x >> c) << c  =>  x & -(1 << c)
        let inverse = self.as_binary_with(a, LShr).or_else(|| self.as_binary_with(a, AShr));
        let (x, _) = inverse.filter(|&(_, first)| first == count)?;
        let is_exact = self.node(a)?.flags.contains(Flags::EXACT);
        Some(if is_exact { x } else { self.binary_with(And, x, u64::MAX << count) })
    }

    /// `a >> count`, filling with zeros.
    fn shift_right(&mut self, a: Value, count: u64) -> Option<Value> {
        let (ty, bits) = (self.ty(a), u64::from(self.bits(a)));
        if self.width(a) <= count {
            return Some(self.constant(ty, 0));
        }
        if let Some((x, first)) = self.as_binary_with(a, LShr)
            && first.saturating_add(count) < bits
        {
            return Some(self.binary_with(LShr, x, first + count));
        }
        // (low | high << c) >> c  =>  high, as when a pair is packed and then unpacked
        if let Some((x, y)) = self.as_binary(a, Or)
            && let Some((_, high)) =
                [(x, y), (y, x)].into_iter().find(|it| self.width(it.0) <= count)
        {
            return Some(self.binary_with(LShr, high, count));
        }
        if let Some((x, y)) = self.as_binary(a, Or)
            && let Some((high, first)) = self.as_binary_with(y, Shl)
            && (count..bits).contains(&first)
            && self.width(x) <= first
            && self.width(high) + first <= bits
        {
            let (low, high) =
                (self.binary_with(LShr, x, count), self.binary_with(Shl, high, first - count));
            return Some(self.binary(Or, low, high));
        }
        let (x, first) = self.as_binary_with(a, Shl).filter(|&(_, first)| first < bits)?;
        if self.width(x) + first <= bits {
            let (op, rest) =
                if first < count { (LShr, count - first) } else { (Shl, first - count) };
            return Some(self.binary_with(op, x, rest));
        }
        self.unshifted(a, count, Flags::NO_UNSIGNED_WRAP)
    }

    /// `x`, if `a` is `x << count` and lost no bits.
    fn unshifted(&self, a: Value, count: u64, promise: Flags) -> Option<Value> {
        let (x, _) = self.as_binary_with(a, Shl).filter(|&(_, first)| first == count)?;
        self.node(a)?.flags.contains(promise).then_some(x)
    }

    /// How many of the low bits of an integer may be set.
    fn width(&self, value: Value) -> u64 {
        match self.as_unary(value, Op::ZeroExtend) {
            _ if self.bits(value) <= 64 => (64 - self.ones(value).leading_zeros()).into(),
            Some(narrow) => self.bits(narrow).into(),
            None => self.bits(value).into(),
        }
    }

    /// `(x & c) | (x & d)  =>  x & (c | d)`, as when a pair is unpacked and then packed.
    fn rejoin(&mut self, a: Value, b: Value) -> Option<Value> {
        if let Some(((x, first), (y, second))) = self.as_masked(a).zip(self.as_masked(b))
            && x == y
        {
            return Some(self.binary_with(And, x, first | second));
        }
        self.on_truths(Or, a, b)
    }

    /// `value` as another of its type and a mask.
    fn as_masked(&self, value: Value) -> Option<(Value, u64)> {
        let bits = Some(self.bits(value)).filter(|&bits| bits <= 64)?;
        let (value, count) = self.as_binary_with(value, Shl).unwrap_or((value, 0));
        let truncated = self.as_unary(value, Op::ZeroExtend).and_then(|narrow| {
            Some((self.as_unary(narrow, Op::Truncate)?, low_bits(u64::MAX, self.bits(narrow))))
        });
        let (inner, mask) = truncated.or_else(|| self.as_binary_with(value, And))?;
        let (whole, undone) =
            if count == 0 { (inner, 0) } else { self.as_binary_with(inner, LShr)? };
        (undone == count && count < bits.into() && self.bits(whole) == bits)
            .then(|| (whole, mask << count))
    }

    /// `x << n | x >> (width - n)  =>  rotl x, n`
    fn rotation(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = Some(self.ty(a)).filter(|ty| matches!(*ty, Type::I32 | Type::I64))?;
        let shifts = |a, b| self.as_binary(a, Shl).zip(self.as_binary(b, LShr));
        let ((x, left), (y, right)) = shifts(a, b).or_else(|| shifts(b, a))?;
        let width = u64::from(ty.bits());
        let completes = |count, other| {
            let difference = self.as_binary(self.unextended(other), Sub);
            difference.is_some_and(|(whole, part)| {
                self.as_constant(whole) == Some(width) && part == self.unextended(count)
            })
        };
        let is_whole_turn = match (self.as_constant(left), self.as_constant(right)) {
            (Some(left), Some(right)) => left.checked_add(right) == Some(width),
            _ => completes(left, right) || completes(right, left),
        };
        (x == y && is_whole_turn).then(|| self.make(Op::RotateLeft, ty, Flags::empty(), &[x, left]))
    }

    fn unextended(&self, value: Value) -> Value {
        self.as_unary(value, Op::ZeroExtend).filter(|&it| self.bits(it) >= 8).unwrap_or(value)
    }

    /// Folds the other operations on the bits of constants.
    pub(super) fn count_or_rotate(
        &mut self,
        Node { op, ty, args: [a, b, _], .. }: Node,
    ) -> Option<Value> {
        let (x, bits) = (self.function.values.as_constant(a)?, ty.bits());
        let unused = 64 - bits;
        let result = match op {
            Op::Bits { op: BitsOp::LeadingZeros } => (x.leading_zeros() - unused).into(),
            Op::Bits { op: BitsOp::TrailingZeros } => x.trailing_zeros().min(bits).into(),
            Op::Bits { op: BitsOp::CountOnes } => x.count_ones().into(),
            Op::Bits { op: BitsOp::SwapBytes } => x.swap_bytes() >> unused,
            Op::Bits { op: BitsOp::Reverse } => x.reverse_bits() >> unused,
            Op::RotateLeft => match self.as_constant(b)? % u64::from(bits) {
                0 => x,
                count => x << count | x >> (u64::from(bits) - count),
            },
            Op::MultiplyHigh { signed: false } => {
                ((u128::from(x) * u128::from(self.as_constant(b)?)) >> 64) as u64
            }
            _ => return None,
        };
        Some(self.constant(ty, result))
    }
}
