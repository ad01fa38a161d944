//! `rotate-loops`: tests a loop's condition once before it, and from then on at its end.
//!
//! It needs no unreachable block. The copy of the test has the statements of the original, so each
//! still stops as often as the source runs it.
//!
//! ```text
//!         jump -> test                     branch %go -> body, done
//! test:   branch %go -> body, done   =>    body:   …
//! body:   …                                        jump -> test
//!         jump -> test                     test:   branch %go -> body, done
//! ```

use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Block, Traits};

use super::nest::Nest;
use crate::analysis::cost;
use crate::edit::{can_be_copied, start_copying};
use crate::pass::Context;

/// The most that a copied test may [`cost`].
const MAX_COST: u32 = 10;

pub fn run(_: &Context<'_>, function: &mut Function) {
    if function.signature.traits.contains(Traits::SMALLEST) {
        return;
    }
    let Some((nest, mut duplicates)) = Nest::new(function).zip(start_copying(function)) else {
        return;
    };
    let headers: Vec<_> =
        nest.headers.iter().filter(|&&it| is_worth_rotating(function, &nest, it)).collect();
    let mut copies = function.block_map::<Option<Block>>();
    headers.iter().for_each(|&&header| copies[header] = Some(duplicates.copy(function, header)));
    for &header in headers {
        // Another loop's test may lead here, and then so does its copy.
        for source in
            nest.entries(header).flat_map(|source| [Some(source), copies[source]]).flatten()
        {
            for edge in function.blocks[source].edges.iter_mut().filter(|it| it.target == header) {
                edge.target = copies[header].unwrap_or(header);
            }
        }
    }
    duplicates.repair(function);
}

fn is_worth_rotating(function: &Function, nest: &Nest, header: Block) -> bool {
    let leaves = |block: Block| {
        let block = &function.blocks[block];
        block.insts.last().is_some_and(|last| last.op == Op::Branch)
            && block.successors().any(|next| !nest.contains(header, next))
    };
    let test = &function.blocks[header];
    leaves(header)
        && !test.is_pad()
        && !nest.latches(header).any(leaves)
        && test
            .successors()
            .all(|next| !(nest.loops.is_header(next) && nest.contains(header, next)))
        && test.insts.iter().all(|inst| can_be_copied(function, inst))
        && test.insts.iter().map(|inst| cost(function, inst)).sum::<u32>() <= MAX_COST
}
