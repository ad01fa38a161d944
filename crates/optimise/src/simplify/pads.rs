//! The rule for an `invoke` whose pad has nothing left to do: it becomes a plain call.

use varloc_mir::generic::{Inst, Op};
use varloc_mir::ir::{Clause, Opcode, SideEffect};

use super::graph::Graph;
use crate::analysis::direct_callee;

/// How many blocks and instructions are followed from a pad.
const MAX_BLOCKS: usize = 8;
const MAX_INSTS: usize = 32;

impl Graph<'_> {
    /// Whether the pad of the present block only passes its exception on to the caller.
    pub(super) fn has_idle_pad(&self) -> bool {
        let function = &*self.function;
        let resume = self.cx.module.symbols.find("_Unwind_Resume");
        let is_idle = |inst: &Inst| match inst.op {
            Op::LandingPad { action } => function.exceptions.as_ref().is_some_and(|table| {
                table.actions[action as usize].iter().all(|clause| *clause == Clause::Cleanup)
            }),
            Op::Catch | Op::Lifetime { .. } | Op::Jump => true,
            op => op.side_effect() < SideEffect::Writes,
        };
        let mut block = &function.blocks[function.blocks[self.point.block].edges[1].target];
        // A pad inside a cleanup may go on to resume the exception that the cleanup is for.
        let mut held: Vec<_> =
            block.insts.first().into_iter().flat_map(|it| it.result_values().take(1)).collect();
        for _ in 0..MAX_BLOCKS {
            if block.records.iter().any(|record| record.site().is_some() && self.cx.keeps(record)) {
                return false;
            }
            let holds = |value| held.contains(&function.values.resolve(value));
            match block.insts.iter().take(MAX_INSTS).find(|inst| !is_idle(inst)) {
                Some(inst) if inst.op == Op::Rethrow => {
                    return block.edges.is_empty() && holds(inst.arg(0));
                }
                Some(inst) => {
                    let is_resume = resume.is_some() && direct_callee(function, inst) == resume;
                    return is_resume
                        && !inst.op.is_terminator()
                        && inst.arg_values().skip(1).all(holds);
                }
                None if block.insts.is_empty() || block.insts.len() > MAX_INSTS => return false,
                None => {}
            }
            let (edge, next) = (&block.edges[0], &function.blocks[block.edges[0].target]);
            let passed = next.param_values().zip(&edge.args).filter(|&(_, &arg)| holds(arg));
            let passed: Vec<_> = passed.map(|(param, _)| param).collect();
            held.extend(passed);
            block = next;
        }
        false
    }
}
