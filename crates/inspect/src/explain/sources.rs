//! The source line of each instruction, with its text where the file can be found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use varloc_binary::{Row, SourceFile};

use super::ReadSource;
use crate::variables::InlinedCall;

/// The line that an instruction is shown under.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    pub file: &'a SourceFile,
    pub line: u64,
    /// The call on that line, if the instruction was inlined from its callee.
    pub call: Option<&'a InlinedCall<'a>>,
}

/// The lines of each file by its path, if it was found.
pub(super) struct Sources(BTreeMap<String, Option<Vec<String>>>);

impl<'a> Position<'a> {
    /// The line that the code at `address` comes from, according to a function's `rows`.
    pub fn of_code(rows: &'a [Row], address: u64) -> Option<Self> {
        let row = rows[..rows.partition_point(|row| row.range.start <= address)].last()?;
        (row.line != 0).then_some(Position {
            file: row.file.as_deref()?,
            line: row.line,
            call: None,
        })
    }

    pub fn of_call(call: &'a InlinedCall<'a>) -> Option<Self> {
        let (file, line) = call.site.as_ref().filter(|&&(_, line)| line != 0)?;
        Some(Position { file, line: *line, call: Some(call) })
    }
}

impl PartialEq for Position<'_> {
    fn eq(&self, other: &Self) -> bool {
        let (own, others) = (self.call.map(|it| &it.name), other.call.map(|it| &it.name));
        (self.line, self.file, own) == (other.line, other.file, others)
    }
}

/// The lines of `file` at which a debugger may stop.
pub(super) fn stops(rows: &[Row], file: &SourceFile) -> BTreeSet<u64> {
    let stops = rows.iter().filter(|row| row.is_statement && !row.range.is_empty());
    stops.filter(|row| row.file.as_deref() == Some(file)).map(|row| row.line).collect()
}

impl Sources {
    pub fn new<'a>(files: impl Iterator<Item = &'a SourceFile>, read: ReadSource<'_>) -> Self {
        let mut texts = BTreeMap::new();
        for file in files {
            let text =
                || read(&file.directory, Path::new(file.short_path())).map(|bytes| lines(&bytes));
            texts.entry(file.short_path().into()).or_insert_with(text);
        }
        Sources(texts)
    }

    pub fn text(&self, file: &SourceFile, line: u64) -> Option<&str> {
        let lines = self.0.get(file.short_path())?.as_ref()?;
        Some(lines.get(usize::try_from(line.checked_sub(1)?).ok()?)?)
    }

    /// The paths of the files that were not found.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, text)| text.is_none()).map(|(path, _)| &**path)
    }
}

/// Splits a file as clang counts its lines, and drops their indentation.
fn lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.map(|line| line.trim().replace('\t', " ")).collect()
}
