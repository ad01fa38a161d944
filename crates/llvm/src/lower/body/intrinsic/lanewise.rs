//! The operations whose operands and result all have one type. Intrinsics apply them to scalars or
//! vectors, reductions across lanes, and `atomicrmw` to memory.

use varloc_mir::generic::{
    BinaryOp, BitsOp, Builder, Comparison, FloatBinaryOp, FloatUnaryOp, Op, Reduction,
};
use varloc_mir::ir::Value;

use super::{float, integer, library};
use crate::lower::body::bfloat;
use crate::model::{Class, Ty};

#[derive(Clone, Copy, Debug)]
pub enum Lanewise {
    Binary(BinaryOp),
    Nand,
    Second,
    /// The first operand plus one, or zero once it has reached the second.
    WrappingIncrement,
    /// The first operand less one, or the second if it is zero or above that.
    WrappingDecrement,
    /// The difference, or the first operand if that would be negative.
    SubtractIfFits,
    /// The first operand if it has this relation to the second, and otherwise the second.
    Extreme(Comparison),
    Absolute,
    Bits(BitsOp),
    Saturating {
        op: BinaryOp,
        signed: bool,
    },
    Funnel {
        is_left: bool,
    },
    FloatUnary(FloatUnaryOp),
    FloatBinary(FloatBinaryOp),
    /// A minimum or maximum that is NaN only if both operands are.
    IgnoringNan(FloatBinaryOp),
    MultiplyAdd,
    Canonical,
    Library {
        name: &'static str,
        arity: usize,
    },
}

impl Lanewise {
    /// The operation of two operands that a reduction names.
    pub fn combining(name: &str) -> Option<Self> {
        Some(match name {
            "add" => Lanewise::Binary(BinaryOp::Add),
            "mul" => Lanewise::Binary(BinaryOp::Mul),
            "and" => Lanewise::Binary(BinaryOp::And),
            "or" => Lanewise::Binary(BinaryOp::Or),
            "xor" => Lanewise::Binary(BinaryOp::Xor),
            "smin" => Lanewise::Extreme(Comparison::Slt),
            "smax" => Lanewise::Extreme(Comparison::Sgt),
            "umin" => Lanewise::Extreme(Comparison::Ult),
            "umax" => Lanewise::Extreme(Comparison::Ugt),
            "fadd" => Lanewise::FloatBinary(FloatBinaryOp::Add),
            "fmul" => Lanewise::FloatBinary(FloatBinaryOp::Mul),
            "fminimum" => Lanewise::FloatBinary(FloatBinaryOp::Minimum),
            "fmaximum" => Lanewise::FloatBinary(FloatBinaryOp::Maximum),
            "fmin" => Lanewise::IgnoringNan(FloatBinaryOp::Minimum),
            "fmax" => Lanewise::IgnoringNan(FloatBinaryOp::Maximum),
            _ => return None,
        })
    }

    pub fn class(self) -> Class {
        match self {
            Lanewise::Binary(_)
            | Lanewise::Nand
            | Lanewise::WrappingIncrement
            | Lanewise::WrappingDecrement
            | Lanewise::SubtractIfFits
            | Lanewise::Extreme(_)
            | Lanewise::Absolute
            | Lanewise::Bits(_)
            | Lanewise::Saturating { .. }
            | Lanewise::Funnel { .. } => Class::Integer,
            _ => Class::Float,
        }
    }

    /// The number of operands. Any further arguments only say when the result is poison.
    pub fn arity(self) -> usize {
        match self {
            Lanewise::Absolute
            | Lanewise::Bits(_)
            | Lanewise::FloatUnary(_)
            | Lanewise::Canonical => 1,
            Lanewise::Funnel { .. } | Lanewise::MultiplyAdd => 3,
            Lanewise::Library { arity, .. } => arity,
            _ => 2,
        }
    }

    pub fn accepts(self, bits: u32) -> bool {
        !matches!(self, Lanewise::Bits(BitsOp::SwapBytes)) || bits.is_multiple_of(16)
    }

    /// Combines the lanes of `vector` in order, after any `start`.
    pub fn reduce(self, b: &mut Builder, start: Option<Value>, vector: Value) -> Value {
        let ty = b.ty(vector);
        if let Some(op) = self.reduction().filter(|_| ty.is_vector()) {
            let args: Vec<Value> = start.into_iter().chain([vector]).collect();
            return b.emit(Op::Reduce { op }, ty.lane(), &args);
        }
        let lanes = start.into_iter().chain(b.lanes(vector));
        lanes.reduce(|total, lane| self.apply(b, &[total, lane])).expect("a vector has a lane")
    }

    fn reduction(self) -> Option<Reduction> {
        Some(match self {
            Lanewise::Binary(BinaryOp::Add) => Reduction::Add,
            Lanewise::Binary(BinaryOp::Mul) => Reduction::Mul,
            Lanewise::Binary(BinaryOp::And) => Reduction::And,
            Lanewise::Binary(BinaryOp::Or) => Reduction::Or,
            Lanewise::Binary(BinaryOp::Xor) => Reduction::Xor,
            Lanewise::Extreme(Comparison::Slt) => Reduction::SignedMinimum,
            Lanewise::Extreme(Comparison::Sgt) => Reduction::SignedMaximum,
            Lanewise::Extreme(Comparison::Ult) => Reduction::UnsignedMinimum,
            Lanewise::Extreme(Comparison::Ugt) => Reduction::UnsignedMaximum,
            Lanewise::FloatBinary(FloatBinaryOp::Add) => Reduction::FloatAdd,
            Lanewise::FloatBinary(FloatBinaryOp::Mul) => Reduction::FloatMul,
            Lanewise::FloatBinary(FloatBinaryOp::Minimum) => Reduction::FloatMinimum,
            Lanewise::FloatBinary(FloatBinaryOp::Maximum) => Reduction::FloatMaximum,
            _ => return None,
        })
    }

    /// [Applies](Self::apply) it to operands of LLVM's type `ty`, which may be of `bfloat`.
    pub fn apply_as(self, b: &mut Builder, ty: Ty, args: &[Value]) -> Value {
        // These only move bits, and the sign is where an `f16` has it.
        let is_exact = matches!(
            self,
            Lanewise::Second
                | Lanewise::FloatUnary(FloatUnaryOp::Abs)
                | Lanewise::FloatBinary(FloatBinaryOp::CopySign)
        );
        if is_exact || !bfloat::is_in(ty) {
            return self.apply(b, args);
        }
        let args: Vec<_> = args.iter().map(|&arg| bfloat::unpacked(b, arg, ty)).collect();
        let result = self.apply(b, &args);
        bfloat::round(b, result)
    }

    pub fn apply(self, b: &mut Builder, args: &[Value]) -> Value {
        let (x, ty) = (args[0], b.ty(args[0]));
        match self {
            Lanewise::Binary(op) => b.binary(op, x, args[1]),
            Lanewise::Second => args[1],
            Lanewise::Nand => {
                let (both, ones) = (b.binary(BinaryOp::And, x, args[1]), b.all_ones(ty));
                b.binary(BinaryOp::Xor, both, ones)
            }
            Lanewise::WrappingIncrement => {
                let (next, zero) = (b.binary_with(BinaryOp::Add, x, 1), b.constant(ty, 0));
                let is_below = b.compare(Comparison::Ult, x, args[1]);
                b.select(is_below, next, zero)
            }
            // Zero wraps to the greatest number, which is below nothing.
            Lanewise::WrappingDecrement => {
                let previous = b.binary_with(BinaryOp::Sub, x, 1);
                Lanewise::Extreme(Comparison::Ult).apply(b, &[previous, args[1]])
            }
            Lanewise::SubtractIfFits => {
                let (difference, fits) =
                    (b.binary(BinaryOp::Sub, x, args[1]), b.compare(Comparison::Uge, x, args[1]));
                b.select(fits, difference, x)
            }
            Lanewise::Extreme(relation) => b.extreme(relation, x, args[1]),
            Lanewise::Absolute => integer::absolute(b, x),
            Lanewise::Bits(op) => b.emit(Op::Bits { op }, ty, args),
            Lanewise::Saturating { op, signed } => integer::saturating(b, op, signed, x, args[1]),
            Lanewise::Funnel { is_left } => integer::funnel_shift(b, is_left, x, args[1], args[2]),
            Lanewise::FloatUnary(op) => b.emit(Op::FloatUnary { op }, ty, args),
            Lanewise::FloatBinary(op) => b.emit(Op::FloatBinary { op }, ty, args),
            Lanewise::IgnoringNan(op) => float::ignoring_nan(b, op, x, args[1]),
            Lanewise::MultiplyAdd => b.emit(Op::MultiplyAdd, ty, args),
            Lanewise::Canonical => float::canonical(b, x),
            Lanewise::Library { name, .. } => library::apply(b, name, args),
        }
    }
}
