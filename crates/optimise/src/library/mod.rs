//! `library-calls`: does in line the calls of the C library that need no call, and says what the
//! others may do to memory.
//!
//! It leaves alone a function that this module defines, and every call under `-fno-builtin`. A call that
//! stores becomes an instruction that stores the same, in the same place.
//!
//! ```text
//! %n = call @strlen, @"abc"
//! call @__memcpy_chk, %p, %q, 8, 16      =>    memcopy %p, %q, 8
//! return %n                                    return 3
//! ```

mod equality;
mod folds;
mod table;

use varloc_mir::generic::{CallKind, Function, Inst, Op, rewrite};
use varloc_mir::ir::{Definition, Immediate, Module, Traits, Type, Values};

use self::equality::Equalities;
use self::table::{Fold, Routine};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) {
    if function.signature.traits.contains(Traits::ASSUMES_NO_BUILTINS) {
        return;
    }
    let (mut may_fold, mut compares) = (false, false);
    for &block in &function.layout {
        for inst in &function.blocks[block].insts {
            if let Op::Call { signature, .. } = inst.op
                && let Some(routine) = callee(cx.module, &function.values, inst)
                && routine.fits(&function.signatures[signature], cx.module.pointer())
            {
                routine.describe(&mut function.signatures[signature]);
                may_fold |= routine.fold.is_some();
                compares |= routine.fold == Some(Fold::Equality)
                    && equality::length(&function.values, inst).is_some();
            }
        }
    }
    if !may_fold {
        return;
    }
    let equalities = if compares { Equalities::new(cx, function) } else { Equalities::default() };
    let mut replaced = Vec::new();
    let is_chosen = |values: &Values, inst: &Inst| {
        matches!(
            inst.op,
            Op::Call { kind: CallKind::Plain | CallKind::Tail | CallKind::NoUnwind, .. }
        ) && callee(cx.module, values, inst).is_some_and(|routine| routine.fold.is_some())
    };
    let outcome = rewrite(cx.module, function, Type::I1, is_chosen, |b, call| {
        let Op::Call { signature, .. } = call.op else { unreachable!("only calls are chosen") };
        let routine = callee(cx.module, &b.function.values, call);
        let routine = routine.filter(|it| it.fits(&b.function.signatures[signature], b.pointer()));
        let result = match routine.and_then(|routine| routine.fold) {
            Some(Fold::Equality) => equalities.fold(b, call).inspect(|&it| replaced.push(it)),
            Some(fold) => folds::apply(fold, b, call),
            None => None,
        };
        if result.is_none() {
            b.push(call.clone());
        }
        Ok(result)
    });
    outcome.expect("no fold fails");
    equality::hide(function, &replaced);
}

/// Whether this is the name of a function of the C library that the optimiser knows.
pub fn is_known_function(name: &str) -> bool {
    table::find(name).is_some()
}

/// The routine that a call names, by its name alone.
fn callee(module: &Module, values: &Values, call: &Inst) -> Option<Routine> {
    let Immediate::Symbol { symbol, offset: 0 } = values.as_immediate(call.arg(0))? else {
        return None;
    };
    let symbol = &module.symbols[symbol];
    match &symbol.definition {
        Definition::Function(function) if !function.is_defined => table::find(&symbol.name),
        _ => None,
    }
}
