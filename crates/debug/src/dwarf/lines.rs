//! The line table.

use std::ops::Range;
use std::path::Path;

use varloc_binary::Row;

/// The rows of all units, sorted by address.
#[derive(Default)]
pub struct Lines(Vec<Row>);

impl Lines {
    pub(super) fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_by_key(|row| row.range.start);
        Lines(rows)
    }

    /// The row that holds `pc`.
    pub fn at(&self, pc: u64) -> Option<&Row> {
        let after = self.0.partition_point(|row| row.range.start <= pc);
        self.0[..after].last().filter(|row| row.range.contains(&pc))
    }

    /// The addresses where a statement starts on a line of any file whose path ends in `file`.
    pub fn statements(&self, file: &Path, line: u64) -> impl Iterator<Item = u64> {
        let wanted = move |row: &&Row| {
            let path = Path::new(row.path());
            row.line == line && row.is_statement && (path.ends_with(file) || file.ends_with(path))
        };
        self.0.iter().filter(wanted).map(|row| row.range.start)
    }

    /// The rows that start in some code.
    pub fn within(&self, code: &Range<u64>) -> &[Row] {
        let before = |address| self.0.partition_point(|row| row.range.start < address);
        &self.0[before(code.start)..before(code.end.max(code.start))]
    }

    /// Where the prologue of the function with this code ends.
    pub fn prologue_end(&self, code: &Range<u64>) -> Option<u64> {
        self.within(code).iter().find(|row| row.ends_prologue).map(|row| row.range.start)
    }
}
