//! Predecessors and reverse postorder.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{Block, Function};

/// The part of a function's control-flow graph that its entry reaches.
pub struct Cfg {
    order: Vec<Block>,
    /// Each block's index in `order`.
    ranks: SecondaryMap<Block, u32>,
    /// Block `n`'s predecessors are `predecessors[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    predecessors: Vec<Block>,
}

const UNREACHABLE: u32 = u32::MAX;

impl Cfg {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        let order = reverse_postorder(function);
        let mut ranks = SecondaryMap::with_default(UNREACHABLE);
        let mut starts = vec![0; function.blocks.len() + 1];
        for (rank, &block) in order.iter().enumerate() {
            ranks[block] = rank as u32;
            function.blocks[block].successors().for_each(|target| starts[target.index()] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut predecessors = vec![function.entry(); total as usize];
        for &block in order.iter().rev() {
            for target in function.blocks[block].successors() {
                starts[target.index()] -= 1;
                predecessors[starts[target.index()] as usize] = block;
            }
        }
        Cfg { order, ranks, starts, predecessors }
    }

    /// The blocks in reverse postorder: each comes before its successors, but for back edges.
    /// Where there is a choice, the target of an earlier edge comes first.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of a block in [`order`](Self::order).
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks[block]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.ranks[block] != UNREACHABLE
    }

    /// Visits the reachable blocks in reverse postorder, again and again until none is due. At
    /// first only the entry is; `visit` makes others due through its second argument.
    pub fn iterate(&self, mut visit: impl FnMut(Block, &mut dyn FnMut(Block))) {
        let order = &self.order;
        let mut is_due = vec![false; order.len()];
        is_due[0] = true;
        let mut next = 0;
        while next < order.len() {
            for rank in std::mem::replace(&mut next, order.len())..order.len() {
                if std::mem::take(&mut is_due[rank]) {
                    visit(order[rank], &mut |block| {
                        let due = self.rank(block) as usize;
                        is_due[due] = true;
                        next = if due <= rank { next.min(due) } else { next };
                    });
                }
            }
        }
    }

    /// The source of each edge into `block`, in reverse postorder. A block with two such edges is
    /// listed twice.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let (start, end) = (self.starts[block.index()], self.starts[block.index() + 1]);
        &self.predecessors[start as usize..end as usize]
    }
}

fn reverse_postorder<Op>(function: &Function<Op>) -> Vec<Block> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.layout.len());
    let entry = function.entry();
    seen[entry.index()] = true;
    let mut path = vec![(entry, function.blocks[entry].successors())];
    while let Some((block, successors)) = path.last_mut() {
        if let Some(next) = successors.rfind(|next| !seen[next.index()]) {
            seen[next.index()] = true;
            path.push((next, function.blocks[next].successors()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}
