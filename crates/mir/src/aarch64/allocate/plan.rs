//! Chooses a home register for each web that outlives its block or a call.
//!
//! The webs with the most uses for their length choose first. Each takes one register for its whole
//! life, so that its edges need no moves. One that finds none tries again for each loop that uses it,
//! and is otherwise left to the walk. Enough registers stay free for the values in between.
//!
//! A web that meets only rare calls may take a register that those destroy, and be reloaded after them.

use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::facts::Facts;
use super::state::Rota;
use crate::aarch64::isa::{Function, Register, Registers};
use crate::analysis::{Groups, Lifetime, Loops, Webs};
use crate::ir::{Block, Value};

/// However many values a block has of its own, it leaves this many registers to the plan.
const ALWAYS_PLANNED: usize = 4;

/// How many levels of loops a web is tried in, which keeps deep nests linear.
const MAX_ATTEMPTS: u8 = 4;

/// How many points back a dead value is looked for, so as to leave it lying.
const LOOKBACK: usize = 128;

/// How many points are looked at before asking whether any register is still free.
const STRIDE: usize = 128;

/// How many times each point may be looked at. The webs that are left then go without homes.
const LOOKS_PER_POINT: usize = 512;

pub struct Plan {
    /// The registers that are homes at each point.
    busy: Vec<Registers>,
    /// The values that are at home as each block starts.
    pub entering: Groups<Block, (Value, Register)>,
    /// All the homes.
    pub used: Registers,
}

/// A web, or the part of it that lies in a loop.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of a float, which is not negative.
    density: u32,
    leader: Value,
    region: Option<Block>,
    attempts: u8,
}

struct Planner<'a, 'f> {
    function: &'a Function,
    loops: &'a Loops,
    webs: &'a Webs<'a>,
    facts: &'a mut Facts<'f>,
    busy: Vec<Registers>,
    entering: Vec<(Block, (Value, Register))>,
    used: Registers,
    /// For integers and for floats, how many more homes there is room for at each point.
    room: [Vec<i8>; 2],
    /// The first point of each block in the layout.
    starts: Vec<u32>,
    /// By header, the last point of each loop.
    loop_ends: SecondaryMap<Block, u32>,
    /// The sum of the frequencies of the calls before each of the facts' clobbers.
    calls_before: Vec<f64>,
    rota: Rota,
    budget: usize,
}

impl Plan {
    pub fn new(function: &Function, loops: &Loops, webs: &Webs, facts: &mut Facts) -> Self {
        let extent = |&block: &Block| facts.lifetimes.blocks[block].clone();
        let starts: Vec<u32> = function.layout.iter().map(|block| extent(block).start).collect();
        let points = function.layout.last().map_or(0, |last| extent(last).end) as usize;
        let mut loop_ends = function.block_map::<u32>();
        for block in function.layout.iter().rev() {
            loop_ends[*block] = loop_ends[*block].max(extent(block).end);
            if let Some(header) = loops.enclosing(*block) {
                loop_ends[header] = loop_ends[header].max(loop_ends[*block]);
            }
        }
        let mut busy = vec![Registers::NONE; points + 1];
        let mut calls_before = vec![0.0];
        for &(point, clobbers, frequency) in &facts.clobbers {
            let is_call = clobbers == Registers::CALLER_SAVED;
            busy[point as usize] = if is_call { Registers::NONE } else { clobbers };
            let so_far = calls_before[calls_before.len() - 1];
            calls_before.push(so_far + if is_call { frequency.into() } else { 0.0 });
        }
        let (room, rota) = Default::default();
        let mut planner = Planner {
            function,
            loops,
            webs,
            facts,
            busy,
            entering: Vec::with_capacity(4 * starts.len()),
            used: Registers::NONE,
            room,
            starts,
            loop_ends,
            calls_before,
            rota,
            budget: LOOKS_PER_POINT * points,
        };
        let mut queue = planner.candidates();
        while let Some(candidate) = queue.pop() {
            match planner.choose(&candidate) {
                Some(register) => planner.assign(&candidate, register),
                None => queue.extend(planner.parts_in_loops(&candidate)),
            }
        }
        let Planner { busy, entering, used, .. } = planner;
        Plan { busy, entering: Groups::new(function.blocks.len(), &entering), used }
    }

    /// The registers that are homes at any of these points.
    #[inline]
    pub fn busy(&self, points: Range<u32>) -> Registers {
        let homes = self.busy[points.start as usize..].iter().take(points.len());
        homes.fold(Registers::NONE, |all, &homes| all | homes)
    }
}

impl Planner<'_, '_> {
    /// Also works out how much room the other values leave.
    fn candidates(&mut self) -> BinaryHeap<Candidate> {
        let mut candidates = Vec::new();
        let mut changes = [(); 2].map(|()| vec![0i32; self.busy.len()]);
        // The clobbers and the blocks that start after a definition.
        let (mut clobbers, mut starts) = (&self.facts.clobbers[..], &self.starts[..]);
        for &leader in &self.facts.leaders {
            let lifetime = self.webs.lifetime(leader);
            let Some(hull) = lifetime.hull() else { continue };
            let fact = self.facts.values[leader];
            let is_local =
                fact.param_of.is_none() && self.facts.members(leader).nth(1).is_none() && {
                    while clobbers.first().is_some_and(|&(point, ..)| point <= hull.start) {
                        clobbers = &clobbers[1..];
                    }
                    while starts.first().is_some_and(|&start| start <= hull.start) {
                        starts = &starts[1..];
                    }
                    clobbers.first().is_none_or(|&(point, ..)| hull.end <= point)
                        && starts.first().is_none_or(|&start| hull.end < start)
                };
            if is_local {
                let changes = &mut changes[usize::from(self.is_float(leader))];
                changes[hull.start as usize] += 1;
                changes[hull.end as usize] -= 1;
            } else {
                candidates.push(self.candidate(leader, None, 0));
            }
        }
        for (is_float, changes) in [false, true].into_iter().zip(changes) {
            let count = self.facts.available.of_kind(is_float).count() as i32;
            let rooms = changes.into_iter().scan(1, |live, change| {
                *live += change;
                Some((count - *live).max(ALWAYS_PLANNED as i32) as i8)
            });
            self.room[usize::from(is_float)] = rooms.collect();
        }
        candidates.into()
    }

    fn is_float(&self, value: Value) -> bool {
        self.function.values.ty(value).is_float()
    }

    fn points(&self, region: Option<Block>) -> Range<u32> {
        let of_loop = |header| self.facts.lifetimes.blocks[header].start..self.loop_ends[header];
        region.map_or(0..u32::MAX, of_loop)
    }

    /// How many loads and stores a register would save.
    fn benefit(&self, leader: Value, points: &Range<u32>) -> f32 {
        let uses = self.facts.uses(leader).filter(|it| points.contains(&it.point));
        let is_recomputed = self.facts.members(leader).all(|it| self.facts.recipe(it).is_some());
        uses.map(|it| it.frequency).sum::<f32>() * if is_recomputed { 0.5 } else { 1.0 }
    }

    fn candidate(&self, leader: Value, region: Option<Block>, attempts: u8) -> Candidate {
        let points = self.points(region);
        let length: usize = within(self.webs.lifetime(leader), &points).map(|it| it.len()).sum();
        let density = self.benefit(leader, &points) / (length as f32 + 1.0).sqrt();
        Candidate { density: density.to_bits(), leader, region, attempts }
    }

    fn choose(&mut self, &Candidate { leader, region, .. }: &Candidate) -> Option<Register> {
        let (points, is_float) = (self.points(region), self.is_float(leader));
        let calls = self.calls_across(leader, &points);
        let mut free = self.facts.available.of_kind(is_float);
        if calls > 0.0 && calls >= self.benefit(leader, &points).into() {
            free = free & Registers::CALLEE_SAVED;
        }
        for range in within(self.webs.lifetime(leader), &points) {
            for start in range.clone().step_by(STRIDE) {
                let stride = start as usize..(range.end as usize).min(start as usize + STRIDE);
                self.budget = self.budget.checked_sub(stride.len())?;
                let room = self.room[usize::from(is_float)][stride.clone()]
                    .iter()
                    .fold(i8::MAX, |a, &b| a.min(b));
                free = self.busy[stride].iter().fold(free, |free, &homes| free - homes);
                if free.is_empty() || room == 0 {
                    return None;
                }
            }
        }
        let start = within(self.webs.lifetime(leader), &points).next()?.start;
        let preserved = self.preserved(free, start);
        let hint = self.facts.values[leader].hint.map(|(register, _)| register);
        let mut destroyed = || {
            let free = free - Registers::CALLEE_SAVED;
            hint.filter(|&hint| free.contains(hint))
                .or_else(|| self.rota.next(free, Registers::NONE))
        };
        if calls == 0.0 { destroyed().or(preserved) } else { preserved.or_else(destroyed) }
    }

    /// How often a web lives across a call.
    fn calls_across(&self, leader: Value, points: &Range<u32>) -> f64 {
        let before = |end| {
            self.calls_before[self.facts.clobbers.partition_point(|&(point, ..)| point < end)]
        };
        let ranges = within(self.webs.lifetime(leader), points);
        ranges.map(|range| before(range.end) - before(range.start + 1)).sum()
    }

    /// The best of the `free` registers that calls preserve, for a life that begins at `start`.
    fn preserved(&self, free: Registers, start: u32) -> Option<Register> {
        let free = free & Registers::CALLEE_SAVED;
        let used = self.used.of_kind(free.lowest()?.is_float()) & Registers::CALLEE_SAVED;
        // They are saved in pairs, so every second one costs nothing.
        let unused = (free - used).lowest();
        let mut idle = free & used;
        if idle.is_empty() || used.count() % 2 == 1 && unused.is_some() {
            return unused;
        }
        for &homes in self.busy[..start as usize].iter().rev().take(LOOKBACK) {
            idle = if (idle - homes).is_empty() { idle } else { idle - homes };
        }
        idle.lowest()
    }

    fn assign(&mut self, &Candidate { leader, region, .. }: &Candidate, register: Register) {
        let points = self.points(region);
        self.used |= register;
        for range in within(self.webs.lifetime(leader), &points) {
            let range = range.start as usize..range.end as usize;
            self.busy[range.clone()].iter_mut().for_each(|homes| *homes |= register);
            self.room[usize::from(register.is_float())][range].iter_mut().for_each(|it| *it -= 1);
        }
        let members: SmallVec<[Value; 8]> = self.facts.members(leader).collect();
        for value in members {
            let (lifetime, fact) =
                (&self.facts.lifetimes.values[value], &mut self.facts.values[value]);
            let defined = lifetime.hull().map_or(0, |hull| hull.start);
            for range in within(lifetime, &points) {
                let first = self.starts.partition_point(|&start| start < range.start);
                if range.start == defined {
                    let end = self.starts[first..].iter().find(|&&start| start > defined);
                    fact.home = Some((register, end.copied().unwrap_or(u32::MAX)));
                }
                let blocks = self.starts[first..].iter().zip(&self.function.layout[first..]);
                for (_, &block) in blocks.take_while(|&(&start, _)| start < range.end) {
                    self.entering.push((block, (value, register)));
                }
            }
        }
    }

    /// The parts of a candidate that lie in the outermost loops inside its region that use it.
    fn parts_in_loops(&self, whole: &Candidate) -> Vec<Candidate> {
        let (points, mut parts) = (self.points(whole.region), Vec::<Range<u32>>::new());
        let mut uses: Vec<u32> = self.facts.uses(whole.leader).map(|it| it.point).collect();
        uses.retain(|point| whole.attempts < MAX_ATTEMPTS && points.contains(point));
        uses.sort_unstable();
        let part = |point: u32| {
            let covered = parts.last().map_or(points.start, |last| last.end);
            let block = self.function.layout[self.starts.partition_point(|&it| it <= point) - 1];
            let innermost = self.loops.innermost(block).filter(|_| point >= covered);
            let around = std::iter::successors(innermost, |&header| self.loops.enclosing(header));
            let header = around.take(64).take_while(|&header| {
                let own = self.points(Some(header));
                Some(header) != whole.region && covered <= own.start && own.end <= points.end
            });
            let header = header.last()?;
            parts.push(self.points(Some(header)));
            Some(self.candidate(whole.leader, Some(header), whole.attempts + 1))
        };
        uses.into_iter().filter_map(part).collect()
    }
}

/// The parts of a lifetime that are among these points.
fn within(lifetime: &Lifetime, points: &Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let (start, end) = (points.start, points.end);
    let ranges = lifetime.ending_after(start).iter().rev();
    ranges.map(move |it| it.start.max(start)..it.end.min(end)).take_while(|it| it.start < it.end)
}
