//! The report for a terminal.

use super::{Figures, Report};
use crate::terminal::{BAD, BOLD, DIM, GOOD, counted, grouped, label, paint, printable};

const NAME_WIDTH: usize = 48;
const BAR_WIDTH: usize = 10;

/// A line of a table: its figures, a name, and where that is.
type Row = (Figures, String, String);

impl Report {
    /// The totals, and the `top` worst functions and variables, in colour.
    pub fn text(&self, top: usize) -> String {
        let functions = self.worst_functions().into_iter().take(top).map(|function| {
            (function.figures, label(&function.names().readable(), NAME_WIDTH), function.source())
        });
        let variables = self.worst_variables().into_iter().take(top).map(|(function, variable)| {
            let mut owner = label(&function.names().readable(), NAME_WIDTH);
            if let Some(inlined) = &variable.inlined_from {
                owner = format!("{owner} > {}", label(inlined, NAME_WIDTH));
            }
            let line = variable.line.map(|line| format!(", line {line}")).unwrap_or_default();
            (variable.figures, label(&variable.name, NAME_WIDTH), owner + &line)
        });
        self.totals()
            + &self.table(["Function", "Source"], functions.collect(), self.functions.len() as u64)
            + &self.table(["Variable", "In"], variables.collect(), self.variable_count())
    }

    fn totals(&self) -> String {
        let mut text = format!("{}\n", self.total());
        if let Some((baseline, change)) = self.baseline.as_ref().zip(self.figures.change()) {
            let new = self.functions.iter().filter(|it| it.figures.baseline.is_none()).count();
            let gone = baseline.functions.len() - (self.functions.len() - new);
            text += &format!("{}\n{} points", baseline.total(), painted_change(change, 0));
            if new + gone > 0 {
                let new = counted(new as u64, "function");
                text += &format!(", with {new} new and {} gone", grouped(gone as u64));
            }
            text += "\n";
        }
        text
    }

    fn total(&self) -> String {
        let coverage = paint(BOLD, format_args!("{:.1}%", self.figures.own.percent()));
        let llvm =
            self.llvm_coverage.map(|it| format!(" ({it:.1}% by llvm-dwarfdump --statistics)"));
        format!(
            "{}: {coverage} covered{}, over {} in {}",
            printable(&self.name),
            llvm.unwrap_or_default(),
            counted(self.variable_count(), "variable"),
            counted(self.functions.len() as u64, "function"),
        )
    }

    fn table(&self, [what, place]: [&str; 2], rows: Vec<Row>, count: u64) -> String {
        let widths = rows.iter().map(|(_, name, _)| name.chars().count());
        let Some(width) = widths.max().map(|width| width.max(what.len())) else {
            return String::new();
        };
        let compared = if self.baseline.is_some() { "  Baseline  Change" } else { "" };
        let heading =
            format!("{:BAR_WIDTH$} Covered{compared}  Bytes missing  {what:width$}  {place}", "");
        let mut text = format!("\n{}\n", paint(BOLD, heading));
        for (figures, name, place) in &rows {
            let percent = figures.own.percent();
            let compared = match figures.baseline.zip(figures.change()) {
                Some((old, change)) => {
                    format!("{:9.1}%{}", old.percent(), painted_change(change, 8))
                }
                None if self.baseline.is_some() => format!("{:>10}{:8}", "new", ""),
                None => String::new(),
            };
            let missing = grouped(figures.own.missing_bytes());
            let (bar, place) = (bar(percent), paint(DIM, place));
            text +=
                &format!("{bar} {percent:6.1}%{compared}{missing:>15}  {name:width$}  {place}\n");
        }
        if let more @ 1.. = count - rows.len() as u64 {
            text += &format!("{}\n", paint(DIM, format_args!("and {} more", grouped(more))));
        }
        text
    }
}

fn bar(percent: f64) -> String {
    let filled = ((percent / 100.0 * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    paint(GOOD, "█".repeat(filled)) + &paint(DIM, "░".repeat(BAR_WIDTH - filled))
}

fn painted_change(change: f64, width: usize) -> String {
    let style = match change {
        ..=-0.05 => BAD,
        0.05.. => GOOD,
        _ => DIM,
    };
    paint(style, format_args!("{change:+width$.1}"))
}
