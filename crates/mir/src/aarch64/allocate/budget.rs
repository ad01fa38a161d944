//! Keeps allocation linear in the size of a function.
//!
//! Both allocators do work for each value in each block that it is alive in. Where that would come
//! to too much, every value with a long life gets a spill slot of its own beforehand, and is
//! reloaded for each use outside its block. Few of them could have had a register anyway.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::aarch64::isa::{Access, Function, Inst, Op};
use crate::ir::{
    Align, Block, Opcode, Operand, Place, Provenance, Slot, SlotData, SlotKind, Value,
};

/// How many pairs of a value and a block that it is alive in are allowed for each instruction.
const PAIRS_PER_INSTRUCTION: usize = 100;

/// A value that is alive in more blocks than this has a long life.
const LONG_LIFE: usize = 32;

/// The ranks in the layout of the first and last blocks that a value may be alive in.
#[derive(Clone, Copy, Default)]
struct Life {
    first: usize,
    last: usize,
}

/// Gives the number of values that it spilled.
pub fn spill_long_lives(function: &mut Function) -> usize {
    if function.layout.len() <= PAIRS_PER_INSTRUCTION {
        return 0;
    }
    let lives = lives(function);
    let pairs: usize = lives.values().map(|life| life.last - life.first).sum();
    if pairs <= PAIRS_PER_INSTRUCTION * function.insts().count() {
        return 0;
    }
    let before = function.frame.slots.len();
    let mut spiller = Spiller { function, lives, slots: SecondaryMap::new(), insts: Vec::new() };
    (0..spiller.function.layout.len()).for_each(|rank| spiller.rewrite(rank));
    function.frame.slots.len() - before
}

fn lives(function: &Function) -> SecondaryMap<Value, Life> {
    let cycles = cycles(function);
    let mut lives = SecondaryMap::<Value, Life>::with_capacity(function.values.count());
    for (rank, &block) in function.layout.iter().enumerate() {
        let block = &function.blocks[block];
        let defined = block.insts.iter().flat_map(Inst::results).chain(&block.params);
        for value in defined.filter_map(|operand| operand.name()) {
            lives[value] = Life { first: rank, last: rank };
        }
        let args = block.insts.iter().flat_map(Inst::args).filter_map(|arg| arg.name());
        for value in args.chain(block.edges.iter().flat_map(|edge| edge.args.iter().copied())) {
            // What enters a cycle is alive all the way round it.
            let (life, cycle) = (&mut lives[value], cycles[rank]);
            life.last = life.last.max(if life.first < cycle.first { cycle.last } else { rank });
        }
    }
    lives
}

/// For each rank, the whole run of blocks around it that back edges span.
fn cycles(function: &Function) -> Vec<Life> {
    let mut ranks = SecondaryMap::<Block, usize>::new();
    function.layout.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let mut last_sources: Vec<usize> = (0..function.layout.len()).collect();
    for (rank, &block) in function.layout.iter().enumerate() {
        for target in function.blocks[block].successors().map(|target| ranks[target]) {
            last_sources[target] = last_sources[target].max(rank);
        }
    }
    let mut cycles = Vec::with_capacity(last_sources.len());
    let mut last = 0;
    for (rank, source) in last_sources.into_iter().enumerate() {
        last = last.max(source);
        if last == rank {
            cycles.resize(rank + 1, Life { first: cycles.len(), last });
        }
    }
    cycles
}

struct Spiller<'a> {
    function: &'a mut Function,
    lives: SecondaryMap<Value, Life>,
    slots: SecondaryMap<Value, PackedOption<Slot>>,
    insts: Vec<Inst>,
}

impl Spiller<'_> {
    fn rewrite(&mut self, rank: usize) {
        let id = self.function.layout[rank];
        let mut block = std::mem::take(&mut self.function.blocks[id]);
        block.params.iter().for_each(|&param| self.spill(param));
        for mut inst in block.insts.drain(..) {
            if inst.op.is_terminator() {
                let passed = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
                passed.for_each(|arg| self.reload(arg, rank));
            }
            let named = inst.args_mut().iter_mut().filter(|arg| arg.name().is_some());
            named.for_each(|arg| self.reload(&mut arg.value, rank));
            self.insts.push(inst.clone());
            inst.results().iter().for_each(|&result| self.spill(result));
        }
        block.insts.append(&mut self.insts);
        self.function.blocks[id] = block;
    }

    fn spill(&mut self, defined: Operand) {
        let is_long = |&value: &Value| self.lives[value].last - self.lives[value].first > LONG_LIFE;
        let Some(value) = defined.name().filter(is_long) else { return };
        if matches!(defined.place, Some(Place::Slot(_))) {
            return;
        }
        let access = Access::of_register(self.function.values.ty(value));
        let align = Align::STACK.at_offset(access.bytes().into());
        let data = SlotData { size: access.bytes(), align, offset: None, kind: SlotKind::Spill };
        let slot = self.function.frame.slots.push(data);
        self.slots[value] = slot.into();
        let home = Operand::unnamed(Place::Slot(slot));
        self.insts.push(Inst::new(Op::Copy { access }, &[home], &[value], Provenance::default()));
    }

    fn reload(&mut self, value: &mut Value, rank: usize) {
        let Some(slot) = self.slots[*value].expand().filter(|_| self.lives[*value].first != rank)
        else {
            return;
        };
        let (ty, home) = (self.function.values.ty(*value), Operand::at(*value, Place::Slot(slot)));
        *value = self.function.values.fresh(ty);
        let copy = Op::Copy { access: Access::of_register(ty) };
        self.insts.push(Inst::new(copy, &[*value], &[home], Provenance::default()));
    }
}
