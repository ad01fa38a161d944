//! `simplify-flow`: decides the branches on constants, and leaves no unreachable block and no
//! parameter on a block with a single predecessor.
//!
//! ```text
//! a: branch 1 -> b(%x), c          a: jump -> b
//! b(%y): return %y           =>    b: return %x
//! c: unreachable
//! ```

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{Function, Inst, Op};
use crate::ir::{BlockData, Immediate, Values};
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    for &block in &function.layout {
        decide_branch(&function.values, &mut function.blocks[block]);
    }
    let cfg = Cfg::new(function);
    function.delete_unreachable_blocks(&cfg);

    let mut replaced = false;
    for &source in cfg.order() {
        for index in 0..function.blocks[source].edges.len() {
            let edge = &mut function.blocks[source].edges[index];
            if edge.args.is_empty() || cfg.predecessors(edge.target).len() > 1 {
                continue;
            }
            let (target, args) = (edge.target, std::mem::take(&mut edge.args));
            for (param, arg) in function.blocks[target].params.drain(..).zip(args) {
                function.values.replace(param.value, function.values.resolve(arg));
            }
            replaced = true;
        }
    }
    if replaced {
        function.apply_replacements();
    }
    Ok(())
}

/// Turns the block's terminator into a jump if it can only go one way.
fn decide_branch(values: &Values, block: &mut BlockData<Op>) {
    let Some(terminator) = block.insts.last_mut() else { return };
    if !matches!(terminator.op, Op::Branch | Op::Switch) {
        return;
    }
    let taken = match (terminator.op, values.as_immediate(terminator.arg(0))) {
        (Op::Branch, Some(Immediate::Bits(truth))) => usize::from(truth == 0),
        (Op::Switch, Some(Immediate::Bits(selector))) => {
            let is_selected = |case| values.as_constant(case) == Some(selector);
            terminator.arg_values().skip(1).position(is_selected).map_or(0, |case| case + 1)
        }
        (_, Some(Immediate::Undefined)) => 0,
        _ if block.edges.iter().all(|edge| *edge == block.edges[0]) => 0,
        _ => return,
    };
    *terminator = Inst::bare(Op::Jump, terminator.from);
    block.edges.swap(0, taken);
    block.edges.truncate(1);
}
