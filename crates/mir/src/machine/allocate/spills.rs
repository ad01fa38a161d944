//! Spill slots, and where values are stored to them.
//!
//! The walk stores a value wherever it loses its register, to a slot that only its web has. A value
//! never changes, so one store at its definition replaces those stores if it runs no more often.
//! Then webs that are never live together share slots. The slot to reuse is the one whose value died
//! longest ago.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;

use super::moves::copy;
use super::usage::Usage;
use crate::analysis::{Pool, Webs};
use crate::ir::{Align, Frame, Function, Inst, Operand, Place, Slot, SlotData, SlotKind, Value};
use crate::machine::{MachineOp, Register, Role};

/// How many slots a function gets before any is reused.
const FREE_SLOTS: u32 = 16;

/// What one more instruction costs, even if it never runs, beside one that runs once for each call.
const SIZE_COST: f32 = 0.125;

/// A slot until the walk is over.
struct Provisional {
    /// None for the slot that breaks cycles of moves.
    leader: Option<Value>,
    /// The first and last points at which an edge writes it.
    written: Option<(u32, u32)>,
}

pub struct Spills {
    /// The number of the first provisional slot.
    first: usize,
    slots: Vec<Provisional>,
    numbers: FxHashMap<Option<Value>, Slot>,
    /// What the stores of each value cost.
    costs: FxHashMap<Value, f32>,
    /// The block parameters that start in a register.
    parameters: Vec<(Value, Register)>,
}

impl Spills {
    pub fn new(frame: &Frame) -> Self {
        let (slots, numbers, costs, parameters) = Default::default();
        Spills { first: frame.slots.len(), slots, numbers, costs, parameters }
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn slot(&mut self, leader: Value) -> Slot {
        self.provisional(Some(leader))
    }

    pub fn spare_slot(&mut self) -> Slot {
        self.provisional(None)
    }

    /// The same, for a move at the end of a block, which may not share a slot with the others there.
    pub fn slot_on_edge(&mut self, leader: Value, end: u32) -> Slot {
        let slot = self.slot(leader);
        let (first, last) = self.slots[slot.index() - self.first].written.get_or_insert((end, end));
        (*first, *last) = (end.min(*first), end.max(*last));
        slot
    }

    fn provisional(&mut self, leader: Option<Value>) -> Slot {
        *self.numbers.entry(leader).or_insert_with(|| {
            self.slots.push(Provisional { leader, written: None });
            Slot::new(self.first + self.slots.len() - 1)
        })
    }

    pub fn note_store(&mut self, value: Value, frequency: f32) {
        *self.costs.entry(value).or_insert(-SIZE_COST) += frequency + SIZE_COST;
    }

    pub fn note_parameter(&mut self, value: Value, register: Register) {
        self.parameters.push((value, register));
    }

    pub fn finish<Op: MachineOp>(
        self,
        function: &mut Function<Op>,
        usage: &Usage<'_, Op>,
        webs: &Webs,
    ) {
        if self.slots.is_empty() {
            return;
        }
        self.store_at_definitions(function, usage);
        let slots = self.lay_out(function, usage, webs);
        for &block in &function.layout {
            for operand in function.blocks[block].insts.iter_mut().flat_map(Inst::operands_mut) {
                if let Some(Place::Slot(slot)) = &mut operand.place
                    && let Some(index) = slot.index().checked_sub(self.first)
                {
                    *slot = slots[index];
                }
            }
        }
    }

    /// A definition comes before all the stores of its value in the layout.
    fn store_at_definitions<Op: MachineOp>(
        &self,
        function: &mut Function<Op>,
        usage: &Usage<'_, Op>,
    ) {
        let Function { layout, blocks, values, .. } = function;
        let mut undecided = self.costs.clone();
        let mut stored = EntitySet::new();
        let registers: FxHashMap<_, _> = self.parameters.iter().copied().collect();
        let mut insts = Vec::new();
        for &id in layout.iter() {
            let mut store = |defined: Operand, stored: &mut EntitySet<Value>| {
                let cost = undecided.remove(&defined.name()?)?;
                let register = Register::of(defined).or(registers.get(&defined.value).copied())?;
                let slot = Place::Slot(self.numbers[&Some(usage.leader(defined.value))]);
                (usage.frequencies[id] <= cost && stored.insert(defined.value))
                    .then(|| copy(slot, register.place(), values.ty(defined.value)))
            };
            let block = &mut blocks[id];
            insts.extend(block.params.iter().filter_map(|&param| store(param, &mut stored)));
            for inst in block.insts.drain(..) {
                if self.stored_by(&inst).is_some_and(|value| stored.contains(value)) {
                    continue;
                }
                let at = insts.len();
                insts.extend(inst.results().iter().filter_map(|&it| store(it, &mut stored)));
                insts.insert(at, inst);
            }
            block.insts.append(&mut insts);
        }
    }

    /// The value, if this is one of the walk's stores.
    fn stored_by<Op: MachineOp>(&self, inst: &Inst<Op>) -> Option<Value> {
        match (inst.op.role(), inst.operands()) {
            (Role::Copy { .. }, &[Operand { place: Some(Place::Slot(slot)), .. }, from]) => {
                from.name().filter(|_| slot.index() >= self.first)
            }
            _ => None,
        }
    }

    /// The frame's slot for each provisional one.
    fn lay_out<Op: MachineOp>(
        &self,
        function: &mut Function<Op>,
        usage: &Usage<'_, Op>,
        webs: &Webs,
    ) -> Vec<Slot> {
        let span = |slot: &Provisional| -> Range<u32> {
            let hull = slot.leader.and_then(|leader| webs.lifetime(leader).hull());
            let Range { start, end } = hull.unwrap_or(0..u32::MAX);
            let (first, last) = slot.written.unwrap_or((u32::MAX, 0));
            start.min(first - 1)..end.max(last + 1)
        };
        let mut spans: Vec<_> = self.slots.iter().map(span).enumerate().collect();
        spans.sort_by_key(|(_, span)| span.start);
        let widest = Op::REGISTERS.widest;
        let mut pools = [(); 2].map(|()| (Pool::default(), Vec::new()));
        let mut slots = vec![Slot::new(0); spans.len()];
        for (index, span) in spans {
            let leader = self.slots[index].leader;
            let ty = leader.map_or(widest, |leader| Op::spill_type(function.values.ty(leader)));
            let (pool, made) = &mut pools[usize::from(ty == widest)];
            let number = pool.take(&span, pool.count() >= FREE_SLOTS && !usage.returns_twice);
            if number as usize == made.len() {
                let (size, align, kind) = (ty.bytes(), Align::of(ty), SlotKind::Spill);
                made.push(function.frame.slots.push(SlotData::new(size, align, kind)));
            }
            slots[index] = made[number as usize];
        }
        slots
    }
}
