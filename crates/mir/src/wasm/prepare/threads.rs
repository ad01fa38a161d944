//! `lower-threads`: without the feature `atomics` there is one thread. So an atomic access is a
//! volatile one, and a thread-local variable is a global.
//!
//! ```text
//! %old = atomic add %p, %n    =>    %old = load %p
//!                                   store %p, (add %old, %n)
//! ```

use crate::Result;
use crate::generic::{
    AtomicOp, BinaryOp, Builder, Comparison, Function, Inst, Op, Ordering, rewrite,
};
use crate::ir::{Align, Attribute, Extension, Type, Value, Values};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if cx.module.has_threads() {
        return Ok(());
    }
    if function.insts().any(|inst| assumes_threads(&function.values, inst)) {
        function.add_attribute(Attribute::HasAtomics);
    }
    rewrite(cx.module, function, Type::I1, assumes_threads, |b, inst| Ok(lower(b, inst)))
}

fn assumes_threads(_: &Values, inst: &Inst) -> bool {
    match inst.op {
        Op::Load { ordering, .. } | Op::Store { ordering, .. } => ordering.is_atomic(),
        Op::AtomicUpdate { .. }
        | Op::CompareExchange { .. }
        | Op::Fence { .. }
        | Op::ThreadLocalAddress { .. } => true,
        _ => false,
    }
}

fn lower(b: &mut Builder<'_>, inst: &Inst) -> Option<Value> {
    let mut op = inst.op;
    match &mut op {
        Op::Load { ordering, .. } | Op::Store { ordering, .. } => {
            *ordering = Ordering::Volatile;
            b.push(inst.clone().with_op(op));
            None
        }
        &mut Op::AtomicUpdate { op, memory, .. } => Some(update(b, inst, memory, |b, old| {
            let op = match op {
                AtomicOp::Exchange => return inst.arg(1),
                AtomicOp::Add => BinaryOp::Add,
                AtomicOp::Sub => BinaryOp::Sub,
                AtomicOp::And => BinaryOp::And,
                AtomicOp::Or => BinaryOp::Or,
                AtomicOp::Xor => BinaryOp::Xor,
            };
            b.binary(op, old, inst.arg(1))
        })),
        &mut Op::CompareExchange { memory, .. } => Some(update(b, inst, memory, |b, old| {
            let is_expected = b.compare(Comparison::Eq, old, inst.arg(1));
            b.select(is_expected, inst.arg(2), old)
        })),
        &mut Op::ThreadLocalAddress { symbol } => Some(b.symbol_address(symbol)),
        _ => None,
    }
}

/// Loads, changes and stores, and gives the old value.
fn update(
    b: &mut Builder<'_>,
    inst: &Inst,
    memory: Type,
    change: impl FnOnce(&mut Builder<'_>, Value) -> Value,
) -> Value {
    let (ty, align, ordering) = (b.ty(inst.result()), Align::of(memory), Ordering::Volatile);
    let extension = if ty == memory { Extension::None } else { Extension::Zero };
    let old = b.emit(Op::Load { memory, extension, align, ordering }, ty, &[inst.arg(0)]);
    let new = change(b, old);
    b.perform(Op::Store { memory, align, ordering }, &[inst.arg(0), new]);
    old
}
