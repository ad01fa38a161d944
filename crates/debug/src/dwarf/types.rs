//! Types, and the scalars that an object of each type is made of.

use std::ops::Range;

use anyhow::Result;
use gimli::AttributeValue;
use rustc_hash::FxHashMap;
use varloc_binary::{Entry, Unit, number};

use super::{EntryId, Evaluator, Expression, Shown, load};
use crate::bits;

/// Deeper types are taken to contain themselves.
const MAX_DEPTH: u32 = 64;
/// Nested types can have exponentially many members without a scalar among them.
const MAX_VISITS: u32 = 100_000;

/// How a scalar's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Two's complement.
    Signed,
    /// Also booleans, and anything that we can't say more about.
    Unsigned,
    /// IEEE 754.
    Float,
    /// An address, or an index into wasm's function table.
    Pointer,
}

/// A part of an object that has no parts itself. Padding belongs to none.
#[derive(Clone, Debug)]
pub struct Scalar {
    /// What follows the variable's name in C, such as `.corner[1].x`.
    pub path: String,
    /// The offset of its first bit in the object.
    pub offset: u64,
    /// Its size in bits, at most 128.
    pub width: u32,
    /// How to read them.
    pub encoding: Encoding,
    /// The type of what it points to.
    pub pointee: Option<EntryId>,
    /// What makes it a part of the object, for each variant that it is in.
    conditions: Vec<Condition>,
}

/// That a discriminant has one of some values, or that it has none of them.
#[derive(Clone, Debug)]
struct Condition {
    offset: u64,
    width: u32,
    values: Vec<u128>,
    is_wanted: bool,
}

/// What holds for the whole of an object.
#[derive(Clone, Copy, Default)]
pub struct Qualifiers {
    /// The program never changes it.
    pub is_const: bool,
    /// The program reads it anew at each use. That goes for an atomic one too.
    pub is_volatile: bool,
}

/// All the types of a program.
#[derive(Default)]
pub struct Types(FxHashMap<EntryId, Type>);

enum Type {
    Scalar {
        size: u64,
        encoding: Encoding,
        pointee: Option<EntryId>,
    },
    /// A typedef, a qualifier or an enumeration.
    Alias(EntryId, gimli::DwTag),
    Record {
        size: u64,
        members: Vec<Member>,
    },
    /// The alternatives of a tagged union: each a record, with the value that selects it.
    Variants {
        discriminant: Option<Member>,
        variants: Vec<(Option<u128>, EntryId)>,
    },
    Array {
        element: EntryId,
        lengths: Vec<Length>,
    },
}

struct Member {
    name: String,
    ty: EntryId,
    offset: u64,
    bit_field: Option<u64>,
}

enum Length {
    Fixed(u64),
    Variable(EntryId),
    Computed(Expression),
}

impl Scalar {
    /// Its bits in the object.
    pub fn bits(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.width)
    }

    /// Whether an object has this scalar. It hasn't if it is shown to be another variant.
    pub fn is_part_of(&self, object: &Shown) -> bool {
        self.conditions.iter().all(|&Condition { offset, width, ref values, is_wanted }| {
            let shown = || bits::extract(&object.bytes, offset, width);
            !object.has(offset..offset + u64::from(width))
                || values.iter().any(|value| value & bits::mask(width) == shown()) == is_wanted
        })
    }

    /// How many bytes of an object hold these scalars.
    pub fn span(scalars: &[Scalar]) -> usize {
        scalars.iter().map(|scalar| scalar.bits().end.div_ceil(8) as usize).max().unwrap_or(0)
    }

    /// Whether a value of it is a NaN, whose sign and payload are the compiler's choice.
    pub fn is_nan(&self, value: u128) -> bool {
        match (self.encoding, self.width) {
            (Encoding::Float, 32) => f32::from_bits(value as u32).is_nan(),
            (Encoding::Float, 64) => f64::from_bits(value as u64).is_nan(),
            _ => false,
        }
    }

    /// A value of it, as C would write it.
    pub fn format(&self, value: u128) -> String {
        match (self.encoding, self.width) {
            (Encoding::Signed, width) => bits::signed(value, width).to_string(),
            (Encoding::Unsigned, _) => value.to_string(),
            (Encoding::Float, 32) => format!("{:?}", f32::from_bits(value as u32)),
            (Encoding::Float, 64) => format!("{:?}", f64::from_bits(value as u64)),
            (Encoding::Float | Encoding::Pointer, _) => format!("{value:#x}"),
        }
    }
}

impl Types {
    /// Takes note of an entry, if it is a type or a part of the type `parent`.
    pub(super) fn add<'a>(
        &mut self,
        unit: &Unit<'a>,
        entry: &Entry<'a>,
        parent: EntryId,
    ) -> Result<()> {
        let number = |name| number(entry, name);
        let inner = unit.reference(entry, gimli::DW_AT_type);
        let size = number(gimli::DW_AT_byte_size);
        let id = unit.id(entry);
        let ty = match (entry.tag(), inner, self.0.get_mut(&parent)) {
            (gimli::DW_TAG_base_type, ..) | (gimli::DW_TAG_enumeration_type, None, _) => {
                Type::Scalar { size: size.unwrap_or(0), encoding: encoding(entry), pointee: None }
            }
            (
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type
                | gimli::DW_TAG_ptr_to_member_type,
                ..,
            ) => {
                let size = size.unwrap_or(unit.raw().encoding().address_size.into());
                let pointee = inner.filter(|_| entry.tag() != gimli::DW_TAG_ptr_to_member_type);
                Type::Scalar { size, encoding: Encoding::Pointer, pointee }
            }
            (
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type
                | gimli::DW_TAG_enumeration_type,
                Some(inner),
                _,
            ) => Type::Alias(inner, entry.tag()),
            (
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type,
                ..,
            ) => Type::Record { size: size.unwrap_or(0), members: Vec::new() },
            (gimli::DW_TAG_array_type, Some(element), _) => {
                Type::Array { element, lengths: Vec::new() }
            }
            // A variant has no size of its own. Its artificial members are decoys for gdb.
            (gimli::DW_TAG_member, _, Some(Type::Record { size: 0, .. }))
                if entry.has_attr(gimli::DW_AT_artificial) =>
            {
                return Ok(());
            }
            (
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance,
                Some(ty),
                Some(Type::Record { members, .. }),
            ) if has_fixed_place(entry) => {
                members.push(member(unit, entry, ty)?);
                return Ok(());
            }
            (gimli::DW_TAG_variant_part, _, Some(Type::Record { members, .. })) => {
                members.push(member(unit, entry, id)?);
                Type::Variants { discriminant: None, variants: Vec::new() }
            }
            (gimli::DW_TAG_member, Some(ty), Some(Type::Variants { discriminant, .. })) => {
                *discriminant = Some(member(unit, entry, ty)?);
                return Ok(());
            }
            (gimli::DW_TAG_variant, _, Some(Type::Variants { variants, .. })) => {
                variants.push((selector(entry), id));
                Type::Record { size: 0, members: Vec::new() }
            }
            (gimli::DW_TAG_subrange_type, _, Some(Type::Array { lengths, .. })) => {
                lengths.push(length(unit, entry)?);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.0.insert(id, ty);
        Ok(())
    }

    /// Those of a type, or of its elements.
    pub fn qualifiers(&self, ty: Option<EntryId>) -> Qualifiers {
        let has = |tag| self.layers(ty).any(|it| matches!(it, Type::Alias(_, own) if *own == tag));
        let is_volatile = has(gimli::DW_TAG_volatile_type) || has(gimli::DW_TAG_atomic_type);
        Qualifiers { is_const: has(gimli::DW_TAG_const_type) && !is_volatile, is_volatile }
    }

    /// Whether a type is a number or a pointer.
    pub fn is_scalar(&self, ty: Option<EntryId>) -> bool {
        matches!(
            self.layers(ty).find(|it| !matches!(it, Type::Alias(..))),
            Some(Type::Scalar { .. })
        )
    }

    /// A type, and in turn what it is another name for or an array of.
    fn layers(&self, ty: Option<EntryId>) -> impl Iterator<Item = &Type> {
        let inner = |ty: &&Type| match ty {
            Type::Alias(inner, _) | Type::Array { element: inner, .. } => self.0.get(inner),
            _ => None,
        };
        std::iter::successors(ty.and_then(|ty| self.0.get(&ty)), inner).take(MAX_DEPTH as usize)
    }

    /// The size of a type in bytes, with one element for each array of unknown length.
    pub fn size(&self, ty: EntryId) -> Option<u64> {
        Walk { types: self, frame: None, scalars: Vec::new(), limit: 0, visits: 0 }.size(ty, 0)
    }

    /// The first `limit` scalars of an object. The lengths of its variable-length arrays come from
    /// `frame`; one that is unknown is taken to be 1.
    pub fn scalars(
        &self,
        ty: EntryId,
        limit: usize,
        frame: Option<&mut Evaluator<'_>>,
    ) -> Vec<Scalar> {
        let mut walk = Walk { types: self, frame, scalars: Vec::new(), limit, visits: 0 };
        walk.visit(ty, "", 0, None, 0);
        walk.scalars
    }
}

fn member<'a>(unit: &Unit<'a>, entry: &Entry<'a>, ty: EntryId) -> Result<Member> {
    let name = load::text(unit, entry, gimli::DW_AT_name)?.unwrap_or_default();
    let bit_field = number(entry, gimli::DW_AT_bit_size);
    Ok(Member { name, ty, offset: member_offset(entry), bit_field })
}

/// The discriminant's value for a variant, unless that takes all the values that no other does.
fn selector(variant: &Entry<'_>) -> Option<u128> {
    match variant.attr_value(gimli::DW_AT_discr_value)? {
        AttributeValue::Block(bytes) => Some(bits::from_bytes(&bytes.read_all().ok()?)),
        AttributeValue::Sdata(value) => Some(i128::from(value).cast_unsigned()),
        value => value.udata_value().map(u128::from),
    }
}

/// A static member is not in the object, and only the object can tell where a virtual base is.
fn has_fixed_place(member: &Entry<'_>) -> bool {
    !member.has_attr(gimli::DW_AT_declaration) && !member.has_attr(gimli::DW_AT_virtuality)
}

fn encoding(entry: &Entry<'_>) -> Encoding {
    match entry.attr_value(gimli::DW_AT_encoding) {
        Some(AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)) => {
            Encoding::Signed
        }
        Some(AttributeValue::Encoding(gimli::DW_ATE_float)) => Encoding::Float,
        _ => Encoding::Unsigned,
    }
}

/// In bits. DWARF 4 may give a bit-field's offset from the top of its storage unit.
fn member_offset(entry: &Entry<'_>) -> u64 {
    let number = |name| number(entry, name);
    let bits = |name| number(name).unwrap_or(0).wrapping_mul(8);
    let start = bits(gimli::DW_AT_data_member_location);
    let from_top = entry.attr(gimli::DW_AT_bit_offset).and_then(gimli::Attribute::sdata_value);
    match (number(gimli::DW_AT_data_bit_offset), from_top) {
        (Some(offset), _) => offset,
        (None, Some(from_top)) => (start.wrapping_add(bits(gimli::DW_AT_byte_size)))
            .wrapping_sub(from_top.cast_unsigned())
            .wrapping_sub(number(gimli::DW_AT_bit_size).unwrap_or(0)),
        (None, None) => start,
    }
}

fn length<'a>(unit: &Unit<'a>, entry: &Entry<'a>) -> Result<Length> {
    if let Some(variable) = unit.reference(entry, gimli::DW_AT_count) {
        return Ok(Length::Variable(variable));
    }
    if let Some(expression) = load::expression(unit, entry, &[gimli::DW_AT_count])? {
        return Ok(Length::Computed(expression));
    }
    let past_bound = || number(entry, gimli::DW_AT_upper_bound)?.checked_add(1);
    Ok(Length::Fixed(number(entry, gimli::DW_AT_count).or_else(past_bound).unwrap_or(0)))
}

struct Walk<'a, 'frame> {
    types: &'a Types,
    frame: Option<&'a mut Evaluator<'frame>>,
    scalars: Vec<Scalar>,
    limit: usize,
    visits: u32,
}

impl<'a> Walk<'a, '_> {
    fn get(&self, ty: EntryId, depth: u32) -> Option<&'a Type> {
        self.types.0.get(&ty).filter(|_| depth < MAX_DEPTH)
    }

    fn length(&mut self, length: &Length) -> u64 {
        let length = match (length, &mut self.frame) {
            (Length::Fixed(length), _) => Some(*length),
            (Length::Variable(id), Some(frame)) => frame.integer_variable(*id),
            (Length::Computed(by), Some(frame)) => frame.number(by).ok().map(|n| n as u64),
            (_, None) => None,
        };
        length.unwrap_or(1)
    }

    fn size(&mut self, ty: EntryId, depth: u32) -> Option<u64> {
        match self.get(ty, depth)? {
            Type::Scalar { size, .. } | Type::Record { size, .. } => Some(*size),
            Type::Variants { .. } => None,
            Type::Alias(inner, _) => self.size(*inner, depth + 1),
            Type::Array { element, lengths } => {
                let size = self.size(*element, depth + 1)?;
                lengths.iter().try_fold(size, |size, length| size.checked_mul(self.length(length)))
            }
        }
    }

    fn visit(&mut self, ty: EntryId, path: &str, offset: u64, bit_field: Option<u64>, depth: u32) {
        // Nothing real is this large, and the sums below stay in range.
        let is_too_far = offset > u64::from(u32::MAX);
        if self.scalars.len() >= self.limit || self.visits == MAX_VISITS || is_too_far {
            return;
        }
        self.visits += 1;
        match self.get(ty, depth) {
            None => {}
            Some(&Type::Scalar { size, encoding, pointee }) => {
                let width = bit_field.unwrap_or(size.saturating_mul(8)).min(128) as u32;
                if width > 0 {
                    let (path, conditions) = (path.to_owned(), Vec::new());
                    self.scalars.push(Scalar {
                        path,
                        offset,
                        width,
                        encoding,
                        pointee,
                        conditions,
                    });
                }
            }
            Some(Type::Alias(inner, _)) => self.visit(*inner, path, offset, bit_field, depth + 1),
            Some(Type::Record { size, members }) => {
                for Member { name, ty, offset: within, bit_field } in members {
                    // rustc describes a function item as a pointer, though it takes no room.
                    let is_pointer =
                        matches!(self.get(*ty, depth), Some(Type::Scalar { pointee: Some(_), .. }));
                    if is_pointer && within / 8 >= *size {
                        continue;
                    }
                    let path = format!("{path}{}{name}", if name.is_empty() { "" } else { "." });
                    self.visit(*ty, &path, offset.saturating_add(*within), *bit_field, depth + 1);
                }
            }
            Some(Type::Variants { discriminant, variants }) => {
                let first = self.scalars.len();
                if let Some(Member { ty, offset: within, bit_field, .. }) = discriminant {
                    let (path, offset) =
                        (format!("{path}.<variant>"), offset.saturating_add(*within));
                    self.visit(*ty, &path, offset, *bit_field, depth + 1);
                }
                let tag = self.scalars.get(first).map(|tag| (tag.offset, tag.width));
                for &(value, variant) in variants {
                    let first = self.scalars.len();
                    self.visit(variant, path, offset, None, depth + 1);
                    let Some((offset, width)) = tag else { continue };
                    let all = || variants.iter().filter_map(|&(value, _)| value).collect();
                    for scalar in &mut self.scalars[first..] {
                        let values = value.map_or_else(all, |value| vec![value]);
                        scalar.conditions.push(Condition {
                            offset,
                            width,
                            values,
                            is_wanted: value.is_some(),
                        });
                    }
                }
            }
            Some(Type::Array { element, lengths }) => {
                let lengths: Vec<u64> = lengths.iter().map(|length| self.length(length)).collect();
                let stride = self.size(*element, depth + 1).unwrap_or(0).saturating_mul(8);
                let count = lengths.iter().fold(1, |count, &length| length.saturating_mul(count));
                for index in 0..count.min(self.limit as u64) {
                    let (mut rest, mut subscripts) = (index, String::new());
                    for length in lengths.iter().rev() {
                        subscripts.insert_str(0, &format!("[{}]", rest % length));
                        rest /= length;
                    }
                    let offset = offset.saturating_add(index.saturating_mul(stride));
                    self.visit(*element, &format!("{path}{subscripts}"), offset, None, depth + 1);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_walk_of_a_type_that_contains_itself_ends() {
        let record = |members: [EntryId; 2]| {
            let member = |ty| Member { name: "m".into(), ty, offset: 0, bit_field: None };
            Type::Record { size: 4, members: members.map(member).into() }
        };
        let int = Type::Scalar { size: 4, encoding: Encoding::Signed, pointee: None };
        let types = Types([record([1, 2]), int, record([2, 2])].into_iter().enumerate().collect());
        let paths: Vec<_> = types.scalars(0, 64, None).into_iter().map(|it| it.path).collect();
        assert_eq!(paths, [".m"]);
    }

    #[test]
    fn a_pointer_beyond_the_end_of_its_record_is_no_part_of_it() {
        let member =
            |name: &str, offset| Member { name: name.into(), ty: 1, offset, bit_field: None };
        let record = Type::Record { size: 8, members: vec![member("next", 0), member("f", 64)] };
        let pointer = Type::Scalar { size: 8, encoding: Encoding::Pointer, pointee: Some(0) };
        let types = Types([record, pointer].into_iter().enumerate().collect());
        let paths: Vec<_> = types.scalars(0, 64, None).into_iter().map(|it| it.path).collect();
        assert_eq!(paths, [".next"]);
    }
}
