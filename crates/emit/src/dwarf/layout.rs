//! How the source's types lie in memory.

use std::ops::Range;

use varloc_source::{Bound, Member, MemberKind, Record, Type, TypeId, TypeKind};

use super::index::Index;
use crate::Target;

/// How many members and elements one question may look at. Beyond that the answer is cautious.
const BUDGET: usize = 512;

/// The sizes and padding of types on one target.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    pub(crate) index: &'a Index<'a>,
    pub(crate) target: Target,
}

impl Layout<'_> {
    /// The size of a type in bytes, if it has a fixed one.
    pub(crate) fn size(self, mut ty: Option<TypeId>) -> Option<u64> {
        let mut count = 1_u64;
        for _ in 0..BUDGET {
            let underlying = self.index.underlying(ty)?;
            match (&underlying.kind, underlying.size_in_bits.filter(|&bits| bits != 0)) {
                (_, Some(bits)) => return count.checked_mul(bits.div_ceil(8)),
                (TypeKind::Derived { .. }, None) => {
                    return count.checked_mul(self.target.address_size().into());
                }
                (TypeKind::Array { element, dimensions, .. }, None) => {
                    for dimension in dimensions {
                        let Bound::Constant(length) = dimension.count? else { return None };
                        count = count.checked_mul(length)?;
                    }
                    ty = *element;
                }
                _ => return underlying.size_in_bits,
            }
        }
        None
    }

    /// Whether a type is a signed integer.
    pub(crate) fn is_signed(self, ty: Option<TypeId>) -> bool {
        let signed = [gimli::DW_ATE_signed.0, gimli::DW_ATE_signed_char.0];
        let kind = self.index.underlying(ty).map(|ty| &ty.kind);
        matches!(kind, Some(TypeKind::Base { encoding }) if signed.contains(encoding))
    }

    /// Whether these bytes of a type surely belong to none of its members.
    pub(crate) fn is_padding(self, ty: Option<TypeId>, bytes: Range<u64>) -> bool {
        let mut questions = vec![(ty, bytes)];
        let mut budget = BUDGET;
        while let Some((ty, bytes)) = questions.pop() {
            let asked = match self.index.underlying(ty) {
                Some(Type { kind: TypeKind::Record(record), is_declaration: false, .. }) => {
                    self.ask_members(record, bytes, &mut questions, &mut budget)
                }
                Some(Type { kind: TypeKind::Array { element, .. }, .. }) => {
                    self.ask_elements(*element, bytes, &mut questions, &mut budget)
                }
                _ => None,
            };
            if asked.is_none() {
                return false;
            }
        }
        true
    }

    /// Passes the question on to each member that it touches. None if the answer is no.
    fn ask_members(
        self,
        record: &Record,
        bytes: Range<u64>,
        questions: &mut Vec<Question>,
        budget: &mut usize,
    ) -> Option<()> {
        let variants = record.variant_part.iter().flat_map(|part| {
            part.discriminant.iter().chain(part.variants.iter().map(|variant| &variant.member))
        });
        for &Member { kind, ty, offset_in_bits, .. } in record.members.iter().chain(variants) {
            *budget = budget.checked_sub(1)?;
            let start = offset_in_bits / 8;
            let end = match kind {
                MemberKind::Static { .. } => continue,
                MemberKind::BitField { bits } => {
                    offset_in_bits.checked_add(bits.into())?.div_ceil(8)
                }
                MemberKind::Field | MemberKind::Base => start.saturating_add(self.size(ty)?),
                // A virtual base may be anywhere.
                _ => return None,
            };
            let (first, last) = (bytes.start.max(start), bytes.end.min(end));
            if first < last {
                questions.push((ty, first - start..last - start));
            }
        }
        Some(())
    }

    /// Passes the question on to the elements that it touches. None if the answer is no.
    fn ask_elements(
        self,
        element: Option<TypeId>,
        bytes: Range<u64>,
        questions: &mut Vec<Question>,
        budget: &mut usize,
    ) -> Option<()> {
        *budget = budget.checked_sub(1)?;
        let size = self.size(element)?;
        let start = bytes.start.checked_rem(size)?;
        let end = start + (bytes.end - bytes.start);
        questions.push((element, start..end.min(size)));
        if end > size {
            questions.push((element, 0..(end - size).min(size)));
        }
        Some(())
    }
}

/// Whether these bytes of this type are padding.
type Question = (Option<TypeId>, Range<u64>);
