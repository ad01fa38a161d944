//! The rules for `branch` and `switch`.

use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{BinaryOp, Comparison, Inst, Op};
use varloc_mir::ir::{Block, Edge, Value};

use super::graph::{Graph, Node};

/// The fewest cases that the back ends may look up in a table.
const TABLE_CASES: usize = 4;

impl Graph<'_> {
    /// Ends the present block with the simplest terminator that does what `inst` does.
    pub(super) fn branch(&mut self, inst: Inst) {
        let edges = &self.function.blocks[self.point.block].edges;
        let selector = inst.arg(0);
        if self.function.values.is_undefined(selector) || edges.iter().all(|edge| *edge == edges[0])
        {
            return self.take_edge(0);
        }
        match inst.op {
            Op::Branch => self.two_ways(selector),
            _ if self.bits(selector) > 64 => self.push(inst),
            _ => self.many_ways(&inst),
        }
    }

    /// Ends the present block with a jump along one of its edges.
    pub(super) fn take_edge(&mut self, index: usize) {
        let edges = &mut self.function.blocks[self.point.block].edges;
        edges.swap(0, index);
        edges.truncate(1);
        self.has_cut_edges = true;
        self.push(Inst::bare(Op::Jump, self.from));
    }

    fn two_ways(&mut self, mut truth: Value) {
        if let Some((opposite, 1)) = self.as_binary_with(truth, BinaryOp::Xor) {
            self.function.blocks[self.point.block].edges.swap(0, 1);
            truth = self.operand(opposite);
        }
        let edges = &self.function.blocks[self.point.block].edges;
        match (self.as_constant(truth), edges.iter().position(|it| self.is_dead_end(it.target))) {
            (Some(truth), _) => self.take_edge(usize::from(truth == 0)),
            (None, Some(never)) => self.take_edge(1 - never),
            (None, None) => self.push(Inst::consuming(Op::Branch, &[truth], self.from)),
        }
    }

    fn many_ways(&mut self, switch: &Inst) {
        let (block, selector) = (self.point.block, switch.arg(0));
        let range = self.range(selector);
        let mut edges = std::mem::take(&mut self.function.blocks[block].edges).into_iter();
        let mut default = edges.next().expect("a switch has a default");
        let number = |case| self.as_constant(case).expect("a case is a constant");
        let mut cases: Vec<(Value, Edge)> = switch.arg_values().skip(1).zip(edges).collect();
        cases.retain(|(case, _)| (range.min..=range.max).contains(&number(*case)));
        let is_covered = cases.len() as u64 > range.max - range.min;
        cases.retain(|(_, edge)| !self.is_dead_end(edge.target));
        // Among many cases, a default that is never reached spares a table its test of the range.
        let is_needless = match self.is_dead_end(default.target) {
            true => cases.len() < TABLE_CASES,
            false => is_covered,
        };
        if is_needless && let Some((_, last)) = cases.pop() {
            default = last;
        }
        cases.retain(|(_, edge)| *edge != default);
        self.has_cut_edges |= cases.len() + 1 < switch.args().len();

        let edge_for = |this: &Self, value| {
            let constant = this.as_constant(value)?;
            let case = cases.iter().find(|(case, _)| this.as_constant(*case) == Some(constant));
            Some(case.map_or(&default, |(_, edge)| edge).clone())
        };
        if let Some(Node { op: Op::Select, args: [truth, a, b], .. }) = self.node(selector)
            && let Some((a, b)) = edge_for(self, a).zip(edge_for(self, b))
        {
            self.function.blocks[block].edges = smallvec![a, b];
            self.has_cut_edges = true;
            return self.two_ways(truth);
        }
        let (constants, others): (SmallVec<[Value; 8]>, Vec<_>) = cases.into_iter().unzip();
        self.function.blocks[block].edges = [default].into_iter().chain(others).collect();
        match constants[..] {
            [] => self.take_edge(0),
            [only] => {
                self.function.blocks[block].edges.swap(0, 1);
                let is_case = self.compare(Comparison::Eq, selector, only);
                self.two_ways(is_case);
            }
            _ => {
                let args: Vec<_> = [selector].into_iter().chain(constants).collect();
                self.push(Inst::consuming(Op::Switch, &args, self.from));
            }
        }
    }

    /// Whether the program's behaviour is undefined as soon as it enters the block.
    fn is_dead_end(&self, block: Block) -> bool {
        block != self.point.block
            && self.function.blocks[block].insts.first().is_some_and(|it| it.op == Op::Unreachable)
    }

    /// Learns from the only edge by which the present block is entered.
    pub(super) fn assume_edge(&mut self, source: Block, index: usize) {
        let terminator = self.function.blocks[source].insts.last().expect("it has been passed");
        let constant = match (terminator.op, index) {
            (Op::Branch, _) => Some(u64::from(index == 0)),
            (Op::Switch, 1..) => self.function.values.as_constant(terminator.arg(index)),
            _ => None,
        };
        if let Some(constant) = constant {
            self.assume_equal(terminator.arg(0), constant);
        }
    }
}
