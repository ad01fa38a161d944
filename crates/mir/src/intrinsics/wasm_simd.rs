//! The intrinsics of SIMD128 and relaxed SIMD. Each opcode follows the prefix of SIMD instructions.

use super::Kind::{Is, Of, Own};
use super::{Form, Row};
use crate::ir::Type;

const I8X16: Type = Type::I8.times(16);
const I16X8: Type = Type::I16.times(8);
const I32X4: Type = Type::I32.times(4);
const I64X2: Type = Type::I64.times(2);
const F32X4: Type = Type::F32.times(4);
const F64X2: Type = Type::F64.times(2);

const INTEGERS: &[Type] = &[I8X16, I16X8, I32X4, I64X2];

/// The vector of twice as many lanes.
fn narrower(ty: Type) -> Type {
    Type::int(ty.lane_bits() / 2).filling(128)
}

fn wider(ty: Type) -> Type {
    Type::int(ty.lane_bits() * 2).filling(128)
}

const BINARY: Form = Form::pure(&[Own], &[Own, Own]);
const TERNARY: Form = Form::pure(&[Own], &[Own, Own, Own]);
const TEST: Form = Form::pure(&[Is(Type::I32)], &[Own]);
const NARROW: Form = Form::pure(&[Own], &[Of(wider), Of(wider)]);
const PAIRWISE: Form = Form::pure(&[Own], &[Of(narrower)]);
const DOT: Form = Form::pure(&[Own], &[Of(narrower), Of(narrower)]);
const DOT_ADD: Form = Form::pure(&[Is(I32X4)], &[Is(I8X16), Is(I8X16), Is(I32X4)]);
const TRUNCATE: Form = Form::pure(&[Is(I32X4)], &[Own]);

pub const ROWS: &[Row] = &[
    Row::new("wasm.swizzle", &BINARY, 0x0e).over(&[I8X16]),
    Row::new("wasm.bitselect", &TERNARY, 0x52).over(&[I8X16, I16X8, I32X4, I64X2, F32X4, F64X2]),
    Row::new("wasm.anytrue", &TEST, 0x53).over(INTEGERS),
    Row::new("wasm.alltrue", &TEST, 0x63).over(&[I8X16]),
    Row::new("wasm.alltrue", &TEST, 0x83).over(&[I16X8]),
    Row::new("wasm.alltrue", &TEST, 0xa3).over(&[I32X4]),
    Row::new("wasm.alltrue", &TEST, 0xc3).over(&[I64X2]),
    Row::new("wasm.bitmask", &TEST, 0x64).over(&[I8X16]),
    Row::new("wasm.bitmask", &TEST, 0x84).over(&[I16X8]),
    Row::new("wasm.bitmask", &TEST, 0xa4).over(&[I32X4]),
    Row::new("wasm.bitmask", &TEST, 0xc4).over(&[I64X2]),
    Row::new("wasm.narrow.signed", &NARROW, 0x65).over(&[I8X16]),
    Row::new("wasm.narrow.signed", &NARROW, 0x85).over(&[I16X8]),
    Row::new("wasm.narrow.unsigned", &NARROW, 0x66).over(&[I8X16]),
    Row::new("wasm.narrow.unsigned", &NARROW, 0x86).over(&[I16X8]),
    Row::new("wasm.avgr.unsigned", &BINARY, 0x7b).over(&[I8X16]),
    Row::new("wasm.avgr.unsigned", &BINARY, 0x9b).over(&[I16X8]),
    Row::new("wasm.extadd.pairwise.signed", &PAIRWISE, 0x7c).over(&[I16X8]),
    Row::new("wasm.extadd.pairwise.signed", &PAIRWISE, 0x7e).over(&[I32X4]),
    Row::new("wasm.extadd.pairwise.unsigned", &PAIRWISE, 0x7d).over(&[I16X8]),
    Row::new("wasm.extadd.pairwise.unsigned", &PAIRWISE, 0x7f).over(&[I32X4]),
    Row::new("wasm.q15mulr.sat.signed", &BINARY, 0x82).over(&[I16X8]),
    Row::new("wasm.dot", &DOT, 0xba).over(&[I32X4]),
    Row::new("wasm.pmin", &BINARY, 0xea).over(&[F32X4]),
    Row::new("wasm.pmin", &BINARY, 0xf6).over(&[F64X2]),
    Row::new("wasm.pmax", &BINARY, 0xeb).over(&[F32X4]),
    Row::new("wasm.pmax", &BINARY, 0xf7).over(&[F64X2]),
    Row::new("wasm.relaxed.swizzle", &BINARY, 0x100).over(&[I8X16]),
    Row::new("wasm.relaxed.trunc.signed", &TRUNCATE, 0x101).over(&[F32X4]),
    Row::new("wasm.relaxed.trunc.unsigned", &TRUNCATE, 0x102).over(&[F32X4]),
    Row::new("wasm.relaxed.trunc.signed.zero", &TRUNCATE, 0x103).over(&[F64X2]),
    Row::new("wasm.relaxed.trunc.unsigned.zero", &TRUNCATE, 0x104).over(&[F64X2]),
    Row::new("wasm.relaxed.madd", &TERNARY, 0x105).over(&[F32X4]),
    Row::new("wasm.relaxed.madd", &TERNARY, 0x107).over(&[F64X2]),
    Row::new("wasm.relaxed.nmadd", &TERNARY, 0x106).over(&[F32X4]),
    Row::new("wasm.relaxed.nmadd", &TERNARY, 0x108).over(&[F64X2]),
    Row::new("wasm.relaxed.laneselect", &TERNARY, 0x109).over(&[I8X16]),
    Row::new("wasm.relaxed.laneselect", &TERNARY, 0x10a).over(&[I16X8]),
    Row::new("wasm.relaxed.laneselect", &TERNARY, 0x10b).over(&[I32X4]),
    Row::new("wasm.relaxed.laneselect", &TERNARY, 0x10c).over(&[I64X2]),
    Row::new("wasm.relaxed.min", &BINARY, 0x10d).over(&[F32X4]),
    Row::new("wasm.relaxed.min", &BINARY, 0x10f).over(&[F64X2]),
    Row::new("wasm.relaxed.max", &BINARY, 0x10e).over(&[F32X4]),
    Row::new("wasm.relaxed.max", &BINARY, 0x110).over(&[F64X2]),
    Row::new("wasm.relaxed.q15mulr.signed", &BINARY, 0x111).over(&[I16X8]),
    Row::new("wasm.relaxed.dot.i8x16.i7x16.signed", &DOT, 0x112).over(&[I16X8]),
    Row::new("wasm.relaxed.dot.i8x16.i7x16.add.signed", &DOT_ADD, 0x113),
];
