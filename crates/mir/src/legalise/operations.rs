//! `expand-operations`: rewrites what cannot be done a register at a time, while integers still
//! have any width. That is division and conversion beyond 64 bits, all arithmetic on `f16` and
//! `f128`, and rotation at a width that no register has.
//!
//! ```text
//! %q:i100 = udiv %a, %b    =>    %q = trunc (call @__udivti3(zext %a, zext %b))
//! ```

use super::{floats, half, huge, quad};
use crate::Result;
use crate::generic::{BinaryOp, Builder, Function, Inst, Op, needs_expanding, rewrite};
use crate::ir::{Type, Value};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut has_halves = false;
    rewrite(cx.module, function, Type::I1, needs_expanding, |b, inst| {
        if let Some(result) = floats::change_sign(b, inst) {
            return Ok(Some(result));
        }
        let is_half = inst.operands().iter().any(|x| b.ty(x.value) == Type::F16);
        has_halves |= is_half;
        Ok(Some(if is_half { half::expand(b, inst) } else { expand(b, inst) }))
    })?;
    if has_halves { run(cx, function) } else { Ok(()) }
}

fn expand(b: &mut Builder<'_>, inst: &Inst) -> Value {
    let (ty, a) = (b.ty(inst.result()), inst.arg(0));
    match inst.op {
        Op::RotateLeft => rotate_left(b, a, inst.arg(1)),
        Op::Binary { op } if ty.bits() > 128 => huge::divide(b, op, a, inst.arg(1)),
        Op::Binary { op } => divide(b, op, a, inst.arg(1)),
        Op::FloatToInt { signed } if ty.bits() > 128 => huge::from_float(b, a, ty, signed),
        Op::FloatToInt { signed } => float_to_int(b, a, ty, signed),
        Op::IntToFloat { signed } if b.ty(a).bits() > 128 => huge::to_float(b, a, ty, signed),
        Op::IntToFloat { signed } => int_to_float(b, a, ty, signed),
        _ => quad::expand(b, inst),
    }
}

fn rotate_left(b: &mut Builder<'_>, a: Value, count: Value) -> Value {
    let ty = b.ty(a);
    let bits = u64::from(ty.bits());
    if bits == 1 {
        return a;
    }
    let count = match (bits.is_power_of_two(), bits) {
        (true, _) => b.binary_with(BinaryOp::And, count, bits - 1),
        (false, ..=64) => b.binary_with(BinaryOp::URem, count, bits),
        (false, _) => huge::remainder_by_small(b, count, ty.bits()),
    };
    let high = b.binary(BinaryOp::Shl, a, count);
    // Two steps, because a count of zero would otherwise shift by the whole width.
    let last = b.constant(ty, bits - 1);
    let rest = b.binary(BinaryOp::Sub, last, count);
    let low = b.binary_with(BinaryOp::LShr, a, 1);
    let low = b.binary(BinaryOp::LShr, low, rest);
    b.binary(BinaryOp::Or, high, low)
}

fn divide(b: &mut Builder<'_>, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
    let (routine, signed) = match op {
        BinaryOp::SDiv => ("__divti3", true),
        BinaryOp::SRem => ("__modti3", true),
        BinaryOp::UDiv => ("__udivti3", false),
        _ => ("__umodti3", false),
    };
    let args = [dividend, divisor].map(|arg| b.resize(arg, Type::I128, signed));
    let result = b.call_routine(routine, Type::I128, &args);
    b.resize(result, b.ty(dividend), false)
}

fn float_to_int(b: &mut Builder<'_>, a: Value, ty: Type, signed: bool) -> Value {
    let (whole, sign) = (routine_integer(ty), if signed { "" } else { "uns" });
    let result =
        b.call_routine(&format!("__fix{sign}{}{}", mode(b.ty(a)), mode(whole)), whole, &[a]);
    b.resize(result, ty, false)
}

/// Converts an integer of at most 128 bits.
pub(super) fn int_to_float(b: &mut Builder<'_>, a: Value, ty: Type, signed: bool) -> Value {
    let (whole, sign) = (routine_integer(b.ty(a)), if signed { "" } else { "un" });
    let a = b.resize(a, whole, signed);
    b.call_routine(&format!("__float{sign}{}{}", mode(whole), mode(ty)), ty, &[a])
}

/// The narrowest integer that holds a `ty` and that conversion routines exist for.
fn routine_integer(ty: Type) -> Type {
    Type::int(ty.bits().next_power_of_two().max(32))
}

/// How the names of run-time routines spell a type.
pub(super) fn mode(ty: Type) -> &'static str {
    match ty {
        Type::F16 => "hf",
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::F128 => "tf",
        Type::I32 => "si",
        Type::I64 => "di",
        _ => "ti",
    }
}
