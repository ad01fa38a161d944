//! Division by a constant, as a multiplication by its reciprocal after Granlund and Montgomery.

use crate::generic::BinaryOp::{AShr, Add, LShr, Mul, SDiv, SRem, Sub, UDiv, URem};
use crate::generic::{BinaryOp, Builder, Op, reciprocal};
use crate::ir::Value;
use crate::legalise::vectors::unit::Unit;

/// None unless every lane of `y` is one number above 1, and the target has the multiplication.
pub fn expand(
    b: &mut Builder<'_>,
    unit: Unit<'_>,
    op: BinaryOp,
    x: Value,
    y: Value,
) -> Option<Value> {
    let (ty, signed) = (b.ty(x), matches!(op, SDiv | SRem));
    let is_positive = |&divisor: &u64| !signed || divisor >> (ty.lane_bits() - 1) == 0;
    let divisor = b.as_constant(y).filter(|&divisor| divisor > 1).filter(is_positive)?;
    let quotient = match op {
        UDiv | URem if divisor.is_power_of_two() => b.binary_with(LShr, x, divisor.ilog2().into()),
        _ if !unit.has_lanewise(Op::MultiplyHigh { signed }, ty) => return None,
        SDiv | SRem => signed_quotient(b, x, divisor),
        _ => unsigned_quotient(b, x, divisor),
    };
    Some(match op {
        SDiv | UDiv => quotient,
        _ => {
            let whole = b.binary(Mul, quotient, y);
            b.binary(Sub, x, whole)
        }
    })
}

/// The low bits of a reciprocal that needs one bit more than `bits`, and the divisor's logarithm,
/// rounded up. The caller makes up for the top bit by adding the dividend.
fn long_reciprocal(divisor: u64, bits: u32) -> (u64, u64) {
    let log = (divisor - 1).ilog2() + 1;
    (((1u128 << (bits + log)) / u128::from(divisor) + 1) as u64, log.into())
}

fn high_product(b: &mut Builder<'_>, op: Op, x: Value, factor: u64) -> Value {
    let factor = b.constant(b.ty(x), factor);
    b.emit(op, b.ty(x), &[x, factor])
}

fn unsigned_quotient(b: &mut Builder<'_>, x: Value, divisor: u64) -> Value {
    let (multiply, bits) = (Op::MultiplyHigh { signed: false }, b.ty(x).lane_bits());
    if let Some((factor, amount)) = reciprocal(divisor, bits, false) {
        let product = high_product(b, multiply, x, factor);
        return b.binary_with(LShr, product, amount.into());
    }
    let (factor, log) = long_reciprocal(divisor, bits);
    let product = high_product(b, multiply, x, factor);
    // Half of the sum of the two, which does not overflow.
    let excess = b.binary(Sub, x, product);
    let half = b.binary_with(LShr, excess, 1);
    let mean = b.binary(Add, product, half);
    b.binary_with(LShr, mean, log - 1)
}

fn signed_quotient(b: &mut Builder<'_>, x: Value, divisor: u64) -> Value {
    let (multiply, bits) = (Op::MultiplyHigh { signed: true }, b.ty(x).lane_bits());
    let (product, amount) = match reciprocal(divisor, bits, true) {
        Some((factor, amount)) => (high_product(b, multiply, x, factor), amount.into()),
        None => {
            let (factor, log) = long_reciprocal(divisor, bits - 1);
            let product = high_product(b, multiply, x, factor);
            (b.binary(Add, product, x), log - 1)
        }
    };
    // That rounds down, which is one too low for a negative dividend.
    let floor = b.binary_with(AShr, product, amount);
    let is_negative = b.binary_with(LShr, x, (bits - 1).into());
    b.binary(Add, floor, is_negative)
}
