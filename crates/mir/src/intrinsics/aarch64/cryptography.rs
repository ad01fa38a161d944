//! The intrinsics for AES, SHA-1, SHA-2, SHA-3, SM3 and SM4.

use super::types::{BINARY, I8X16, I16X8, I32X4, I64X2, TERNARY, UNARY};
use crate::intrinsics::row::Kind::{Constant, Is, Own};
use crate::intrinsics::row::{Form, Row};
use crate::ir::Type;

const B: &[Type] = &[I8X16];
const S: &[Type] = &[I32X4];
const D: &[Type] = &[I64X2];
const ANY: &[Type] = &[I8X16, I16X8, I32X4, I64X2];

const SHA1_ROUNDS: Form = Form::pure(&[Own], &[Own, Is(Type::I32), Own]);
const ROTATE: Form = Form::pure(&[Own], &[Own, Own, Constant(Type::I64, |_| 0..64)]);
const SM3_ROUND: Form = Form::pure(&[Own], &[Own, Own, Own, Constant(Type::I64, |_| 0..4)]);

pub const ROWS: &[Row] = &[
    Row::simd("aarch64.crypto.aese", &BINARY, B),
    Row::simd("aarch64.crypto.aesd", &BINARY, B),
    Row::simd("aarch64.crypto.aesmc", &UNARY, B),
    Row::simd("aarch64.crypto.aesimc", &UNARY, B),
    Row::simd("aarch64.crypto.sha1h", &UNARY, &[Type::I32]),
    Row::simd("aarch64.crypto.sha1c", &SHA1_ROUNDS, S),
    Row::simd("aarch64.crypto.sha1p", &SHA1_ROUNDS, S),
    Row::simd("aarch64.crypto.sha1m", &SHA1_ROUNDS, S),
    Row::simd("aarch64.crypto.sha1su0", &TERNARY, S),
    Row::simd("aarch64.crypto.sha1su1", &BINARY, S),
    Row::simd("aarch64.crypto.sha256h", &TERNARY, S),
    Row::simd("aarch64.crypto.sha256h2", &TERNARY, S),
    Row::simd("aarch64.crypto.sha256su0", &BINARY, S),
    Row::simd("aarch64.crypto.sha256su1", &TERNARY, S),
    Row::simd("aarch64.crypto.sha512h", &TERNARY, D),
    Row::simd("aarch64.crypto.sha512h2", &TERNARY, D),
    Row::simd("aarch64.crypto.sha512su0", &BINARY, D),
    Row::simd("aarch64.crypto.sha512su1", &TERNARY, D),
    Row::simd("aarch64.crypto.eor3s", &TERNARY, ANY).by("eor3"),
    Row::simd("aarch64.crypto.eor3u", &TERNARY, ANY).by("eor3"),
    Row::simd("aarch64.crypto.bcaxs", &TERNARY, ANY).by("bcax"),
    Row::simd("aarch64.crypto.bcaxu", &TERNARY, ANY).by("bcax"),
    Row::simd("aarch64.crypto.rax1", &BINARY, D),
    Row::simd("aarch64.crypto.xar", &ROTATE, D),
    Row::simd("aarch64.crypto.sm3ss1", &TERNARY, S),
    Row::simd("aarch64.crypto.sm3partw1", &TERNARY, S),
    Row::simd("aarch64.crypto.sm3partw2", &TERNARY, S),
    Row::simd("aarch64.crypto.sm3tt1a", &SM3_ROUND, S),
    Row::simd("aarch64.crypto.sm3tt1b", &SM3_ROUND, S),
    Row::simd("aarch64.crypto.sm3tt2a", &SM3_ROUND, S),
    Row::simd("aarch64.crypto.sm3tt2b", &SM3_ROUND, S),
    Row::simd("aarch64.crypto.sm4e", &BINARY, S),
    Row::simd("aarch64.crypto.sm4ekey", &BINARY, S),
];
