//! Natural loops, each named by its header. Cycles with several entries are not loops.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::{Cfg, Dominators, Partition};
use crate::ir::Block;

pub struct Loops {
    /// The header of the innermost loop around each block, not counting the block's own.
    enclosing: SecondaryMap<Block, PackedOption<Block>>,
    is_header: SecondaryMap<Block, bool>,
    is_reducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Loops {
            enclosing: SecondaryMap::new(),
            is_header: SecondaryMap::new(),
            is_reducible: true,
        };
        let mut dominators = None;
        // Each block's leader is the outermost header found around it so far.
        let mut outermost = Partition::default();
        let mut pending = Vec::new();
        for &header in cfg.order().iter().rev() {
            for &source in cfg.predecessors(header) {
                if cfg.rank(source) < cfg.rank(header) {
                    continue;
                }
                if dominators.get_or_insert_with(|| Dominators::new(cfg)).dominates(header, source)
                {
                    loops.is_header[header] = true;
                    pending.push(source);
                } else {
                    loops.is_reducible = false;
                }
            }
            while let Some(block) = pending.pop() {
                let block = outermost.leader(block);
                if block != header {
                    loops.enclosing[block] = header.into();
                    outermost.join(header, block);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        loops
    }

    /// Whether every cycle is a loop.
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.is_header[block]
    }

    /// The innermost loop around `block`. For a header, that is the loop around its own.
    pub fn enclosing(&self, block: Block) -> Option<Block> {
        self.enclosing[block].expand()
    }

    /// The innermost loop that `block` is in or is the header of.
    pub fn innermost(&self, block: Block) -> Option<Block> {
        if self.is_header(block) { Some(block) } else { self.enclosing(block) }
    }
}
