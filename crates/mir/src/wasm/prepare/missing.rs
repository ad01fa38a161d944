//! `expand-missing`: spells out the operations on legal types that wasm has no instruction for.
//!
//! ```text
//! %t = fcmp ult %a, %b    =>    %t = cmp eq (fcmp oge %a, %b), 0
//! ```

use crate::Result;
use crate::generic::{
    BinaryOp, BitsOp, Builder, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Function,
    Inst, Op, rewrite,
};
use crate::ir::{Feature, Immediate, Type, Value, Values};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let conversions_trap = !cx.module.has_feature(Feature::NontrappingFptoint);
    let is_chosen = |values: &Values, inst: &Inst| match inst.op {
        Op::FloatToInt { .. } => conversions_trap,
        _ => is_missing(values, inst),
    };
    rewrite(cx.module, function, Type::I32, is_chosen, |b, inst| Ok(expand(b, inst)))
}

/// Whether wasm can compare two floats so.
fn is_native(relation: FloatComparison) -> bool {
    use FloatComparison::{Oeq, Oge, Ogt, Ole, Olt, Une};
    matches!(relation, Oeq | Une | Olt | Ole | Ogt | Oge)
}

fn is_missing(values: &Values, inst: &Inst) -> bool {
    match inst.op {
        Op::Bits { op } => matches!(op, BitsOp::SwapBytes | BitsOp::Reverse),
        Op::FloatCompare { relation } => !is_native(relation),
        Op::FloatUnary { op } => op == FloatUnaryOp::Round,
        Op::MultiplyHigh { .. } | Op::MultiplyAdd => true,
        Op::MemoryCopy { .. } | Op::MemoryFill { .. } => {
            matches!(values.as_constant(inst.arg(2)), None | Some(0))
        }
        _ => false,
    }
}

fn expand(b: &mut Builder<'_>, inst: &Inst) -> Option<Value> {
    let x = inst.arg(0);
    Some(match inst.op {
        Op::Bits { op: BitsOp::SwapBytes } => reverse(b, x, 8),
        Op::Bits { .. } => reverse(b, x, 1),
        Op::FloatCompare { relation } => compare(b, relation, x, inst.arg(1)),
        Op::FloatUnary { .. } => {
            b.call_routine(if b.ty(x) == Type::F32 { "roundf" } else { "round" }, b.ty(x), &[x])
        }
        Op::MultiplyHigh { signed } => multiply_high(b, x, inst.arg(1), signed),
        Op::MultiplyAdd => {
            let product =
                b.emit(Op::FloatBinary { op: FloatBinaryOp::Mul }, b.ty(x), &[x, inst.arg(1)]);
            b.emit(Op::FloatBinary { op: FloatBinaryOp::Add }, b.ty(x), &[product, inst.arg(2)])
        }
        Op::FloatToInt { signed } => {
            let ty = b.ty(inst.result());
            let x = within_range(b, x, ty, signed);
            b.emit(inst.op, ty, &[x])
        }
        _ => {
            guard_empty_range(b, inst.clone());
            return None;
        }
    })
}

/// Reverses the order of the groups of `unit` bits, by swapping neighbours at each size.
fn reverse(b: &mut Builder<'_>, mut x: Value, unit: u64) -> Value {
    let half = u64::from(b.ty(x).bits() / 2);
    for size in
        std::iter::successors(Some(unit), |size| Some(2 * size)).take_while(|&size| size < half)
    {
        let lower_groups = u64::MAX / ((1 << size) + 1);
        let up = b.binary_with(BinaryOp::And, x, lower_groups);
        let up = b.binary_with(BinaryOp::Shl, up, size);
        let down = b.binary_with(BinaryOp::LShr, x, size);
        let down = b.binary_with(BinaryOp::And, down, lower_groups);
        x = b.binary(BinaryOp::Or, up, down);
    }
    let half = b.constant(b.ty(x), half);
    b.emit(Op::RotateLeft, b.ty(x), &[x, half])
}

fn compare(b: &mut Builder<'_>, relation: FloatComparison, x: Value, y: Value) -> Value {
    use FloatComparison::{
        Oeq, Oge, Ogt, Ole, Olt, One, Ordered, Ueq, Uge, Ugt, Ule, Ult, Unordered,
    };
    let opposite = match relation {
        One | Ordered => {
            let [first, second] = match relation {
                One => [(Olt, x, y), (Ogt, x, y)],
                _ => [(Oeq, x, x), (Oeq, y, y)],
            }
            .map(|(relation, x, y)| compare(b, relation, x, y));
            return b.binary(
                if relation == One { BinaryOp::Or } else { BinaryOp::And },
                first,
                second,
            );
        }
        Ueq => One,
        Unordered => Ordered,
        Ult => Oge,
        Ule => Ogt,
        Ugt => Ole,
        Uge => Olt,
        _ => return b.emit(Op::FloatCompare { relation }, Type::I32, &[x, y]),
    };
    let fails = compare(b, opposite, x, y);
    b.compare_with(Comparison::Eq, fails, 0)
}

/// The float `x` if a conversion to `ty` would not trap on it, and otherwise the least number of `ty`.
fn within_range(b: &mut Builder<'_>, x: Value, ty: Type, signed: bool) -> Value {
    let end = (1_u128 << (ty.bits() - u32::from(signed))) as f64;
    let [least, end] = [if signed { -end } else { 0.0 }, end].map(|bound| match b.ty(x) {
        Type::F32 => b.constant(Type::F32, (bound as f32).to_bits().into()),
        _ => b.constant(Type::F64, bound.to_bits()),
    });
    let is_above = compare(b, FloatComparison::Ogt, x, least);
    let is_below = compare(b, FloatComparison::Olt, x, end);
    let fits = b.binary(BinaryOp::And, is_above, is_below);
    b.select(fits, x, least)
}

/// Long multiplication in halves of 32 bits.
fn multiply_high(b: &mut Builder<'_>, x: Value, y: Value, signed: bool) -> Value {
    let low = |b: &mut Builder<'_>, whole| b.binary_with(BinaryOp::And, whole, u32::MAX.into());
    let high = |b: &mut Builder<'_>, whole| b.binary_with(BinaryOp::LShr, whole, 32);
    let multiply_add = |b: &mut Builder<'_>, x, y, addend| {
        let product = b.binary(BinaryOp::Mul, x, y);
        b.binary(BinaryOp::Add, product, addend)
    };
    let [(x_low, x_high), (y_low, y_high)] = [x, y].map(|whole| (low(b, whole), high(b, whole)));
    let bottom = b.binary(BinaryOp::Mul, x_low, y_low);
    let carry = high(b, bottom);
    let first = multiply_add(b, x_high, y_low, carry);
    let carry = low(b, first);
    let second = multiply_add(b, x_low, y_high, carry);
    let [first, second] = [first, second].map(|middle| high(b, middle));
    let carry = b.binary(BinaryOp::Add, first, second);
    let mut top = multiply_add(b, x_high, y_high, carry);
    if signed {
        // Read as unsigned, a negative factor is 2^64 too large.
        for (factor, other) in [(x, y), (y, x)] {
            let sign = b.binary_with(BinaryOp::AShr, factor, 63);
            let excess = b.binary(BinaryOp::And, sign, other);
            top = b.binary(BinaryOp::Sub, top, excess);
        }
    }
    top
}

/// With a length of zero, any address will do for LLVM, but one out of bounds traps in wasm.
fn guard_empty_range(b: &mut Builder<'_>, mut inst: Inst) {
    let (length, addresses) =
        (inst.arg(2), if matches!(inst.op, Op::MemoryCopy { .. }) { 2 } else { 1 });
    for address in &mut inst.args_mut()[..addresses] {
        let immediate = b.function.values.as_immediate(address.value);
        if !matches!(immediate, Some(Immediate::Symbol { .. } | Immediate::Slot { .. })) {
            let (is_some, null) =
                (b.compare_with(Comparison::Ne, length, 0), b.constant(Type::I32, 0));
            address.value = b.select(is_some, address.value, null);
        }
    }
    b.push(inst);
}
