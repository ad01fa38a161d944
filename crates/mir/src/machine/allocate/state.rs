//! Which value each register holds at one point. A live value that none holds is in its slot, or
//! can be rematerialised.

use cranelift_entity::packed_option::ReservedValue;

use crate::ir::Value;
use crate::machine::{MachineOp, Register, Registers};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The value needs no store, since it is in its slot too or can be rematerialised.
    #[default]
    Clean,
    Dirty,
}

impl Status {
    pub fn of(register: Register, clean: Registers) -> Self {
        if clean.contains(register) { Status::Clean } else { Status::Dirty }
    }
}

pub struct State {
    pub values: [Value; 64],
    pub occupied: Registers,
    /// Those that are [clean](Status::Clean).
    pub clean: Registers,
}

impl Default for State {
    fn default() -> Self {
        let values = [Value::reserved_value(); 64];
        State { values, occupied: Registers::NONE, clean: Registers::NONE }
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

    pub fn put(&mut self, register: Register, value: Value, status: Status) {
        self.values[usize::from(register.index())] = value;
        self.occupied |= register;
        self.clean = match status {
            Status::Clean => self.clean | register,
            Status::Dirty => self.clean - register,
        };
    }

    pub fn release(&mut self, registers: impl Into<Registers>) {
        self.occupied = self.occupied - registers;
    }
}

/// The states at the starts and ends of blocks, each without its empty registers.
#[derive(Default)]
pub struct Snapshots {
    values: Vec<Value>,
}

/// One of the [`Snapshots`].
#[derive(Clone, Copy)]
pub struct Snapshot {
    first: u32,
    pub occupied: Registers,
    pub clean: Registers,
}

impl Snapshots {
    pub fn take(&mut self, state: &State) -> Snapshot {
        let first = self.values.len() as u32;
        self.values.reserve(state.occupied.count());
        state.iter().for_each(|(_, value)| self.values.push(value));
        Snapshot { first, occupied: state.occupied, clean: state.clean }
    }

    #[inline]
    pub fn contents(&self, state: Snapshot) -> impl Iterator<Item = (Register, Value)> {
        state.occupied.iter().zip(self.values[state.first as usize..].iter().copied())
    }
}

/// Hands out registers in turn, so that a dead value stays visible for as long as it can.
#[derive(Default)]
pub struct RoundRobin {
    /// Those that have had their turn.
    taken: Registers,
}

impl RoundRobin {
    /// Those that are better `spared` come late. Those that pass the first arguments come last,
    /// since some value may be about to need them.
    #[inline]
    pub fn next<Op: MachineOp>(&mut self, free: Registers, spared: Registers) -> Option<Register> {
        let temporaries = free - Op::REGISTERS.first_arguments;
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
