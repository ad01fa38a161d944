//! Where a program may stop.

use varloc_binary::Row;

use crate::dwarf::{DebugInfo, Function};
use crate::source::{Place, RoutineId, Source};

/// A file's name without any folder, and a line of it.
pub(super) type Line = (String, u64);

/// What a row of the line table stands for.
pub(super) enum Meaning {
    /// A place of the source, in the frame that is left once so many inlined calls are hidden.
    Place { place: usize, hidden: usize },
    /// A line of some function that is not among the frames at its address.
    Astray,
    /// Nothing that the twin knows, as when compilers disagree on which line has the code.
    Unknown,
}

/// The rows that start a function's statements. Debuggers move a breakpoint out of the prologue.
pub(super) fn rows<'a>(info: &'a DebugInfo, function: &Function) -> impl Iterator<Item = &'a Row> {
    let rows = info.lines.within(&function.range);
    let body = match info.lines.prologue_end(&function.range) {
        Some(end) => rows.partition_point(|row| row.range.start < end),
        None => rows.len().min(1),
    };
    rows[body..].iter().filter(|row| row.is_statement && row.line > 0)
}

pub(super) fn line(row: &Row) -> Line {
    (row.file.as_ref().map_or("", |file| file.name()).to_owned(), row.line)
}

/// The meaning of `row` for a frame whose scopes are looked up at `pc`.
pub(super) fn meaning(
    source: &Source,
    function: &Function,
    row: &Row,
    pc: u64,
    callee: Option<&str>,
) -> Meaning {
    let (file, line) = line(row);
    // Each frame's function, and whether it starts here.
    let mut frames: Vec<(Option<RoutineId>, bool)> =
        vec![(source.routine(&function.name, function.line), false)];
    frames.extend(function.scopes_at(pc).filter_map(|scope| {
        let call = scope.inlined.as_ref()?;
        Some((source.routine(&call.name, call.defined_at), scope.opens_at(pc)))
    }));
    for (hidden, (routine, starts_here)) in frames.into_iter().rev().enumerate() {
        let Some(routine) = routine else { return Meaning::Unknown };
        let place = Place { routine, file: file.clone(), line, callee: callee.map(String::from) };
        if let Some(place) = source.place(&place) {
            return Meaning::Place { place, hidden };
        }
        // Debuggers hide an inlined call that has not begun.
        if !starts_here {
            break;
        }
    }
    if callee.is_none() && source.has_code_on(&file, line) {
        Meaning::Astray
    } else {
        Meaning::Unknown
    }
}
