//! Writes WebAssembly and ELF files with DWARF from finished functions.
//!
//! A back end fills a [`Module`] with [`Symbol`]s, [`Data`] and [`Function`]s. It has an [`Emitter`]
//! describe each function, on as many threads as it likes, and then write the file.
//!
//! ```
//! use varloc_emit::history::{Calculator, Place};
//! use varloc_emit::source::{Program, Scope, ScopeKind, Subprogram, Variable};
//! use varloc_emit::{Emitter, Function, FunctionDebug, Location, Module, Options, Origin};
//! use varloc_emit::{Symbol, SymbolKind, Target};
//!
//! // The source is `int next(int n) { return n + 1; }`.
//! let mut program = Program::default();
//! let next = Subprogram { name: "next".into(), ..Subprogram::default() };
//! let next = program.scopes.push(Scope::new(ScopeKind::Subprogram(next.into()), None));
//! let n = Variable { name: "n".into(), scope: Some(next), argument: Some(1), ..Variable::default() };
//! let n = program.variables.push(n);
//!
//! // The code is `add w0, w0, #1; ret`, whose first instruction destroys `n`.
//! let mut module = Module::default();
//! let symbol = module.symbols.push(Symbol::new("next", SymbolKind::Function));
//! let mut function = Function::new(symbol, vec![0x00, 0x04, 0x00, 0x11, 0xc0, 0x03, 0x5f, 0xd6]);
//! let mut calculator = Calculator::new();
//! calculator.assign(0, 0, None, Location::value(Origin::Register(0), 32), [Place::Register(0)]);
//! calculator.clobber(4, Place::Register(0));
//! let mut debug = FunctionDebug::new(next);
//! debug.variables.push(n.into());
//! debug.histories = calculator.finish(8)?;
//!
//! let emitter = Emitter::new(&program, Options::new(Target::Aarch64))?;
//! emitter.describe(&mut function, &debug)?;
//! module.functions.push(function);
//! let object = emitter.object(module)?;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Input that breaks a rule gets an [`Error`]. The exception is an id that does not come from the
//! [`Program`](source::Program) or [`Module`] that it is used with, which may panic like any index.

mod buffer;
mod dwarf;
mod elf;
mod emitter;
mod entries;
mod error;
mod exceptions;
mod input;
mod module;
mod wasm;

pub use emitter::{Emitter, SplitObject};
pub use error::Error;
pub use input::debug::{Call, FrameBase, FunctionDebug, Row};
pub use input::exceptions::{Clause, ExceptionTable, Landing};
pub use input::location::{Base, Location, Operand, Origin};
pub use input::options::{Compression, Debugger, DwarfVersion, NameIndex, Options};
pub use input::relocation::{
    Aarch64Field, Address, LinkerGlobal, Reference, Relocation, WasmField,
};
pub use input::symbol::{
    Binding, Signature, Symbol, SymbolId, SymbolKind, ValueType, Visibility, WasmVariable,
};
pub use module::contents::{Contents, Data, Initialiser, Module, Protections};
pub use module::function::{FrameRule, Function};
pub use varloc_target::Target;
pub use {varloc_history as history, varloc_source as source};
