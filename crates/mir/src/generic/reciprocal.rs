//! The constants with which a division becomes a multiplication, after Granlund and Montgomery.

/// A factor and a shift such that the upper half of a product with the factor, so shifted, is the
/// quotient rounded down. The factor is a power of two over the divisor, rounded up; its excess,
/// times the largest dividend, must not add up to a whole step.
pub fn reciprocal(divisor: u64, bits: u32, signed: bool) -> Option<(u64, u8)> {
    let (divisor, magnitude) = (u128::from(divisor), bits - u32::from(signed));
    (0..=divisor.ilog2()).find_map(|amount| {
        let power = 1u128 << (bits + amount);
        let factor = power / divisor + 1;
        let is_exact = factor * divisor - power <= power >> magnitude;
        (is_exact && factor >> magnitude == 0).then_some((factor as u64, amount as u8))
    })
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn reciprocals_give_the_quotient() {
        let mut found = 0;
        let divisors = (3..2000).chain([86_400, 1_000_000_007, i32::MAX as u64]);
        let kinds = [(32, false), (32, true), (64, false), (64, true)];
        for (divisor, (bits, signed)) in
            divisors.flat_map(|divisor| kinds.map(|kind| (divisor, kind)))
        {
            let Some((factor, amount)) = reciprocal(divisor, bits, signed) else { continue };
            found += 1;
            let (divisor, end) = (i128::from(divisor), 1i128 << (bits - u32::from(signed)));
            let last_multiple = (end - 1) / divisor * divisor;
            let magnitudes =
                [0, 1, divisor - 1, divisor, last_multiple - 1, last_multiple, end - 1];
            let negatives = magnitudes.into_iter().chain([end]).map(|n| -n).filter(|_| signed);
            for dividend in magnitudes.into_iter().chain(negatives) {
                let shift = bits + u32::from(amount);
                let quotient = match dividend < 0 {
                    true => ((dividend * i128::from(factor)) >> shift) + 1,
                    false => ((dividend as u128 * u128::from(factor)) >> shift) as i128,
                };
                assert_eq!(quotient, dividend / divisor, "{dividend} / {divisor}");
            }
        }
        assert!(found > 4000, "{found}");
    }
}
