//! Counts verdicts, and prints them.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::track::{Moment, Verdict};
use crate::dwarf::{EntryId, Expression};

/// How many findings of each kind are printed.
const MAX_LISTED: usize = 50;

/// Something that would mislead a debugger's user, or that we can't rule out doing so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fault {
    Wrong,
    /// A location that names what isn't there.
    Unreadable,
    /// The call frame information doesn't lead to a caller.
    LostCaller,
    OutOfStep,
    Unfounded,
    /// An object with some pieces missing.
    Partial,
    NotComparable,
}

impl Fault {
    const ALL: [Fault; 7] = {
        use Fault::*;
        [Wrong, Unreadable, LostCaller, OutOfStep, Unfounded, Partial, NotComparable]
    };

    fn name(self) -> &'static str {
        match self {
            Fault::Wrong => "wrong",
            Fault::Unreadable => "unreadable",
            Fault::LostCaller => "caller not found",
            Fault::OutOfStep => "out of step",
            Fault::Unfounded => "unfounded",
            Fault::Partial => "partial",
            Fault::NotComparable => "not comparable",
        }
    }

    fn fails(self, strict: bool) -> bool {
        match self {
            Fault::Wrong | Fault::Unreadable | Fault::LostCaller => true,
            Fault::OutOfStep | Fault::Unfounded | Fault::Partial => strict,
            Fault::NotComparable => false,
        }
    }
}

/// The first occurrence of a fault.
pub(super) struct Finding {
    pub(super) what: String,
    pub(super) position: String,
    pub(super) details: Vec<(&'static str, String)>,
}

/// How often the IR had a value, and how often one was shown then.
#[derive(Default)]
struct Share {
    had: u64,
    shown: u64,
}

/// A value is one variable in one frame at one stop.
#[derive(Default)]
pub(super) struct Report {
    pub(super) steps: u64,
    pub(super) functions: u64,
    pub(super) right: u64,
    /// Compared values that are neither constants nor unchanged repeats.
    fresh: u64,
    undefined: u64,
    unavailable: u64,
    everywhere: Share,
    at_milestones: Share,
    /// In order of first occurrence, each with its count.
    findings: Vec<(Fault, Finding, u64)>,
    /// Faults of one variable with one location are one finding.
    index: FxHashMap<(Fault, EntryId, Option<Expression>), usize>,
}

impl Report {
    /// Counts a verdict, and returns the fault that it amounts to.
    pub(super) fn verdict(
        &mut self,
        verdict: Verdict,
        readable: bool,
        fresh: bool,
    ) -> Option<Fault> {
        match verdict {
            Verdict::Undefined => self.undefined += 1,
            Verdict::Right | Verdict::OutOfStep => self.right += 1,
            Verdict::NotComparable | Verdict::Unfounded | Verdict::Wrong => {}
        }
        self.fresh += u64::from(
            fresh && matches!(verdict, Verdict::Right | Verdict::OutOfStep | Verdict::Wrong),
        );
        match verdict {
            Verdict::OutOfStep => Some(Fault::OutOfStep),
            Verdict::Unfounded => Some(Fault::Unfounded),
            Verdict::Wrong => Some(if readable { Fault::Wrong } else { Fault::Unreadable }),
            Verdict::NotComparable => Some(Fault::NotComparable),
            Verdict::Undefined | Verdict::Right => None,
        }
    }

    /// Callers are left out of the shares, which would otherwise weigh them by their callees' work.
    pub(super) fn availability(&mut self, in_ir: bool, shown: bool, moment: Moment) {
        self.unavailable += u64::from(!shown);
        let count = |share: &mut Share| {
            share.had += u64::from(in_ir);
            share.shown += u64::from(in_ir && shown);
        };
        if !matches!(moment, Moment::InCall { .. }) {
            count(&mut self.everywhere);
        }
        if moment == Moment::Milestone {
            count(&mut self.at_milestones);
        }
    }

    pub(super) fn fault(
        &mut self,
        fault: Fault,
        (id, location): (EntryId, Option<Expression>),
        describe: impl FnOnce() -> Finding,
    ) {
        let index = *self.index.entry((fault, id, location)).or_insert_with(|| {
            self.findings.push((fault, describe(), 0));
            self.findings.len() - 1
        });
        self.findings[index].2 += 1;
    }

    fn findings(&self, fault: Fault) -> impl Iterator<Item = (&Finding, u64)> {
        self.findings
            .iter()
            .filter(move |(kind, ..)| *kind == fault)
            .map(|(_, finding, count)| (finding, *count))
    }

    fn count(&self, fault: Fault) -> u64 {
        self.findings(fault).map(|(_, count)| count).sum()
    }

    pub(super) fn passes(&self, strict: bool) -> bool {
        !self.findings.iter().any(|(fault, ..)| fault.fails(strict))
    }

    /// Lists the findings that fail the check, or all of them, and then the counts.
    pub(super) fn print(&self, out: &mut impl Write, strict: bool, all: bool) -> io::Result<()> {
        for fault in Fault::ALL.into_iter().filter(|fault| all || fault.fails(strict)) {
            for (Finding { what, position, details }, count) in
                self.findings(fault).take(MAX_LISTED)
            {
                writeln!(out, "{}: {what}", fault.name())?;
                writeln!(out, "    {:<10}{position}; {count} in all", "first at")?;
                for (name, detail) in details {
                    writeln!(out, "    {name:<10}{detail}")?;
                }
            }
            if let unlisted @ 1.. = self.findings(fault).skip(MAX_LISTED).count() {
                writeln!(out, "and {unlisted} more that are {}", fault.name())?;
            }
        }

        let unjudged = self.count(Fault::NotComparable) + self.count(Fault::Unfounded);
        let shown = self.right + unjudged + self.count(Fault::Wrong);
        let mut row =
            |name: &str, count: u64, note: String| writeln!(out, "{name:<18}{count:>12}{note}");
        row("steps", self.steps, format!("  in {} functions", self.functions))?;
        row("right", self.right, String::new())?;
        row("unavailable", self.unavailable, String::new())?;
        row("undefined", self.undefined, String::new())?;

        for fault in Fault::ALL {
            let note = match fault {
                Fault::NotComparable => {
                    percent(unjudged, shown, "of those shown, with the unfounded")
                }
                _ if fault.fails(strict) => String::new(),
                _ => "  a doubt, which fails only --strict".to_owned(),
            };
            row(fault.name(), self.count(fault), note)?;
        }
        row("fresh", self.fresh, "  compared, without constants and repeats".to_owned())?;
        for (name, Share { had, shown }) in
            [("the IR had", &self.everywhere), ("... at calls", &self.at_milestones)]
        {
            row(name, *had, percent(*shown, *had, "shown"))?;
        }
        Ok(())
    }
}

fn percent(part: u64, whole: u64, what: &str) -> String {
    if whole == 0 {
        String::new()
    } else {
        format!("  {:.1}% {what}", 100.0 * part as f64 / whole as f64)
    }
}

/// One line on standard error that says what is going on, if that is a terminal.
pub(super) struct Progress {
    last_shown: Option<Instant>,
}

impl Progress {
    pub(super) fn new() -> Progress {
        Progress { last_shown: io::stderr().is_terminal().then(Instant::now) }
    }

    pub(super) fn show(&mut self, text: &str) {
        if let Some(last_shown) = &mut self.last_shown {
            *last_shown = Instant::now();
            eprint!("\r\x1b[K{text}");
        }
    }

    pub(super) fn step(&mut self, report: &Report, budget: u64) {
        if self.last_shown.is_some_and(|last| last.elapsed() > Duration::from_millis(200)) {
            let (steps, right, wrong) = (report.steps, report.right, report.count(Fault::Wrong));
            self.show(&format!(
                "step {steps} of at most about {budget}: {right} right, {wrong} wrong"
            ));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
