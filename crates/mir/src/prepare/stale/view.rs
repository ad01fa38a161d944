//! One claim in terms of its object's pieces, and the records that say which of them are right.

use std::iter::once;

use varloc_source::{BinaryOp, Expression, Fragment, Operation, Yield};

use super::claims::Claim;
use super::pieces::Pieces;
use super::sharing::Variables;
use super::timeline::{Timeline, Trust};
use crate::generic::Function;
use crate::ir::{Assignment, Description};

pub struct View<'v> {
    pub claim: &'v Claim,
    pub assignment: &'v Assignment,
    pub timeline: &'v Timeline,
    pub needed: Pieces,
    bit: Option<Variables>,
    address_bits: u8,
}

impl<'v> View<'v> {
    pub fn new(
        claim: &'v Claim,
        assignment: &'v Assignment,
        timeline: &'v Timeline,
        function: &Function,
    ) -> Self {
        let needed = claim.needed().fold(0, |all, bytes| all | timeline.cuts.touched_by(&bytes));
        let bit = if claim.is_home { timeline.bit_of(claim.variable) } else { Some(0) };
        let address = assignment.description.iter().flat_map(|known| &known.operands).next();
        let address_bits = address.map_or(0, |&address| function.values.ty(address).bits() as u8);
        View { claim, assignment, timeline, needed, bit, address_bits }
    }

    /// The pieces that can be shown. Only a variable of fixed size can be shown in part.
    pub fn shown(&self, trust: Trust) -> Pieces {
        let (claim, trusted) = (self.claim, trust.pieces & self.needed);
        if self.bit.is_none_or(|bit| trust.spoiled & bit != 0) {
            return 0;
        }
        let has_parts = claim.is_home && claim.bytes.end < 1 << 28;
        if trusted == self.needed || has_parts { trusted } else { 0 }
    }

    /// Says that these pieces are right, and no others.
    pub fn statement(&self, shown: Pieces) -> impl Iterator<Item = Assignment> {
        let is_whole = shown == self.needed;
        let pieces = (0..Pieces::BITS).filter(move |piece| !is_whole && shown >> piece & 1 == 1);
        let first = if is_whole { self.assignment.clone() } else { lost(self.assignment) };
        once(first).chain(pieces.map(|piece| self.part(piece)))
    }

    fn part(&self, piece: u32) -> Assignment {
        let (bytes, own) = (self.timeline.cuts.bytes(piece), &self.claim.bytes);
        let (start, end) =
            (bytes.start.max(own.start) - own.start, bytes.end.min(own.end) - own.start);
        let skipped = self.assignment.fragment.map_or(0, |fragment| fragment.offset);
        let fragment = Fragment { offset: skipped + 8 * start, size: 8 * (end - start) };
        let distance = Operation::Constant { bits: self.address_bits, value: start.into() };
        let description = self.assignment.description.as_ref().map(|whole| {
            let sum =
                [whole.expression.operations(), &[distance, Operation::Binary(BinaryOp::Add)]];
            let expression = Expression::new(&sum.concat(), Yield::Address);
            Description { expression, operands: whole.operands.clone() }
        });
        Assignment { variable: self.assignment.variable, fragment: Some(fragment), description }
    }
}

pub fn lost(assignment: &Assignment) -> Assignment {
    Assignment { description: None, ..*assignment }
}
