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
//! To find the fetches it walks backwards, with the arguments that are still to be pushed. One in a
//! local is fetched as soon as all above it have been dealt with, which is before the code that
//! computes those.

use super::{count_on_stack, is_on_stack};
use crate::Result;
use crate::ir::{Operand, Place, Provenance};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

#[derive(Default)]
struct Rewriter {
    pending: Vec<Operand>,
    /// The arguments to fetch, last first, each with the index of the instruction that it precedes.
    fetches: Vec<(usize, Operand)>,
}

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut rewriter = Rewriter::default();
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        if insts.iter().any(|inst| !inst.operands().is_empty()) {
            let added = rewriter.plan(insts);
            let old = std::mem::replace(insts, Vec::with_capacity(insts.len() + added));
            rewriter.rewrite(old, insts);
        }
    }
    Ok(())
}

impl Rewriter {
    /// Finds the block's fetches, and gives how many instructions it may gain.
    fn plan(&mut self, insts: &[Inst]) -> usize {
        let mut unstacked = 0;
        for (index, inst) in insts.iter().enumerate().rev() {
            let stacked = count_on_stack(inst.results());
            unstacked += inst.results().len() - stacked;
            self.pending.truncate(self.pending.len().saturating_sub(stacked));
            if !inst.op.reads_locals() {
                inst.args().iter().for_each(|&arg| self.pending.push(arg));
            }
            while let Some(arg) = self.pending.pop_if(|arg| !is_on_stack(arg)) {
                self.fetches.push((index, arg));
            }
        }
        self.fetches.len() + unstacked
    }

    fn rewrite(&mut self, old: Vec<Inst>, insts: &mut Vec<Inst>) {
        let mut depth = 0;
        for (index, mut inst) in old.into_iter().enumerate() {
            while let Some((_, arg)) = self.fetches.pop_if(|&mut (at, _)| at == index) {
                let on_stack = Operand::at(arg.value, Place::Stack(depth));
                insts.push(Inst::new(Op::LocalGet, &[on_stack], &[arg], Provenance::default()));
                depth += 1;
            }
            if !inst.op.reads_locals() {
                for arg in inst.args_mut().iter_mut().rev() {
                    depth -= 1;
                    arg.place = Some(Place::Stack(depth));
                }
            }
            depth = push_results(inst, depth, insts);
        }
    }
}

/// Appends `inst`, and then what takes its results to their places. Gives the depth after that.
fn push_results(mut inst: Inst, depth: u32, insts: &mut Vec<Inst>) -> u32 {
    let (from, stacked) = (inst.from, count_on_stack(inst.results()));
    for (slot, result) in (depth..).zip(&mut inst.results_mut()[..stacked]) {
        result.place = Some(Place::Stack(slot));
    }
    let store = |result: Operand, on_stack: Operand| match result.place {
        Some(_) => Inst::new(Op::LocalSet, &[result], &[on_stack], from),
        None => Inst::consuming(Op::Drop, &[on_stack], from),
    };
    match inst.op {
        // Fetching a copy's arguments and setting its results is all there is to it.
        Op::Copy => {
            let pairs = inst.results().iter().zip(inst.args()).rev();
            insts.extend(pairs.map(|(&result, &arg)| store(result, arg)));
        }
        Op::Tee => insts.push(inst),
        _ => {
            let (at, count) = (insts.len(), inst.results().len());
            insts.push(inst);
            for index in (stacked..count).rev() {
                let result = &mut insts[at].results_mut()[index];
                let on_stack = Operand::at(result.value, Place::Stack(depth + index as u32));
                let store = store(std::mem::replace(result, on_stack), on_stack);
                insts.push(store);
            }
        }
    }
    depth + stacked as u32
}
