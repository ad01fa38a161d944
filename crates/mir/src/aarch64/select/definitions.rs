//! Where each value of the generic code comes from, and how much it is used.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::aarch64::isa::Function;
use crate::generic::{BinaryOp, Inst, Op, is_never_reached};
use crate::ir::{Block, Value};

pub struct Definitions<'a> {
    code: &'a PrimaryMap<Block, Vec<Inst>>,
    facts: SecondaryMap<Value, Facts<'a>>,
}

#[derive(Clone, Copy, Default)]
struct Facts<'a> {
    definition: Option<(Block, &'a Inst)>,
    uses: u32,
    /// How many of the uses are as the address of a load or store, perhaps after adding an offset.
    address_uses: u32,
    /// Whether some of those add an offset.
    is_base: bool,
}

impl Facts<'_> {
    fn is_only_an_address(self) -> bool {
        self.uses == self.address_uses
    }
}

impl<'a> Definitions<'a> {
    /// `function` has the edges, and `code` the instructions.
    pub fn new(function: &Function, code: &'a PrimaryMap<Block, Vec<Inst>>) -> Self {
        let mut facts = function.value_map::<Facts<'a>>();
        // Backwards, so that all the uses of a result have been counted when it is reached.
        for &block in function.layout.iter().rev() {
            let passed = function.blocks[block].edges.iter().flat_map(|edge| &edge.args);
            passed.for_each(|&arg| facts[arg].uses += 1);
            for inst in code[block].iter().rev() {
                if let [result] = inst.results() {
                    facts[result.value].definition = Some((block, inst));
                }
                inst.arg_values().for_each(|arg| facts[arg].uses += 1);
                let is_address = match inst.op {
                    Op::Load { .. } | Op::Store { .. } => true,
                    Op::Advance | Op::Binary { op: BinaryOp::Add } => {
                        facts[inst.result()].is_only_an_address()
                            && function.values.as_constant(inst.arg(1)).is_some()
                    }
                    _ => false,
                };
                if is_address {
                    facts[inst.arg(0)].address_uses += 1;
                    facts[inst.arg(0)].is_base |=
                        !matches!(inst.op, Op::Load { .. } | Op::Store { .. });
                }
            }
        }
        Definitions { code, facts }
    }

    pub fn insts(&self) -> impl Iterator<Item = &'a Inst> + use<'a> {
        self.code.values().flatten()
    }

    pub fn inst(&self, value: Value) -> Option<&'a Inst> {
        Some(self.facts[value].definition?.1)
    }

    /// The operation and arguments of a value that is the result of integer arithmetic.
    pub fn binary(&self, value: Value) -> Option<(BinaryOp, Value, Value)> {
        let inst = self.inst(value)?;
        match inst.op {
            Op::Binary { op } => Some((op, inst.arg(0), inst.arg(1))),
            Op::Advance => Some((BinaryOp::Add, inst.arg(0), inst.arg(1))),
            _ => None,
        }
    }

    /// The arguments of a value that is the result of `op`.
    pub fn arguments(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        self.binary(value).filter(|found| found.0 == op).map(|(_, a, b)| (a, b))
    }

    pub fn is_in(&self, value: Value, block: Block) -> bool {
        self.facts[value].definition.is_some_and(|(own, _)| own == block)
    }

    pub fn is_never_reached(&self, block: Block) -> bool {
        is_never_reached(&self.code[block])
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.facts[value].uses > 0
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.facts[value].uses == 1
    }

    /// Whether a constant is added to it, to make the address of a load or store.
    pub fn is_base(&self, value: Value) -> bool {
        self.facts[value].is_base
    }

    pub fn is_shared(&self, value: Value) -> bool {
        self.facts[value].uses > 1
    }

    /// Whether absorbing its definition into its user in `block` saves an instruction, and does
    /// not keep its arguments alive for long.
    pub fn is_absorbable(&self, value: Value, block: Block) -> bool {
        self.has_one_use(value) && self.is_in(value, block)
    }

    pub fn is_only_an_address(&self, value: Value) -> bool {
        self.facts[value].is_only_an_address()
    }
}
