//! `explicit-locals`, LLVM's `ExplicitLocals`: adds a `local.get` for each argument in a local, and a
//! `local.set` or a `drop` for each result that does not stay on the stack. It numbers every slot
//! afresh, so the slots that variables are said to be in are those of the final code.
//!
//! ```text
//!                                           %p@stack0 = local.get %p@local0
//! %one@stack1 = const 1                     %one@stack1 = const 1
//! %q@local2 = add %p@local0, %one@stack1    %q@stack0 = add %p@stack0, %one@stack1
//!                                           %q@local2 = local.set %q@stack0
//! ```
//!
//! It walks backwards with the arguments that are still to be pushed. One in a local is fetched as
//! soon as all above it have been dealt with, which is before the code that computes those.

use super::{count_on_stack, is_on_stack};
use crate::Result;
use crate::ir::{Operand, Place, Provenance};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let (mut pending, mut reversed) = (Vec::new(), Vec::new());
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        for inst in insts.drain(..).rev() {
            make_explicit(inst, &mut pending, &mut reversed);
        }
        insts.extend(reversed.drain(..).rev());
    }
    Ok(())
}

fn make_explicit(mut inst: Inst, pending: &mut Vec<Operand>, reversed: &mut Vec<Inst>) {
    let stacked = count_on_stack(inst.results());
    pending.truncate(pending.len().saturating_sub(stacked));
    let (depth, from) = (pending.len() as u32, inst.from);
    let popped = if inst.op.reads_locals() { 0 } else { inst.args().len() };
    pending.extend(&inst.args()[..popped]);

    let pushed = if inst.op == Op::Tee { stacked } else { inst.results().len() };
    for (index, slot) in (0..pushed).zip(depth..) {
        // What a copy leaves on the stack is its argument.
        let value = if inst.op == Op::Copy { inst.arg(index) } else { inst.results()[index].value };
        let (result, on_stack) =
            (&mut inst.results_mut()[index], Operand::at(value, Place::Stack(slot)));
        match result.place {
            Some(Place::Stack(_)) => {}
            Some(_) => reversed.push(Inst::new(Op::LocalSet, &[*result], &[on_stack], from)),
            None => reversed.push(Inst::consuming(Op::Drop, &[on_stack], from)),
        }
        *result = on_stack;
    }
    for (slot, arg) in (depth..).zip(&mut inst.args_mut()[..popped]) {
        arg.place = Some(Place::Stack(slot));
    }
    // Fetching a copy's arguments and setting its results is all there is to it.
    if inst.op != Op::Copy {
        reversed.push(inst);
    }
    while let Some(arg) = pending.pop_if(|arg| !is_on_stack(arg)) {
        let on_stack = Operand::at(arg.value, Place::Stack(pending.len() as u32));
        reversed.push(Inst::new(Op::LocalGet, &[on_stack], &[arg], Provenance::default()));
    }
}
