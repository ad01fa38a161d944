//! `remove-dead-code`: deletes the instructions and block parameters that nothing with a side
//! effect depends on. Records keep nothing alive; `derive` has noted how to recompute what it can.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::Result;
use crate::ir::{Block, Function, Inst, Opcode, SideEffect, Value};
use crate::pass::Context;

/// The instruction or the parameter at an index of a block.
#[derive(Clone, Copy, Default)]
struct Definition {
    block: PackedOption<Block>,
    index: u32,
    is_param: bool,
}

pub fn run<Op: Opcode>(_: &Context<'_>, function: &mut Function<Op>) -> Result<()> {
    let is_live = live_values(function);
    function.retain_params(|param| is_live[param]);
    for &block in &function.layout {
        let is_used = |inst: &Inst<Op>| inst.result_values().any(|result| is_live[result]);
        function.blocks[block].insts.retain(|inst| is_root(inst) || is_used(inst));
    }
    Ok(())
}

fn is_root(inst: &Inst<impl Opcode>) -> bool {
    inst.op.side_effect() == SideEffect::Writes
}

fn live_values(function: &Function<impl Opcode>) -> SecondaryMap<Value, bool> {
    let mut definitions = SecondaryMap::with_capacity(function.values.count());
    let mut incoming = SecondaryMap::<Block, Vec<&[Value]>>::new();
    let mut pending = Vec::new();
    for &id in &function.layout {
        let block = &function.blocks[id];
        let at = |index, is_param| Definition { block: id.into(), index: index as u32, is_param };
        for (index, param) in block.param_values().enumerate() {
            definitions[param] = at(index, true);
        }
        for (index, inst) in block.insts.iter().enumerate() {
            match is_root(inst) {
                true => pending.extend(inst.arg_values()),
                false => {
                    inst.result_values().for_each(|value| definitions[value] = at(index, false))
                }
            }
        }
        for edge in block.edges.iter().filter(|edge| !edge.args.is_empty()) {
            incoming[edge.target].push(&edge.args);
        }
    }

    let mut is_live = SecondaryMap::with_capacity(function.values.count());
    while let Some(value) = pending.pop() {
        let Definition { block, index, is_param } = definitions[value];
        match (std::mem::replace(&mut is_live[value], true), block.expand()) {
            (true, _) | (_, None) => {}
            (_, Some(block)) if is_param => {
                pending.extend(incoming[block].iter().map(|args| args[index as usize]));
            }
            (_, Some(block)) => {
                pending.extend(function.blocks[block].insts[index as usize].arg_values())
            }
        }
    }
    is_live
}
