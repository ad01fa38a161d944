//! `freeze`, whose result must be the same at every use.
//!
//! In MIR only `undef` may differ between uses, and passes may hand it on to whatever is computed
//! from it. So `freeze` makes no code, and each `undef` that could reach one becomes zero.

use cranelift_entity::{EntitySet, SecondaryMap};
use varloc_mir::generic::{Function, Lanes};
use varloc_mir::ir::{Block, Opcode, SideEffect, Value, Values};

use super::{Lowering, Typed};
use crate::error::Result;
use crate::model::Operand;

impl Lowering<'_, '_> {
    pub(super) fn freeze(&mut self, operand: &Operand) -> Result<Typed> {
        let mut value = self.operand(operand)?;
        value.members.iter_mut().for_each(|scalar| settle(&mut self.b.function.values, scalar));
        self.frozen.extend_from_slice(&value.members);
        Ok(value)
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Default)]
enum Source {
    /// Memory, a call or the caller.
    #[default]
    Outside,
    Inst(Block, usize),
    Param(Block, usize),
}

/// Replaces each `undef` that one of the `frozen` values is computed from.
pub fn settle_sources(function: &mut Function, frozen: &[Value]) {
    let values = &function.values;
    if frozen.is_empty() || !values.iter().any(|value| is_undefined(values, value)) {
        return;
    }
    let mut sources = SecondaryMap::<Value, Source>::new();
    let mut incoming = SecondaryMap::<Block, Vec<(Block, usize)>>::new();
    for &id in &function.layout {
        let block = &function.blocks[id];
        for (index, param) in block.param_values().enumerate() {
            sources[param] = Source::Param(id, index);
        }
        for (index, inst) in block.insts.iter().enumerate() {
            if inst.op.side_effect() <= SideEffect::MayTrap {
                inst.result_values().for_each(|result| sources[result] = Source::Inst(id, index));
            }
        }
        for (index, target) in block.successors().enumerate() {
            incoming[target].push((id, index));
        }
    }
    let Function { blocks, values, .. } = function;
    let mut pending: Vec<_> = frozen.iter().map(|&value| values.resolve(value)).collect();
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        let mut visit = |operand: &mut Value| {
            settle(values, operand);
            pending.push(*operand);
        };
        match sources[value] {
            _ if !seen.insert(value) => {}
            Source::Outside => {}
            Source::Inst(block, index) => {
                let args = blocks[block].insts[index].args_mut();
                args.iter_mut().for_each(|arg| visit(&mut arg.value));
            }
            Source::Param(block, index) => {
                for &(source, edge) in &incoming[block] {
                    visit(&mut blocks[source].edges[edge].args[index]);
                }
            }
        }
    }
}

/// Makes zero of each of the `frozen` values that was used before it turned out to be `undef`.
pub fn settle_stand_ins(values: &mut Values, frozen: &[Value]) {
    for &value in frozen {
        if let Some(settled) = settled(values, values.resolve(value)) {
            values.replace(value, settled);
        }
    }
}

fn settle(values: &mut Values, value: &mut Value) {
    *value = settled(values, *value).unwrap_or(*value);
}

/// `value` with zero in place of `undef`, if it is that or has such lanes.
fn settled(values: &mut Values, value: Value) -> Option<Value> {
    if is_undefined(values, value) {
        return Some(values.constant(values.ty(value), 0));
    }
    let lanes = values.lanes(value)?;
    let mut lanes: Lanes =
        lanes.iter().any(|&it| is_undefined(values, it)).then(|| lanes.into())?;
    lanes.iter_mut().for_each(|lane| settle(values, lane));
    Some(values.vector(&lanes))
}

fn is_undefined(values: &Values, value: Value) -> bool {
    values.is_undefined(value)
}
