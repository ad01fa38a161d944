//! What a function asks of its code, and what a module asks of its object.

use super::{Features, Symbol};

keywords! {
    /// A request that holds for one function. A target passes over those that mean nothing to it.
    pub enum Attribute {
        /// Each place that an indirect branch may reach starts with a landing pad.
        BranchTargets = "bti",
        /// The return address is signed while it is in memory.
        SignsSavedReturn = "sign-non-leaf",
        /// The return address is signed even if it stays in its register.
        SignsEveryReturn = "sign-all",
        /// Signing uses key B in place of key A.
        KeyB = "b-key",
        /// Leaving the function clears the general registers that a call may destroy.
        ZeroesGeneral = "zero-general",
        /// The same for floating-point registers.
        ZeroesFloat = "zero-float",
        /// Of those, only the registers that the function uses.
        ZeroesOnlyUsed = "zero-only-used",
        /// Of those, only the registers that pass arguments.
        ZeroesOnlyArguments = "zero-only-arguments",
        /// `x18` is the platform's, and is not even cleared.
        ReservesX18 = "reserve-x18",
        /// The code avoids erratum 835769 of the Cortex-A53.
        AvoidsErratum835769 = "fix-835769",
        /// It may use the half-precision arithmetic of Armv8.2.
        HalfArithmetic = "fullfp16",
        /// It may use the atomic instructions of Armv8.1.
        Lse = "lse",
        /// Every access to memory is aligned to its size.
        StrictAlign = "strict-align",
        /// Only floats and vectors go in floating-point registers: copies and integer code do without.
        NoImplicitFloat = "no-implicit-float",
        /// It keeps no vector in a register.
        NoSimd = "no-simd",
        /// It touches no floating-point register.
        GeneralRegistersOnly = "general-regs-only",
        /// The address of any variable may have a tag in its top byte, which only the linker knows.
        TaggedGlobals = "tagged-globals",
        NoJumpTables = "no-jump-tables",
        /// On wasm, only a `musttail` call becomes a jump.
        NoTailCalls = "no-tail-calls",
        /// Nothing is stored below the stack pointer.
        NoRedZone = "no-red-zone",
        /// It has atomic operations that wasm without threads makes plain ones, or had them.
        HasAtomics = "atomics",
        /// It has been through the optimiser, so its records say where statements start.
        HasStatements = "statements",

        // Each of these is removed by the pass of `prepare` that acts on it.
        /// It wants a stack protector if it has a buffer, or an object of variable size.
        ProtectsBuffers = "ssp",
        /// It wants one if it has any array, or takes the address of an object.
        ProtectsStrongly = "sspstrong",
        ProtectsAlways = "sspreq",
        /// It wants a frame pointer if it calls anything.
        FramePointerUnlessLeaf = "frame-pointer-non-leaf",
        /// An optimiser may have deleted or moved its stores, and its records don't allow for that yet.
        MayLackStores = "stale-memory",
    }
}

/// A call that `-pg` or `-finstrument-functions` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instrument {
    pub point: InstrumentPoint,
    pub routine: Symbol,
}

keywords! {
    pub enum InstrumentPoint {
        /// On entry, even where the function is inlined.
        Entry = "entry",
        Exit = "exit",
        /// On entry to what is left as a function after inlining.
        EntryAfterInlining = "entry-inlined",
        ExitAfterInlining = "exit-inlined",
    }
}

keywords! {
    #[derive(Default)]
    pub enum Setjmp {
        /// That is left to the C library.
        #[default]
        Library = "setjmp-library",
        /// It throws one of wasm's exceptions.
        Exceptions = "setjmp-exceptions",
        /// It throws one of JavaScript's, which a wrapper of Emscripten's catches.
        Emscripten = "setjmp-emscripten",
    }
}

impl Setjmp {
    /// Whether the back end stands in for the function of this name, which returns twice.
    pub fn lowers(self, name: &str) -> bool {
        self != Setjmp::Library && matches!(name, "setjmp" | "_setjmp")
    }

    /// The function that takes the place of `longjmp`.
    pub fn longjmp(self) -> Option<&'static str> {
        match self {
            Setjmp::Library => None,
            Setjmp::Exceptions => Some("__wasm_longjmp"),
            Setjmp::Emscripten => Some("emscripten_longjmp"),
        }
    }
}

/// What a module's object tells the linker, apart from its symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directives {
    /// Whether it is only linked at a fixed address, so that pointers in constants need no loader.
    pub is_position_dependent: bool,
    /// On wasm, whether a loader chooses where its data and functions go.
    pub is_position_independent: bool,
    /// On wasm, the features that its code may use.
    pub features: Features,
    /// On wasm, how `longjmp` gets back to `setjmp`.
    pub setjmp: Setjmp,
    /// On wasm, whether functions have landing pads, for exceptions that Emscripten's JavaScript catches.
    pub has_emscripten_exceptions: bool,
    /// Whether its code may run with branch targets enforced.
    pub has_branch_targets: bool,
    /// Whether its code signs return addresses.
    pub signs_returns: bool,
    /// Whether its code may run with a guarded control stack.
    pub allows_guarded_stack: bool,
    /// The libraries that the linker must add.
    pub libraries: Vec<String>,
    /// The commands that made it, which the object records.
    pub command_lines: Vec<String>,
    /// The comdats that every object keeps its own copy of: LLVM's `nodeduplicate`.
    pub plain_groups: Vec<String>,
    /// The assembly at its top level.
    pub assembly: String,
    /// For that text, as in [`Assembly::features`](super::Assembly::features).
    pub assembly_features: String,
}
