//! `lower-calls`: puts in memory what the C ABI passes there, so that every signature is one of
//! plain scalars. That is variable arguments, copies of objects, and results that are several or
//! wide. All of a function's calls share one slot for these.
//!
//! ```text
//! call @printf(%format, ... %n)    =>    store slot, %n
//!                                        call @printf(%format, slot)
//! ```

use smallvec::SmallVec;

use super::emscripten;
use crate::generic::{Builder, CallKind, Function, Inst, Op, rewrite};
use crate::ir::{
    Align, Extension, Immediate, Operand, Parameter, Passing, Signature, SignatureId, Slot, Type,
    Value, Values,
};
use crate::pass::Context;
use crate::wasm::signature::{lowered, returns_in_memory};
use crate::{Error, Result};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let signature = lowered(cx, &function.signature);
    let own = std::mem::replace(&mut function.signature, signature);
    let mut hidden = |is_needed: bool| is_needed.then(|| function.values.fresh(Type::I32));
    let (result_address, varargs) =
        (hidden(returns_in_memory(cx, &own)), hidden(own.fixed.is_some()));
    let entry = function.entry();
    function.blocks[entry].params.splice(..0, result_address.map(Into::into));
    function.blocks[entry].params.extend(varargs.map(Operand::from));

    let needs_memory: Vec<bool> =
        function.signatures.values().map(|call| needs_memory(cx, call)).collect();
    let is_chosen = |_: &Values, inst: &Inst| match inst.op {
        Op::Call { signature, .. } => needs_memory[signature.as_u32() as usize],
        Op::Return => result_address.is_some(),
        op => op == Op::VaStart,
    };
    let mut scratch = Scratch::default();
    rewrite(cx.module, function, Type::I1, is_chosen, |b, inst| {
        match (inst.op, result_address, varargs) {
            (Op::Call { signature, kind: CallKind::MustTail }, ..) => {
                tail_call(cx, b, inst, signature, result_address, varargs)?;
            }
            (Op::Call { signature, kind }, ..) => call(cx, b, inst, signature, kind, &mut scratch)?,
            (Op::Return, Some(address), _) => {
                let last = b.function.blocks[b.block].insts.last().map(|last| last.op);
                let is_stored = matches!(last, Some(Op::Call { kind: CallKind::MustTail, .. }));
                for (value, result) in inst.arg_values().zip(&own.results).filter(|_| !is_stored) {
                    let field = b.field(address, result.offset.into());
                    b.store(field, value, Align::BYTE);
                }
                b.perform(Op::Return, &[]);
            }
            (_, _, Some(varargs)) => b.store(inst.arg(0), varargs, Align::of(Type::I32)),
            _ => return Err(Error::invalid("`vastart` in a function that is not variadic")),
        }
        Ok(None)
    })
}

fn needs_memory(cx: &Context<'_>, call: &Signature) -> bool {
    call.fixed.is_some() || returns_in_memory(cx, call) || has_copies(call)
}

fn has_copies(call: &Signature) -> bool {
    call.params.iter().any(|param| matches!(param.passing, Passing::Copied { .. }))
}

/// The slot that calls share, and how much of it the current one has taken.
#[derive(Default)]
struct Scratch {
    slot: Option<Slot>,
    used: u64,
}

impl Scratch {
    fn take(&mut self, b: &mut Builder<'_>, size: u64, align: Align) -> Result<Value> {
        let slot = *self.slot.get_or_insert_with(|| b.function.frame.add_slot(0, Align::BYTE));
        let offset = align.round_up(self.used);
        self.used = offset + size;
        let end = i32::try_from(self.used)
            .map_err(|_| Error::limit("the arguments of a call take over 2 GiB"))?;
        let data = &mut b.function.frame.slots[slot];
        (data.size, data.align) = (data.size.max(end as u32), data.align.max(align));
        Ok(b.function.values.immediate(Type::I32, Immediate::Slot { slot, offset: offset as i32 }))
    }
}

fn call(
    cx: &Context<'_>,
    b: &mut Builder<'_>,
    inst: &Inst,
    signature: SignatureId,
    kind: CallKind,
    scratch: &mut Scratch,
) -> Result<()> {
    scratch.used = 0;
    let signature = b.function.signatures[signature].clone();
    let mut args: SmallVec<[Value; 8]> = inst.arg_values().skip(1).collect();
    for (arg, param) in args.iter_mut().zip(&signature.params) {
        if let Passing::Copied { size, align } = param.passing {
            let copy = scratch.take(b, size.into(), align)?;
            let length = b.constant(Type::I32, size.into());
            b.perform(Op::copy(align), &[copy, *arg, length]);
            *arg = copy;
        }
    }
    if let Some(fixed) = signature.fixed.map(|fixed| fixed as usize) {
        let buffer = store_varargs(b, &args[fixed..], &signature.params[fixed..], scratch)?;
        args.truncate(fixed);
        args.push(buffer);
    }
    let mut result_address = None;
    if returns_in_memory(cx, &signature) {
        let ends = signature
            .results
            .iter()
            .map(|result| u64::from(result.offset) + u64::from(result.ty.bytes()));
        let size = Align::STACK.round_up(ends.max().unwrap_or(0));
        let first = usize::from(emscripten::is_invoker(b, inst));
        args.insert(first, *result_address.insert(scratch.take(b, size, Align::STACK)?));
    }

    let kind = if kind == CallKind::Tail { CallKind::Plain } else { kind };
    let returned = b.call(inst.arg(0), lowered(cx, &signature), kind, &args);
    for (index, (old, result)) in inst.result_values().zip(&signature.results).enumerate() {
        let offset = u64::from(result.offset);
        let new = match result_address {
            Some(address) => {
                let field = b.field(address, offset);
                b.load(result.ty, field, Align::STACK.at_offset(offset))
            }
            None => returned[index],
        };
        b.function.values.replace(old, new);
    }
    Ok(())
}

/// This function's frame is gone by then, so the callee gets the memory that the caller gave.
fn tail_call(
    cx: &Context<'_>,
    b: &mut Builder<'_>,
    inst: &Inst,
    signature: SignatureId,
    result_address: Option<Value>,
    varargs: Option<Value>,
) -> Result<()> {
    let signature = b.function.signatures[signature].clone();
    let own_fixed = varargs.map(|_| signature.params.len() as u32);
    if has_copies(&signature) || signature.fixed != own_fixed {
        return Err(Error::unsupported("a `musttail` call with `byval` or new variable arguments"));
    }
    let args: SmallVec<[Value; 8]> =
        result_address.into_iter().chain(inst.arg_values().skip(1)).chain(varargs).collect();
    let returned = b.call(inst.arg(0), lowered(cx, &signature), CallKind::MustTail, &args);
    inst.result_values().zip(returned).for_each(|(old, new)| b.function.values.replace(old, new));
    Ok(())
}

/// Stores each argument at its own alignment or its group's, as an `int` at least. Gives the first's
/// address.
fn store_varargs(
    b: &mut Builder<'_>,
    args: &[Value],
    params: &[Parameter],
    scratch: &mut Scratch,
) -> Result<Value> {
    if args.is_empty() {
        return Ok(b.constant(Type::I32, 0));
    }
    let widest = params.iter().fold(Align::STACK, |widest, param| match param.passing {
        Passing::Group { align, .. } => widest.max(align),
        _ => widest,
    });
    let buffer = scratch.take(b, 0, widest)?;
    for (&arg, param) in args.iter().zip(params) {
        let arg = match param.ty {
            Type::Int(bits) => {
                let bits = if bits <= 32 { 32 } else { u32::from(bits).next_multiple_of(64) };
                b.resize(arg, Type::int(bits), param.extension == Extension::Sign)
            }
            _ => arg,
        };
        let align = match param.passing {
            Passing::Group { align, .. } => align,
            _ => Align::of(b.ty(arg)),
        };
        let address = scratch.take(b, b.ty(arg).bytes().into(), align)?;
        b.store(address, arg, align);
    }
    Ok(buffer)
}
