//! varloc's reader of LLVM IR text.
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

mod error;

use varloc_mir::generic::Function;
use varloc_mir::ir::{Architecture, Module};

pub use error::{Error, ErrorKind};

/// Reads all of a module but the bodies of its functions.
///
/// `architecture` stands in for a missing triple, and must agree with one that is there.
pub fn read(
    _text: &[u8],
    _architecture: Option<Architecture>,
) -> Result<(Module, Bodies<'_>), Error> {
    Err(not_yet())
}

/// The functions that a module defines, in input order and still as text.
pub struct Bodies<'a> {
    texts: Vec<&'a [u8]>,
}

impl Bodies<'_> {
    /// How many functions there are.
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// Reads function number `index` of the `module` that came with these bodies.
    pub fn lower(&self, _index: usize, _module: &Module) -> Result<Function, Error> {
        Err(not_yet())
    }
}

fn not_yet() -> Error {
    let message = "reading LLVM IR".into();
    Error { kind: ErrorKind::Unsupported, message, line: 1, column: 1, function: None }
}
