//! `split-conditions`: branches on each side of an `and` or an `or` in turn, if one of them is a
//! test for equality. Such a test mostly goes one way, so its branch is cheaper than a chain of
//! conditional comparisons.
//!
//! It needs truth values to be `i1`s. The second comparison moves to its branch.
//!
//! ```text
//! %p = cmp eq %a, %b                 %p = cmp eq %a, %b
//! %q = cmp ult %c, %d                branch %p -> rest, no
//! %t = and %p, %q             =>   rest:
//! branch %t -> yes, no               %q = cmp ult %c, %d
//!                                    branch %q -> yes, no
//! ```

use cranelift_entity::SecondaryMap;

use crate::Result;
use crate::generic::{BinaryOp, Comparison, Function, Inst, Op};
use crate::ir::{Block, BlockData, Value, Values};
use crate::pass::{Context, Level};

/// How many instructions before a branch are searched for the parts of its condition.
const LOOKBACK: usize = 12;

/// A condition whose `second` part matters only if its `first` does not settle it.
struct Junction {
    first: Value,
    second: Value,
    /// The index of the edge that `first` alone cannot choose.
    undecided: usize,
}

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    if context.options.level == Level::Fast {
        return Ok(());
    }
    let is_joined = |&block: &Block| junction(&function.values, &function.blocks[block]).is_some();
    let Some(start) = function.layout.iter().position(is_joined) else { return Ok(()) };
    let uses = function.use_counts();
    let mut pending: Vec<_> = function.layout.drain(start..).rev().collect();
    while let Some(block) = pending.pop() {
        match split(function, block, &uses) {
            Some(rest) => pending.extend([rest, block]),
            None => function.layout.push(block),
        }
    }
    Ok(())
}

/// Gives the block that tests the second part, if `block` ends with a condition that is worth it.
fn split(function: &mut Function, block: Block, uses: &SecondaryMap<Value, u32>) -> Option<Block> {
    let rest = function.blocks.next_key();
    let data = &mut function.blocks[block];
    let Junction { first, second, undecided } = junction(&function.values, data)?;
    let branch = data.insts.pop_if(|branch| uses[branch.arg(0)] == 1)?;
    data.insts.remove(definition(data, branch.arg(0))?);
    let is_movable =
        |&index: &usize| uses[second] == 1 && matches!(data.insts[index].op, Op::Compare { .. });
    let moved = definition(data, second).filter(is_movable).map(|index| data.insts.remove(index));
    let mut insts: Vec<_> = moved.into_iter().collect();
    insts.iter_mut().for_each(|inst| inst.from = inst.from.moved());
    insts.push(Inst::consuming(Op::Branch, &[second], branch.from));
    data.insts.push(Inst::consuming(Op::Branch, &[first], branch.from));
    let edges = data.edges.clone();
    data.edges[undecided] = rest.into();
    Some(function.blocks.push(BlockData { insts, edges, ..BlockData::default() }))
}

fn junction(values: &Values, block: &BlockData<Op>) -> Option<Junction> {
    let branch = block.insts.last().filter(|last| last.op == Op::Branch)?;
    let inst = &block.insts[definition(block, branch.arg(0))?];
    let is = |index, bits| values.as_constant(inst.arg(index)) == Some(bits);
    let (first, second, undecided) = match inst.op {
        Op::Binary { op: BinaryOp::And } => (inst.arg(0), inst.arg(1), 0),
        Op::Binary { op: BinaryOp::Or } => (inst.arg(0), inst.arg(1), 1),
        Op::Select if is(2, 0) => (inst.arg(0), inst.arg(1), 0),
        Op::Select if is(1, 1) => (inst.arg(0), inst.arg(2), 1),
        _ => return None,
    };
    let is_range = |truth| {
        definition(block, truth).is_some_and(|index| match block.insts[index].op {
            Op::Compare { relation } => !matches!(relation, Comparison::Eq | Comparison::Ne),
            _ => false,
        })
    };
    (!is_range(first) || !is_range(second)).then_some(Junction { first, second, undecided })
}

/// The index of the instruction near the end of `block` that defines `value`.
fn definition(block: &BlockData<Op>, value: Value) -> Option<usize> {
    let mut near = block.insts.iter().enumerate().rev().take(LOOKBACK);
    near.find(|(_, inst)| inst.result_values().eq([value])).map(|(index, _)| index)
}
