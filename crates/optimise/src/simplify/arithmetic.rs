//! The rules for addition, subtraction, multiplication and division.

use varloc_mir::generic::BinaryOp::{self, *};
use varloc_mir::generic::Op;
use varloc_mir::ir::{Definition, Flags, Immediate, Value, low_bits, sign_extend};

use super::graph::{Graph, Node};

impl Graph<'_> {
    /// Any binary operation on integers. For an `advance`, `op` is `Add`.
    pub(super) fn arithmetic(&mut self, op: BinaryOp, node: Node) -> Option<Value> {
        let Node { ty, flags, args: [a, b, _], .. } = node;
        let (left, right, bits) = (self.as_constant(a), self.as_constant(b), ty.bits());
        // The first operand of an address says which object it is in, so it must stay first.
        let is_address = node.op == Op::Advance || flags.contains(Flags::IN_BOUNDS);
        match (op, left, right) {
            (_, Some(a), Some(b)) if bits <= 64 => Some(self.constant(ty, op.apply(bits, a, b)?)),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
            | (Mul | SDiv | UDiv, _, Some(1))
            | (Mul | And | Shl | LShr | AShr, Some(0), _) => Some(a),
            (Add | Or | Xor, Some(0), _) | (Mul | And, _, Some(0)) => Some(b),
            (Add | Mul | And | Or | Xor, Some(_), None) if !is_address => {
                Some(self.make(node.op, ty, flags, &[b, a]))
            }
            (Sub | Xor, ..) if a == b => Some(self.constant(ty, 0)),
            (And | Or, ..) if a == b => Some(a),
            (And | Or | Xor | Shl | LShr | AShr, ..) => self.bitwise(op, node),
            _ if bits > 64 => None,
            (Add, _, Some(constant)) => self.displace(node, constant),
            (Add, ..) => self.add(node),
            (Sub, _, Some(constant)) => {
                let negated = self.constant(ty, constant.wrapping_neg());
                let is_least = negated == b;
                let flags = if is_least { Flags::empty() } else { flags & Flags::NO_SIGNED_WRAP };
                Some(self.make(Op::Binary { op: Add }, ty, flags, &[a, negated]))
            }
            (Sub, ..) => self.subtract(a, b),
            (Mul, _, Some(factor)) => self.scale(a, factor, flags),
            (Mul, ..) => None,
            (SDiv | UDiv | SRem | URem, ..) => self.divide(op, a, b, flags),
        }
    }

    /// `a + constant`
    fn displace(&mut self, node: Node, constant: u64) -> Option<Value> {
        let Node { op, ty, flags, args: [a, ..] } = node;
        let distance = sign_extend(constant, ty.bits());
        // On wasm a function's address is an index, which a relocation can't add to.
        let is_function = |it: &Immediate| matches!(*it, Immediate::Symbol { symbol, .. } if matches!(self.cx.module.symbols.definition(symbol), Definition::Function(_)));
        if let Some(mut address) =
            self.function.values.as_immediate(a).filter(|it| !is_function(it))
            && let Immediate::Symbol { offset, .. } | Immediate::Slot { offset, .. } = &mut address
        {
            *offset = offset.checked_add(distance.try_into().ok()?)?;
            return Some(self.immediate(ty, address));
        }
        // (x + c) + d  =>  x + (c + d)
        let (x, first) = self.as_binary_with(a, Add)?;
        let inner = self.node(a)?;
        let is_forward = distance >= 0 && sign_extend(first, ty.bits()) >= 0;
        let sum = self.constant(ty, first.wrapping_add(constant));
        if is_forward && self.function.values.as_signed_constant(sum)? >= 0 {
            let op = if inner.op == op { op } else { Op::Binary { op: Add } };
            return Some(self.make(op, ty, flags & inner.flags, &[x, sum]));
        }
        Some(self.binary(Add, x, sum))
    }

    fn add(&mut self, node: Node) -> Option<Value> {
        let Node { op, ty, flags, args: [a, b, _] } = node;
        // x + (0 - y)  =>  x - y, and x + (y - x)  =>  y
        if let Some((y, x)) = self.as_binary(b, Sub) {
            if x == a {
                return Some(y);
            }
            if self.as_constant(y) == Some(0) && !flags.contains(Flags::IN_BOUNDS) {
                return Some(self.binary(Sub, a, x));
            }
        }
        // (x + c) + y  =>  (x + y) + c, whose constant an access can absorb
        if let Some(inner @ Node { op: Op::Advance, args: [x, c, _], .. }) = self.node(a)
            && self.as_constant(c).is_some()
            && op == Op::Advance
        {
            let sum = self.make(op, ty, flags & inner.flags, &[x, b]);
            return Some(self.make(op, ty, flags & inner.flags, &[sum, c]));
        }
        None
    }

    fn subtract(&mut self, a: Value, b: Value) -> Option<Value> {
        match (self.as_binary(a, Add), self.as_binary(b, Add)) {
            // (x + y) - x  =>  y
            (Some((x, y) | (y, x)), _) if x == b => return Some(y),
            // (x + y) - (x + z)  =>  y - z
            (Some((x, y)), Some((other, z))) if x == other => return Some(self.binary(Sub, y, z)),
            _ => {}
        }
        // x - (x - y)  =>  y
        if let Some((_, y)) = self.as_binary(b, Sub).filter(|&(x, _)| x == a) {
            return Some(y);
        }
        // Two addresses in one object
        let [to, from] = [a, b].map(|it| self.memory.addresses.of(&self.function.values, it));
        (to.base == from.base).then(|| self.constant(self.ty(a), (to.offset - from.offset) as u64))
    }

    /// `a * factor`
    fn scale(&mut self, a: Value, factor: u64, flags: Flags) -> Option<Value> {
        let ty = self.ty(a);
        if let Some((x, first)) = self.as_binary_with(a, Mul) {
            return Some(self.binary_with(Mul, x, first.wrapping_mul(factor)));
        }
        if factor == low_bits(u64::MAX, ty.bits()) {
            let zero = self.constant(ty, 0);
            return Some(self.binary(Sub, zero, a));
        }
        if let Some(exact) = self.node(a).filter(|it| it.flags.contains(Flags::EXACT))
            && matches!(exact.op, Op::Binary { op: SDiv | UDiv })
            && self.as_constant(exact.args[1]) == Some(factor)
        {
            return Some(exact.args[0]);
        }
        let count = factor.is_power_of_two().then(|| factor.ilog2())?;
        let flags = if count + 1 == ty.bits() { Flags::empty() } else { flags };
        let count = self.constant(ty, count.into());
        Some(self.make(Op::Binary { op: Shl }, ty, flags, &[a, count]))
    }

    fn divide(&mut self, op: BinaryOp, a: Value, b: Value, flags: Flags) -> Option<Value> {
        let (ty, divisor) = (self.ty(a), self.as_constant(b));
        let is_exact = flags.contains(Flags::EXACT);
        // (x * c) / c  =>  x
        let no_wrap = if op == SDiv { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP };
        if matches!(op, SDiv | UDiv)
            && let Some((x, _)) = self.as_binary(a, Mul).filter(|&(_, factor)| factor == b)
            && self.node(a)?.flags.contains(no_wrap)
        {
            return Some(x);
        }
        let shift = |this: &mut Self, op, divisor: u64| {
            let count = this.constant(ty, divisor.ilog2().into());
            Some(this.make(Op::Binary { op }, ty, flags, &[a, count]))
        };
        match (op, divisor.filter(|it| it.is_power_of_two())) {
            (UDiv, Some(divisor)) => shift(self, LShr, divisor),
            (URem, Some(divisor)) => Some(self.binary_with(And, a, divisor - 1)),
            (SDiv, Some(divisor)) if is_exact && self.is_not_negative(b) => {
                shift(self, AShr, divisor)
            }
            // x / (odd << n)  =>  (x >> n) * inverse(odd), as in the difference of two pointers
            (SDiv | UDiv, None)
                if is_exact
                    && let Some(divisor @ 1..) = divisor
                    && self.is_not_negative(b) =>
            {
                let count = divisor.trailing_zeros();
                let shifted = shift(self, if op == SDiv { AShr } else { LShr }, 1 << count)?;
                Some(self.binary_with(Mul, shifted, inverse(divisor >> count)))
            }
            (SDiv | SRem, _) if self.is_not_negative(a) && self.is_not_negative(b) => {
                let op = if op == SDiv { UDiv } else { URem };
                Some(self.make(Op::Binary { op }, ty, flags, &[a, b]))
            }
            (URem, _) if self.range(a).max < self.range(b).min => Some(a),
            _ => None,
        }
    }
}

/// The number whose product with `odd` is 1, modulo 2^64. Each of Newton's steps doubles the bits
/// that are right, of which `odd` itself has three.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}
