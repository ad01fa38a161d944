//! What a function takes and returns, with all that a calling convention asks about.

use cranelift_entity::entity_impl;

use super::{Align, MemoryEffects, PointerFacts, Traits, Type};

/// The signature of one of a function's calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SignatureId(u32);
entity_impl!(SignatureId, "sig");

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// One for each scalar. A call's signature lists its variable arguments too.
    pub params: Vec<Parameter>,
    pub results: Vec<Parameter>,
    /// For a variadic function, how many of `params` are fixed.
    pub fixed: Option<u32>,
    pub convention: Convention,
    pub traits: Traits,
    pub effects: MemoryEffects,
}

keywords! {
    /// Which registers a callee preserves. It means nothing to a target that has none.
    #[derive(Default)]
    pub enum Convention {
        #[default]
        Standard = "standard",
        /// More of the integer registers, so that a rare call costs its caller little.
        PreserveMost = "preserve-most",
        /// Those, and most of the vector registers.
        PreserveAll = "preserve-all",
        /// None, which leaves more of them for arguments.
        PreserveNone = "preserve-none",
        /// Half of the vector registers, in full.
        Vector = "vector-pcs",
    }
}

impl Signature {
    /// The signature of a function that takes and returns plain scalars.
    pub fn of(params: &[Type], results: &[Type]) -> Self {
        let plain = |types: &[Type]| types.iter().copied().map(Parameter::from).collect();
        Signature { params: plain(params), results: plain(results), ..Signature::default() }
    }
}

/// One scalar that a function takes or returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub ty: Type,
    /// What fills the upper bits of an integer that is narrower than its register.
    pub extension: Extension,
    pub passing: Passing,
    /// For a result, where it lies in the returned aggregate, should that go through memory.
    pub offset: u32,
    pub facts: PointerFacts,
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        let facts = PointerFacts::default();
        Parameter { ty, extension: Extension::None, passing: Passing::Direct, offset: 0, facts }
    }
}

keywords! {
    #[derive(Default)]
    pub enum Extension {
        #[default]
        None = "any",
        Zero = "zero",
        Sign = "sign",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// On its own.
    Direct,
    /// As the first of `count` scalars that go all in consecutive registers or all in memory: the
    /// elements of an array, or the limbs of a wide integer. The others are `Direct`.
    Group { count: u16, align: Align },
    /// A pointer to where the result goes: LLVM's `sret`.
    ResultAddress,
    /// A pointer to an object of which the callee gets its own copy: LLVM's `byval`.
    Copied { size: u32, align: Align },
}
