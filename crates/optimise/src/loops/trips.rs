//! How often a loop's test runs, where a counter and a constant bound decide that.

use cranelift_entity::SecondaryMap;
use varloc_mir::generic::{BinaryOp, Comparison, Function, Inst, Op};
use varloc_mir::ir::{Block, Immediate, Value, low_bits};

use super::nest::Nest;

/// How many additions of constants are looked through.
const MAX_ADDITIONS: usize = 4;

/// A branch that every trip passes, and that leaves the loop the last time that it runs.
#[derive(Clone, Copy)]
pub struct Exit {
    pub block: Block,
    /// The index of the edge that leaves.
    pub edge: usize,
    /// How often it runs, unless the loop is left in some other way.
    pub runs: u32,
}

/// What a value is at a constant distance from.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Zero,
    /// An address, with no offset.
    Object(Immediate),
    Value(Value),
}

pub struct Counters<'a> {
    function: &'a Function,
    nest: &'a Nest,
    definitions: SecondaryMap<Value, Option<&'a Inst>>,
}

impl<'a> Counters<'a> {
    pub fn new(function: &'a Function, nest: &'a Nest) -> Self {
        let mut definitions = function.value_map();
        for inst in function.insts().filter(|inst| inst.results().len() == 1) {
            definitions[inst.result()] = Some(inst);
        }
        Counters { function, nest, definitions }
    }

    /// The end of `block` as an exit from the innermost loop `header`, if it runs at `most` so often.
    pub fn exit(&self, header: Block, block: Block, most: u32) -> Option<Exit> {
        let (data, nest) = (&self.function.blocks[block], self.nest);
        let branch = data.insts.last().filter(|last| last.op == Op::Branch)?;
        let edge = data.successors().position(|next| !nest.contains(header, next))?;
        let test = self.definitions[branch.arg(0)]?;
        let Op::Compare { relation } = test.op else { return None };
        let bits = Some(self.function.values.ty(test.arg(0)).bits()).filter(|&bits| bits <= 64)?;
        let relation = if edge == 0 { relation } else { relation.negated() };
        let (Base::Value(counter), lead) = self.split(test.arg(0)) else { return None };
        let ((base, start), step) = self.progression(header, counter)?;
        let (bound_base, bound) = self.split(test.arg(1));
        // With an unknown base, only equality is the same as for the distances alone.
        let is_known = base == bound_base
            && (base == Base::Zero || matches!(relation, Comparison::Eq | Comparison::Ne))
            && nest.latches(header).all(|latch| nest.tree.dominates(block, latch));
        let leaves = |&trip: &u32| {
            let tested = start.wrapping_add(lead).wrapping_add(step.wrapping_mul(trip.into()));
            relation.holds(bits, low_bits(tested, bits), low_bits(bound, bits))
        };
        let last = (0..most).find(leaves).filter(|_| is_known)?;
        Some(Exit { block, edge, runs: last + 1 })
    }

    /// The first value of a parameter of `header`, and the constant that each trip adds to it.
    fn progression(&self, header: Block, counter: Value) -> Option<((Base, u64), u64)> {
        let blocks = &self.function.blocks;
        let index = blocks[header].param_values().position(|param| param == counter)?;
        let passed = |source: Block| {
            let edges = blocks[source].edges.iter().filter(move |edge| edge.target == header);
            edges.map(move |edge| self.split(edge.args[index]))
        };
        let start = only(self.nest.entries(header).flat_map(passed))?;
        let (base, step) = only(self.nest.latches(header).flat_map(passed))?;
        (base == Base::Value(counter)).then_some((start, step))
    }

    /// `value` as a base and a distance, which may wrap.
    fn split(&self, mut value: Value) -> (Base, u64) {
        let (values, mut distance) = (&self.function.values, 0u64);
        for _ in 0..MAX_ADDITIONS {
            let is_sum =
                |it: &&Inst| matches!(it.op, Op::Advance | Op::Binary { op: BinaryOp::Add });
            let Some(sum) = self.definitions[value].filter(is_sum) else { break };
            let Some(term) = values.as_constant(sum.arg(1)) else { break };
            (value, distance) = (sum.arg(0), distance.wrapping_add(term));
        }
        let (base, offset) = match values.as_immediate(value) {
            Some(Immediate::Bits(bits)) => (Base::Zero, bits),
            Some(Immediate::Slot { slot, offset }) => {
                (Base::Object(Immediate::Slot { slot, offset: 0 }), offset as u64)
            }
            Some(Immediate::Symbol { symbol, offset }) => {
                (Base::Object(Immediate::Symbol { symbol, offset: 0 }), offset as u64)
            }
            _ => (Base::Value(value), 0),
        };
        (base, distance.wrapping_add(offset))
    }
}

/// The item, if all of them are equal.
fn only<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.all(|other| other == first).then_some(first)
}
