//! Puts the explanation together, in lines that fit the page's width.

use std::collections::{BTreeMap, BTreeSet};

use varloc_binary::SourceFile;

use super::lanes::Lanes;
use super::listing::{self, Instruction};
use super::rows::{self, Note, Row};
use super::sources::{self, Position, Sources};
use super::subject::Subject;
use super::{Question, heading, reasons};
use crate::terminal::{
    BAD, BOLD, DIM, PLAIN, counted, grouped, label, paint, printable, source, wrap,
};
use crate::variables::length;

/// The most room for an instruction with a note beside it, and for aligning the names in notes.
const INSTRUCTION_WIDTH: usize = 32;
const NAME_WIDTH: usize = 10;
/// The space between an address and its instruction.
const INDENT: usize = 5;

/// A function of more instructions than this is folded.
const LONG: usize = 200;
/// How many instructions a folded page shows on each side of a change.
const CONTEXT: usize = 2;
/// How many of the lines with no stop a folded page lists.
const LOST_STOPS: usize = 20;

pub(super) struct Page<'a> {
    pub question: &'a Question<'a>,
    pub subject: Subject<'a>,
    /// The target and the level.
    pub setting: String,
    pub lanes: Lanes<'a>,
    /// All those of the subject's host.
    pub instructions: Vec<Instruction>,
    pub line_table: Vec<varloc_binary::Row>,
    /// The lines at which an unoptimised build stops, each with any pass that removed its statements.
    pub lines: BTreeMap<u32, Option<&'static str>>,
    /// What addresses are shown as offsets from.
    pub section_address: u64,
    /// Whether inlined code goes under its own lines. Otherwise it goes under that of the call.
    pub shows_inlined: bool,
    /// Whether tracking gave up on some or all of the variables.
    pub is_untracked: bool,
}

impl Page<'_> {
    pub fn text(&self) -> String {
        let rows = rows::of(&self.lanes, &self.instructions, self.section_address);
        let is_folded = self.is_folded();
        let is_shown = |(index, instruction): (usize, &Instruction)| {
            let near = &rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)];
            let is_own = self.subject.has_code_at(instruction.addresses.start);
            self.question.is_unfolded
                || is_own && (!is_folded || near.iter().any(|row| !row.notes.is_empty()))
        };
        let shown: Vec<_> = self.instructions.iter().enumerate().map(is_shown).collect();
        let visible = self.instructions.iter().zip(&shown).filter(|&(_, &is_shown)| is_shown);
        let files = visible.filter_map(|(it, _)| self.position(it)).map(|position| position.file);
        let sources = Sources::new(files.chain(self.subject.place().0), self.question.read_source);

        let mut lines = self.title();
        lines.extend(heading::lines(&self.subject, &self.lanes, self.question.width));
        if shown.contains(&true) {
            lines.extend(self.listing(&rows, &shown, &sources));
        }
        lines.extend(self.lost_stops(&sources));
        lines.extend(self.footnotes(&sources));
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// Whether to leave out the stretches in which nothing changes.
    fn is_folded(&self) -> bool {
        let own =
            self.instructions.iter().filter(|it| self.subject.has_code_at(it.addresses.start));
        !self.question.is_unfolded && (!self.question.variables.is_empty() || own.count() > LONG)
    }

    fn position(&self, instruction: &Instruction) -> Option<Position<'_>> {
        let address = instruction.addresses.start;
        match self.subject.call_at(address).filter(|_| !self.shows_inlined) {
            Some(call) => Position::of_call(call),
            None => Position::of_code(&self.line_table, address),
        }
    }

    fn title(&self) -> Vec<String> {
        let (subject, width) = (&self.subject, self.question.width);
        let (file, line) = subject.place();
        let host = label(&subject.host.names().readable(), width);
        let host = match subject.copies.len() {
            0 => String::new(),
            1 => format!("inlined in {host}"),
            count => format!("inlined {count} times in {host}"),
        };
        let size = counted(length(&subject.ranges), "byte");
        let facts = [source(file, line), self.setting.clone(), size, host];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let name = label(&subject.names().readable(), width);
        let mut lines = wrap(&[(BOLD, name + "  "), (PLAIN, facts.join(", "))], width, 0);
        lines.push(String::new());
        if self.is_untracked {
            lines.extend(wrap(&[(BAD, reasons::UNTRACKED.into())], width, 0));
            lines.push(String::new());
        }
        lines
    }

    fn listing(&self, rows: &[Row<'_>], shown: &[bool], sources: &Sources) -> Vec<String> {
        let offset = |address| listing::offset(address - self.section_address);
        let address_width = offset(self.subject.host.extent().end).len().max(5);
        let beside_lanes = self.question.width - 2 * self.lanes.columns.len();
        let room = beside_lanes - address_width - INDENT;
        let widths = self.instructions.iter().map(|instruction| instruction.text.chars().count());
        let width = widths.max().unwrap_or(0).min(INSTRUCTION_WIDTH).min(room * 2 / 5);
        let name_width = self.lanes.label_width().min(NAME_WIDTH);
        let note = |Note { column, label, words }: &Note<'_>| {
            let name = (rows::colour(*column), format!("{label:name_width$}  "));
            wrap(&[&[name], &words[..]].concat(), room - width - 2, name_width + 2)
        };

        let mut lines = Vec::new();
        let (mut file, mut position) = (self.subject.place().0, None);
        for (index, (instruction, row)) in self.instructions.iter().zip(rows).enumerate() {
            let above = || match index.checked_sub(1) {
                Some(previous) => rows[previous].drawn_towards(Some(row)),
                None => row.drawn_towards(None),
            };
            if !shown[index] {
                if index == 0 || shown[index - 1] {
                    let count = shown[index..].iter().take_while(|&&is_shown| !is_shown).count();
                    let count = counted(count as u64, "instruction");
                    lines.push(above() + &paint(DIM, format!("{:>address_width$}   {count}", "⋮")));
                }
                position = None;
                continue;
            }
            if let Some(next) = self.position(instruction).filter(|&next| position != Some(next)) {
                lines
                    .push(above() + &source_line(sources, next, file, address_width, beside_lanes));
                (file, position) = (Some(next.file), Some(next));
            }

            let text = label(&instruction.text, room);
            let address = format!("{:>address_width$}", offset(instruction.addresses.start));
            let mut notes = row.notes.iter().flat_map(note);
            let first = if text.chars().count() <= width { notes.next() } else { None };
            let (marks, address) = (row.drawn(), paint(DIM, address));
            let first = first.unwrap_or_default();
            lines.push(format!("{marks}{address}{:INDENT$}{text:width$}  {first}", ""));
            let below = row.drawn_towards(rows.get(index + 1));
            let indent = address_width + INDENT + width + 2;
            lines.extend(notes.map(|note| format!("{below}{:indent$}{note}", "")));
        }
        lines
    }

    fn lost_stops(&self, sources: &Sources) -> Vec<String> {
        let is_of_all = self.question.variables.is_empty() && self.subject.copies.is_empty();
        let Some(file) = self.subject.place().0.filter(|_| is_of_all) else { return Vec::new() };
        let stops = sources::stops(&self.line_table, file);
        let lost = self.lines.iter().filter(|&(&line, _)| !stops.contains(&line.into()));
        let (count, most) =
            (lost.clone().count(), if self.is_folded() { LOST_STOPS } else { usize::MAX });
        if count == 0 {
            return Vec::new();
        }
        let rows = lost.take(most).map(|(&line, &pass)| {
            let (position, reason) =
                (Position { file, line: line.into(), call: None }, reasons::for_line(pass));
            let room = self.question.width.saturating_sub(reason.len() + 2);
            format!(
                "{}  {}",
                source_line(sources, position, Some(file), 5, room),
                paint(BAD, reason)
            )
        });
        let more = (count > most).then(|| format!("and {} more", grouped((count - most) as u64)));
        let heading = [String::new(), "These lines have no stop:".into()];
        heading.into_iter().chain(rows).chain(more.map(|more| paint(DIM, more))).collect()
    }

    /// What the page leaves out, and how to see it.
    fn footnotes(&self, sources: &Sources) -> Vec<String> {
        let Lanes { crowded_out, left_out, .. } = &self.lanes;
        let is_of_all = self.question.variables.is_empty();
        let variables = 0..self.subject.host.variables.len();
        let inlined = variables.filter(|&it| self.subject.is_inlined(it)).count();
        let mut notes = Vec::new();
        let hosts: BTreeSet<_> = self.subject.other_hosts.iter().map(|it| it.brief()).collect();
        if !hosts.is_empty() {
            let hosts = label(&Vec::from_iter(hosts).join(", "), 3 * self.question.width);
            notes.push(format!("--in shows its copies in another function: {hosts}."));
        }
        if let count @ 1.. = crowded_out.len() + left_out {
            notes.push(format!(
                "There is no room for the lanes of {} with less missing: see --variable and --width.",
                counted(count as u64, "variable")
            ));
        }
        if is_of_all && !self.shows_inlined && inlined > 0 {
            let count = counted(inlined as u64, "variable");
            notes.push(format!("--inlined adds {count} of inlined functions."));
        }
        if is_of_all && self.is_folded() {
            notes.push("--unfold shows every instruction.".into());
        }
        notes.extend(sources.missing().map(|path| format!("{} was not found", printable(path))));
        let blank = (!notes.is_empty()).then(String::new);
        let lines = notes.into_iter().flat_map(|it| wrap(&[(DIM, it)], self.question.width, 0));
        blank.into_iter().chain(lines).collect()
    }
}

/// A line of source, in at most `width` characters. It names its file if that differs from the
/// `previous` one or was not found, and the callee if the code is inlined.
fn source_line(
    sources: &Sources,
    Position { file, line, call }: Position<'_>,
    previous: Option<&SourceFile>,
    number_width: usize,
    width: usize,
) -> String {
    let number = format!("{line:number_width$}");
    let room = width.saturating_sub(number.len() + " │ ".chars().count());
    let text = sources.text(file, line);
    let name = (previous != Some(file) || text.is_none()).then(|| source(Some(file), Some(line)));
    let callee = call.map(|call| format!("in {}", call.names().brief()));
    let remark = name.into_iter().chain(callee).collect::<Vec<_>>().join(", ");
    let words = match (text.unwrap_or_default(), &*remark) {
        ("", "") => String::new(),
        ("", remark) => paint(DIM, label(remark, room)),
        (text, "") => paint(BOLD, label(text, room)),
        (text, remark) => {
            let remark = label(remark, room / 2);
            let text = label(text, room.saturating_sub(remark.chars().count() + 2));
            format!("{}  {}", paint(BOLD, text), paint(DIM, remark))
        }
    };
    format!("{} {} {words}", paint(BOLD, number), paint(DIM, "│"))
}
