//! `remove-dead-code`: deletes the instructions and block parameters that nothing with a side
//! effect depends on. Records keep nothing alive; `derive` has noted how to recompute what it can.

use cranelift_entity::SecondaryMap;

use crate::Result;
use crate::ir::{Function, Inst, Opcode, SideEffect, Value};
use crate::pass::Context;

pub fn run<Op: Opcode>(_: &Context<'_>, function: &mut Function<Op>) -> Result<()> {
    let is_live = live_values(function);
    function.retain_insts(|inst| inst.result_values().any(|it| is_live[it]) || is_root(inst));
    let has_dead_params = |&block| function.blocks[block].param_values().any(|it| !is_live[it]);
    if function.layout.iter().any(has_dead_params) {
        function.retain_params(|param| is_live[param]);
    }
    Ok(())
}

fn is_root(inst: &Inst<impl Opcode>) -> bool {
    inst.op.side_effect() == SideEffect::Writes
}

/// Walks backwards, so that most values are known to be live by the time that their definitions are
/// met. What the others would need is noted, in case a use turns up later.
fn live_values(function: &Function<impl Opcode>) -> SecondaryMap<Value, bool> {
    let mut marks = Marks { is_live: function.value_map(), undecided: Vec::new() };
    for block in function.layout.iter().rev().map(|&block| &function.blocks[block]) {
        for edge in block.edges.iter().filter(|edge| !edge.args.is_empty()) {
            let passed = function.blocks[edge.target].param_values().zip(&edge.args);
            passed.for_each(|(param, &arg)| marks.depend(param, arg));
        }
        for inst in block.insts.iter().rev() {
            if is_root(inst) {
                inst.arg_values().for_each(|arg| marks.is_live[arg] = true);
                continue;
            }
            for result in inst.result_values() {
                inst.arg_values().for_each(|arg| marks.depend(result, arg));
            }
        }
    }
    marks.finish()
}

struct Marks {
    is_live: SecondaryMap<Value, bool>,
    /// Values that were not known to be live, each with one that it needs.
    undecided: Vec<(Value, Value)>,
}

impl Marks {
    #[inline]
    fn depend(&mut self, user: Value, needed: Value) {
        match self.is_live[user] {
            true => self.is_live[needed] = true,
            false => self.undecided.push((user, needed)),
        }
    }

    fn finish(self) -> SecondaryMap<Value, bool> {
        let Marks { mut is_live, mut undecided } = self;
        undecided.sort_unstable_by_key(|&(user, _)| user);
        let users = undecided.chunk_by(|a, b| a.0 == b.0).map(|needs| needs[0].0);
        let mut pending: Vec<Value> = users.filter(|&user| is_live[user]).collect();
        while let Some(value) = pending.pop() {
            let first = undecided.partition_point(|&(user, _)| user < value);
            for &(_, needed) in undecided[first..].iter().take_while(|&&(user, _)| user == value) {
                if !std::mem::replace(&mut is_live[needed], true) {
                    pending.push(needed);
                }
            }
        }
        is_live
    }
}
