//! `return-in-memory`: sends results through memory where the registers cannot hold them all. C
//! front ends do this themselves; others leave it to the back end.
//!
//! ```text
//! %a, … %i = call @f()    =>    call @f(result-address slot)
//!                               %a = load slot
//! ```

use smallvec::SmallVec;

use super::convention::Locations;
use crate::Result;
use crate::generic::{Builder, CallKind, Function, Inst, Op, rewrite};
use crate::ir::{Align, Architecture, Parameter, Passing, Signature, Type, Value, Values};
use crate::legalise::legal_signature;
use crate::pass::Context;

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let own_results = take_excess_results(&mut function.signature);
    let call_results: Vec<_> = function.signatures.values_mut().map(take_excess_results).collect();
    if own_results.is_none() && call_results.iter().all(Option::is_none) {
        return Ok(());
    }
    let (entry, own_address) = (function.entry(), function.values.fresh(Type::I64));
    if own_results.is_some() {
        function.blocks[entry].params.insert(0, own_address.into());
    }
    let results_of = |inst: &Inst| match inst.op {
        Op::Call { signature, .. } => call_results[signature.as_u32() as usize].as_deref(),
        Op::Return => own_results.as_deref(),
        _ => None,
    };
    let is_chosen = |_: &Values, inst: &Inst| results_of(inst).is_some();
    rewrite(context.module, function, Type::I1, is_chosen, |b, inst| {
        let results = results_of(inst).unwrap_or_default();
        match inst.op {
            Op::Call { kind: CallKind::MustTail, .. } => {
                call(b, inst, inst.op, own_address, results)
            }
            Op::Call { signature, kind } => {
                let size = results.iter().map(|result| result.offset + result.ty.bytes()).max();
                let address = b.new_slot(size.unwrap_or(0).next_multiple_of(16), Align::STACK);
                let kind = if kind == CallKind::Tail { CallKind::Plain } else { kind };
                call(b, inst, Op::Call { signature, kind }, address, results);
            }
            _ => {
                for (value, result) in inst.arg_values().zip(results) {
                    let field = b.field(own_address, result.offset.into());
                    b.store(field, value, Align::BYTE);
                }
                b.perform(Op::Return, &[]);
            }
        }
        Ok(None)
    })
}

/// Gives `signature` a result address in place of its results, if those are too many.
fn take_excess_results(signature: &mut Signature) -> Option<Vec<Parameter>> {
    if signature.results.iter().map(|result| result.ty.bits().div_ceil(64)).sum::<u32>() <= 2 {
        return None;
    }
    let legal = legal_signature(signature.clone(), Architecture::Aarch64);
    Locations::of_results(&legal.results).err()?;
    signature.params.insert(0, Parameter { passing: Passing::ResultAddress, ..Type::I64.into() });
    signature.fixed = signature.fixed.map(|fixed| fixed + 1);
    Some(std::mem::take(&mut signature.results))
}

fn call(b: &mut Builder<'_>, inst: &Inst, op: Op, address: Value, results: &[Parameter]) {
    let mut args: SmallVec<[Value; 8]> = inst.arg_values().collect();
    args.insert(1, address);
    b.perform(op, &args);
    for (old, result) in inst.result_values().zip(results) {
        let field = b.field(address, result.offset.into());
        let new = b.load(result.ty, field, Align::BYTE);
        b.function.values.replace(old, new);
    }
}
