//! Bringing the blocks of one function into another, with the values, slots and signatures that
//! they name. The inliner does that, and so does `compact`.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Block, BlockData, Facts, Immediate, SignatureId, Slot, Value, sized_map};

use crate::pass::Context;

/// `compact`: forgets the blocks, values and slots that earlier passes have left unused.
///
/// Every later pass has tables as large as those, and the inliner would copy them.
pub fn compact(cx: &Context<'_>, function: &mut Function) {
    let order = Cfg::new(function).order().to_vec();
    let mut old = Function::new(function.symbol, Default::default());
    std::mem::swap(&mut old.values, &mut function.values);
    std::mem::swap(&mut old.facts, &mut function.facts);
    std::mem::swap(&mut old.frame.slots, &mut function.frame.slots);
    std::mem::swap(&mut old.signatures, &mut function.signatures);
    std::mem::swap(&mut old.assemblies, &mut function.assemblies);
    let size = function.inst_count();
    function.values.reserve(2 * size);
    function.facts.reserve(size / 2);
    let mut blocks = std::mem::take(&mut function.blocks);
    function.layout.clear();
    let taken = order.into_iter().map(|block| (block, std::mem::take(&mut blocks[block])));
    Importer::new(cx, &old).import(function, taken);
}

pub struct Importer<'a> {
    from: &'a Function,
    values: SecondaryMap<Value, PackedOption<Value>>,
    slots: SecondaryMap<Slot, PackedOption<Slot>>,
    signatures: SecondaryMap<SignatureId, PackedOption<SignatureId>>,
    /// Whether a record is reason enough for a slot, as it is only at `-Og`.
    keeps_slots: bool,
}

impl<'a> Importer<'a> {
    pub fn new(cx: &Context<'_>, from: &'a Function) -> Self {
        let (slots, signatures) =
            (sized_map(from.frame.slots.len()), sized_map(from.signatures.len()));
        Importer {
            from,
            values: from.value_map(),
            slots,
            signatures,
            keeps_slots: !cx.kept.is_empty(),
        }
    }

    /// Adds `blocks`, whose edges lead only to each other, to the end of the layout. Returns their new names.
    pub fn import(
        &mut self,
        to: &mut Function,
        blocks: impl ExactSizeIterator<Item = (Block, BlockData<Op>)>,
    ) -> Vec<Block> {
        let mut names = SecondaryMap::<Block, PackedOption<Block>>::with_capacity(blocks.len());
        let mut imported = Vec::with_capacity(blocks.len());
        to.blocks.reserve(blocks.len());
        for (old, mut block) in blocks {
            self.code(to, &mut block);
            imported.push(to.blocks.push(block));
            names[old] = imported.last().copied().into();
        }
        // Records come last, so that they have no say in the order of the code's values and slots.
        for &new in &imported {
            let block = &mut to.blocks[new];
            block.edges.iter_mut().for_each(|edge| edge.target = names[edge.target].unwrap());
            let mut records = std::mem::take(&mut block.records);
            for assignment in records.iter_mut().filter_map(|record| record.assignment_mut()) {
                assignment.description =
                    assignment.description.take().and_then(|mut description| {
                        for operand in &mut description.operands {
                            *operand = self.existing(to, self.from.values.resolve(*operand))?;
                        }
                        Some(description)
                    });
            }
            to.blocks[new].records = records;
        }
        to.layout.extend(&imported);
        imported
    }

    fn code(&mut self, to: &mut Function, block: &mut BlockData<Op>) {
        block.params.iter_mut().for_each(|param| param.value = self.value(to, param.value));
        for inst in &mut block.insts {
            let Facts { flags, tag, .. } = self.from.facts.of(inst);
            inst.operands_mut().iter_mut().for_each(|it| it.value = self.value(to, it.value));
            match &mut inst.op {
                Op::Call { signature, .. } => {
                    let known = &mut self.signatures[*signature];
                    let add = || to.signatures.push(self.from.signatures[*signature].clone());
                    *signature = known.expand().unwrap_or_else(add);
                    *known = (*signature).into();
                }
                Op::Assembly { assembly, .. } => {
                    *assembly = to.assemblies.push(self.from.assemblies[*assembly].clone());
                }
                _ => {}
            }
            to.facts.state(inst, Facts { flags, tag, ..Facts::default() });
        }
        let passed = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
        passed.for_each(|arg| *arg = self.value(to, *arg));
    }

    /// None for a value that the code no longer computes.
    fn existing(&mut self, to: &mut Function, old: Value) -> Option<Value> {
        let exists = match self.from.values.as_immediate(old) {
            None => self.values[old].is_some(),
            Some(Immediate::Slot { slot, .. }) => self.keeps_slots || self.slots[slot].is_some(),
            Some(_) => true,
        };
        exists.then(|| self.value(to, old))
    }

    #[inline]
    fn value(&mut self, to: &mut Function, old: Value) -> Value {
        self.values[old].expand().unwrap_or_else(|| {
            let new = self.new_value(to, old);
            self.values[old] = new.into();
            new
        })
    }

    fn new_value(&mut self, to: &mut Function, old: Value) -> Value {
        let values = &self.from.values;
        let ty = values.ty(old);
        match values.as_immediate(old) {
            Some(Immediate::Wide { .. }) => {
                to.values.wide_constant(ty, values.limbs(old).unwrap_or_default())
            }
            Some(Immediate::Lanes { .. }) => {
                let lanes = values.lanes(old).unwrap_or_default().iter();
                let lanes: SmallVec<[_; 16]> = lanes.map(|&it| self.value(to, it)).collect();
                to.values.vector(&lanes)
            }
            None => to.values.fresh(ty),
            Some(Immediate::Slot { slot, offset }) => {
                let add = || to.frame.slots.push(self.from.frame.slots[slot]);
                let new = self.slots[slot].expand().unwrap_or_else(add);
                self.slots[slot] = new.into();
                to.values.immediate(ty, Immediate::Slot { slot: new, offset })
            }
            Some(immediate) => to.values.immediate(ty, immediate),
        }
    }
}
