//! Gives each edge that may need moves a block to hold them, and takes back the blocks left empty.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::aarch64::isa::{Function, Inst, Op};
use crate::ir::{Block, Operand, Provenance};

pub struct SplitEdges {
    /// The number of blocks that there were before.
    original_count: usize,
}

impl SplitEdges {
    /// Afterwards only a plain jump passes arguments or leads to a block that others lead to.
    pub fn new(function: &mut Function) -> Self {
        let original_count = function.blocks.len();
        let is_shared = has_several_sources(function);
        let mut ranks = SecondaryMap::<Block, usize>::new();
        function.layout.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        // For each target, the last block that had an edge to it split, and the block put there.
        let mut latest = SecondaryMap::<Block, Option<(Block, Block)>>::new();
        let mut placed = Vec::with_capacity(2 * function.layout.len());
        for (rank, block) in std::mem::take(&mut function.layout).into_iter().enumerate() {
            placed.push((Position::Own(rank), block));
            if function.blocks[block].insts.last().is_some_and(|last| last.op == Op::Jump) {
                continue;
            }
            for index in 0..function.blocks[block].edges.len() {
                let edge = &mut function.blocks[block].edges[index];
                let target = edge.target;
                match latest[target] {
                    Some((source, middle)) if source == block && edge.args.is_empty() => {
                        edge.target = middle;
                    }
                    _ if is_shared[target] || !edge.args.is_empty() => {
                        let middle = function.split_edge(block, index);
                        latest[target] = Some((block, middle));
                        placed.push((Position::of_edge(rank, ranks[target]), middle));
                    }
                    _ => {}
                }
            }
        }
        placed.sort_by_key(|(position, _)| position.key());
        function.layout = placed.into_iter().map(|(_, block)| block).collect();
        SplitEdges { original_count }
    }

    /// Lets the block on each edge to a pad receive the exception, and pass it on as arguments.
    /// Otherwise that block's moves might overwrite it.
    ///
    /// The fast allocator has every value in a slot between blocks, so it moves only arguments.
    pub fn receive_exceptions(&self, function: &mut Function, is_fast: bool) {
        let Function { layout, blocks, values, .. } = function;
        let mut receivers = SecondaryMap::<Block, Option<Inst>>::new();
        for &block in layout.iter() {
            let is_new = |middle: &Block| middle.index() >= self.original_count;
            let Some(middle) = blocks[block].pad().filter(is_new) else { continue };
            let pad = blocks[middle].edges[0].target;
            let data = &mut blocks[pad];
            if receivers[pad].is_none()
                && data.insts[0].op == Op::Receive
                && !(is_fast && data.params.is_empty())
            {
                let receive = receivers[pad].insert(data.insts.remove(0));
                data.params.extend(receive.result_values().map(Operand::from));
            }
            let Some(mut receive) = receivers[pad].clone() else { continue };
            for result in receive.results_mut() {
                result.value = values.fresh(values.ty(result.value));
            }
            receive.from = Provenance::default();
            blocks[middle].edges[0].args.extend(receive.result_values());
            blocks[middle].insts.insert(0, receive);
        }
    }

    pub fn rejoin_unused(self, function: &mut Function) {
        let Function { layout, blocks, .. } = function;
        let is_unused = |blocks: &[_], block: Block| {
            let data: &crate::ir::BlockData<Op> = &blocks[block.index()];
            block.index() >= self.original_count && data.insts.len() == 1
        };
        layout.retain(|&block| !is_unused(blocks.as_values_slice(), block));
        for &block in layout.iter() {
            for index in 0..blocks[block].edges.len() {
                let target = blocks[block].edges[index].target;
                if is_unused(blocks.as_values_slice(), target) {
                    blocks[block].edges[index] = blocks[target].edges[0].clone();
                }
            }
        }
    }
}

/// Where a block goes, in terms of the ranks of the original blocks.
enum Position {
    Own(usize),
    /// Just before the target, which it falls into. The nearest source may in turn fall into it.
    Before {
        target: usize,
        source: usize,
    },
    /// Just after the source, and so inside the loop that the edge closes.
    After(usize),
}

impl Position {
    fn of_edge(source: usize, target: usize) -> Self {
        if source < target { Position::Before { target, source } } else { Position::After(source) }
    }

    fn key(&self) -> (usize, isize) {
        match *self {
            Position::Before { target, source } => (target, -1 - source as isize),
            Position::Own(rank) => (rank, 0),
            Position::After(source) => (source, 1),
        }
    }
}

fn has_several_sources(function: &Function) -> SecondaryMap<Block, bool> {
    let mut last_source = SecondaryMap::<Block, PackedOption<Block>>::new();
    let mut is_shared = SecondaryMap::new();
    for &block in &function.layout {
        for target in function.blocks[block].successors() {
            is_shared[target] |= last_source[target].expand().is_some_and(|other| other != block);
            last_source[target] = block.into();
        }
    }
    is_shared
}
