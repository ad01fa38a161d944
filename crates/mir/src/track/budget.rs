//! Keeps tracking linear in the size of a function, by giving up where it would not be.

use std::cell::Cell;

use crate::ir::Function;

/// The steps that every function gets, and those for each of its instructions and records.
const STEPS: (usize, usize) = (1 << 21, 128);

/// Likewise, how many arguments joins may have. A join has one for each edge into its block.
const JOIN_ARGUMENTS: (usize, usize) = (1 << 21, 16);

/// The steps for each argument of an edge.
const STEPS_PER_ARGUMENT: usize = 8;

/// The most fragments of one variable that are followed.
pub const MAX_FRAGMENTS: usize = 256;

/// How many more times a variable or a place may be looked at.
pub struct Budget {
    left: Cell<usize>,
    join_arguments: Cell<usize>,
}

impl Budget {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        let blocks = function.layout.iter().map(|&block| &function.blocks[block]);
        let size: usize = blocks.clone().map(|block| block.insts.len() + block.records.len()).sum();
        let passed: usize = blocks.flat_map(|block| &block.edges).map(|edge| edge.args.len()).sum();
        Budget {
            left: Cell::new(STEPS.0 + STEPS.1 * size + STEPS_PER_ARGUMENT * passed),
            join_arguments: Cell::new(JOIN_ARGUMENTS.0 + JOIN_ARGUMENTS.1 * size + passed),
        }
    }

    pub fn spend(&self, steps: usize) {
        self.left.set(self.left.get().saturating_sub(steps));
    }

    /// Takes the arguments for one more join, if there are enough.
    pub fn admit_join(&self, arguments: usize) -> bool {
        let left = self.join_arguments.get().checked_sub(arguments);
        left.inspect(|&left| self.join_arguments.set(left)).is_some()
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }
}
