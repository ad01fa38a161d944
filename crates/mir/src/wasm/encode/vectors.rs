//! Encodes SIMD128. Each instruction is a prefix, an opcode and its immediates.

use wasm_encoder::{Encode, InstructionSink, MemArg};

use super::memory_argument;
use crate::ir::{Extension, Type};
use crate::wasm::Op;

const PREFIX: u8 = 0xfd;

/// Encodes an operation that only vectors have. The verifier has checked its fields.
pub fn compute(bytes: &mut Vec<u8>, op: Op) -> Option<()> {
    let mut sink = InstructionSink::new(bytes);
    let opcode = match op {
        Op::Simd { op, shape } => op.opcode(shape)?,
        Op::Intrinsic { intrinsic } => intrinsic.opcode(),
        _ => return with_immediates(&mut sink, op),
    };
    bytes.push(PREFIX);
    opcode.encode(bytes);
    Some(())
}

fn with_immediates(sink: &mut InstructionSink<'_>, op: Op) -> Option<()> {
    match op {
        Op::VectorConst { bits } => sink.v128_const(i128::from_le_bytes(bits.0)),
        Op::Shuffle { lanes } => sink.i8x16_shuffle(lanes.0),
        Op::ExtractLane { shape, lane, signed } => match (shape.lane(), signed) {
            (Type::I8, true) => sink.i8x16_extract_lane_s(lane),
            (Type::I8, false) => sink.i8x16_extract_lane_u(lane),
            (Type::I16, true) => sink.i16x8_extract_lane_s(lane),
            (Type::I16, false) => sink.i16x8_extract_lane_u(lane),
            (Type::I32, _) => sink.i32x4_extract_lane(lane),
            (Type::I64, _) => sink.i64x2_extract_lane(lane),
            (Type::F32, _) => sink.f32x4_extract_lane(lane),
            _ => sink.f64x2_extract_lane(lane),
        },
        Op::ReplaceLane { shape, lane } => match shape.lane() {
            Type::I8 => sink.i8x16_replace_lane(lane),
            Type::I16 => sink.i16x8_replace_lane(lane),
            Type::I32 => sink.i32x4_replace_lane(lane),
            Type::I64 => sink.i64x2_replace_lane(lane),
            Type::F32 => sink.f32x4_replace_lane(lane),
            _ => sink.f64x2_replace_lane(lane),
        },
        Op::LoadLane { shape, lane, align, offset } => {
            let at = memory_argument(align, None, offset);
            match shape.lane_bits() {
                8 => sink.v128_load8_lane(at, lane),
                16 => sink.v128_load16_lane(at, lane),
                32 => sink.v128_load32_lane(at, lane),
                _ => sink.v128_load64_lane(at, lane),
            }
        }
        Op::StoreLane { shape, lane, align, offset } => {
            let at = memory_argument(align, None, offset);
            match shape.lane_bits() {
                8 => sink.v128_store8_lane(at, lane),
                16 => sink.v128_store16_lane(at, lane),
                32 => sink.v128_store32_lane(at, lane),
                _ => sink.v128_store64_lane(at, lane),
            }
        }
        _ => return None,
    };
    Some(())
}

/// Encodes a load whose result is a vector.
pub fn load(
    sink: &mut InstructionSink<'_>,
    memory: Type,
    extension: Extension,
    at: MemArg,
) -> Option<()> {
    match (memory.bits(), memory.is_vector().then(|| memory.lane_bits()), extension) {
        (128, Some(_), _) => sink.v128_load(at),
        (64, Some(8), Extension::Sign) => sink.v128_load8x8_s(at),
        (64, Some(8), Extension::Zero) => sink.v128_load8x8_u(at),
        (64, Some(16), Extension::Sign) => sink.v128_load16x4_s(at),
        (64, Some(16), Extension::Zero) => sink.v128_load16x4_u(at),
        (64, Some(32), Extension::Sign) => sink.v128_load32x2_s(at),
        (64, Some(32), Extension::Zero) => sink.v128_load32x2_u(at),
        (8, None, Extension::None) => sink.v128_load8_splat(at),
        (16, None, Extension::None) => sink.v128_load16_splat(at),
        (32, None, Extension::None) => sink.v128_load32_splat(at),
        (64, None, Extension::None) => sink.v128_load64_splat(at),
        (32, None, Extension::Zero) => sink.v128_load32_zero(at),
        (64, None, Extension::Zero) => sink.v128_load64_zero(at),
        _ => return None,
    };
    Some(())
}
