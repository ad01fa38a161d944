//! What each lane has at each instruction, and what there is to say of it.
//!
//! ```text
//! ●   0003   local.get 0    n  in local 0                        a new location, from here on
//! ┃   0005   i32.const 1                                         located
//! ✕   0007   local.set 0    n  overwritten by this instruction   located here, and not after
//! ┊   0009   end                                                 missing
//! ○   000a   drop           n  dropped by the optimiser          missing for a new reason
//! ```

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use varloc_mir::pass::Gap;

use super::lanes::{Lane, Lanes, State};
use super::listing::{self, Instruction};
use super::{notation, reasons};
use crate::terminal::{BAD, DIM, PLAIN, Span, paint, with_commas};

const LANE_COLOURS: [AnsiColor; 5] = [
    AnsiColor::Cyan,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Yellow,
    AnsiColor::BrightBlue,
];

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
pub(super) struct Row<'a> {
    marks: Vec<Mark>,
    pub notes: Vec<Note<'a>>,
}

pub(super) struct Note<'a> {
    pub column: usize,
    pub label: &'a str,
    pub words: Vec<Span>,
}

/// A row for each instruction. Notes give addresses as offsets from `section_address`.
pub(super) fn of<'a>(
    lanes: &'a Lanes<'a>,
    instructions: &[Instruction],
    section_address: u64,
) -> Vec<Row<'a>> {
    // What the page last said of each column: its lane, and that lane's state.
    let mut said: Vec<Option<(usize, State<'a>)>> = vec![None; lanes.columns.len()];
    let row = |Instruction { addresses, .. }: &Instruction| {
        let mut row = Row { marks: vec![Mark::OutOfScope; said.len()], notes: Vec::new() };
        for (column, said) in said.iter_mut().enumerate() {
            let Some((index, lane)) = lanes.at(column, addresses.start) else { continue };
            let before = said.filter(|&(earlier, _)| earlier == index).map(|(_, state)| state);
            let (mark, words, after) = change(lane, addresses, before, section_address);
            *said = Some((index, after));
            row.marks[column] = mark;
            if !words.is_empty() {
                row.notes.push(Note { column, label: &lane.label, words: with_commas(words) });
            }
        }
        row
    };
    instructions.iter().map(row).collect()
}

/// A lane's mark at an instruction, what there is to say, and the state that the reader then knows.
fn change<'a>(
    lane: &Lane<'a>,
    &Range { start, end }: &Range<u64>,
    before: Option<State<'a>>,
    section_address: u64,
) -> (Mark, Vec<Span>, State<'a>) {
    let state = lane.state(start);
    let (mark, mut words) = match (before, state) {
        (Some(State::Located(old)), State::Located(new)) if old.expression == new.expression => {
            (Mark::Stays, vec![])
        }
        (Some(State::Missing(old)), State::Missing(new))
            if (old.cause, old.at) == (new.cause, new.at) =>
        {
            (Mark::Missing, vec![])
        }
        (_, State::Located(location)) => {
            (Mark::Arrives, vec![(PLAIN, notation::location(location.expression))])
        }
        (_, State::Missing(gap)) => (Mark::Lost, vec![reason(lane, gap, section_address)]),
    };
    if let (State::Located(_), next @ State::Missing(gap)) = (state, lane.state(end))
        && lane.is_in_scope(end)
        && gap.at.map(|at| lane.address(at)) == Some(start)
        && let Some(reason) = reasons::at_culprit(gap.cause)
    {
        words.push((BAD, reason.into()));
        return (Mark::Ends, words, next);
    }
    (mark, words, state)
}

fn reason(lane: &Lane<'_>, gap: Gap, section_address: u64) -> Span {
    let at = gap.at.map(|at| listing::offset(lane.address(at) - section_address));
    let usual = || reasons::in_full(gap, &at.unwrap_or_default());
    (reasons::style(gap.cause), reasons::blaming(gap.cause, &lane.passes).unwrap_or_else(usual))
}

impl Row<'_> {
    pub fn drawn(&self) -> String {
        draw(self.marks.iter().copied())
    }

    /// The lanes on a line between this row and the `next`. With none, they are blank.
    pub fn drawn_towards(&self, next: Option<&Self>) -> String {
        let between =
            |(column, &mark): (usize, _)| match (mark, next.map(|next| next.marks[column])) {
                (Mark::OutOfScope, _) | (_, None | Some(Mark::OutOfScope)) => Mark::OutOfScope,
                (Mark::Arrives | Mark::Stays, _) => Mark::Stays,
                _ => Mark::Missing,
            };
        draw(self.marks.iter().enumerate().map(between))
    }
}

fn draw(marks: impl Iterator<Item = Mark>) -> String {
    let glyph = |(column, mark)| match mark {
        Mark::OutOfScope => "  ".into(),
        Mark::Arrives => paint(colour(column), "●") + " ",
        Mark::Stays => paint(colour(column), "┃") + " ",
        Mark::Ends => paint(BAD, "✕") + " ",
        Mark::Lost => paint(DIM, "○") + " ",
        Mark::Missing => paint(DIM, "┊") + " ",
    };
    marks.enumerate().map(glyph).collect()
}

pub(super) fn colour(column: usize) -> Style {
    LANE_COLOURS[column % LANE_COLOURS.len()].on_default()
}
