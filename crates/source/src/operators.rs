//! Operators on integers of an exact width, and their results for constants.

/// Arithmetic on two integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`, signed.
    SDiv,
    /// `a / b`, unsigned.
    UDiv,
    /// `a % b`, with the sign of `a`.
    SRem,
    /// `a % b`, unsigned.
    URem,
    /// `a & b`
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
    /// `a << b`
    Shl,
    /// `a >> b`, filling with zeros.
    LShr,
    /// `a >> b`, filling with the sign.
    AShr,
}

impl BinaryOp {
    /// The result for two integers of `bits` bits, from 1 to 64. Higher bits are ignored in the
    /// operands, and zero in the result.
    ///
    /// None where it is undefined: for a division by zero or one that overflows, and for a shift
    /// by `bits` or more.
    pub fn apply(self, bits: u32, a: u64, b: u64) -> Option<u64> {
        let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
        let (a, b) = (unsigned(a, bits), unsigned(b, bits));
        let count = (b < bits.into()).then_some(b);
        let quotient = || signed_a.checked_div(signed_b).filter(|&q| q == signed(q as u64, bits));
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::SDiv => quotient()? as u64,
            Self::UDiv => a.checked_div(b)?,
            Self::SRem => (signed_a - quotient()? * signed_b) as u64,
            Self::URem => a.checked_rem(b)?,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << count?,
            Self::LShr => a >> count?,
            Self::AShr => (signed_a >> count?) as u64,
        };
        Some(unsigned(result, bits))
    }
}

/// A relation between two integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `a == b`
    Eq,
    /// `a != b`
    Ne,
    /// `a < b`, signed.
    Slt,
    /// `a <= b`, signed.
    Sle,
    /// `a > b`, signed.
    Sgt,
    /// `a >= b`, signed.
    Sge,
    /// `a < b`, unsigned.
    Ult,
    /// `a <= b`, unsigned.
    Ule,
    /// `a > b`, unsigned.
    Ugt,
    /// `a >= b`, unsigned.
    Uge,
}

impl Comparison {
    /// Whether it holds for two integers of `bits` bits, from 1 to 64. Higher bits are ignored.
    pub fn holds(self, bits: u32, a: u64, b: u64) -> bool {
        let order = match self.is_signed() {
            true => signed(a, bits).cmp(&signed(b, bits)),
            false => unsigned(a, bits).cmp(&unsigned(b, bits)),
        };
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Slt | Self::Ult => order.is_lt(),
            Self::Sle | Self::Ule => order.is_le(),
            Self::Sgt | Self::Ugt => order.is_gt(),
            Self::Sge | Self::Uge => order.is_ge(),
        }
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// The relation that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Slt => Self::Sge,
            Self::Sle => Self::Sgt,
            Self::Sgt => Self::Sle,
            Self::Sge => Self::Slt,
            Self::Ult => Self::Uge,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
            Self::Uge => Self::Ult,
        }
    }

    /// The same relation with its operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Slt => Self::Sgt,
            Self::Sle => Self::Sge,
            Self::Sgt => Self::Slt,
            Self::Sge => Self::Sle,
            Self::Ult => Self::Ugt,
            Self::Ule => Self::Uge,
            Self::Ugt => Self::Ult,
            Self::Uge => Self::Ule,
        }
    }
}

fn unsigned(value: u64, bits: u32) -> u64 {
    value << (u64::BITS - bits) >> (u64::BITS - bits)
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (u64::BITS - bits)) as i64 >> (u64::BITS - bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_bits_compute_as_rust_does() {
        const JUNK: u64 = 0xa5 << 8;
        for (a, b) in (0..=u8::MAX).flat_map(|a| (0..=u8::MAX).map(move |b| (a, b))) {
            let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
            let (wide_a, wide_b) = (u64::from(a) | JUNK, u64::from(b) | JUNK << 8);
            for (op, expected) in [
                (BinaryOp::Sub, Some(a.wrapping_sub(b))),
                (BinaryOp::Mul, Some(a.wrapping_mul(b))),
                (BinaryOp::SDiv, signed_a.checked_div(signed_b).map(i8::cast_unsigned)),
                (BinaryOp::SRem, signed_a.checked_rem(signed_b).map(i8::cast_unsigned)),
                (BinaryOp::UDiv, a.checked_div(b)),
                (BinaryOp::Shl, a.checked_shl(b.into())),
                (BinaryOp::LShr, a.checked_shr(b.into())),
                (BinaryOp::AShr, signed_a.checked_shr(b.into()).map(i8::cast_unsigned)),
            ] {
                assert_eq!(op.apply(8, wide_a, wide_b), expected.map(u64::from), "{op:?} {a} {b}");
            }
            assert_eq!(Comparison::Slt.holds(8, wide_a, wide_b), signed_a < signed_b);
            assert_eq!(Comparison::Uge.holds(8, wide_a, wide_b), a >= b);
        }
    }
}
