//! MIR's names for LLVM's operators.

use varloc_mir::generic::{BinaryOp, Comparison, FloatComparison};

use crate::model::{self, FloatPredicate, IntPredicate};

#[inline]
pub fn binary_op(op: model::BinaryOp) -> BinaryOp {
    match op {
        model::BinaryOp::Add => BinaryOp::Add,
        model::BinaryOp::Sub => BinaryOp::Sub,
        model::BinaryOp::Mul => BinaryOp::Mul,
        model::BinaryOp::SDiv => BinaryOp::SDiv,
        model::BinaryOp::UDiv => BinaryOp::UDiv,
        model::BinaryOp::SRem => BinaryOp::SRem,
        model::BinaryOp::URem => BinaryOp::URem,
        model::BinaryOp::And => BinaryOp::And,
        model::BinaryOp::Or => BinaryOp::Or,
        model::BinaryOp::Xor => BinaryOp::Xor,
        model::BinaryOp::Shl => BinaryOp::Shl,
        model::BinaryOp::LShr => BinaryOp::LShr,
        model::BinaryOp::AShr => BinaryOp::AShr,
    }
}

#[inline]
pub fn comparison(predicate: IntPredicate) -> Comparison {
    match predicate {
        IntPredicate::Eq => Comparison::Eq,
        IntPredicate::Ne => Comparison::Ne,
        IntPredicate::Slt => Comparison::Slt,
        IntPredicate::Sle => Comparison::Sle,
        IntPredicate::Sgt => Comparison::Sgt,
        IntPredicate::Sge => Comparison::Sge,
        IntPredicate::Ult => Comparison::Ult,
        IntPredicate::Ule => Comparison::Ule,
        IntPredicate::Ugt => Comparison::Ugt,
        IntPredicate::Uge => Comparison::Uge,
    }
}

/// None for `true` and `false`, which compare nothing.
pub fn float_comparison(predicate: FloatPredicate) -> Option<FloatComparison> {
    Some(match predicate {
        FloatPredicate::Oeq => FloatComparison::Oeq,
        FloatPredicate::One => FloatComparison::One,
        FloatPredicate::Olt => FloatComparison::Olt,
        FloatPredicate::Ole => FloatComparison::Ole,
        FloatPredicate::Ogt => FloatComparison::Ogt,
        FloatPredicate::Oge => FloatComparison::Oge,
        FloatPredicate::Ueq => FloatComparison::Ueq,
        FloatPredicate::Une => FloatComparison::Une,
        FloatPredicate::Ult => FloatComparison::Ult,
        FloatPredicate::Ule => FloatComparison::Ule,
        FloatPredicate::Ugt => FloatComparison::Ugt,
        FloatPredicate::Uge => FloatComparison::Uge,
        FloatPredicate::Ord => FloatComparison::Ordered,
        FloatPredicate::Uno => FloatComparison::Unordered,
        FloatPredicate::True | FloatPredicate::False => return None,
    })
}
