//! `lower-setjmp`: catches the wasm exception that `longjmp` throws.
//! Afterwards every way back to a `setjmp` is an edge.
//!
//! ```text
//!                                   call @__wasm_setjmp %buffer, 1, slot
//! %r = call @setjmp %buffer         jump -> again(0)
//! call @f                     =>  again(%r):
//!                                   invoke @f -> next, pad
//!                                 pad:
//!                                   %e = catch
//!                                   if it is a jump to this activation: jump -> again(its value)
//!                                   rethrow %e
//! ```
//!
//! The function's own pads start with that test too. So a jump destroys none of the objects that were
//! alive at the `setjmp`.

use super::jumps::{self, Jumps};
use crate::generic::{Builder, CallKind, Comparison, Function, LONGJMP_TAG, Op};
use crate::ir::{Align, Definition, Module, Setjmp, Symbol, SymbolData, Type};
use crate::pass::Context;
use crate::{Error, Result};

pub fn declare(module: &mut Module) {
    if module.directives.setjmp == Setjmp::Exceptions && jumps::declare(module) {
        let (name, definition) = (LONGJMP_TAG.into(), Definition::Tag);
        module.symbols.declare(SymbolData { name, definition, ..SymbolData::default() });
    }
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if cx.module.directives.setjmp != Setjmp::Exceptions {
        return Ok(());
    }
    // A function that never throws may still jump, and that must not enter another call's pad.
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Call { kind: kind @ CallKind::NoUnwind, .. } = &mut inst.op {
            *kind = CallKind::Plain;
        }
    }
    let Some(mut jumps) = Jumps::new(cx.module, function)? else { return Ok(()) };
    let symbols = &cx.module.symbols;
    let tag = symbols.find(LONGJMP_TAG).filter(|&tag| symbols[tag].definition == Definition::Tag);
    let tag = tag.ok_or_else(|| Error::invalid(format!("`{LONGJMP_TAG}` must be a tag")))?;

    let mut b = Builder::new(cx.module, function, function.entry());
    b.block = b.append_block(&[]);
    let exception = b.emit(Op::Catch, Type::Exception, &[]);
    b.terminate(Op::Rethrow, &[exception], []);
    let outward = b.block;
    jumps.guard_calls(cx.module, function, outward)?;

    for pad in function.layout.clone() {
        if jumps.can_reach(pad) && function.blocks[pad].insts[0].op == Op::Catch {
            look_for_jump(&mut Builder::new(cx.module, function, pad), &jumps, tag);
        }
    }
    jumps.finish(function);
    Ok(())
}

/// Starts the builder's pad with the test. The exception points to the buffer's address and the value.
fn look_for_jump(b: &mut Builder<'_>, jumps: &Jumps, tag: Symbol) {
    let rest = b.function.split_block(b.block, 1);
    let insts = &mut b.function.blocks[b.block].insts;
    insts.truncate(1);
    let exception = insts[0].result();
    let payload = b.emit(Op::Payload { tag }, Type::I32, &[exception]);
    let (is_jump, test) = (b.compare_with(Comparison::Ne, payload, 0), b.append_block(&[]));
    b.terminate(Op::Branch, &[is_jump], [test.into(), rest.into()]);
    b.block = test;
    let [buffer, value] = [0, 4].map(|offset| {
        let field = b.field(payload, offset);
        b.load(Type::I32, field, Align::of(Type::I32))
    });
    jumps.resume(b, buffer, value, rest);
}
