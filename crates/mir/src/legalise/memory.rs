//! `expand-memory`: copies and fills a few bytes with loads and stores. Larger ones become calls,
//! or loops if they are `inline`. They stay for wasm with bulk memory, which has instructions for them.
//!
//! ```text
//! memcopy %to, %from, 12    =>    store i64 %to, (load i64 %from)
//!                                 store i32 %to + 8, (load i32 %from + 8)
//! ```

use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::generic::{BinaryOp, Builder, Comparison, Function, Inst, Op, rewrite};
use crate::ir::{Align, Attribute, Edge, Feature, Immediate, Type, Value, Values};
use crate::pass::Context;

/// The most of a target's widest accesses that are worth making in line.
const INLINE_ACCESSES: u64 = 8;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let has_instructions =
        cx.module.target().has_bulk_memory && cx.module.has_feature(Feature::BulkMemoryOpt);
    let has_quads =
        cx.module.target().has_quad_registers && !function.has(Attribute::NoImplicitFloat);
    let is_strict = function.has(Attribute::StrictAlign);
    // The type of the widest access.
    let unit = |inst: &Inst| {
        let widest = match inst.op {
            _ if cx.module.has_feature(Feature::Simd128) => Type::I64.times(2),
            // A fill would first have to spread its byte over a quad register.
            Op::MemoryCopy { .. } if has_quads => Type::F128,
            _ => Type::I64,
        };
        match inst.op {
            Op::MemoryCopy { align, .. } | Op::MemoryFill { align, .. }
                if is_strict && align < Align::of(widest) =>
            {
                Type::int(8 * align.bytes() as u32)
            }
            _ => widest,
        }
    };
    let inline_length = |values: &Values, inst: &Inst| {
        let most = INLINE_ACCESSES * u64::from(unit(inst).bytes());
        values.as_constant(inst.arg(2)).filter(|&length| length <= most)
    };
    let is_chosen = |values: &Values, inst: &Inst| {
        matches!(inst.op, Op::MemoryCopy { .. } | Op::MemoryFill { .. })
            && (!has_instructions || inline_length(values, inst).is_some())
    };
    rewrite(cx.module, function, Type::I1, is_chosen, |b, inst| {
        let (to, source) = (inst.arg(0), inst.arg(1));
        match (inst.op, inline_length(&b.function.values, inst)) {
            (Op::MemoryCopy { align, overlapping, .. }, Some(length)) => {
                // A stack machine needs no local for one access. A register machine can pair two.
                let batch = if cx.module.target().has_registers { 2 } else { 1 };
                let batch = if overlapping { usize::MAX } else { batch };
                copy(b, [to, source], accesses(length, unit(inst)), align, batch);
            }
            (Op::MemoryFill { align, .. }, Some(length)) => {
                fill(b, to, source, accesses(length, unit(inst)), align)
            }
            (Op::MemoryCopy { inline: true, overlapping: false, .. }, None) => {
                for_each_unit(b, inst.arg(2), |b, offset, ty| {
                    let [to, from] = [to, source].map(|base| b.binary(BinaryOp::Add, base, offset));
                    let value = b.load(ty, from, Align::BYTE);
                    b.store(to, value, Align::BYTE);
                });
            }
            (Op::MemoryFill { inline: true, .. }, None) => {
                let pattern = repeated(b, source);
                for_each_unit(b, inst.arg(2), |b, offset, ty| {
                    let (to, value) =
                        (b.binary(BinaryOp::Add, to, offset), b.resize(pattern, ty, false));
                    b.store(to, value, Align::BYTE);
                });
            }
            _ => call(b, inst),
        }
        Ok(None)
    })
}

/// The offsets and types of accesses that cover `length` bytes, at most `unit` at a time. The last
/// may overlap the one before.
fn accesses(length: u64, unit: Type) -> impl Iterator<Item = (u64, Type)> {
    let (mut done, most) = (0, u64::from(unit.bytes()));
    std::iter::from_fn(move || {
        let left = length.checked_sub(done).filter(|&left| left > 0)?;
        let size = if done == 0 { 1 << left.ilog2() } else { left.next_power_of_two() }.min(most);
        let offset = done.min(length - size);
        done = offset + size;
        Some((offset, if size == most { unit } else { Type::int(8 * size as u32) }))
    })
}

/// Makes a `batch` of loads before their stores.
fn copy(
    b: &mut Builder<'_>,
    [to, from]: [Value; 2],
    accesses: impl Iterator<Item = (u64, Type)>,
    align: Align,
    batch: usize,
) {
    let mut loaded = SmallVec::<[(u64, Value); 8]>::new();
    let mut accesses = accesses.peekable();
    if accesses.peek().is_some_and(|&(_, ty)| ty == Type::F128) {
        [to, from].into_iter().for_each(|address| align_for_quads(b.function, address));
    }
    while let Some((offset, ty)) = accesses.next() {
        let address = b.field(from, offset);
        loaded.push((offset, b.load(ty, address, align.at_offset(offset))));
        if loaded.len() == batch || accesses.peek().is_none() {
            for (offset, value) in loaded.drain(..) {
                let address = b.field(to, offset);
                b.store(address, value, align.at_offset(offset));
            }
        }
    }
}

/// A quad access reaches far into the frame only at a multiple of its size.
fn align_for_quads(function: &mut Function, address: Value) {
    if let Some(Immediate::Slot { slot, .. }) = function.values.as_immediate(address) {
        let align = &mut function.frame.slots[slot].align;
        *align = Align::STACK.max(*align);
    }
}

/// An `i64` with `byte` in each of its bytes.
fn repeated(b: &mut Builder<'_>, byte: Value) -> Value {
    let byte = b.resize(byte, Type::I8, false);
    let byte = b.resize(byte, Type::I64, false);
    b.binary_with(BinaryOp::Mul, byte, 0x0101_0101_0101_0101)
}

fn fill(
    b: &mut Builder<'_>,
    to: Value,
    byte: Value,
    accesses: impl Iterator<Item = (u64, Type)>,
    align: Align,
) {
    let pattern = repeated(b, byte);
    let mut vector = None;
    for (offset, ty) in accesses {
        let address = b.field(to, offset);
        let value = match ty {
            Type::Vector(_) => *vector.get_or_insert_with(|| b.splat(pattern, ty.lanes())),
            _ => b.resize(pattern, ty, false),
        };
        b.store(address, value, align.at_offset(offset));
    }
}

/// Loops over the whole words of `length` bytes, and then over the bytes that are left. `access`
/// gets the offset and the type of each.
fn for_each_unit(
    b: &mut Builder<'_>,
    length: Value,
    mut access: impl FnMut(&mut Builder<'_>, Value, Type),
) {
    let rest = b.split_off();
    let mut start = b.constant(b.pointer(), 0);
    for ty in [Type::I64, Type::I8] {
        let step = u64::from(ty.bytes());
        let end = b.binary_with(BinaryOp::And, length, step.wrapping_neg());
        let (body, done) = (b.append_block(&[b.pointer()]), b.append_block(&[]));
        let repeat_from = |b: &mut Builder<'_>, offset| {
            let has_more = b.compare(Comparison::Ult, offset, end);
            let again = Edge { target: body, args: smallvec![offset] };
            b.terminate(Op::Branch, &[has_more], [again, done.into()]);
        };
        repeat_from(b, start);
        b.block = body;
        let offset = b.function.blocks[body].params[0].value;
        access(b, offset, ty);
        let next = b.binary_with(BinaryOp::Add, offset, step);
        repeat_from(b, next);
        (b.block, start) = (done, end);
    }
    b.terminate(Op::Jump, &[], [rest.into()]);
    b.block = rest;
}

fn call(b: &mut Builder<'_>, inst: &Inst) {
    let (routine, source) = match inst.op {
        Op::MemoryCopy { overlapping: true, .. } => ("memmove", inst.arg(1)),
        Op::MemoryCopy { .. } => ("memcpy", inst.arg(1)),
        _ => ("memset", b.resize(inst.arg(1), Type::I32, false)),
    };
    b.call_routine(routine, b.pointer(), &[inst.arg(0), source, inst.arg(2)]);
}
