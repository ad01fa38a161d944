//! Keeps tracking linear in the size of a function, by giving up where it would not be.

use std::cell::Cell;

use crate::ir::Function;

/// The steps that every function gets, and those for each of its instructions and records.
const STEPS: (usize, usize) = (1 << 21, 128);

/// The most fragments of one variable that are followed.
pub const MAX_FRAGMENTS: usize = 256;

/// How many more times a variable or a place may be looked at.
pub struct Budget {
    left: Cell<usize>,
}

impl Budget {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        let blocks = function.layout.iter().map(|&block| &function.blocks[block]);
        let size: usize = blocks.map(|block| block.insts.len() + block.records.len()).sum();
        Budget { left: Cell::new(STEPS.0 + STEPS.1 * size) }
    }

    pub fn spend(&self, steps: usize) {
        self.left.set(self.left.get().saturating_sub(steps));
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }
}
