//! Pads and the edges that lead to them, in any instruction set.

use super::{Fault, Spot};
use crate::analysis::Cfg;
use crate::generic;
use crate::ir::{Function, Opcode};

pub fn table<Op>(function: &Function<Op>) -> Result<(), Fault> {
    Spot::Function.check(|| {
        let is_complete = function.exceptions.as_ref().is_none_or(|table| table.is_complete());
        require!(is_complete, "a clause names a type that is not among the function's `types`");
        Ok(())
    })
}

/// Exceptions, and nothing else, lead to pads.
pub fn pads<Op: Opcode>(function: &Function<Op>) -> Result<(), Fault> {
    for &id in &function.layout {
        let block = &function.blocks[id];
        Spot::Block(id).check(|| {
            let count = block.insts.iter().filter(|inst| inst.op.is_pad()).count();
            let expected = usize::from(block.is_pad() && id != function.entry());
            require!(count == expected, "only the start of a pad can receive an exception");
            Ok(())
        })?;
        Spot::Inst(id, block.insts.len() - 1).check(|| {
            for (index, target) in block.successors().enumerate() {
                match (block.unwind_edge() == Some(index), function.blocks[target].is_pad()) {
                    (true, is_pad) => require!(is_pad, "an exception must go to a pad"),
                    (false, is_pad) => require!(!is_pad, "only an exception can go to a pad"),
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Each `invoke` returns to a block of its own, where passes can put what must follow the call.
pub fn returns(function: &generic::Function) -> Result<(), Fault> {
    let mut cfg = None;
    for &id in &function.layout {
        let block = &function.blocks[id];
        if block.unwind_edge() == Some(1) {
            let (cfg, edge) = (cfg.get_or_insert_with(|| Cfg::new(function)), &block.edges[0]);
            Spot::Inst(id, block.insts.len() - 1).check(|| {
                let is_alone = cfg.predecessors(edge.target).iter().all(|&source| source == id);
                require!(
                    is_alone && edge.args.is_empty(),
                    "an `invoke` returns to a block with no parameters and no other way in"
                );
                Ok(())
            })?;
        }
    }
    Ok(())
}
