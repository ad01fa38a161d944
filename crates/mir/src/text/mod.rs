//! MIR as text, which round-trips at every stage. `docs/mir.md` describes the format.
//!
//! Files of every released [`VERSION`] must stay readable. The names of stages, and the Rust names
//! of an operation's fields, are part of the format: `fixtures/text/vocabulary.txt` lists them.

#[macro_use]
mod macros;
#[macro_use]
mod declaration;

mod exceptions;
mod excerpt;
mod facts;
mod field;
mod labels;
mod lexer;
mod numbering;
mod operand;
mod parse_function;
mod parser;
mod print_function;
mod printer;
mod signature;
mod source;
mod symbols;

pub(crate) use declaration::Declaration;
pub use excerpt::excerpt;
pub use field::{Field, Spelling};
pub(crate) use labels::{Labels, Table};
pub(crate) use lexer::{Kind, Token};
pub(crate) use parse_function::Offsets;
pub use parser::{Parsed, Parser, SyntaxError};
pub use printer::{Fields, Printer};

/// The version of the format that is written, and the latest that is read.
pub const VERSION: u32 = 1;
