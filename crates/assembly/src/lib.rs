//! Prints a finished object as text that assembles to the same program and debug info.
//!
//! The text has the module's own assembly first, and each statement of inline assembly in the room
//! that the encoder left for it. All else is read from the object, so nothing here knows how code or
//! DWARF is made.

mod data;
mod elf;
mod error;
mod labels;
mod listing;
mod source;

pub use error::Error;
pub use listing::{Listing, Origin};
pub use source::{Reader, features};
use varloc_mir::ir::{Format, Module};
use varloc_mir::output::Statement;

/// The text for `object`, which was made from `module` and `functions`, and has room for `statements`.
pub fn print(
    object: &[u8],
    module: &Module,
    functions: &[&varloc_emit::Function],
    statements: &[&Statement],
    reader: Reader,
) -> Result<Listing, Error> {
    let source = source::Source::new(module, functions, statements, reader);
    match module.target().format {
        Format::Elf => elf::print(object, &source),
        Format::Wasm => Err(Error::Unprintable("WebAssembly".into())),
    }
}

/// Reads the sizes of `count` statements from what the assembler has made of the text for
/// [`Reader::Assembler`]. Gives an object that passes none of them on to the linked program.
pub fn measure(object: Vec<u8>, count: usize) -> Result<(Vec<u8>, Vec<u32>), Error> {
    let bytes = elf::sizes(&object)?;
    let sizes: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    if sizes.len() == count { Ok((object, sizes)) } else { Err(Error::Unmeasured) }
}
