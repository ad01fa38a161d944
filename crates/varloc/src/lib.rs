//! A compiler for people who debug optimised code.
//!
//! [`compile`] turns LLVM IR, or varloc's own MIR text, into a WebAssembly or AArch64 object
//! with DWARF. It starts no other program and touches no file: for a module that has assembly in
//! it, the caller supplies an [`Assembler`].
//!
//! ```
//! let ir = br#"
//!     target triple = "wasm32-unknown-wasi"
//!
//!     define i32 @twice(i32 %n) {
//!       %sum = add i32 %n, %n
//!       ret i32 %sum
//!     }
//! "#;
//! let mut options = varloc::Options::default();
//! options.level = varloc::Level::Debuggable;
//! let object = varloc::compile(ir, &options)?;
//! assert!(object.starts_with(b"\0asm"));
//! # Ok::<(), varloc::Error>(())
//! ```
//!
//! Functions are compiled in parallel, on the current [rayon] pool. The output, and the choice of
//! error when there are several, do not depend on the number of threads.

mod assemble;
mod assembler;
mod driver;
mod error;
mod exchange;
mod message;
mod options;
mod plan;

pub use assembler::{Assembled, Assembler, AssemblerInput};
pub use error::{Error, ErrorKind, Place};
#[doc(hidden)]
pub use exchange::{Exports, Import};
pub use message::Message;
pub use options::{Emit, Language, Level, Machine, Options, Passes, WasmAbi, WasmEh, WasmSetjmp};
pub use varloc_emit::{Compression, Debugger, DwarfVersion, NameIndex, Target};

/// Compiles one module, and gives the bytes of the file that [`Options::emit`] asks for.
pub fn compile(input: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    compile_with_log(input, options, |_| {})
}

/// As [`compile`], and hands each [`Message`] to `log` as soon as it is known.
pub fn compile_with_log(
    input: &[u8],
    options: &Options,
    mut log: impl FnMut(Message<'_>),
) -> Result<Vec<u8>, Error> {
    driver::compile(input, options, None, None, &mut log)
}

/// As [`compile_with_log`], but gives an object and then the `.dwo` file that
/// [`Options::split_dwarf`] names. For any other output, the second is empty.
pub fn compile_split(
    input: &[u8],
    options: &Options,
    mut log: impl FnMut(Message<'_>),
) -> Result<(Vec<u8>, Vec<u8>), Error> {
    let dwo = std::cell::Cell::default();
    driver::compile(input, options, None, Some(&dwo), &mut log).map(|object| (object, dwo.take()))
}

/// As [`compile_with_log`], and has tracking answer `inquiry`. This serves `varloc explain`. It is no
/// part of the API, and may change in any release.
#[doc(hidden)]
pub fn compile_with_inquiry(
    input: &[u8],
    options: &Options,
    inquiry: &varloc_mir::pass::Inquiry,
    mut log: impl FnMut(Message<'_>),
) -> Result<Vec<u8>, Error> {
    driver::compile(input, options, Some(inquiry), None, &mut log)
}

/// The target of a triple such as `wasm32-wasi` or `aarch64-linux-gnu`, or of its first part alone.
pub fn target_of(triple: &str) -> Option<Target> {
    varloc_llvm::architecture_of(triple)
}

/// The stages of a target's pipeline, in order: `input`, then the name of each pass.
pub fn stages(target: Target) -> Vec<&'static str> {
    driver::stages(target)
}
