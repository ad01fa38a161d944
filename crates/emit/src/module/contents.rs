//! Everything that goes into one file.

use cranelift_entity::PrimaryMap;
use varloc_source::GlobalPart;

use crate::{Function, Relocation, Symbol, SymbolId};

/// The contents of one file. Functions and data are written in the order given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The name of the source file, which linkers use in their messages. It may be empty.
    pub source_name: String,
    /// Every name that is defined or referred to.
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    /// The functions that it defines.
    pub functions: Vec<Function>,
    /// The data that it defines.
    pub data: Vec<Data>,
    /// Functions to call before `main`.
    pub constructors: Vec<Initialiser>,
    /// Functions to call at exit. On WebAssembly they are registered with `__cxa_atexit`.
    pub destructors: Vec<Initialiser>,
    /// The WebAssembly features that the code uses, such as `sign-ext`.
    pub features: Vec<String>,
    /// WebAssembly: the name and the contents of each custom section. Those of one name are joined.
    pub custom_sections: Vec<(String, Vec<u8>)>,
    /// The [groups](Symbol::comdat) of which a linker keeps every file's copy. On ELF it still keeps
    /// or drops each as a whole.
    pub plain_groups: Vec<String>,
    /// ELF: the libraries that `ld.lld` adds to the link.
    pub libraries: Vec<String>,
    /// ELF: the commands that made the file, for `.GCC.command.line`.
    pub command_lines: Vec<String>,
    /// ELF: whether the file is only linked at a fixed address. A named section of constants is then
    /// read-only even if they hold pointers.
    pub is_position_dependent: bool,
    /// ELF: what all of the code keeps to.
    pub protections: Protections,
}

impl Module {
    /// Whether a WebAssembly module's memory may be shared.
    pub(crate) fn has_atomics(&self) -> bool {
        self.features.iter().any(|feature| feature == "atomics")
    }
}

/// AArch64's protections of control flow. A program has those that all of its objects have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Protections {
    /// Every target of an indirect branch has a landing pad: BTI.
    pub branch_targets: bool,
    /// Return addresses are signed: PAC.
    pub signed_returns: bool,
    /// Every return matches a call, as a guarded control stack requires: GCS.
    pub guarded_stack: bool,
}

/// A constructor or a destructor: a function with no parameters. Its results are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Initialiser {
    /// The function.
    pub function: SymbolId,
    /// Constructors run from the lowest priority up, and destructors from the highest down.
    pub priority: u16,
    /// A symbol whose COMDAT group this entry is dropped with.
    pub associated: Option<SymbolId>,
}

impl Initialiser {
    /// The priority of a constructor or destructor that asks for none.
    pub const DEFAULT_PRIORITY: u16 = u16::MAX;

    /// An entry that is always kept.
    pub fn new(function: SymbolId, priority: u16) -> Self {
        Initialiser { function, priority, associated: None }
    }
}

/// The definition of a data symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Data {
    /// Its name.
    pub symbol: SymbolId,
    /// Its initial value.
    pub contents: Contents,
    /// Its alignment in bytes, a power of two.
    pub alignment: u32,
    /// The holes in its bytes: [pointers](crate::Reference::Pointer) and
    /// [distances](crate::Reference::Relative32).
    pub relocations: Vec<Relocation>,
    /// Whether the program never writes to it.
    pub is_read_only: bool,
    /// Whether it is read-only and its address is of no significance. A linker may then merge it
    /// with equal objects, which it does for C strings.
    pub is_mergeable: bool,
    /// ELF: whether its [named section](Symbol::section) takes no room in the file if it is all
    /// zeros, as one that is named like `.bss` does.
    pub is_in_bss: bool,
    /// The source's variables that it holds.
    pub globals: Vec<GlobalPart>,
}

impl Data {
    /// A writable object with no holes.
    pub fn new(symbol: SymbolId, contents: Contents, alignment: u32) -> Self {
        Data {
            symbol,
            contents,
            alignment,
            relocations: Vec::new(),
            is_read_only: false,
            is_mergeable: false,
            is_in_bss: false,
            globals: Vec::new(),
        }
    }

    /// Whether all its bytes start as zeros.
    pub(crate) fn is_zero(&self) -> bool {
        match &self.contents {
            Contents::Bytes(bytes) => {
                let is_blank = |chunk: &[u8]| *chunk == [0; 64][..chunk.len()];
                self.relocations.is_empty() && bytes.chunks(64).all(is_blank)
            }
            Contents::Zeros(_) => true,
        }
    }

    /// Whether a linker may share its bytes with other C strings.
    pub(crate) fn is_mergeable_string(&self, symbol: &Symbol) -> bool {
        let Contents::Bytes(bytes) = &self.contents else { return false };
        let is_plain =
            symbol.section.is_none() && symbol.comdat.is_none() && !symbol.is_thread_local;
        (self.is_mergeable && self.is_read_only && is_plain)
            && (self.alignment == 1 && self.relocations.is_empty())
            && std::ffi::CStr::from_bytes_with_nul(bytes).is_ok()
    }
}

/// The initial value of a [`Data`] object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// These bytes.
    Bytes(Vec<u8>),
    /// This many zeros.
    Zeros(u64),
}

impl Contents {
    /// The number of bytes.
    pub fn size(&self) -> u64 {
        match self {
            Contents::Bytes(bytes) => bytes.len() as u64,
            Contents::Zeros(size) => *size,
        }
    }
}
