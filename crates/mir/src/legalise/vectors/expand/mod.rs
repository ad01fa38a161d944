//! Spells the vector operations that a target lacks with others, before vectors are cut into parts.
//! What has no such spelling stays, to be unrolled.
//!
//! ```text
//! %t = cmp ule %a, %b       =>    %t = cmp uge %b, %a
//! %r = reduce add %v:i8x32  =>    %r = reduce add (add (low half of %v), (high half of %v))
//! ```

mod arithmetic;
mod comparisons;
mod conversions;
mod division;

use rustc_hash::FxHashMap;

use super::unit::Unit;
use crate::Result;
use crate::generic::{
    BinaryOp, Builder, Comparison, FloatBinaryOp, Function, Inst, Lanes, Op, Reduction, rewrite,
};
use crate::ir::{Align, Module, Type, Value, Values, low_bits};

pub fn run(module: &Module, function: &mut Function, unit: Unit<'_>) -> Result<()> {
    let has_vectors = |values: &Values, inst: &Inst| {
        let is_candidate = inst.op.is_lanewise()
            || matches!(inst.op, Op::Reduce { .. } | Op::Extract | Op::Insert);
        is_candidate && inst.operands().iter().any(|it| values.ty(it.value).is_vector())
    };
    let mut slots = FxHashMap::default();
    // A spelling may have operations that the target lacks in turn, but only simpler ones.
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        rewrite(module, function, Type::I1, has_vectors, |b, inst| {
            let new = match inst.op {
                Op::Extract => extract(b, unit, inst, &mut slots),
                _ => expand(b, unit, inst),
            };
            match new {
                Some(_) => has_changed = true,
                None => b.push(inst.clone()),
            }
            Ok(new)
        })?;
    }
    Ok(())
}

/// What takes the place of the result of `inst`. If nothing does, no instruction is added.
fn expand(b: &mut Builder<'_>, unit: Unit<'_>, inst: &Inst) -> Option<Value> {
    let (op, ty, x) = (inst.op, b.ty(inst.result()), inst.arg(0));
    match op {
        Op::Reduce { op } if inst.args().len() == 1 => reduce(b, unit, op, x),
        Op::Insert => insert(b, unit, inst),
        Op::Reduce { .. } | Op::Select => None,
        Op::ZeroExtend
        | Op::SignExtend
        | Op::Truncate
        | Op::FloatConvert
        | Op::FloatToInt { .. }
        | Op::IntToFloat { .. }
        | Op::SaturateToInt { .. } => conversions::expand(b, unit, op, x, ty),
        _ if unit.has_lanewise(op, b.ty(x)) => None,
        Op::Binary {
            op: op @ (BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem),
        } => {
            unit.part(ty).filter(|_| ty.lane() != Type::I1)?;
            division::expand(b, unit, op, x, inst.arg(1))
        }
        Op::Compare { relation } => comparisons::integers(b, unit, relation, x, inst.arg(1)),
        Op::FloatCompare { relation } => comparisons::floats(b, unit, relation, x, inst.arg(1)),
        _ => arithmetic::expand(b, unit, inst),
    }
}

/// Combines the two halves of the lanes, until the target can do the rest or two lanes are left.
fn reduce(b: &mut Builder<'_>, unit: Unit<'_>, op: Reduction, mut vector: Value) -> Option<Value> {
    let is_ordered = matches!(op, Reduction::FloatAdd | Reduction::FloatMul);
    let is_halved = |ty: Type| {
        let is_native = unit.part(ty) == Some(ty) && unit.has(Op::Reduce { op }, ty, ty.lane());
        let is_even = ty.lanes() > 2 && ty.lanes().is_multiple_of(2);
        is_even && !is_native && ty.lane() != Type::I1 && unit.part(ty).is_some()
    };
    if is_ordered || !is_halved(b.ty(vector)) {
        return None;
    }
    while is_halved(b.ty(vector)) {
        let count = b.ty(vector).lanes();
        let [low, high] = [0..count / 2, count / 2..count].map(|half| b.permute(vector, half));
        vector = combine(b, op, low, high);
    }
    Some(b.emit(Op::Reduce { op }, b.ty(vector).lane(), &[vector]))
}

/// One step of a reduction, on scalars or vectors.
pub fn combine(b: &mut Builder<'_>, op: Reduction, x: Value, y: Value) -> Value {
    let float = |b: &mut Builder<'_>, op| b.emit(Op::FloatBinary { op }, b.ty(x), &[x, y]);
    match op {
        Reduction::Add => b.binary(BinaryOp::Add, x, y),
        Reduction::Mul => b.binary(BinaryOp::Mul, x, y),
        Reduction::And => b.binary(BinaryOp::And, x, y),
        Reduction::Or => b.binary(BinaryOp::Or, x, y),
        Reduction::Xor => b.binary(BinaryOp::Xor, x, y),
        Reduction::SignedMinimum => b.extreme(Comparison::Slt, x, y),
        Reduction::SignedMaximum => b.extreme(Comparison::Sgt, x, y),
        Reduction::UnsignedMinimum => b.extreme(Comparison::Ult, x, y),
        Reduction::UnsignedMaximum => b.extreme(Comparison::Ugt, x, y),
        Reduction::FloatAdd => float(b, FloatBinaryOp::Add),
        Reduction::FloatMul => float(b, FloatBinaryOp::Mul),
        Reduction::FloatMinimum => float(b, FloatBinaryOp::Minimum),
        Reduction::FloatMaximum => float(b, FloatBinaryOp::Maximum),
    }
}

/// Whether `index` is a variable, into a vector that has parts and no masks.
fn is_variable_lane(b: &Builder<'_>, unit: Unit<'_>, vector: Value, index: Value) -> bool {
    let (ty, values) = (b.ty(vector), &b.function.values);
    !values.is_immediate(values.resolve(index)) && ty.lane() != Type::I1 && unit.part(ty).is_some()
}

/// Reads a variable lane through memory. `slots` has one slot for each size.
fn extract(
    b: &mut Builder<'_>,
    unit: Unit<'_>,
    inst: &Inst,
    slots: &mut FxHashMap<u32, Value>,
) -> Option<Value> {
    let (vector, index, ty) = (inst.arg(0), inst.arg(1), b.ty(inst.arg(0)));
    if !is_variable_lane(b, unit, vector, index) || ty.lanes() <= 2 {
        return None;
    }
    let (size, align) = (ty.bytes().next_power_of_two(), Align::of(ty));
    let slot = *slots.entry(size).or_insert_with(|| b.new_slot(size, align));
    b.store(slot, vector, align);
    let index = b.resize(index, b.pointer(), false);
    // Any index must stay inside the slot.
    let index = b.binary_with(BinaryOp::And, index, (ty.lanes().next_power_of_two() - 1) as u64);
    let offset = b.binary_with(BinaryOp::Shl, index, ty.lane().bytes().ilog2().into());
    let address = b.advance(slot, offset);
    Some(b.load(ty.lane(), address, Align::of(ty.lane())))
}

/// Chooses the new lane where a variable index equals the lane's number.
fn insert(b: &mut Builder<'_>, unit: Unit<'_>, inst: &Inst) -> Option<Value> {
    let (vector, index, ty) = (inst.arg(0), inst.arg(2), b.ty(inst.arg(0)));
    let (number, last) = (ty.as_integers().lane(), ty.lanes() as u64 - 1);
    if !is_variable_lane(b, unit, vector, index) || low_bits(last, number.bits()) != last {
        return None;
    }
    let numbers: Lanes = (0..=last).map(|lane| b.constant(number, lane)).collect();
    let (numbers, index) = (b.build(&numbers), b.resize(index, number, false));
    let [index, new] = [index, inst.arg(1)].map(|scalar| b.splat(scalar, ty.lanes()));
    let is_chosen = b.compare(Comparison::Eq, index, numbers);
    Some(b.select(is_chosen, new, vector))
}
