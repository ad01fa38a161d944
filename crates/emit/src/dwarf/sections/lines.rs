//! `.debug_line`: one unit's files and rows.
//!
//! gimli writes the header. The rows are encoded here, each function's on its own thread, which
//! leaves only the numbers of their files for the end.

use gimli::constants::*;
use gimli::write::{self, DebugLine, FileInfo, LineProgram, LineString};
use gimli::{Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;
use varloc_source::{File, FileId, Program};

use super::{version_number, without_nul};
use crate::buffer::{Anchor, Buffer, Mark};
use crate::{DwarfVersion, Error, Options, Target};

/// A special opcode adds one of `LINE_RANGE` numbers to the line, from `LINE_BASE` up.
const LINE_BASE: i64 = -5;
const LINE_RANGE: i64 = 14;
const FIRST_SPECIAL: i64 = 13;

/// A row of the line table.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    pub(crate) offset: u32,
    pub(crate) file: Option<FileId>,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) is_statement: bool,
    pub(crate) is_prologue_end: bool,
}

/// The opcodes for one function's rows, but for those that set the address and the file.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    opcodes: Buffer,
    /// Where in `opcodes` each run of rows from one file starts.
    files: Vec<(Mark, Option<FileId>)>,
}

impl Sequence {
    /// The offsets of `lines` increase, and are less than `size`.
    pub(crate) fn new(target: Target, lines: &[Line], size: u32) -> Self {
        let steps =
            |bytes: u32| i64::from(bytes / u32::from(target.description().instruction_alignment));
        let (mut out, mut files) = (Buffer::default(), Vec::new());
        out.bytes.reserve(4 * lines.len());
        let mut last = Line { line: 1, is_statement: true, ..Line::default() };
        for &next in lines {
            if next.is_prologue_end {
                out.byte(DW_LNS_set_prologue_end.0);
            }
            if next.is_statement != last.is_statement {
                out.byte(DW_LNS_negate_stmt.0);
            }
            if next.file != last.file || files.is_empty() {
                files.push((out.mark(), next.file));
            }
            if next.column != last.column {
                out.byte(DW_LNS_set_column.0);
                out.uleb(next.column.into());
            }
            let lines = i64::from(next.line) - i64::from(last.line);
            add_row(&mut out, lines, steps(next.offset - last.offset));
            last = next;
        }
        out.byte(DW_LNS_advance_pc.0);
        out.uleb(steps(size - last.offset) as u64);
        out.bytes.extend([0, 1, DW_LNE_end_sequence.0]);
        Sequence { opcodes: out, files }
    }
}

/// Moves on by so many lines and instruction steps, and adds a row there.
fn add_row(out: &mut Buffer, mut lines: i64, mut steps: i64) {
    const CONSTANT_STEPS: i64 = (255 - FIRST_SPECIAL) / LINE_RANGE;
    if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
        out.byte(DW_LNS_advance_line.0);
        out.sleb(std::mem::take(&mut lines));
    }
    let special = |steps| u8::try_from(FIRST_SPECIAL + lines - LINE_BASE + LINE_RANGE * steps).ok();
    if special(steps).is_none() && special(steps - CONSTANT_STEPS).is_some() {
        out.byte(DW_LNS_const_add_pc.0);
        steps -= CONSTANT_STEPS;
    } else if special(steps).is_none() {
        out.byte(DW_LNS_advance_pc.0);
        out.uleb(std::mem::take(&mut steps) as u64);
    }
    out.byte(special(steps).filter(|_| (lines, steps) != (0, 0)).unwrap_or(DW_LNS_copy.0));
}

/// The line table of one unit.
pub(crate) struct LineTable<'a> {
    source: &'a Program,
    /// The unit's own file, which stands in where none is known.
    primary: Option<&'a File>,
    header: LineProgram,
    opcodes: Buffer,
    /// The number that DWARF gives each file.
    files: FxHashMap<Option<FileId>, u64>,
    /// The same by gimli's ids. It merges equal files, and keeps their numbers to itself.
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
        let steps = LineEncoding {
            minimum_instruction_length: options.target.description().instruction_alignment,
            line_base: LINE_BASE as i8,
            line_range: LINE_RANGE as u8,
            ..LineEncoding::default()
        };
        let primary = primary.map(|file| &source.files[file]);
        let (directory, name) = (string(directory_of(primary)), string(name_of(primary)));
        let mut header = LineProgram::new(encoding, steps, directory, None, name, None);
        header.file_has_md5 = true;
        let mut table = LineTable {
            source,
            primary,
            header,
            opcodes: Buffer::default(),
            files: FxHashMap::default(),
            numbers: FxHashMap::default(),
            first_number: (options.dwarf_version == DwarfVersion::V4).into(),
        };
        table.file_number(None);
        table
    }

    /// The unit's directory and its file's name.
    pub(crate) fn primary(&self) -> (&'a str, &'a str) {
        (directory_of(self.primary), name_of(self.primary))
    }

    /// Adds the rows of the module's function number `function`.
    pub(crate) fn add_function(&mut self, function: u32, Sequence { opcodes, files }: &Sequence) {
        let address_size = self.header.encoding().address_size;
        self.opcodes.bytes.extend([0, 1 + address_size, DW_LNE_set_address.0]);
        self.opcodes.hole(Anchor::Code(function), 0, address_size);
        let (mut copied, mut current) = (Mark::default(), 1);
        for &(start, file) in files {
            let number = self.file_number(file);
            if number != current {
                self.opcodes.append(opcodes.slice(copied..start));
                self.opcodes.byte(DW_LNS_set_file.0);
                self.opcodes.uleb(number);
                (copied, current) = (start, number);
            }
        }
        self.opcodes.append(opcodes.since(copied));
    }

    /// Appends the table to `section`, and gives its offset there.
    pub(crate) fn write(&self, section: &mut DebugLine<Buffer>) -> Result<u32, Error> {
        let offset = self.write_files(section)?;
        section.0.append(self.opcodes.all());
        section.0.set_length(offset);
        Ok(offset)
    }

    /// The same without the rows.
    pub(crate) fn write_files(&self, section: &mut DebugLine<Buffer>) -> Result<u32, Error> {
        let (encoding, offset) = (self.header.encoding(), section.0.offset());
        // Every string is written in line, so the two string tables stay empty.
        let written =
            self.header.write(section, encoding, &mut Default::default(), &mut Default::default());
        written.map_err(|cause| Error::encoding("a line table", cause))?;
        Ok(offset)
    }

    /// The number by which this unit names a file, or with none, its own.
    pub(crate) fn file_number(&mut self, key: Option<FileId>) -> u64 {
        *self.files.entry(key).or_insert_with(|| {
            let file = key.map(|file| &self.source.files[file]).or(self.primary);
            let directory = self.header.add_directory(string(directory_of(file)));
            // A table has a digest for every file or for none.
            let md5 = file.and_then(|file| file.md5);
            self.header.file_has_md5 &= md5.is_some();
            let info = md5.map(|md5| FileInfo { md5, ..FileInfo::default() });
            let id = self.header.add_file(string(name_of(file)), directory, info);
            let next_number = self.first_number + self.numbers.len() as u64;
            *self.numbers.entry(id).or_insert(next_number)
        })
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
