//! What a [signature](super::Signature) says about a function or a call, apart from its types.
//!
//! ```text
//! function @length (i64 ptr nocapture readonly) -> i64 nothrow memory(arguments=read)
//! ```
//!
//! A call's signature repeats what its callee's declaration says, so passes need only look there.

flags! {
    /// How an optimiser must or should treat a function or a call, and what it may assume.
    pub struct Traits: u32 {
        ALWAYS_INLINE = 0 "alwaysinline",
        INLINE_HINT = 1 "inlinehint",
        NO_INLINE = 2 "noinline",
        NO_OPTIMISING = 3 "optnone",
        SMALL = 4 "optsize",
        SMALLEST = 5 "minsize",
        COLD = 6 "cold",
        HOT = 7 "hot",

        /// It is not the library function that its name suggests.
        NOT_BUILTIN = 8 "nobuiltin",
        /// This call is to the library function, even if its callee says otherwise.
        BUILTIN = 9 "builtin",
        /// The function's body must not assume what library functions do: `-fno-builtin`.
        ASSUMES_NO_BUILTINS = 10 "no-builtins",
        NO_DUPLICATING = 11 "noduplicate",
        NO_MERGING = 12 "nomerge",
        /// A call must not come to depend on further conditions.
        CONVERGENT = 13 "convergent",
        /// It depends on the rounding mode or on floating-point exceptions.
        STRICT_FLOATS = 14 "strictfp",
        /// There may be an object at address zero.
        NULL_IS_VALID = 15 "null-is-valid",

        NEVER_RETURNS = 16 "noreturn",
        NEVER_THROWS = 17 "nothrow",
        /// It returns or throws in the end.
        TERMINATES = 18 "willreturn",
        /// Each of its loops ends or has a side effect.
        PROGRESSES = 19 "mustprogress",
        NEVER_RECURSES = 20 "norecurse",
        NEVER_FREES = 21 "nofree",
        NEVER_SYNCHRONISES = 22 "nosync",
        /// It has no effect and no undefined behaviour, whatever its arguments.
        SPECULATABLE = 23 "speculatable",
    }
}

keywords! {
    /// What may be done to some memory.
    #[derive(Default)]
    pub enum ModRef {
        None = "none",
        Read = "read",
        Write = "write",
        #[default]
        ReadWrite = "readwrite",
    }
}

impl ModRef {
    pub fn reads(self) -> bool {
        matches!(self, ModRef::Read | ModRef::ReadWrite)
    }

    pub fn writes(self) -> bool {
        matches!(self, ModRef::Write | ModRef::ReadWrite)
    }

    /// What both allow.
    pub fn and(self, other: ModRef) -> ModRef {
        match (self, other) {
            (ModRef::ReadWrite, narrower) | (narrower, ModRef::ReadWrite) => narrower,
            _ if self == other => self,
            _ => ModRef::None,
        }
    }
}

/// What a call may do to each kind of memory. By default that is anything.
///
/// Writing an `sret` result and reading a `byval` argument need not be counted. So a pass that moves
/// an argument or a result to memory leaves the effects true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryEffects {
    /// What its arguments point to.
    pub arguments: ModRef,
    /// What no code in this module can reach.
    pub inaccessible: ModRef,
    pub errno: ModRef,
    pub other: ModRef,
}

impl MemoryEffects {
    pub const NONE: MemoryEffects = MemoryEffects::everywhere(ModRef::None);

    pub const fn everywhere(effect: ModRef) -> Self {
        MemoryEffects { arguments: effect, inaccessible: effect, errno: effect, other: effect }
    }

    /// What two descriptions of one call say together.
    pub fn and(self, other: MemoryEffects) -> Self {
        MemoryEffects {
            arguments: self.arguments.and(other.arguments),
            inaccessible: self.inaccessible.and(other.inaccessible),
            errno: self.errno.and(other.errno),
            other: self.other.and(other.other),
        }
    }
}

flags! {
    /// Promises about a pointer that is passed or returned.
    pub struct PointerFlags: u8 {
        /// The input has it as a pointer, and not as an integer.
        IS_POINTER = 0 "ptr",
        /// During the call, memory that is written is reached either only through it or never.
        NO_ALIAS = 1 "noalias",
        NOT_NULL = 2 "nonnull",
        NEVER_WRITTEN = 3 "readonly",
        NEVER_READ = 4 "writeonly",
        /// The callee does not keep it, though the result may be derived from it.
        NEVER_KEPT = 5 "nokeep",
        /// The result is not derived from it.
        NEVER_RETURNED = 6 "nopass",
        /// The memory is the callee's own, so nobody reads it after the return.
        DEAD_ON_RETURN = 7 "dead-on-return",
    }
}

/// What is known about a pointer parameter or result, and about the memory that it leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PointerFacts {
    pub flags: PointerFlags,
    /// How many bytes can be read there without a fault.
    pub dereferenceable: u32,
    /// The start and end of the first run of bytes that the callee writes before it reads them.
    pub initialised: (u32, u32),
    /// The end of the last such run.
    pub initialised_end: u32,
}

impl PointerFacts {
    /// What two descriptions of one parameter say together.
    pub fn and(self, other: PointerFacts) -> Self {
        PointerFacts {
            flags: self.flags | other.flags,
            dereferenceable: self.dereferenceable.max(other.dereferenceable),
            initialised: self.initialised.max(other.initialised),
            initialised_end: self.initialised_end.max(other.initialised_end),
        }
    }

    /// What a callee with these `effects` may do through the pointer.
    pub fn access(self, effects: MemoryEffects) -> ModRef {
        let unless = |promise, allowed| {
            if self.flags.contains(promise) { allowed } else { ModRef::ReadWrite }
        };
        (effects.arguments)
            .and(unless(PointerFlags::NEVER_WRITTEN, ModRef::Read))
            .and(unless(PointerFlags::NEVER_READ, ModRef::Write))
    }
}
