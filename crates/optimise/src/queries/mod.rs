//! `answer-queries` and `settle-queries`: fold `__builtin_constant_p` and `__builtin_object_size`.
//!
//! Inlining may reveal an answer, as `_FORTIFY_SOURCE` expects. So `answer-queries` folds only what is
//! known. `settle-queries` runs once nothing more will be inlined, and answers "unknown" to the rest.
//!
//! ```text
//! &buffer: size=16
//! %room: i64 = objectsize &buffer+4         =>    call @__strcpy_chk, &buffer+4, %s, 12
//! call @__strcpy_chk, &buffer+4, %s, %room
//! ```

mod sizes;

use varloc_mir::generic::{Builder, Function, Inst, Op, rewrite};
use varloc_mir::ir::{Immediate, Opcode, SideEffect, Type, Value, Values};
use varloc_mir::prepare::unknown_answer;

use self::sizes::Sizes;
use crate::pass::{Context, is_optimisable};

pub fn answer(cx: &Context<'_>, function: &mut Function) {
    run(cx, function, |_, _| None);
}

pub fn settle(cx: &Context<'_>, function: &mut Function) {
    run(cx, function, |b, query| Some(unknown_answer(b, query.op, b.ty(query.result()))));
}

fn run(
    cx: &Context<'_>,
    function: &mut Function,
    otherwise: fn(&mut Builder<'_>, &Inst) -> Option<Value>,
) {
    if !function.insts().any(|inst| inst.op.is_query()) {
        return;
    }
    let sizes = Sizes::new(cx.module, function);
    // Code that is never simplified would keep the checks that an answer of "constant" is meant to remove.
    let will_fold = is_optimisable(function);
    let is_chosen = |values: &Values, inst: &Inst| inst.op.is_query() || is_foldable(values, inst);
    let outcome = rewrite(cx.module, function, Type::I1, is_chosen, |b, inst| {
        let args: Vec<_> = inst.arg_values().map(|it| b.function.values.resolve(it)).collect();
        let known = match inst.op {
            Op::IsConstant => (will_fold && is_constant(&b.function.values, args[0]))
                .then(|| b.constant(Type::I1, 1)),
            Op::ObjectSize { .. } => sizes.answer(b, inst),
            op => Some(b.fold(op, b.ty(inst.result()), &args)),
        };
        let answer = known.or_else(|| otherwise(b, inst));
        if answer.is_none() {
            b.push(inst.clone());
        }
        Ok(answer)
    });
    outcome.expect("no answer is an error");
}

/// Whether it is arithmetic on constants. Folding that shows which branches an answer decides.
fn is_foldable(values: &Values, inst: &Inst) -> bool {
    inst.op.is_lanewise()
        && inst.op.side_effect() == SideEffect::None
        && inst.arg_values().all(|arg| is_constant(values, values.resolve(arg)))
}

fn is_constant(values: &Values, value: Value) -> bool {
    matches!(values.as_immediate(value), Some(Immediate::Bits(_) | Immediate::Wide { .. }))
}
