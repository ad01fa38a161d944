//! The choices that hold for a whole file.

use varloc_source::{Program, ScopeKind};
use varloc_target::{Format, Target};

/// How to write a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The machine, which decides the file's format.
    pub target: Target,
    /// The version of DWARF.
    pub dwarf_version: DwarfVersion,
    /// The debugger to suit, where debuggers differ.
    pub debugger: Debugger,
    /// Whether each ELF function has a section of its own, so that a linker can drop it.
    pub function_sections: bool,
    /// Whether each ELF data object has a section of its own.
    pub data_sections: bool,
    /// WebAssembly: whether a loader chooses where the data and the functions go.
    pub is_position_independent: bool,
    /// The bytes of stack in a finished WebAssembly module.
    pub stack_size: u32,
    /// Asks for split DWARF, and names the file in which debuggers are to find the split unit. A relative
    /// name counts from the unit's directory. See [`Emitter::split_object`](crate::Emitter::split_object).
    ///
    /// A `.dwo` file has one unit, so a program of several keeps its DWARF whole.
    pub split_dwarf: Option<String>,
    /// The index of names to write, if any.
    pub name_index: Option<NameIndex>,
    /// How to compress debug sections, if at all. WebAssembly has no compressed sections.
    pub compression: Option<Compression>,
    /// Whether any unit has macros. The emitter sets this in its own copy.
    pub(crate) has_macros: bool,
}

impl Options {
    /// DWARF 4 for lldb, shared sections, and a stack of 1 MiB.
    pub fn new(target: Target) -> Self {
        Options {
            target,
            dwarf_version: DwarfVersion::default(),
            debugger: Debugger::default(),
            function_sections: false,
            data_sections: false,
            is_position_independent: false,
            stack_size: 1 << 20,
            split_dwarf: None,
            name_index: None,
            compression: None,
            has_macros: false,
        }
    }

    /// These options as they apply to one program.
    pub(crate) fn suited_to(mut self, program: &Program) -> Self {
        let units = || {
            program.scopes.values().filter_map(|scope| match &scope.kind {
                ScopeKind::Unit(unit) => Some(unit),
                _ => None,
            })
        };
        self.has_macros = units().any(|unit| !unit.macros.is_empty());
        self.split_dwarf.take_if(|_| units().count() > 1);
        self
    }

    /// Whether the index is in `.debug_pubnames` and `.debug_pubtypes`, or in GNU's form of those.
    pub(crate) fn lists_public_names(&self) -> bool {
        self.name_index
            .is_some_and(|index| index == NameIndex::Gnu || self.dwarf_version == DwarfVersion::V4)
    }

    pub(crate) fn format(&self) -> Format {
        self.target.description().format
    }
}

/// A version of DWARF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DwarfVersion {
    /// With `.debug_loc` and `.debug_ranges`.
    #[default]
    V4,
    /// With `.debug_loclists` and `.debug_rnglists`, which are much smaller.
    V5,
}

/// An index by which a debugger finds a name without reading every unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameIndex {
    /// `.debug_names` in DWARF 5, and `.debug_pubnames` and `.debug_pubtypes` in DWARF 4.
    Standard,
    /// `.debug_gnu_pubnames` and `.debug_gnu_pubtypes`, which a linker turns into `.gdb_index`.
    Gnu,
}

/// A format for ELF's compressed sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// zlib, which every tool reads.
    Zlib,
    /// Zstandard, which is faster.
    Zstd,
}

/// The debugger that will read a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Debugger {
    /// lldb shows a missing piece as 0, so an object with an unknown member is unavailable as a
    /// whole. This output is right in gdb too.
    #[default]
    Lldb,
    /// gdb marks a missing piece as optimised out, so it gets every known piece.
    Gdb,
}
