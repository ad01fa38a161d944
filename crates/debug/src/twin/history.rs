//! Merges the two runs' accounts of one activation into the truth.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{Event, Kind, Log};
use super::replay::{Run, Seen};
use super::{Objects, Site, Tick, Twin, VariableId};
use crate::bits;
use crate::dwarf::Scalar;
use crate::machine::Place;

/// What a scalar holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// Nothing that the IR knows: it was never assigned, or its value was optimised away.
    Nothing,
    /// Uninitialised bytes, so anything.
    Undefined,
    /// A value that we can't work out, or that depends on addresses.
    Unknown,
    /// Likewise, but as wide as a pointer, with its bits in each run.
    Varying([u64; 2]),
    /// These bits, where the mask is set.
    Bits {
        /// Zero outside the mask.
        value: u128,
        /// The bits that the IR gives.
        mask: u128,
    },
    /// A pointer to a function or into a global object.
    Global {
        /// An index into [`Twin::symbols`].
        symbol: usize,
        /// From the symbol's start.
        offset: u64,
        /// The pointer in the first run.
        in_twin: u64,
    },
    /// A pointer into a stack object.
    Stack {
        /// The object's serial number in the whole run.
        object: u32,
        /// From the object's start.
        offset: u64,
    },
}

/// What a scalar holds from a tick on.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// When it is assigned.
    pub tick: Tick,
    /// What is assigned.
    pub held: Held,
}

/// A moment that can be recognised in the program too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// A call, with the callee's symbol if it is direct.
    Call(Option<usize>),
    /// The return of that call.
    Resume,
    /// The arrival of an exception from that call.
    Land,
    /// The function's own return.
    Return,
    /// The end of its cleanups, after which an exception goes on to its caller.
    Unwind,
}

/// What happened in one activation of a function.
pub struct Truth {
    /// In order. They stop short of the return where the log does, or where the runs part ways.
    pub milestones: Vec<(Tick, Milestone)>,
    /// The function goes round some loop between each of these ticks and the next.
    pub laps: Vec<Tick>,
    function: usize,
    ordinal: usize,
    /// For each run, the indices of the events that concern each variable.
    by_variable: [FxHashMap<VariableId, Vec<usize>>; 2],
}

/// All that the twin has found out.
pub struct Evidence {
    /// What its logs mean.
    pub twin: Twin,
    /// The logs of its two runs.
    pub logs: [Log; 2],
    /// Where its objects are.
    pub objects: Objects,
}

impl Evidence {
    /// How many activations of a function we know of.
    pub fn activations(&self, function: usize) -> usize {
        self.logs[0].activations(function).min(self.logs[1].activations(function))
    }

    /// The activation of a function that was entered after `ordinal` others.
    pub fn truth(&self, function: usize, ordinal: usize) -> Truth {
        let runs = self.logs.each_ref().map(|log| log.events(function, ordinal));
        let by_variable = runs.map(|events| {
            let mut indices: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (index, event) in events.iter().enumerate() {
                if let Some(Site::Record { part, .. } | Site::Home(part)) = self.site(event) {
                    indices.entry(part.variable).or_default().push(index);
                }
            }
            indices
        });
        let mut truth =
            Truth { milestones: Vec::new(), laps: Vec::new(), function, ordinal, by_variable };

        let [first, second] = runs
            .map(|events| events.iter().filter(|e| !matches!(e.kind, Kind::Write | Kind::Object)));
        let agree =
            |(a, b): &(&Event, &Event)| (a.kind, a.tick, a.site) == (b.kind, b.tick, b.site);
        let mut loops = FxHashSet::default();
        for (event, _) in first.zip(second).take_while(agree) {
            match (event.kind, self.site(event)) {
                (Kind::Call, Some(Site::Call { callee, .. })) => {
                    truth.milestones.push((event.tick, Milestone::Call(*callee)));
                }
                (Kind::Resume, _) => truth.milestones.push((event.tick, Milestone::Resume)),
                (Kind::Land, _) => truth.milestones.push((event.tick, Milestone::Land)),
                (Kind::Unwind, _) => truth.milestones.push((event.tick, Milestone::Unwind)),
                (Kind::Return, _) => truth.milestones.push((event.tick, Milestone::Return)),
                (_, Some(Site::Loop)) if !loops.insert(event.site) => {
                    truth.laps.push(event.tick);
                    loops.retain(|site| *site == event.site);
                }
                _ => {}
            }
        }
        truth
    }

    fn site(&self, event: &Event) -> Option<&Site> {
        let is_site = !matches!(event.kind, Kind::Enter | Kind::Object);
        self.twin.sites.get(event.site as usize).filter(|_| is_site)
    }

    fn run<'a>(&'a self, truth: &Truth, run: usize) -> Run<'a> {
        let log = &self.logs[run];
        Run { twin: &self.twin, log, events: log.events(truth.function, truth.ordinal) }
    }

    /// The arguments that the activation received in known places.
    pub fn arguments(&self, truth: &Truth) -> Vec<(Place, Held)> {
        let [first, second] = [0, 1].map(|number| {
            let run = self.run(truth, number);
            let mut arguments = Vec::new();
            let is_arguments = |event| match self.site(event)? {
                Site::Arguments(places) => Some((event, places)),
                _ => None,
            };
            if let Some((event, places)) = run.events.iter().find_map(is_arguments) {
                for (bytes, &(place, width)) in run.log.payload(event).chunks(8).zip(places) {
                    let value = bits::extract(bytes, 0, width);
                    arguments.push((
                        place,
                        width,
                        run.seen(event.tick, value, bits::mask(width), true),
                    ));
                }
            }
            arguments
        });
        let combine = |((place, width, a), (_, _, b))| (place, self.combine(a, b, width));
        first.into_iter().zip(second).map(combine).collect()
    }

    /// The stack objects that a variable lives in for the whole activation: for each, an offset in
    /// the variable, the object, and the matching offset in that.
    pub fn homes(&self, truth: &Truth, variable: VariableId) -> Vec<(usize, u32, u64)> {
        let run = self.run(truth, 0);
        let mut homes: Vec<(usize, u32, u64)> = Vec::new();
        for event in run.events_of(&truth.by_variable[0], variable).filter(|e| e.kind == Kind::Home)
        {
            let address = bits::from_bytes(run.log.payload(event)) as u64;
            let (Some(Site::Home(part)), Some((object, offset))) =
                (self.site(event), run.stack_object(event.tick, address))
            else {
                return Vec::new();
            };
            let home = (part.bytes.start, object, offset);
            match homes.iter().find(|(start, ..)| *start == home.0) {
                Some(known) if *known != home => return Vec::new(),
                Some(_) => {}
                None => homes.push(home),
            }
        }
        homes
    }

    /// The history of each scalar of a variable. Each starts with an entry at tick 0.
    pub fn histories(
        &self,
        truth: &Truth,
        variable: VariableId,
        scalars: &[Scalar],
    ) -> Vec<Vec<Entry>> {
        let traits = self.twin.variables[variable];
        if traits.lost {
            return vec![vec![Entry { tick: 0, held: Held::Unknown }]; scalars.len()];
        }
        let initial =
            if traits.declared || traits.assigned { Held::Undefined } else { Held::Nothing };
        let [first, second] = [0, 1]
            .map(|run| self.run(truth, run).replay(&truth.by_variable[run], variable, scalars));
        let merge = |((first, second), scalar): ((Vec<Seen>, Vec<Seen>), &Scalar)| {
            let mut history = vec![Entry { tick: 0, held: initial }];
            let mut runs = [first, second].map(|seen| seen.into_iter().peekable());
            let mut latest = [None; 2];
            while let Some(tick) = runs.iter_mut().filter_map(|run| Some(run.peek()?.tick)).min() {
                for (run, latest) in runs.iter_mut().zip(&mut latest) {
                    while let Some(seen) = run.next_if(|seen| seen.tick == tick) {
                        *latest = Some(seen);
                    }
                }
                let held = match latest {
                    [Some(a), Some(b)] => self.combine(a, b, scalar.width),
                    _ => Held::Unknown,
                };
                history.push(Entry { tick, held });
            }
            history
        };
        first.into_iter().zip(second).zip(scalars).map(merge).collect()
    }

    fn combine(&self, a: Seen, b: Seen, width: u32) -> Held {
        let mask = a.known;
        let is_pointer = mask == bits::mask(self.twin.target.pointer_bits());
        // The first run fills uninitialised memory with zeros, and the second with ones.
        let is_junk = |(a, b): (u8, u8)| a == b || (a, b) == (0, 0xff);
        if !a.present && !b.present {
            Held::Nothing
        } else if mask == 0 || mask != b.known {
            Held::Unknown
        } else if !is_pointer
            && a.word != b.word
            && self.objects.resolve([a.word, b.word]).is_some()
        {
            // Some bytes of a pointer to a global, which may be the same in both runs by alignment.
            Held::Unknown
        } else if a.value == b.value {
            Held::Bits { value: a.value, mask }
        } else if let Some((object, offset)) =
            a.on_stack.filter(|_| is_pointer && a.on_stack == b.on_stack)
        {
            Held::Stack { object, offset }
        } else if is_pointer
            && let Some((symbol, offset)) = self.objects.resolve([a.value as u64, b.value as u64])
        {
            Held::Global { symbol, offset, in_twin: a.value as u64 }
        } else if (a.value, b.value) == (0, bits::mask(width))
            || a.value.to_le_bytes().into_iter().zip(b.value.to_le_bytes()).all(is_junk)
        {
            Held::Undefined
        } else if is_pointer {
            Held::Varying([a.value as u64, b.value as u64])
        } else {
            Held::Unknown
        }
    }
}
