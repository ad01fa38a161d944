//! Source files, and the rows of the line table.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{AttributeValue, Dwarf, UnitRef};

use super::{Function, Metered, Result};

/// A source file, as its unit names it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SourceFile {
    /// Absolute, or relative to `directory`.
    pub path: String,
    /// Where the compiler ran.
    pub directory: PathBuf,
}

/// The source of the instructions from `address` up to the next row's.
pub(crate) struct Row {
    pub address: u64,
    pub file: Option<Rc<SourceFile>>,
    /// 0 for code that belongs to no line.
    pub line: u64,
}

impl SourceFile {
    /// Its name, without any folder.
    pub fn name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

/// A unit's files, by the numbers that refer to them.
pub(super) struct Files(Vec<Option<Rc<SourceFile>>>);

impl Files {
    pub fn read<'d, 'b>(unit: UnitRef<'_, Metered<'d, 'b>>) -> Result<Self> {
        let Some(program) = &unit.line_program else { return Ok(Files(Vec::new())) };
        let header = program.header();
        let text = |value: Option<AttributeValue<Metered<'d, 'b>>>| -> Result<PathBuf> {
            let Some(value) = value else { return Ok(PathBuf::new()) };
            Ok(unit.attr_string(value)?.paid_for()?.to_string_lossy().as_ref().into())
        };
        let file = |number| {
            let Some(file) = header.file(number) else { return Ok(None) };
            let folder = text(file.directory(header).filter(|_| file.directory_index() != 0))?;
            let path = folder.join(text(Some(file.path_name()))?);
            let directory = text(unit.comp_dir.map(AttributeValue::String))?;
            let path = path.strip_prefix(&directory).unwrap_or(Path::new(&path));
            Ok(Some(Rc::new(SourceFile { path: path.display().to_string(), directory })))
        };
        (0..=header.file_names().len() as u64).map(file).collect::<Result<_>>().map(Files)
    }

    pub fn get(&self, number: u64) -> Option<Rc<SourceFile>> {
        self.0.get(usize::try_from(number).ok()?)?.clone()
    }
}

pub(super) fn rows(dwarf: &Dwarf<Metered<'_, '_>>, function: &Function<'_>) -> Result<Vec<Row>> {
    let mut unit = dwarf.unit(dwarf.unit_header(function.unit)?)?;
    let files = Files::read(unit.unit_ref(dwarf))?;
    let Some(program) = unit.line_program.take() else { return Ok(Vec::new()) };
    let (mut table, mut rows) = (program.rows(), Vec::new());
    while let Some((_, row)) = table.next_row()? {
        if !row.end_sequence() && function.extent().contains(&row.address()) {
            let line = row.line().map_or(0, u64::from);
            rows.push(Row { address: row.address(), file: files.get(row.file_index()), line });
        }
    }
    Ok(rows)
}
