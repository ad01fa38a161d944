//! Draws the explanation: a heading that names the lanes, and a row for each instruction.
//!
//! ```text
//! ●   0003   local.get 0    n  in local 0                        a new location, from here on
//! ┃   0005   i32.const 1                                         located
//! ✕   0007   local.set 0    n  overwritten by this instruction   located here, and not after
//! ┊   0009   end                                                 missing
//! ○   000a   drop           n  dropped by the optimiser          missing for a new reason
//! ```

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};
use varloc_binary::SourceFile;
use varloc_mir::pass::{Cause, Gap};

use super::lanes::{Lane, Lanes, State};
use super::listing::{self, Instruction};
use super::sources::Sources;
use super::{notation, reasons};
use crate::terminal::{BAD, BOLD, DIM, counted, label, paint, printable, source};
use crate::variables::{Function, length};

const INSTRUCTION_WIDTH: usize = 32;
const SOURCE_WIDTH: usize = 100;

/// How many instructions a folded page shows on each side of a change.
const CONTEXT: usize = 2;

const LANE_COLOURS: [AnsiColor; 5] = [
    AnsiColor::Cyan,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Yellow,
    AnsiColor::BrightBlue,
];

pub(super) struct Page<'a> {
    pub function: &'a Function<'a>,
    /// The target and the level.
    pub setting: String,
    pub lanes: Lanes<'a>,
    pub instructions: Vec<Instruction>,
    pub sources: Sources,
    /// The lines at which an unoptimised build stops, each with any pass that removed its statements.
    pub lines: BTreeMap<u32, Option<&'static str>>,
    /// What addresses are shown as offsets from.
    pub section_address: u64,
    /// Whether tracking gave up on some or all of the variables.
    pub is_untracked: bool,
    /// Whether to leave out the stretches in which nothing changes.
    pub is_folded: bool,
}

/// What one column has at one instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    OutOfScope,
    Arrives,
    Stays,
    Ends,
    Lost,
    Missing,
}

/// An instruction's marks, and what to say of each variable that changes there.
struct Row {
    marks: Vec<Mark>,
    notes: Vec<String>,
}

/// What the page last said of a column: its lane, and that lane's state.
type Said<'a> = Option<(usize, State<'a>)>;

impl<'a> Page<'a> {
    pub fn text(&self) -> String {
        let mut lines = self.heading();
        if !self.lanes.columns.is_empty() || !self.is_folded {
            lines.extend(self.listing());
        }
        lines.extend(self.lost_stops());
        let missing =
            self.sources.missing().map(|path| format!("{} was not found", printable(path)));
        let notes: Vec<_> = missing.map(|note| paint(DIM, note)).collect();
        lines.extend((!notes.is_empty()).then(String::new).into_iter().chain(notes));
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn lost_stops(&self) -> Vec<String> {
        let Some(file) = self.function.file.as_deref().filter(|_| !self.is_folded) else {
            return Vec::new();
        };
        let stops = self.sources.stops(file);
        let lost = self.lines.iter().filter(|&(&line, _)| !stops.contains(&line.into()));
        let rows = lost.map(|(&line, &pass)| {
            let source = self.source_line((file, line.into()), None, 5);
            format!("{source}  {}", paint(BAD, reasons::for_line(pass)))
        });
        let rows: Vec<_> = rows.collect();
        let heading = [String::new(), "These lines have no stop:".into()];
        heading.into_iter().filter(|_| !rows.is_empty()).chain(rows.iter().cloned()).collect()
    }

    fn heading(&self) -> Vec<String> {
        let Function { name, file, line, ranges, .. } = self.function;
        let facts =
            [source(file.as_deref(), *line), self.setting.clone(), counted(length(ranges), "byte")];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let mut lines =
            vec![format!("{}  {}", paint(BOLD, printable(name)), facts.join(", ")), String::new()];

        if self.is_untracked {
            lines.extend([paint(BAD, reasons::UNTRACKED), String::new()]);
        }
        let (count, width) = (self.lanes.columns.len(), self.lanes.label_width());
        for lane in &self.lanes.valueless {
            lines.push("  ".repeat(count) + &Self::summary(lane, DIM, width));
        }
        for (column, lanes) in self.lanes.columns.iter().enumerate() {
            for (index, lane) in lanes.iter().enumerate() {
                let passing: String = (0..column).map(|left| paint(colour(left), "│ ")).collect();
                let turn = format!(
                    "{}{} ",
                    if index == 0 { '╭' } else { '├' },
                    "──".repeat(count - column - 1)
                );
                let summary = Self::summary(lane, colour(column), width);
                lines.push(passing + &paint(colour(column), turn) + &summary);
            }
        }
        lines.push((0..count).map(|column| paint(colour(column), "╵") + " ").collect());
        lines
    }

    /// A variable's name, its coverage, and the share of its scope that each cause takes.
    fn summary(lane: &Lane<'_>, style: Style, width: usize) -> String {
        let percent = |bytes: f64| 100.0 * bytes / lane.variable.scope_bytes() as f64;
        let losses = lane.losses().into_iter().map(|(cause, bytes)| {
            let share = match percent(bytes as f64) {
                100.0.. => String::new(),
                ..1.0 => "<1% ".into(),
                share => format!("{share:.0}% "),
            };
            let reason = reasons::blaming(cause, &lane.passes);
            paint(style_of(cause), share + reason.as_deref().unwrap_or(reasons::brief(cause)))
        });
        let owner = lane.variable.inlined_from.as_ref();
        let owner = owner.map(|function| format!("inlined from {}", label(function, 40)));
        format!(
            "{} {:3.0}%  {}",
            paint(style, format_args!("{:width$}", lane.label)),
            percent(lane.variable.covered_bytes()),
            owner.into_iter().chain(losses).collect::<Vec<_>>().join(", "),
        )
    }

    fn listing(&self) -> Vec<String> {
        let (mut said, name_width) =
            (vec![None; self.lanes.columns.len()], self.lanes.label_width());
        let rows: Vec<Row> =
            self.instructions.iter().map(|it| self.row(it, &mut said, name_width)).collect();
        let is_shown = |index: usize| {
            let near = &rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)];
            !self.is_folded || near.iter().any(|row| !row.notes.is_empty())
        };
        let end = self.function.extent().end - self.section_address;
        let address_width = listing::offset(end).len().max(5);
        let widths = self.instructions.iter().map(|instruction| instruction.text.chars().count());
        let width = widths.max().unwrap_or(0).min(INSTRUCTION_WIDTH);

        let (mut lines, mut position) = (Vec::new(), None);
        let mut between = self.marks(vec![Mark::OutOfScope; said.len()]);
        for (index, (instruction, row)) in self.instructions.iter().zip(&rows).enumerate() {
            let address = instruction.addresses.start;
            if !is_shown(index) {
                if index == 0 || is_shown(index - 1) {
                    let count = (index..rows.len()).take_while(|&index| !is_shown(index)).count();
                    let fold = format!(
                        "{:>address_width$}   {}",
                        "⋮",
                        counted(count as u64, "instruction")
                    );
                    lines.push(between.clone() + &paint(DIM, fold));
                }
                position = position.map(|(file, _)| (file, 0));
                continue;
            }
            if let Some(next) =
                self.sources.position(address).filter(|&next| position != Some(next))
            {
                let previous = position.replace(next).map(|(file, _)| file);
                lines.push(between.clone() + &self.source_line(next, previous, address_width));
            }
            let next = rows.get(index + 1);
            between = self.marks(
                (0..said.len()).map(|it| row.marks[it].towards(next.map(|next| next.marks[it]))),
            );

            let text = label(&instruction.text, SOURCE_WIDTH);
            let offset = paint(DIM, format_args!("{:>address_width$}", self.offset(address)));
            let mut notes = row.notes.iter();
            let first = if text.chars().count() <= width { notes.next() } else { None };
            let marks = self.marks(row.marks.iter().copied());
            lines.push(format!(
                "{marks}{offset}     {text:width$}  {}",
                first.map_or("", |note| note)
            ));
            let indent = address_width + 5 + width + 2;
            lines.extend(notes.map(|note| format!("{between}{:indent$}{note}", "")));
        }
        lines
    }

    /// A line of source. It names its file if that differs from the `previous` one or was not found.
    fn source_line(
        &self,
        (file, line): (&SourceFile, u64),
        previous: Option<&SourceFile>,
        width: usize,
    ) -> String {
        let text = self.sources.text(file, line);
        let is_elsewhere = previous.or(self.function.file.as_deref()) != Some(file);
        let name =
            (is_elsewhere || text.is_none()).then(|| paint(DIM, source(Some(file), Some(line))));
        let text =
            text.filter(|text| !text.is_empty()).map(|text| paint(BOLD, label(text, SOURCE_WIDTH)));
        let words: Vec<_> = text.into_iter().chain(name).collect();
        format!(
            "{} {} {}",
            paint(BOLD, format_args!("{line:width$}")),
            paint(DIM, "│"),
            words.join("  ")
        )
    }

    fn row(&self, instruction: &Instruction, said: &mut [Said<'a>], name_width: usize) -> Row {
        let mut row = Row { marks: Vec::with_capacity(said.len()), notes: Vec::new() };
        for (column, said) in said.iter_mut().enumerate() {
            let Some((index, lane)) = self.lanes.at(column, instruction.addresses.start) else {
                row.marks.push(Mark::OutOfScope);
                continue;
            };
            let before = said.filter(|&(earlier, _)| earlier == index).map(|(_, state)| state);
            let (mark, words, after) = self.change(lane, instruction, before);
            *said = Some((index, after));
            row.marks.push(mark);
            if !words.is_empty() {
                let name = format!("{:name_width$}", lane.label);
                row.notes.push(format!("{}  {}", paint(colour(column), name), words.join(", ")));
            }
        }
        row
    }

    /// A lane's mark at an instruction, what there is to say, and the state that the reader then knows.
    fn change(
        &self,
        lane: &Lane<'a>,
        instruction: &Instruction,
        before: Option<State<'a>>,
    ) -> (Mark, Vec<String>, State<'a>) {
        let std::ops::Range { start, end } = instruction.addresses;
        let state = lane.state(start);
        let (mark, mut words) = match (before, state) {
            (Some(State::Located(old)), State::Located(new))
                if old.expression == new.expression =>
            {
                (Mark::Stays, vec![])
            }
            (Some(State::Missing(old)), State::Missing(new))
                if (old.cause, old.at) == (new.cause, new.at) =>
            {
                (Mark::Missing, vec![])
            }
            (_, State::Located(location)) => {
                (Mark::Arrives, vec![notation::location(location.expression)])
            }
            (_, State::Missing(gap)) => (Mark::Lost, vec![self.reason(lane, gap)]),
        };
        if let (State::Located(_), next @ State::Missing(gap)) = (state, lane.state(end))
            && lane.is_in_scope(end)
            && gap.at.map(|at| lane.address(at)) == Some(start)
            && let Some(reason) = reasons::at_culprit(gap.cause)
        {
            words.push(paint(BAD, reason));
            return (Mark::Ends, words, next);
        }
        (mark, words, state)
    }

    fn reason(&self, lane: &Lane<'_>, gap: Gap) -> String {
        let at = gap.at.map(|at| self.offset(lane.address(at)));
        let usual = || reasons::in_full(gap, &at.unwrap_or_default());
        paint(style_of(gap.cause), reasons::blaming(gap.cause, &lane.passes).unwrap_or_else(usual))
    }

    fn offset(&self, address: u64) -> String {
        listing::offset(address - self.section_address)
    }

    fn marks(&self, marks: impl IntoIterator<Item = Mark>) -> String {
        let glyph = |(column, mark)| match mark {
            Mark::OutOfScope => "  ".into(),
            Mark::Arrives => paint(colour(column), "●") + " ",
            Mark::Stays => paint(colour(column), "┃") + " ",
            Mark::Ends => paint(BAD, "✕") + " ",
            Mark::Lost => paint(DIM, "○") + " ",
            Mark::Missing => paint(DIM, "┊") + " ",
        };
        marks.into_iter().enumerate().map(glyph).collect()
    }
}

impl Mark {
    /// What to draw between an instruction with this mark and the `next`.
    fn towards(self, next: Option<Mark>) -> Mark {
        match (self, next) {
            (Mark::OutOfScope, _) | (_, None | Some(Mark::OutOfScope)) => Mark::OutOfScope,
            (Mark::Arrives | Mark::Stays, _) => Mark::Stays,
            _ => Mark::Missing,
        }
    }
}

fn colour(column: usize) -> Style {
    LANE_COLOURS[column % LANE_COLOURS.len()].on_default()
}

/// What the back end lost stands out from what it never had.
fn style_of(cause: Cause) -> Style {
    if cause.is_in_ir() { DIM } else { BAD }
}
