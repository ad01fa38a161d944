//! Gives each stop a moment of the twin.
//!
//! The program may lack any of the source's stops, and may lie at any that it has. So nothing that
//! it says is taken on trust: the stops are aligned with the moments as two texts are by their longest
//! common subsequence, where each pair weighs as much as the moment explains the stop. If the
//! compiler tells the truth, each stop has a perfect moment, and the earliest one always leaves room
//! for the rest.
//!
//! The twin can only run forwards, so the table is filled one moment at a time, for a band of stops.
//! Each of those has the best alignment so far of itself and the stops before it. The twin pauses only
//! at moments that could improve one of these.
//!
//! Three *fronts* guess how many of the band's stops the twin has passed. Where the source has more
//! moments than the program has stops, a lax front runs ahead of the truth. So a verdict is settled by
//! the strictest front that is not stuck.
//!
//! | Front | Follows | Counts |
//! |---|---|---|
//! | flawless | a compiler that tells the truth | an unbroken run of perfect pairs |
//! | sure | one that lies now and then | the pairs at which all is true |
//! | likely | one that keeps lying | all pairs |

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::mpsc::Receiver;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::compare::{Comparison, MID_LINE, Outcome, PERFECT, Symptom, Weight};
use super::report::{Certainty, Report};
use super::sight::{Event, Stop};
use super::values::Values;
use crate::check::progress::Progress;
use crate::image::Target;
use crate::source::{PlaceId, Runs, Source, Timing};

/// How many stops on either side of a front are looked for.
const REACH: usize = 64;
/// How many of the stops after a front a moment is compared with.
const NEAR: usize = 3;
/// What it costs a front to pass a stop, so that a chance likeness far ahead doesn't move it.
const TOLL: Weight = 3;
/// A stop's verdict is settled once this many stops after it are true.
const SETTLED: u64 = 16;
/// After how many pauses without a step the flawless front is stuck, and after how many the sure one.
const GRACE: u64 = 200;
const PATIENCE: u64 = 1000;
const MAX_BAND: usize = 2 * PATIENCE as usize;
/// A copy of a line that has no stop may run for long, so a stop gives up after this many moments.
const MAX_TRIES: u32 = 100_000;

/// A stop at a moment, and the alignment of the stops before it.
struct Pair {
    /// The stop's number in the whole run.
    stop: usize,
    outcome: Outcome,
    earlier: RefCell<Option<Rc<Pair>>>,
}

#[derive(Clone, Default)]
struct Alignment {
    weight: Weight,
    /// How many of its pairs are true, and the number of the pause that made the last of those.
    true_pairs: u64,
    true_at: u64,
    last: Option<Rc<Pair>>,
}

struct Entry {
    stop: Stop,
    best: Alignment,
    tries: u32,
}

/// Numbers of stops from the start of the band.
#[derive(Clone, Copy)]
struct Fronts {
    flawless: usize,
    sure: usize,
    likely: usize,
}

impl Fronts {
    fn all(self) -> [usize; 3] {
        [self.flawless, self.sure, self.likely]
    }

    /// Whether the stop with an index is within reach before a front, or among so many after it.
    fn has_near(self, index: usize, after: usize) -> bool {
        self.all().iter().any(|&front| index + REACH >= front && index < front + after)
    }
}

pub(super) struct Aligner<'a, 'source> {
    source: &'source Source,
    runs: Runs<'source>,
    target: Target,
    report: &'a mut Report<'source>,
    band: VecDeque<Entry>,
    /// How many stops have left the band, and their alignment.
    settled: usize,
    before_band: Alignment,
    known: FxHashSet<Symptom>,
    pauses: u64,
}

impl<'a, 'source> Aligner<'a, 'source> {
    pub(super) fn new(
        source: &'source Source,
        runs: Runs<'source>,
        target: Target,
        report: &'a mut Report<'source>,
    ) -> Self {
        let (band, settled, before_band, known) = Default::default();
        Aligner { source, runs, target, report, band, settled, before_band, known, pauses: 0 }
    }

    /// Judges all the stops of a run.
    pub(super) fn run(mut self, events: Receiver<Event>, progress: &mut Progress) -> Result<()> {
        let mut keys = Vec::new();
        loop {
            let fronts = self.settle_what_is_clear();
            while self.band.len()
                < (fronts.all().into_iter().fold(0, usize::max) + REACH).min(MAX_BAND)
                && let Ok(event) = events.recv()
            {
                match event {
                    Event::Stop(stop) => {
                        let best = self.best(self.band.len()).clone();
                        self.band.push_back(Entry { stop, best, tries: 0 });
                    }
                    Event::Astray(pc, line) => self.report.astray(pc, line),
                }
            }
            if self.band.is_empty() {
                return Ok(());
            }
            self.watch(fronts, &mut keys);
            if keys.is_empty() {
                self.settle(fronts.likely.max(1));
                continue;
            }
            let Some((place, timing)) = self.runs.advance(&keys)? else { break };
            self.pauses += 1;
            self.try_moment(fronts, place, timing);
            progress.update(|| self.report.summary());
        }

        while !self.band.is_empty() {
            self.settle(self.band.len());
        }
        // These never had a chance: the stops before them are false, and there are too many.
        for event in events {
            match event {
                Event::Stop(stop) => self.report.stop(&stop, None, Certainty::Undecided),
                Event::Astray(pc, line) => self.report.astray(pc, line),
            }
        }
        Ok(())
    }

    /// The best alignment of the band's first `count` stops.
    fn best(&self, count: usize) -> &Alignment {
        let last = count.min(self.band.len()).checked_sub(1);
        last.map_or(&self.before_band, |index| &self.band[index].best)
    }

    fn fronts(&self) -> Fronts {
        let front = |worth: fn(&Alignment) -> Weight| {
            let gain =
                |&count: &usize| worth(self.best(count)) + TOLL * (self.band.len() - count) as u64;
            (0..=self.band.len()).rev().max_by_key(gain).unwrap_or(0)
        };
        Fronts {
            flawless: (0..self.band.len()).take_while(|&index| !self.may_improve(index)).count(),
            sure: front(|it| it.true_pairs * PERFECT),
            likely: front(|it| it.weight),
        }
    }

    /// Returns the fronts of what is left.
    fn settle_what_is_clear(&mut self) -> Fronts {
        let Fronts { mut flawless, mut sure, mut likely } = self.fronts();
        let waited = |front| self.pauses - self.best(front).true_at;
        let (is_flawless_stuck, is_sure_stuck) =
            (waited(flawless) > GRACE, waited(sure) > PATIENCE);
        loop {
            let true_pairs = self.best(sure).true_pairs.saturating_sub(self.before_band.true_pairs);
            if flawless as u64 > SETTLED {
                self.settle(flawless);
            } else if is_flawless_stuck && true_pairs > SETTLED {
                self.settle(sure);
            } else if is_flawless_stuck && is_sure_stuck && likely > REACH {
                self.settle(likely);
            } else {
                return Fronts { flawless, sure, likely };
            }
            [flawless, sure, likely] = [flawless, sure, likely].map(|it| it.saturating_sub(1));
        }
    }

    fn may_improve(&self, index: usize) -> bool {
        self.best(index).weight + PERFECT > self.best(index + 1).weight
    }

    /// Lists the moments that are worth a pause.
    fn watch(&self, fronts: Fronts, keys: &mut Vec<usize>) {
        keys.clear();
        for (index, Entry { stop, tries, .. }) in self.band.iter().enumerate() {
            if fronts.has_near(index, REACH) && *tries < MAX_TRIES && self.may_improve(index) {
                keys.push(Timing::Start.key(stop.place));
                keys.extend(fronts.has_near(index, NEAR).then(|| Timing::Middle.key(stop.place)));
            }
        }
        keys.sort_unstable();
        keys.dedup();
    }

    fn try_moment(&mut self, fronts: Fronts, place: PlaceId, timing: Timing) {
        // A moment is for one stop alone, so each pair builds on an alignment from before it.
        let mut before = self.before_band.clone();
        let mut best = before.clone();
        let mut compared = 0;
        for (index, entry) in self.band.iter_mut().enumerate() {
            let old = entry.best.clone();
            if old.weight >= best.weight {
                best = old.clone();
            }
            if fronts.all().contains(&index) {
                compared = 0;
            }
            let to_beat = best.weight - before.weight;
            let is_near = fronts.has_near(index, if compared < NEAR { REACH } else { 0 });
            if entry.stop.place == place && is_near && entry.tries < MAX_TRIES && to_beat < PERFECT
            {
                entry.tries += 1;
                compared += 1;
                let values = Values::new(&mut self.runs, self.target, &entry.stop.sight);
                let comparison = Comparison::new(self.source, values, &self.known, timing);
                if let Some(outcome) = comparison.run(&entry.stop, to_beat) {
                    best = before.with(self.settled + index, outcome, self.pauses);
                }
            }
            entry.best = best.clone();
            before = old;
        }
    }

    /// Reports the band's first stop, as the best alignment of the first `count` has it.
    fn settle(&mut self, count: usize) {
        let pairs =
            std::iter::successors(self.best(count).last.clone(), |it| it.earlier.borrow().clone());
        let pair = pairs.take_while(|pair| pair.stop >= self.settled).last();
        let pair = pair.filter(|pair| pair.stop == self.settled);
        let Some(Entry { stop, best, tries }) = self.band.pop_front() else { return };
        let outcome = pair.as_ref().map(|pair| &pair.outcome);
        let has_given_up = tries >= MAX_TRIES && outcome.is_none_or(|it| it.weight < PERFECT);
        if has_given_up {
            self.report.stop(&stop, outcome, Certainty::Undecided);
        } else {
            self.report.stop(&stop, outcome, Certainty::Settled);
            self.learn(&stop, outcome);
        }
        for pair in pair.iter().chain(&best.last) {
            pair.earlier.take();
        }
        (self.settled, self.before_band) = (self.settled + 1, best);
    }

    fn learn(&mut self, stop: &Stop, outcome: Option<&Outcome>) {
        let Some(Outcome { wrong, false_frame, .. }) = outcome else { return };
        self.known.extend(wrong.iter().map(|(index, mistake)| mistake.symptom(stop.value(*index))));
        let frame = false_frame.map(|(number, _)| &stop.frames()[number]);
        self.known.extend(frame.map(|frame| Symptom::Frame(frame.routine, frame.line)));
    }
}

impl Alignment {
    /// The same, with one more pair.
    fn with(self, stop: usize, outcome: Outcome, pause: u64) -> Alignment {
        let is_true = outcome.weight >= MID_LINE;
        Alignment {
            weight: self.weight + outcome.weight,
            true_pairs: self.true_pairs + u64::from(is_true),
            true_at: if is_true { pause } else { self.true_at },
            last: Some(Rc::new(Pair { stop, outcome, earlier: RefCell::new(self.last) })),
        }
    }
}
