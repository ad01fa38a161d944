//! Source files, and the rows of the line table.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{AttributeValue, UnitRef};

use crate::budget::{Budget, Metered};
use crate::error::Result;

/// A source file, as its unit names it.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// Absolute, or relative to `directory`.
    pub path: String,
    /// Where the compiler ran.
    pub directory: PathBuf,
}

/// The source position of a run of code.
pub struct Row {
    /// The code, which is empty if the next row has the same address.
    pub range: Range<u64>,
    /// The file, unless the row names one that its unit lacks.
    pub file: Option<Arc<SourceFile>>,
    /// The line, or 0 for code that belongs to none.
    pub line: u64,
    /// Whether a debugger may stop here for the line.
    pub is_statement: bool,
    /// Whether a debugger should stop here for the function.
    pub ends_prologue: bool,
}

impl Row {
    /// The path of its file, or nothing if that is unknown.
    pub fn path(&self) -> &str {
        self.file.as_ref().map_or("", |file| &file.path)
    }
}

impl SourceFile {
    /// Its name, without any folder.
    pub fn name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Its path, made relative to `directory` if the file lies in there.
    pub fn short_path(&self) -> &str {
        let inside = Path::new(&self.path).strip_prefix(&self.directory).ok();
        inside.and_then(Path::to_str).unwrap_or(&self.path)
    }
}

/// A unit's files, by the numbers that refer to them.
pub(crate) struct Files(Vec<Option<Arc<SourceFile>>>);

impl Files {
    pub fn read<'a>(unit: UnitRef<'_, Metered<'a>>) -> Result<Self> {
        let Some(program) = &unit.line_program else { return Ok(Files(Vec::new())) };
        let header = program.header();
        let text = |value: Option<AttributeValue<Metered<'a>>>| -> Result<PathBuf> {
            let Some(value) = value else { return Ok(PathBuf::new()) };
            Ok(unit.attr_string(value)?.read_all()?.to_string_lossy().as_ref().into())
        };
        let file = |number| {
            let Some(file) = header.file(number) else { return Ok(None) };
            let folder = text(file.directory(header).filter(|_| file.directory_index() != 0))?;
            let path = folder.join(text(Some(file.path_name()))?).display().to_string();
            let directory = text(unit.comp_dir.map(AttributeValue::String))?;
            Ok(Some(Arc::new(SourceFile { path, directory })))
        };
        (0..=header.file_names().len() as u64).map(file).collect::<Result<_>>().map(Files)
    }

    pub fn get(&self, number: u64) -> Option<Arc<SourceFile>> {
        self.0.get(usize::try_from(number).ok()?)?.clone()
    }
}

pub(crate) fn rows(
    unit: &gimli::Unit<Metered<'_>>,
    files: &Files,
    budget: &Budget,
) -> Result<Vec<Row>> {
    let Some(program) = unit.line_program.clone() else { return Ok(Vec::new()) };
    let (mut table, mut rows) = (program.rows(), Vec::new());
    // A row ends where the next one starts.
    let mut open: Option<Row> = None;
    while let Some((_, row)) = table.next_row()? {
        let address = row.address();
        if let Some(open) = open {
            rows.push(budget.keep(Row { range: open.range.start..address, ..open })?);
        }
        open = (!row.end_sequence()).then(|| Row {
            range: address..address,
            file: files.get(row.file_index()),
            line: row.line().map_or(0, u64::from),
            is_statement: row.is_stmt(),
            ends_prologue: row.prologue_end(),
        });
    }
    Ok(rows)
}
