//! Follows one variable through a function, and says where its description changes.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::state::{Effect, Event, Piece, Run, Runs, Subject, Time};
use crate::analysis::Cfg;
use crate::generic::Function;
use crate::ir::Block;

/// How many steps the variables of one function may take together. Those that find none left are
/// unavailable, which keeps the time from growing as variables times blocks.
pub fn allowance(function: &Function) -> usize {
    let size: usize = function.blocks.values().map(|block| block.insts.len()).sum();
    (1 << 22) + 256 * size
}

/// A run that must be said at a place.
pub struct Change {
    pub block: Block,
    pub after: u32,
    pub run: Run,
}

pub struct Follower<'f> {
    pub subject: &'f Subject,
    pub cfg: &'f Cfg,
    pub clobbers: &'f SecondaryMap<Block, Vec<Time>>,
    /// In reverse postorder.
    pub events: &'f [Event],
}

/// The state at each block's start and end, by rank. Most blocks change nothing, and so share one.
struct Solution {
    states: Vec<Vec<Piece>>,
    entries: Vec<Option<usize>>,
    exits: Vec<Option<usize>>,
}

impl Follower<'_> {
    /// The changes of a variable that is in memory for good by the end of the entry block, as most are.
    pub fn settled_changes(&self) -> Option<Vec<Change>> {
        let (entry, mut changes) = (self.cfg.order()[0], Vec::new());
        let mut pieces = self.subject.initial();
        let (first, rest) =
            self.events.split_at(self.events.partition_point(|it| it.block == entry));
        self.walk(entry, first, &mut pieces, Some(&mut changes));
        let count = changes.len();
        for events in rest.chunk_by(|a, b| a.block == b.block) {
            if pieces.iter().all(Piece::is_in_memory) {
                pieces.fill(Piece::IN_MEMORY);
                self.walk(events[0].block, events, &mut pieces, Some(&mut changes));
            }
        }
        (changes.len() == count && pieces.iter().all(Piece::is_in_memory)).then_some(changes)
    }

    /// The changes of any variable, unless finding them takes more than `allowance`.
    pub fn changes(&self, function: &Function, allowance: &mut usize) -> Option<Vec<Change>> {
        let mut by_rank = vec![&[][..]; self.cfg.order().len()];
        for events in self.events.chunk_by(|a, b| a.block == b.block) {
            by_rank[self.cfg.rank(events[0].block) as usize] = events;
        }
        let Solution { states, entries, exits } = self.solve(function, &by_rank, allowance)?;
        let mut changes = Vec::new();
        for (rank, &block) in self.cfg.order().iter().enumerate() {
            let entry = entries[rank]?;
            let sources = self.cfg.predecessors(block).iter();
            let arriving = sources.filter_map(|&source| exits[self.cfg.rank(source) as usize]);
            let mut differing = arriving.filter(|&state| state != entry).peekable();
            if differing.peek().is_some() {
                let earlier: SmallVec<[_; 2]> =
                    differing.map(|state| self.subject.runs(&states[state])).collect();
                let runs = self.subject.runs(&states[entry]).into_iter();
                let new = runs.filter(|run| !earlier.iter().all(|runs| run.follows_from(runs)));
                changes.extend(new.map(|run| Change { block, after: 0, run }));
            }
            if Some(entry) != exits[rank] || !by_rank[rank].is_empty() {
                self.walk(block, by_rank[rank], &mut states[entry].clone(), Some(&mut changes));
            }
        }
        Some(changes)
    }

    /// `events` are those of each block, by rank.
    fn solve(
        &self,
        function: &Function,
        events: &[&[Event]],
        allowance: &mut usize,
    ) -> Option<Solution> {
        let (order, width) = (self.cfg.order(), self.subject.piece_count());
        let none = vec![None; order.len()];
        let mut solution =
            Solution { states: vec![self.subject.initial()], entries: none.clone(), exits: none };
        solution.entries[0] = Some(0);
        let (mut is_stale, mut pieces) = (vec![true; order.len()], Vec::new());
        while let Some(first) = is_stale.iter().position(|&is_stale| is_stale) {
            *allowance = allowance.checked_sub(order.len())?;
            for (rank, &block) in order.iter().enumerate().skip(first) {
                let (true, Some(entry)) =
                    (std::mem::take(&mut is_stale[rank]), solution.entries[rank])
                else {
                    continue;
                };
                let successors = function.blocks[block].successors();
                let steps = events[rank].len() + successors.len();
                *allowance = allowance.checked_sub(width * steps)?;
                let mut exit = entry;
                let state = &solution.states[entry];
                if !events[rank].is_empty() || state.iter().any(Piece::can_be_clobbered) {
                    pieces.clone_from(state);
                    self.walk(block, events[rank], &mut pieces, None);
                    exit = solution.intern(&pieces, entry);
                }
                solution.exits[rank] = Some(exit);
                for target in successors.map(|target| self.cfg.rank(target) as usize) {
                    let has_one_source = self.cfg.predecessors(order[target]).len() == 1;
                    is_stale[target] |= solution.arrive(self.subject, target, exit, has_one_source);
                }
            }
        }
        Some(solution)
    }

    /// Takes `pieces` through a block. What happens between two instructions is one change at most.
    fn walk(
        &self,
        block: Block,
        mut events: &[Event],
        pieces: &mut [Piece],
        mut changes: Option<&mut Vec<Change>>,
    ) {
        let mut clobbers = &self.clobbers[block][..];
        let mut shown = if changes.is_some() { self.subject.runs(pieces) } else { Runs::new() };
        let mut now = None;
        loop {
            let clobber = clobbers.first().filter(|_| pieces.iter().any(Piece::can_be_clobbered));
            let next = match clobber {
                Some(&time) if events.first().is_none_or(|event| time < event.time) => {
                    Some((time, &Effect::Clobbered))
                }
                _ => events.split_off_first().map(|event| (event.time, &event.effect)),
            };
            let later = next.map(|(time, _)| time.after());
            if let (Some(changes), Some(after)) = (&mut changes, now.filter(|_| now != later)) {
                let runs = self.subject.runs(pieces);
                let new = runs.iter().filter(|run| !run.follows_from(&shown));
                changes.extend(new.map(|&run| Change { block, after, run }));
                shown = runs;
            }
            let Some((time, effect)) = next else { return };
            self.subject.apply(effect, pieces);
            clobbers = &clobbers[clobbers.partition_point(|&clobber| clobber <= time)..];
            now = later;
        }
    }
}

impl Solution {
    /// The number of a state, which is often that of `likely`.
    fn intern(&mut self, pieces: &[Piece], likely: usize) -> usize {
        if self.states[likely] == pieces {
            return likely;
        }
        self.states.push(pieces.to_vec());
        self.states.len() - 1
    }

    /// Lets a state reach the start of a block. Gives whether that changes anything.
    fn arrive(&mut self, subject: &Subject, rank: usize, state: usize, is_alone: bool) -> bool {
        let old = self.entries[rank];
        let new = match old {
            Some(old) if old == state || self.states[old] == self.states[state] => old,
            Some(old) if !is_alone => {
                let pairs = self.states[old].iter().zip(&self.states[state]);
                let joined: SmallVec<[_; 4]> = pairs.map(|(&a, &b)| subject.join(a, b)).collect();
                self.intern(&joined, old)
            }
            _ => state,
        };
        self.entries[rank].replace(new) != Some(new)
    }
}
