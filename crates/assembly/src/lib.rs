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
mod printable;
mod source;
mod wasm;

pub use error::Error;
pub use listing::{Listing, Origin};
pub use source::Reader;
use varloc_mir::ir::{Format, Module};
use varloc_mir::output::Statement;

/// The text for `object`, which has room for `statements`. It was written from `output`, and that was
/// made from `module`.
pub fn print(
    object: &[u8],
    module: &Module,
    output: &varloc_emit::Module,
    statements: &[&Statement],
    reader: Reader,
) -> Result<Listing, Error> {
    printable::check(output, module.target().format)?;
    let source = source::Source::new(module, output, statements, reader);
    let mut listing = match module.target().format {
        Format::Elf => elf::print(object, &source),
        Format::Wasm => wasm::print(object, &source),
    }?;
    listing.features.extend(source.features.into_iter().map(String::from));
    Ok(listing)
}

/// Reads the sizes of `count` statements from what the assembler has made of the text for
/// [`Reader::Assembler`]. Leaves an object that passes none of them on to the linked program.
pub fn measure(object: &mut Vec<u8>, format: Format, count: usize) -> Result<Vec<u32>, Error> {
    let bytes = match format {
        Format::Elf => elf::sizes(object)?.to_vec(),
        Format::Wasm => wasm::take_sizes(object)?,
    };
    let sizes: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    if sizes.len() == count { Ok(sizes) } else { Err(Error::Unmeasured) }
}
