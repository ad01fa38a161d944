//! The choices that hold for a whole file.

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
    /// The bytes of stack in a finished WebAssembly module.
    pub stack_size: u32,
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
            stack_size: 1 << 20,
        }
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
