//! The blocks that have code, and the ways between them.

use cranelift_entity::SecondaryMap;

use crate::aarch64::branches::{Flow, is_bypassed};
use crate::aarch64::isa::{Function, Op};
use crate::analysis::Groups;
use crate::ir::{Block, BlockData};

/// A block goes by its number: its index in the old layout, with the cold blocks last.
pub struct Graph<'a> {
    function: &'a Function,
    blocks: Vec<Block>,
    /// A bypassed block has the number of its destination.
    numbers: SecondaryMap<Block, u32>,
    /// Each bypassed block, after its destination.
    bypassed: Vec<(Block, Block)>,
}

impl<'a> Graph<'a> {
    pub fn new(function: &'a Function) -> Self {
        let (skipped, mut blocks): (Vec<Block>, Vec<Block>) =
            function.layout[1..].iter().partition(|&&block| is_bypassed(&function.blocks[block]));
        blocks.sort_by_key(|&block| function.blocks[block].is_cold);
        blocks.insert(0, function.entry());
        let mut numbers = function.block_map();
        (0..).zip(&blocks).for_each(|(number, &block)| numbers[block] = number);
        let flow = Flow::new(function);
        let bypassed: Vec<_> = skipped.into_iter().map(|it| (flow.destination(it), it)).collect();
        bypassed.iter().for_each(|&(destination, block)| numbers[block] = numbers[destination]);
        Graph { function, blocks, numbers, bypassed }
    }

    pub fn count(&self) -> usize {
        self.blocks.len()
    }

    pub fn block(&self, number: usize) -> &'a BlockData<Op> {
        &self.function.blocks[self.blocks[number]]
    }

    pub fn terminator(&self, number: usize) -> Op {
        self.block(number).insts.last().map_or(Op::Unreachable, |last| last.op)
    }

    pub fn successor(&self, number: usize, edge: usize) -> usize {
        self.numbers[self.block(number).edges[edge].target] as usize
    }

    pub fn successors(&self, number: usize) -> impl Iterator<Item = usize> {
        self.block(number).successors().map(|next| self.numbers[next] as usize)
    }

    /// All the function's blocks, given the `order` of those that have code.
    pub fn layout(&self, order: &[usize]) -> Vec<Block> {
        let before = Groups::new(self.function.blocks.len(), &self.bypassed);
        let blocks = order.iter().map(|&number| self.blocks[number]);
        blocks.flat_map(|block| before[block].iter().copied().chain([block])).collect()
    }
}
