//! The words that name operations, predicates, orderings and flags.

use super::Cursor;
use crate::error::Result;
use crate::model::{
    Alignment, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Ordering, UpdateOp,
};

#[inline]
pub fn binary_op(word: &[u8]) -> Option<BinaryOp> {
    Some(match word {
        b"add" => BinaryOp::Add,
        b"sub" => BinaryOp::Sub,
        b"mul" => BinaryOp::Mul,
        b"sdiv" => BinaryOp::SDiv,
        b"udiv" => BinaryOp::UDiv,
        b"srem" => BinaryOp::SRem,
        b"urem" => BinaryOp::URem,
        b"and" => BinaryOp::And,
        b"or" => BinaryOp::Or,
        b"xor" => BinaryOp::Xor,
        b"shl" => BinaryOp::Shl,
        b"lshr" => BinaryOp::LShr,
        b"ashr" => BinaryOp::AShr,
        _ => return None,
    })
}

#[inline]
pub fn cast_op(word: &[u8]) -> Option<CastOp> {
    Some(match word {
        b"trunc" => CastOp::Trunc,
        b"zext" => CastOp::ZExt,
        b"sext" => CastOp::SExt,
        b"fptoui" => CastOp::FpToUi,
        b"fptosi" => CastOp::FpToSi,
        b"uitofp" => CastOp::UiToFp,
        b"sitofp" => CastOp::SiToFp,
        b"fptrunc" => CastOp::FpTrunc,
        b"fpext" => CastOp::FpExt,
        b"ptrtoint" => CastOp::PtrToInt,
        b"ptrtoaddr" => CastOp::PtrToAddr,
        b"inttoptr" => CastOp::IntToPtr,
        b"bitcast" => CastOp::Bitcast,
        _ => return None,
    })
}

pub fn update_op(text: &mut Cursor) -> Result<UpdateOp> {
    let start = *text;
    Ok(match text.word() {
        b"xchg" => UpdateOp::Exchange,
        b"add" => UpdateOp::Add,
        b"sub" => UpdateOp::Sub,
        b"and" => UpdateOp::And,
        b"nand" => UpdateOp::Nand,
        b"or" => UpdateOp::Or,
        b"xor" => UpdateOp::Xor,
        b"max" => UpdateOp::Max,
        b"min" => UpdateOp::Min,
        b"umax" => UpdateOp::UMax,
        b"umin" => UpdateOp::UMin,
        b"uinc_wrap" => UpdateOp::UIncWrap,
        b"udec_wrap" => UpdateOp::UDecWrap,
        b"usub_cond" => UpdateOp::USubCond,
        b"usub_sat" => UpdateOp::USubSat,
        b"fadd" => UpdateOp::FAdd,
        b"fsub" => UpdateOp::FSub,
        b"fmax" => UpdateOp::FMax,
        b"fmin" => UpdateOp::FMin,
        b"fmaximum" => UpdateOp::FMaximum,
        b"fminimum" => UpdateOp::FMinimum,
        _ => return Err(start.expected("an operation of `atomicrmw`")),
    })
}

pub fn int_predicate(text: &mut Cursor) -> Result<IntPredicate> {
    let start = *text;
    Ok(match text.word() {
        b"eq" => IntPredicate::Eq,
        b"ne" => IntPredicate::Ne,
        b"slt" => IntPredicate::Slt,
        b"sle" => IntPredicate::Sle,
        b"sgt" => IntPredicate::Sgt,
        b"sge" => IntPredicate::Sge,
        b"ult" => IntPredicate::Ult,
        b"ule" => IntPredicate::Ule,
        b"ugt" => IntPredicate::Ugt,
        b"uge" => IntPredicate::Uge,
        _ => return Err(start.expected("a comparison")),
    })
}

pub fn float_predicate(text: &mut Cursor) -> Result<FloatPredicate> {
    let start = *text;
    FloatPredicate::named(text.word()).ok_or_else(|| start.expected("a comparison"))
}

pub fn ordering(text: &mut Cursor) -> Result<Ordering> {
    let start = *text;
    Ok(match text.word() {
        b"unordered" => Ordering::Unordered,
        b"monotonic" => Ordering::Monotonic,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcquireRelease,
        b"seq_cst" => Ordering::SequentiallyConsistent,
        _ => return Err(start.expected("an atomic ordering")),
    })
}

/// Reads any flags, such as `nsw` and `fast`.
#[inline(always)]
pub fn flags(text: &mut Cursor) -> Flags {
    match text.ahead() {
        [b'i', b'0'..=b'9'] | [b'p' | b'%', _] => Flags::empty(),
        _ => any_flags(text),
    }
}

fn any_flags(text: &mut Cursor) -> Flags {
    let mut flags = Flags::empty();
    loop {
        let word = text.peek_word();
        flags |= match word {
            b"nuw" => Flags::NO_UNSIGNED_WRAP,
            b"nsw" => Flags::NO_SIGNED_WRAP,
            b"exact" => Flags::EXACT,
            b"disjoint" => Flags::DISJOINT,
            b"samesign" => Flags::SAME_SIGN,
            b"nneg" => Flags::NON_NEGATIVE,
            b"nusw" => Flags::NO_OFFSET_WRAP,
            b"inbounds" => Flags::IN_BOUNDS,
            b"nnan" => Flags::NO_NANS,
            b"ninf" => Flags::NO_INFINITIES,
            b"nsz" => Flags::NO_SIGNED_ZEROS,
            b"arcp" => Flags::RECIPROCAL,
            b"contract" => Flags::CONTRACT,
            b"afn" => Flags::APPROXIMATE,
            b"reassoc" => Flags::REASSOCIATE,
            b"fast" => Flags::FAST,
            b"volatile" => Flags::VOLATILE,
            b"weak" => Flags::WEAK,
            _ => return flags,
        };
        text.advance(word.len());
    }
}

/// The number after the word `align`.
pub fn alignment(text: &mut Cursor) -> Result<Alignment> {
    let start = text.pos();
    Alignment::new(bracketed_number(text)?, start)
}

/// A number that may be in brackets.
pub fn bracketed_number(text: &mut Cursor) -> Result<u64> {
    let is_bracketed = text.eat(b'(');
    let number = text.number()?;
    if is_bracketed {
        text.expect(b')')?;
    }
    Ok(number)
}
