//! The dominator tree, by Cooper, Harvey and Kennedy's iteration.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::Block;

pub struct Dominators {
    /// Each block's number in a preorder walk of the tree, and the size of its subtree.
    subtrees: SecondaryMap<Block, (u32, u32)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let parents = immediate_dominators(cfg);
        let mut sizes = vec![1; parents.len()];
        for rank in (1..parents.len()).rev() {
            sizes[parents[rank] as usize] += sizes[rank];
        }
        let mut subtrees = cfg.block_map();
        // The number that each block gives to its next child.
        let mut next = vec![0; parents.len()];
        for (rank, &block) in cfg.order().iter().enumerate() {
            let number = next[parents[rank] as usize];
            next[parents[rank] as usize] += sizes[rank];
            next[rank] = number + 1;
            subtrees[block] = (number, sizes[rank]);
        }
        Dominators { subtrees }
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (first, size) = self.subtrees[a];
        (first..first + size).contains(&self.subtrees[b].0)
    }
}

/// Each block's immediate dominator, both by rank. The entry is its own.
fn immediate_dominators(cfg: &Cfg) -> Vec<u32> {
    const UNKNOWN: u32 = u32::MAX;
    let mut parents = vec![UNKNOWN; cfg.order().len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (rank, &block) in cfg.order().iter().enumerate().skip(1) {
            // From the last predecessor back, a long chain of early exits is climbed only once.
            let known = cfg.predecessors(block).iter().rev().map(|&source| cfg.rank(source));
            let common = known.filter(|&source| parents[source as usize] != UNKNOWN).reduce(
                |mut a, mut b| {
                    while a != b {
                        let deeper = if a > b { &mut a } else { &mut b };
                        *deeper = parents[*deeper as usize];
                    }
                    a
                },
            );
            let common = common.expect("a predecessor comes earlier in reverse postorder");
            changed |= std::mem::replace(&mut parents[rank], common) != common;
        }
    }
    parents
}
