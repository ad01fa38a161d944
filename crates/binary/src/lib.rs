//! Reads a finished wasm or ELF file and its DWARF, whoever wrote it.
//!
//! A [`Binary`] finds the debug sections, and relocates them if the file is an object. Each of its
//! [`Unit`]s reads the attributes of its entries, and its part of the line table.
//!
//! No file is trusted. Every byte read and everything kept is charged to a [`Budget`] in proportion
//! to the file's size, so references that share or repeat data cannot blow it up.
//!
//! `varloc report` and `varloc-debug` both read DWARF through this crate. `varloc-debug` judges the
//! compiler, so this crate must not depend on any of the compiler's.
//!
//! This crate is internal: it offers outsiders no API.

mod budget;
mod error;
mod file;
mod lines;
mod unit;

pub use budget::{Budget, Metered, Slice};
pub use error::{Error, Result};
pub use file::{Binary, Code, main_module};
pub use lines::{Row, SourceFile};
pub use unit::{EVERYWHERE, Entry, EntryId, Unit, number};
