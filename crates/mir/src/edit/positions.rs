//! Closes the gaps among positions.
//!
//! The passes that correct records ask whether a record is next to an instruction. MIR text keeps
//! only the order of positions, so the answer must not depend on a gap.

use crate::ir::{Function, Position};

impl<Op> Function<Op> {
    /// Numbers the positions of each block from 1. Every record stays where it is.
    pub fn renumber_positions(&mut self) {
        for block in self.blocks.values_mut() {
            let (mut records, mut count, mut latest) = (block.records.iter_mut().peekable(), 0, 0);
            for position in block.insts.iter_mut().filter_map(|inst| inst.from.position.as_mut()) {
                while let Some(record) = records.next_if(|record| record.after < position.get()) {
                    record.after = count;
                }
                count +=
                    u32::from(std::mem::replace(&mut latest, position.get()) != position.get());
                *position = Position::new(count).expect("no position is zero");
            }
            records.for_each(|record| record.after = count);
        }
    }
}
