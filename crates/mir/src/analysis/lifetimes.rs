//! Where each value is live, as ranges of points along the layout.
//!
//! The instructions are numbered from 1, and point `n` is just after instruction `n`. A block's first
//! point is the last of the block before it.
//!
//! Each value is followed back from its uses to its definition. That can take as long as values
//! times blocks, so once a budget is spent the remaining values count as live everywhere.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use super::Cfg;
use crate::ir::{Block, Function, Operand, Value};

/// How many blocks may be walked through for each point of the function.
const STEPS_PER_POINT: usize = 64;

const EVERYWHERE: Range<u32> = 0..u32::MAX;

/// Disjoint ranges of points. A value that is read where another is written may share its place.
///
/// The latest comes first: coalescing goes backwards, and so adds to the cheap end of the list.
#[derive(Clone, Default)]
pub struct Lifetime(SmallVec<[Range<u32>; 2]>);

impl Lifetime {
    /// From the first point to the last. None for a value that nothing uses.
    pub fn hull(&self) -> Option<Range<u32>> {
        Some(self.0.last()?.start..self.0.first()?.end)
    }

    /// Whether the budget ran out before it was worked out.
    pub fn is_unknown(&self) -> bool {
        self.0.first() == Some(&EVERYWHERE)
    }

    /// The end of the range that has `point`, if one does.
    #[inline]
    pub fn end_after(&self, point: u32) -> Option<u32> {
        self.ending_after(point).last().filter(|range| range.start <= point).map(|range| range.end)
    }

    pub fn overlaps(&self, other: &Lifetime) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|range| {
            many.ending_after(range.start).last().is_some_and(|next| next.start < range.end)
        })
    }

    /// Adds a lifetime that does not overlap this one.
    pub fn absorb(&mut self, mut other: Lifetime) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        for range in other.0 {
            self.0.insert(self.ending_after(range.start).len(), range);
        }
    }

    /// The ranges that end after `point`, latest first.
    #[inline]
    pub fn ending_after(&self, point: u32) -> &[Range<u32>] {
        &self.0[..self.0.partition_point(|range| range.end > point)]
    }
}

/// A value's use outside the block that defines it.
struct DistantUse {
    value: Value,
    block: Block,
    point: u32,
}

pub struct Lifetimes {
    pub values: SecondaryMap<Value, Lifetime>,
    pub blocks: SecondaryMap<Block, Range<u32>>,
}

/// Needs SSA form. Only the arguments that `count` keep their values alive.
pub fn lifetimes<Op>(
    function: &Function<Op>,
    cfg: &Cfg,
    count: impl Fn(Operand) -> bool,
) -> Lifetimes {
    let mut lifetimes = SecondaryMap::<Value, Lifetime>::with_capacity(function.values.count());
    let mut definitions =
        SecondaryMap::<Value, Option<(Block, u32)>>::with_capacity(function.values.count());
    let mut extents = SecondaryMap::<Block, Range<u32>>::new();
    let mut distant = Vec::new();
    let mut point = 0;
    for &id in &function.layout {
        let (block, start) = (&function.blocks[id], point);
        for param in block.params.iter().filter_map(|param| param.name()) {
            definitions[param] = Some((id, point));
        }
        let mut note_use = |definitions: &SecondaryMap<_, _>, value, point| match definitions[value]
        {
            Some((home, defined)) if home == id => lifetimes[value].0 = smallvec![defined..point],
            _ => distant.push(DistantUse { value, block: id, point }),
        };
        for inst in &block.insts {
            point += 1;
            for arg in inst.args().iter().filter(|&&arg| count(arg)) {
                note_use(&definitions, arg.value, point);
            }
            for result in inst.results().iter().filter_map(|result| result.name()) {
                definitions[result] = Some((id, point));
            }
        }
        for &arg in block.edges.iter().flat_map(|edge| &edge.args) {
            if !function.values.is_immediate(arg) {
                note_use(&definitions, arg, point);
            }
        }
        extents[id] = start..point;
    }

    let mut budget = STEPS_PER_POINT * point as usize;
    // The last value that was found to be live at the end of each block.
    let mut live_out = SecondaryMap::<Block, Option<Value>>::new();
    let mut live_in = Vec::new();
    distant.sort_unstable_by_key(|used| (used.value, std::cmp::Reverse(used.point)));
    distant.dedup_by_key(|used| (used.value, used.block));
    for uses in distant.chunk_by(|a, b| a.value == b.value) {
        let value = uses[0].value;
        let Some((home, defined)) = definitions[value] else { continue };
        let ranges = &mut lifetimes[value].0;
        if budget == 0 {
            *ranges = smallvec![EVERYWHERE];
            continue;
        }
        ranges.extend(uses.iter().map(|used| extents[used.block].start..used.point));
        live_in.extend(uses.iter().map(|used| used.block));
        while let Some(block) = live_in.pop() {
            for &source in cfg.predecessors(block) {
                budget = budget.saturating_sub(1);
                if live_out[source].replace(value) != Some(value) {
                    let Range { start, end } = extents[source];
                    ranges.push(if source == home { defined } else { start }..end);
                    live_in.extend((source != home).then_some(source));
                }
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start <= range.end;
            range.end = range.end.max(if touches { next.end } else { 0 });
            touches
        });
        ranges.reverse();
    }
    Lifetimes { values: lifetimes, blocks: extents }
}
