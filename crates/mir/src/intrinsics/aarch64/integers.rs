//! Advanced SIMD's intrinsics on integers.

use super::types::{
    BINARY, BYTES, I8X8, I8X16, I16X4, I16X8, I32X2, I32X4, I64X1, I64X2, LEFT_SHIFT, NARROW,
    RIGHT_SHIFT, TERNARY, UNARY, WIDE, doubled,
};
use crate::intrinsics::row::Kind::{Is, Of, Own};
use crate::intrinsics::row::{Form, Kind, Row};
use crate::ir::Type;

// The letters name lanes of 8, 16, 32 and 64 bits.
const HS: &[Type] = &[I16X4, I16X8, I32X2, I32X4, Type::I32];
const BHS: &[Type] = &[I8X8, I8X16, I16X4, I16X8, I32X2, I32X4];
const BHSD: &[Type] = &[I8X8, I8X16, I16X4, I16X8, I32X2, I32X4, I64X2, I64X1, Type::I64];
/// Only what saturates has scalar forms narrower than 64 bits.
const SATURATING: &[Type] =
    &[I8X8, I8X16, I16X4, I16X8, I32X2, I32X4, I64X2, I64X1, Type::I64, Type::I32];
const PAIRED: &[Type] = &[I8X8, I8X16, I16X4, I16X8, I32X2, I32X4, I64X2];
const ACROSS: &[Type] = &[I8X8, I8X16, I16X4, I16X8, I32X4];
const HALVES: &[Type] = &[I8X8, I16X4, I32X2];
const SATURATED_HALVES: &[Type] = &[I8X8, I16X4, I32X2, Type::I32];

const SUMS_OF_FOUR: Kind = Of(|ty| Type::I32.times(ty.lanes() / 4));

const LONG: Form = Form::pure(&[WIDE], &[Own, Own]);
const LONG_PAIRS: Form = Form::pure(&[Of(|ty| doubled(ty.lane()).times(ty.lanes() / 2))], &[Own]);
const LONG_SUM: Form = Form::pure(&[Of(|ty| doubled(ty.lane()))], &[Own]);
const HIGH_HALF: Form = Form::pure(&[Own], &[WIDE, WIDE]);
const SHIFT_LEFT: Form = Form::pure(&[Own], &[Own, LEFT_SHIFT]);
const SHIFT_NARROW: Form = Form::pure(&[Own], &[WIDE, RIGHT_SHIFT]);
const INSERT_LEFT: Form = Form::pure(&[Own], &[Own, Own, LEFT_SHIFT]);
const INSERT_RIGHT: Form = Form::pure(&[Own], &[Own, Own, RIGHT_SHIFT]);
const DOT: Form = Form::pure(&[SUMS_OF_FOUR], &[SUMS_OF_FOUR, Own, Own]);
const POLYNOMIAL: Form = Form::pure(&[Is(I8X16)], &[Own, Own]);
const LOOK_UP: Form = Form::pure(&[Own], &[Is(I8X16), Own]);
const LOOK_UP_OR_KEEP: Form = Form::pure(&[Own], &[Own, Is(I8X16), Own]);

pub const ROWS: &[Row] = &[
    Row::simd("aarch64.neon.abs", &UNARY, BHSD),
    Row::simd("aarch64.neon.cls", &UNARY, BHS),
    Row::simd("aarch64.neon.urecpe", &UNARY, &[I32X2, I32X4]),
    Row::simd("aarch64.neon.ursqrte", &UNARY, &[I32X2, I32X4]),
    Row::simd("aarch64.neon.shadd", &BINARY, BHS),
    Row::simd("aarch64.neon.uhadd", &BINARY, BHS),
    Row::simd("aarch64.neon.srhadd", &BINARY, BHS),
    Row::simd("aarch64.neon.urhadd", &BINARY, BHS),
    Row::simd("aarch64.neon.shsub", &BINARY, BHS),
    Row::simd("aarch64.neon.uhsub", &BINARY, BHS),
    Row::simd("aarch64.neon.sabd", &BINARY, BHS),
    Row::simd("aarch64.neon.uabd", &BINARY, BHS),
    Row::simd("aarch64.neon.smax", &BINARY, BHS),
    Row::simd("aarch64.neon.umax", &BINARY, BHS),
    Row::simd("aarch64.neon.smin", &BINARY, BHS),
    Row::simd("aarch64.neon.umin", &BINARY, BHS),
    // Saturating arithmetic.
    Row::simd("aarch64.neon.sqabs", &UNARY, SATURATING),
    Row::simd("aarch64.neon.sqneg", &UNARY, SATURATING),
    Row::simd("aarch64.neon.sqadd", &BINARY, SATURATING),
    Row::simd("aarch64.neon.uqadd", &BINARY, SATURATING),
    Row::simd("aarch64.neon.sqsub", &BINARY, SATURATING),
    Row::simd("aarch64.neon.uqsub", &BINARY, SATURATING),
    Row::simd("aarch64.neon.suqadd", &BINARY, SATURATING),
    Row::simd("aarch64.neon.usqadd", &BINARY, SATURATING),
    Row::simd("aarch64.neon.sqdmulh", &BINARY, HS),
    Row::simd("aarch64.neon.sqrdmulh", &BINARY, HS),
    Row::simd("aarch64.neon.sqrdmlah", &TERNARY, HS),
    Row::simd("aarch64.neon.sqrdmlsh", &TERNARY, HS),
    // Pairs of lanes, and all lanes.
    Row::simd("aarch64.neon.addp", &BINARY, PAIRED),
    Row::simd("aarch64.neon.smaxp", &BINARY, BHS),
    Row::simd("aarch64.neon.umaxp", &BINARY, BHS),
    Row::simd("aarch64.neon.sminp", &BINARY, BHS),
    Row::simd("aarch64.neon.uminp", &BINARY, BHS),
    Row::simd("aarch64.neon.saddlp", &LONG_PAIRS, BHS),
    Row::simd("aarch64.neon.uaddlp", &LONG_PAIRS, BHS),
    Row::simd("aarch64.neon.saddlv", &LONG_SUM, ACROSS),
    Row::simd("aarch64.neon.uaddlv", &LONG_SUM, ACROSS),
    Row::simd("aarch64.neon.saddlv", &LONG_SUM, &[I32X2]).by("saddlp"),
    Row::simd("aarch64.neon.uaddlv", &LONG_SUM, &[I32X2]).by("uaddlp"),
    // Products.
    Row::simd("aarch64.neon.smull", &LONG, HALVES),
    Row::simd("aarch64.neon.umull", &LONG, HALVES),
    Row::simd("aarch64.neon.sqdmull", &LONG, &[I16X4, I32X2]),
    Row::simd("aarch64.neon.sqdmulls.scalar", &LONG, &[Type::I32]).by("sqdmull"),
    Row::simd("aarch64.neon.pmul", &BINARY, BYTES),
    Row::simd("aarch64.neon.pmull", &LONG, &[I8X8]),
    Row::simd("aarch64.neon.pmull64", &POLYNOMIAL, &[Type::I64]).by("pmull"),
    Row::simd("aarch64.neon.sdot", &DOT, BYTES),
    Row::simd("aarch64.neon.udot", &DOT, BYTES),
    Row::simd("aarch64.neon.usdot", &DOT, BYTES),
    Row::simd("aarch64.neon.smmla", &DOT, &[I8X16]),
    Row::simd("aarch64.neon.ummla", &DOT, &[I8X16]),
    Row::simd("aarch64.neon.usmmla", &DOT, &[I8X16]),
    // Narrowing.
    Row::simd("aarch64.neon.addhn", &HIGH_HALF, HALVES),
    Row::simd("aarch64.neon.raddhn", &HIGH_HALF, HALVES),
    Row::simd("aarch64.neon.subhn", &HIGH_HALF, HALVES),
    Row::simd("aarch64.neon.rsubhn", &HIGH_HALF, HALVES),
    Row::simd("aarch64.neon.sqxtn", &NARROW, HALVES),
    Row::simd("aarch64.neon.uqxtn", &NARROW, HALVES),
    Row::simd("aarch64.neon.sqxtun", &NARROW, HALVES),
    Row::simd("aarch64.neon.scalar.sqxtn", &NARROW, &[Type::I32]),
    Row::simd("aarch64.neon.scalar.uqxtn", &NARROW, &[Type::I32]),
    Row::simd("aarch64.neon.scalar.sqxtun", &NARROW, &[Type::I32]),
    // Shifts.
    Row::simd("aarch64.neon.sshl", &BINARY, BHSD),
    Row::simd("aarch64.neon.ushl", &BINARY, BHSD),
    Row::simd("aarch64.neon.srshl", &BINARY, BHSD),
    Row::simd("aarch64.neon.urshl", &BINARY, BHSD),
    Row::simd("aarch64.neon.sqshl", &BINARY, SATURATING),
    Row::simd("aarch64.neon.uqshl", &BINARY, SATURATING),
    Row::simd("aarch64.neon.sqrshl", &BINARY, SATURATING),
    Row::simd("aarch64.neon.uqrshl", &BINARY, SATURATING),
    Row::simd("aarch64.neon.sqshlu", &SHIFT_LEFT, SATURATING),
    Row::simd("aarch64.neon.vsli", &INSERT_LEFT, BHSD).by("sli"),
    Row::simd("aarch64.neon.vsri", &INSERT_RIGHT, BHSD).by("sri"),
    Row::simd("aarch64.neon.rshrn", &SHIFT_NARROW, HALVES),
    Row::simd("aarch64.neon.sqshrn", &SHIFT_NARROW, SATURATED_HALVES),
    Row::simd("aarch64.neon.uqshrn", &SHIFT_NARROW, SATURATED_HALVES),
    Row::simd("aarch64.neon.sqrshrn", &SHIFT_NARROW, SATURATED_HALVES),
    Row::simd("aarch64.neon.uqrshrn", &SHIFT_NARROW, SATURATED_HALVES),
    Row::simd("aarch64.neon.sqshrun", &SHIFT_NARROW, SATURATED_HALVES),
    Row::simd("aarch64.neon.sqrshrun", &SHIFT_NARROW, SATURATED_HALVES),
    // Tables of one register.
    Row::simd("aarch64.neon.tbl1", &LOOK_UP, BYTES).by("tbl"),
    Row::simd("aarch64.neon.tbx1", &LOOK_UP_OR_KEEP, BYTES).by("tbx"),
];
