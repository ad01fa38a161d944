//! MIR as text, which round-trips at every stage. `docs/mir.md` describes the format.
//!
//! Files of every released [`VERSION`] must stay readable. The names of stages, and the Rust names
//! of an operation's fields, are part of the format: `fixtures/text/vocabulary.txt` lists them.

#[macro_use]
mod macros;
#[macro_use]
mod declaration;

mod exceptions;
mod facts;
mod field;
mod labels;
mod lexer;
mod numbering;
mod operand;
mod parse_function;
mod parse_module;
mod parser;
mod print_function;
mod print_module;
mod printer;
mod signature;
mod source;
mod symbols;

pub use field::{Field, Spelling};
pub use parse_module::{Text, TextError};
pub use parser::{Parsed, Parser, SyntaxError};
pub use print_module::print;
pub(crate) use print_module::quote;
pub use printer::{Fields, Printer};

/// The version of the format that is written, and the latest that is read.
pub const VERSION: u32 = 1;

/// That of a constructor or destructor which gives none.
const DEFAULT_PRIORITY: u16 = varloc_emit::Initialiser::DEFAULT_PRIORITY;
