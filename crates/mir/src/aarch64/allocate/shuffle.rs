//! Moves that must seem to happen all at once, put in an order in which they can happen one by one.

use rustc_hash::FxHashMap;

use super::walk::Walker;
use crate::aarch64::isa::{Access, Inst, Op, Register};
use crate::ir::{Operand, Place, Provenance, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Place(Place),
    /// An operation that makes the value from nothing.
    Recipe(Op, Value),
}

impl Source {
    /// At least one side must be a register.
    pub fn moved_to(self, to: Place, ty: Type) -> Inst {
        match self {
            Source::Place(from) => copy(to, from, ty),
            Source::Recipe(op, value) => {
                Inst::new(op, &[Operand::at(value, to)], &[] as &[Value], Provenance::default())
            }
        }
    }
}

/// What a value of this type is copied and spilled as.
pub fn container(ty: Type) -> Type {
    match ty {
        Type::F128 => ty,
        _ if ty.is_float() => Type::F64,
        _ => Type::I64,
    }
}

pub fn copy(to: Place, from: Place, ty: Type) -> Inst {
    let copy = Op::Copy { access: Access::of(container(ty)) };
    Inst::new(copy, &[Operand::unnamed(to)], &[Operand::unnamed(from)], Provenance::default())
}

#[derive(Clone, Copy)]
struct Move {
    to: Place,
    from: Source,
    ty: Type,
    /// How many moves have yet to read `to`.
    readers: u32,
    is_made: bool,
}

#[derive(Default)]
pub struct Shuffle {
    moves: Vec<Move>,
    /// The index of the move to each place.
    writers: FxHashMap<Place, usize>,
}

impl Shuffle {
    /// None if something else goes to that place.
    pub fn add(&mut self, to: Place, from: Source, ty: Type) -> Option<()> {
        if from == Source::Place(to) {
            return Some(());
        }
        let index = *self.writers.entry(to).or_insert(self.moves.len());
        if index == self.moves.len() {
            self.moves.push(Move { to, from, ty, readers: 0, is_made: false });
        }
        (self.moves[index].from == from).then_some(())
    }

    /// The move that overwrites what another reads.
    fn writer(&self, reader: usize) -> Option<usize> {
        let Source::Place(place) = self.moves[reader].from else { return None };
        self.writers.get(&place).copied()
    }
}

impl Walker<'_, '_> {
    pub fn make_moves(&mut self) {
        let count = self.shuffle.moves.len();
        if count == 0 {
            return;
        }
        for index in 0..count {
            if let Some(writer) = self.shuffle.writer(index) {
                self.shuffle.moves[writer].readers += 1;
            }
        }
        (0..count).for_each(|index| self.make_chain(index));
        // What is left are cycles.
        for first in 0..count {
            let Move { from: Source::Place(from), ty, is_made: false, .. } =
                self.shuffle.moves[first]
            else {
                continue;
            };
            let rest = std::iter::successors(self.shuffle.writer(first), |&index| {
                self.shuffle.writer(index).filter(|_| index != first)
            });
            let has_slot = rest.map(|index| self.shuffle.moves[index].to).any(is_slot);
            let aside = if has_slot { Place::Slot(self.spills.spare_slot()) } else { scratch(ty) };
            self.make(aside, Source::Place(from), ty);
            let freed = self.shuffle.writer(first).unwrap_or(first);
            self.shuffle.moves[first].from = Source::Place(aside);
            self.shuffle.moves[freed].readers = 0;
            self.make_chain(freed);
        }
        self.shuffle.moves.drain(..).for_each(|made| _ = self.shuffle.writers.remove(&made.to));
    }

    /// Makes a move if nothing waits to read its destination, and then those that this frees.
    fn make_chain(&mut self, mut index: usize) {
        while let Move { to, from, ty, readers: 0, is_made: false } = self.shuffle.moves[index] {
            self.shuffle.moves[index].is_made = true;
            self.make(to, from, ty);
            let Some(freed) = self.shuffle.writer(index) else { return };
            self.shuffle.moves[freed].readers -= 1;
            index = freed;
        }
    }

    fn make(&mut self, to: Place, from: Source, ty: Type) {
        if is_slot(to) && !matches!(from, Source::Place(Place::Register(_))) {
            self.done.push(from.moved_to(scratch(ty), ty));
            return self.done.push(copy(to, scratch(ty), ty));
        }
        self.done.push(from.moved_to(to, ty));
    }
}

fn is_slot(place: Place) -> bool {
    matches!(place, Place::Slot(_))
}

fn scratch(ty: Type) -> Place {
    if ty.is_float() { Register::FLOAT_SCRATCH } else { Register::SCRATCH }.place()
}
