//! Cutting blocks apart, and joining them.

use crate::ir::{Block, BlockData, Function, Inst, Opcode, Position, Provenance};

impl<Op> BlockData<Op> {
    /// Takes away the edges, the instructions from `index` on, and the records among those.
    pub fn split_off(&mut self, index: usize) -> Self {
        let insts = self.insts.split_off(index);
        let next = insts.iter().find_map(|inst| inst.from.position);
        BlockData { insts, ..self.split_off_before(next) }
    }

    /// Takes away the edges, and the records that follow an instruction which is not in the block
    /// yet. That instruction will have the position `next`.
    pub(crate) fn split_off_before(&mut self, next: Option<Position>) -> Self {
        let limit = next.map_or_else(|| self.last_position() + 1, u32::from);
        let kept = self.records.partition_point(|record| record.after < limit);
        let (records, edges) = (self.records.split_off(kept), std::mem::take(&mut self.edges));
        self.records.shrink_to_fit();
        BlockData { records, edges, ..BlockData::default() }
    }

    /// Puts `later`'s instructions and records after these, in source order too. Its edges become
    /// this block's.
    fn append(&mut self, mut later: Self) {
        let end = self.last_position().max(self.records.last().map_or(0, |record| record.after));
        // Closing the gap keeps positions small, however many blocks are joined.
        let first_inst = later.insts.iter().find_map(|inst| inst.from.position);
        let first_record = later.records.first().map(|record| record.after);
        let start = first_inst.map(|it| it.get() - 1).into_iter().chain(first_record).min();
        let shifted = |position: u32| position - start.unwrap_or(0) + end;
        for Inst { from, .. } in &mut later.insts {
            from.position = from.position.and_then(|it| Position::new(shifted(it.get())));
        }
        later.records.iter_mut().for_each(|record| record.after = shifted(record.after));
        self.insts.append(&mut later.insts);
        self.records.append(&mut later.records);
        self.edges = later.edges;
    }

    fn last_position(&self) -> u32 {
        self.insts.iter().rev().find_map(|inst| inst.from.position).map_or(0, u32::from)
    }
}

impl<Op: Opcode> Function<Op> {
    /// Makes `block` jump to a new block, which has its instructions from `index` on. The new block
    /// is last in the layout.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let rest = self.blocks[block].split_off(index);
        let rest = self.blocks.push(rest);
        self.layout.push(rest);
        self.blocks[block].insts.push(Inst::bare(Op::JUMP, Provenance::default()));
        self.blocks[block].edges.push(rest.into());
        rest
    }

    /// Replaces the jump that ends `block` with its target, to which no other edge may lead.
    ///
    /// After a run of merges, call [`apply_replacements`](Self::apply_replacements) and
    /// [`delete_unreachable_blocks`](Self::delete_unreachable_blocks).
    pub fn merge_with_successor(&mut self, block: Block) {
        let jump = self.blocks[block].insts.pop();
        assert!(jump.is_some_and(|jump| jump.op == Op::JUMP), "the block must end in a jump");
        let edge = self.blocks[block].edges.remove(0);
        let successor = std::mem::take(&mut self.blocks[edge.target]);
        for (param, arg) in successor.param_values().zip(edge.args) {
            self.values.replace(param, self.values.resolve(arg));
        }
        self.blocks[block].append(successor);
    }

    /// Inserts straight-line `code` before instruction `index` of `block`. The source runs `code`
    /// there, so its records take effect there.
    pub fn splice(&mut self, block: Block, index: usize, code: BlockData<Op>) {
        let block = &mut self.blocks[block];
        let rest = block.split_off(index);
        block.append(code);
        block.append(rest);
    }

    /// Inserts `insts` before instruction `index` of `block`. The source runs them at some other
    /// time, so they lose their positions.
    pub fn insert_moved(&mut self, block: Block, index: usize, mut insts: Vec<Inst<Op>>) {
        insts.iter_mut().for_each(|inst| inst.from = inst.from.moved());
        self.blocks[block].insts.splice(index..index, insts);
    }
}
