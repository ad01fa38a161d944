//! Arithmetic on constants, for integers of at most 64 bits.

use super::{BinaryOp, Comparison};
use crate::ir::sign_extend;

/// `a op b`, with junk above `bits`. None where the result is undefined.
pub fn binary(op: BinaryOp, bits: u32, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (sign_extend(a, bits), sign_extend(b, bits));
    let shift = (b < bits.into()).then_some(b);
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::SDiv => signed_a.checked_div(signed_b)? as u64,
        BinaryOp::UDiv => a.checked_div(b)?,
        BinaryOp::SRem => signed_a.checked_rem(signed_b)? as u64,
        BinaryOp::URem => a.checked_rem(b)?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << shift?,
        BinaryOp::LShr => a >> shift?,
        BinaryOp::AShr => (signed_a >> shift?) as u64,
    })
}

pub fn compare(relation: Comparison, bits: u32, a: u64, b: u64) -> bool {
    let order = match relation.is_signed() {
        true => sign_extend(a, bits).cmp(&sign_extend(b, bits)),
        false => a.cmp(&b),
    };
    match relation {
        Comparison::Eq => order.is_eq(),
        Comparison::Ne => order.is_ne(),
        Comparison::Slt | Comparison::Ult => order.is_lt(),
        Comparison::Sle | Comparison::Ule => order.is_le(),
        Comparison::Sgt | Comparison::Ugt => order.is_gt(),
        Comparison::Sge | Comparison::Uge => order.is_ge(),
    }
}
