//! What attributes promise about a call's use of memory. No code depends on it, only debug records.

use crate::model::{Argument, ModRef};

/// What a function may do with the memory that a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it may read it, so that the caller must have stored everything.
    pub reads: bool,
    pub writes: bool,
    /// Whether it may keep the address, and use it after it has returned.
    pub keeps: bool,
    /// Whether the memory is the function's own, so that nobody reads it after the return.
    pub is_consumed: bool,
    /// The start and end of the first run of bytes that it is sure to write before it reads them.
    pub initialised: (u32, u32),
    /// The end of the last such run.
    pub initialised_end: u32,
    /// The size of the object, if that is given.
    pub extent: Option<u32>,
}

impl Default for Access {
    fn default() -> Self {
        Access {
            reads: true,
            writes: true,
            keeps: true,
            is_consumed: false,
            initialised: (0, 0),
            initialised_end: 0,
            extent: None,
        }
    }
}

impl Access {
    /// Takes note of a parameter's attribute.
    pub fn note(&mut self, name: &[u8], argument: &Argument) {
        match (name, argument) {
            (b"writeonly", _) => self.reads = false,
            (b"readonly", _) => self.writes = false,
            (b"readnone", _) => (self.reads, self.writes) = (false, false),
            (b"nocapture", _) => self.keeps = false,
            (_, Argument::Captures { other, .. }) => self.keeps = other.provenance,
            (b"dead_on_return", _) => self.is_consumed = true,
            (b"dereferenceable", &Argument::Number(bytes)) => self.extent = bytes.try_into().ok(),
            (b"initializes", Argument::Ranges(ranges)) => {
                let run = |&(start, end)| u32::try_from(start).ok().zip(u32::try_from(end).ok());
                let mut runs = ranges.iter().map_while(run);
                self.initialised = runs.next().unwrap_or_default();
                self.initialised_end = runs.last().unwrap_or(self.initialised).1;
            }
            _ => {}
        }
    }

    /// What two descriptions of one call say together.
    pub fn and(self, other: Access) -> Access {
        let initialised = self.initialised.max(other.initialised);
        Access {
            reads: self.reads && other.reads,
            writes: self.writes && other.writes,
            keeps: self.keeps && other.keeps,
            is_consumed: self.is_consumed || other.is_consumed,
            initialised,
            initialised_end: self.initialised_end.max(other.initialised_end),
            extent: self.extent.max(other.extent),
        }
    }

    /// The same, in a function with these effects.
    pub fn within(mut self, effects: Effects) -> Access {
        self.reads &= !effects.never_reads_arguments;
        self.writes &= !effects.never_writes_arguments;
        self
    }
}

/// What a function promises not to do with memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effects {
    never_reads_arguments: bool,
    never_writes_arguments: bool,
    /// Whether it reads no memory of the program's but what its arguments point to.
    pub never_reads_elsewhere: bool,
}

impl Effects {
    /// Takes note of a function attribute. Those before `memory` are LLVM 15's and older.
    pub fn note(&mut self, name: &[u8], argument: &Argument) {
        let [none, read, write, both] =
            [(false, false), (true, false), (false, true), (true, true)]
                .map(|(reads, writes)| ModRef { reads, writes });
        let (of_arguments, elsewhere) = match (name, argument) {
            (b"readnone" | b"inaccessiblememonly", _) => (none, none),
            (b"readonly", _) => (read, read),
            (b"writeonly", _) => (write, write),
            (b"argmemonly" | b"inaccessiblemem_or_argmemonly", _) => (both, none),
            (_, Argument::Memory(effects)) => (effects.arguments, effects.other),
            _ => return,
        };
        self.never_reads_arguments |= !of_arguments.reads;
        self.never_writes_arguments |= !of_arguments.writes;
        self.never_reads_elsewhere |= !elsewhere.reads;
    }

    /// The promises of both.
    pub fn max(self, other: Effects) -> Effects {
        Effects {
            never_reads_arguments: self.never_reads_arguments || other.never_reads_arguments,
            never_writes_arguments: self.never_writes_arguments || other.never_writes_arguments,
            never_reads_elsewhere: self.never_reads_elsewhere || other.never_reads_elsewhere,
        }
    }
}
