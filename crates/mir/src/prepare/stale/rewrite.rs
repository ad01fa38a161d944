//! Ends each claim where the trust in its bytes ends, and restates it where the trust returns.
//!
//! A record holds until the next one for the same bits of its variable. It is ended wherever it may
//! hold. It is restated only where it holds on every path.

use std::collections::hash_map::Entry;
use std::iter::successors;
use std::ops::RangeInclusive;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_source::{Instance, Program, SiteId, VariableId};

use super::claims::Claim;
use super::pieces::Pieces;
use super::timeline::Timeline;
use super::view::{View, lost};
use super::{Budget, Spent};
use crate::analysis::Cfg;
use crate::generic::{Function, Op};
use crate::ir::{Assignment, Block, Record, RecordKind};

/// What a new record costs the later stages, in steps of the budget.
const RECORD_STEPS: usize = 16;

pub struct Rewriter<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    source: &'a Program,
    /// The block and index of every record of each variable that has a claim, in order.
    records: FxHashMap<Instance<VariableId>, Vec<(Block, usize)>>,
    /// The ranks of the first and last blocks with code of each inlined call.
    inlined: FxHashMap<SiteId, RangeInclusive<u32>>,
    /// The records that lose their descriptions.
    emptied: Vec<(Block, usize)>,
    /// The declarations that are replaced.
    removed: FxHashSet<(Block, usize)>,
    added: Vec<(Block, Record)>,
    /// Those of the claim that is being followed.
    reached: Reach,
}

/// The blocks whose starts a record reaches.
#[derive(Default)]
struct Reach {
    blocks: Vec<Block>,
    states: SecondaryMap<Block, Option<Reached>>,
}

/// A block whose start a record reaches.
#[derive(Clone, Copy)]
struct Reached {
    /// Whether the record holds there on every path.
    is_certain: bool,
    /// The position of the record that ends it in this block.
    end: Option<u32>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        function: &'a mut Function,
        cfg: &'a Cfg,
        source: &'a Program,
        claims: &[Claim],
    ) -> Self {
        let mut records: FxHashMap<_, _> =
            claims.iter().map(|it| (it.variable, Vec::new())).collect();
        for (block, data) in &function.blocks {
            for (index, record) in data.records.iter().enumerate() {
                if let Some(own) = record.assignment().and_then(|it| records.get_mut(&it.variable))
                {
                    own.push((block, index));
                }
            }
        }
        let inlined = match claims.iter().any(|claim| claim.variable.inlined_at.is_some()) {
            true => inlined_ranks(function, cfg, source),
            false => FxHashMap::default(),
        };
        let (emptied, removed, added, reached) = Default::default();
        Rewriter { function, cfg, source, records, inlined, emptied, removed, added, reached }
    }

    pub fn function(&self) -> &Function {
        self.function
    }

    pub fn follow(&mut self, claim: &Claim, timeline: &Timeline, budget: &mut Budget) {
        let count = self.added.len();
        if self.try_follow(claim, timeline, budget).is_err() {
            self.added.truncate(count);
            self.give_up(claim);
        }
    }

    pub fn give_up(&mut self, claim: &Claim) {
        self.function.has_untracked_variables = true;
        self.emptied.push((claim.block, claim.record));
    }

    pub fn finish(self) {
        let Rewriter { function, emptied, removed, added, .. } = self;
        for (block, index) in emptied {
            let record = &mut function.blocks[block].records[index];
            if let Some(assignment) = record.assignment() {
                record.kind = RecordKind::Assign(lost(assignment));
            }
        }
        let mut changed: FxHashSet<Block> = removed.iter().map(|&(block, _)| block).collect();
        for &block in &changed {
            let mut indices = 0..;
            let is_removed = |index| removed.contains(&(block, index));
            function.blocks[block].records.retain(|_| !indices.next().is_some_and(is_removed));
        }
        changed.clear();
        for (block, record) in added {
            function.blocks[block].records.push(record);
            changed.insert(block);
        }
        for block in changed {
            function.blocks[block].records.sort_by_key(|record| record.after);
        }
    }

    fn try_follow(
        &mut self,
        claim: &Claim,
        timeline: &Timeline,
        budget: &mut Budget,
    ) -> Result<(), Spent> {
        let record = self.function.blocks[claim.block].records[claim.record].clone();
        let Some(assignment) = record.assignment() else { return Ok(()) };
        let view = View::new(claim, assignment, timeline, self.function);
        let ranks = match claim.variable.inlined_at {
            Some(call) => self.inlined.get(&call).cloned(),
            None => Some(0..=self.cfg.order().len() as u32 - 1),
        };
        // An inlined call with no code left is never seen.
        let Some(ranks) = ranks.filter(|_| view.needed != 0) else { return Ok(()) };
        if self.removed.contains(&(claim.block, claim.record)) {
            return Ok(());
        }
        let count = self.added.len();
        match self.as_declaration(claim, assignment, budget)? {
            Some(declarations) => {
                self.removed.extend(declarations);
                self.throughout(&view, ranks, budget)?;
            }
            None => self.onwards(&view, record.after, *ranks.end(), budget)?,
        }
        budget.spend(RECORD_STEPS * (self.added.len() - count))
    }

    /// The records of a local that has one fixed address, and so holds wherever it is in scope.
    fn as_declaration(
        &self,
        claim: &Claim,
        assignment: &Assignment,
        budget: &mut Budget,
    ) -> Result<Option<Vec<(Block, usize)>>, Spent> {
        let Function { blocks, values, .. } = &*self.function;
        let own = &blocks[claim.block].records[claim.record];
        let (RecordKind::Declare(_), &[address]) = (&own.kind, own.operands()) else {
            return Ok(None);
        };
        if self.source.variables[claim.variable.id].argument.is_some()
            || !values.is_immediate(address)
        {
            return Ok(None);
        }
        let mut same = self.records[&claim.variable].clone();
        budget.spend(same.len())?;
        same.retain(|&(block, index)| overlaps(&blocks[block].records[index], assignment));
        let is_alike = |&(block, index): &(Block, usize)| {
            let record = &blocks[block].records[index];
            let expression =
                |it: &Assignment| it.description.as_ref().map(|it| it.expression.clone());
            matches!((&record.kind, record.operands()), (RecordKind::Declare(other), &[its])
                if other.fragment == assignment.fragment
                    && expression(other) == expression(assignment)
                    && values.are_equal(its, address))
        };
        Ok(same.iter().all(is_alike).then_some(same))
    }

    /// Describes a claim that holds in all the blocks of these ranks.
    fn throughout(
        &mut self,
        view: &View,
        ranks: RangeInclusive<u32>,
        budget: &mut Budget,
    ) -> Result<(), Spent> {
        let cfg = self.cfg;
        for rank in ranks.clone() {
            let block = cfg.order()[rank as usize];
            let (sources, shown) = (cfg.predecessors(block), view.shown(view.timeline.entry(rank)));
            budget.spend(1 + sources.len() + view.timeline.changes(rank).len())?;
            let agrees = |&source: &Block| {
                let rank = cfg.rank(source);
                ranks.contains(&rank) && view.shown(view.timeline.exit(rank)) == shown
            };
            if sources.is_empty() || !sources.iter().all(agrees) {
                self.add(block, 0, view.statement(shown));
            }
            self.walk(view, block, (0, shown), Reached { is_certain: true, end: None });
        }
        Ok(())
    }

    /// Describes a claim from its record, which comes `after` a position, up to the rank `last`.
    fn onwards(
        &mut self,
        view: &View,
        after: u32,
        last: u32,
        budget: &mut Budget,
    ) -> Result<(), Spent> {
        let (cfg, claim, timeline) = (self.cfg, view.claim, view.timeline);
        let rank = cfg.rank(claim.block);
        let passed = timeline.changes(rank).partition_point(|&(position, _)| position <= after);
        let trust = timeline.changes(rank)[..passed].last().map_or(timeline.entry(rank), |it| it.1);
        let own = Reached {
            is_certain: claim.is_alone,
            end: self.end(
                view,
                &self.records[&claim.variable],
                (claim.block, claim.record + 1),
                budget,
            )?,
        };
        let shown = view.shown(trust);
        if shown != view.needed {
            self.emptied.push((claim.block, claim.record));
            if claim.is_alone && own.end != Some(after) {
                self.add(claim.block, after, view.statement(shown).skip(1));
            }
        }
        budget.spend(timeline.changes(rank).len() - passed)?;
        self.walk(view, claim.block, (after, shown), own);
        if own.end.is_some() {
            return Ok(());
        }

        let mut reached = std::mem::take(&mut self.reached);
        reached.blocks.drain(..).for_each(|block| reached.states[block] = None);
        self.reach(view, last, &mut reached, budget)?;
        reached.blocks.sort_unstable();
        let passes = |block| {
            block == claim.block || reached.states[block].is_some_and(|it| it.end.is_none())
        };
        for (block, state) in
            reached.blocks.iter().filter_map(|&it| Some((it, reached.states[it]?)))
        {
            let rank = cfg.rank(block);
            // Beyond its scope the claim is not followed, and a loop could bring it back.
            let shown = if rank > last { 0 } else { view.shown(timeline.entry(rank)) };
            let sources = cfg.predecessors(block).iter().filter(|&&source| passes(source));
            let mut arriving = sources.map(|&source| view.shown(timeline.exit(cfg.rank(source))));
            if state.end != Some(0) && arriving.any(|before| state.needs_record(before, shown)) {
                self.add(block, 0, view.statement(state.restated(shown)));
            }
            if rank <= last {
                budget.spend(timeline.changes(rank).len())?;
                self.walk(view, block, (0, shown), state);
            }
        }
        self.reached = reached;
        Ok(())
    }

    /// Finds the blocks whose starts a record reaches, given that it holds at the end of its own.
    fn reach(
        &self,
        view: &View,
        last: u32,
        Reach { blocks: reached, states }: &mut Reach,
        budget: &mut Budget,
    ) -> Result<(), Spent> {
        let (blocks, cfg, claim) = (&self.function.blocks, self.cfg, view.claim);
        let (records, mut pending) = (&self.records[&claim.variable], vec![claim.block]);
        // Whether the record goes from the start of a block to its end.
        let crosses = |block, state: Option<Reached>| {
            block != claim.block
                && state.is_some_and(|it| it.end.is_none())
                && cfg.rank(block) <= last
        };
        while let Some(block) = pending.pop() {
            for next in blocks[block].successors() {
                budget.spend(1)?;
                if states[next].is_none() {
                    budget.spend(cfg.predecessors(next).len())?;
                    let end = self.end(view, records, (next, 0), budget)?;
                    states[next] = Some(Reached { is_certain: claim.is_alone, end });
                    reached.push(next);
                    if crosses(next, states[next]) {
                        pending.push(next);
                    }
                }
            }
        }
        let leaves = |&block: &Block| block == claim.block || crosses(block, states[block]);
        pending.extend(reached.iter().filter(|&&it| !cfg.predecessors(it).iter().all(leaves)));
        while let Some(block) = pending.pop() {
            let Some(state) = &mut states[block] else { continue };
            if std::mem::take(&mut state.is_certain) && crosses(block, Some(*state)) {
                pending.extend(blocks[block].successors());
            }
        }
        Ok(())
    }

    /// The position of a block's first record, from index `first` on, that ends a claim. `own` are
    /// the records of the claim's variable.
    fn end(
        &self,
        view: &View,
        own: &[(Block, usize)],
        (block, first): (Block, usize),
        budget: &mut Budget,
    ) -> Result<Option<u32>, Spent> {
        let later = &own[own.partition_point(|&place| place < (block, first))..];
        for &(_, index) in later.iter().take_while(|&&(its, _)| its == block) {
            budget.spend(1)?;
            let record = &self.function.blocks[block].records[index];
            if overlaps(record, view.assignment) {
                return Ok(Some(record.after));
            }
        }
        Ok(None)
    }

    /// Adds the records for the rest of a block, given a position and what is shown there.
    fn walk(
        &mut self,
        view: &View,
        block: Block,
        (start, mut before): (u32, Pieces),
        state: Reached,
    ) {
        let changes = view.timeline.changes(self.cfg.rank(block));
        let later = &changes[changes.partition_point(|&(position, _)| position <= start)..];
        for &(after, trust) in later.iter().take_while(|it| state.end.is_none_or(|end| it.0 < end))
        {
            let shown = view.shown(trust);
            if state.needs_record(std::mem::replace(&mut before, shown), shown) {
                self.add(block, after, view.statement(state.restated(shown)));
            }
        }
    }

    fn add(&mut self, block: Block, after: u32, assignments: impl Iterator<Item = Assignment>) {
        let record = |assignment| (block, Record::new(after, RecordKind::Assign(assignment)));
        self.added.extend(assignments.map(record));
    }
}

impl Reached {
    fn needs_record(self, before: Pieces, now: Pieces) -> bool {
        if self.is_certain { before != now } else { before & !now != 0 }
    }

    fn restated(self, pieces: Pieces) -> Pieces {
        if self.is_certain { pieces } else { 0 }
    }
}

/// Whether a record of the same variable assigns any of the same bits.
fn overlaps(record: &Record, assignment: &Assignment) -> bool {
    let both = record.assignment().and_then(|other| other.fragment.zip(assignment.fragment));
    both.is_none_or(|(a, b)| a.offset.max(b.offset) < (a.offset + a.size).min(b.offset + b.size))
}

/// The ranks of the first and last blocks with code of each inlined call.
fn inlined_ranks(
    function: &Function,
    cfg: &Cfg,
    source: &Program,
) -> FxHashMap<SiteId, RangeInclusive<u32>> {
    // In each direction, the first block to meet a call has met those around it too.
    let first_met = |blocks: &mut dyn Iterator<Item = &Block>| {
        let mut ranks = FxHashMap::default();
        for &block in blocks {
            let code = function.blocks[block]
                .insts
                .iter()
                .filter(|it| !matches!(it.op, Op::Lifetime { .. }));
            for site in code.filter_map(|it| it.from.site.expand()) {
                for call in successors(Some(site), |&site| source.sites[site].inlined_at).skip(1) {
                    let Entry::Vacant(entry) = ranks.entry(call) else { break };
                    entry.insert(cfg.rank(block));
                }
            }
        }
        ranks
    };
    let lasts = first_met(&mut cfg.order().iter().rev());
    let firsts = first_met(&mut cfg.order().iter());
    firsts.into_iter().map(|(call, first)| (call, first..=lasts[&call])).collect()
}
