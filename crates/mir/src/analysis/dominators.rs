//! The dominator tree, by Cooper, Harvey and Kennedy's iteration.
//!
//! An edge back to a dominator changes nothing, and would cost a climb through the whole loop. So
//! the first round leaves out every backward edge, and is the last unless the graph is irreducible.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Cfg;
use crate::ir::Block;

pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    parent: PackedOption<Block>,
    /// The block's index in the preorder.
    number: u32,
    /// How many blocks it dominates. They follow one another in the preorder.
    size: u32,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        // Each block's immediate dominator, both by rank. The entry is its own.
        let mut parents = vec![0; cfg.order().len()];
        refine(cfg, &mut parents, |_, _| true);
        let mut tree = Dominators::of(cfg, &parents);
        let is_reducible = cfg.order().iter().all(|&block| {
            cfg.backward_predecessors(block).all(|source| tree.dominates(block, source))
        });
        while !is_reducible && refine(cfg, &mut parents, |a, b| tree.dominates(a, b)) {
            tree = Dominators::of(cfg, &parents);
        }
        tree
    }

    fn of(cfg: &Cfg, parents: &[u32]) -> Self {
        let mut sizes = vec![1; parents.len()];
        for rank in (1..parents.len()).rev() {
            sizes[parents[rank] as usize] += sizes[rank];
        }
        let (mut nodes, mut preorder) = (cfg.block_map(), cfg.order().to_vec());
        // The number that each block gives to its next child.
        let mut next = vec![0; parents.len()];
        for (rank, &block) in cfg.order().iter().enumerate() {
            let number = next[parents[rank] as usize];
            next[parents[rank] as usize] += sizes[rank];
            next[rank] = number + 1;
            let parent = (rank > 0).then(|| cfg.order()[parents[rank] as usize]).into();
            nodes[block] = Node { parent, number, size: sizes[rank] };
            preorder[number as usize] = block;
        }
        Dominators { nodes, preorder }
    }

    /// The reachable blocks, each just before the others that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The immediate dominator. The entry has none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// The blocks whose [parent](Self::parent) is the reachable `block`, in reverse postorder.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let Node { number, size, .. } = self.nodes[block];
        let at = move |index: u32| (index < number + size).then(|| self.preorder[index as usize]);
        std::iter::successors(at(number + 1), move |&child| {
            at(self.nodes[child].number + self.nodes[child].size)
        })
    }

    /// Whether every path to the reachable block `b` passes `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let Node { number, size, .. } = self.nodes[a];
        (number..number + size).contains(&self.nodes[b].number)
    }
}

/// One round, without the backward edges whose targets are thought to `dominate` their sources.
/// Says whether anything changed.
fn refine(cfg: &Cfg, parents: &mut [u32], dominate: impl Fn(Block, Block) -> bool) -> bool {
    let mut has_changed = false;
    for (rank, &block) in (0..).zip(cfg.order()).skip(1) {
        // From the last predecessor back, a long chain of early exits is climbed only once.
        let sources = cfg.predecessors(block).iter().rev();
        let sources =
            sources.filter(|&&source| cfg.rank(source) < rank || !dominate(block, source));
        let common = sources.map(|&source| cfg.rank(source)).reduce(|mut a, mut b| {
            while a != b {
                let deeper = if a > b { &mut a } else { &mut b };
                *deeper = parents[*deeper as usize];
            }
            a
        });
        let common = common.expect("a predecessor comes earlier in reverse postorder");
        has_changed |= std::mem::replace(&mut parents[rank as usize], common) != common;
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::{Block, Cfg, Dominators};
    use crate::generic::Function;
    use crate::ir::{Signature, Symbol};

    #[test]
    fn a_block_dominates_those_that_are_unreachable_without_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut function = Function::new(Symbol::new(0), Signature::default());
            let count = random.usize(2..12);
            function.layout = (0..count).map(|_| function.new_block()).collect();
            for block in function.blocks.values_mut() {
                let edges = 0..random.usize(1..=3);
                block.edges = edges.map(|_| Block::new(random.usize(1..count)).into()).collect();
            }
            let cfg = Cfg::new(&function);
            let dominators = Dominators::new(&cfg);
            for &a in cfg.order() {
                let mut cut = function.clone();
                cut.blocks[a].edges.clear();
                let without = Cfg::new(&cut);
                for &b in cfg.order() {
                    assert_eq!(dominators.dominates(a, b), a == b || !without.is_reachable(b));
                }
                // Of the others that dominate a block, the nearest is the last in the order.
                let mut above = cfg.order().iter().copied().filter(|&it| it != a);
                assert_eq!(dominators.parent(a), above.rfind(|&it| dominators.dominates(it, a)));
                let all = cfg.order().iter().copied();
                assert!(
                    dominators.children(a).eq(all.filter(|&it| dominators.parent(it) == Some(a)))
                );
            }
        }
    }
}
