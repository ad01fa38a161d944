//! Faults, counted by kind and listed once for each subject.

use std::hash::Hash;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

/// How many findings of each kind are printed.
const MAX_LISTED: usize = 50;

/// The first occurrence of a fault.
pub(super) struct Finding {
    pub(super) what: String,
    pub(super) position: String,
    pub(super) details: Vec<(&'static str, String)>,
}

pub(super) struct Findings<Kind, Subject> {
    /// In order of first occurrence, each with its count.
    all: Vec<(Kind, Finding, u64)>,
    index: FxHashMap<(Kind, Subject), usize>,
}

impl<Kind, Subject> Default for Findings<Kind, Subject> {
    fn default() -> Self {
        Findings { all: Vec::new(), index: FxHashMap::default() }
    }
}

impl<Kind: Copy + Eq + Hash, Subject: Eq + Hash> Findings<Kind, Subject> {
    pub(super) fn add(&mut self, kind: Kind, subject: Subject, describe: impl FnOnce() -> Finding) {
        let index = *self.index.entry((kind, subject)).or_insert_with(|| {
            self.all.push((kind, describe(), 0));
            self.all.len() - 1
        });
        self.all[index].2 += 1;
    }

    fn of(&self, wanted: Kind) -> impl Iterator<Item = (&Finding, u64)> {
        let of_kind = self.all.iter().filter(move |(kind, ..)| *kind == wanted);
        of_kind.map(|(_, finding, count)| (finding, *count))
    }

    /// How often a kind of fault has occurred.
    pub(super) fn count(&self, kind: Kind) -> u64 {
        self.of(kind).map(|(_, count)| count).sum()
    }

    /// Prints the findings of a kind that has this name.
    pub(super) fn list(&self, out: &mut impl Write, kind: Kind, name: &str) -> io::Result<()> {
        for (Finding { what, position, details }, count) in self.of(kind).take(MAX_LISTED) {
            writeln!(out, "{name}: {what}")?;
            if !position.is_empty() {
                writeln!(out, "    {:<10}{position}; {count} in all", "first at")?;
            }
            for (name, detail) in details {
                writeln!(out, "    {name:<10}{detail}")?;
            }
        }
        if let unlisted @ 1.. = self.of(kind).skip(MAX_LISTED).count() {
            writeln!(out, "{name}: {unlisted} more")?;
        }
        Ok(())
    }
}

/// A note for a row of counts, which gives a share.
pub(super) fn percent(part: u64, whole: u64, what: &str) -> String {
    if whole == 0 {
        String::new()
    } else {
        format!("  {:.1}% {what}", 100.0 * part as f64 / whole as f64)
    }
}
