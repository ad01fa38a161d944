//! MIR as text.

#[macro_use]
mod macros;
