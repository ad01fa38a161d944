//! Where each value is live, as ranges of points along the layout.
//!
//! The instructions are numbered from 1, and point `n` is just after instruction `n`. A block's first
//! point is the last of the block before it.
//!
//! Each value is followed back from its uses to its definition. That can take as long as values
//! times blocks, so once a budget is spent the remaining values count as live everywhere.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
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
        let range = match &self.0[..] {
            [only] => only,
            _ => self.ending_after(point).last()?,
        };
        range.contains(&point).then_some(range.end)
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
    let mut scan = Scan {
        values: function.value_map(),
        uses: Vec::with_capacity(function.values.count() / 2),
    };
    let mut extents = function.block_map::<Range<u32>>();
    let mut point = 0;
    for &id in &function.layout {
        let (block, start) = (&function.blocks[id], point);
        block.params.iter().for_each(|&param| scan.define(param, id, point));
        for inst in &block.insts {
            point += 1;
            for arg in inst.args().iter().filter(|&&arg| count(arg)) {
                scan.read(arg.value, id, point);
            }
            inst.results().iter().for_each(|&result| scan.define(result, id, point));
        }
        for edge in &block.edges {
            for &arg in edge.args.iter().filter(|&&arg| !function.values.is_immediate(arg)) {
                scan.read(arg, id, point);
            }
        }
        extents[id] = start..point;
    }

    let mut search = Search {
        cfg,
        extents: &extents,
        budget: STEPS_PER_POINT * point as usize,
        live_out: function.block_map(),
        live_in: Vec::new(),
        ranges: Vec::new(),
    };
    let mut values = function.value_map::<Lifetime>();
    for (value, summary) in scan.values.iter() {
        let Some(home) = summary.home.expand() else { continue };
        if summary.last_distant != 0 {
            values[value] = search.lifetime(value, home, summary, scan.distant_uses(summary));
        } else if summary.is_used_at_home() {
            values[value].0.push(summary.defined..summary.last_at_home);
        }
    }
    Lifetimes { values, blocks: extents }
}

/// What one pass over the code finds.
struct Scan {
    values: SecondaryMap<Value, Summary>,
    uses: Vec<DistantUse>,
}

#[derive(Clone, Copy, Default)]
struct Summary {
    /// The block that defines the value, and the points there of that and of its last use, or 0.
    home: PackedOption<Block>,
    defined: u32,
    last_at_home: u32,
    /// The index, counted from 1, of its last use elsewhere.
    last_distant: u32,
}

impl Summary {
    fn is_used_at_home(&self) -> bool {
        self.last_at_home != 0
    }
}

/// A value's last use in a block that does not define it.
#[derive(Clone, Copy)]
struct DistantUse {
    block: Block,
    point: u32,
    previous: u32,
}

impl Scan {
    #[inline]
    fn define(&mut self, operand: Operand, block: Block, point: u32) {
        if let Some(value) = operand.name() {
            let summary = &mut self.values[value];
            (summary.home, summary.defined) = (block.into(), point);
        }
    }

    #[inline]
    fn read(&mut self, value: Value, block: Block, point: u32) {
        let summary = &mut self.values[value];
        if summary.home == block.into() {
            return summary.last_at_home = point;
        }
        let previous = summary.last_distant;
        match previous.checked_sub(1).map(|index| &mut self.uses[index as usize]) {
            Some(last) if last.block == block => last.point = point,
            _ => {
                self.uses.push(DistantUse { block, point, previous });
                summary.last_distant = self.uses.len() as u32;
            }
        }
    }

    fn distant_uses(&self, summary: &Summary) -> impl Iterator<Item = DistantUse> {
        let numbered = |number: u32| Some(self.uses[number.checked_sub(1)? as usize]);
        std::iter::successors(numbered(summary.last_distant), move |it| numbered(it.previous))
    }
}

/// The way back from a value's distant uses to its definition.
struct Search<'a> {
    cfg: &'a Cfg,
    extents: &'a SecondaryMap<Block, Range<u32>>,
    budget: usize,
    /// The last value that was found to be live at the end of each block.
    live_out: SecondaryMap<Block, PackedOption<Value>>,
    live_in: Vec<Block>,
    ranges: Vec<Range<u32>>,
}

impl Search<'_> {
    fn lifetime(
        &mut self,
        value: Value,
        home: Block,
        summary: &Summary,
        uses: impl Iterator<Item = DistantUse>,
    ) -> Lifetime {
        if self.budget == 0 {
            return Lifetime(smallvec![EVERYWHERE]);
        }
        let Search { ranges, live_in, extents, .. } = self;
        ranges.extend(summary.is_used_at_home().then_some(summary.defined..summary.last_at_home));
        for DistantUse { block, point, .. } in uses {
            ranges.push(extents[block].start..point);
            live_in.push(block);
        }
        while let Some(block) = live_in.pop() {
            let sources = self.cfg.predecessors(block);
            self.budget = self.budget.saturating_sub(sources.len());
            for &source in sources {
                if std::mem::replace(&mut self.live_out[source], value.into()) == value.into() {
                    continue;
                }
                let Range { start, end } = extents[source];
                let start = if source == home { summary.defined } else { start };
                // The way back mostly leads to the block before, and then needs no sorting.
                match ranges.last_mut() {
                    Some(last) if last.start == end => last.start = start,
                    _ => ranges.push(start..end),
                }
                if source != home {
                    live_in.push(source);
                }
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start <= range.end;
            range.end = range.end.max(if touches { next.end } else { 0 });
            touches
        });
        let mut lifetime = Lifetime(SmallVec::with_capacity(ranges.len()));
        ranges.drain(..).rev().for_each(|range| lifetime.0.push(range));
        lifetime
    }
}
