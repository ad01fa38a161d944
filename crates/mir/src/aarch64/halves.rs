//! `compute-halves`: lets NEON convert scalar `f16`s, and compute with them where it can.
//!
//! It needs `split-vectors` to have run. It leaves `expand-operations` the changes of sign, and what
//! meets an `f128`. A scalar `f16` is bits in an integer register, so each operation takes it
//! through a vector. Every lane has the same value, so that none raises an exception of its own.
//!
//! ```text
//! %r: f32 = fconvert %h    =>    %v: f16x4 = splat %h
//!                                %w: f32x4 = widen low %v
//!                                %r: f32 = extract %w, 0
//! ```

use crate::Result;
use crate::generic::{
    Builder, FloatBinaryOp, FloatUnaryOp, Function, Half, Inst, Lanes, Op, needs_expanding, rewrite,
};
use crate::intrinsics::Intrinsic;
use crate::ir::{Attribute, Type, Value, Values};
use crate::pass::Context;

const LANES: usize = 4;

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    if function.has(Attribute::NoSimd) {
        return Ok(());
    }
    let has_arithmetic = function.has(Attribute::HalfArithmetic);
    rewrite(context.module, function, Type::I1, is_chosen, |b, inst| {
        let (op, ty) = (inst.op, b.ty(inst.result()));
        let args: Lanes = inst.arg_values().collect();
        Ok(Some(match op {
            Op::FloatConvert => convert(b, args[0], ty),
            Op::FloatBinary { .. } | Op::FloatUnary { .. } | Op::MultiplyAdd if has_arithmetic => {
                on_vectors(b, op, ty, &args)
            }
            Op::MultiplyAdd => {
                let product =
                    promoted(b, Op::FloatBinary { op: FloatBinaryOp::Mul }, ty, &args[..2]);
                promoted(b, Op::FloatBinary { op: FloatBinaryOp::Add }, ty, &[product, args[2]])
            }
            _ => promoted(b, op, ty, &args),
        }))
    })
}

fn is_chosen(values: &Values, inst: &Inst) -> bool {
    let has = |ty| inst.operands().iter().any(|operand| values.ty(operand.value) == ty);
    let changes_sign = matches!(
        inst.op,
        Op::FloatUnary { op: FloatUnaryOp::Neg | FloatUnaryOp::Abs }
            | Op::FloatBinary { op: FloatBinaryOp::CopySign }
    );
    needs_expanding(values, inst) && has(Type::F16) && !has(Type::F128) && !changes_sign
}

fn on_vectors(b: &mut Builder<'_>, op: Op, ty: Type, args: &[Value]) -> Value {
    let vectors: Lanes = args.iter().map(|&arg| b.splat(arg, LANES)).collect();
    let result = b.emit(op, ty.times(LANES), &vectors);
    b.lane(result, 0)
}

/// `op`, with `f32` in place of `f16`. That is wide enough that rounding twice changes nothing.
fn promoted(b: &mut Builder<'_>, op: Op, ty: Type, args: &[Value]) -> Value {
    let widened = |ty| if ty == Type::F16 { Type::F32 } else { ty };
    let args: Lanes = args.iter().map(|&arg| convert(b, arg, widened(b.ty(arg)))).collect();
    let result = b.emit(op, widened(ty), &args);
    convert(b, result, ty)
}

fn convert(b: &mut Builder<'_>, x: Value, to: Type) -> Value {
    let single = match b.ty(x) {
        from if from == to => return x,
        Type::F16 => on_vectors(b, Op::Widen { half: Half::Low, signed: false }, Type::F32, &[x]),
        // Rounding to odd keeps what the second rounding needs to know.
        Type::F64 => {
            let intrinsic = Intrinsic::find("aarch64.sisd.fcvtxn", &[Type::F32], &[Type::F64]);
            b.emit(Op::Intrinsic { intrinsic: intrinsic.expect("it has a row") }, Type::F32, &[x])
        }
        _ => x,
    };
    match to {
        Type::F16 => on_vectors(b, Op::Narrow { signed: false }, to, &[single]),
        Type::F64 => b.emit(Op::FloatConvert, to, &[single]),
        _ => single,
    }
}
