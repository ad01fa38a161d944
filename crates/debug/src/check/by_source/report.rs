//! Counts verdicts, and prints them.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::compare::{Counts, Index, Outcome};
use super::sight::{Reading, Stop};
use super::stops::Line;
use super::values::Mistake;
use crate::check::findings::{Finding, Findings, percent};
use crate::check::options::Options;
use crate::dwarf::Failure;
use crate::source::{Source, Timing};

/// Whether a stop was compared with every moment that it might be at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Settled,
    Undecided,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fault {
    Wrong,
    Unreadable,
    FalseStop,
    FalseFrame,
    MidLine,
    Undecided,
    NeverStops,
    NotShown,
}

impl Fault {
    const ALL: [Fault; 8] = {
        use Fault::*;
        [Wrong, Unreadable, FalseStop, FalseFrame, MidLine, Undecided, NeverStops, NotShown]
    };

    fn name(self) -> &'static str {
        match self {
            Fault::Wrong => "wrong",
            Fault::Unreadable => "unreadable",
            Fault::FalseStop => "false stop",
            Fault::FalseFrame => "false frame",
            Fault::MidLine => "mid-line",
            Fault::Undecided => "undecided",
            Fault::NeverStops => "never stops",
            Fault::NotShown => "not shown",
        }
    }

    fn fails(self, options: &Options) -> bool {
        match self {
            Fault::Wrong | Fault::Unreadable | Fault::FalseStop | Fault::FalseFrame => true,
            Fault::MidLine | Fault::Undecided => options.strict,
            Fault::NeverStops | Fault::NotShown => false,
        }
    }
}

pub(super) struct Report<'source> {
    source: &'source Source,
    pub(super) stops: u64,
    counts: Counts,
    /// The user's lines that stop at `-O0`, and those of them that have stopped.
    lines: FxHashSet<Line>,
    stopped: FxHashSet<Line>,
    /// How many values `-O0` shows at the sampled stops on those lines.
    initialised: u64,
    /// Each variable that was wrong, with each line at which it was.
    wrong_at: FxHashSet<(String, Line)>,
    /// Faults with one description are one finding.
    findings: Findings<Fault, String>,
}

impl<'source> Report<'source> {
    pub(super) fn new(source: &'source Source, lines: FxHashSet<Line>) -> Self {
        let (stops, counts, stopped, initialised, wrong_at, findings) = Default::default();
        Report { source, stops, counts, lines, stopped, initialised, wrong_at, findings }
    }

    fn add(
        &mut self,
        fault: Fault,
        what: String,
        position: &str,
        details: Vec<(&'static str, String)>,
    ) {
        let describe = || Finding { what: what.clone(), position: position.to_owned(), details };
        self.findings.add(fault, what.clone(), describe);
    }

    pub(super) fn astray(&mut self, pc: u64, (file, line): Line) {
        let what = format!("{file}:{line} is in none of the functions that are shown");
        self.add(Fault::FalseFrame, what, &format!("pc {pc:#x}"), Vec::new());
    }

    /// Counts a stop, which has no outcome if it has no moment.
    pub(super) fn stop(&mut self, stop: &Stop, outcome: Option<&Outcome>, certainty: Certainty) {
        self.stops += 1;
        let place = &self.source.places[stop.place];
        let line = (place.file.clone(), place.line);
        let call = place.callee.as_ref().map(|it| format!(", calling {it}")).unwrap_or_default();
        let here = format!("{}:{}{call}", place.file, place.line);
        let position = format!("pc {:#x}, {here}, stop {} there", stop.sight.pc, stop.ordinal + 1);
        let here = format!("{here} in {}", self.source.routines[place.routine].name);
        let is_counted = place.callee.is_none() && self.lines.contains(&line);
        if is_counted {
            self.stopped.insert(line.clone());
        }
        let outcome = match (outcome, certainty) {
            (_, Certainty::Undecided) => {
                let best = vec![("at best", self.objection(stop, outcome))];
                return self.add(Fault::Undecided, here, &position, best);
            }
            (None, _) => return self.add(Fault::FalseStop, here, &position, Vec::new()),
            (Some(outcome), _) => outcome,
        };

        self.counts.add(outcome.counts);
        if is_counted {
            self.initialised += outcome.initialised;
            let routine = &self.source.routines[place.routine].name;
            for name in &outcome.hidden {
                self.add(Fault::NotShown, format!("`{name}` of {routine}"), &position, Vec::new());
            }
        }
        if outcome.timing == Timing::Middle {
            self.add(Fault::MidLine, here, &position, Vec::new());
        }
        if let Some((number, true_line)) = outcome.false_frame {
            let frame = &stop.frames()[number];
            let what =
                format!("line {} of {}", frame.line, self.source.routines[frame.routine].name);
            let truth = true_line.map_or("it is no caller".into(), |line| format!("line {line}"));
            self.add(Fault::FalseFrame, what, &position, vec![("truth", truth)]);
        }
        for (index, mistake) in &outcome.wrong {
            let Ok(reading) = &stop.value(*index).reading else { continue };
            let [path, shown, truth] =
                explain(stop.value(*index).subject.name.clone(), reading, mistake);
            let (what, mut details) = self.describe(stop, *index);
            details.extend([("part", path), ("shown", shown), ("truth", truth)]);
            self.wrong_at.insert((what.clone(), line.clone()));
            self.add(Fault::Wrong, what, &position, details);
        }
        for &index in &outcome.unreadable {
            let Err(Failure::Unreadable(why)) = &stop.value(index).reading else { continue };
            let (what, mut details) = self.describe(stop, index);
            details.push(("shown", format!("an error: {why}")));
            self.add(Fault::Unreadable, what, &position, details);
        }
    }

    /// Why the best moment so far doesn't explain a stop.
    fn objection(&self, stop: &Stop, outcome: Option<&Outcome>) -> String {
        match outcome {
            None => "it is out of order".into(),
            Some(Outcome { false_frame: Some((number, _)), .. }) => {
                format!("frame {number} is false")
            }
            Some(Outcome { wrong, .. }) => match wrong.first() {
                Some((index, _)) => format!("{} is wrong", self.describe(stop, *index).0),
                None => "it is in mid-line".into(),
            },
        }
    }

    /// A variable's name and owner, and where the debugger found it.
    fn describe(&self, stop: &Stop, index: Index) -> (String, Vec<(&'static str, String)>) {
        let value = stop.value(index);
        let mut what = format!("`{}` (line {})", value.subject.name, value.subject.line);
        let mut details = Vec::new();
        if let Some(number) = index.0 {
            what += &format!(" of {}", self.source.routines[stop.frames()[number].routine].name);
            details.extend((number > 0).then(|| ("frame", number.to_string())));
        }
        details.extend(value.location.as_ref().map(|it| ("location", it.to_string())));
        (what, details)
    }

    pub(super) fn summary(&self) -> String {
        let wrong = self.wrong_at.len();
        format!("stop {}: {} values right, {wrong} wrong", self.stops, self.counts.right)
    }

    pub(super) fn passes(&self, options: &Options) -> bool {
        Fault::ALL.into_iter().all(|it| !it.fails(options) || self.findings.count(it) == 0)
    }

    /// Lists the findings that fail the check, or all of them, and then the counts.
    pub(super) fn print(&mut self, out: &mut impl Write, options: &Options) -> io::Result<()> {
        let mut silent: Vec<Line> = self.lines.difference(&self.stopped).cloned().collect();
        silent.sort_unstable();
        for (file, line) in silent {
            self.add(Fault::NeverStops, format!("{file}:{line}"), "", Vec::new());
        }
        for fault in Fault::ALL.into_iter().filter(|it| options.verbose || it.fails(options)) {
            self.findings.list(out, fault, fault.name())?;
        }

        let mut row =
            |name: &str, count: u64, note: &str| writeln!(out, "{name:<18}{count:>12}{note}");
        let Counts { right, fresh, unavailable, undefined, not_comparable } = self.counts;
        row("stops", self.stops, "")?;
        row("right", right, "")?;
        row("fresh", fresh, "  right, without repeats")?;
        row("unavailable", unavailable, "")?;
        row("undefined", undefined, "")?;
        row("not comparable", not_comparable, "")?;
        row("wrong", self.findings.count(Fault::Wrong), "")?;
        row("distinct wrong", self.wrong_at.len() as u64, "  each variable once for each line")?;
        for fault in [Fault::Unreadable, Fault::FalseStop, Fault::FalseFrame] {
            row(fault.name(), self.findings.count(fault), "")?;
        }
        for doubt in [Fault::MidLine, Fault::Undecided] {
            row(doubt.name(), self.findings.count(doubt), "  a doubt, which fails only --strict")?;
        }
        let (lines, stopped) = (self.lines.len() as u64, self.stopped.len() as u64);
        row("lines at -O0", lines, "  in the user's own code")?;
        row("lines that stop", stopped, &percent(stopped, lines, "of those"))?;
        let shown = self.initialised - self.findings.count(Fault::NotShown);
        row("values at -O0", self.initialised, "  at those stops")?;
        row("values shown", shown, &percent(shown, self.initialised, "of those"))
    }
}

/// The C expression for a wrong scalar of the object `name`, what it shows, and the truth.
fn explain(mut name: String, mut reading: &Reading, mistake: &Mistake) -> [String; 3] {
    let (&last, pointers) = mistake.path.split_last().expect("a mistake is in a scalar");
    for &pointer in pointers {
        name = format!("(*{name}{})", reading.layout.scalars[pointer].path);
        let pointee = reading.pointees.iter().find(|(index, _)| *index == pointer);
        reading = &pointee.expect("the mistake was found in this reading").1;
    }
    let scalar = &reading.layout.scalars[last];
    let truth = mistake.truth.map_or("not null".into(), |truth| scalar.format(truth));
    [name + &scalar.path, scalar.format(mistake.shown), truth]
}

impl Counts {
    fn add(&mut self, other: Counts) {
        self.right += other.right;
        self.fresh += other.fresh;
        self.unavailable += other.unavailable;
        self.undefined += other.undefined;
        self.not_comparable += other.not_comparable;
    }
}
