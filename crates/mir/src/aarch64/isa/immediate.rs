//! Which numbers fit in which instructions, and as what bits.

use super::{Access, Precision, Size};
use crate::ir::low_bits;

/// The `sh:imm12` of an addition or subtraction: 12 bits, perhaps shifted left by 12.
pub fn arithmetic(value: u64) -> Option<u32> {
    match value {
        ..0x1000 => Some(value as u32),
        _ if value & !0xff_f000 == 0 => Some(0x1000 | (value >> 12) as u32),
        _ => None,
    }
}

/// The `N:immr:imms` of a logical instruction: a rotated run of ones, repeated to fill `size`.
pub fn logical(size: Size, value: u64) -> Option<u32> {
    let value = match size {
        Size::W => u64::from(u32::try_from(value).ok()?) * 0x1_0000_0001,
        Size::X => value,
    };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Bring the start of a run down to bit 0. The next run must then start one period later.
    let start = (value & !value.rotate_left(1)).trailing_zeros();
    let aligned = value.rotate_right(start);
    let ones = aligned.trailing_ones();
    let period = ones + aligned.leading_zeros();
    let repeats = period.is_power_of_two() && aligned.rotate_right(period) == aligned;
    repeats.then(|| {
        let rotation = (period - start) % period;
        let length = ((2 * period).wrapping_neg() | (ones - 1)) & 0x3f;
        (period / 64) << 12 | rotation << 6 | length
    })
}

/// The `imm8` of an `fmov`: a sign, three bits of exponent and four of fraction.
pub fn float(precision: Precision, bits: u64) -> Option<u8> {
    let (width, unused) = match precision {
        Precision::Single => (32, 19),
        Precision::Double => (64, 48),
    };
    // Above its two low bits, the exponent is either 100…0 or 011…1.
    let upper_width = width - unused - 7;
    let upper = low_bits(bits >> (unused + 6), upper_width);
    let half = 1 << (upper_width - 1);
    let fits = low_bits(bits, unused) == 0 && (upper == half || upper == half - 1);
    fits.then(|| ((bits >> (width - 1)) << 7 | low_bits(bits >> unused, 7)) as u8)
}

/// The `op`, `cmode` and `imm8`, each in its place, of a `movi`, `mvni` or `fmov` that gives both
/// halves of a register these bits.
pub fn vector(bits: u64) -> Option<u32> {
    let fields = |op: u32, mode: u32, byte: u8| {
        op << 29 | u32::from(byte / 32) << 16 | mode << 12 | u32::from(byte % 32) << 5
    };
    let bytes = bits.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == u8::MAX) {
        return Some(fields(
            1,
            0b1110,
            bytes.iter().rev().fold(0, |set, byte| set << 1 | byte & 1),
        ));
    }
    if bits.rotate_left(32) != bits {
        return Some(fields(1, 0b1111, float(Precision::Double, bits)?));
    }
    // Each form has its mode, the width of its lanes, the byte's shift, and the bits below the byte.
    const SHIFTED: [(u32, u32, u32, u64); 8] = [
        (0b0000, 32, 0, 0),
        (0b0010, 32, 8, 0),
        (0b0100, 32, 16, 0),
        (0b0110, 32, 24, 0),
        (0b1000, 16, 0, 0),
        (0b1010, 16, 8, 0),
        (0b1100, 32, 8, 0xff),
        (0b1101, 32, 16, 0xffff),
    ];
    for (op, bits) in [(0, bits), (1, !bits)] {
        for (mode, width, shift, below) in SHIFTED {
            if bits.rotate_left(width) == bits && low_bits(bits, width) & !(0xff << shift) == below
            {
                return Some(fields(op, mode, (bits >> shift) as u8));
            }
        }
    }
    match bits.rotate_left(8) == bits {
        true => Some(fields(0, 0b1110, bytes[0])),
        false => Some(fields(0, 0b1111, float(Precision::Single, low_bits(bits, 32))?)),
    }
}

/// The `imm12` of a load or store: an offset that is not negative, in units of its width.
pub fn scaled_offset(access: Access, offset: i64) -> Option<u32> {
    in_units(access, offset).filter(|units| (0..0x1000).contains(units)).map(|units| units as u32)
}

/// The `imm9` of an unscaled, pre-indexed or post-indexed load or store.
pub fn unscaled_offset(offset: i64) -> Option<u32> {
    signed(offset, 9)
}

/// Whether one load or store reaches `offset` from its base.
pub fn is_offset(access: Access, offset: i64) -> bool {
    scaled_offset(access, offset).or(unscaled_offset(offset)).is_some()
}

/// The `imm7` of a paired load or store.
pub fn pair_offset(access: Access, offset: i64) -> Option<u32> {
    signed(in_units(access, offset)?, 7)
}

/// `value` as a two's complement field of `bits` bits.
pub fn signed(value: i64, bits: u32) -> Option<u32> {
    let limit = 1 << (bits - 1);
    (-limit..limit).contains(&value).then(|| low_bits(value as u64, bits) as u32)
}

fn in_units(access: Access, offset: i64) -> Option<i64> {
    (offset.trailing_zeros() >= access.log2_bytes()).then(|| offset >> access.log2_bytes())
}
