//! Type-based alias analysis, by the rules of LLVM's `!tbaa`.

use std::iter::successors;

use varloc_mir::ir::{AccessTag, AliasType, Module};

/// How far a type's members are followed. Beyond that, accesses may overlap.
const MAX_DEPTH: usize = 32;

/// Whether accesses with these tags may touch the same bytes.
pub fn may_overlap(module: &Module, a: AccessTag, b: AccessTag) -> bool {
    if a == b {
        return true;
    }
    // One access may be to a part of the object that the other names.
    let offset_within = |outer: AccessTag, inner: AccessTag| {
        path(module, outer).find(|&(ty, _)| ty == inner.base).map(|(_, offset)| offset)
    };
    for (outer, inner) in [(a, b), (b, a)] {
        if let Some(offset) = offset_within(outer, inner) {
            return offset == u64::from(inner.offset) || inner.base == inner.access;
        }
    }
    // The types of different languages say nothing about each other.
    let end = |tag| path(module, tag).last().map(|(ty, _)| ty);
    end(a) != end(b) || end(a).is_some_and(|ty| !module.alias_types[ty].members.is_empty())
}

/// The types that hold the accessed scalar, from its base to the root, with its offset in each.
fn path(module: &Module, tag: AccessTag) -> impl Iterator<Item = (AliasType, u64)> {
    let inner = |&(ty, offset): &(AliasType, u64)| {
        let members = &module.alias_types[ty].members;
        let (start, member) =
            members[members.partition_point(|it| it.0 <= offset).checked_sub(1)?];
        Some((member, offset.checked_sub(start)?))
    };
    successors(Some((tag.base, tag.offset.into())), inner).take(MAX_DEPTH)
}
