//! How a variable is computed from the values that a compiler kept.
//!
//! An [`Expression`] is a postfix program like DWARF's, with one difference: every entry of its
//! stack is an integer of an exact width, and every operation says how it treats the sign. So an
//! expression means the same on every target, and one can be substituted into another. Masking and
//! extending for DWARF's own stack is left to whoever writes the DWARF.

use std::sync::Arc;

use crate::{BinaryOp, Comparison};

/// A run of bits within a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    /// The first bit.
    pub offset: u32,
    /// The number of bits.
    pub size: u32,
}

/// A computation from operands, which are given beside it, to a variable or its address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    /// None stands for operand 0 alone, which most expressions are.
    operations: Option<Arc<[Operation]>>,
    yields: Yield,
}

/// What the result of an [`Expression`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Yield {
    /// The variable's value, zero-extended if the variable is wider.
    Value,
    /// The address of the variable in memory.
    Address,
}

impl Expression {
    /// The variable's value is operand 0.
    pub const VALUE: Self = Expression { operations: None, yields: Yield::Value };

    /// The variable is in memory, at the address in operand 0.
    pub const ADDRESS: Self = Expression { operations: None, yields: Yield::Address };

    /// An expression that runs `operations` and yields the one entry that they leave.
    pub fn new(operations: &[Operation], yields: Yield) -> Self {
        let is_plain = operations == [Operation::Operand(0)];
        Expression { operations: (!is_plain).then(|| operations.into()), yields }
    }

    /// The operations, in postfix order.
    pub fn operations(&self) -> &[Operation] {
        self.operations.as_deref().unwrap_or(&[Operation::Operand(0)])
    }

    /// What the result is.
    pub fn yields(&self) -> Yield {
        self.yields
    }

    /// Whether the result is operand 0, unchanged.
    pub fn is_plain(&self) -> bool {
        self.operations.is_none()
    }

    /// The width of the result, given the width of each operand.
    ///
    /// None if the expression is ill-formed: it reads a missing operand, combines entries of
    /// different widths, or does not leave exactly one entry.
    pub fn result_bits(&self, operand_bits: &[u32]) -> Option<u32> {
        let mut stack = Vec::new();
        for operation in self.operations() {
            let bits = match *operation {
                Operation::Operand(index) => *operand_bits.get(usize::from(index))?,
                Operation::Constant { bits, .. } => bits.into(),
                Operation::Binary(_) | Operation::Compare(_) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    let is_comparison = matches!(operation, Operation::Compare(_));
                    (left == right).then_some(if is_comparison { 1 } else { left })?
                }
                Operation::ZeroExtend(to) | Operation::SignExtend(to) => {
                    (stack.pop()? <= to.into()).then_some(to.into())?
                }
                Operation::Truncate(to) => (stack.pop()? >= to.into()).then_some(to.into())?,
                Operation::Load(bits) => stack.pop().and(Some(bits.into()))?,
            };
            stack.push(bits);
        }
        stack.pop().filter(|_| stack.is_empty())
    }
}

/// One step of an [`Expression`]. Widths are in bits; arithmetic is on at most 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Pushes an operand, at its own width. A floating-point operand is its bits.
    Operand(u8),
    /// Pushes a constant.
    Constant {
        /// Its width.
        bits: u8,
        /// Its value, zero-extended.
        value: u64,
    },
    /// Combines two entries of one width, wrapping at that width.
    Binary(BinaryOp),
    /// Compares two entries of one width, giving one bit.
    Compare(Comparison),
    /// Widens the top entry with zeros.
    ZeroExtend(u8),
    /// Widens the top entry with its sign.
    SignExtend(u8),
    /// Keeps the low bits of the top entry.
    Truncate(u8),
    /// Replaces an address with the bits in memory there.
    Load(u8),
}
