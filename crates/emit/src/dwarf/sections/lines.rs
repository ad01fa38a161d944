//! `.debug_line`: one unit's files and rows.

use gimli::write::{self, Address, DebugLine, FileInfo, LineProgram, LineString};
use gimli::{Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;
use varloc_source::{File, FileId, Program};

use super::{version_number, without_nul};
use crate::buffer::Buffer;
use crate::dwarf::describe::Description;
use crate::{DwarfVersion, Error, Options};

/// The line table of one unit.
pub(crate) struct LineTable<'a> {
    source: &'a Program,
    /// The unit's own file, which stands in where none is known.
    primary: Option<&'a File>,
    program: LineProgram,
    files: FxHashMap<Option<FileId>, write::FileId>,
    /// The number that DWARF gives each file. gimli merges equal files, and keeps this to itself.
    numbers: FxHashMap<write::FileId, u64>,
    first_number: u64,
}

impl<'a> LineTable<'a> {
    pub(crate) fn new(source: &'a Program, options: &Options, primary: Option<FileId>) -> Self {
        let encoding = Encoding {
            format: Format::Dwarf32,
            version: version_number(options),
            address_size: options.target.address_size(),
        };
        let minimum_instruction_length = options.target.instruction_alignment();
        let steps = LineEncoding { minimum_instruction_length, ..LineEncoding::default() };
        let primary = primary.map(|file| &source.files[file]);
        let (directory, name) = (string(directory_of(primary)), string(name_of(primary)));
        let mut program = LineProgram::new(encoding, steps, directory, None, name, None);
        program.file_has_md5 = true;
        let mut table = LineTable {
            source,
            primary,
            program,
            files: FxHashMap::default(),
            numbers: FxHashMap::default(),
            first_number: (options.dwarf_version == DwarfVersion::V4).into(),
        };
        table.file(None);
        table
    }

    /// The unit's directory and its file's name.
    pub(crate) fn primary(&self) -> (&'a str, &'a str) {
        (directory_of(self.primary), name_of(self.primary))
    }

    /// The number by which an entry of this unit names a file.
    pub(crate) fn file_number(&mut self, file: FileId) -> u64 {
        let id = self.file(Some(file));
        self.numbers[&id]
    }

    /// Adds the rows of the module's function number `function`.
    pub(crate) fn add_function(&mut self, function: u32, description: &Description) {
        self.program.begin_sequence(Some(Address::Symbol { symbol: function as usize, addend: 0 }));
        let mut current = None;
        for line in &description.lines {
            if current.replace(line.file) != Some(line.file) {
                self.program.row().file = self.file(line.file);
            }
            let row = self.program.row();
            row.address_offset = line.offset.into();
            row.line = line.line.into();
            row.column = line.column.into();
            row.is_statement = line.is_statement;
            row.prologue_end = line.is_prologue_end;
            self.program.generate_row();
        }
        self.program.end_sequence(description.size.into());
    }

    /// Appends the table to `section`, and gives its offset there.
    pub(crate) fn write(&self, section: &mut DebugLine<Buffer>) -> Result<u32, Error> {
        let (encoding, offset) = (self.program.encoding(), section.0.offset());
        // Every string is written in line, so the two string tables stay empty.
        let written =
            self.program.write(section, encoding, &mut Default::default(), &mut Default::default());
        written.map(|_| offset).map_err(|cause| Error::encoding("a line table", cause))
    }

    fn file(&mut self, key: Option<FileId>) -> write::FileId {
        if let Some(&id) = self.files.get(&key) {
            return id;
        }
        let file = key.map(|file| &self.source.files[file]).or(self.primary);
        let directory = self.program.add_directory(string(directory_of(file)));
        // A table has a digest for every file or for none.
        let md5 = file.and_then(|file| file.md5);
        self.program.file_has_md5 &= md5.is_some();
        let info = md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
        let id = self.program.add_file(string(name_of(file)), directory, info);
        let next_number = self.first_number + self.numbers.len() as u64;
        self.numbers.entry(id).or_insert(next_number);
        self.files.insert(key, id);
        id
    }
}

fn name_of(file: Option<&File>) -> &str {
    file.map(|file| without_nul(&file.name)).filter(|name| !name.is_empty()).unwrap_or("<unknown>")
}

fn directory_of(file: Option<&File>) -> &str {
    file.map(|file| without_nul(&file.directory)).filter(|name| !name.is_empty()).unwrap_or(".")
}

fn string(text: &str) -> LineString {
    LineString::String(text.into())
}
