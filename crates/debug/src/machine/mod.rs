//! The machines that run programs, behind one interface.
//!
//! A machine runs a program to its end, and on the way shows each stop to an [`Observer`]. It
//! knows registers, memory and how to find callers, and nothing of variables.

mod aarch64;
pub mod wasm;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::image::{Code, Image, Target};
use crate::world::World;

/// The C source of the agent, which lets a program pause of its own accord.
pub const AGENT: &str = include_str!("agent.c");

/// Stands for the entry of a function that a wasm module imports. No code is at this address.
pub const IMPORTED: u64 = 0;

/// Something other than memory that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An AArch64 register, by its DWARF number.
    Register(u16),
    /// A wasm local.
    Local(u32),
    /// A wasm global.
    Global(u32),
    /// A slot of a wasm function's operand stack, counted from the bottom.
    Operand(u32),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Place::Register(31) => f.write_str("sp"),
            Place::Register(number @ 64..) => write!(f, "v{}", number - 64),
            Place::Register(number) => write!(f, "x{number}"),
            Place::Local(index) => write!(f, "local {index}"),
            Place::Global(index) => write!(f, "global {index}"),
            Place::Operand(index) => write!(f, "operand {index}"),
        }
    }
}

/// The content of a [`Place`].
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// The value, zero-extended.
    pub bits: u128,
    /// The width of the place in bits.
    pub width: u32,
}

/// Where an instruction sends control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Somewhere in its own function.
    Within,
    /// Into a function.
    Call {
        /// The callee's entry, unless the call is indirect.
        direct: Option<u64>,
        /// Whether the callee takes over this function's frame.
        tail: bool,
    },
    /// Back to the caller.
    Return,
    /// To a handler, in its own function or in a caller.
    Throw,
}

/// The instruction that a program is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// Its address.
    pub pc: u64,
    /// The address after it.
    pub next: u64,
    /// Where it sends control.
    pub flow: Flow,
    /// Whether it is its function's entry, or follows a call.
    pub is_way_in: bool,
}

/// A call that names its callee, and returns.
pub struct DirectCall {
    /// The instruction's bytes.
    pub code: Range<u64>,
    /// The callee's entry.
    pub callee: u64,
}

/// A function's activation, on the machine's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The next instruction in frame 0, and the return address in the others.
    pub pc: u64,
    /// A measure of the stack in use that is greater in a callee than at its caller's entry, and
    /// is the same before and after a call.
    pub depth: u64,
}

/// Some of the memory that was asked for cannot be read.
pub struct Unmapped;

/// A program that has stopped. Frames are numbered from the innermost, 0.
pub trait Stopped {
    /// The instruction that runs next.
    fn instruction(&mut self) -> Instruction;
    /// A frame, unless there are fewer or it can't be found.
    fn frame(&mut self, frame: usize) -> Option<Frame>;
    /// What a place holds, as a frame sees it.
    fn read(&mut self, frame: usize, place: Place) -> Option<Word>;
    /// A frame's canonical frame address, where the target has one.
    fn canonical_frame_address(&mut self, frame: usize) -> Option<u64>;
    /// Where the first thread's variables start, in an ELF program that has the [`AGENT`].
    fn thread_variables(&mut self) -> Option<u64> {
        None
    }
    /// Fills `buffer` from memory.
    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Unmapped>;
    /// Stops no more in the traced function with this entry.
    fn untrace(&mut self, entry: u64) -> Result<()>;
    /// Stops no more at this instruction, which must be no way into its function or out of it. A
    /// machine may stop there all the same.
    fn mute(&mut self) -> Result<()>;
}

/// What an [`Observer`] wants to happen after a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    /// Run to the next stop.
    Resume,
    /// End the program here.
    Kill,
}

/// Looks at a program whenever it stops.
pub trait Observer: Send + 'static {
    /// Called before each instruction that the [`Plan`] stops at.
    fn stopped(&mut self, program: &mut dyn Stopped) -> Result<Then>;
}

/// An observer for a run without stops.
impl Observer for () {
    fn stopped(&mut self, _: &mut dyn Stopped) -> Result<Then> {
        Ok(Then::Resume)
    }
}

/// How to run a program.
pub struct Plan {
    /// The entries of the functions to stop in, before every instruction.
    pub traced: Vec<u64>,
    /// Other instructions to stop before.
    pub breakpoints: Vec<u64>,
    /// The program's arguments, after its name.
    pub arguments: Vec<String>,
    /// Its folders, environment and input.
    pub world: World,
    /// How long it may run from one stop to the next, or to its end.
    pub patience: Option<Duration>,
    /// Whether it is linked with the [`AGENT`]. On AArch64 its breakpoints are then far faster, but
    /// no function can be traced.
    pub has_agent: bool,
    /// How many bytes lower to start an AArch64 stack, with the arguments and environment on it.
    pub stack_shift: usize,
}

impl Plan {
    /// A run without stops.
    pub fn new(arguments: &[String], world: World) -> Plan {
        let (traced, breakpoints, arguments) = (Vec::new(), Vec::new(), arguments.to_vec());
        Plan {
            traced,
            breakpoints,
            arguments,
            world,
            patience: None,
            has_agent: false,
            stack_shift: 0,
        }
    }

    fn has_stops(&self) -> bool {
        !(self.traced.is_empty() && self.breakpoints.is_empty())
    }
}

/// What a run is taken to be in once it has exhausted its [`Plan::patience`].
const ENDLESS: &str = "what seems to be an endless loop";

/// What killed a program.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Death {
    /// The trap or the signal, in words.
    pub cause: String,
    /// Its frames, innermost first, if they are known.
    pub stack: Vec<DeadFrame>,
}

impl Death {
    fn of(cause: impl ToString) -> Death {
        Death { cause: cause.to_string(), stack: Vec::new() }
    }
}

/// A frame of a program that has died.
#[derive(Debug)]
pub struct DeadFrame {
    /// Its function's symbol.
    pub symbol: String,
    /// The instruction that it was running, unless that is outside the image.
    pub pc: Option<u64>,
}

/// How a run ended.
pub struct Ending {
    /// The exit status, or what killed the program.
    pub status: Result<u8, Death>,
    /// What it wrote to standard output.
    pub output: Vec<u8>,
    /// What it wrote to standard error.
    pub errors: Vec<u8>,
}

/// Runs a program, and gives the observer back.
pub fn run<O: Observer>(image: &Arc<Image>, plan: &Plan, observer: O) -> Result<(O, Ending)> {
    match image.target {
        Target::Wasm32 => wasm::run(image, plan, observer),
        Target::Aarch64 => aarch64::run(image, plan, observer),
    }
}

/// A word to store in a [`Puppet`]'s memory.
#[derive(Clone, Copy)]
pub struct Poke {
    /// Where it goes.
    pub address: u64,
    /// What goes there.
    pub word: u32,
}

/// A program that runs until it calls the [`AGENT`], and then waits. Dropping it ends the program.
pub trait Puppet {
    /// Waits for the next pause, and returns the address that the program hands over. `None` if the
    /// program has ended.
    fn wait(&mut self) -> Result<Option<u64>>;
    /// Fills `buffer` from the memory of a program that pauses.
    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Unmapped>;
    /// Stores some words, and ends the pause.
    fn resume(&mut self, pokes: &[Poke]) -> Result<()>;
    /// How the program has ended.
    fn ending(&mut self) -> Result<Ending>;
}

/// Starts a program with no stops.
pub fn puppet(image: &Image, plan: &Plan) -> Result<Box<dyn Puppet>> {
    match image.target {
        Target::Wasm32 => Ok(Box::new(wasm::Instance::new(image, plan)?)),
        Target::Aarch64 => aarch64::puppet(image, plan),
    }
}

/// The direct calls in a function.
pub fn calls(image: &Image, function: &Code) -> Result<Vec<DirectCall>> {
    let call = |Instruction { pc, next, flow, .. }| match flow {
        Flow::Call { direct: Some(callee), tail: false } => {
            Some(DirectCall { code: pc..next, callee })
        }
        _ => None,
    };
    Ok(match image.target {
        Target::Wasm32 => {
            wasm::code::instructions(image, function.entry)?.into_iter().filter_map(call).collect()
        }
        Target::Aarch64 => aarch64::calls(image, function),
    })
}
