//! Integer and floating-point literals.

use smallvec::smallvec;

use super::Cursor;
use crate::error::Result;
use crate::model::{Limbs, Scalar};

/// The literal that is next, as a `ty`. An integer that is too wide loses its upper bits.
pub fn parse(text: &mut Cursor, ty: Scalar) -> Result<Limbs> {
    let rest = text.rest();
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
    let literal = &rest[..rest.iter().position(|byte| !is_part(byte)).unwrap_or(rest.len())];
    let limbs = match ty {
        Scalar::Int(bits) => {
            integer(literal, bits.into()).ok_or_else(|| text.expected("an integer"))
        }
        _ => {
            float(literal, ty).ok_or_else(|| text.expected("a floating-point number of this type"))
        }
    }?;
    text.advance(literal.len());
    Ok(limbs)
}

fn integer(literal: &[u8], bits: u32) -> Option<Limbs> {
    let (digits, radix, is_negative) = match literal {
        [b'-', digits @ ..] => (digits, 10, true),
        [b'u', b'0', b'x', digits @ ..] => (digits, 16, false),
        digits => (digits, 10, false),
    };
    let mut limbs: Limbs = smallvec![0; bits.div_ceil(64) as usize];
    for &digit in digits {
        multiply_add(&mut limbs, radix.into(), char::from(digit).to_digit(radix)?.into());
    }
    if is_negative {
        limbs.iter_mut().for_each(|limb| *limb = !*limb);
        multiply_add(&mut limbs, 1, 1);
    }
    let top = limbs.last_mut()?;
    *top &= u64::MAX >> (63 - (bits - 1) % 64);
    (!digits.is_empty()).then_some(limbs)
}

fn multiply_add(limbs: &mut [u64], factor: u64, mut carry: u64) {
    for limb in limbs {
        (*limb, carry) = limb.carrying_mul(factor, carry);
    }
}

/// A `float` is written as the `double` of the same value, and an `fp128` low half first.
fn float(literal: &[u8], ty: Scalar) -> Option<Limbs> {
    let literal = str::from_utf8(literal).ok()?;
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    if let Scalar::Half | Scalar::Bfloat = ty {
        let prefix = if ty == Scalar::Half { "0xH" } else { "0xR" };
        return Some(smallvec![
            u16::from_str_radix(literal.strip_prefix(prefix)?, 16).ok()?.into()
        ]);
    }
    if ty == Scalar::Fp128 {
        let (low, high) = literal.strip_prefix("0xL")?.split_at_checked(16)?;
        return Some(smallvec![hexadecimal(low)?, hexadecimal(high)?]);
    }
    let bits = match literal.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits)?,
        None => literal.parse::<f64>().ok().filter(|_| literal.contains('.'))?.to_bits(),
    };
    Some(smallvec![if ty == Scalar::Float { narrow(bits)?.into() } else { bits }])
}

/// The `float` that equals a `double`. A cast could change the payload of a NaN.
fn narrow(bits: u64) -> Option<u32> {
    let value = f64::from_bits(bits);
    if value.is_nan() {
        return Some((bits >> 63 << 31 | 0xff << 23 | bits << 12 >> 41) as u32);
    }
    (f64::from(value as f32) == value).then_some((value as f32).to_bits())
}
