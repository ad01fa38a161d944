//! Reads the variables of a frame, and gives each a verdict.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::report::{Fault, Report};
use super::track::{Addresses, Moment, StackObject, Track, Verdict, Window};
use crate::bits;
use crate::check::findings::Finding;
use crate::dwarf::{DebugInfo, EntryId, Evaluator, Expression, Failure, Scalar, Shown, Variable};
use crate::image::Target;
use crate::ir::VariableKey;
use crate::machine::Stopped;
use crate::twin::{Evidence, Held, Tick, Truth, VariableId};

/// How much of a large object is compared. The twin watches no more bytes than this.
const MAX_SCALARS: usize = 64;
const MAX_BYTES: u64 = 512;
/// An object that fits in a register may be shown in a spill slot, which is not its address.
const MAX_SPILL_BYTES: usize = 16;

/// A variable of the DWARF that the IR has records for.
struct Subject {
    id: EntryId,
    name: String,
    /// The function that declares it, and those that this is inlined into.
    function: String,
    line: u64,
    /// The IR's variables that it may be. There is nearly always just one.
    candidates: Vec<VariableId>,
    scalars: Vec<Scalar>,
    span: usize,
}

/// The subjects that are in scope at one address, with their locations there.
type InScope = Arc<[(Arc<Subject>, Option<Expression>)]>;

/// What is known of one activation.
pub(super) struct Standing {
    pub(super) truth: Truth,
    function: usize,
    /// See [`Addresses::arguments`].
    arguments: Vec<([u64; 2], u64)>,
    /// A tick that the activation has certainly reached, if its variables are right.
    floor: Tick,
    variables: FxHashMap<EntryId, Observed>,
}

/// What is known of one variable in one activation.
struct Observed {
    /// For each candidate, a track for each scalar.
    tracks: Vec<Vec<Track>>,
    /// See [`Evidence::homes`].
    homes: Vec<(usize, u32, u64)>,
    /// What was last shown.
    previous: Shown,
    /// If that was right: the start of its window, and the tick until which it stays so.
    right: Option<(Tick, Tick)>,
    /// Whether the IR has a value at the floor, and the tick until which that stays so.
    in_ir: (bool, Tick),
}

pub(super) struct Judge {
    pub(super) evidence: Evidence,
    pub(super) report: Report,
    target: Target,
    info: DebugInfo,
    subjects: FxHashMap<EntryId, Option<Arc<Subject>>>,
    in_scope: FxHashMap<u64, InScope>,
    stack_objects: FxHashMap<u32, StackObject>,
    /// What each variable in scope shows. Kept to save allocations.
    readings: Vec<(Result<(), Failure>, Shown)>,
}

impl Judge {
    pub(super) fn new(target: Target, info: DebugInfo, evidence: Evidence) -> Judge {
        Judge {
            evidence,
            report: Report::default(),
            target,
            info,
            subjects: FxHashMap::default(),
            in_scope: FxHashMap::default(),
            stack_objects: FxHashMap::default(),
            readings: Vec::new(),
        }
    }

    /// Starts on an activation, at its first instruction. Its arguments confirm that it is the
    /// twin's, and tell where the stack objects that they point to are.
    pub(super) fn enter(
        &mut self,
        program: &mut dyn Stopped,
        function: usize,
        ordinal: usize,
    ) -> Result<Standing> {
        self.report.functions += u64::from(ordinal == 0);
        let truth = self.evidence.truth(function, ordinal);
        let mut arguments = Vec::new();
        for (place, held) in self.evidence.arguments(&truth) {
            match (held, program.read(0, place).map(|word| word.bits)) {
                (Held::Stack { object, offset }, Some(pointer)) => {
                    let start = (pointer as u64).wrapping_sub(offset);
                    self.stack_objects.insert(object, StackObject { start, passed: true });
                }
                (Held::Varying(runs), Some(bits)) => arguments.push((runs, bits as u64)),
                (Held::Bits { value, mask }, Some(bits)) => {
                    ensure!(
                        bits & mask == value,
                        "the argument in {place} is {:#x}, not {value:#x}",
                        bits & mask
                    );
                }
                _ => {}
            }
        }
        Ok(Standing { truth, function, arguments, floor: 0, variables: FxHashMap::default() })
    }

    /// Takes note that a caller can't be found by unwinding from `pc`.
    pub(super) fn lost_caller(&mut self, pc: u64) {
        let function = self.info.function_at(pc);
        let describe = || Finding {
            what: format!("in {}", function.map_or("a function", |function| &function.name)),
            position: position(&self.info, pc),
            details: Vec::new(),
        };
        self.report.fault(
            Fault::LostCaller,
            (function.map_or(pc, |f| f.range.start) as usize, None),
            describe,
        );
    }

    /// Judges the variables of a frame whose locations are looked up at `pc`.
    pub(super) fn frame(
        &mut self,
        program: &mut dyn Stopped,
        frame: usize,
        pc: u64,
        standing: &mut Standing,
        window: Window,
    ) {
        let in_scope = self.in_scope(pc, standing.function);
        standing.floor = standing.floor.max(window.first);
        let mut readings = std::mem::take(&mut self.readings);
        if readings.len() < in_scope.len() {
            readings.resize_with(in_scope.len(), || (Ok(()), Shown::default()));
        }

        // One variable may point to another, so all are read before any is judged.
        let mut evaluator = Evaluator::new(&self.info, self.target, program, frame, pc);
        for ((subject, location), (result, shown)) in in_scope.iter().zip(&mut readings) {
            let location = location.as_ref().ok_or(Failure::Unavailable);
            *result = location.and_then(|location| evaluator.read(location, subject.span, shown));

            let start = || Observed::new(&self.evidence, &standing.truth, subject);
            let observed = standing.variables.entry(subject.id).or_insert_with(start);
            let may_be_spilled = self.target == Target::Aarch64
                && subject.span <= MAX_SPILL_BYTES
                && !self.evidence.twin.variables[subject.candidates[0]].declared;
            if result.is_ok() && !may_be_spilled {
                observed.place_homes(shown, &mut self.stack_objects);
            }
        }

        for ((subject, location), (result, shown)) in in_scope.iter().zip(&readings) {
            let Standing { floor, variables, arguments, .. } = standing;
            if let (Some(location), Some(observed)) = (location, variables.get_mut(&subject.id))
                && *result != Err(Failure::Unavailable)
            {
                let reading = Reading { subject, location, shown, result, frame, pc, window };
                self.variable(&reading, observed, floor, arguments);
            }
        }

        // The floor is now as high as it gets, so it is the best guess at the tick.
        for ((subject, _), (result, _)) in in_scope.iter().zip(&readings) {
            let in_ir =
                standing.variables.get_mut(&subject.id).is_some_and(|it| it.in_ir(standing.floor));
            self.report.availability(in_ir, *result != Err(Failure::Unavailable), window.moment);
        }
        self.readings = readings;
    }

    fn variable(
        &mut self,
        reading: &Reading<'_>,
        observed: &mut Observed,
        floor: &mut Tick,
        arguments: &[([u64; 2], u64)],
    ) {
        let &Reading { subject, shown, window, .. } = reading;
        let is_repeat = reading.result.is_ok()
            && shown.bytes == observed.previous.bytes
            && shown.missing == observed.previous.missing;
        if is_repeat
            && observed.right.is_some_and(|(first, until)| first == window.first && *floor < until)
        {
            self.report.right += 1;
            return;
        }

        // Such a variable is behind a pointer, which may not have been stored yet.
        let is_indirect = |&variable: &VariableId| {
            let variable = self.evidence.twin.variables[variable];
            variable.declared && variable.lost
        };
        let is_excused = reading.result.is_err() && subject.candidates.iter().any(is_indirect);

        let addresses =
            Addresses { objects: &self.evidence.objects, stack: &self.stack_objects, arguments };
        let missing = subject.scalars.iter().position(|scalar| reading.lacks(scalar));
        let (candidate, Outcome { worst, culprit, until }) = match &mut observed.tracks[..] {
            [only] => (0, reading.judge_all(only, floor, &addresses)),
            // The one that fits may do so by chance, so it proves nothing of the frame's floor.
            several => (several.iter_mut())
                .map(|tracks| reading.judge_all(tracks, &mut floor.clone(), &addresses))
                .enumerate()
                .min_by_key(|(_, outcome)| outcome.worst.rank_among_candidates())
                .expect("a subject has a candidate"),
        };
        let worst = if is_excused { Verdict::NotComparable } else { worst };
        observed.right =
            (worst == Verdict::Right && missing.is_none()).then_some((window.first, until));
        observed.previous.clone_from(shown);

        let fault = self.report.verdict(worst, reading.result.is_ok(), shown.live && !is_repeat);
        let faults =
            [fault.map(|fault| (fault, culprit)), missing.map(|index| (Fault::Partial, index))];
        for (fault, index) in faults.into_iter().flatten() {
            let describe = || {
                reading.describe(index, &observed.tracks[candidate][index], &addresses, &self.info)
            };
            self.report.fault(fault, (subject.id, Some(reading.location.clone())), describe);
        }
    }

    fn in_scope(&mut self, pc: u64, function: usize) -> InScope {
        let Judge { info, evidence, subjects, .. } = self;
        let find = || {
            let Some(outermost) = info.function_at(pc) else { return InScope::default() };
            let (mut found, mut inlined_at, mut name) =
                (Vec::new(), Vec::new(), outermost.name.clone());
            for scope in outermost.scopes_at(pc) {
                if let Some(call) = &scope.inlined {
                    inlined_at.push((call.line, call.column));
                    name = format!("{} in {name}", call.name);
                }
                for variable in &scope.variables {
                    let subject = subjects.entry(variable.id).or_insert_with(|| {
                        let key = VariableKey {
                            name: variable.name.clone(),
                            line: variable.line,
                            inlined_at: inlined_at.clone(),
                        };
                        let candidates = evidence.twin.functions[function].variables.get(&key)?;
                        Subject::new(info, variable, candidates, &name).map(Arc::new)
                    });
                    found.extend(
                        subject.clone().map(|subject| (subject, variable.location.at(pc).cloned())),
                    );
                }
            }
            found.into()
        };
        self.in_scope.entry(pc).or_insert_with(find).clone()
    }
}

impl Subject {
    fn new(
        info: &DebugInfo,
        variable: &Variable,
        candidates: &[VariableId],
        function: &str,
    ) -> Option<Subject> {
        let mut scalars = info.types.scalars(variable.ty?, MAX_SCALARS, None);
        scalars.retain(|scalar| scalar.bits().end <= MAX_BYTES * 8);
        (!scalars.is_empty()).then(|| Subject {
            id: variable.id,
            name: variable.name.clone(),
            function: function.to_owned(),
            line: variable.line,
            candidates: candidates.to_vec(),
            span: Scalar::span(&scalars),
            scalars,
        })
    }
}

impl Observed {
    fn new(evidence: &Evidence, truth: &Truth, subject: &Subject) -> Observed {
        let tracks = |&variable: &VariableId| {
            let histories = evidence.histories(truth, variable, &subject.scalars);
            histories.into_iter().map(Track::new).collect()
        };
        let only = <[VariableId; 1]>::try_from(&subject.candidates[..]).ok().map(|[only]| only);
        let is_followed = only.is_some_and(|variable| !evidence.twin.variables[variable].lost);
        Observed {
            tracks: subject.candidates.iter().map(tracks).collect(),
            homes: only.map(|variable| evidence.homes(truth, variable)).unwrap_or_default(),
            previous: Shown::default(),
            right: None,
            // Whether the IR has any other variable can't be told.
            in_ir: (false, if is_followed { 0 } else { Tick::MAX }),
        }
    }

    /// Takes the DWARF's word for where the variable's homes are. If that is wrong, so is either
    /// the variable or a pointer to it, as a debugger shows them.
    fn place_homes(&self, shown: &Shown, objects: &mut FxHashMap<u32, StackObject>) {
        for &(within, object, offset) in &self.homes {
            if let Some(&(_, address)) = shown.addresses.iter().find(|(start, _)| *start == within)
            {
                let placed = StackObject { start: address.wrapping_sub(offset), passed: false };
                let known = objects.entry(object).or_insert(placed);
                *known = if known.passed { *known } else { placed };
            }
        }
    }

    /// Whether the IR has all of the variable at a tick, and some of it is initialised.
    fn in_ir(&mut self, tick: Tick) -> bool {
        if tick >= self.in_ir.1 {
            let held = || self.tracks[0].iter().map(|track| track.held_at(tick));
            let has = held().all(|(held, _)| held != Held::Nothing)
                && held().any(|(held, _)| held != Held::Undefined);
            self.in_ir = (has, held().map(|(_, until)| until).min().unwrap_or(Tick::MAX));
        }
        self.in_ir.0
    }
}

/// What a debugger shows for one variable at one stop.
struct Reading<'a> {
    subject: &'a Subject,
    location: &'a Expression,
    shown: &'a Shown,
    result: &'a Result<(), Failure>,
    frame: usize,
    pc: u64,
    window: Window,
}

/// The verdict on a variable's scalars together.
struct Outcome {
    worst: Verdict,
    /// The scalar that has that verdict.
    culprit: usize,
    /// The first tick at which some scalar's value no longer fits.
    until: Tick,
}

impl Reading<'_> {
    fn lacks(&self, scalar: &Scalar) -> bool {
        self.result.is_ok() && scalar.is_part_of(self.shown) && !self.shown.has(scalar.bits())
    }

    /// What can't be read is judged too, since a debugger shows an error for it.
    fn shows(&self, scalar: &Scalar) -> bool {
        self.result.is_err() || scalar.is_part_of(self.shown) && self.shown.has(scalar.bits())
    }

    fn judge_all(
        &self,
        tracks: &mut [Track],
        floor: &mut Tick,
        addresses: &Addresses<'_>,
    ) -> Outcome {
        let mut outcome = Outcome { worst: Verdict::Undefined, culprit: 0, until: Tick::MAX };
        let scalars = self.subject.scalars.iter().zip(tracks).enumerate();
        for (index, (scalar, track)) in scalars.filter(|(_, (scalar, _))| self.shows(scalar)) {
            let verdict = self.judge(scalar, track, floor, addresses);
            if verdict > outcome.worst {
                (outcome.worst, outcome.culprit) = (verdict, index);
            }
            outcome.until = outcome.until.min(track.fits_until().max(floor.saturating_add(1)));
        }
        outcome
    }

    fn value(&self, scalar: &Scalar) -> Option<u128> {
        self.result.is_ok().then(|| bits::extract(&self.shown.bytes, scalar.offset, scalar.width))
    }

    fn judge(
        &self,
        scalar: &Scalar,
        track: &mut Track,
        floor: &mut Tick,
        addresses: &Addresses<'_>,
    ) -> Verdict {
        let value = self.value(scalar);
        let verdict = track.judge(scalar, value, self.window, floor, addresses);
        let in_memory =
            value.filter(|_| verdict == Verdict::Wrong && !self.shown.addresses.is_empty());
        let excused = in_memory.is_some_and(|value| match self.window.moment {
            Moment::Milestone => false,
            Moment::Between => track.may_be_torn(scalar, value, self.window, addresses),
            Moment::InCall { resume } => resume.is_none_or(|tick| track.changes_at(tick)),
        });
        if excused { Verdict::NotComparable } else { verdict }
    }

    fn describe(
        &self,
        index: usize,
        track: &Track,
        addresses: &Addresses<'_>,
        info: &DebugInfo,
    ) -> Finding {
        const MAX_CANDIDATES: usize = 6;
        let Subject { name, function, line, scalars, .. } = self.subject;
        let scalar = &scalars[index];
        let shown = match (self.result, self.value(scalar)) {
            (Err(Failure::Unreadable(why)), _) => format!("an error: {why}"),
            (_, Some(value)) if self.shown.has(scalar.bits()) => scalar.format(value),
            _ => "nothing, which lldb shows as 0".to_owned(),
        };
        let format = |held| match (held, addresses.translate(held)) {
            (_, Some((value, _))) => scalar.format(value),
            (Held::Nothing, _) => "nothing".to_owned(),
            (Held::Undefined, _) => "undefined".to_owned(),
            _ => "unknown".to_owned(),
        };
        let mut held: Vec<String> =
            track.candidates(self.window).take(MAX_CANDIDATES + 1).map(format).collect();
        if let Some(more) = held.get_mut(MAX_CANDIDATES) {
            "…".clone_into(more);
        }
        let when = match self.window.moment {
            Moment::Milestone => "at a call or return".to_owned(),
            Moment::Between => "between calls".to_owned(),
            Moment::InCall { .. } => format!("in frame {}", self.frame),
        };
        Finding {
            what: format!("`{name}{}` (line {line}) of {function}", scalar.path),
            position: format!("{}, {when}", position(info, self.pc)),
            details: vec![
                ("location", self.location.to_string()),
                ("shown", shown),
                ("truth", held.join(", then ")),
            ],
        }
    }
}

fn position(info: &DebugInfo, pc: u64) -> String {
    match info.lines.at(pc) {
        Some(row) => format!("pc {pc:#x}, {}:{}", row.path(), row.line),
        None => format!("pc {pc:#x}"),
    }
}
