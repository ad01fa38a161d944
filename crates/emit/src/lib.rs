//! Writes WebAssembly and ELF files with DWARF from finished functions.
//!
//! A back end fills a [`Module`] with [`Symbol`]s, [`Data`] and [`Function`]s. Each function may
//! have a [`FunctionDebug`], which gives its lines and the histories of its variables.

mod input;

pub use input::debug::{FrameBase, FunctionDebug, Row};
pub use input::function::{FrameRule, Function};
pub use input::location::{Base, Location, Operand, Origin};
pub use input::module::{Contents, Data, Initialiser, Module};
pub use input::options::{Debugger, DwarfVersion, Options, Target};
pub use input::relocation::{Aarch64Field, Address, Reference, Relocation, WasmField};
pub use input::symbol::{Binding, Signature, Symbol, SymbolId, SymbolKind, ValueType, Visibility};
pub use {varloc_history as history, varloc_source as source};
