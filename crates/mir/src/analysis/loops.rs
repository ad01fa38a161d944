//! Natural loops, each named by its header. Cycles with several entries are not loops.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::{Cfg, Dominators, Partition};
use crate::ir::Block;

pub struct Loops {
    blocks: SecondaryMap<Block, Nesting>,
    is_reducible: bool,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    /// The header of the innermost loop around the block, not counting the block's own.
    enclosing: PackedOption<Block>,
    is_header: bool,
    depth: u32,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Loops { blocks: cfg.block_map(), is_reducible: true };
        let mut dominators = None;
        // Each block's leader is the outermost header found around it so far.
        let mut outermost = Partition::default();
        let mut pending = Vec::new();
        for &header in cfg.order().iter().rev() {
            for source in cfg.backward_predecessors(header) {
                if dominators.get_or_insert_with(|| Dominators::new(cfg)).dominates(header, source)
                {
                    loops.blocks[header].is_header = true;
                    pending.push(source);
                } else {
                    loops.is_reducible = false;
                }
            }
            while let Some(block) = pending.pop() {
                let block = outermost.leader(block);
                if block != header {
                    loops.blocks[block].enclosing = header.into();
                    outermost.join(header, block);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        for &block in cfg.order() {
            let outer = loops.enclosing(block).map_or(0, |header| loops.depth(header));
            loops.blocks[block].depth = outer + u32::from(loops.is_header(block));
        }
        loops
    }

    /// Whether every cycle is a loop.
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].is_header
    }

    /// How many loops `block` is in, counting one that it is the header of.
    pub fn depth(&self, block: Block) -> u32 {
        self.blocks[block].depth
    }

    /// The innermost loop around `block`. For a header, that is the loop around its own.
    pub fn enclosing(&self, block: Block) -> Option<Block> {
        self.blocks[block].enclosing.expand()
    }

    /// The innermost loop that `block` is in or is the header of.
    pub fn innermost(&self, block: Block) -> Option<Block> {
        if self.is_header(block) { Some(block) } else { self.enclosing(block) }
    }
}
