//! The proposals beyond WebAssembly 1.0 that a module's code may use.

use super::Keyword;

keywords! {
    /// Each has the name that LLVM and the section `target_features` give it.
    pub enum Feature {
        /// Threads may share the memory: atomic operations and thread-local variables are real.
        Atomics = "atomics",
        /// The linker needs this to give each thread its variables.
        BulkMemory = "bulk-memory",
        /// The part of that which code uses: `memory.copy` and `memory.fill`.
        BulkMemoryOpt = "bulk-memory-opt",
        /// `call_indirect` names its table in a form that a linker can change.
        CallIndirectOverlong = "call-indirect-overlong",
        MutableGlobals = "mutable-globals",
        NontrappingFptoint = "nontrapping-fptoint",
        RelaxedSimd = "relaxed-simd",
        SignExt = "sign-ext",
        Simd128 = "simd128",
        TailCall = "tail-call",
    }
}

/// A set of features. The default is that of LLVM's processor `generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features(u16);

impl Features {
    /// WebAssembly 1.0.
    pub const NONE: Features = Features(0);

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u16 & 1 != 0
    }

    #[must_use]
    pub fn with(self, feature: Feature) -> Self {
        Features(self.0 | 1 << feature as u16)
    }

    #[must_use]
    pub fn without(self, feature: Feature) -> Self {
        Features(self.0 & !(1 << feature as u16))
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Features(self.0 | other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.has(feature))
    }
}

impl Default for Features {
    fn default() -> Self {
        Features::from_iter([
            Feature::BulkMemory,
            Feature::BulkMemoryOpt,
            Feature::CallIndirectOverlong,
            Feature::MutableGlobals,
            Feature::NontrappingFptoint,
            Feature::SignExt,
        ])
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Features::NONE, Features::with)
    }
}
