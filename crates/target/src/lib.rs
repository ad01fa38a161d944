//! The machines that varloc compiles for, and one description of each.
//!
//! Code that serves every target asks the [`Description`] for the fact that it needs. It never asks
//! which target it has.

/// A machine and its object format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// WebAssembly with one 32-bit memory.
    Wasm32,
    /// Little-endian AArch64, in ELF.
    Aarch64,
}

impl Target {
    /// The size of a pointer in bytes.
    pub fn address_size(self) -> u8 {
        self.description().address_size
    }

    /// This is for varloc's own crates, and may change in any release.
    #[doc(hidden)]
    pub const fn description(self) -> &'static Description {
        match self {
            Target::Wasm32 => &WASM32,
            Target::Aarch64 => &AARCH64,
        }
    }
}

/// What is particular to a target, apart from its instructions.
#[derive(Debug)]
pub struct Description {
    /// The size of a pointer in bytes.
    pub address_size: u8,
    /// What the offset of every instruction is a multiple of.
    pub instruction_alignment: u8,
    /// The kind of object file.
    pub format: Format,
    /// How an exception finds its handler.
    pub exceptions: Exceptions,
    /// Whether values are in registers, which calls destroy and debuggers know by number. If not,
    /// they are in locals and on an operand stack.
    pub has_registers: bool,
    /// Whether one register holds an `f128`.
    pub has_quad_registers: bool,
    /// Whether a callee can trust a narrow argument to be extended as its signature says.
    pub extends_arguments: bool,
    /// The size of a `va_list` in bytes.
    pub va_list_size: u8,
    /// Whether one instruction copies or fills any amount of memory, if a module has that feature.
    pub has_bulk_memory: bool,
    /// Whether a program can change how floating-point numbers are rounded.
    pub has_rounding_modes: bool,
    /// Whether all code may run in several threads, with no feature to ask for that.
    pub always_has_threads: bool,
    /// Whether code may hold instructions that the processor lacks, so long as it does not run them.
    pub has_optional_instructions: bool,
    /// Whether a leaf may keep its frame below the stack pointer.
    pub has_red_zone: bool,
    /// The widest atomic access.
    pub atomic_bits: u8,
    /// Whether one instruction multiplies and adds floats, and rounds once.
    pub has_fused_multiply_add: bool,
    /// A narrower integer variable is aligned like one of this width, unless it says otherwise.
    pub preferred_integer_bits: u8,
    /// Whether a frame pointer points to that of the caller, with the return address after it.
    pub has_frame_records: bool,
    /// Whether `mcount` is told where its caller returns to, having no frame record to rely on.
    pub mcount_takes_caller: bool,
}

/// A kind of object file, with the habits of its linkers and debuggers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A module with the `linking` section of WebAssembly's tool conventions.
    Wasm,
    /// ELF.
    Elf,
}

/// How an exception finds its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceptions {
    /// An unwinder looks up the return address in tables. Any block can be a landing pad.
    Tables,
    /// Instructions throw and catch it.
    Instructions,
}

const WASM32: Description = Description {
    address_size: 4,
    instruction_alignment: 1,
    format: Format::Wasm,
    exceptions: Exceptions::Instructions,
    has_registers: false,
    has_quad_registers: false,
    extends_arguments: true,
    va_list_size: 4,
    has_bulk_memory: true,
    has_rounding_modes: false,
    always_has_threads: false,
    has_optional_instructions: false,
    has_red_zone: true,
    atomic_bits: 64,
    has_fused_multiply_add: false,
    preferred_integer_bits: 8,
    has_frame_records: false,
    mcount_takes_caller: false,
};

const AARCH64: Description = Description {
    address_size: 8,
    instruction_alignment: 4,
    format: Format::Elf,
    exceptions: Exceptions::Tables,
    has_registers: true,
    has_quad_registers: true,
    // On the stack, a caller writes only the argument's own bytes.
    extends_arguments: false,
    va_list_size: 32,
    has_bulk_memory: false,
    has_rounding_modes: true,
    always_has_threads: true,
    has_optional_instructions: true,
    has_red_zone: false,
    atomic_bits: 128,
    has_fused_multiply_add: true,
    preferred_integer_bits: 32,
    has_frame_records: true,
    mcount_takes_caller: true,
};
