//! `align-accesses`: in a function with `strict-align`, splits each load and store into parts that
//! are no wider than its alignment. It needs copies and fills to have been expanded.
//!
//! ```text
//! %x = load i32 align=2 %p    =>    %low = load i16 align=2 %p
//!                                   %high = load i16 align=2 (%p + 2)
//!                                   %x = or (zext %low), (shl (zext %high), 16)
//! ```

use crate::Result;
use crate::generic::{BinaryOp, Builder, Function, Inst, Op, rewrite};
use crate::ir::{Align, Attribute, Extension, Type, Value, Values};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !function.has(Attribute::StrictAlign) {
        return Ok(());
    }
    rewrite(cx.module, function, Type::I1, is_misaligned, |b, inst| Ok(split(b, inst)))
}

fn is_misaligned(_: &Values, inst: &Inst) -> bool {
    let (Op::Load { memory, align, ordering, .. } | Op::Store { memory, align, ordering }) =
        inst.op
    else {
        return false;
    };
    // A wide integer is accessed a limb at a time.
    let widest = if let Type::Int(65..) = memory { Type::I64 } else { memory };
    align < Align::of(widest) && !ordering.is_atomic()
}

/// The offset and the type of each part. Only the last may be narrower than `align`.
fn parts(memory: Type, align: Align) -> impl Iterator<Item = (u64, Type)> {
    let (size, step) = (u64::from(memory.bytes()), align.bytes());
    let part = move |offset| (offset, Type::int(8 * step.min(size - offset) as u32));
    (0..size).step_by(step as usize).map(part)
}

/// The type through which a `ty` gets to and from an integer. Only a float converts to a wide one.
fn carrier(ty: Type) -> Type {
    if ty.is_vector() && ty.bits() == 128 { Type::F128 } else { ty }
}

fn split(b: &mut Builder<'_>, inst: &Inst) -> Option<Value> {
    match inst.op {
        Op::Load { memory, extension, align, ordering } => {
            let whole = Type::int(8 * memory.bytes());
            let mut bits = b.constant(whole, 0);
            for (offset, memory) in parts(memory, align) {
                let address = b.field(inst.arg(0), offset);
                let load = Op::Load { memory, extension: Extension::None, align, ordering };
                let part = b.emit(load, memory, &[address]);
                let part = b.resize(part, whole, false);
                let part = b.binary_with(BinaryOp::Shl, part, 8 * offset);
                bits = b.binary(BinaryOp::Or, bits, part);
            }
            let bits = b.resize(bits, Type::int(memory.bits()), false);
            Some(match memory {
                Type::Int(_) => b.resize(bits, b.ty(inst.result()), extension == Extension::Sign),
                _ => {
                    let carried = b.bitcast(bits, carrier(memory));
                    b.bitcast(carried, memory)
                }
            })
        }
        Op::Store { memory, align, ordering } => {
            let carried = b.bitcast(inst.arg(1), carrier(b.ty(inst.arg(1))));
            let bits = b.bitcast(carried, Type::int(b.ty(carried).bits()));
            let bits = b.resize(bits, Type::int(memory.bits()), false);
            for (offset, memory) in parts(memory, align) {
                let address = b.field(inst.arg(0), offset);
                let part = b.binary_with(BinaryOp::LShr, bits, 8 * offset);
                let part = b.resize(part, memory, false);
                b.perform(Op::Store { memory, align, ordering }, &[address, part]);
            }
            None
        }
        _ => unreachable!("only loads and stores are misaligned"),
    }
}
