//! MIR as text. `docs/mir.md` describes the format.

#[macro_use]
mod macros;

mod field;
mod lexer;
mod parser;
mod printer;
mod signature;

pub use field::{Field, Spelling};
pub use parser::{Parsed, Parser, SyntaxError};
pub use printer::{Fields, Printer};
