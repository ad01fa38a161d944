//! Requests that only a back end can meet, and varloc does not.

/// One such request.
pub struct Unmet {
    /// How it reaches the back end. A final `*` stands for any ending.
    pattern: &'static str,
    /// The flag of clang's that makes it.
    pub flag: &'static str,
    /// What varloc does instead.
    pub instead: &'static str,
    /// Whether the program could run wrongly for the lack of it, so that a warning won't do.
    pub is_essential: bool,
}

pub const fn warn(pattern: &'static str, flag: &'static str, instead: &'static str) -> Unmet {
    Unmet { pattern, flag, instead, is_essential: false }
}

pub const fn refuse(pattern: &'static str, flag: &'static str, instead: &'static str) -> Unmet {
    Unmet { is_essential: true, ..warn(pattern, flag, instead) }
}

impl Unmet {
    pub fn find(table: &'static [Unmet], request: &str) -> Option<&'static Unmet> {
        table.iter().find(|unmet| match unmet.pattern.strip_suffix('*') {
            Some(start) => request.starts_with(start),
            None => request == unmet.pattern,
        })
    }

    /// The message for a request that the user knows as `name`.
    pub fn message(&self, name: &str) -> String {
        match self.is_essential {
            true => format!("{name} is unsupported: {}", self.instead),
            false => not_followed(name, self.instead),
        }
    }
}

pub fn not_followed(name: &str, instead: &str) -> String {
    format!("{name} is not followed: {instead}")
}

pub const NOT_HARDENED: &str = "varloc adds no such protection to its code";
pub const WASM_BASELINE: &str =
    "varloc always uses sign extension, non-trapping conversions, bulk memory and mutable globals";
pub const NO_LTO: &str = "varloc compiles each unit on its own";
pub const DEBUG_INFO_STAYS: &str = "the debug info stays in the object";
pub const OPTIMISER_ONLY: &str = "only LLVM's optimiser sees it";
const USES_FP: &str = "varloc uses the floating-point and vector registers";
const FIXED_REGISTERS: &str = "varloc leaves only x18 alone";

/// LLVM's target features. One that only allows more instructions needs no word.
const FEATURES: &[Unmet] = &[
    refuse("+atomics", "-pthread or -matomics", "varloc's WebAssembly has one thread"),
    warn("+simd128", "-msimd128", "varloc splits vectors into scalars, also in calls"),
    warn("-sign-ext", "-mno-sign-ext", WASM_BASELINE),
    warn("-nontrapping-fptoint", "-mno-nontrapping-fptoint", WASM_BASELINE),
    warn("-bulk-memory*", "-mno-bulk-memory", WASM_BASELINE),
    warn("-mutable-globals", "-mno-mutable-globals", WASM_BASELINE),
    refuse("-fp-armv8", "-mgeneral-regs-only or +nofp", USES_FP),
    refuse("-neon", "-mgeneral-regs-only or +nosimd", USES_FP),
    refuse("+strict-align", "-mstrict-align", "varloc makes unaligned accesses"),
    refuse("+reserve-x*", "-ffixed-xN", FIXED_REGISTERS),
    refuse("+call-saved-x*", "-fcall-saved-xN", FIXED_REGISTERS),
    refuse("+tpidr*", "-mtp", "varloc finds thread-local variables through TPIDR_EL0"),
    warn("+execute-only", "-mexecute-only", "varloc does not mark its code as free of data"),
    warn("+harden-sls-*", "-mharden-sls", NOT_HARDENED),
    warn("+fix-cortex-a53-835769", "-mfix-cortex-a53-835769", "leave that fix to GNU ld"),
];

/// The entry for a feature such as `+simd128`, if varloc doesn't do as it says.
pub fn of_feature(feature: &str) -> Option<&'static Unmet> {
    Unmet::find(FEATURES, feature).filter(|_| feature != "+reserve-x18")
}
