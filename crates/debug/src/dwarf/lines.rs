//! The line table.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::load::Unit;

/// The source position of a run of code.
pub struct Row {
    /// The code, which is empty if the next row has the same address.
    pub range: Range<u64>,
    /// The file, as the compiler was given it.
    pub file: Arc<str>,
    /// The line, or 0 for code that belongs to none.
    pub line: u64,
    is_statement: bool,
    ends_prologue: bool,
}

/// The rows of all units, sorted by address.
#[derive(Default)]
pub struct Lines(Vec<Row>);

impl Lines {
    /// Adds a unit's rows, and returns its files by number.
    pub(super) fn add(&mut self, unit: Unit<'_>) -> Result<Vec<Arc<str>>> {
        let Some(program) = unit.line_program.clone() else { return Ok(Vec::new()) };
        let header = program.header();
        let mut files = Vec::new();
        for number in 0..=header.file_names().len() as u64 {
            let mut path = std::path::PathBuf::new();
            if let Some(file) = header.file(number) {
                let directory = file.directory(header).filter(|_| file.directory_index() != 0);
                for part in directory.into_iter().chain([file.path_name()]) {
                    path.push(&*unit.attr_string(part)?.to_string_lossy());
                }
            }
            files.push(Arc::from(path.to_string_lossy()));
        }

        let mut rows = program.rows();
        let mut open: Option<Row> = None;
        while let Some((_, row)) = rows.next_row()? {
            let address = row.address();
            self.0.extend(open.take().map(|row| Row { range: row.range.start..address, ..row }));
            open = (!row.end_sequence()).then(|| Row {
                range: address..address,
                file: files.get(row.file_index() as usize).cloned().unwrap_or_default(),
                line: row.line().map_or(0, u64::from),
                is_statement: row.is_stmt(),
                ends_prologue: row.prologue_end(),
            });
        }
        Ok(files)
    }

    pub(super) fn sort(&mut self) {
        self.0.sort_by_key(|row| row.range.start);
    }

    /// The row that holds `pc`.
    pub fn at(&self, pc: u64) -> Option<&Row> {
        let after = self.0.partition_point(|row| row.range.start <= pc);
        self.0[..after].last().filter(|row| row.range.contains(&pc))
    }

    /// The addresses where a statement starts on a line of any file whose path ends in `file`.
    pub fn statements(&self, file: &Path, line: u64) -> impl Iterator<Item = u64> {
        let wanted = move |row: &&Row| {
            let path = Path::new(&*row.file);
            row.line == line && row.is_statement && (path.ends_with(file) || file.ends_with(path))
        };
        self.0.iter().filter(wanted).map(|row| row.range.start)
    }

    /// Where the prologue of the function with this code ends.
    pub fn prologue_end(&self, code: &Range<u64>) -> Option<u64> {
        let first = self.0.partition_point(|row| row.range.start < code.start);
        let mut rows = self.0[first..].iter().take_while(|row| row.range.start < code.end);
        rows.find(|row| row.ends_prologue).map(|row| row.range.start)
    }
}
