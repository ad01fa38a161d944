//! Tests of `varloc report` that need no other program.

mod hostile;
mod module;
mod pages;
mod rules;

use varloc_inspect::report::Report;

fn json(report: &Report) -> serde_json::Value {
    serde_json::from_str(&report.json()).expect("a report is valid JSON")
}

/// The text of a report, as it is when piped.
fn plain_text(report: &Report) -> String {
    anstream::adapter::strip_str(&report.text(10)).to_string()
}
