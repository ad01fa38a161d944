//! Replaces chosen instructions with what a [`Builder`] makes of them.

use super::{Builder, Function, Inst};
use crate::Result;
use crate::ir::{Block, Module, Opcode, Type, Value, Values};

/// Calls `expand` in place of each instruction that `is_chosen`. It returns the value that
/// replaces the instruction's first result, if there is one that it has not dealt with.
pub fn rewrite(
    module: &Module,
    function: &mut Function,
    truth: Type,
    is_chosen: impl Fn(&Values, &Inst) -> bool,
    mut expand: impl FnMut(&mut Builder<'_>, &Inst) -> Result<Option<Value>>,
) -> Result<()> {
    let mut may_have_replaced = false;
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let insts = &mut function.blocks[block].insts;
        let Some(first) = insts.iter().position(|inst| is_chosen(&function.values, inst)) else {
            continue;
        };
        let rest = insts.split_off(first);
        let mut reached =
            insts.iter().rev().find_map(|inst| inst.from.position).map_or(0, u32::from);
        // Records are handed over as they are reached, so that splitting the block moves none.
        let mut records =
            std::mem::take(&mut function.blocks[block].records).into_iter().peekable();
        let mut builder = Builder { truth, ..Builder::new(module, function, block) };
        for inst in rest {
            let limit = inst.from.position.map_or(reached + 1, u32::from);
            reached = inst.from.position.map_or(reached, u32::from);
            if !is_chosen(&builder.function.values, &inst) {
                builder.push(inst);
                continue;
            }
            let earlier = std::iter::from_fn(|| records.next_if(|record| record.after < limit));
            builder.function.blocks[builder.block].records.extend(earlier);
            builder.from = inst.from;
            may_have_replaced |= !inst.results().is_empty();
            let new = expand(&mut builder, &inst).map_err(|e| e.at(inst.from.site.expand()))?;
            if let Some(new) = new {
                builder.function.values.replace(inst.result(), new);
            }
        }
        builder.function.blocks[builder.block].records.extend(records);
        builder.move_past_invoke();
    }
    if may_have_replaced {
        function.apply_replacements();
    }
    Ok(())
}

impl Builder<'_> {
    /// Takes what an expansion has put after an `invoke` to the block that the call returns to.
    fn move_past_invoke(&mut self) {
        let block = &mut self.function.blocks[self.block];
        let Some(last) = block.insts.iter().rposition(|inst| inst.op.is_terminator()) else {
            return;
        };
        let later = block.insts.split_off(last + 1);
        if !later.is_empty() {
            let next = block.edges[0].target;
            self.function.insert_moved(next, 0, later);
        }
    }

    /// A new block at the end of the layout.
    pub fn append_block(&mut self, params: &[Type]) -> Block {
        let block = self.function.new_block();
        self.function.layout.push(block);
        let params = params.iter().map(|&ty| self.function.values.fresh(ty).into()).collect();
        self.function.blocks[block].params = params;
        block
    }

    /// During a [`rewrite`], a new block for all that follows the current instruction.
    pub fn split_off(&mut self) -> Block {
        let rest = self.append_block(&[]);
        let blocks = &mut self.function.blocks;
        blocks[rest] = blocks[self.block].split_off_before(self.from.position);
        rest
    }
}
