//! The 32 bits of each instruction. None means that a field or a register does not fit.

use super::fields::{Fields, below};
use super::{memory, simd};
use crate::aarch64::isa::{
    Access, AluOp, BinaryOp, BitfieldOp, Condition, ConvertOp, FloatUnaryOp, HintOp, Inst, MoveOp,
    MultiplyOp, Op, Precision, Register, SelectOp, Shift, Size, UnaryOp, VectorOp, immediate,
};

pub const INDIRECT_JUMP: u32 = 0xd61f_0000;
pub const INDIRECT_CALL: u32 = 0xd63f_0000;
const ADD_IMMEDIATE: u32 = 0x9100_0000;

/// Any instruction that does not branch along an edge. What a relocation fills is left zero.
pub fn encode(inst: &Inst) -> Option<u32> {
    let fields = Fields::of(inst);
    let address_sum = || Some(ADD_IMMEDIATE | fields.base(1)? << 5 | fields.base(0)?);
    Some(match inst.op {
        Op::Copy { access } => copy(fields, access)?,
        Op::Page { .. } => 0x9000_0000 | fields.general(0)?,
        Op::AddLow { .. } => address_sum()?,
        Op::AddHigh { .. } => address_sum()? | 1 << 22,
        Op::ThreadPointer => 0xd53b_d040 | fields.general(0)?,
        Op::Here { distance } => 0x1000_0000 | near(distance)? | fields.general(0)?,
        Op::Barrier => 0xd503_3bbf,
        Op::Hint { op } => hint(op),
        Op::Intrinsic { intrinsic, constant } => {
            super::intrinsic::encode(intrinsic, constant, fields)?
        }
        Op::Break { code } => 0xd420_0000 | u32::from(code) << 5,
        Op::Unreachable => 0xd420_0020,
        Op::SkipIf { condition, distance } => conditional_branch(condition) | near(distance)?,
        Op::RetryIf { distance } => 0x3500_0000 | near(distance)? | fields.general(0)?,
        Op::Call { .. } => 0x9400_0000,
        Op::TailCall { .. } => 0x1400_0000,
        Op::CallIndirect { .. } | Op::CallDescriptor { .. } => {
            INDIRECT_CALL | fields.general(inst.results().len())? << 5
        }
        Op::TailCallIndirect => INDIRECT_JUMP | fields.general(0)? << 5,
        Op::Return => 0xd65f_03c0,
        op => integer(op, fields)
            .or_else(|| memory::encode(op, fields))
            .or_else(|| float(op, fields))
            .or_else(|| simd::encode(op, fields))?,
    })
}

/// A conditional branch, or its inverse, without its distance.
pub fn test(inst: &Inst, is_inverted: bool) -> Option<u32> {
    let tested = || Some(u32::from(is_inverted) << 24 | Fields::of(inst).general(0)?);
    match inst.op {
        Op::BranchIf { condition } if is_inverted => Some(conditional_branch(condition.inverse())),
        Op::BranchIf { condition } => Some(conditional_branch(condition)),
        Op::BranchIfZero { size } => Some(0x3400_0000 | wide(size) | tested()?),
        Op::BranchIfClear { bit } => {
            let bit = below(bit, 64)?;
            Some(0x3600_0000 | (bit / 32) << 31 | (bit % 32) << 19 | tested()?)
        }
        _ => None,
    }
}

pub fn hint(op: HintOp) -> u32 {
    let number = match op {
        HintOp::Nothing => 0,
        HintOp::Strip => 7,
        HintOp::SignWithA => 25,
        HintOp::SignWithB => 27,
        HintOp::AuthenticateWithA => 29,
        HintOp::AuthenticateWithB => 31,
        HintOp::CallTarget => 34,
        HintOp::JumpTarget => 36,
    };
    0xd503_201f | number << 5
}

pub fn conditional_branch(condition: Condition) -> u32 {
    0x5400_0000 | condition as u32
}

fn near(distance: i32) -> Option<u32> {
    Some(immediate::signed(distance.into(), 19)? << 5)
}

/// The bit `sf`.
fn wide(size: Size) -> u32 {
    (size as u32) << 31
}

fn copy(fields: Fields<'_>, access: Access) -> Option<u32> {
    let names_stack = (0..2).any(|index| fields.register(index) == Some(Register::SP));
    let or_zero = || Some(0x2a00_03e0 | fields.general(1)? << 16 | fields.general(0)?);
    match access {
        Access::X if names_stack => Some(ADD_IMMEDIATE | fields.base(1)? << 5 | fields.base(0)?),
        Access::X => Some(wide(Size::X) | or_zero()?),
        Access::W => or_zero(),
        Access::S => Some(0x1e20_4000 | fields.all(true, 0)?),
        Access::D => Some(0x1e60_4000 | fields.all(true, 0)?),
        Access::Q => Some(0x4ea0_1c00 | fields.float(1)? << 16 | fields.all(true, 0)?),
        _ => None,
    }
}

fn integer(op: Op, fields: Fields<'_>) -> Option<u32> {
    let registers = || fields.all(false, 0);
    // Instructions that can write `sp` cannot when they set the flags.
    let destination = |op: AluOp| if op.sets_flags() { fields.general(0) } else { fields.base(0) };
    let (size, word) = match op {
        Op::MoveWide { op, size, chunk, shift } => {
            let opcode = match op {
                MoveOp::Not => 0,
                MoveOp::Zero => 2,
                MoveOp::Keep => fields.are_tied(0, 1).then_some(3)?,
            };
            let half = below(shift, size.bits()).filter(|shift| shift % 16 == 0)? / 16;
            (
                size,
                0x1280_0000
                    | opcode << 29
                    | half << 21
                    | u32::from(chunk) << 5
                    | fields.general(0)?,
            )
        }
        Op::Shifted { op, size, shift, amount } => {
            let class = match op.is_logical() {
                true => 0x0a00_0000,
                false => (shift != Shift::Rotate).then_some(0x0b00_0000)?,
            };
            let operand = (shift as u32) << 22 | below(amount, size.bits())? << 10;
            (size, class | alu_bits(op) | operand | registers()?)
        }
        Op::Extended { op, size, extend, amount } if !op.is_logical() => {
            let operand =
                fields.general(2)? << 16 | (extend as u32) << 13 | below(amount, 5)? << 10;
            (size, 0x0b20_0000 | alu_bits(op) | operand | fields.base(1)? << 5 | destination(op)?)
        }
        Op::Immediate { op: AluOp::AndNot | AluOp::OrNot | AluOp::XorNot, .. } => return None,
        Op::Immediate { op, size, value } => {
            let operands = match op.is_logical() {
                true => {
                    0x1200_0000 | immediate::logical(size, value)? << 10 | fields.general(1)? << 5
                }
                false => 0x1100_0000 | immediate::arithmetic(value)? << 10 | fields.base(1)? << 5,
            };
            (size, alu_bits(op) | operands | destination(op)?)
        }
        Op::Binary { op, size } => (size, binary_bits(op, size)? | registers()?),
        Op::Unary { op, size } => {
            let opcode = match op {
                UnaryOp::ReverseBits => 0,
                UnaryOp::ReverseBytes => 2 + size as u32,
                UnaryOp::LeadingZeros => 4,
            };
            (size, 0x5ac0_0000 | opcode << 10 | registers()?)
        }
        Op::Multiply { op, size, subtract } => {
            let opcode = match (op, size) {
                (MultiplyOp::Plain, _) => 0,
                (MultiplyOp::SignedLong, Size::X) => 1,
                (MultiplyOp::UnsignedLong, Size::X) => 5,
                _ => return None,
            };
            (size, 0x1b00_0000 | opcode << 21 | u32::from(subtract) << 15 | registers()?)
        }
        Op::Bitfield { op, size, rotation, top } => {
            let class = if op == BitfieldOp::Signed { 0x1300_0000 } else { 0x5300_0000 };
            let field = below(rotation, size.bits())? << 16 | below(top, size.bits())? << 10;
            (size, class | (size as u32) << 22 | field | registers()?)
        }
        Op::Extract { size, start } => (
            size,
            0x1380_0000 | (size as u32) << 22 | below(start, size.bits())? << 10 | registers()?,
        ),
        Op::Select { op, size, condition } => {
            let class = match op {
                SelectOp::Plain => 0x1a80_0000,
                SelectOp::Increment => 0x1a80_0400,
                SelectOp::Invert => 0x5a80_0000,
                SelectOp::Negate => 0x5a80_0400,
            };
            (size, class | (condition as u32) << 12 | registers()?)
        }
        Op::CompareIf { size, condition, flags } => {
            (size, 0x7a40_0000 | otherwise(condition, flags)? | fields.all(false, 1)?)
        }
        Op::CompareImmediateIf { size, value, condition, flags } => {
            let class = if value < 0 { 0x3a40_0800 } else { 0x7a40_0800 };
            let value = below(value.unsigned_abs().try_into().ok()?, 32)?;
            (size, class | value << 16 | otherwise(condition, flags)? | fields.all(false, 1)?)
        }
        _ => return None,
    };
    Some(wide(size) | word)
}

fn alu_bits(op: AluOp) -> u32 {
    const INVERTS: u32 = 1 << 21;
    match op {
        AluOp::Add | AluOp::And => 0,
        AluOp::AddSetFlags | AluOp::Or => 1 << 29,
        AluOp::Sub | AluOp::Xor => 2 << 29,
        AluOp::SubSetFlags | AluOp::AndSetFlags => 3 << 29,
        AluOp::AndNot => INVERTS,
        AluOp::OrNot => 1 << 29 | INVERTS,
        AluOp::XorNot => 2 << 29 | INVERTS,
    }
}

fn binary_bits(op: BinaryOp, size: Size) -> Option<u32> {
    let opcode = match op {
        BinaryOp::UnsignedDivide => 2,
        BinaryOp::SignedDivide => 3,
        BinaryOp::ShiftLeft => 8,
        BinaryOp::ShiftRight => 9,
        BinaryOp::SignedShiftRight => 10,
        BinaryOp::RotateRight => 11,
        BinaryOp::SignedMultiplyHigh => return (size == Size::X).then_some(0x1b40_7c00),
        BinaryOp::UnsignedMultiplyHigh => return (size == Size::X).then_some(0x1bc0_7c00),
    };
    Some(0x1ac0_0000 | opcode << 10)
}

/// The condition of a conditional comparison, and the flags that it sets if that fails.
fn otherwise(condition: Condition, flags: u8) -> Option<u32> {
    Some((condition as u32) << 12 | below(flags, 16)?)
}

fn float(op: Op, fields: Fields<'_>) -> Option<u32> {
    let registers = || fields.all(true, 0);
    let (precision, word) = match op {
        Op::FloatImmediate { precision, encoded } => {
            (precision, 0x1e20_1000 | u32::from(encoded) << 13 | registers()?)
        }
        Op::FloatBinary { op, precision } => {
            (precision, 0x1e20_0800 | (op as u32) << 12 | registers()?)
        }
        Op::FloatUnary { op, precision } => {
            let opcode = match op {
                FloatUnaryOp::Abs => 1,
                FloatUnaryOp::Neg => 2,
                FloatUnaryOp::Sqrt => 3,
                FloatUnaryOp::Convert if precision == Precision::Double => 4,
                FloatUnaryOp::Convert => 5,
                FloatUnaryOp::Nearest => 8,
                FloatUnaryOp::Ceil => 9,
                FloatUnaryOp::Floor => 10,
                FloatUnaryOp::Trunc => 11,
                FloatUnaryOp::Round => 12,
                FloatUnaryOp::RoundExactly => 14,
                FloatUnaryOp::RoundQuietly => 15,
            };
            (precision, 0x1e20_4000 | opcode << 15 | registers()?)
        }
        Op::FloatMultiplyAdd { precision } => (precision, 0x1f00_0000 | registers()?),
        Op::FloatCompare { precision } if fields.register(1) == Some(Register::ZERO) => {
            (precision, 0x1e20_2008 | fields.float(0)? << 5)
        }
        Op::FloatCompare { precision } => (precision, 0x1e20_2000 | fields.all(true, 1)?),
        Op::FloatSignal { precision } => (precision, 0x1e20_2010 | fields.all(true, 1)?),
        Op::FloatCompareIf { precision, condition, flags } => {
            (precision, 0x1e20_0400 | otherwise(condition, flags)? | fields.all(true, 1)?)
        }
        Op::FloatSelect { precision, condition } => {
            (precision, 0x1e20_0c00 | (condition as u32) << 12 | registers()?)
        }
        Op::Convert { op, size, precision } => {
            let is_same_width = size as u32 == precision as u32;
            let (opcode, gives_float) = match op {
                ConvertOp::FromSigned => (0x02, true),
                ConvertOp::FromUnsigned => (0x03, true),
                ConvertOp::FromBits => (is_same_width.then_some(0x07)?, true),
                ConvertOp::ToBits => (is_same_width.then_some(0x06)?, false),
                ConvertOp::ToSigned => (0x18, false),
                ConvertOp::ToUnsigned => (0x19, false),
            };
            let registers = fields.either(1, !gives_float)? << 5 | fields.either(0, gives_float)?;
            (precision, 0x1e20_0000 | wide(size) | opcode << 16 | registers)
        }
        Op::Vector { op: VectorOp::CountOnes } => return Some(0x0e20_5800 | registers()?),
        Op::Vector { op: VectorOp::Sum } => return Some(0x0e31_b800 | registers()?),
        Op::InsertHigh if fields.are_tied(0, 1) => {
            return Some(0x9eaf_0000 | fields.general(2)? << 5 | fields.float(0)?);
        }
        _ => return None,
    };
    Some(word | (precision as u32) << 22)
}
