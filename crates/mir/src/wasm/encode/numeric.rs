//! Chooses the opcode of an operation by the types of its operands. None means that wasm has none.

use wasm_encoder::{Ieee32, Ieee64, InstructionSink as Sink, MemArg};

use crate::generic::{BinaryOp, BitsOp, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp};
use crate::ir::{Extension, Feature, Features, Type};
use crate::wasm::Op;

const I8: Type = Type::I8;
const I16: Type = Type::I16;
const I32: Type = Type::I32;
const I64: Type = Type::I64;
const F32: Type = Type::F32;
const F64: Type = Type::F64;

type Plain<'a> = for<'s> fn(&'s mut Sink<'a>) -> &'s mut Sink<'a>;

/// Encodes an operation that computes a `result` from arguments, the first of which is an `arg`.
pub fn compute(
    sink: &mut Sink<'_>,
    features: Features,
    op: Op,
    arg: Option<Type>,
    result: Type,
) -> Option<()> {
    match (op, result) {
        (Op::Const { bits }, I32) => sink.i32_const(bits as i32),
        (Op::Const { bits }, I64) => sink.i64_const(bits as i64),
        (Op::Const { bits }, F32) => sink.f32_const(Ieee32::new(bits as u32)),
        (Op::Const { bits }, F64) => sink.f64_const(Ieee64::new(bits)),
        (Op::Convert { signed }, I32 | I64)
            if arg?.is_float() && !features.has(Feature::NontrappingFptoint) =>
        {
            trapping_conversion(arg?, result)?[usize::from(signed)](sink)
        }
        (Op::Convert { signed }, _) => conversion(arg?, result)?[usize::from(signed)](sink),
        _ => match (op, arg?) {
            (Op::Reinterpret, I32) => sink.f32_reinterpret_i32(),
            (Op::Reinterpret, I64) => sink.f64_reinterpret_i64(),
            (Op::Reinterpret, F32) => sink.i32_reinterpret_f32(),
            (Op::Reinterpret, F64) => sink.i64_reinterpret_f64(),
            (Op::SignExtendLow { bits: 32 }, I64) => sink.i64_extend32_s(),
            (_, ty @ (I32 | I64)) => integer(op)?[usize::from(ty == I64)](sink),
            (_, ty) => float(op)?[usize::from(ty == F64)](sink),
        },
    };
    Some(())
}

/// For `i32` and for `i64`.
fn integer<'a>(op: Op) -> Option<[Plain<'a>; 2]> {
    Some(match op {
        Op::Binary { op } => match op {
            BinaryOp::Add => [Sink::i32_add, Sink::i64_add],
            BinaryOp::Sub => [Sink::i32_sub, Sink::i64_sub],
            BinaryOp::Mul => [Sink::i32_mul, Sink::i64_mul],
            BinaryOp::SDiv => [Sink::i32_div_s, Sink::i64_div_s],
            BinaryOp::UDiv => [Sink::i32_div_u, Sink::i64_div_u],
            BinaryOp::SRem => [Sink::i32_rem_s, Sink::i64_rem_s],
            BinaryOp::URem => [Sink::i32_rem_u, Sink::i64_rem_u],
            BinaryOp::And => [Sink::i32_and, Sink::i64_and],
            BinaryOp::Or => [Sink::i32_or, Sink::i64_or],
            BinaryOp::Xor => [Sink::i32_xor, Sink::i64_xor],
            BinaryOp::Shl => [Sink::i32_shl, Sink::i64_shl],
            BinaryOp::LShr => [Sink::i32_shr_u, Sink::i64_shr_u],
            BinaryOp::AShr => [Sink::i32_shr_s, Sink::i64_shr_s],
        },
        Op::Compare { relation } => match relation {
            Comparison::Eq => [Sink::i32_eq, Sink::i64_eq],
            Comparison::Ne => [Sink::i32_ne, Sink::i64_ne],
            Comparison::Slt => [Sink::i32_lt_s, Sink::i64_lt_s],
            Comparison::Sle => [Sink::i32_le_s, Sink::i64_le_s],
            Comparison::Sgt => [Sink::i32_gt_s, Sink::i64_gt_s],
            Comparison::Sge => [Sink::i32_ge_s, Sink::i64_ge_s],
            Comparison::Ult => [Sink::i32_lt_u, Sink::i64_lt_u],
            Comparison::Ule => [Sink::i32_le_u, Sink::i64_le_u],
            Comparison::Ugt => [Sink::i32_gt_u, Sink::i64_gt_u],
            Comparison::Uge => [Sink::i32_ge_u, Sink::i64_ge_u],
        },
        Op::Bits { op: BitsOp::LeadingZeros } => [Sink::i32_clz, Sink::i64_clz],
        Op::Bits { op: BitsOp::TrailingZeros } => [Sink::i32_ctz, Sink::i64_ctz],
        Op::Bits { op: BitsOp::CountOnes } => [Sink::i32_popcnt, Sink::i64_popcnt],
        Op::RotateLeft => [Sink::i32_rotl, Sink::i64_rotl],
        Op::IsZero => [Sink::i32_eqz, Sink::i64_eqz],
        Op::SignExtendLow { bits: 8 } => [Sink::i32_extend8_s, Sink::i64_extend8_s],
        Op::SignExtendLow { bits: 16 } => [Sink::i32_extend16_s, Sink::i64_extend16_s],
        _ => return None,
    })
}

/// For `f32` and for `f64`.
fn float<'a>(op: Op) -> Option<[Plain<'a>; 2]> {
    Some(match op {
        Op::FloatBinary { op } => match op {
            FloatBinaryOp::Add => [Sink::f32_add, Sink::f64_add],
            FloatBinaryOp::Sub => [Sink::f32_sub, Sink::f64_sub],
            FloatBinaryOp::Mul => [Sink::f32_mul, Sink::f64_mul],
            FloatBinaryOp::Div => [Sink::f32_div, Sink::f64_div],
            FloatBinaryOp::CopySign => [Sink::f32_copysign, Sink::f64_copysign],
            FloatBinaryOp::Minimum => [Sink::f32_min, Sink::f64_min],
            FloatBinaryOp::Maximum => [Sink::f32_max, Sink::f64_max],
        },
        Op::FloatUnary { op } => match op {
            FloatUnaryOp::Neg => [Sink::f32_neg, Sink::f64_neg],
            FloatUnaryOp::Abs => [Sink::f32_abs, Sink::f64_abs],
            FloatUnaryOp::Sqrt => [Sink::f32_sqrt, Sink::f64_sqrt],
            FloatUnaryOp::Ceil => [Sink::f32_ceil, Sink::f64_ceil],
            FloatUnaryOp::Floor => [Sink::f32_floor, Sink::f64_floor],
            FloatUnaryOp::Trunc => [Sink::f32_trunc, Sink::f64_trunc],
            // wasm has one rounding mode, and no exceptions.
            FloatUnaryOp::Nearest | FloatUnaryOp::RoundExactly | FloatUnaryOp::RoundQuietly => {
                [Sink::f32_nearest, Sink::f64_nearest]
            }
            FloatUnaryOp::Round => return None,
        },
        Op::FloatCompare { relation } => match relation {
            FloatComparison::Oeq => [Sink::f32_eq, Sink::f64_eq],
            FloatComparison::Une => [Sink::f32_ne, Sink::f64_ne],
            FloatComparison::Olt => [Sink::f32_lt, Sink::f64_lt],
            FloatComparison::Ole => [Sink::f32_le, Sink::f64_le],
            FloatComparison::Ogt => [Sink::f32_gt, Sink::f64_gt],
            FloatComparison::Oge => [Sink::f32_ge, Sink::f64_ge],
            _ => return None,
        },
        _ => return None,
    })
}

/// Unsigned and signed.
fn conversion<'a>(from: Type, to: Type) -> Option<[Plain<'a>; 2]> {
    Some(match (from, to) {
        (I64, I32) => [Sink::i32_wrap_i64; 2],
        (I32, I64) => [Sink::i64_extend_i32_u, Sink::i64_extend_i32_s],
        (F64, F32) => [Sink::f32_demote_f64; 2],
        (F32, F64) => [Sink::f64_promote_f32; 2],
        (F32, I32) => [Sink::i32_trunc_sat_f32_u, Sink::i32_trunc_sat_f32_s],
        (F32, I64) => [Sink::i64_trunc_sat_f32_u, Sink::i64_trunc_sat_f32_s],
        (F64, I32) => [Sink::i32_trunc_sat_f64_u, Sink::i32_trunc_sat_f64_s],
        (F64, I64) => [Sink::i64_trunc_sat_f64_u, Sink::i64_trunc_sat_f64_s],
        (I32, F32) => [Sink::f32_convert_i32_u, Sink::f32_convert_i32_s],
        (I32, F64) => [Sink::f64_convert_i32_u, Sink::f64_convert_i32_s],
        (I64, F32) => [Sink::f32_convert_i64_u, Sink::f32_convert_i64_s],
        (I64, F64) => [Sink::f64_convert_i64_u, Sink::f64_convert_i64_s],
        _ => return None,
    })
}

/// Unsigned and signed, as WebAssembly 1.0 has them.
fn trapping_conversion<'a>(from: Type, to: Type) -> Option<[Plain<'a>; 2]> {
    Some(match (from, to) {
        (F32, I32) => [Sink::i32_trunc_f32_u, Sink::i32_trunc_f32_s],
        (F32, I64) => [Sink::i64_trunc_f32_u, Sink::i64_trunc_f32_s],
        (F64, I32) => [Sink::i32_trunc_f64_u, Sink::i32_trunc_f64_s],
        (F64, I64) => [Sink::i64_trunc_f64_u, Sink::i64_trunc_f64_s],
        _ => return None,
    })
}

pub fn load(
    sink: &mut Sink<'_>,
    ty: Type,
    memory: Type,
    extension: Extension,
    at: MemArg,
) -> Option<()> {
    match (ty, memory, extension) {
        (Type::Vector(_), ..) => return super::vectors::load(sink, memory, extension, at),
        (I32, I32, _) => sink.i32_load(at),
        (I64, I64, _) => sink.i64_load(at),
        (F32, F32, _) => sink.f32_load(at),
        (F64, F64, _) => sink.f64_load(at),
        (I32, I8, Extension::Sign) => sink.i32_load8_s(at),
        (I32, I8, _) => sink.i32_load8_u(at),
        (I32, I16, Extension::Sign) => sink.i32_load16_s(at),
        (I32, I16, _) => sink.i32_load16_u(at),
        (I64, I8, Extension::Sign) => sink.i64_load8_s(at),
        (I64, I8, _) => sink.i64_load8_u(at),
        (I64, I16, Extension::Sign) => sink.i64_load16_s(at),
        (I64, I16, _) => sink.i64_load16_u(at),
        (I64, I32, Extension::Sign) => sink.i64_load32_s(at),
        (I64, I32, _) => sink.i64_load32_u(at),
        _ => return None,
    };
    Some(())
}

pub fn store(sink: &mut Sink<'_>, ty: Type, memory: Type, at: MemArg) -> Option<()> {
    match (ty, memory) {
        (I32, I32) => sink.i32_store(at),
        (I64, I64) => sink.i64_store(at),
        (F32, F32) => sink.f32_store(at),
        (F64, F64) => sink.f64_store(at),
        (Type::Vector(_), Type::Vector(_)) if memory.bits() == 128 => sink.v128_store(at),
        (I32, I8) => sink.i32_store8(at),
        (I32, I16) => sink.i32_store16(at),
        (I64, I8) => sink.i64_store8(at),
        (I64, I16) => sink.i64_store16(at),
        (I64, I32) => sink.i64_store32(at),
        _ => return None,
    };
    Some(())
}
