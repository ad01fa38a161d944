//! The code that takes the place of a call. Each gives exactly the result that the call would.

use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{
    BinaryOp, Builder, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Inst, Op,
};
use varloc_mir::ir::{Align, Data, Definition, Edge, Immediate, Traits, Type, Value};

use super::table::Fold;
use crate::analysis::is_exact;

/// The largest exponent that becomes multiplications.
const MAX_EXPONENT: u64 = 16;

/// Appends code for `call` and gives its result, or appends nothing.
pub fn apply(fold: Fold, b: &mut Builder<'_>, call: &Inst) -> Option<Value> {
    let args: SmallVec<[Value; 4]> =
        call.arg_values().skip(1).map(|arg| b.function.values.resolve(arg)).collect();
    let (first, ty, align) = (args[0], b.ty(call.result()), Align::BYTE);
    match fold {
        Fold::Length => string_length(b, first).map(|length| b.constant(ty, length)),
        Fold::Copy { overlapping } => has_room(b, args[2], args.get(3)).then(|| {
            let op = Op::MemoryCopy { align, overlapping, inline: false, volatile: false };
            b.perform(op, &args[..3]);
            first
        }),
        Fold::Fill => has_room(b, args[2], args.get(3)).then(|| {
            let byte = b.resize(args[1], Type::I8, false);
            let op = Op::MemoryFill { align, inline: false, volatile: false };
            b.perform(op, &[first, byte, args[2]]);
            first
        }),
        Fold::CopyString => {
            let length = b.constant(ty, string_length(b, args[1])? + 1);
            has_room(b, length, args.get(2)).then(|| {
                b.perform(Op::copy(align), &[first, args[1], length]);
                first
            })
        }
        Fold::Absolute => {
            let zero = b.constant(ty, 0);
            let is_negative = b.compare(Comparison::Slt, first, zero);
            let negated = b.binary(BinaryOp::Sub, zero, first);
            Some(b.select(is_negative, negated, first))
        }
        Fold::SquareRoot => Some(square_root(b, call, first)),
        Fold::Power => {
            let two = if ty == Type::F32 { 2f32.to_bits().into() } else { 2f64.to_bits() };
            (b.as_constant(args[1])? == two).then(|| multiply(b, first, first))
        }
        Fold::IntegerPower => {
            let exponent = b.as_constant(args[1]).filter(|it| (1..=MAX_EXPONENT).contains(it))?;
            Some(power(b, first, exponent))
        }
        Fold::Equality => None,
    }
}

/// Whether the check of a fortified call can't fail. All ones is a `room` that is unknown.
fn has_room(b: &Builder<'_>, length: Value, room: Option<&Value>) -> bool {
    let Some(&room) = room else { return true };
    room == length
        || b.function.values.as_signed_constant(room) == Some(-1)
        || b.as_constant(length)
            .zip(b.as_constant(room))
            .is_some_and(|(length, room)| length <= room)
}

fn string_length(b: &Builder<'_>, address: Value) -> Option<u64> {
    let Immediate::Symbol { symbol, offset } = b.function.values.as_immediate(address)? else {
        return None;
    };
    let symbol = Some(&b.module.symbols[symbol]).filter(|&symbol| is_exact(symbol))?;
    let Definition::Data(Some(Data { size, bytes, relocations, is_constant: true, .. })) =
        &symbol.definition
    else {
        return None;
    };
    let start = usize::try_from(offset).ok().filter(|_| relocations.is_empty())?;
    let length = bytes.iter().skip(start).take_while(|&&byte| byte != 0).count();
    (((start + length) as u64) < *size).then_some(length as u64)
}

/// Only a negative number needs the library, which sets `errno`.
fn square_root(b: &mut Builder<'_>, call: &Inst, x: Value) -> Value {
    let Op::Call { signature, kind } = call.op else { unreachable!("it is a call") };
    let mut signature = b.function.signatures[signature].clone();
    signature.traits |= Traits::NOT_BUILTIN | Traits::COLD;
    let (ty, rest, negative) = (b.ty(x), b.split_off(), b.append_block(&[]));
    let result = b.function.values.fresh(ty);
    b.function.blocks[rest].params.push(result.into());
    let giving = |value| Edge { target: rest, args: smallvec![value] };

    let root = b.emit(Op::FloatUnary { op: FloatUnaryOp::Sqrt }, ty, &[x]);
    let zero = b.constant(ty, 0);
    let is_negative =
        b.emit(Op::FloatCompare { relation: FloatComparison::Olt }, Type::I1, &[x, zero]);
    b.terminate(Op::Branch, &[is_negative], [negative.into(), giving(root)]);
    b.block = negative;
    let returned = b.call(call.arg(0), signature, kind, &[x])[0];
    b.terminate(Op::Jump, &[], [giving(returned)]);
    b.block = rest;
    result
}

/// By squaring, from the lowest bit up, as compiler-rt does.
fn power(b: &mut Builder<'_>, x: Value, exponent: u64) -> Value {
    let (mut square, mut product) = (x, None);
    for bit in 0..=exponent.ilog2() {
        if bit > 0 {
            square = multiply(b, square, square);
        }
        if exponent >> bit & 1 != 0 {
            product = Some(product.map_or(square, |product| multiply(b, product, square)));
        }
    }
    product.expect("the exponent is not zero")
}

fn multiply(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    b.emit(Op::FloatBinary { op: FloatBinaryOp::Mul }, b.ty(x), &[x, y])
}
