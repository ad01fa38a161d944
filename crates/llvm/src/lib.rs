//! varloc's reader of LLVM IR, as text or as bitcode.
//!
//! [`read`] takes in a module's symbols, data and debug metadata, and only finds where each function
//! is. [`Bodies::lower`] then decodes one function and turns it into generic MIR, on any thread.
//!
//! | Folder | Knows | Uses |
//! |---|---|---|
//! | `model` | LLVM's types, constants, attributes, instructions and metadata, and what makes them valid | nothing |
//! | `text`, `bitcode` | how those are encoded | `model` |
//! | `lower` | what they mean on a target, in MIR | `model`, `tables` |
//! | `tables` | the names that IR may use, and what varloc does about each | nothing |
//!
//! ```
//! use varloc_llvm::Options;
//! use varloc_mir::ir::Architecture;
//!
//! let text = b"define i32 @twice(i32 %x) {\n %y = add i32 %x, %x\n ret i32 %y\n}";
//! let options = Options { architecture: Some(Architecture::Wasm32), ..Options::default() };
//! let (module, bodies) = varloc_llvm::read(text, options)?;
//! let function = bodies.lower(0, &module)?;
//! assert_eq!(module.symbols[function.symbol].name, "twice");
//! assert_eq!(function.insts().count(), 2);
//! # Ok::<(), varloc_llvm::Error>(())
//! ```
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

mod bitcode;
mod error;
mod graph;
mod limits;
mod lower;
mod model;
pub mod tables;
mod text;

use varloc_mir::generic::Function;
use varloc_mir::ir::{Architecture, Module};

pub use bitcode::is_bitcode;
pub use error::{Error, ErrorKind};
use lower::{Context, Input};
pub use lower::{FunctionFeatures, Options, wasm_features};
use model::Decoder;

/// Reads all of a module but the bodies of its functions.
pub fn read(file: &[u8], options: Options) -> Result<(Module, Bodies<'_>), Error> {
    let (model, mut decoder): (_, Box<dyn Decoder>) = if bitcode::is_bitcode(file) {
        bitcode::decode(file).map(|(model, decoder)| (model, Box::new(decoder) as _))?
    } else {
        text::decode(file).map(|(model, decoder)| (model, Box::new(decoder) as _))?
    };
    let input = Input { module: &model, decoder: &*decoder };
    let (module, context) = lower::module(input, file.len(), options)?;
    decoder.release_debug_nodes();
    Ok((module, Bodies { model, decoder, context }))
}

/// The `source_filename` of a module in bitcode. Little else of the file is read.
pub fn source_name_in(bitcode: &[u8]) -> Result<String, Error> {
    bitcode::source_name(bitcode)
}

/// Whether a module may have intrinsics that only LLVM's own passes can lower.
pub fn needs_lowering(ir: &[u8]) -> bool {
    bitcode::mentions_any(ir, &["llvm.coro.", "llvm.instrprof.", "llvm.matrix."])
}

/// The architecture of a target triple, if varloc writes that system's objects.
pub fn architecture_of(triple: &str) -> Option<Architecture> {
    lower::Triple::parse(triple, error::Pos::default()).ok().map(|triple| triple.architecture)
}

/// The functions that a module defines, in input order and not yet decoded.
pub struct Bodies<'a> {
    model: model::Module<'a>,
    decoder: Box<dyn Decoder + 'a>,
    context: Context,
}

impl Bodies<'_> {
    /// How many functions there are.
    pub fn count(&self) -> usize {
        self.context.definitions.len()
    }

    /// Names each request of the module's that gets a warning and no more.
    pub fn unheeded_requests(&self) -> impl Iterator<Item = String> {
        self.context.unheeded.iter().cloned()
    }

    /// Decodes and lowers function number `index` of the `module` that came with these bodies.
    pub fn lower(&self, index: usize, module: &Module) -> Result<Function, Error> {
        let input = Input { module: &self.model, decoder: &*self.decoder };
        let definition = &self.context.definitions[index];
        lower::function(input, definition, &self.context, module).map_err(|fault| {
            let fault = fault.with_source_line(|fault| {
                let own =
                    || module.source_line_of(self.model.globals[definition.global].subprogram()?);
                fault.site().and_then(|site| module.source_line(site)).or_else(own)
            });
            self.decoder.locate(fault, Some(&module.symbols[definition.symbol].name))
        })
    }
}
