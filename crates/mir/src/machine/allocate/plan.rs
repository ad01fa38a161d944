//! Plans a register for each web that outlives its block or a call.
//!
//! A web is a set of values that edges pass to one another, and whose lifetimes do not overlap.
//! The webs with the most uses for their length choose first. Each takes one register for its whole
//! life, so that its edges need no moves. One that finds none tries again for each loop that uses it,
//! and is otherwise left to the walk. Enough registers stay free for the values in between.
//!
//! A web that meets only rare calls may take a register that those destroy, and be reloaded after them.

use std::collections::BinaryHeap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::state::RoundRobin;
use super::usage::Usage;
use crate::analysis::{Groups, Lifetime, Loops, Webs};
use crate::ir::{Block, Function, Value};
use crate::machine::{Class, MachineOp, Register, Registers};

/// However many values a block has of its own, it leaves this many registers to the plan.
const ALWAYS_PLANNED: usize = 4;

/// How many levels of loops a web is tried in, which keeps deep nests linear.
const MAX_ATTEMPTS: u8 = 4;

/// How many points back a dead value is looked for, so that its register is not reused yet.
const LOOKBACK: usize = 128;

/// How many points are looked at before asking whether any register is still free.
const STRIDE: usize = 128;

/// How many times each point may be looked at. The webs that are left then have no plan.
const LOOKS_PER_POINT: usize = 512;

pub struct Plan {
    /// The registers that are planned at each point.
    busy: Vec<Registers>,
    /// The values that have a planned register as each block starts.
    pub entering: Groups<Block, (Value, Register)>,
    /// Every register that is planned anywhere.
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

struct Planner<'a, 'f, Op> {
    function: &'a Function<Op>,
    loops: &'a Loops,
    webs: &'a Webs<'a>,
    usage: &'a mut Usage<'f, Op>,
    busy: Vec<Registers>,
    entering: Vec<(Block, (Value, Register))>,
    used: Registers,
    /// For integers and for floats, how many more registers may be planned at each point.
    room: [Vec<i8>; 2],
    /// The first point of each block in the layout.
    starts: Vec<u32>,
    /// By header, the last point of each loop.
    loop_ends: SecondaryMap<Block, u32>,
    /// The sum of the frequencies of the calls before each of the clobbers.
    calls_before: Vec<f64>,
    round_robin: RoundRobin,
    budget: usize,
}

impl Plan {
    pub fn new<Op: MachineOp>(
        function: &Function<Op>,
        loops: &Loops,
        webs: &Webs,
        usage: &mut Usage<'_, Op>,
    ) -> Self {
        let extent = |&block: &Block| usage.lifetimes.blocks[block].clone();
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
        for &(point, clobbers, frequency) in &usage.clobbers {
            let is_call = clobbers == Op::REGISTERS.caller_saved;
            busy[point as usize] = if is_call { Registers::NONE } else { clobbers };
            let so_far = calls_before[calls_before.len() - 1];
            calls_before.push(so_far + if is_call { frequency.into() } else { 0.0 });
        }
        let (room, round_robin) = Default::default();
        let mut planner = Planner {
            function,
            loops,
            webs,
            usage,
            busy,
            entering: Vec::with_capacity(4 * starts.len()),
            used: Registers::NONE,
            room,
            starts,
            loop_ends,
            calls_before,
            round_robin,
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

    /// The registers that are planned at any of these points.
    #[inline]
    pub fn busy(&self, points: Range<u32>) -> Registers {
        let planned = self.busy[points.start as usize..].iter().take(points.len());
        planned.fold(Registers::NONE, |all, &planned| all | planned)
    }
}

impl<Op: MachineOp> Planner<'_, '_, Op> {
    /// Also works out how much room the other values leave.
    fn candidates(&mut self) -> BinaryHeap<Candidate> {
        let mut candidates = Vec::new();
        let mut changes = [(); 2].map(|()| vec![0i32; self.busy.len()]);
        // The clobbers and the blocks that start after a definition.
        let (mut clobbers, mut starts) = (&self.usage.clobbers[..], &self.starts[..]);
        for &leader in &self.usage.leaders {
            let lifetime = self.webs.lifetime(leader);
            let Some(hull) = lifetime.hull() else { continue };
            let own = self.usage.values[leader];
            let is_local =
                own.param_of.is_none() && self.usage.members(leader).nth(1).is_none() && {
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
                let changes = &mut changes[self.class(leader) as usize];
                changes[hull.start as usize] += 1;
                changes[hull.end as usize] -= 1;
            } else {
                candidates.push(self.candidate(leader, None, 0));
            }
        }
        for (class, changes) in Class::ALL.into_iter().zip(changes) {
            let count = (self.usage.allocatable & class.registers()).count() as i32;
            let rooms = changes.into_iter().scan(1, |live, change| {
                *live += change;
                Some((count - *live).max(ALWAYS_PLANNED as i32) as i8)
            });
            self.room[class as usize] = rooms.collect();
        }
        candidates.into()
    }

    fn class(&self, value: Value) -> Class {
        Class::of(self.function.values.ty(value))
    }

    fn points(&self, region: Option<Block>) -> Range<u32> {
        let of_loop = |header| self.usage.lifetimes.blocks[header].start..self.loop_ends[header];
        region.map_or(0..u32::MAX, of_loop)
    }

    /// How many loads and stores a register would save.
    fn benefit(&self, leader: Value, points: &Range<u32>) -> f32 {
        let uses = self.usage.uses(leader).filter(|it| points.contains(&it.point));
        let is_recomputed = self.usage.members(leader).all(|it| self.usage.remat(it).is_some());
        uses.map(|it| it.frequency).sum::<f32>() * if is_recomputed { 0.5 } else { 1.0 }
    }

    fn candidate(&self, leader: Value, region: Option<Block>, attempts: u8) -> Candidate {
        let points = self.points(region);
        let length: usize = within(self.webs.lifetime(leader), &points).map(|it| it.len()).sum();
        let density = self.benefit(leader, &points) / (length as f32 + 1.0).sqrt();
        Candidate { density: density.to_bits(), leader, region, attempts }
    }

    fn choose(&mut self, &Candidate { leader, region, .. }: &Candidate) -> Option<Register> {
        let (points, class) = (self.points(region), self.class(leader));
        let calls = self.calls_across(leader, &points);
        let mut free = self.usage.allocatable & class.registers();
        let saved = Op::saved_for(self.function.values.ty(leader));
        if calls > 0.0 && calls >= self.benefit(leader, &points).into() {
            free = free & saved;
        }
        for range in within(self.webs.lifetime(leader), &points) {
            for start in range.clone().step_by(STRIDE) {
                let stride = start as usize..(range.end as usize).min(start as usize + STRIDE);
                self.budget = self.budget.checked_sub(stride.len())?;
                let room = self.room[class as usize][stride.clone()]
                    .iter()
                    .fold(i8::MAX, |a, &b| a.min(b));
                free = self.busy[stride].iter().fold(free, |free, &planned| free - planned);
                if free.is_empty() || room == 0 {
                    return None;
                }
            }
        }
        let start = within(self.webs.lifetime(leader), &points).next()?.start;
        let preserved = self.preserved(free, start);
        let hint = self.usage.values[leader].hint.map(|(register, _)| register);
        // An operand that is fixed to a callee-saved register has paid for it already.
        if let Some(hint) = hint.filter(|&it| (free & Op::REGISTERS.callee_saved).contains(it)) {
            return Some(hint);
        }
        let destroyed = || {
            let free = free - Op::REGISTERS.callee_saved;
            hint.filter(|&hint| free.contains(hint))
                .or_else(|| self.round_robin.next::<Op>(free, Registers::NONE))
        };
        let outlasting = preserved.filter(|&register| calls > 0.0 && saved.contains(register));
        outlasting.or_else(destroyed).or(preserved)
    }

    /// How often a web lives across a call.
    fn calls_across(&self, leader: Value, points: &Range<u32>) -> f64 {
        let before = |end| {
            self.calls_before[self.usage.clobbers.partition_point(|&(point, ..)| point < end)]
        };
        let ranges = within(self.webs.lifetime(leader), points);
        ranges.map(|range| before(range.end) - before(range.start + 1)).sum()
    }

    /// The best of the `free` registers that calls preserve, for a life that begins at `start`.
    fn preserved(&self, free: Registers, start: u32) -> Option<Register> {
        let free = free & Op::REGISTERS.callee_saved;
        let used = self.used & free.lowest()?.class().registers() & Op::REGISTERS.callee_saved;
        let is_next_free_of_cost = Op::REGISTERS.saves_in_pairs && used.count() % 2 == 1;
        let unused = (free - used).lowest();
        let mut idle = free & used;
        if idle.is_empty() || is_next_free_of_cost && unused.is_some() {
            return unused;
        }
        for &planned in self.busy[..start as usize].iter().rev().take(LOOKBACK) {
            idle = if (idle - planned).is_empty() { idle } else { idle - planned };
        }
        idle.lowest()
    }

    fn assign(&mut self, &Candidate { leader, region, .. }: &Candidate, register: Register) {
        let points = self.points(region);
        self.used |= register;
        for range in within(self.webs.lifetime(leader), &points) {
            let range = range.start as usize..range.end as usize;
            self.busy[range.clone()].iter_mut().for_each(|planned| *planned |= register);
            self.room[register.class() as usize][range].iter_mut().for_each(|it| *it -= 1);
        }
        let members: SmallVec<[Value; 8]> = self.usage.members(leader).collect();
        for value in members {
            let (lifetime, own) =
                (&self.usage.lifetimes.values[value], &mut self.usage.values[value]);
            let defined = lifetime.hull().map_or(0, |hull| hull.start);
            for range in within(lifetime, &points) {
                let first = self.starts.partition_point(|&start| start < range.start);
                if range.start == defined {
                    let end = self.starts[first..].iter().find(|&&start| start > defined);
                    own.planned = Some((register, end.copied().unwrap_or(u32::MAX)));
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
        let mut uses: Vec<u32> = self.usage.uses(whole.leader).map(|it| it.point).collect();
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
