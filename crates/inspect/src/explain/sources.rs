//! The source line of each instruction, with its text where the file can be found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use varloc_binary::{Row, SourceFile};

use super::ReadSource;

pub(super) struct Sources {
    rows: Vec<Row>,
    /// The lines of each file by its path, if it was found.
    texts: BTreeMap<String, Option<Vec<String>>>,
}

impl Sources {
    pub fn new(rows: Vec<Row>, read: ReadSource<'_>) -> Self {
        let mut texts = BTreeMap::new();
        for file in rows.iter().filter(|row| row.line != 0).filter_map(|row| row.file.as_ref()) {
            let text =
                || read(&file.directory, Path::new(file.short_path())).map(|bytes| lines(&bytes));
            texts.entry(file.short_path().into()).or_insert_with(text);
        }
        Sources { rows, texts }
    }

    /// The file and line that the code at `address` comes from.
    pub fn position(&self, address: u64) -> Option<(&SourceFile, u64)> {
        let row =
            self.rows[..self.rows.partition_point(|row| row.range.start <= address)].last()?;
        Some((row.file.as_deref()?, row.line)).filter(|_| row.line != 0)
    }

    /// The lines of `file` at which a debugger may stop.
    pub fn stops(&self, file: &SourceFile) -> BTreeSet<u64> {
        let stops = self.rows.iter().filter(|row| row.is_statement && !row.range.is_empty());
        stops.filter(|row| row.file.as_deref() == Some(file)).map(|row| row.line).collect()
    }

    pub fn text(&self, file: &SourceFile, line: u64) -> Option<&str> {
        let lines = self.texts.get(file.short_path())?.as_ref()?;
        Some(lines.get(usize::try_from(line - 1).ok()?)?)
    }

    /// The paths of the files that were not found.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().filter(|(_, text)| text.is_none()).map(|(path, _)| &**path)
    }
}

/// Splits a file as clang counts its lines, and drops their indentation.
fn lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.map(|line| line.trim().replace('\t', " ")).collect()
}
