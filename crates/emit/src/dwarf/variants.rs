//! Makes gdb 13 read a Rust enum that is not in memory.
//!
//! To print an enum, gdb makes a list of the members that are present: the discriminant and one
//! variant. It notes the variant's position there, and then fetches the member at that position. But
//! unless the value is in memory, it fetches from the list of *all* members. So it reads every variant
//! with the first one's fields, and dies if those are too few.
//!
//! gdb skips artificial members when it looks for the variant. So a variant gets as many of those,
//! called *decoys*, as move it to a position where the whole list has a decoy of its own type:
//!
//! ```text
//! all members        discriminant   None            decoy (Some)   Some
//! present for Some   discriminant   decoy (Some)    Some
//! ```
//!
//! lldb takes a variant's first member, so the first decoy is always a copy of the real one. Later
//! versions of gdb fetch from the right list.

use std::collections::VecDeque;

use varloc_source::{Member, Record, Type, TypeId, TypeKind, VariantPart};
use varloc_target::Format;

use super::index::Index;
use crate::Options;

/// Their number grows with the square of the variants'. This is enough for 25 that have fields.
const MAX_DECOYS: usize = 512;
/// How many types one question may look at. Beyond that the answer is cautious.
const BUDGET: usize = 512;

/// Whether gdb can read the file at all.
pub(crate) fn has_gdb(options: &Options) -> bool {
    options.format() == Format::Elf
}

/// For each variant, the members that its decoys imitate. None if there would be too many.
pub(crate) fn decoys<'a>(index: &Index<'_>, part: &'a VariantPart) -> Option<Vec<Vec<&'a Member>>> {
    let mut decoys = vec![Vec::new(); part.variants.len()];
    let Some(discriminant) = &part.discriminant else { return Some(decoys) };
    // The decoys that imitate no variant yet: a position in the whole list, and a place in `decoys`.
    let mut spare = VecDeque::<(usize, (usize, usize))>::new();
    // The whole list so far has the discriminant and the first variant, which gdb reads right.
    let mut length = 2;
    for (number, variant) in part.variants.iter().enumerate().skip(1) {
        if record(index, variant.member.ty).is_none_or(|record| !record.members.is_empty()) {
            // Without a spare one, it goes to the position of its own first decoy.
            let taken = spare.pop_front();
            let count = taken.map_or(length, |(position, _)| position) - 1;
            decoys[number] = vec![discriminant; count];
            decoys[number][0] = &variant.member;
            if let Some((_, (holder, own))) = taken {
                decoys[holder][own] = &variant.member;
            }
            spare.extend((1..count).map(|own| (length + own, (number, own))));
            length += count;
        }
        length += 1;
        if length - number > MAX_DECOYS {
            return None;
        }
    }
    Some(decoys)
}

/// Whether any enum of the program has to go without decoys.
pub(crate) fn any_lacks_decoys(index: &Index<'_>) -> bool {
    let types = index.program.types.keys();
    types
        .filter_map(|ty| record(index, Some(ty))?.variant_part.as_ref())
        .any(|part| decoys(index, part).is_none())
}

/// Whether an object of a type may be or contain an enum that `is_wanted` accepts.
pub(crate) fn may_hold_enum(
    index: &Index<'_>,
    ty: Option<TypeId>,
    is_wanted: impl Fn(&VariantPart) -> bool,
) -> bool {
    if !index.has_enums {
        return false;
    }
    let mut pending = vec![ty];
    for _ in 0..BUDGET {
        let Some(ty) = pending.pop() else { return false };
        match index.underlying(ty).map(|ty| &ty.kind) {
            Some(TypeKind::Array { element, .. }) => pending.push(*element),
            Some(TypeKind::Record(record)) => {
                if record.variant_part.as_ref().is_some_and(&is_wanted) {
                    return true;
                }
                let variants = record.variant_part.iter().flat_map(|part| &part.variants);
                let members = record.members.iter().chain(variants.map(|it| &it.member));
                pending.extend(members.map(|member| member.ty));
            }
            _ => {}
        }
    }
    true
}

fn record<'a>(index: &Index<'a>, ty: Option<TypeId>) -> Option<&'a Record> {
    match index.underlying(ty)? {
        Type { kind: TypeKind::Record(record), is_declaration: false, .. } => Some(record),
        _ => None,
    }
}
