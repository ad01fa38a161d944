//! Which bytes of a type hold something, and which belong to arrays.

use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use varloc_source::{MemberKind, Modifier, Program, TypeId, TypeKind, VariableId};

use super::accesses::EVERYTHING;

/// How many members, or names for a type, one question may look at.
const MAX_STEPS: usize = 512;

#[derive(Default)]
pub struct Shape {
    /// All but the padding. The ranges may overlap.
    pub occupied: Vec<Range<u32>>,
    /// The outermost arrays.
    pub arrays: Vec<Range<u32>>,
}

pub struct Shapes<'a> {
    source: &'a Program,
    known: FxHashMap<Option<TypeId>, Rc<Shape>>,
}

impl<'a> Shapes<'a> {
    pub fn new(source: &'a Program) -> Self {
        Shapes { source, known: FxHashMap::default() }
    }

    pub fn of_variable(&mut self, variable: VariableId) -> Rc<Shape> {
        self.of(self.source.variables[variable].ty)
    }

    pub fn of(&mut self, ty: Option<TypeId>) -> Rc<Shape> {
        self.known.entry(ty).or_insert_with(|| measure(self.source, ty).into()).clone()
    }
}

fn measure(source: &Program, ty: Option<TypeId>) -> Shape {
    let (mut shape, mut pending, mut steps) = (Shape::default(), vec![(ty, 0u32)], 0);
    while let Some((ty, start)) = pending.pop() {
        let bytes = start..start.saturating_add(size(source, ty).unwrap_or(u32::MAX));
        match underlying(source, ty) {
            Some(TypeKind::Record(record)) if steps + record.members.len() < MAX_STEPS => {
                let variants = record.variant_part.iter().flat_map(|part| {
                    part.discriminant.iter().chain(part.variants.iter().map(|it| &it.member))
                });
                let members = record.members.iter().chain(variants);
                for member in members.inspect(|_| steps += 1) {
                    let at =
                        |bits: u64| start.saturating_add((bits / 8).try_into().unwrap_or(u32::MAX));
                    let offset = member.offset_in_bits;
                    match member.kind {
                        MemberKind::Static { .. } => {}
                        MemberKind::Field | MemberKind::Base => {
                            pending.push((member.ty, at(offset)))
                        }
                        MemberKind::BitField { bits } => {
                            shape
                                .occupied
                                .push(at(offset)..at(offset.saturating_add(u64::from(bits) + 7)));
                        }
                        _ => shape.occupied.push(bytes.clone()),
                    }
                }
                // A record that is only declared has a size, and lists no members.
                if record.members.is_empty() && record.variant_part.is_none() && bytes.len() > 1 {
                    shape.occupied.push(bytes);
                }
            }
            // A record that is too large to look into may hold an array.
            Some(TypeKind::Array { .. } | TypeKind::Record(_)) if !bytes.is_empty() => {
                shape.arrays.push(bytes.clone());
                shape.occupied.push(bytes);
            }
            Some(_) => shape.occupied.push(bytes),
            None => shape.occupied.push(start..EVERYTHING.end),
        }
    }
    shape
}

/// The size in bytes, unless it is unknown or varies.
pub fn size(source: &Program, ty: Option<TypeId>) -> Option<u32> {
    bits(source, ty)?.div_ceil(8).try_into().ok()
}

/// The same in bits. An enumeration may leave its size to its base type.
pub fn bits(source: &Program, ty: Option<TypeId>) -> Option<u64> {
    let stated = |ty| names(source, ty).find_map(|ty| source.types[ty].size_in_bits);
    stated(ty).or_else(|| match *underlying(source, ty)? {
        TypeKind::Enumeration { base, .. } => stated(base),
        _ => None,
    })
}

/// A type, and those that it qualifies or renames.
fn names(source: &Program, ty: Option<TypeId>) -> impl Iterator<Item = TypeId> {
    let base = |&ty: &TypeId| match source.types[ty].kind {
        TypeKind::Derived { modifier, base } if !is_pointer(modifier) => base,
        _ => None,
    };
    successors(ty, base).take(MAX_STEPS)
}

pub fn underlying(source: &Program, ty: Option<TypeId>) -> Option<&TypeKind> {
    names(source, ty).last().map(|ty| &source.types[ty].kind)
}

pub fn is_qualified(source: &Program, ty: Option<TypeId>, qualifier: Modifier) -> bool {
    names(source, ty).any(|ty| {
        matches!(source.types[ty].kind, TypeKind::Derived { modifier, .. } if modifier == qualifier)
    })
}

/// The type that a pointer or a reference leads to.
pub fn pointee(source: &Program, ty: Option<TypeId>) -> Option<TypeId> {
    match *underlying(source, ty)? {
        TypeKind::Derived { modifier, base } if is_pointer(modifier) => base,
        _ => None,
    }
}

fn is_pointer(modifier: Modifier) -> bool {
    matches!(modifier, Modifier::Pointer | Modifier::Reference | Modifier::RvalueReference)
}
