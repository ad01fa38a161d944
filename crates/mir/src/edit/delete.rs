//! Deleting instructions, parameters and blocks.

use std::ops::Range;

use crate::analysis::Cfg;
use crate::ir::{BlockData, Function, Inst, Position, Value};

impl<Op> BlockData<Op> {
    /// Drops the statements between the two instructions at the ends of each of `spans`, now that
    /// both take effect at once. The spans are in order.
    pub fn forget_statements(&mut self, spans: &[Range<Position>]) {
        if spans.is_empty() {
            return;
        }
        self.records.retain(|record| {
            let span = spans.get(spans.partition_point(|span| span.end.get() <= record.after));
            record.site().is_none() || span.is_none_or(|span| record.after < span.start.get())
        });
    }

    /// Drops what came after the block's last instruction, now that this leaves the function.
    pub fn end_early(&mut self) {
        self.edges.clear();
        if let Some(last) = self.insts.last().and_then(|inst| inst.from.position) {
            self.records.retain(|record| record.after < last.get());
        }
    }
}

impl<Op> Function<Op> {
    /// Removes the other instructions. Each record stays between the neighbours that are left.
    pub fn retain_insts(&mut self, mut stays: impl FnMut(&Inst<Op>) -> bool) {
        self.layout.iter().for_each(|&block| self.blocks[block].insts.retain(&mut stays));
    }

    /// Removes the other block parameters, and the arguments for them. The entry's all stay.
    pub fn retain_params(&mut self, stays: impl Fn(Value) -> bool) {
        for &block in &self.layout {
            for index in 0..self.blocks[block].edges.len() {
                let edge = &mut self.blocks[block].edges[index];
                if !edge.args.is_empty() {
                    let (target, mut args) = (edge.target, std::mem::take(&mut edge.args));
                    let mut params = self.blocks[target].param_values();
                    args.retain(|_| params.next().is_some_and(&stays));
                    drop(params);
                    self.blocks[block].edges[index].args = args;
                }
            }
        }
        for &block in &self.layout[1..] {
            self.blocks[block].params.retain(|param| stays(param.value));
        }
    }

    /// Removes the blocks that the entry does not reach. Their records never take effect.
    pub fn delete_unreachable_blocks(&mut self, cfg: &Cfg) {
        self.layout.retain(|&block| cfg.is_reachable(block));
    }
}
