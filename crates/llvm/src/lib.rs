//! varloc's reader of LLVM IR text.
//!
//! [`read`] takes in a module's symbols, data and debug metadata, and only finds where each function
//! is. [`Bodies::lower`] then turns one function's text straight into generic MIR, on any thread.
//! There is no syntax tree of either, and no list of tokens.
//!
//! Nearly all IR is as LLVM prints it, so a few functions with `usual` in their names try that
//! spelling first. They report no errors, and pass nothing unless all of it matches; the general
//! code beside each defines what is accepted.
//!
//! ```
//! use varloc_llvm::Options;
//! use varloc_mir::ir::Architecture;
//!
//! let text = b"define i32 @twice(i32 %x) {\n %y = add i32 %x, %x\n ret i32 %y\n}";
//! let options = Options { architecture: Some(Architecture::Wasm32), ..Options::default() };
//! let (module, bodies) = varloc_llvm::read(text, options)?;
//! let function = bodies.lower(0, &module)?.function;
//! assert_eq!(module.symbols[function.symbol].name, "twice");
//! assert_eq!(function.insts().count(), 2);
//! # Ok::<(), varloc_llvm::Error>(())
//! ```
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

mod abi;
mod body;
mod error;
mod graph;
mod limits;
mod lower;
mod model;
mod module;
mod syntax;
pub mod tables;
mod target;
mod text;
mod triple;

use std::collections::BTreeSet;

use varloc_mir::generic::Function;
use varloc_mir::ir::{Architecture, Module};

pub use error::{Error, ErrorKind};

/// What the reader needs to know besides the text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// It stands in for a missing triple, and must agree with one that is there.
    pub architecture: Option<Architecture>,
    /// Whether wasm functions return several values as such, and not through memory.
    pub has_multivalue: bool,
}

/// Reads all of a module but the bodies of its functions.
pub fn read(text: &[u8], options: Options) -> Result<(Module, Bodies<'_>), Error> {
    module::read(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), options)
}

/// The architecture of a target triple, if varloc writes that system's objects.
pub fn architecture_of(triple: &str) -> Option<Architecture> {
    triple::Triple::parse(triple, 0).ok().map(|triple| triple.architecture)
}

/// A function that has been read.
pub struct Lowered {
    /// Its MIR.
    pub function: Function,
    /// One for each call of a function that has the `warning` attribute.
    pub warnings: Vec<String>,
}

/// The functions that a module defines, in input order and still as text.
pub struct Bodies<'a> {
    file: &'a [u8],
    types: syntax::types::Types<'a>,
    context: module::Context<'a>,
    bodies: Vec<module::Body<'a>>,
    unheeded: BTreeSet<tables::Unmet<'a>>,
    unheeded_flags: BTreeSet<String>,
}

impl Bodies<'_> {
    /// How many functions there are.
    pub fn count(&self) -> usize {
        self.bodies.len()
    }

    /// Names each request of the module's that gets a warning and no more.
    pub fn unheeded_requests(&self) -> impl Iterator<Item = String> {
        self.unheeded.iter().map(ToString::to_string).chain(self.unheeded_flags.iter().cloned())
    }

    /// Reads function number `index` of the `module` that came with these bodies.
    pub fn lower(&self, index: usize, module: &Module) -> Result<Lowered, Error> {
        let body = &self.bodies[index];
        body::lower(body, module, &self.types, &self.context)
            .map_err(|fault| fault.locate(self.file, Some(&module.symbols[body.symbol].name)))
    }
}
