//! The two ways in which a front end says that accesses do not overlap: by type, and by scope.

use cranelift_entity::entity_impl;

/// A type for type-based alias analysis. It is the same throughout a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasType(u32);
entity_impl!(AliasType, "");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AliasTypeData {
    pub name: String,
    /// Earlier types, each with its offset. A scalar has one member: the more general type that may
    /// alias it. The root of a language's types has none.
    pub members: Vec<(u64, AliasType)>,
}

/// An access to a scalar of type `access`, which lies `offset` bytes into an object of type `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessTag {
    pub base: AliasType,
    pub offset: u32,
    pub access: AliasType,
}

/// The accesses through one `noalias` parameter of an inlined call. The call is the domain.
///
/// Two accesses do not overlap if, in some domain, one is disjoint from all scopes of the other.
/// The numbers mean something only within one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasScope {
    pub domain: u32,
    pub number: u32,
}

/// A list of [scopes](AliasScope) in a function's [table](super::FactTable).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeList(u32);
entity_impl!(ScopeList, "scopes");
