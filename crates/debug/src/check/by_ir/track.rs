//! Compares what is shown for one scalar with its history.
//!
//! A value is right if the scalar held it at some tick of the window, and no earlier than the value
//! that was shown before. A cursor marks the earliest entry that can still be current. It never
//! passes an entry that might explain what is shown, so a wrong verdict is certain.
//!
//! All variables of a frame should also agree on one tick. The frame's floor is the latest tick
//! that some variable has proved to be past. Since it is unclear which of two variables is at
//! fault when they disagree, that is only a doubt.

use rustc_hash::FxHashMap;

use crate::bits;
use crate::dwarf::Scalar;
use crate::twin::{Entry, Held, Objects, Tick};

/// How many entries a search looks at if it may fail at every step, so that a long loop doesn't
/// take quadratic time.
const MAX_SEARCH: usize = 1024;

/// The ticks that an activation may be at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub(super) first: Tick,
    pub(super) last: Tick,
    pub(super) moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// About to call or return.
    Milestone,
    /// Somewhere between two such.
    Between,
    /// In a caller's frame. What the callee writes to memory is logged at `resume`.
    InCall { resume: Option<Tick> },
}

/// From best to worst; a variable gets the worst verdict of its scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// The scalar may be uninitialised, so anything may be shown.
    Undefined,
    Right,
    /// Right in its own order, but not together with the frame's other variables.
    OutOfStep,
    NotComparable,
    /// The IR has no value at all in the window.
    Unfounded,
    Wrong,
}

impl Verdict {
    /// Of the variables that a DWARF entry may be, the one with the least of these is taken.
    pub(super) fn rank_among_candidates(self) -> u8 {
        match self {
            Verdict::Right => 0,
            Verdict::NotComparable | Verdict::Undefined => 1,
            // It may well be another that happened to hold the same value earlier.
            Verdict::OutOfStep => 2,
            Verdict::Wrong => 3,
            // Most likely this one's code has not run.
            Verdict::Unfounded => 4,
        }
    }
}

/// Where the twin's objects are in the program.
pub(super) struct Addresses<'a> {
    pub(super) objects: &'a Objects,
    pub(super) stack: &'a FxHashMap<u32, StackObject>,
    /// The activation's arguments that depend on addresses: in the two runs, and in the program.
    pub(super) arguments: &'a [([u64; 2], u64)],
}

#[derive(Clone, Copy)]
pub(super) struct StackObject {
    pub(super) start: u64,
    /// Whether we saw it passed as an argument, and need not take the DWARF's word.
    pub(super) passed: bool,
}

enum Fit {
    Yes,
    No,
    /// It can't be told, for this reason.
    Maybe(Verdict),
}

impl Addresses<'_> {
    /// The bits that the program has for a value of the twin's, and their mask.
    pub(super) fn translate(&self, held: Held) -> Option<(u128, u128)> {
        let pointer = |start: u64, offset: u64| (start.wrapping_add(offset).into(), u128::MAX);
        match held {
            Held::Bits { value, mask } => Some((value, mask)),
            Held::Global { symbol, offset, .. } => {
                Some(pointer(self.objects.addresses[symbol], offset))
            }
            Held::Stack { object, offset } => Some(pointer(self.stack.get(&object)?.start, offset)),
            Held::Varying(runs) => {
                Some(pointer(self.arguments.iter().find(|(passed, _)| *passed == runs)?.1, 0))
            }
            Held::Nothing | Held::Undefined | Held::Unknown => None,
        }
    }

    /// `shown` is `None` if the location can't be read.
    fn fit(&self, held: Held, scalar: &Scalar, shown: Option<u128>) -> Fit {
        match (held, self.translate(held), shown) {
            (Held::Undefined, ..) => Fit::Maybe(Verdict::Undefined),
            (Held::Nothing, ..) | (_, _, None) => Fit::No,
            (_, None, _) => Fit::Maybe(Verdict::NotComparable),
            (_, Some((value, mask)), Some(shown)) if shown & mask == value => Fit::Yes,
            (_, Some((value, _)), Some(shown)) if scalar.is_nan(value) && scalar.is_nan(shown) => {
                Fit::Yes
            }
            (Held::Global { in_twin, .. }, _, Some(shown))
                if self.objects.may_have_strayed(in_twin, shown as u64) =>
            {
                Fit::Maybe(Verdict::NotComparable)
            }
            _ => Fit::No,
        }
    }
}

/// One scalar in one activation.
pub(super) struct Track {
    history: Vec<Entry>,
    cursor: usize,
    /// The entry that last fitted.
    latest: usize,
    /// The start of the last window in which nothing fitted.
    failed_in: Option<Tick>,
}

impl Track {
    pub(super) fn new(history: Vec<Entry>) -> Track {
        Track { history, cursor: 0, latest: 0, failed_in: None }
    }

    fn index_at(&self, tick: Tick) -> usize {
        self.history.partition_point(|entry| entry.tick <= tick) - 1
    }

    fn end_of(&self, index: usize) -> Tick {
        self.history.get(index + 1).map_or(Tick::MAX, |entry| entry.tick)
    }

    /// What is held at a tick, and the first tick at which it no longer is.
    pub(super) fn held_at(&self, tick: Tick) -> (Held, Tick) {
        let index = self.index_at(tick);
        (self.history[index].held, self.end_of(index))
    }

    /// The first tick at which the entry that last fitted is no longer current.
    pub(super) fn fits_until(&self) -> Tick {
        self.end_of(self.latest)
    }

    /// Whether something is assigned at exactly this tick.
    pub(super) fn changes_at(&self, tick: Tick) -> bool {
        self.history[self.index_at(tick)].tick == tick
    }

    /// What may still be shown in a window, in order.
    pub(super) fn candidates(&self, window: Window) -> impl Iterator<Item = Held> {
        let entries = &self.history[self.cursor.max(self.index_at(window.first))..];
        entries.iter().take_while(move |entry| entry.tick <= window.last).map(|entry| entry.held)
    }

    /// Judges a value, and raises the frame's floor as far as the value proves.
    pub(super) fn judge(
        &mut self,
        scalar: &Scalar,
        shown: Option<u128>,
        window: Window,
        floor: &mut Tick,
        addresses: &Addresses<'_>,
    ) -> Verdict {
        let end = self.index_at(window.last) + 1;
        let fit = |index: usize| addresses.fit(self.history[index].held, scalar, shown);
        let search = |from: usize| from..end.min(from + MAX_SEARCH);
        self.cursor = self.cursor.max(self.index_at(window.first));

        let ahead = if self.failed_in == Some(window.first) {
            search(self.cursor)
        } else {
            self.cursor..end
        };
        let earliest =
            ahead.clone().map(|index| (index, fit(index))).find(|(_, fit)| !matches!(fit, Fit::No));
        if earliest.is_none() {
            self.failed_in = Some(window.first);
        }
        let mut excuse = match earliest {
            Some((_, Fit::Maybe(verdict))) => Some(verdict),
            Some(_) => None,
            None if ahead.end < end => Some(Verdict::NotComparable),
            None if self.candidates(window).all(|held| held == Held::Nothing) => {
                return Verdict::Unfounded;
            }
            None => return Verdict::Wrong,
        };
        let fits_alone = excuse.is_none();
        self.cursor = earliest.map_or(self.cursor, |(index, _)| index);

        // A cursor that waits at an excuse falls behind, so the search goes on from the last fit.
        let from = self.cursor.max(self.index_at(*floor));
        let from = if fits_alone { from } else { from.max(self.latest) };
        for index in search(from) {
            match fit(index) {
                Fit::No => {}
                Fit::Maybe(verdict) => excuse = excuse.max(Some(verdict)),
                Fit::Yes => {
                    self.latest = index;
                    if excuse.is_none() {
                        *floor = self.history[index].tick.max(*floor);
                    }
                    return Verdict::Right;
                }
            }
        }
        match excuse {
            Some(verdict) if !fits_alone => verdict,
            None if search(from).end == end => Verdict::OutOfStep,
            _ => Verdict::Right,
        }
    }

    /// Whether a value is part of one candidate and part of the next, as when a store is split.
    pub(super) fn may_be_torn(
        &self,
        scalar: &Scalar,
        shown: u128,
        window: Window,
        addresses: &Addresses<'_>,
    ) -> bool {
        let candidates = || {
            self.candidates(window).take(MAX_SEARCH).filter_map(|held| addresses.translate(held))
        };
        let splits = |(old, new): ((u128, u128), (u128, u128))| {
            let joined =
                |low: u128, high: u128, at: u32| low & bits::mask(at) | high & !bits::mask(at);
            (8..scalar.width)
                .step_by(8)
                .any(|at| [joined(old.0, new.0, at), joined(new.0, old.0, at)].contains(&shown))
        };
        candidates().zip(candidates().skip(1)).any(splits)
    }
}
