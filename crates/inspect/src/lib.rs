//! Shows people where the variables of a finished wasm or ELF file live.
//!
//! [`report`] measures any compiler's file. [`explain`] draws one function of varloc's own, with the
//! compiler's reasons for the gaps. Both take their locations from the file's DWARF, through
//! `variables`, so they show what a debugger will find.
//!
//! This crate is internal: it offers outsiders no API.

pub mod explain;
mod names;
pub mod report;
mod terminal;
mod variables;

pub use names::Pattern;
pub use terminal::printable;
