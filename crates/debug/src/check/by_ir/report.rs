//! Counts verdicts, and prints them.

use std::io::{self, Write};

use super::track::{Moment, Verdict};
use crate::check::findings::{Finding, Findings, percent};
use crate::dwarf::{EntryId, Expression};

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
    /// Faults of one variable with one location are one finding.
    findings: Findings<Fault, (EntryId, Option<Expression>)>,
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
        subject: (EntryId, Option<Expression>),
        describe: impl FnOnce() -> Finding,
    ) {
        self.findings.add(fault, subject, describe);
    }

    fn count(&self, fault: Fault) -> u64 {
        self.findings.count(fault)
    }

    pub(super) fn wrong(&self) -> u64 {
        self.count(Fault::Wrong)
    }

    pub(super) fn passes(&self, strict: bool) -> bool {
        Fault::ALL.into_iter().all(|fault| !fault.fails(strict) || self.count(fault) == 0)
    }

    /// Lists the findings that fail the check, or all of them, and then the counts.
    pub(super) fn print(&self, out: &mut impl Write, strict: bool, all: bool) -> io::Result<()> {
        for fault in Fault::ALL.into_iter().filter(|fault| all || fault.fails(strict)) {
            self.findings.list(out, fault, fault.name())?;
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
