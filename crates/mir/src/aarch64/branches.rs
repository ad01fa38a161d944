//! `bypass-jumps` and `relax-branches`, and the jumps that each terminator comes to.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::assembly;
use super::isa::{Function, Inst, Op};
use crate::ir::{Attribute, Block, BlockData};
use crate::pass::{Context, Level};
use crate::{Error, Result};

/// `bypass-jumps`: lets branches skip a block that only jumps.
///
/// The block stays, with no code, since its records and the names that it passes on still count.
pub fn bypass(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let keeps_jumps = jumps_are_stops(context, function);
    let only_jumps = |block: &BlockData<Op>| {
        let mut code = block
            .insts
            .iter()
            .filter(|inst| !matches!(inst.op, Op::Undefined | Op::Receive | Op::Rename | Op::Keep));
        code.next().is_some_and(|jump| {
            jump.op == Op::Jump && !(keeps_jumps && jump.from.position.is_some())
        })
    };
    let destinations = destinations(function, only_jumps);
    for &block in &function.layout[1..] {
        if destinations[block].is_some_and(|destination| destination != block) {
            let insts = &mut function.blocks[block].insts;
            let jump = insts.len() - 1;
            insts[jump].op = Op::Bypassed;
        }
    }
    Ok(())
}

/// Whether a jump that the programmer wrote must stay, as a place to stop. At `-Og`, a function that
/// has statements needs no such jump, since each of those has its own `stop`.
pub fn jumps_are_stops(context: &Context<'_>, function: &Function) -> bool {
    match context.options.level {
        Level::Fast => true,
        Level::Debuggable => !function.has(Attribute::HasStatements),
        Level::Optimised => false,
    }
}

/// For each block that `is_skipped`, where its chain of such blocks ends. A chain that runs in a
/// circle ends at one block of the circle.
fn destinations(
    function: &Function,
    is_skipped: impl Fn(&BlockData<Op>) -> bool,
) -> SecondaryMap<Block, Option<Block>> {
    let (mut destinations, mut chain) = (function.block_map::<Option<Block>>(), Vec::new());
    for mut block in function.layout.iter().copied() {
        while is_skipped(&function.blocks[block]) && destinations[block].is_none() {
            destinations[block] = Some(block);
            chain.push(block);
            block = function.blocks[block].edges[0].target;
        }
        let end = destinations[block].or(Some(block));
        chain.drain(..).for_each(|skipped| destinations[skipped] = end);
    }
    destinations
}

/// `relax-branches`: sends a conditional branch whose target is out of its reach through a jump.
///
/// Distances are measured as if every branch were relaxed, so one round is enough.
///
/// ```text
/// tbz x0, 3, far    =>    tbnz x0, 3, next
///                         b far
/// ```
pub fn relax(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let Extents { starts, ends, total } = Extents::new(function);
    if total >= 1 << (JUMP_BITS - 1) {
        return Err(Error::limit("a function of more than 128 MiB"));
    }
    if total < 1 << (BIT_TEST_BITS - 1) {
        return Ok(());
    }
    let flow = Flow::new(function);
    for block in std::mem::take(&mut function.layout) {
        function.layout.push(block);
        let insts = &function.blocks[block].insts;
        let Some(bits) = insts.last().and_then(|last| conditional_bits(last.op)) else { continue };
        for index in 0..2 {
            let target = flow.destination(function.blocks[block].edges[index].target);
            if starts[target].abs_diff(ends[block]) + 2 >= 1 << (bits - 1) {
                let jump = function.split_edge(block, index);
                function.layout.push(jump);
                context.count("relaxed branches", 1);
            }
        }
    }
    Ok(())
}

/// Where each block's instructions start and end at most, in words.
pub struct Extents {
    starts: SecondaryMap<Block, usize>,
    ends: SecondaryMap<Block, usize>,
    pub total: usize,
}

impl Extents {
    pub fn new(function: &Function) -> Self {
        let mut starts = function.block_map::<usize>();
        let mut ends = function.block_map::<usize>();
        let most_words = |inst: &Inst| match inst.op {
            Op::Assembly { assembly } => assembly::words(&function.assemblies[assembly]),
            Op::Table { .. } | Op::JumpThroughTable => LOOKUP_WORDS,
            _ => 1,
        };
        // Each entry of a table may have a landing pad.
        let words_per_edge = 1 + usize::from(function.has(Attribute::BranchTargets));
        let mut total = 0;
        for &block in &function.layout {
            starts[block] = total;
            ends[block] =
                total + function.blocks[block].insts.iter().map(most_words).sum::<usize>();
            total = ends[block] + words_per_edge * function.blocks[block].edges.len() + 1;
        }
        Extents { starts, ends, total }
    }
}

/// The most instructions that a lookup in a table takes.
const LOOKUP_WORDS: usize = 5;

/// The width of the distance in a `b`.
pub const JUMP_BITS: u32 = 26;
pub const CONDITIONAL_BITS: u32 = 19;
const BIT_TEST_BITS: u32 = 14;

/// The width of the distance in a conditional branch.
pub fn conditional_bits(op: Op) -> Option<u32> {
    match op {
        Op::BranchIf { .. } | Op::BranchIfZero { .. } => Some(CONDITIONAL_BITS),
        Op::BranchIfClear { .. } => Some(BIT_TEST_BITS),
        _ => None,
    }
}

pub fn is_bypassed(block: &BlockData<Op>) -> bool {
    block.insts.last().is_some_and(|last| last.op == Op::Bypassed)
}

/// Where control really goes, given that bypassed blocks have no code.
pub struct Flow {
    destinations: SecondaryMap<Block, Option<Block>>,
    following: SecondaryMap<Block, PackedOption<Block>>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let (mut following, mut next) = (function.block_map(), None);
        for &block in function.layout.iter().rev() {
            following[block] = next.into();
            next = if is_bypassed(&function.blocks[block]) { next } else { Some(block) };
        }
        Flow { destinations: destinations(function, is_bypassed), following }
    }

    /// The block whose code runs when an edge to `target` is taken.
    pub fn destination(&self, target: Block) -> Block {
        self.destinations[target].unwrap_or(target)
    }

    /// Whether an edge from `block` to `target` needs no jump.
    pub fn falls_through(&self, block: Block, target: Block) -> bool {
        self.following[block].expand() == Some(self.destination(target))
    }
}
