//! Parallel moves, put in an order in which they can happen one by one.

use rustc_hash::FxHashMap;

use super::Unsatisfiable;
use super::walk::Walker;
use crate::ir::{Inst, Operand, Place, Provenance, Type, Value};
use crate::machine::{Class, MachineOp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source<Op> {
    Place(Place),
    /// The operation that rematerialises the value.
    Remat(Op, Value),
}

impl<Op: MachineOp> Source<Op> {
    /// At least one side must be a register.
    pub fn moved_to(self, to: Place, ty: Type) -> Inst<Op> {
        match self {
            Source::Place(from) => copy(to, from, ty),
            Source::Remat(op, value) => {
                Inst::new(op, &[Operand::at(value, to)], &[] as &[Value], Provenance::default())
            }
        }
    }
}

pub fn copy<Op: MachineOp>(to: Place, from: Place, ty: Type) -> Inst<Op> {
    let copy = Op::copy(Op::spill_type(ty));
    Inst::new(copy, &[Operand::unnamed(to)], &[Operand::unnamed(from)], Provenance::default())
}

#[derive(Clone, Copy)]
struct Move<Op> {
    to: Place,
    from: Source<Op>,
    ty: Type,
    /// How many moves have yet to read `to`.
    readers: u32,
    is_made: bool,
}

pub struct ParallelMove<Op> {
    moves: Vec<Move<Op>>,
    /// The index of the move to each place.
    writers: FxHashMap<Place, usize>,
}

impl<Op: MachineOp> ParallelMove<Op> {
    pub fn new() -> Self {
        ParallelMove { moves: Vec::new(), writers: FxHashMap::default() }
    }

    /// Fails if something else goes to that place.
    pub fn add(&mut self, to: Place, from: Source<Op>, ty: Type) -> Result<(), Unsatisfiable> {
        if from == Source::Place(to) {
            return Ok(());
        }
        let index = *self.writers.entry(to).or_insert(self.moves.len());
        if index == self.moves.len() {
            self.moves.push(Move { to, from, ty, readers: 0, is_made: false });
        }
        if self.moves[index].from == from { Ok(()) } else { Err(Unsatisfiable) }
    }

    /// The move that overwrites what another reads.
    fn writer(&self, reader: usize) -> Option<usize> {
        let Source::Place(place) = self.moves[reader].from else { return None };
        self.writers.get(&place).copied()
    }
}

impl<Op: MachineOp> Walker<'_, '_, Op> {
    pub fn make_moves(&mut self) {
        let count = self.parallel.moves.len();
        if count == 0 {
            return;
        }
        for index in 0..count {
            if let Some(writer) = self.parallel.writer(index) {
                self.parallel.moves[writer].readers += 1;
            }
        }
        (0..count).for_each(|index| self.make_chain(index));
        // What is left are cycles.
        for first in 0..count {
            let Move { from: Source::Place(from), ty, is_made: false, .. } =
                self.parallel.moves[first]
            else {
                continue;
            };
            let rest = std::iter::successors(self.parallel.writer(first), |&index| {
                self.parallel.writer(index).filter(|_| index != first)
            });
            let has_slot = rest.map(|index| self.parallel.moves[index].to).any(is_slot);
            let aside =
                if has_slot { Place::Slot(self.spills.spare_slot()) } else { scratch::<Op>(ty) };
            self.make(aside, Source::Place(from), ty);
            let freed = self.parallel.writer(first).unwrap_or(first);
            self.parallel.moves[first].from = Source::Place(aside);
            self.parallel.moves[freed].readers = 0;
            self.make_chain(freed);
        }
        self.parallel.moves.drain(..).for_each(|made| _ = self.parallel.writers.remove(&made.to));
    }

    /// Makes a move if nothing waits to read its destination, and then those that this frees.
    fn make_chain(&mut self, mut index: usize) {
        while let Move { to, from, ty, readers: 0, is_made: false } = self.parallel.moves[index] {
            self.parallel.moves[index].is_made = true;
            self.make(to, from, ty);
            let Some(freed) = self.parallel.writer(index) else { return };
            self.parallel.moves[freed].readers -= 1;
            index = freed;
        }
    }

    fn make(&mut self, to: Place, from: Source<Op>, ty: Type) {
        if is_slot(to) && !matches!(from, Source::Place(Place::Register(_))) {
            self.done.push(from.moved_to(scratch::<Op>(ty), ty));
            return self.done.push(copy(to, scratch::<Op>(ty), ty));
        }
        self.done.push(from.moved_to(to, ty));
    }
}

fn is_slot(place: Place) -> bool {
    matches!(place, Place::Slot(_))
}

fn scratch<Op: MachineOp>(ty: Type) -> Place {
    Op::REGISTERS.scratch[Class::of(ty) as usize].place()
}
