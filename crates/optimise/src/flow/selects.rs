//! `form-selects`: computes both sides of a small branch, and chooses between their results.
//! `remove-empty-branches` does the same where there is nothing to compute or choose.
//!
//! They need no unreachable block. The statements of the two sides are no longer stops. What those
//! assign is unavailable, unless the block where they meet says what it is. At `-Og`, a side with a
//! kept record stays.
//!
//! ```text
//! branch %c -> more, done(%a)           %b = add %a, 1
//! more: %b = add %a, 1            =>    %x = select %c, %b, %a
//!       jump -> done(%b)                jump -> done(%x)
//! ```

use smallvec::{SmallVec, smallvec};
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{FloatBinaryOp, FloatUnaryOp, Function, Inst, Op};
use varloc_mir::ir::{
    Assignment, Block, Edge, Immediate, Opcode, Record, RecordKind, SideEffect, Type,
};

use crate::analysis::cost;
use crate::pass::Context;

/// The most that the two sides and the selects may cost together.
const MAX_COST: u32 = 4;

pub fn form(cx: &Context<'_>, function: &mut Function) {
    run(cx, function, MAX_COST);
}

pub fn remove_empty(cx: &Context<'_>, function: &mut Function) {
    run(cx, function, 0);
}

fn run(cx: &Context<'_>, function: &mut Function, limit: u32) {
    let cfg = Cfg::new(function);
    let mut has_changed = false;
    // Inner branches come first, so that an outer one finds them straight.
    for &block in cfg.order().iter().rev() {
        if function.blocks[block].insts.last().is_some_and(|last| last.op == Op::Branch) {
            has_changed |= straighten(cx, function, &cfg, block, limit);
        }
    }
    if has_changed {
        let Function { layout, blocks, .. } = function;
        layout.retain(|&block| !blocks[block].insts.is_empty());
    }
}

/// One way out of a branch.
struct Side {
    /// The block on the way that has no other use.
    own: Option<Block>,
    onward: Edge,
}

/// Says whether it could.
fn straighten(
    cx: &Context<'_>,
    function: &mut Function,
    cfg: &Cfg,
    block: Block,
    limit: u32,
) -> bool {
    let side = |edge: &Edge| {
        let data = &function.blocks[edge.target];
        let is_own = cfg.predecessors(edge.target).len() == 1
            && data.params.is_empty()
            && data.insts.len() <= 2 * MAX_COST as usize
            && data.insts.split_last().is_some_and(|(last, code)| {
                last.op == Op::Jump && code.iter().all(|inst| is_cheap(function, inst))
            })
            && !data.records.iter().any(|record| cx.keeps(record));
        let onward = if is_own { &data.edges[0] } else { edge };
        Side { own: is_own.then_some(edge.target), onward: onward.clone() }
    };
    let [yes, no] = [0, 1].map(|index| side(&function.blocks[block].edges[index]));
    if yes.onward.target != no.onward.target {
        return false;
    }
    let own: SmallVec<[Block; 2]> = yes.own.into_iter().chain(no.own).collect();
    let pairs: SmallVec<[_; 4]> = yes.onward.args.iter().copied().zip(no.onward.args).collect();
    let values = &function.values;
    let differing = pairs.iter().filter(|&&(a, b)| !values.are_equal(a, b));
    let choices = differing.map(|&(a, b)| match values.ty(a) {
        // A slot's address in a `select` would keep the slot in memory.
        _ if [a, b]
            .iter()
            .any(|&it| matches!(values.as_immediate(it), Some(Immediate::Slot { .. }))) =>
        {
            limit + 1
        }
        Type::Int(..=64) | Type::F32 | Type::F64 => 1,
        _ => limit + 1,
    });
    let code = own.iter().flat_map(|&side| &function.blocks[side].insts);
    if choices.chain(code.map(|inst| cost(function, inst))).sum::<u32>() > limit {
        return false;
    }

    let branch = function.blocks[block].insts.pop().expect("it ends in a branch");
    let last_record = function.blocks[block].records.last().map_or(0, |record| record.after);
    let after = branch.from.position.map_or(last_record, |it| last_record.max(it.get() - 1));
    for side in own {
        let mut side = std::mem::take(&mut function.blocks[side]);
        side.insts.pop();
        function.insert_moved(block, function.blocks[block].insts.len(), side.insts);
        let lost = side.records.iter().filter_map(Record::assignment).map(|assignment| {
            Record::new(after, RecordKind::Assign(Assignment { description: None, ..*assignment }))
        });
        function.blocks[block].records.extend(lost);
    }
    let choose = |(a, b)| {
        if function.values.are_equal(a, b) {
            return a;
        }
        let chosen = function.values.fresh(function.values.ty(a));
        let select = Inst::new(Op::Select, &[chosen], &[branch.arg(0), a, b], branch.from);
        function.blocks[block].insts.push(select);
        chosen
    };
    let edge = Edge { target: yes.onward.target, args: pairs.into_iter().map(choose).collect() };
    function.blocks[block].insts.push(Inst::bare(Op::Jump, branch.from));
    function.blocks[block].edges = smallvec![edge];
    true
}

/// Whether the instruction may run where the source would not, and does so in a cycle or two.
fn is_cheap(function: &Function, inst: &Inst) -> bool {
    let is_slow = matches!(
        inst.op,
        Op::FloatBinary { op: FloatBinaryOp::Div }
            | Op::FloatUnary { op: FloatUnaryOp::Sqrt }
            | Op::ThreadLocalAddress { .. }
            | Op::Payload { .. }
    );
    let is_scalar =
        |value| matches!(function.values.ty(value), Type::Int(..=64) | Type::F32 | Type::F64);
    inst.op.side_effect() == SideEffect::None
        && !is_slow
        && inst.operands().iter().all(|operand| is_scalar(operand.value))
}
