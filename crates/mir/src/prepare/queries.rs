//! `drop-queries`: answers "unknown" to each question that no optimiser has answered.
//!
//! It needs nothing, and leaves no `isconstant` or `objectsize`.
//!
//! ```text
//! %known: i1 = isconstant %n
//! %room: i64 = objectsize %p       =>    call @check(0, -1)
//! call @check(%known, %room)
//! ```

use crate::Result;
use crate::generic::{Builder, Function, Inst, Op, rewrite};
use crate::ir::{Type, Value};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let is_query = |_: &_, inst: &Inst| inst.op.is_query();
    rewrite(cx.module, function, Type::I1, is_query, |b, inst| {
        Ok(Some(unknown_answer(b, inst.op, b.ty(inst.result()))))
    })
}

/// What a query with a result of type `ty` gives if nothing is known of its argument.
pub fn unknown_answer(b: &mut Builder<'_>, query: Op, ty: Type) -> Value {
    match query {
        Op::ObjectSize { minimum: false, .. } => b.all_ones(ty),
        _ => b.constant(ty, 0),
    }
}
