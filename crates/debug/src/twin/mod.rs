//! The truth: what each variable held, according to the IR alone.
//!
//! The twin is the program's IR, rewritten so that each debug record, store, call and return logs
//! itself, and compiled by llc. It runs twice, with different addresses and with different bytes
//! in uninitialised memory. A value on which the runs agree is the truth. One on which they differ
//! is a pointer to the same place in the same object, or else is not comparable.

mod function;
mod history;
mod instrument;
mod log;
mod objects;
mod records;
mod replay;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub use self::history::{Entry, Evidence, Held, Milestone, Truth};
pub use self::instrument::{GLOBAL_ALIGNMENT, is_helper, with_aligned_globals};
pub use self::log::Log;
pub use self::objects::{Objects, Table};
use crate::image::Target;
use crate::ir::{Expression, VariableKey};
use crate::machine::Place;

/// The C source of the functions that the twin calls.
pub const RUNTIME: &str = include_str!("runtime.c");

/// Time within one activation of a function.
pub type Tick = u32;
/// An index into [`Twin::variables`].
pub type VariableId = usize;

/// What the numbers in the twin's log mean.
pub struct Twin {
    /// What it runs on.
    pub target: Target,
    /// The functions that log, by the number that they log under.
    pub functions: Vec<Function>,
    /// The variables of all of them.
    pub variables: Vec<Variable>,
    /// Every function and object that has an address, in the order of the [`Table`]s.
    pub symbols: Vec<Symbol>,
    /// Whether any function has a landing pad.
    pub has_pads: bool,
    /// How many symbols each module has.
    modules: Vec<usize>,
    sites: Vec<Site>,
}

/// A function or a global object.
pub struct Symbol {
    /// Its name in the IR, without the `@`.
    pub name: String,
    /// Whether it is a function that both programs call exactly when the IR does.
    pub is_milestone: bool,
}

/// A function that the IR defines.
pub struct Function {
    /// An index into [`Twin::symbols`].
    pub symbol: usize,
    /// Its own, and those of the functions inlined into it. Several may have one key, as when a
    /// destructor is inlined on each way out of a scope.
    pub variables: FxHashMap<VariableKey, Vec<VariableId>>,
}

/// A variable, in one inlined copy of its function.
#[derive(Clone, Copy, Default)]
pub struct Variable {
    /// Whether a `#dbg_declare` gives it a home for its whole life.
    pub declared: bool,
    /// Whether `#dbg_assign` gives it a home that values may stand in for.
    assigned: bool,
    /// Whether it lives in memory that the twin can't follow.
    pub lost: bool,
}

/// Some bytes of a variable. The range ends at `usize::MAX` if it is the whole.
#[derive(Clone)]
struct Part {
    variable: VariableId,
    bytes: Range<usize>,
}

/// A place in the twin's code that logs.
enum Site {
    /// A debug record that assigns.
    Record { part: Part, content: Content },
    /// A part of a variable starts to live in memory.
    Home(Part),
    /// An instruction that writes to memory.
    Write(Write),
    /// A call, with its callee's symbol if it is direct, and how that writes to memory.
    Call { callee: Option<usize>, write: Write },
    /// A function's entry, with the place and width of each argument that it logs.
    Arguments(Vec<(Place, u32)>),
    /// The top of a loop.
    Loop,
}

/// What a debug record assigns.
enum Content {
    /// The result of an expression, whose operands of these widths are logged.
    Computed { widths: Vec<u32>, expression: Expression },
    /// Zero in every byte.
    Zeros,
    /// What is now in the variable's home.
    Memory,
    /// A value that the IR has lost.
    Killed,
    /// A value that the IR has, but that we can't work out.
    Opaque,
}

/// What a write to a variable's home does to the variable.
enum Write {
    /// It assigns what it writes.
    Plain,
    /// It belongs to `#dbg_assign`s of these parts. Where the flag is set, the record gives the
    /// value and says when it is assigned, and the store may be early or late.
    Linked {
        parts: Vec<(Part, bool)>,
        /// Whether a record follows in the same block. If not, that may be lost or false.
        is_paired: bool,
    },
    /// It writes what depends on the back end, as `setjmp` does.
    Opaque,
}

/// The space that an operand of this width takes in the log.
fn operand_bytes(width: u32) -> usize {
    width.div_ceil(64) as usize * 8
}
