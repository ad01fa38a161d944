//! `unroll-loops`: replaces a small loop that makes a few trips, known in advance, with a copy of its
//! body for each. Its counter then becomes constants, and a local array that it indexes can be promoted.
//!
//! It needs no unreachable block, and leaves none. It skips an irreducible function. Each copy has the statements and assignments of
//! its trip. At `-Og`, a loop with a kept record stays.
//!
//! ```text
//! loop(%i): store %p, %i                    store %p, 0
//!           %n = add %i, 1            =>    store %p, 1
//!           branch (cmp ult %n, 2) -> loop(%n), done
//! ```

use varloc_mir::analysis::Groups;
use varloc_mir::edit::Duplicates;
use varloc_mir::generic::{BinaryOp, Function, Inst, Op};
use varloc_mir::ir::{Block, BlockData, Definition, Immediate, Traits};

use super::nest::Nest;
use super::trips::{Counters, Exit};
use crate::analysis::{cold_blocks, cost};
use crate::edit::{can_be_copied, start_copying};
use crate::pass::Context;

/// The most copies of a loop's test.
const MAX_RUNS: u32 = 17;

/// The most that the copies of one loop may [`cost`], and the same where it [indexes an array](indexes_array).
const MAX_COST: u32 = 128;
const MAX_INDEXING_COST: u32 = 400;

/// The most that one run of the pass adds to a function.
const MAX_GROWTH: u32 = 1600;

struct Choice<'a> {
    /// The header comes first.
    blocks: &'a [Block],
    exit: Exit,
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    if function.signature.traits.intersects(Traits::SMALL | Traits::SMALLEST | Traits::COLD) {
        return;
    }
    let nest = Nest::new(function).filter(|nest| nest.loops.is_reducible());
    let Some((nest, mut duplicates)) = nest.zip(start_copying(function)) else { return };
    let member = |&block: &Block| Some((nest.loops.innermost(block)?, block));
    let members: Vec<_> = nest.cfg.order().iter().filter_map(member).collect();
    let members = Groups::new(function.blocks.len(), &members);
    let choices = choose(cx, function, &nest, &members);
    cx.count("unrolled loops", choices.len());
    // One loop may lead straight to a later one, and then so do its copies. So the later goes first.
    for choice in choices.iter().rev() {
        unroll(function, &nest, choice, &mut duplicates);
    }
    duplicates.repair(function);
}

fn choose<'a>(
    cx: &Context<'_>,
    function: &Function,
    nest: &Nest,
    members: &'a Groups<Block, Block>,
) -> Vec<Choice<'a>> {
    let mut has_inner = function.block_map::<bool>();
    nest.headers
        .iter()
        .filter_map(|&it| nest.loops.enclosing(it))
        .for_each(|it| has_inner[it] = true);
    let (mut counters, mut is_cold) = (None, None);
    let (mut choices, mut room) = (Vec::new(), MAX_GROWTH);
    for &header in nest.headers.iter().filter(|&&header| !has_inner[header]) {
        let blocks = &members[header];
        let data = || blocks.iter().map(|&block| &function.blocks[block]);
        if !data().all(|block| is_plain(cx, function, block)) {
            continue;
        }
        let insts = || data().flat_map(|block| &block.insts);
        let size = insts().map(|inst| cost(function, inst)).sum::<u32>().max(1);
        let indexes = insts().any(|inst| indexes_array(cx, function, inst));
        let limit = room.min(if indexes { MAX_INDEXING_COST } else { MAX_COST });
        let most = MAX_RUNS.min(limit / size + 1);
        let counters = counters.get_or_insert_with(|| Counters::new(function, nest));
        let exits = blocks.iter().filter_map(|&block| counters.exit(header, block, most));
        if let Some(exit) = exits.min_by_key(|exit| exit.runs)
            && !is_cold.get_or_insert_with(|| cold_blocks(function, &nest.cfg))[header]
        {
            room -= size * (exit.runs - 1);
            choices.push(Choice { blocks, exit });
        }
    }
    choices
}

/// Whether the block may be copied, and is short enough in time for a loop's own cost to matter.
fn is_plain(cx: &Context<'_>, function: &Function, block: &BlockData<Op>) -> bool {
    let suits = |inst: &Inst| !matches!(inst.op, Op::Call { .. }) && can_be_copied(function, inst);
    block.pad().is_none()
        && !block.is_pad()
        && block.insts.iter().all(suits)
        && !block.records.iter().any(|record| cx.keeps(record))
}

/// Whether it finds an element of a local array or of a constant, which a constant index would spare.
fn indexes_array(cx: &Context<'_>, function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Advance | Op::Binary { op: BinaryOp::Add })
        && match function.values.as_immediate(inst.arg(0)) {
            Some(Immediate::Slot { .. }) => true,
            Some(Immediate::Symbol { symbol, .. }) => matches!(
                &cx.module.symbols[symbol].definition,
                Definition::Data(Some(data)) if data.is_constant
            ),
            _ => false,
        }
}

/// The loop's own blocks make the last trip.
fn unroll(function: &mut Function, nest: &Nest, choice: &Choice<'_>, duplicates: &mut Duplicates) {
    let (&Choice { blocks, exit }, header) = (choice, choice.blocks[0]);
    let index_of = |block| blocks.iter().position(|&own| own == block);
    // The header of the trip after the one that is being copied.
    let mut next = header;
    for _ in 1..exit.runs {
        let copies: Vec<_> = blocks.iter().map(|&block| duplicates.copy(function, block)).collect();
        for (&block, &copy) in blocks.iter().zip(&copies) {
            let copy = &mut function.blocks[copy];
            if block == exit.block {
                take_edge(copy, 1 - exit.edge);
            }
            for edge in &mut copy.edges {
                edge.target = match index_of(edge.target) {
                    None => edge.target,
                    Some(0) => next,
                    Some(index) => copies[index],
                };
            }
        }
        next = copies[0];
    }
    take_edge(&mut function.blocks[exit.block], exit.edge);
    for source in nest.entries(header) {
        let edges = function.blocks[source].edges.iter_mut();
        edges.filter(|edge| edge.target == header).for_each(|edge| edge.target = next);
    }
}

/// Makes the branch that ends `block` a jump.
fn take_edge(block: &mut BlockData<Op>, index: usize) {
    let branch = block.insts.pop().expect("a block has a terminator");
    block.insts.push(Inst::bare(Op::Jump, branch.from));
    block.edges.swap(0, index);
    block.edges.truncate(1);
}
