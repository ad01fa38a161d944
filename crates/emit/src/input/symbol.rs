//! The names that a file defines and needs.

use cranelift_entity::entity_impl;

use crate::Address;

/// A [`Symbol`] of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

/// The name of a function or of data.
///
/// A symbol is defined if one of the module's [`Function`](crate::Function)s or
/// [`Data`](crate::Data) objects names it, or if it is an alias. An undefined symbol that nothing
/// refers to is left out of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// The name that a linker sees.
    pub name: String,
    /// What it names.
    pub kind: SymbolKind,
    /// How it combines with symbols of the same name in other files.
    pub binding: Binding,
    /// Who sees it after linking.
    pub visibility: Visibility,
    /// The place, in something that this module defines, for which it is another name.
    pub alias: Option<Address>,
    /// ELF: whether what it names is only a resolver, which the loader calls to get the function:
    /// `STT_GNU_IFUNC`.
    pub is_indirect: bool,
    /// ELF: whether calls of it depend on registers that lazy binding would destroy:
    /// `STO_AARCH64_VARIANT_PCS`.
    pub has_variant_convention: bool,
    /// The section of its definition, in place of the usual one.
    pub section: Option<String>,
    /// The group of its definition. A linker keeps one file's copy of each group.
    pub comdat: Option<String>,
    /// ELF: the linker keeps its definition just if it keeps this one's: `SHF_LINK_ORDER`.
    pub linked_to: Option<SymbolId>,
    /// ELF: whether this file's code reaches this file's definition, even where a shared library's
    /// other users get another.
    pub binds_locally: bool,
    /// Whether each thread has its own copy. WebAssembly has one thread, unless the module has the
    /// [feature](crate::Module::features) `atomics`.
    pub is_thread_local: bool,
    /// Whether a linker must keep the definition even if nothing refers to it.
    pub is_retained: bool,
    /// Whether a WebAssembly linker is to export the definition under its own name.
    pub is_exported: bool,
    /// The WebAssembly type of a function or tag. An undefined function may leave it to its calls.
    pub signature: Option<Signature>,
    /// What a WebAssembly global or table holds.
    pub variable: Option<WasmVariable>,
    /// The WebAssembly module that an undefined function comes from, if not `env`.
    pub import_module: Option<String>,
    /// An undefined function's name in that module, if not `name`.
    pub import_name: Option<String>,
    /// The name under which the linked WebAssembly module exports a function.
    pub export_name: Option<String>,
}

impl Symbol {
    /// A global symbol with default visibility and nothing else.
    pub fn new(name: impl Into<String>, kind: SymbolKind) -> Self {
        Symbol {
            name: name.into(),
            kind,
            binding: Binding::default(),
            visibility: Visibility::default(),
            alias: None,
            is_indirect: false,
            has_variant_convention: false,
            section: None,
            comdat: None,
            linked_to: None,
            binds_locally: false,
            is_thread_local: false,
            is_retained: false,
            is_exported: false,
            signature: None,
            variable: None,
            import_module: None,
            import_name: None,
            export_name: None,
        }
    }

    /// Whether it is a WebAssembly global or table that this module defines.
    pub(crate) fn is_own_variable(&self) -> bool {
        self.variable.is_some_and(|variable| variable.initial.is_some())
    }
}

/// The type and the first contents of a WebAssembly global or table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WasmVariable {
    /// The type of a global, or of a table's elements.
    pub ty: ValueType,
    /// Whether a global never changes.
    pub is_constant: bool,
    /// The bits that a global starts with, or None if the module does not define the symbol. A
    /// reference starts as null, and a table as empty.
    pub initial: Option<u64>,
}

impl WasmVariable {
    /// One that may change, and that the module does not define.
    pub fn new(ty: ValueType) -> Self {
        WasmVariable { ty, is_constant: false, initial: None }
    }
}

/// What a [`Symbol`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolKind {
    /// Code.
    Function,
    /// Bytes in memory.
    Data,
    /// A WebAssembly exception tag. An object imports it, and a finished module defines it.
    Tag,
    /// A WebAssembly global, which its [`variable`](Symbol::variable) describes.
    Global,
    /// A WebAssembly table, likewise.
    Table,
}

/// How a [`Symbol`] combines with others of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Binding {
    /// Other files cannot name it.
    Local,
    /// Exactly one file defines it.
    #[default]
    Global,
    /// Another file's definition may replace it. With no definition, its address is 0.
    Weak,
    /// Zero-filled data that merges with other files' of the same name.
    Common,
}

/// Who sees a [`Symbol`] once it is linked into a program or library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// Other libraries see it and may replace it.
    #[default]
    Default,
    /// Other libraries do not see it.
    Hidden,
    /// Other libraries see it, but cannot replace it.
    Protected,
}

/// The type of a WebAssembly function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// What it takes.
    pub parameters: Vec<ValueType>,
    /// What it returns.
    pub results: Vec<ValueType>,
}

/// The type of a WebAssembly value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueType {
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// `exnref`
    ExnRef,
    /// `externref`
    ExternRef,
    /// `funcref`
    FuncRef,
    /// `v128`
    V128,
}
