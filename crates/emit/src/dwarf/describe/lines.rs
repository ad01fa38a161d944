//! A function's part of the line table, from its rows.

use varloc_source::ScopeId;

use crate::Row;
use crate::dwarf::index::Index;
use crate::dwarf::sections::lines::Line;

/// The rows that cover at least one byte.
pub(super) fn effective_rows(rows: &[Row], size: u32) -> Vec<Row> {
    let groups = rows.chunk_by(|a, b| a.offset == b.offset).filter(|group| group[0].offset < size);
    let last = |group: &[Row]| Row {
        is_prologue_end: group.iter().any(|row| row.is_prologue_end),
        ..group[group.len() - 1]
    };
    let mut effective = Vec::with_capacity(rows.len());
    effective.extend(groups.map(last));
    effective
}

/// Starts at offset 0, and leaves out the rows that would say nothing new.
pub(super) fn lines(index: &Index<'_>, subprogram: ScopeId, rows: &[Row]) -> Vec<Line> {
    let program = index.program;
    let declared = program.scopes[subprogram].declared;
    let body_line = index.subprogram(subprogram).map_or(0, |subprogram| subprogram.body_line);
    let line = if body_line == 0 { declared.line } else { body_line };
    let mut last = Line { file: declared.file, line, is_statement: true, ..Line::default() };

    let mut lines = Vec::with_capacity(rows.len() + 1);
    if rows.first().is_none_or(|row| row.offset != 0) {
        lines.push(last);
    }
    for row in rows {
        let site = row.site.filter(|_| row.has_line).map(|site| program.sites[site]);
        let site = site.filter(|site| site.line != 0).unwrap_or_default();
        let next = Line {
            offset: row.offset,
            file: site.scope.map_or(last.file, |scope| program.scopes[scope].declared.file),
            line: site.line,
            column: site.column,
            is_statement: row.is_statement && site.line != 0,
            is_prologue_end: row.is_prologue_end,
        };
        let source = |line: Line| (line.file, line.line, line.column);
        let says_nothing =
            source(next) == source(last) && !next.is_statement && !next.is_prologue_end;
        if !says_nothing || lines.is_empty() {
            lines.push(next);
            last = next;
        }
    }
    lines
}
