//! Predecessors and reverse postorder.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::Groups;
use crate::ir::{Block, BlockData, Function, sized_map};

/// The part of a function's control-flow graph that its entry reaches.
pub struct Cfg {
    order: Vec<Block>,
    /// Each block's index in `order`.
    ranks: SecondaryMap<Block, u32>,
    predecessors: Groups<Block, Block>,
}

const UNREACHABLE: u32 = u32::MAX;

/// The blocks that an iteration has yet to visit again.
pub struct Due<'a> {
    cfg: &'a Cfg,
    /// By rank.
    is_due: Vec<bool>,
    current: usize,
    /// Where the next sweep starts.
    next: usize,
}

impl Due<'_> {
    #[inline]
    pub fn add(&mut self, block: Block) {
        let rank = self.cfg.rank(block) as usize;
        self.is_due[rank] = true;
        if rank <= self.current {
            self.next = self.next.min(rank);
        }
    }
}

impl Cfg {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        // The search jumps about, and this is far smaller than the blocks.
        let successors = Groups::of(function.blocks.values().map(BlockData::successors));
        let mut ranks = SecondaryMap::with_default(UNREACHABLE);
        ranks.resize(function.blocks.len());
        let order = reverse_postorder(function, &successors, &mut ranks);
        (0..).zip(&order).for_each(|(rank, &block)| ranks[block] = rank);
        Cfg { predecessors: successors.inverse(&order), order, ranks }
    }

    /// A map with room for all the blocks.
    pub fn block_map<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        sized_map(self.ranks.values().len())
    }

    /// The blocks in reverse postorder: each comes before its successors, but for back edges.
    /// Where there is a choice, the target of an earlier edge comes first.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of a block in [`order`](Self::order).
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.ranks[block] != UNREACHABLE
    }

    /// Visits the reachable blocks in reverse postorder, again and again until none is due. At
    /// first only the entry is.
    pub fn iterate(&self, mut visit: impl FnMut(Block, &mut Due<'_>)) {
        let count = self.order.len();
        let mut due = Due { cfg: self, is_due: vec![false; count], current: 0, next: 0 };
        due.is_due[0] = true;
        while due.next < count {
            for rank in std::mem::replace(&mut due.next, count)..count {
                if std::mem::take(&mut due.is_due[rank]) {
                    due.current = rank;
                    visit(self.order[rank], &mut due);
                }
            }
        }
    }

    /// The source of each edge into `block`, in reverse postorder. A block with two such edges is
    /// listed twice.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// The blocks at whose start one value is live, in reverse postorder: those on the ways back
    /// from its `users` to a block that `defines` it.
    pub fn live_in(
        &self,
        users: impl Iterator<Item = Block>,
        defines: impl Fn(Block) -> bool,
    ) -> Vec<Block> {
        let mut pending: Vec<_> = users.filter(|&block| self.is_reachable(block)).collect();
        let mut live = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if !defines(block) && live.insert(block) {
                pending.extend(self.predecessors(block));
            }
        }
        let mut live = Vec::from_iter(live);
        live.sort_unstable_by_key(|&block| self.rank(block));
        live
    }

    /// The predecessors that do not come before `block` in the order, latest first. Each closes a cycle.
    pub fn backward_predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        let sources = self.predecessors(block).iter().rev().copied();
        sources.take_while(move |&source| self.rank(source) >= self.rank(block))
    }
}

/// Gives each block that it reaches the rank 0.
fn reverse_postorder<Op>(
    function: &Function<Op>,
    successors: &Groups<Block, Block>,
    ranks: &mut SecondaryMap<Block, u32>,
) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.layout.len());
    let entry = function.entry();
    ranks[entry] = 0;
    let mut path = Vec::with_capacity(function.layout.len());
    path.push((entry, successors[entry].iter()));
    while let Some((block, rest)) = path.last_mut() {
        if let Some(&next) = rest.rfind(|&&next| ranks[next] == UNREACHABLE) {
            ranks[next] = 0;
            path.push((next, successors[next].iter()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}
