//! Which value each register holds at one point. A live value that none holds is in its slot, or
//! can be made again.

use cranelift_entity::packed_option::ReservedValue;

use crate::aarch64::isa::{Register, Registers};
use crate::ir::Value;

pub struct State {
    pub values: [Value; 64],
    pub occupied: Registers,
    /// Those whose value needs no store, since it is in its slot too or can be made again.
    pub saved: Registers,
}

impl Default for State {
    fn default() -> Self {
        let values = [Value::reserved_value(); 64];
        State { values, occupied: Registers::NONE, saved: Registers::NONE }
    }
}

impl State {
    /// What an occupied register holds.
    pub fn value(&self, register: Register) -> Value {
        self.values[usize::from(register.index())]
    }

    pub fn holds(&self, register: Register, value: Value) -> bool {
        self.occupied.contains(register) && self.value(register) == value
    }

    pub fn iter(&self) -> impl Iterator<Item = (Register, Value)> {
        self.occupied.iter().map(|register| (register, self.value(register)))
    }

    pub fn put(&mut self, register: Register, value: Value, is_saved: bool) {
        self.values[usize::from(register.index())] = value;
        self.occupied |= register;
        self.saved = if is_saved { self.saved | register } else { self.saved - register };
    }

    pub fn release(&mut self, registers: impl Into<Registers>) {
        self.occupied = self.occupied - registers;
    }
}

/// The states at the starts and ends of blocks, each without its empty registers.
#[derive(Default)]
pub struct Archive {
    values: Vec<Value>,
}

/// A state in the [`Archive`].
#[derive(Clone, Copy)]
pub struct Kept {
    first: u32,
    pub occupied: Registers,
    pub saved: Registers,
}

impl Archive {
    pub fn keep(&mut self, state: &State) -> Kept {
        let first = self.values.len() as u32;
        self.values.reserve(state.occupied.count());
        state.iter().for_each(|(_, value)| self.values.push(value));
        Kept { first, occupied: state.occupied, saved: state.saved }
    }

    #[inline]
    pub fn contents(&self, state: Kept) -> impl Iterator<Item = (Register, Value)> {
        state.occupied.iter().zip(self.values[state.first as usize..].iter().copied())
    }
}

/// Hands out registers in turn, so that a dead value lies in its own for as long as it can.
#[derive(Default)]
pub struct Rota {
    /// Those that have had their turn.
    taken: Registers,
}

impl Rota {
    /// Those that are better `spared` come late. Those that pass the first arguments come last,
    /// since some value may be about to need them.
    #[inline]
    pub fn next(&mut self, free: Registers, spared: Registers) -> Option<Register> {
        let temporaries = free - Registers::FIRST_ARGUMENTS;
        let Some(best) = [temporaries - spared, temporaries].into_iter().find(|it| !it.is_empty())
        else {
            return free.iter().last();
        };
        if (best - self.taken).is_empty() {
            self.taken = self.taken - best;
        }
        (best - self.taken).lowest().inspect(|&register| self.taken |= register)
    }
}
