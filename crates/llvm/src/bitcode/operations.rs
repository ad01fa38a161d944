//! The opcodes and flags that instructions and constant expressions share.

use super::stream::{narrow, unknown};
use crate::error::{Fault, Pos, Result};
use crate::model::{
    Alignment, BinaryOp, BlockId, CastOp, Class, Convention, Flags, FloatOp, FloatPredicate,
    IntPredicate, Op, Ty,
};

/// The flag for each bit of a record's, from the lowest.
const WRAP: &[Flags] = &[Flags::NO_UNSIGNED_WRAP, Flags::NO_SIGNED_WRAP];
const ADDRESSING: &[Flags] = &[Flags::IN_BOUNDS, Flags::NO_OFFSET_WRAP, Flags::NO_UNSIGNED_WRAP];
const FAST_MATH: &[Flags] = &[
    Flags::FAST,
    Flags::NO_NANS,
    Flags::NO_INFINITIES,
    Flags::NO_SIGNED_ZEROS,
    Flags::RECIPROCAL,
    Flags::CONTRACT,
    Flags::APPROXIMATE,
    Flags::REASSOCIATE,
];

#[inline]
fn flags(meanings: &[Flags], bits: u64) -> Flags {
    let significant = meanings.iter().take((u64::BITS - bits.leading_zeros()) as usize);
    let set = significant.enumerate().filter(|&(index, _)| bits >> index & 1 != 0);
    set.fold(Flags::empty(), |all, (_, &flag)| all | flag)
}

#[inline]
pub fn fast_math(bits: u64) -> Flags {
    flags(FAST_MATH, bits)
}

/// Those of a `getelementptr`. Before LLVM 19 there was only the first bit.
#[inline]
pub fn addressing(bits: u64) -> Flags {
    flags(ADDRESSING, bits)
}

/// The entry of `table` that has this `code`.
#[inline]
pub fn coded<T: Copy>(table: &[T], code: u64, noun: &str, pos: Pos) -> Result<T> {
    let entry = usize::try_from(code).ok().and_then(|code| table.get(code));
    entry.copied().ok_or_else(|| unknown(pos, noun, code))
}

pub fn unary(opcode: u64, bits: u64, pos: Pos) -> Result<(Op, Flags)> {
    Ok((coded(&[Op::Negate], opcode, "unary operation", pos)?, fast_math(bits)))
}

/// An operation on two values of a type. Floats share their opcodes with signed integers.
#[inline]
pub fn binary(ty: Ty, opcode: u64, bits: u64, pos: Pos) -> Result<(Op, Flags)> {
    use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
    const ALL: &[BinaryOp] =
        &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    let op = coded(ALL, opcode, "binary operation", pos)?;
    let float = |op| (Op::Float(op), fast_math(bits));
    let integer = |meanings| (Op::Binary(op), flags(meanings, bits));
    Ok(match (op, ty.class()) {
        (Add, Some(Class::Float)) => float(FloatOp::Add),
        (Sub, Some(Class::Float)) => float(FloatOp::Sub),
        (Mul, Some(Class::Float)) => float(FloatOp::Mul),
        (SDiv, Some(Class::Float)) => float(FloatOp::Div),
        (SRem, Some(Class::Float)) => float(FloatOp::Rem),
        (Add | Sub | Mul | Shl, _) => integer(WRAP),
        (UDiv | SDiv | LShr | AShr, _) => integer(&[Flags::EXACT]),
        (Or, _) => integer(&[Flags::DISJOINT]),
        (URem | SRem | And | Xor, _) => integer(&[]),
    })
}

#[inline]
pub fn cast(opcode: u64, bits: u64, pos: Pos) -> Result<(CastOp, Flags)> {
    let (op, meanings): (_, &[_]) = match opcode {
        0 => (CastOp::Trunc, WRAP),
        1 => (CastOp::ZExt, &[Flags::NON_NEGATIVE]),
        2 => (CastOp::SExt, &[]),
        3 => (CastOp::FpToUi, &[]),
        4 => (CastOp::FpToSi, &[]),
        5 => (CastOp::UiToFp, &[Flags::NON_NEGATIVE]),
        6 => (CastOp::SiToFp, &[]),
        7 => (CastOp::FpTrunc, FAST_MATH),
        8 => (CastOp::FpExt, FAST_MATH),
        9 => (CastOp::PtrToInt, &[]),
        10 => (CastOp::IntToPtr, &[]),
        11 => (CastOp::Bitcast, &[]),
        12 => return Err(Fault::unsupported(pos, "the instruction `addrspacecast`")),
        13 => (CastOp::PtrToAddr, &[]),
        _ => return Err(unknown(pos, "cast", opcode)),
    };
    Ok((op, flags(meanings, bits)))
}

#[inline]
pub fn comparison(predicate: u64, bits: u64, pos: Pos) -> Result<(Op, Flags)> {
    const FIRST_INTEGER: u64 = 32;
    const INTEGER: [IntPredicate; 10] = {
        use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };
    const FLOAT: [FloatPredicate; 16] = {
        use FloatPredicate::*;
        [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
    };
    Ok(match predicate.checked_sub(FIRST_INTEGER).and_then(|index| INTEGER.get(index as usize)) {
        Some(&integer) => (Op::Compare(integer), flags(&[Flags::SAME_SIGN], bits)),
        None => (Op::FloatCompare(coded(&FLOAT, predicate, "comparison", pos)?), fast_math(bits)),
    })
}

/// An alignment is written as its logarithm plus 1, or as 0 if there is none.
#[inline]
pub fn alignment(code: u64, pos: Pos) -> Result<Option<Alignment>> {
    match code {
        0 => Ok(None),
        1..=64 => Alignment::new(1 << (code - 1), pos).map(Some),
        _ => Err(unknown(pos, "alignment", code)),
    }
}

#[inline]
pub fn convention(code: u64, pos: Pos) -> Result<Convention> {
    let name = match code {
        0 => return Ok(Convention::C),
        8 => return Ok(Convention::Fast),
        9 => return Ok(Convention::Cold),
        14 => return Ok(Convention::PreserveMost),
        15 => return Ok(Convention::PreserveAll),
        21 => return Ok(Convention::PreserveNone),
        97 => return Ok(Convention::Vector),
        16 => "swiftcc".into(),
        18 => "tailcc".into(),
        20 => "swifttailcc".into(),
        98 => "aarch64_sve_vector_pcs".into(),
        _ => format!("cc{code}"),
    };
    Err(Fault::unsupported(pos, format!("calling convention `{name}`")))
}

/// The model checks that the function has the block. No function has as many as the greatest id.
#[inline]
pub fn block_id(operand: u64) -> BlockId {
    BlockId::from_u32(narrow(operand).min(u32::MAX / 2))
}
