//! Decides which values of a function are printed, and under which numbers.
//!
//! Values and blocks are numbered densely, in their own order, which passes depend on. So the text
//! does not show what was deleted, and printing what was parsed gives the same text again.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Block, Function, Inst, Origin, Record, Value};

pub(crate) struct Numbering {
    /// None for an immediate that is written inline.
    pub values: SecondaryMap<Value, Option<u32>>,
    pub blocks: SecondaryMap<Block, u32>,
    /// The values of the `where` section, in order.
    pub explained: Vec<Value>,
}

impl Numbering {
    pub fn new<Op>(function: &Function<Op>) -> Self {
        let values = &function.values;
        let blocks = || function.layout.iter().map(|&block| &function.blocks[block]);
        let params = blocks().flat_map(|block| &block.params);
        let results = function.insts().flat_map(|inst| inst.results());
        let mut defined = EntitySet::new();
        defined.extend(params.chain(results).filter_map(|def| def.name()));

        let mut numbering = Numbering {
            values: SecondaryMap::new(),
            blocks: SecondaryMap::with_default(u32::MAX),
            explained: Vec::new(),
        };
        let is_inline = |value| values.is_immediate(value) && !defined.contains(value);
        let reachable = reachable_values(function);
        let named = reachable.iter().filter(|&value| !is_inline(value));
        for (number, value) in (0..).zip(named) {
            numbering.values[value] = Some(number);
            if values.origin(value) != Origin::Own || !defined.contains(value) {
                numbering.explained.push(value);
            }
        }
        let mut blocks = function.layout.clone();
        blocks.sort_unstable();
        (0..).zip(blocks).for_each(|(number, block)| numbering.blocks[block] = number);
        numbering
    }
}

/// The values that the code or a record names, and those that their origins lead to. The text
/// has no others, so no other may have a say in the output.
fn reachable_values<Op>(function: &Function<Op>) -> EntitySet<Value> {
    let (mut reachable, mut pending) = (EntitySet::with_capacity(function.values.count()), vec![]);
    let mut reach = |value| {
        let mut next = Some(value);
        while let Some(value) = next {
            if reachable.insert(value) && function.values.origin(value) != Origin::Own {
                pending.extend(function.values.sources(value));
            }
            next = pending.pop();
        }
    };
    function.frame.base.iter().filter_map(|base| base.name()).for_each(&mut reach);
    for block in function.layout.iter().map(|&block| &function.blocks[block]) {
        let operands = block.insts.iter().flat_map(Inst::operands).chain(&block.params);
        operands.filter_map(|operand| operand.name()).for_each(&mut reach);
        block.edges.iter().flat_map(|edge| &edge.args).copied().for_each(&mut reach);
        block.records.iter().flat_map(Record::operands).copied().for_each(&mut reach);
    }
    reachable
}
