//! `remove-unused-values`: deletes the instructions and block parameters that no effect depends on.
//!
//! A record that names a deleted value gets the expression that computes it again, at its exact
//! width. At `-Og`, the values of kept variables stay.
//!
//! ```text
//! %n = add %a, 1
//! #assign !n = %n      =>    #assign !n = %a [$0, 1:i32, add]
//! ```

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use varloc_mir::analysis::Groups;
use varloc_mir::generic::{BinaryOp, Function, Inst, Op};
use varloc_mir::ir::{Block, Description, Opcode, SideEffect, Value, Values};
use varloc_source::{Expression, Operation};

use crate::pass::Context;

/// The longest expression that is worth a debugger's time, and the most values that it may need at once.
const MAX_STEPS: usize = 16;
const MAX_OPERANDS: usize = 4;

#[derive(Clone, Copy, Default)]
enum Source {
    #[default]
    None,
    Inst(Block, u32),
    Param(Block, u32),
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    let (sources, is_live) = mark(cx, function);
    let is_dead = |value| !is_live[value] && !matches!(sources[value], Source::None);
    let mut has_dead_params = false;
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        has_dead_params |= function.blocks[block].param_values().any(is_dead);
        let mut records = std::mem::take(&mut function.blocks[block].records);
        for assignment in records.iter_mut().filter_map(|record| record.assignment_mut()) {
            let Some(description) = &mut assignment.description else { continue };
            description.operands.iter_mut().for_each(|it| *it = function.values.resolve(*it));
            if description.operands.iter().copied().any(is_dead) {
                let definition = |value| match sources[value] {
                    _ if !is_dead(value) => Ok(None),
                    Source::Inst(block, index) => {
                        Ok(Some(&function.blocks[block].insts[index as usize]))
                    }
                    _ => Err(Lost),
                };
                assignment.description = salvage(&function.values, description, &definition).ok();
            }
        }
        function.blocks[block].records = records;
    }
    function.retain_insts(|inst| is_root(inst) || inst.result_values().any(|it| is_live[it]));
    if has_dead_params {
        function.retain_params(|param| is_live[param]);
    }
}

fn is_root(inst: &Inst) -> bool {
    inst.op.side_effect() == SideEffect::Writes
}

/// Where each value is defined, and whether it is needed. The entry's parameters always are.
fn mark(
    cx: &Context<'_>,
    function: &Function,
) -> (SecondaryMap<Value, Source>, SecondaryMap<Value, bool>) {
    let mut sources = function.value_map::<Source>();
    let (mut pending, mut incoming) = (Vec::with_capacity(function.values.count()), Vec::new());
    for &id in &function.layout {
        let block = &function.blocks[id];
        for (index, param) in (0..).zip(block.param_values()).filter(|_| id != function.entry()) {
            sources[param] = Source::Param(id, index);
        }
        for (index, inst) in (0..).zip(&block.insts) {
            match is_root(inst) {
                true => pending.extend(inst.arg_values()),
                false => inst.result_values().for_each(|it| sources[it] = Source::Inst(id, index)),
            }
        }
        let passing = block.edges.iter().filter(|edge| !edge.args.is_empty());
        incoming.extend(passing.map(|edge| (edge.target, &edge.args[..])));
        if !cx.kept.is_empty() {
            let named = block.records.iter().filter(|it| cx.keeps(it)).flat_map(|it| it.operands());
            pending.extend(named.map(|&value| function.values.resolve(value)));
        }
    }
    let incoming = Groups::new(function.blocks.len(), &incoming);
    let mut is_live = function.value_map::<bool>();
    while let Some(value) = pending.pop() {
        match sources[value] {
            _ if std::mem::replace(&mut is_live[value], true) => {}
            Source::None => {}
            Source::Inst(block, index) => {
                pending.extend(function.blocks[block].insts[index as usize].arg_values());
            }
            Source::Param(block, index) => {
                pending.extend(incoming[block].iter().map(|args| args[index as usize]));
            }
        }
    }
    (sources, is_live)
}

/// A value can't be computed again.
struct Lost;

/// Gives the instruction of a value that is about to go, and None for one that stays.
type Definition<'a> = dyn Fn(Value) -> Result<Option<&'a Inst>, Lost> + 'a;

/// The same description, in terms of the values that stay.
fn salvage<'a>(
    values: &Values,
    old: &Description,
    definition: &Definition<'a>,
) -> Result<Description, Lost> {
    enum Step {
        Compute(Value),
        Apply(Operation),
    }
    let step = |operation: &Operation| match *operation {
        Operation::Operand(index) => Step::Compute(old.operands[usize::from(index)]),
        other => Step::Apply(other),
    };
    let mut pending: SmallVec<[Step; MAX_STEPS]> =
        old.expression.operations().iter().rev().map(step).collect();
    let mut steps = SmallVec::<[Operation; MAX_STEPS]>::new();
    let mut operands = SmallVec::<[Value; 2]>::new();
    while let Some(next) = pending.pop() {
        if steps.len() + pending.len() >= MAX_STEPS {
            return Err(Lost);
        }
        let value = match next {
            Step::Apply(operation) => {
                steps.push(operation);
                continue;
            }
            Step::Compute(value) => value,
        };
        let ty = values.ty(value);
        let bits =
            u8::try_from(ty.bits()).ok().filter(|&it| it <= 64 && !ty.is_vector()).ok_or(Lost)?;
        match (definition(value)?, values.as_constant(value)) {
            (Some(inst), _) => {
                pending.push(Step::Apply(operation(inst.op, bits).ok_or(Lost)?));
                pending.extend(inst.arg_values().rev().map(Step::Compute));
            }
            (None, Some(value)) if !operands.is_empty() => {
                steps.push(Operation::Constant { bits, value })
            }
            (None, _) => {
                let index = operands.iter().position(|&it| it == value).unwrap_or(operands.len());
                operands.extend((index == operands.len()).then_some(value));
                steps.push(Operation::Operand(index as u8));
            }
        }
    }
    let expression = Expression::new(&steps, old.expression.yields());
    (operands.len() <= MAX_OPERANDS).then_some(Description { expression, operands }).ok_or(Lost)
}

/// The step of an expression that does what `op` does, where its result has so many `bits`.
fn operation(op: Op, bits: u8) -> Option<Operation> {
    Some(match op {
        Op::Binary { op } => Operation::Binary(op),
        Op::Advance => Operation::Binary(BinaryOp::Add),
        Op::Compare { relation } => Operation::Compare(relation),
        Op::ZeroExtend | Op::Bitcast => Operation::ZeroExtend(bits),
        Op::SignExtend => Operation::SignExtend(bits),
        Op::Truncate => Operation::Truncate(bits),
        _ => return None,
    })
}
