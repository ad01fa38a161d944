//! The choices that hold for one compilation.

use std::path::PathBuf;
use std::sync::Arc;

use crate::{Assembler, Compression, Debugger, DwarfVersion, Import, NameIndex, Target};

/// How to compile. The default is an optimised object for the input's own target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The input's language. With none, its first line decides.
    pub language: Option<Language>,
    /// The machine. It stands in for a missing triple, and must agree with one that is there.
    pub target: Option<Target>,
    /// What to favour.
    pub level: Level,
    /// Whether to run varloc's optimiser, which is for IR that no other has optimised. It does
    /// nothing at [`Level::Fast`].
    pub optimise: bool,
    /// Whether LLVM IR is known to come straight from a front end. Otherwise varloc looks for signs
    /// of that, and in doubt neither optimises a function nor trusts its memory.
    pub is_unoptimised: bool,
    /// The folders of system headers and standard libraries. At [`Level::Debuggable`], code from
    /// there is optimised as at [`Level::Optimised`].
    pub library_paths: Vec<PathBuf>,
    /// Whether the optimiser is to [log](crate::Message::Exports) what other modules may inline.
    #[doc(hidden)]
    pub exports: bool,
    /// What the optimiser may inline from other modules.
    #[doc(hidden)]
    pub imports: Arc<[Import]>,
    /// What to write.
    pub emit: Emit,
    /// What assembles a module that has assembly in it. With none, such a module can only become
    /// [text](Emit::Assembly).
    pub assembler: Option<Assembler>,
    /// The version of DWARF, whatever the input asks for.
    pub dwarf_version: DwarfVersion,
    /// Asks for split DWARF, and names the file in which debuggers are to find it: the `.dwo` file of
    /// [`compile_split`](crate::compile_split), or else the object itself.
    pub split_dwarf: Option<String>,
    /// The index of names to write, if any, whatever the input asks for.
    pub name_index: Option<NameIndex>,
    /// How to compress ELF's debug sections, if at all.
    pub compression: Option<Compression>,
    /// The debugger to suit, where debuggers differ.
    pub debugger: Debugger,
    /// How WebAssembly functions return aggregates.
    pub wasm_abi: WasmAbi,
    /// How WebAssembly functions catch exceptions.
    pub wasm_eh: WasmEh,
    /// How a WebAssembly program's `longjmp` gets back to `setjmp`.
    pub wasm_setjmp: WasmSetjmp,
    /// What a front end's flags say of the machine.
    #[doc(hidden)]
    pub machine: Machine,
    /// Whether each ELF function has a section of its own, so that a linker can drop it.
    pub function_sections: bool,
    /// Whether each ELF variable has a section of its own.
    pub data_sections: bool,
    /// The passes after which to [log](crate::compile_with_log) the module as MIR text.
    pub print_after: Vec<String>,
    /// Whether to run the verifier after every pass. MIR input is verified in any case.
    pub verify: bool,
    /// Whether to [log](crate::compile_with_log) the time of each pass, and what passes counted.
    pub statistics: bool,
    /// Whether to [log](crate::compile_with_log) how much stack each function takes.
    pub stack_usage: bool,
    /// A way of ending ranges to switch off, so that tests can show that it matters.
    #[doc(hidden)]
    pub ignored_rule: Option<varloc_emit::history::Rule>,
}

/// What counts where the IR is silent, as it is in a file that defines only variables.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    /// One of LLVM's processors, or empty.
    pub cpu: String,
    /// A list like `+atomics,-sign-ext`.
    pub features: String,
    /// Whether the code is for a loader.
    pub is_position_independent: bool,
}

/// The language of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// LLVM IR: text as in a `.ll` file, or bitcode, which its first bytes show.
    LlvmIr,
    /// varloc's MIR text, as in a `.mir` file. Compiling resumes from the stage that it states.
    Mir,
}

/// What to favour. Variables are tracked at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// `-O0`: compile as fast as possible.
    Fast,
    /// `-O2`: make good code.
    #[default]
    Optimised,
    /// `-Og`: as `-O2`, but keep each value for as long as a variable names it.
    Debuggable,
}

/// The kind of output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// A relocatable object, for `wasm-ld`, `ld.lld` or GNU `ld`.
    #[default]
    Object,
    /// A finished WebAssembly module, which imports what it does not define.
    Module,
    /// Text that an assembler turns into the object.
    ///
    /// The code and the debug info count on the size of each statement of inline assembly. Without an
    /// [assembler](Options::assembler) those are guesses, and the text assembles only if they are right.
    Assembly,
    /// MIR text, after these passes.
    Mir(Passes),
}

/// A part of the pipeline. Passes have the names that `docs/mir.md` lists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Passes {
    /// All that the input has not been through.
    #[default]
    All,
    /// Those up to and including this one. With `input`, none; with `optimise`, the optimiser.
    Through(String),
    /// This one alone. The input must already be as the passes before it would leave it.
    Only(String),
}

/// The calling convention on WebAssembly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WasmAbi {
    /// The C ABI, which returns an aggregate through memory.
    #[default]
    C,
    /// An aggregate is returned as several results: LLVM's `experimental-mv`.
    Multivalue,
}

/// The encoding of WebAssembly's exception handling. All the objects of a program need the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WasmEh {
    /// `try_table` and `exnref`, as in WebAssembly 3.0.
    #[default]
    Exnref,
    /// `try`, `catch` and `delegate`, for engines that came before it.
    Legacy,
    /// Calls through Emscripten's JavaScript, for IR with landing pads.
    Emscripten,
}

/// How `setjmp` and `longjmp` work on WebAssembly. All the objects of a program need the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WasmSetjmp {
    /// They are calls like any other, which no C library can answer.
    #[default]
    None,
    /// `longjmp` throws a WebAssembly exception: LLVM's `-wasm-enable-sjlj`.
    Exceptions,
    /// It throws a JavaScript exception: LLVM's `-enable-emscripten-sjlj`.
    Emscripten,
}
