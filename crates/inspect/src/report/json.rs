//! The report for programs. `docs/report.md` lists the fields; none may ever go or change meaning.

use serde_json::{Value, json};

use super::{Coverage, Figures, Function, Report, Variable, worst_first};
use crate::terminal::is_active;

impl Report {
    /// The whole report as one JSON object.
    pub fn json(&self) -> String {
        let mut report = with_figures(self.figures, self.summary());
        report["functions"] = self.worst_functions().into_iter().map(function).collect();
        if let Some(baseline) = &self.baseline {
            report["baseline"] = with_coverage(baseline.figures.own, baseline.summary());
        }
        // JSON itself escapes only the controls of ASCII.
        let escape = |c: char| match c > '~' && is_active(c) {
            true => format!("\\u{:04x}", u32::from(c)),
            false => c.into(),
        };
        let text = format!("{report:#}\n");
        if text.bytes().all(|byte| byte <= b'~') {
            text
        } else {
            text.chars().map(escape).collect()
        }
    }

    fn summary(&self) -> Value {
        json!({ "file": self.name, "llvm_coverage": self.llvm_coverage })
    }
}

fn function(function: &Function) -> Value {
    let variables = worst_first(&function.variables, |variable| variable.figures);
    let mut fields = json!({
        "name": function.name,
        "linkage_name": function.linkage_name,
        "file": function.file.as_ref().map(|file| file.short_path()),
        "line": function.line,
        "code_bytes": function.code_bytes,
    });
    fields["variables"] = variables.into_iter().map(variable).collect();
    with_figures(function.figures, fields)
}

fn variable(variable: &Variable) -> Value {
    let fields = json!({
        "name": variable.name,
        "line": variable.line,
        "is_parameter": variable.is_parameter,
        "inlined_from": variable.inlined_from,
    });
    with_figures(variable.figures, fields)
}

fn with_figures(figures: Figures, mut object: Value) -> Value {
    object["baseline"] = figures.baseline.map(|old| with_coverage(old, json!({}))).into();
    with_coverage(figures.own, object)
}

fn with_coverage(coverage: Coverage, mut object: Value) -> Value {
    object["coverage"] = coverage.percent().into();
    object["covered_bytes"] = coverage.covered_bytes.into();
    object["scope_bytes"] = coverage.scope_bytes.into();
    object
}
