//! `llvm.expect`: the side of a branch that the program does not expect becomes a cold block.
//!
//! Front ends put the call just before its branch, with at most a comparison between them.

use varloc_mir::generic::{Comparison, Op};
use varloc_mir::ir::{Block, Value};

use super::{Lowering, Typed};

#[derive(Default)]
pub struct Expectations {
    /// The value of the last call, and what that expects it to be.
    latest: Option<(Value, u64)>,
    /// The targets of the edges that are not expected.
    unexpected: Vec<Block>,
}

impl Lowering<'_, '_> {
    pub(super) fn expect(&mut self, actual: &Typed, expected: &Typed) {
        if let ([actual], [expected]) = (&actual.members[..], &expected.members[..]) {
            self.flow.expectations.latest = Some(*actual).zip(self.b.as_constant(*expected));
        }
    }

    /// Notes which of its `targets` a branch on `truth` is not expected to take, if that is known.
    pub(super) fn judge_branch(&mut self, truth: Value, targets: [Block; 2]) {
        let Some((actual, expected)) = self.flow.expectations.latest.take() else { return };
        let holds = match self.b.function.blocks[self.b.block].insts.last() {
            _ if truth == actual => expected != 0,
            Some(test) if test.result_values().eq([truth]) => match test.op {
                Op::Compare { relation: relation @ (Comparison::Eq | Comparison::Ne) }
                    if test.arg(0) == actual
                        && let Some(other) = self.b.as_constant(test.arg(1)) =>
                {
                    (expected == other) == (relation == Comparison::Eq)
                }
                _ => return,
            },
            _ => return,
        };
        self.flow.expectations.unexpected.push(targets[usize::from(holds)]);
    }

    /// A block is cold if no edge to it is expected.
    pub(super) fn mark_cold_blocks(&mut self) {
        let unexpected = std::mem::take(&mut self.flow.expectations.unexpected);
        if unexpected.is_empty() {
            return;
        }
        let function = &mut *self.b.function;
        let mut other_edges = function.block_map::<u32>();
        let targets = function.blocks.values().flat_map(|block| block.successors());
        targets.for_each(|target| other_edges[target] += 1);
        for block in unexpected {
            other_edges[block] -= 1;
            function.blocks[block].is_cold = other_edges[block] == 0;
        }
    }
}
