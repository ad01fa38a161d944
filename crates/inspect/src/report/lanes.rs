//! A variable's scope and locations, scaled to a picture of its function's code.

use std::ops::Range;

use crate::variables::{self, Kind};

/// The steps across a lane. Nothing finer is drawn, which bounds a page's size.
pub(super) const WIDTH: u16 = 800;

/// The runs of steps to draw, in layers from the bottom: the scope, then each kind of location.
pub(super) type Lane = Vec<(Option<Kind>, Vec<Range<u16>>)>;

/// Turns a function's addresses into steps, with the gaps between its ranges closed up.
pub(super) struct Ruler<'a> {
    ranges: &'a [Range<u64>],
    /// The bytes before each range, and then in all.
    before: Vec<u64>,
}

impl<'a> Ruler<'a> {
    pub fn new(ranges: &'a [Range<u64>]) -> Self {
        let mut before = vec![0];
        for (index, range) in ranges.iter().enumerate() {
            before.push(before[index] + (range.end - range.start));
        }
        Ruler { ranges, before }
    }

    pub fn lane(&self, copies: &[&variables::Variable<'_>]) -> Lane {
        let scopes = copies.iter().flat_map(|copy| &copy.scope).map(|range| (None, range));
        let locations = copies.iter().flat_map(|copy| &copy.locations);
        let runs =
            scopes.chain(locations.map(|location| (Some(location.kind), &location.addresses)));
        let mut runs: Vec<_> = runs
            .map(|(kind, range)| (kind, self.step(range.start), self.step(range.end)))
            .collect();
        runs.sort_unstable();
        let layer = |runs: &[(Option<Kind>, u16, u16)]| {
            let mut merged = Vec::<Range<u16>>::new();
            for &(_, start, end) in runs.iter().filter(|(_, start, end)| start < end) {
                match merged.last_mut() {
                    Some(last) if start <= last.end => last.end = last.end.max(end),
                    _ => merged.push(start..end),
                }
            }
            (!merged.is_empty()).then_some((runs[0].0, merged))
        };
        runs.chunk_by(|a, b| a.0 == b.0).filter_map(layer).collect()
    }

    /// The nearest step. A scope and its locations round alike, so no false gap shows.
    fn step(&self, address: u64) -> u16 {
        let index = self.ranges.partition_point(|range| range.end <= address);
        let inside = self.ranges.get(index).map_or(0, |range| address.saturating_sub(range.start));
        let total = self.before[self.ranges.len()];
        (((self.before[index] + inside) * u64::from(WIDTH) + total / 2) / total) as u16
    }
}
