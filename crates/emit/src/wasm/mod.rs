//! WebAssembly: relocatable objects, and finished modules.
//!
//! The two differ only in what they import, how they cut up data, and their last sections. Both
//! number everything in [`spaces`] and fill each hole with its [`patch`]: a finished module for
//! good, and an object until a linker does it again. The format of objects is that of `Linking.md`
//! in WebAssembly's tool conventions.

mod finished;
mod initialisers;
mod limits;
mod linking;
mod object;
mod patch;
mod sections;
mod spaces;
mod variables;

pub(crate) use finished::finished;
pub(crate) use initialisers::{call_constructors, register_destructors};
pub(crate) use object::object;

use crate::dwarf::SplitSection;
use crate::{Error, Symbol};

/// The module that imports come from unless they say otherwise.
const ENVIRONMENT: &str = "env";
const PAGE_SIZE: u64 = 1 << 16;

/// A `.dwo` file, which is a module with only custom sections.
pub(crate) fn dwo(sections: Vec<SplitSection>) -> Vec<u8> {
    let mut file = wasm_encoder::Module::new();
    for (name, bytes) in sections {
        file.section(&wasm_encoder::CustomSection { name: name.into(), data: bytes.into() });
    }
    file.finish()
}

/// Refuses the object that takes the data section to `size` bytes, if that is too many.
fn check_data_size(symbol: &Symbol, size: u64) -> Result<(), Error> {
    match size <= 1 << 30 {
        true => Ok(()),
        false => Err(Error::limit(symbol, "takes the file's data past 1 GiB")),
    }
}
