//! The top of a page: each variable's coverage and what takes the rest, at the head of its lane.
//!
//! ```text
//! ╭── i  40%  37% popped, 23% no value yet
//! │ ╭ j  20%  43% no value yet, 37% popped
//! ╵ ╵
//! ```

use anstyle::Style;

use super::lanes::{Lane, Lanes};
use super::reasons;
use super::rows::colour;
use super::subject::Subject;
use crate::terminal::{DIM, PLAIN, label, paint, with_commas, wrap};

/// The room for a coverage such as ` 100%  `.
const FIGURE_WIDTH: usize = 7;

/// The lines for the `lanes` of some variables of `subject`, on a page of this `width`.
pub(super) fn lines(subject: &Subject<'_>, lanes: &Lanes<'_>, width: usize) -> Vec<String> {
    let (count, label_width) = (lanes.columns.len(), lanes.label_width());
    let summary = |lane, style| summary(subject, lane, style, label_width, width - 2 * count);
    let passing = |columns| (0..columns).map(|it| paint(colour(it), "│") + " ").collect::<String>();

    let laneless = lanes.valueless.iter().chain(&lanes.crowded_out);
    let laneless = laneless.flat_map(|lane| summary(lane, DIM));
    let mut lines: Vec<_> = laneless.map(|line| "  ".repeat(count) + &line).collect();
    for (column, lanes) in lanes.columns.iter().enumerate() {
        let right = count - column - 1;
        for (index, lane) in lanes.iter().enumerate() {
            let turn = format!("{}{}", if index == 0 { '╭' } else { '├' }, "──".repeat(right));
            let mut margin = passing(column) + &paint(colour(column), turn) + " ";
            for line in summary(lane, colour(column)) {
                lines.push(margin + &line);
                margin = passing(column + 1) + &"  ".repeat(right);
            }
        }
    }
    lines.push((0..count).map(|column| paint(colour(column), "╵") + " ").collect());
    lines
}

/// A variable's name, its coverage, and the share of its scope that each cause takes.
fn summary(
    subject: &Subject<'_>,
    lane: &Lane<'_>,
    style: Style,
    label_width: usize,
    width: usize,
) -> Vec<String> {
    let variable = lane.variable;
    let percent = |bytes: f64| 100.0 * bytes / variable.scope_bytes() as f64;
    let losses = lane.losses().into_iter().map(|(cause, bytes)| {
        let share = match percent(bytes as f64) {
            100.0.. => String::new(),
            ..1.0 => "<1% ".into(),
            share => format!("{share:.0}% "),
        };
        let reason = reasons::blaming(cause, &lane.passes);
        (reasons::style(cause), share + reason.as_deref().unwrap_or(reasons::brief(cause)))
    });
    let owner = match (variable.call, variable.line) {
        (Some(call), _) if subject.is_inlined(lane.index) => {
            Some(format!("inlined from {}", label(&subject.host.inlined[call].names().brief(), 40)))
        }
        (_, Some(line)) if lane.label.contains('#') => Some(format!("from line {line}")),
        _ => None,
    };
    let mut spans = vec![
        (style, format!("{:label_width$}", lane.label)),
        (PLAIN, format!(" {:3.0}%  ", percent(variable.covered_bytes()))),
    ];
    spans.extend(with_commas(owner.map(|owner| (PLAIN, owner)).into_iter().chain(losses)));
    wrap(&spans, width, label_width + FIGURE_WIDTH)
}
