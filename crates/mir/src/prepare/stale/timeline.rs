//! Finds where the bytes of one object can be trusted.
//!
//! A piece is trusted where it is
//!
//! - *live*: on some path it is read before it is written. This flows backwards.
//! - not *early*: on no path was it overwritten ahead of the source, and not touched since. This
//!   flows forwards, as do the escape of the address and the variables that hold another's value.
//!
//! An access through an index may be to any element, except that the optimiser can compare it with
//! others that use the same index. So such a read makes the array live, and such a write leaves it
//! live, only before the index is known.
//!
//! ```text
//!   %i = phi …              unavailable       `t[i + 1] = 0` may have stood here
//!   %x = load %t + %i       t is live, if the loop goes round again
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;
use varloc_source::{Instance, VariableId};

use super::accesses::{Effect, Object};
use super::claims::Claim;
use super::events::{Event, Step, events};
use super::pieces::{Cuts, Pieces};
use super::sharing::{Sharers, Variables};
use super::work_list::WorkList;
use super::{Budget, Spent, Survey};
use crate::analysis::Cfg;
use crate::generic::Function;

#[derive(Clone, Copy, Default, PartialEq)]
struct Past {
    has_escaped: bool,
    /// The pieces that may hold a value of the source's.
    written: Pieces,
    early: Pieces,
    spoiled: Variables,
}

impl Past {
    fn join(self, other: Past) -> Past {
        Past {
            has_escaped: self.has_escaped || other.has_escaped,
            written: self.written | other.written,
            early: self.early | other.early,
            spoiled: self.spoiled | other.spoiled,
        }
    }

    fn after(mut self, &Event { step, pieces, handover, .. }: &Event) -> Past {
        // A variable of a loop's body starts anew each time round, even with no lifetime marker.
        (self.written, self.early) =
            (self.written & !handover.vacant, self.early & !handover.vacant);
        match step {
            Step::Access(Effect::Expires) => return Past::default(),
            Step::Access(Effect::Escapes) => self.has_escaped = true,
            Step::Access(Effect::WritesEarly | Effect::MayWriteEarly) => {
                self.early |= (self.written | handover.assigned) & pieces
            }
            Step::Access(_) => self.early &= !pieces,
            Step::Call if self.has_escaped => self.early = 0,
            Step::Call | Step::Index => {}
        }
        self.spoiled &= !handover.restored;
        if matches!(step, Step::Access(effect) if effect.may_write()) {
            self.spoiled |=
                if self.written & pieces == 0 { handover.forestalled } else { handover.spoiled };
            self.written |= pieces;
        }
        self
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Future {
    live: Pieces,
    /// The pieces that are live before the index of some later access is known.
    pending: Pieces,
}

impl Future {
    fn join(self, other: Future) -> Future {
        Future { live: self.live | other.live, pending: self.pending | other.pending }
    }

    fn before(self, &Event { step, pieces, .. }: &Event) -> Future {
        let Future { live, pending } = self;
        match step {
            Step::Access(Effect::Reads) => Future { live: live | pieces, pending },
            Step::Access(Effect::Writes | Effect::WritesEarly | Effect::Expires) => {
                Future { live: live & !pieces, pending: pending & !pieces }
            }
            Step::Access(Effect::ReadsElement(_)) => Future { live, pending: pending | pieces },
            Step::Access(Effect::WritesElement(_)) => {
                Future { live: live & !pieces, pending: pending | (live & pieces) }
            }
            Step::Index => Future { live: live | pending, pending: 0 },
            Step::Access(Effect::MayWrite | Effect::MayWriteEarly | Effect::Escapes)
            | Step::Call => self,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Trust {
    pub pieces: Pieces,
    pub spoiled: Variables,
}

pub struct Timeline {
    pub cuts: Cuts,
    /// The bit of each variable that lies in the object and can be shown. None if marks say whose it is.
    sharers: Option<FxHashMap<Instance<VariableId>, Variables>>,
    /// The trust at the start of each block, by rank.
    entries: Vec<Trust>,
    /// Each new trust, with the position that it follows. None follows a terminator.
    changes: Vec<(u32, Trust)>,
    /// Where each block's changes start, and where the last block's end.
    starts: Vec<usize>,
}

impl Timeline {
    /// `claims` are all those on one object.
    pub fn new(
        survey: &Survey,
        claims: &[Claim],
        function: &Function,
        cfg: &Cfg,
        budget: &mut Budget,
    ) -> Result<Self, Spent> {
        let object = &survey.objects[claims[0].object];
        budget.spend(cfg.order().len() + claims.len())?;
        let (cuts, mut sharers) = (Cuts::new(object, claims), Sharers::new(survey.source));
        for claim in claims.iter().filter(|claim| claim.is_home && object.marks.is_none()) {
            sharers.add(claim.variable, cuts.touched_by(&claim.bytes));
        }
        let bits = object.marks.is_none().then(|| sharers.bits(budget)).transpose()?;
        let mut events = events(survey, object, claims, &cuts, &sharers, budget)?;
        let flow = Flow::new(function, cfg, &events);
        let pasts = flow.forwards(object, &events, budget)?;
        flow.resolve_calls(&pasts, &mut events);
        let futures = flow.backwards(&events, budget)?;

        let (entries, changes) = (Vec::with_capacity(pasts.len()), Vec::new());
        let mut starts = Vec::with_capacity(pasts.len() + 1);
        starts.push(0);
        let mut timeline = Timeline { cuts, sharers: bits, entries, changes, starts };
        for (rank, &block) in cfg.order().iter().enumerate() {
            let events = &events[flow.events_of(rank)];
            let end = || function.blocks[block].insts.last()?.from.position;
            let end = if events.is_empty() { 0 } else { end().map_or(0, u32::from) };
            timeline.add_block(events, pasts[rank], futures[rank], end);
        }
        Ok(timeline)
    }

    /// `past` holds at the block's start, and `future` after its terminator, which is at `end`.
    fn add_block(&mut self, events: &[Event], mut past: Past, mut future: Future, end: u32) {
        let mut lives = Vec::with_capacity(events.len());
        for event in events.iter().rev() {
            lives.push(future.live);
            future = future.before(event);
        }
        let trust =
            |live: Pieces, past: Past| Trust { pieces: live & !past.early, spoiled: past.spoiled };
        let (mut entry, mut latest) = (trust(future.live, past), trust(future.live, past));
        for together in events.chunk_by(|a, b| a.time == b.time) {
            past = together.iter().fold(past, Past::after);
            let live = lives.drain(lives.len() - together.len()..).next().unwrap_or_default();
            let now = trust(live, past);
            match together[0].time.position {
                0 => entry = now,
                position if position < end && now != latest => self.changes.push((position, now)),
                _ => {}
            }
            latest = now;
        }
        self.entries.push(entry);
        self.starts.push(self.changes.len());
    }

    /// The bit of a variable that lies in the object, or 0 if it needs none. None if it is never shown.
    pub fn bit_of(&self, variable: Instance<VariableId>) -> Option<Variables> {
        self.sharers.as_ref().map_or(Some(0), |bits| bits.get(&variable).copied())
    }

    pub fn entry(&self, rank: u32) -> Trust {
        self.entries[rank as usize]
    }

    pub fn changes(&self, rank: u32) -> &[(u32, Trust)] {
        &self.changes[self.starts[rank as usize]..self.starts[rank as usize + 1]]
    }

    /// The trust just before a block's terminator.
    pub fn exit(&self, rank: u32) -> Trust {
        self.changes(rank).last().map_or(self.entry(rank), |&(_, trust)| trust)
    }
}

/// The two dataflows. Each visits only the blocks that its facts reach.
struct Flow<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    /// Where each block's events start, and where the last block's end.
    starts: Vec<usize>,
}

impl<'f> Flow<'f> {
    fn new(function: &'f Function, cfg: &'f Cfg, events: &[Event]) -> Self {
        let mut starts = Vec::with_capacity(cfg.order().len() + 1);
        for (index, event) in events.iter().enumerate() {
            starts.resize(event.time.rank as usize + 1, index);
        }
        starts.resize(cfg.order().len() + 1, events.len());
        Flow { function, cfg, starts }
    }

    fn events_of(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    fn blocks_of(&self, events: &[Event]) -> WorkList {
        let mut ranks = WorkList::new(self.cfg.order().len());
        events.iter().for_each(|event| ranks.insert(event.time.rank as usize));
        ranks
    }

    /// The past at the start of each block.
    fn forwards(
        &self,
        object: &Object,
        events: &[Event],
        budget: &mut Budget,
    ) -> Result<Vec<Past>, Spent> {
        let mut pasts = vec![Past::default(); self.cfg.order().len()];
        pasts[0].written = if object.storage.has_value_on_entry() { Pieces::MAX } else { 0 };
        let mut due = self.blocks_of(events);
        due.insert(0);
        while let Some(rank) = due.pop_first() {
            let (events, block) =
                (&events[self.events_of(rank)], &self.function.blocks[self.cfg.order()[rank]]);
            budget.spend(events.len() + block.edges.len())?;
            let past = events.iter().fold(pasts[rank], Past::after);
            for next in block.successors().map(|next| self.cfg.rank(next) as usize) {
                let joined = pasts[next].join(past);
                if std::mem::replace(&mut pasts[next], joined) != joined {
                    due.insert(next);
                }
            }
        }
        Ok(pasts)
    }

    /// Turns each call that comes after an escape into a read.
    fn resolve_calls(&self, pasts: &[Past], events: &mut [Event]) {
        for events in events.chunk_by_mut(|a, b| a.time.rank == b.time.rank) {
            let mut past = pasts[events[0].time.rank as usize];
            for event in events {
                past = past.after(event);
                if event.step == Step::Call && past.has_escaped {
                    event.step = Step::Access(Effect::Reads);
                }
            }
        }
    }

    /// The future at the end of each block.
    fn backwards(&self, events: &[Event], budget: &mut Budget) -> Result<Vec<Future>, Spent> {
        let mut futures = vec![Future::default(); self.cfg.order().len()];
        let mut due = self.blocks_of(events);
        while let Some(rank) = due.pop_last() {
            let (events, sources) =
                (&events[self.events_of(rank)], self.cfg.predecessors(self.cfg.order()[rank]));
            budget.spend(events.len() + sources.len())?;
            let future = events.iter().rfold(futures[rank], Future::before);
            for source in sources.iter().map(|&source| self.cfg.rank(source) as usize) {
                let joined = futures[source].join(future);
                if std::mem::replace(&mut futures[source], joined) != joined {
                    due.insert(source);
                }
            }
        }
        Ok(futures)
    }
}
