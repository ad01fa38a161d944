//! The values on the DWARF stack, and the operations on them.

use std::fmt;

use gimli::DwOp;

use crate::bits;

/// An integer type on the DWARF stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Type {
    pub(super) width: u32,
    /// `None` for the generic type, and for what is read from a wasm local or stack slot.
    pub(super) signed: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    /// Zero above the type's width.
    pub(super) bits: u128,
    pub(super) ty: Type,
}

impl Type {
    pub(super) fn generic(width: u32) -> Type {
        Type { width, signed: None }
    }

    /// The value of this type that has the low bits of `bits`.
    pub(super) fn value(self, bits: u128) -> Value {
        Value { bits: bits & bits::mask(self.width), ty: self }
    }

    /// Whether gdb, whose generic type is signed, lets the two meet in one operation.
    pub(super) fn mixes_with(self, other: Type) -> bool {
        self.width == other.width && self.signed.unwrap_or(true) == other.signed.unwrap_or(true)
    }
}

impl Value {
    fn as_signed(self) -> i128 {
        bits::signed(self.bits, self.ty.width)
    }

    /// An untyped value widens as the type that it becomes.
    pub(super) fn convert(self, to: Type) -> Value {
        let signed = self.ty.signed.or(to.signed).unwrap_or(false);
        to.value(if signed { self.as_signed().cast_unsigned() } else { self.bits })
    }

    pub(super) fn unary(self, code: DwOp) -> Value {
        self.ty.value(match code {
            gimli::DW_OP_not => !self.bits,
            gimli::DW_OP_abs if self.ty.signed == Some(false) => self.bits,
            gimli::DW_OP_abs => self.as_signed().unsigned_abs(),
            _ => self.bits.wrapping_neg(),
        })
    }

    /// Operands of different types meet in the wider one, as in lldb. A comparison gives a value
    /// of the type `generic`. `None` for a division by zero.
    pub(super) fn binary(self, code: DwOp, right: Value, generic: Type) -> Option<Value> {
        let is_shift = matches!(code, gimli::DW_OP_shl | gimli::DW_OP_shr | gimli::DW_OP_shra);
        let right_rules =
            (right.ty.width, right.ty.signed.is_some()) > (self.ty.width, self.ty.signed.is_some());
        let ty = if right_rules && !is_shift { right.ty } else { self.ty };
        let widen = |value: Value| value.convert(Type { signed: None, ..ty });
        let (a, b) = (widen(self), widen(right));
        let count = right.bits.min(128) as u32;
        // DWARF makes the generic type signed, except in `mod`.
        let signed = ty.signed.unwrap_or(code != gimli::DW_OP_mod);
        let order = if signed { a.as_signed().cmp(&b.as_signed()) } else { a.bits.cmp(&b.bits) };
        let truth = |holds: bool| Some(generic.value(holds.into()));
        Some(ty.value(match code {
            gimli::DW_OP_plus => a.bits.wrapping_add(b.bits),
            gimli::DW_OP_minus => a.bits.wrapping_sub(b.bits),
            gimli::DW_OP_mul => a.bits.wrapping_mul(b.bits),
            gimli::DW_OP_div if signed => a.as_signed().checked_div(b.as_signed())?.cast_unsigned(),
            gimli::DW_OP_div => a.bits.checked_div(b.bits)?,
            gimli::DW_OP_mod if signed => a.as_signed().checked_rem(b.as_signed())?.cast_unsigned(),
            gimli::DW_OP_mod => a.bits.checked_rem(b.bits)?,
            gimli::DW_OP_and => a.bits & b.bits,
            gimli::DW_OP_or => a.bits | b.bits,
            gimli::DW_OP_xor => a.bits ^ b.bits,
            gimli::DW_OP_shl => a.bits.checked_shl(count).unwrap_or(0),
            gimli::DW_OP_shr => a.bits.checked_shr(count).unwrap_or(0),
            gimli::DW_OP_shra => (a.as_signed() >> count.min(127)).cast_unsigned(),
            gimli::DW_OP_eq => return truth(order.is_eq()),
            gimli::DW_OP_ne => return truth(order.is_ne()),
            gimli::DW_OP_lt => return truth(order.is_lt()),
            gimli::DW_OP_le => return truth(order.is_le()),
            gimli::DW_OP_gt => return truth(order.is_gt()),
            _ => return truth(order.is_ge()),
        }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signed {
            Some(signed) => write!(f, "{}{}", if signed { 's' } else { 'u' }, self.width),
            None => f.write_str("generic"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUS_20: u128 = 0xffff_ffec;

    #[test]
    fn a_narrow_negative_value_is_positive_until_it_is_extended() {
        let generic = Type::generic(64);
        let quarter = |value: Value| value.binary(gimli::DW_OP_shra, generic.value(2), generic);
        let raw = generic.value(MINUS_20);
        assert_eq!(quarter(raw).unwrap().bits, 0x3fff_fffb);
        let signed = |width| Type { width, signed: Some(true) };
        assert_eq!(quarter(raw.convert(signed(32)).convert(signed(64))).unwrap().as_signed(), -5);
    }

    #[test]
    fn a_32_bit_constant_is_zero_extended_to_meet_a_64_bit_local() {
        let (generic, local) = (Type::generic(32), Type::generic(64).value(100));
        let sum = local.binary(gimli::DW_OP_plus, generic.value(u128::MAX), generic);
        assert_eq!(sum.unwrap().bits, 0x1_0000_0063);
    }

    #[test]
    fn generic_division_is_signed_and_its_remainder_is_not() {
        let generic = Type::generic(32);
        let by_three = |code| generic.value(MINUS_20).binary(code, generic.value(3), generic);
        assert_eq!(by_three(gimli::DW_OP_div).unwrap().as_signed(), -6);
        assert_eq!(by_three(gimli::DW_OP_mod).unwrap().bits, MINUS_20 % 3);
    }
}
