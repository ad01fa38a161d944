//! `choose-nops`: leaves a `nop` for each statement that must stop and has no other code.
//!
//! It needs the final instructions, in their final order. At `-O0` such a statement is a jump to the
//! next block. At `-Og` each `stop` starts as a `nop`, and here shares an address if it can.
//!
//! ```text
//! stop nop at 4          stop nop at 4
//! stop nop at 5    =>    stop at 5
//! call @f at 5           call @f at 5
//! ```

use varloc_source::Program;

use super::exposure::{Exposure, Stoppable, may_cover};
use crate::Result;
use crate::ir::{Function, Inst};
use crate::pass::{Context, Level, Pass};

pub const fn choose_nops<Op: Stoppable>() -> Pass<Op> {
    Pass { name: "choose-nops", run }
}

fn run<Op: Stoppable>(cx: &Context<'_>, function: &mut Function<Op>) -> Result<()> {
    match cx.options.level {
        Level::Fast => pad_jumps(function),
        Level::Optimised => {}
        Level::Debuggable => {
            for &block in &function.layout {
                share_addresses(&cx.module.source, &mut function.blocks[block].insts);
            }
        }
    }
    Ok(())
}

/// It does not look at lines, since the code must be the same without them.
fn pad_jumps<Op: Stoppable>(function: &mut Function<Op>) {
    for pair in function.layout.windows(2) {
        let block = &mut function.blocks[pair[0]];
        let jump = block.insts.len() - 1;
        let Inst { op, from, .. } = block.insts[jump];
        if op == Op::JUMP && from.position.is_some() && block.edges[0].target == pair[1] {
            block.insts.insert(jump, Inst::bare(Op::NOP, from));
        }
    }
}

fn share_addresses<Op: Stoppable>(source: &Program, insts: &mut [Inst<Op>]) {
    // The next instruction that is sure to have an address, unless a later stop needs that.
    let mut next: Option<&Inst<Op>> = None;
    for inst in insts.iter_mut().rev() {
        if inst.op.exposure() == Exposure::Stop {
            let both = inst.from.site.expand().zip(next.take());
            if both.is_some_and(|(site, next)| may_cover(source, site, next)) {
                inst.op = Op::STOP;
            }
        } else if !inst.op.may_be_empty() {
            next = Some(inst);
        }
    }
}
