//! The operations on vectors that NEON has. `split-vectors` spells the rest with these.

use super::isa::{Shape, SimdOp};
use crate::Result;
use crate::generic::{
    BinaryOp, BitsOp, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Function, LanesOp,
    Op, Reduction,
};
use crate::ir::{self, Attribute, Type};
use crate::legalise::vectors::{self, VectorUnit};
use crate::pass::Context;

/// The pass `split-vectors`.
pub fn split_vectors(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let neon = Neon::of(function);
    let unit: Option<&dyn VectorUnit> = (!function.has(Attribute::NoSimd)).then_some(&neon);
    vectors::split(context, function, unit)
}

pub struct Neon {
    /// Whether it computes with `f16`s. It can always convert them.
    has_halves: bool,
}

impl Neon {
    pub fn of<Op>(function: &ir::Function<Op>) -> Neon {
        Neon { has_halves: function.has(Attribute::HalfArithmetic) }
    }
}

impl VectorUnit for Neon {
    fn narrowest(&self) -> u32 {
        64
    }

    /// The selector asks too, so this also covers what every unit has.
    fn has(&self, op: Op, from: Type, to: Type) -> bool {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        use Reduction::{And, FloatAdd, FloatMul, Mul, Or, Xor};
        let is_double = from.lane_bits() == 64;
        match op {
            Op::Splat | Op::Extract | Op::Insert | Op::Shuffle | Op::Select => true,
            Op::Bitcast => ![from, to].contains(&Type::I128),
            Op::Widen { .. } | Op::Narrow { .. } => from.lane().is_float() == to.lane().is_float(),
            _ if [from.lane(), to.lane()].contains(&Type::F16) && !self.has_halves => false,
            Op::Binary { op: SDiv | UDiv | SRem | URem } => false,
            Op::Binary { op: BinaryOp::Mul } => from.lanes() > 1,
            Op::MultiplyHigh { .. }
            | Op::Bits { op: BitsOp::LeadingZeros | BitsOp::TrailingZeros } => !is_double,
            Op::Binary { .. } | Op::Bits { .. } | Op::MultiplyAdd => true,
            Op::Reduce { op: Mul | And | Or | Xor | FloatAdd | FloatMul } => false,
            Op::Reduce { op } => op == Reduction::Add || op.is_float() || !is_double,
            // One `f64` takes the instructions for scalars.
            Op::FloatBinary { .. } | Op::FloatUnary { .. } => instruction(op).is_some(),
            _ => {
                from.lane_bits() == to.lane_bits()
                    && instruction(op).is_some_and(|it| it.has(Shape::of(from)))
            }
        }
    }
}

/// The instruction that does a lane-wise operation alone, with the same arguments.
pub fn instruction(op: Op) -> Option<SimdOp> {
    Some(match op {
        Op::Compare { relation: Comparison::Eq } => SimdOp::Cmeq,
        Op::Compare { relation: Comparison::Sgt } => SimdOp::Cmgt,
        Op::Compare { relation: Comparison::Sge } => SimdOp::Cmge,
        Op::Compare { relation: Comparison::Ugt } => SimdOp::Cmhi,
        Op::Compare { relation: Comparison::Uge } => SimdOp::Cmhs,
        Op::FloatCompare { relation: FloatComparison::Oeq } => SimdOp::Fcmeq,
        Op::FloatCompare { relation: FloatComparison::Ogt } => SimdOp::Fcmgt,
        Op::FloatCompare { relation: FloatComparison::Oge } => SimdOp::Fcmge,
        Op::Absolute => SimdOp::Abs,
        Op::Lanes { op } => match op {
            LanesOp::SignedMinimum => SimdOp::Smin,
            LanesOp::SignedMaximum => SimdOp::Smax,
            LanesOp::UnsignedMinimum => SimdOp::Umin,
            LanesOp::UnsignedMaximum => SimdOp::Umax,
            LanesOp::SignedSaturatingAdd => SimdOp::Sqadd,
            LanesOp::UnsignedSaturatingAdd => SimdOp::Uqadd,
            LanesOp::SignedSaturatingSub => SimdOp::Sqsub,
            LanesOp::UnsignedSaturatingSub => SimdOp::Uqsub,
        },
        Op::FloatBinary { op } => match op {
            FloatBinaryOp::Add => SimdOp::Fadd,
            FloatBinaryOp::Sub => SimdOp::Fsub,
            FloatBinaryOp::Mul => SimdOp::Fmul,
            FloatBinaryOp::Div => SimdOp::Fdiv,
            FloatBinaryOp::Minimum => SimdOp::Fmin,
            FloatBinaryOp::Maximum => SimdOp::Fmax,
            FloatBinaryOp::CopySign => return None,
        },
        Op::FloatUnary { op } => match op {
            FloatUnaryOp::Neg => SimdOp::Fneg,
            FloatUnaryOp::Abs => SimdOp::Fabs,
            FloatUnaryOp::Sqrt => SimdOp::Fsqrt,
            FloatUnaryOp::Ceil => SimdOp::Frintp,
            FloatUnaryOp::Floor => SimdOp::Frintm,
            FloatUnaryOp::Trunc => SimdOp::Frintz,
            FloatUnaryOp::Nearest => SimdOp::Frintn,
            FloatUnaryOp::Round => SimdOp::Frinta,
            FloatUnaryOp::RoundExactly => SimdOp::Frintx,
            FloatUnaryOp::RoundQuietly => SimdOp::Frinti,
        },
        Op::FloatToInt { signed: true } | Op::SaturateToInt { signed: true } => SimdOp::Fcvtzs,
        Op::FloatToInt { signed: false } | Op::SaturateToInt { signed: false } => SimdOp::Fcvtzu,
        Op::IntToFloat { signed: true } => SimdOp::Scvtf,
        Op::IntToFloat { signed: false } => SimdOp::Ucvtf,
        _ => return None,
    })
}
