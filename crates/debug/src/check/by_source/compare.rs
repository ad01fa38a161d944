//! Compares a stop with one moment of the twin, and says how well that explains it.

use rustc_hash::FxHashSet;

use super::sight::{self, Stop, Value};
use super::values::{Mistake, Values, Verdict};
use crate::dwarf::{EntryId, Failure};
use crate::source::{Bytes, Frame, RoutineId, Source, Timing};

/// How well a moment explains a stop.
pub(super) type Weight = u64;

/// All is true, at the start of the line.
pub(super) const PERFECT: Weight = 16;
/// All is true, but only once the line is partly done.
pub(super) const MID_LINE: Weight = 14;
/// One value is wrong. Each further one takes a point, down to the next weight.
const ONE_WRONG: Weight = 10;
const MANY_WRONG: Weight = 5;
/// The callers are others.
const FALSE_FRAME: Weight = 4;

/// Tail calls may have removed this many frames between two that are shown.
const MAX_MISSING_FRAMES: usize = 256;
/// The share of values that are shown is taken from each place's first stops, so that loops don't
/// outweigh all else.
const SAMPLED_STOPS: u32 = 10;
/// How much of a variable is looked at to tell whether it is initialised.
const SAMPLED_BYTES: usize = 64;

/// What a fault is recognised by when it is seen again.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Symptom {
    Value(EntryId, Vec<usize>, u128),
    Frame(RoutineId, u64),
}

/// A value of a stop: its frame, unless it is global, and its index.
pub(super) type Index = (Option<usize>, usize);

/// A value is one variable in one frame at one stop, with all that it points to.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) right: u64,
    pub(super) fresh: u64,
    pub(super) unavailable: u64,
    pub(super) undefined: u64,
    pub(super) not_comparable: u64,
}

/// The verdicts on a stop, if it is at some moment.
pub(super) struct Outcome {
    pub(super) weight: Weight,
    pub(super) timing: Timing,
    pub(super) counts: Counts,
    pub(super) wrong: Vec<(Index, Mistake)>,
    pub(super) unreadable: Vec<Index>,
    /// The first frame that the source doesn't have, with the line that the function is really on.
    pub(super) false_frame: Option<(usize, Option<u64>)>,
    /// How many variables of the innermost frame have a value, and the names of those not shown.
    pub(super) initialised: u64,
    pub(super) hidden: Vec<String>,
}

pub(super) struct Comparison<'a, 'source> {
    source: &'source Source,
    values: Values<'a, 'source>,
    /// Faults that are settled. One that lasts says nothing of which moment is the right one.
    known: &'a FxHashSet<Symptom>,
    outcome: Outcome,
}

impl<'a, 'source> Comparison<'a, 'source> {
    pub(super) fn new(
        source: &'source Source,
        values: Values<'a, 'source>,
        known: &'a FxHashSet<Symptom>,
        timing: Timing,
    ) -> Self {
        let weight = if timing == Timing::Start { PERFECT } else { MID_LINE };
        let (counts, wrong, unreadable, false_frame, initialised, hidden) = Default::default();
        let outcome =
            Outcome { weight, timing, counts, wrong, unreadable, false_frame, initialised, hidden };
        Comparison { source, values, known, outcome }
    }

    /// `None` as soon as it is clear that the weight is no more than `to_beat`.
    pub(super) fn run(mut self, stop: &Stop, to_beat: Weight) -> Option<Outcome> {
        let frames = self.match_frames(stop.frames());
        let mut shown = Vec::new();
        for (number, (ours, &theirs)) in stop.frames().iter().zip(&frames).enumerate() {
            for (index, value) in ours.values.iter().enumerate() {
                if self.outcome.weight <= to_beat {
                    return None;
                }
                if self.local((Some(number), index), value, theirs) && number == 0 {
                    shown.push(&*value.subject);
                }
            }
        }
        for (index, value) in stop.sight.globals.iter().enumerate() {
            let (runs, span) = (&mut *self.values.runs, value.subject.layout.span);
            let truths = value.subject.objects.iter().filter_map(|&it| runs.global(it, span));
            let truths: Vec<_> = truths.collect();
            self.value((None, index), value, &truths);
        }
        if let Some(&innermost) = frames.first().filter(|_| stop.ordinal < SAMPLED_STOPS) {
            self.sample(innermost, &shown);
        }
        Some(self.outcome).filter(|outcome| outcome.weight > to_beat)
    }

    /// The twin's frame for each of the program's, as far as it has them.
    fn match_frames(&mut self, frames: &[sight::Frame]) -> Vec<Frame> {
        let (mut matched, mut next) = (Vec::new(), 0);
        for (number, &sight::Frame { routine, line, .. }) in frames.iter().enumerate() {
            let (runs, scopes) = (&mut *self.values.runs, &self.source.scopes);
            let candidates =
                (next..next + MAX_MISSING_FRAMES).map_while(|it| Some((it, runs.frame(it)?)));
            let mut true_line = None;
            let found =
                candidates.filter(|(_, it)| scopes[it.scope].routine == routine).find(|(_, it)| {
                    true_line.get_or_insert(it.line);
                    number == 0 || line == 0 || it.line == line
                });
            let Some((index, frame)) = found else {
                // The twin has no frame for a function in which nothing has a line.
                if line != 0 && runs.frame(next + MAX_MISSING_FRAMES).is_none() {
                    self.outcome.false_frame = Some((number, true_line));
                    if !self.known.contains(&Symptom::Frame(routine, line)) {
                        self.outcome.weight = FALSE_FRAME;
                    }
                }
                break;
            };
            matched.push(frame);
            next = index + 1;
        }
        matched
    }

    /// Returns whether the whole of it is shown.
    fn local(&mut self, index: Index, value: &Value, frame: Frame) -> bool {
        if matches!(value.reading, Err(Failure::Unavailable)) {
            self.outcome.counts.unavailable += 1;
            return false;
        }
        let (subject, runs) = (&value.subject, &mut *self.values.runs);
        let namesakes = self.source.variables(frame.scope);
        let namesakes = namesakes.filter(|it| it.line == subject.line && it.name == subject.name);
        let truths: Option<Vec<_>> =
            namesakes.map(|variable| runs.variable(frame, variable, subject.layout.span)).collect();
        self.value(index, value, &truths.unwrap_or_default())
    }

    /// Judges a value that may be any of several variables. Returns whether the whole of it is shown.
    fn value(&mut self, index: Index, value: &Value, truths: &[Bytes]) -> bool {
        let Outcome { counts, weight, wrong, unreadable, .. } = &mut self.outcome;
        let Ok(reading) = &value.reading else {
            if truths.is_empty() || truths.iter().any(Bytes::is_undefined) {
                counts.undefined += 1;
            } else {
                unreadable.push(index);
            }
            return false;
        };
        match self.values.any_of(reading, truths) {
            Verdict::Undefined => counts.undefined += 1,
            Verdict::NotComparable => counts.not_comparable += 1,
            Verdict::Right => {
                counts.right += 1;
                counts.fresh += u64::from(value.is_fresh);
            }
            Verdict::Partial => {
                counts.unavailable += 1;
                return false;
            }
            Verdict::Wrong(mistake) => {
                if !self.known.contains(&mistake.symptom(value)) && *weight > MANY_WRONG {
                    *weight = (*weight - 1).min(ONE_WRONG);
                }
                wrong.push((index, mistake));
            }
        }
        true
    }

    /// Counts the variables that `-O0` would show a value for.
    fn sample(&mut self, frame: Frame, shown: &[&sight::Subject]) {
        for variable in self.source.variables(frame.scope) {
            let truth =
                self.values.runs.variable(frame, variable, variable.size.min(SAMPLED_BYTES));
            if truth.is_some_and(|truth| !truth.is_undefined()) {
                self.outcome.initialised += 1;
                if !shown.iter().any(|it| it.line == variable.line && it.name == variable.name) {
                    self.outcome.hidden.push(variable.name.clone());
                }
            }
        }
    }
}

impl Mistake {
    pub(super) fn symptom(&self, value: &Value) -> Symptom {
        Symptom::Value(value.subject.id, self.path.clone(), self.shown)
    }
}

impl Stop {
    pub(super) fn value(&self, (frame, index): Index) -> &Value {
        &frame.map_or(&self.sight.globals, |frame| &self.frames()[frame].values)[index]
    }
}
