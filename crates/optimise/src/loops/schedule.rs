//! `schedule-vectors`: in a loop's block, starts each vector operation as soon as its operands are there.
//!
//! Those operations take several cycles, and people write one chain of them after another. Side by
//! side, the chains hide each other's delays. It needs no unreachable block. Instructions only move
//! up, and lose their positions. Stores and scalar arithmetic stay.
//!
//! ```text
//! %a = load i32x4 %p                %a = load i32x4 %p
//! %x = mul %a, %a           =>    ~ %b = load i32x4 %q
//! %b = load i32x4 %q                %x = mul %a, %a
//! %y = mul %b, %b                   %y = mul %b, %b
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::generic::{Function, Inst, Op, Ordering};
use varloc_mir::intrinsics::Effect;
use varloc_mir::ir::{Block, BlockData, Opcode, SideEffect, Value};

use super::nest::Nest;
use crate::analysis::{Location, Memory, Point};
use crate::pass::Context;

/// The longest block that is scheduled. Each load in it is compared with each store.
const MAX_INSTS: usize = 256;

/// The most vectors that a new order may keep alive. Others may be alive throughout the block.
const MAX_LIVE: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It keeps its order among all that stay.
    Stays,
    /// It moves, and is a part of its users or just another name for its operand.
    Free,
    /// It moves, and its result comes a step later.
    Slow,
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    // An engine for wasm has a scheduler of its own.
    if !cx.module.target().has_registers || !function.values.has_vectors() {
        return;
    }
    let Some(nest) = Nest::new(function) else { return };
    let mut memory = Memory::new(cx.module, cx.summaries, function, &nest.cfg);
    for &block in nest.cfg.order().iter().filter(|&&block| nest.loops.depth(block) > 0) {
        let data = &function.blocks[block];
        if data.insts.len() > MAX_INSTS || data.records.iter().any(|record| cx.keeps(record)) {
            continue;
        }
        let roles: Option<Vec<_>> = data.insts.iter().map(|it| role(function, data, it)).collect();
        let Some(roles) = roles else { continue };
        let steps = steps(function, &nest, &mut memory, block, &roles);
        let mut order = Vec::from_iter(0..steps.len());
        order.sort_by_key(|&index| steps[index]);
        if !steps.is_sorted() && most_live(function, data, &order) <= MAX_LIVE {
            reorder(&mut function.blocks[block], &order);
        }
    }
}

/// None for an instruction that nothing may cross.
fn role(function: &Function, block: &BlockData<Op>, inst: &Inst) -> Option<Role> {
    let is_vector = |value| function.values.ty(value).is_vector();
    let gives_vector = inst.result_values().any(is_vector);
    let by_type = if gives_vector { Role::Slow } else { Role::Stays };
    let loads_vector_there = |load: &Inst| {
        matches!(load.op, Op::Load { .. })
            && load.arg(0) == inst.result()
            && is_vector(load.result())
    };
    match inst.op {
        Op::Advance if function.values.is_immediate(inst.arg(1)) => {
            Some(if block.insts.iter().any(loads_vector_there) { Role::Free } else { Role::Stays })
        }
        Op::Bitcast if gives_vector && is_vector(inst.arg(0)) => Some(Role::Free),
        Op::Load { ordering: Ordering::Plain, .. } => Some(by_type),
        Op::Assembly { assembly, .. } => function.assemblies[assembly].is_pure.then_some(by_type),
        Op::Store { ordering: Ordering::Plain, .. } | Op::Lifetime { .. } => Some(Role::Stays),
        Op::Intrinsic { intrinsic } => match intrinsic.effect() {
            Effect::Pure => Some(by_type),
            Effect::Reads | Effect::Writes | Effect::Hints => Some(Role::Stays),
            Effect::Other => None,
        },
        Op::Jump | Op::Branch => Some(Role::Stays),
        op => (op.side_effect() == SideEffect::None).then_some(by_type),
    }
}

/// The step at which each instruction starts. Those of one step keep their order.
fn steps(
    function: &Function,
    nest: &Nest,
    memory: &mut Memory<'_>,
    block: Block,
    roles: &[Role],
) -> Vec<u32> {
    let insts = &function.blocks[block].insts;
    let (mut ready, mut steps, mut latest) = (FxHashMap::<Value, u32>::default(), Vec::new(), 0);
    for (inst, &role) in insts.iter().zip(roles) {
        let mut step =
            inst.arg_values().filter_map(|it| ready.get(&it).copied()).max().unwrap_or(0);
        if role == Role::Stays {
            step = step.max(latest);
        } else if let Some(location) = Location::of(function, inst) {
            let writes_there = |&index: &u32| {
                let points = [index, index + 1].map(|index| Point { block, index });
                !memory.is_unchanged(&function.values, &nest.cfg, location, points)
            };
            let write = (0..steps.len() as u32).rev().find(writes_there);
            step = step.max(write.map_or(0, |index| steps[index as usize]));
        }
        ready.extend(inst.result_values().map(|it| (it, step + u32::from(role == Role::Slow))));
        latest = latest.max(step);
        steps.push(step);
    }
    steps
}

/// The most vectors that the block's own instructions and edges need at once.
fn most_live(function: &Function, block: &BlockData<Op>, order: &[usize]) -> usize {
    let is_vector = |&value: &Value| {
        function.values.ty(value).is_vector() && !function.values.is_immediate(value)
    };
    let passed = block.edges.iter().flat_map(|edge| edge.args.iter().copied());
    let (mut live, mut most) = (FxHashSet::from_iter(passed.filter(is_vector)), 0);
    for inst in order.iter().rev().map(|&index| &block.insts[index]) {
        inst.result_values().for_each(|result| _ = live.remove(&result));
        live.extend(inst.arg_values().filter(is_vector));
        most = most.max(live.len());
    }
    most
}

fn reorder(block: &mut BlockData<Op>, order: &[usize]) {
    let (mut insts, mut first_after) = (Vec::with_capacity(order.len()), usize::MAX);
    for &index in order.iter().rev() {
        let mut inst = block.insts[index].clone();
        if index > first_after {
            inst.from = inst.from.moved();
        }
        first_after = first_after.min(index);
        insts.push(inst);
    }
    insts.reverse();
    block.insts = insts;
}
