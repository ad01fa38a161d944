//! Blocks on edges, for code that must run on one edge only.

use cranelift_entity::SecondaryMap;
use smallvec::smallvec;

use crate::ir::{Block, BlockData, Edge, Function, Inst, Opcode, Provenance};

impl<Op: Opcode> Function<Op> {
    /// A new block that only takes `edge`, and is not in the layout yet.
    pub fn forwarding_block(&mut self, edge: Edge) -> Block {
        let insts = vec![Inst::bare(Op::JUMP, Provenance::default())];
        self.blocks.push(BlockData { insts, edges: smallvec![edge], ..BlockData::default() })
    }

    /// Puts a [forwarding block](Self::forwarding_block), which takes over the arguments, on an
    /// edge of `block`.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.blocks.next_key();
        let edge = std::mem::replace(&mut self.blocks[block].edges[index], middle.into());
        let is_cold = self.blocks[block].is_cold || self.blocks[edge.target].is_cold;
        self.forwarding_block(edge);
        self.blocks[middle].is_cold = is_cold;
        middle
    }

    /// Removes the [forwarding blocks](Self::forwarding_block) that are still empty. This is for
    /// after allocation, when any edge may have arguments at no cost.
    pub fn bypass_forwarding_blocks(&mut self) {
        let mut onward = SecondaryMap::<Block, Option<Edge>>::new();
        for &id in self.layout[1..].iter().rev() {
            let block = &self.blocks[id];
            if let ([], [jump], [edge]) = (&block.params[..], &block.insts[..], &block.edges[..])
                && jump.op == Op::JUMP
                && jump.from.position.is_none()
                && block.records.is_empty()
            {
                onward[id] = Some(onward[edge.target].clone().unwrap_or_else(|| edge.clone()));
            }
        }
        // One that leads back to another stays, since they might be an endless loop.
        for &id in &self.layout {
            if onward[id].as_ref().is_some_and(|edge| onward[edge.target].is_some()) {
                onward[id] = None;
            }
        }
        self.layout.retain(|&block| onward[block].is_none());
        for &block in &self.layout {
            for edge in &mut self.blocks[block].edges {
                if let Some(onward) = &onward[edge.target] {
                    edge.clone_from(onward);
                }
            }
        }
    }
}
