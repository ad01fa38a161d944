//! Compares the coverage of two builds over the same variables.
//!
//! Zig lists no variables in its functions' debug info, so llc leaves out those that have no
//! location, and the total that `varloc report` gives for its build is over fewer variables.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::{Build, Command};

/// Bytes of scope in varloc's build, and how many of them each build's coverage amounts to.
#[derive(Clone, Copy, Default)]
struct Sums {
    scope: f64,
    ours: f64,
    theirs: f64,
}

/// varloc's coverage and llc's, in the functions that both builds have.
pub(super) struct Comparison {
    /// A variable that llc leaves out counts as uncovered.
    all: Sums,
    /// Only the variables that llc keeps.
    shared: Sums,
}

impl Comparison {
    pub(super) fn new(build: &Build, ours: &Path, theirs: &Path) -> Result<Self> {
        let report = Command::varloc("report")?.arg("--json").arg(ours);
        let report: Value =
            serde_json::from_str(&build.step(&report.arg("--baseline").arg(theirs))?)?;
        let (mut all, mut shared) = (Sums::default(), Sums::default());
        let functions = list(&report["functions"]).filter(|it| !it["baseline"].is_null());
        for variable in functions.flat_map(|function| list(&function["variables"])) {
            let number = |key| variable[key].as_f64().unwrap_or_default();
            let (scope, ours) = (number("scope_bytes"), number("covered_bytes"));
            let baseline = variable["baseline"]["coverage"].as_f64();
            for sums in [Some(&mut all), baseline.and(Some(&mut shared))].into_iter().flatten() {
                sums.scope += scope;
                sums.ours += ours;
                sums.theirs += scope * baseline.unwrap_or_default() / 100.0;
            }
        }
        Ok(Self { all, shared })
    }

    /// Over all variables. On those that llc keeps it may lead, as it shows memory that may be stale.
    pub(super) fn is_ahead(&self) -> bool {
        self.all.ours > self.all.theirs
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl fmt::Display for Sums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, theirs] = [self.ours, self.theirs].map(|covered| 100.0 * covered / self.scope);
        write!(f, "{ours:.1}% against llc's {theirs:.1}%")
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "coverage {}; of the variables that llc keeps, {}", self.all, self.shared)
    }
}
