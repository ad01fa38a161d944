//! Where each value is live, as ranges of points along the layout.
//!
//! The instructions are numbered from 1, and point `n` is just after instruction `n`. A block's first
//! point is the last of the block before it.
//!
//! Each value is followed back from its uses to its definition. That can take as long as values
//! times blocks, so there are three searches, each for when the one before has spent its budget:
//!
//! 1. The exact search goes through every block.
//! 2. The coarse search crosses whole [regions](super::regions), side exits included. It crosses
//!    none that defines a value which this one might share a place with. So two such values still
//!    overlap only if they are truly live together, and no edge gains a copy.
//! 3. The last gives one range, from the definition to the end of the last region on the way.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use super::regions::{Region, Regions};
use super::{Cfg, Groups, Partition, classes};
use crate::ir::{Block, Function, Inst, Opcode, Operand, Value};

/// How many edges the exact and the coarse search may follow, for each point.
const STEPS: [usize; 2] = [64, 16];
/// This many edge arguments count as a point. They can outnumber the instructions a hundred to one,
/// and most are live in few blocks.
const ARGUMENTS_PER_POINT: usize = 16;

/// Disjoint ranges of points. A value that is read where another is written may share its place.
///
/// The latest comes first: coalescing goes backwards, and so adds to the cheap end of the list.
#[derive(Default)]
pub struct Lifetime(SmallVec<[Range<u32>; 2]>);

// A map is filled with clones of an empty one, which `SmallVec` is slow to make.
impl Clone for Lifetime {
    #[inline]
    fn clone(&self) -> Self {
        if self.0.is_empty() { Lifetime::default() } else { Lifetime(self.0.clone()) }
    }
}

impl From<Range<u32>> for Lifetime {
    fn from(points: Range<u32>) -> Self {
        Lifetime(std::iter::once(points).collect())
    }
}

impl Lifetime {
    /// From the first point to the last. None for a value that nothing uses.
    pub fn hull(&self) -> Option<Range<u32>> {
        Some(self.0.last()?.start..self.0.first()?.end)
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

/// Needs SSA form, and each block to come after some block that leads to it. Only the arguments that
/// `count` keep their values alive. `departure` finds the instruction from which a block unwinds.
pub fn lifetimes<Op: Opcode>(
    function: &Function<Op>,
    cfg: &Cfg,
    count: impl Fn(Operand) -> bool,
    departure: fn(&[Inst<Op>]) -> usize,
) -> Lifetimes {
    within_budget(function, cfg, count, departure, STEPS)
}

/// The departure in an instruction set whose calls that unwind are terminators.
pub fn last_inst<Op>(insts: &[Inst<Op>]) -> usize {
    insts.len() - 1
}

fn within_budget<Op: Opcode>(
    function: &Function<Op>,
    cfg: &Cfg,
    count: impl Fn(Operand) -> bool,
    departure: fn(&[Inst<Op>]) -> usize,
    steps: [usize; 2],
) -> Lifetimes {
    let mut scan = Scan {
        values: function.value_map(),
        uses: Vec::with_capacity(function.values.count() / 2),
    };
    let mut extents = function.block_map::<Range<u32>>();
    let (mut point, mut passed) = (0, 0);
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
        for (index, edge) in block.edges.iter().enumerate().filter(|(_, it)| !it.args.is_empty()) {
            // A call that throws writes no result, so the result may share a place with these.
            let point = match block.unwind_edge() == Some(index) {
                true => start + 1 + departure(&block.insts) as u32,
                false => point,
            };
            passed += edge.args.len();
            for &arg in edge.args.iter().filter(|&&arg| !function.values.is_immediate(arg)) {
                scan.read(arg, id, point);
            }
        }
        extents[id] = start..point;
    }

    let [exact, coarse] =
        steps.map(|steps| steps * (point as usize + passed / ARGUMENTS_PER_POINT));
    let mut shortcuts = None;
    let mut search = Search {
        cfg,
        extents: &extents,
        steps: 0,
        live_out: function.block_map(),
        live_in: Vec::new(),
        ranges: Vec::new(),
    };
    let mut values = function.value_map::<Lifetime>();
    for (value, summary) in scan.values.iter() {
        let Some(home) = summary.home.expand() else { continue };
        if summary.last_distant != 0 {
            let uses = scan.distant_uses(summary);
            values[value] = if search.steps < exact {
                search.lifetime(value, home, summary, uses, |_| None)
            } else {
                let shortcuts =
                    shortcuts.get_or_insert_with(|| Shortcuts::new(function, cfg, &extents, &scan));
                if search.steps < exact + coarse {
                    let class = shortcuts.classes.leader(value);
                    search.lifetime(value, home, summary, uses, |at| shortcuts.cross(at, class))
                } else {
                    shortcuts.hull(home, summary, uses)
                }
            };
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
            return summary.last_at_home = summary.last_at_home.max(point);
        }
        let previous = summary.last_distant;
        match previous.checked_sub(1).map(|index| &mut self.uses[index as usize]) {
            Some(last) if last.block == block => last.point = last.point.max(point),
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
    /// How many edges have been followed.
    steps: usize,
    /// The last value that was found to be live at the end of each block.
    live_out: SecondaryMap<Block, PackedOption<Value>>,
    live_in: Vec<Block>,
    ranges: Vec<Range<u32>>,
}

impl Search<'_> {
    /// `cross` may give, for a block, an earlier one to go on from and the points between the two.
    fn lifetime(
        &mut self,
        value: Value,
        home: Block,
        summary: &Summary,
        uses: impl Iterator<Item = DistantUse>,
        cross: impl Fn(Block) -> Option<(Block, Range<u32>)>,
    ) -> Lifetime {
        let Search { ranges, live_in, extents, .. } = self;
        ranges.extend(summary.is_used_at_home().then_some(summary.defined..summary.last_at_home));
        for DistantUse { block, point, .. } in uses {
            ranges.push(extents[block].start..point);
            live_in.push(block);
        }
        while let Some(block) = live_in.pop() {
            let crossing = cross(block);
            let sources = match &crossing {
                Some((head, points)) => {
                    ranges.extend((!points.is_empty()).then(|| points.clone()));
                    std::slice::from_ref(head)
                }
                None => self.cfg.predecessors(block),
            };
            self.steps += sources.len();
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

/// What the searches that are not exact need.
struct Shortcuts<'a> {
    layout: &'a [Block],
    extents: &'a SecondaryMap<Block, Range<u32>>,
    indices: SecondaryMap<Block, u32>,
    regions: Regions,
    classes: Partition<Value>,
    /// By leader, the indices of the blocks that define each class, in order.
    definitions: Groups<Value, u32>,
}

impl<'a> Shortcuts<'a> {
    fn new<Op>(
        function: &'a Function<Op>,
        cfg: &Cfg,
        extents: &'a SecondaryMap<Block, Range<u32>>,
        scan: &Scan,
    ) -> Self {
        let (indices, mut classes) = (function.layout_indices(), classes(function));
        let definition = |(value, summary): (Value, &Summary)| {
            Some((classes.leader(value), indices[summary.home.expand()?]))
        };
        let mut definitions: Vec<_> = scan.values.iter().filter_map(definition).collect();
        definitions.sort_unstable();
        Shortcuts {
            layout: &function.layout,
            extents,
            indices,
            regions: Regions::new(function, cfg),
            classes,
            definitions: Groups::new(function.values.count(), &definitions),
        }
    }

    /// The head and the points of the widest region before `block` that defines nothing of `class`.
    fn cross(&self, block: Block, class: Value) -> Option<(Block, Range<u32>)> {
        let (index, definitions) = (self.indices[block], &self.definitions[class]);
        let (before, after) = definitions.split_at(definitions.partition_point(|&it| it < index));
        let bounds =
            Region { head: *before.last()?, last: after.first().map_or(u32::MAX, |next| next - 1) };
        let Region { head, last } = self.regions.widest(index, bounds)?;
        Some((self.layout[head as usize], self.end(head)..self.end(last)))
    }

    fn hull(
        &self,
        home: Block,
        summary: &Summary,
        uses: impl Iterator<Item = DistantUse>,
    ) -> Lifetime {
        let bounds = Region { head: self.indices[home], last: u32::MAX };
        let reach = |DistantUse { block, point, .. }| {
            let index = self.indices[block];
            let mut region =
                self.regions.widest(index, bounds).unwrap_or(Region { head: index, last: 0 });
            // The next region has the definition inside it.
            if region.head > bounds.head {
                region.last = region.last.max(self.regions.of(region.head).last);
            }
            point.max(self.end(region.last))
        };
        let end = uses.map(reach).fold(summary.last_at_home, u32::max);
        (summary.defined..end).into()
    }

    fn end(&self, index: u32) -> u32 {
        self.extents[self.layout[index as usize]].end
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;
    use fastrand::Rng;

    use super::{Block, Cfg, Value, classes, last_inst, within_budget};
    use crate::analysis::Dominators;
    use crate::generic::{Function, Inst, Op};
    use crate::ir::{Edge, Provenance, Signature, Symbol, Type};

    /// Edges mostly lead a little way on, so that there are regions to cross.
    fn random_function(random: &mut Rng) -> Function {
        let mut function = Function::new(Symbol::new(0), Signature::default());
        let count = random.usize(2..40);
        function.layout = (0..count).map(|_| function.new_block()).collect();
        for (id, block) in function.blocks.iter_mut() {
            let target = |_| (id.index() + random.usize(2..8)).saturating_sub(3);
            let targets: Vec<_> = (0..id.index() % 3 + 1).map(target).collect();
            let targets = targets.into_iter().filter(|target| (1..count).contains(target));
            block.edges = targets.map(|target| Block::new(target).into()).collect();
            block.params.push(function.values.fresh(Type::I32).into());
        }
        let cfg = Cfg::new(&function);
        function.layout = cfg.order().into();
        let (dominators, zero) = (Dominators::new(&cfg), function.values.constant(Type::I32, 0));
        for &block in cfg.order() {
            let above = cfg.order().iter().filter(|&&other| dominators.dominates(other, block));
            let values: Vec<_> = above.map(|&it| function.blocks[it].params[0].value).collect();
            let mut pick = || match random.usize(..3) {
                0 => values[random.usize(..values.len())],
                _ => zero,
            };
            let block = &mut function.blocks[block];
            block.insts = vec![Inst::consuming(Op::Keep, &[pick()], Provenance::default()); 2];
            block.edges.iter_mut().for_each(|Edge { args, .. }| args.push(pick()));
        }
        function
    }

    #[test]
    fn each_search_covers_the_exact_one_and_the_coarse_one_coalesces_as_well() {
        let (mut random, mut coarser) = (Rng::with_seed(1), 0);
        for _ in 0..300 {
            let function = random_function(&mut random);
            let (cfg, mut classes) = (Cfg::new(&function), classes(&function));
            let [exact, coarse, hulls] = [[1000, 0], [0, 1000], [0, 0]]
                .map(|steps| within_budget(&function, &cfg, |_| true, last_inst, steps).values);
            let values: Vec<Value> = function.values.iter().collect();
            for &a in &values {
                for point in exact[a].0.iter().cloned().flatten() {
                    assert!(coarse[a].end_after(point).and(hulls[a].end_after(point)).is_some());
                }
                coarser += usize::from(exact[a].0 != coarse[a].0);
                for &b in values.iter().filter(|&&b| classes.leader(a) == classes.leader(b)) {
                    assert_eq!(coarse[a].overlaps(&coarse[b]), exact[a].overlaps(&exact[b]));
                }
            }
        }
        assert!(coarser > 50, "{coarser}");
    }
}
