//! The program, in whichever engine runs it.
//!
//! An engine runs beside the thread that serves the debugger. It reports each stop and the program's
//! end as an [`Event`](super::Event). The first stop is before any of the module's code has run.

mod node;
mod wasmtime;

use std::collections::BTreeSet;
use std::ops::Range;

use ::wasmtime::Trap;
use gdbstub::target::ext::breakpoints::WatchKind;

pub use self::node::Node;
pub use self::wasmtime::Wasmtime;
use super::own_code::Site;
use crate::machine::{Place, Unmapped, Word};

/// The pc of a frame that stands for the JavaScript around a module. A code section starts with a
/// count and a size, so neither this address nor the one before it is in a function.
pub const HOST: u64 = 1;

/// Why the program stopped.
#[derive(Clone, Copy)]
pub enum Cause {
    Step,
    Breakpoint,
    Interrupt,
    /// An exception is about to look for its handler.
    Throw,
    /// An exception has been thrown that nothing is going to handle.
    Uncaught,
    /// The last handler has passed an exception on. The frames that threw it are gone.
    Unwanted {
        thrown_at: Site,
    },
    /// The instruction at `by`, which has just run, touched a watchpoint.
    Watchpoint {
        watchpoint: Watchpoint,
        by: u64,
    },
    /// It dies when it goes on. If the stack overflowed, the stop is at the call that didn't fit.
    Trap(Trap),
}

/// A stop before an instruction.
pub struct Stop {
    pub cause: Cause,
    /// That instruction, then each caller's return address. Never empty.
    pub stack: Vec<u64>,
}

/// Where the program is to stop next.
#[derive(Default)]
pub struct Until {
    pub addresses: BTreeSet<u64>,
    /// Stop before any instruction. Each change of this may patch the whole module.
    pub anywhere: bool,
    pub on_throw: bool,
    pub watchpoints: Vec<Watchpoint>,
}

/// Some bytes of memory, and which accesses to them stop the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Watchpoint {
    pub address: u64,
    pub length: u64,
    pub kind: WatchKind,
}

impl Watchpoint {
    fn bytes(self) -> Range<u64> {
        self.address..self.address + self.length
    }

    fn sees_reads(self) -> bool {
        self.kind != WatchKind::Write
    }

    fn sees_writes(self) -> bool {
        self.kind != WatchKind::Read
    }
}

/// A handle on the program. Only [`Guest::interrupt`] suits a running one.
pub trait Guest: Send {
    /// Lets the program go on.
    fn resume(&self, until: Until);

    /// Stops the program as soon as it runs the module's code.
    fn interrupt(&self);

    /// Takes back any interrupt, whether or not the program has stopped for it.
    fn forget_interrupt(&self);

    /// Whether it heeds [`Until::watchpoints`].
    fn can_watch(&self) -> bool {
        false
    }

    /// What a place holds in a frame.
    fn read(&self, frame: usize, place: Place) -> Option<Word>;

    /// As many of `length` bytes as the memory has at `address`.
    fn read_memory(&self, address: usize, length: usize) -> Option<Vec<u8>>;

    /// Writes all the bytes, or none.
    fn write_memory(&self, address: usize, bytes: Vec<u8>) -> Result<(), Unmapped>;
}
