//! Advanced SIMD's intrinsics on floats. A `bfloat` is an `f16` here.

use super::scalar::precision;
use super::types::{
    BINARY, F16X4, F16X8, F32X2, F32X4, F64X1, F64X2, I16X4, LANE, NARROW, RIGHT_SHIFT, TERNARY,
    UNARY,
};
use crate::intrinsics::row::Kind::{Is, Of, Own};
use crate::intrinsics::row::Placement::{Float, General, Tied};
use crate::intrinsics::row::{Form, Kind, Row};
use crate::ir::Type::{self, F16, F32, F64};

const SCALARS: &[Type] = &[F16, F32, F64];
const VECTORS: &[Type] = &[F16X4, F16X8, F32X2, F32X4, F64X2];
const ALL: &[Type] = &[F16X4, F16X8, F32X2, F32X4, F64X2, F64X1, F16, F32, F64];
const ONE_LANE: &[Type] = &[F16, F32, F64, F64X1];
const TWO_LANES: &[Type] = &[F32X2, F64X2];
const MORE_LANES: &[Type] = &[F16X4, F16X8, F32X4];
const SINGLES: &[Type] = &[F32X2, F32X4];
/// Those whose integers stay in the vector unit.
const ROUNDED: &[Type] = &[F16X4, F16X8, F32X2, F32X4, F64X2, F64X1, F16];

const W: Kind = Is(Type::I32);
const X: Kind = Is(Type::I64);
/// As many integers, of the same width.
const BITS: Kind = Of(|ty| ty.with_lane(Type::int(ty.lane_bits())));
/// Twice as many lanes, of half the width.
const HALVES: Kind = Of(|ty| F16.times(2 * ty.lanes()));

const ACROSS: Form = Form::pure(&[LANE], &[Own]);
const COMPARE: Form = Form::pure(&[BITS], &[Own, Own]);
const COMPARE_W: Form = Form::pure(&[W], &[Own, Own]).suffixed(".w");
const LONG_PRODUCTS: Form = Form::pure(&[Own], &[Own, HALVES, HALVES]);
const TO_HALVES: Form = Form::pure(&[Own], &[Is(F32X4)]);
const FROM_HALVES: Form = Form::pure(&[Is(F32X4)], &[Own]);
const TO_INT: Form = Form::pure(&[BITS], &[Own]);
const TO_FIXED: Form = Form::pure(&[BITS], &[Own, RIGHT_SHIFT]);
const TO_FIXED_W: Form = Form::pure(&[W], &[Own, RIGHT_SHIFT]).suffixed(".w");
const TO_FIXED_X: Form = Form::pure(&[X], &[Own, RIGHT_SHIFT]).suffixed(".x");
const FROM_FIXED: Form = Form::pure(&[Own], &[BITS, RIGHT_SHIFT]);
const FROM_FIXED_W: Form = Form::pure(&[Own], &[W, RIGHT_SHIFT]).suffixed(".w");
const FROM_FIXED_X: Form = Form::pure(&[Own], &[X, RIGHT_SHIFT]).suffixed(".x");
const TO_LOW_BFLOATS: Form = Form::pure(&[Is(F16X8)], &[Is(F32X4)]).placed(&[Float(0), Float(5)]);
const TO_HIGH_BFLOATS: Form =
    Form::pure(&[Is(F16X8)], &[Is(F16X8), Is(F32X4)]).placed(&[Float(0), Tied, Float(5)]);

// These are instructions of the scalar unit.
const UNARY_SCALAR: Form = UNARY.placed(&[Float(0), Float(5)]).sized(precision);
const BINARY_SCALAR: Form = BINARY.placed(&[Float(0), Float(5), Float(16)]).sized(precision);
const TO_BFLOAT: Form = Form::pure(&[Is(F16)], &[Is(F32)]).placed(&[Float(0), Float(5)]);
const TO_W: Form =
    Form::pure(&[W], &[Own]).suffixed(".w").placed(&[General(0), Float(5)]).sized(precision);
const TO_X: Form = Form::pure(&[X], &[Own])
    .suffixed(".x")
    .placed(&[General(0), Float(5)])
    .sized(|ty| 1 << 31 | precision(ty));

pub const ROWS: &[Row] = &[
    Row::simd("aarch64.neon.fabd", &BINARY, ALL),
    Row::simd("aarch64.neon.fmulx", &BINARY, ALL),
    Row::simd("aarch64.neon.frecps", &BINARY, ALL),
    Row::simd("aarch64.neon.frsqrts", &BINARY, ALL),
    Row::simd("aarch64.sisd.fabd", &BINARY, SCALARS),
    Row::simd("aarch64.neon.frecpe", &UNARY, ALL),
    Row::simd("aarch64.neon.frsqrte", &UNARY, ALL),
    Row::simd("aarch64.neon.frecpx", &UNARY, SCALARS),
    Row::simd("aarch64.neon.facge", &COMPARE, ALL),
    Row::simd("aarch64.neon.facgt", &COMPARE, ALL),
    Row::simd("aarch64.neon.facge", &COMPARE_W, &[F16]),
    Row::simd("aarch64.neon.facgt", &COMPARE_W, &[F16]),
    Row::simd("aarch64.neon.fmax", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fmin", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fmaxnm", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fminnm", &BINARY, VECTORS),
    Row::new("aarch64.neon.fmax", &BINARY_SCALAR, 0x1e20_4800).over(ONE_LANE),
    Row::new("aarch64.neon.fmin", &BINARY_SCALAR, 0x1e20_5800).over(ONE_LANE),
    Row::new("aarch64.neon.fmaxnm", &BINARY_SCALAR, 0x1e20_6800).over(ONE_LANE),
    Row::new("aarch64.neon.fminnm", &BINARY_SCALAR, 0x1e20_7800).over(ONE_LANE),
    // Pairs of lanes, and all lanes.
    Row::simd("aarch64.neon.faddp", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fmaxp", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fminp", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fmaxnmp", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fminnmp", &BINARY, VECTORS),
    Row::simd("aarch64.neon.fmaxv", &ACROSS, MORE_LANES),
    Row::simd("aarch64.neon.fminv", &ACROSS, MORE_LANES),
    Row::simd("aarch64.neon.fmaxnmv", &ACROSS, MORE_LANES),
    Row::simd("aarch64.neon.fminnmv", &ACROSS, MORE_LANES),
    Row::simd("aarch64.neon.faddv", &ACROSS, TWO_LANES).by("faddp-pair"),
    Row::simd("aarch64.neon.fmaxv", &ACROSS, TWO_LANES).by("fmaxp-pair"),
    Row::simd("aarch64.neon.fminv", &ACROSS, TWO_LANES).by("fminp-pair"),
    Row::simd("aarch64.neon.fmaxnmv", &ACROSS, TWO_LANES).by("fmaxnmp-pair"),
    Row::simd("aarch64.neon.fminnmv", &ACROSS, TWO_LANES).by("fminnmp-pair"),
    // Complex numbers, and products of narrower lanes.
    Row::simd("aarch64.neon.vcadd.rot90", &BINARY, VECTORS).by("fcadd-r90"),
    Row::simd("aarch64.neon.vcadd.rot270", &BINARY, VECTORS).by("fcadd-r270"),
    Row::simd("aarch64.neon.vcmla.rot0", &TERNARY, VECTORS).by("fcmla-r0"),
    Row::simd("aarch64.neon.vcmla.rot90", &TERNARY, VECTORS).by("fcmla-r90"),
    Row::simd("aarch64.neon.vcmla.rot180", &TERNARY, VECTORS).by("fcmla-r180"),
    Row::simd("aarch64.neon.vcmla.rot270", &TERNARY, VECTORS).by("fcmla-r270"),
    Row::simd("aarch64.neon.fmlal", &LONG_PRODUCTS, SINGLES),
    Row::simd("aarch64.neon.fmlal2", &LONG_PRODUCTS, SINGLES),
    Row::simd("aarch64.neon.fmlsl", &LONG_PRODUCTS, SINGLES),
    Row::simd("aarch64.neon.fmlsl2", &LONG_PRODUCTS, SINGLES),
    Row::simd("aarch64.neon.bfdot", &LONG_PRODUCTS, SINGLES),
    Row::simd("aarch64.neon.bfmlalb", &LONG_PRODUCTS, &[F32X4]),
    Row::simd("aarch64.neon.bfmlalt", &LONG_PRODUCTS, &[F32X4]),
    Row::simd("aarch64.neon.bfmmla", &LONG_PRODUCTS, &[F32X4]),
    // To other floats.
    Row::simd("aarch64.neon.frint32z", &UNARY, &[F32X2, F32X4, F64X2]),
    Row::simd("aarch64.neon.frint32x", &UNARY, &[F32X2, F32X4, F64X2]),
    Row::simd("aarch64.neon.frint64z", &UNARY, &[F32X2, F32X4, F64X2]),
    Row::simd("aarch64.neon.frint64x", &UNARY, &[F32X2, F32X4, F64X2]),
    Row::new("aarch64.neon.frint32z", &UNARY_SCALAR, 0x1e28_4000).over(&[F64X1]),
    Row::new("aarch64.neon.frint32x", &UNARY_SCALAR, 0x1e28_c000).over(&[F64X1]),
    Row::new("aarch64.neon.frint64z", &UNARY_SCALAR, 0x1e29_4000).over(&[F64X1]),
    Row::new("aarch64.neon.frint64x", &UNARY_SCALAR, 0x1e29_c000).over(&[F64X1]),
    Row::simd("aarch64.neon.fcvtxn", &NARROW, &[F32X2]),
    Row::simd("aarch64.sisd.fcvtxn", &NARROW, &[F32]),
    Row::simd("aarch64.neon.vcvtfp2hf", &TO_HALVES, &[I16X4]).by("fcvtn"),
    Row::simd("aarch64.neon.vcvthf2fp", &FROM_HALVES, &[I16X4]).by("fcvtl"),
    // Only older versions of LLVM have these three.
    Row::new("aarch64.neon.bfcvt", &TO_BFLOAT, 0x1e63_4000),
    Row::new("aarch64.neon.bfcvtn", &TO_LOW_BFLOATS, 0x0ea1_6800),
    Row::new("aarch64.neon.bfcvtn2", &TO_HIGH_BFLOATS, 0x4ea1_6800),
    // To integers.
    Row::simd("aarch64.neon.fcvtns", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtnu", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtps", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtpu", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtms", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtmu", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtzs", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtzu", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtas", &TO_INT, ROUNDED),
    Row::simd("aarch64.neon.fcvtau", &TO_INT, ROUNDED),
    Row::new("aarch64.neon.fcvtns", &TO_W, 0x1e20_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtnu", &TO_W, 0x1e21_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtps", &TO_W, 0x1e28_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtpu", &TO_W, 0x1e29_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtms", &TO_W, 0x1e30_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtmu", &TO_W, 0x1e31_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtzs", &TO_W, 0x1e38_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtzu", &TO_W, 0x1e39_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtas", &TO_W, 0x1e24_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtau", &TO_W, 0x1e25_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtns", &TO_X, 0x1e20_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtnu", &TO_X, 0x1e21_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtps", &TO_X, 0x1e28_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtpu", &TO_X, 0x1e29_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtms", &TO_X, 0x1e30_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtmu", &TO_X, 0x1e31_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtzs", &TO_X, 0x1e38_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtzu", &TO_X, 0x1e39_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtas", &TO_X, 0x1e24_0000).over(SCALARS),
    Row::new("aarch64.neon.fcvtau", &TO_X, 0x1e25_0000).over(SCALARS),
    // Fixed point. With an `f16`, only 16 bits of the integer count, as in LLVM.
    Row::simd("aarch64.neon.vcvtfp2fxs", &TO_FIXED, ALL).by("fcvtzs-fixed"),
    Row::simd("aarch64.neon.vcvtfp2fxu", &TO_FIXED, ALL).by("fcvtzu-fixed"),
    Row::simd("aarch64.neon.vcvtfp2fxs", &TO_FIXED_W, &[F16]).by("fcvtzs-fixed"),
    Row::simd("aarch64.neon.vcvtfp2fxu", &TO_FIXED_W, &[F16]).by("fcvtzu-fixed"),
    Row::simd("aarch64.neon.vcvtfp2fxs", &TO_FIXED_X, &[F16]).by("fcvtzs-fixed"),
    Row::simd("aarch64.neon.vcvtfp2fxu", &TO_FIXED_X, &[F16]).by("fcvtzu-fixed"),
    Row::simd("aarch64.neon.vcvtfxs2fp", &FROM_FIXED, ALL).by("scvtf-fixed"),
    Row::simd("aarch64.neon.vcvtfxu2fp", &FROM_FIXED, ALL).by("ucvtf-fixed"),
    Row::simd("aarch64.neon.vcvtfxs2fp", &FROM_FIXED_W, &[F16]).by("scvtf-fixed"),
    Row::simd("aarch64.neon.vcvtfxu2fp", &FROM_FIXED_W, &[F16]).by("ucvtf-fixed"),
    Row::simd("aarch64.neon.vcvtfxs2fp", &FROM_FIXED_X, &[F16]).by("scvtf-fixed"),
    Row::simd("aarch64.neon.vcvtfxu2fp", &FROM_FIXED_X, &[F16]).by("ucvtf-fixed"),
];
