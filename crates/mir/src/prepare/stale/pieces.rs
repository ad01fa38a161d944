//! Cuts an object into pieces at the ends of its accesses. With more than 64, the last takes the rest.

use std::ops::Range;

use super::accesses::{EVERYTHING, Object, Storage};
use super::claims::Claim;

/// A bit for each piece of the object.
pub type Pieces = u64;

/// The offsets at which the pieces start, and the object's end.
pub struct Cuts(Vec<u32>);

impl Cuts {
    pub fn new(object: &Object, claims: &[Claim]) -> Self {
        let size = if let Storage::Slot { size } = object.storage { size } else { EVERYTHING.end };
        let homes = claims.iter().filter(|claim| claim.is_home).map(|claim| &claim.bytes);
        let ranges = homes.chain(object.accesses.iter().map(|access| &access.bytes));
        let ends = ranges.flat_map(|bytes| [bytes.start, bytes.end]).chain([0]);
        let mut cuts: Vec<u32> = ends.filter(|&cut| cut < size).collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts.truncate(Pieces::BITS as usize);
        cuts.push(size);
        Cuts(cuts)
    }

    pub fn bytes(&self, piece: u32) -> Range<u32> {
        self.0[piece as usize]..self.0[piece as usize + 1]
    }

    pub fn touched_by(&self, bytes: &Range<u32>) -> Pieces {
        let first = self.0[1..].partition_point(|&end| end <= bytes.start);
        let end = self.0[..self.0.len() - 1].partition_point(|&start| start < bytes.end);
        if bytes.is_empty() { 0 } else { pieces(first..end) }
    }

    pub fn covered_by(&self, bytes: &Range<u32>) -> Pieces {
        let first = self.0.partition_point(|&start| start < bytes.start);
        pieces(first..self.0[1..].partition_point(|&end| end <= bytes.end))
    }
}

fn pieces(numbers: Range<usize>) -> Pieces {
    let below =
        |number: usize| Pieces::MAX.unbounded_shr(Pieces::BITS.saturating_sub(number as u32));
    below(numbers.end) & !below(numbers.start)
}
