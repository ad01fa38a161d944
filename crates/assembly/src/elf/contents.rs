//! The contents of one section.

use object::elf;
use varloc_mir::ir::Assembly;

use super::directives::{self, label};
use super::file::{File, Relocation, Section, Symbol};
use super::instructions;
use super::marks::{Mark, labelled_target};
use crate::data::{self, Form};
use crate::error::Error;
use crate::listing::Listing;
use crate::source::{Reader, Source};

const NUMBERS: data::Directives = [".byte", ".hword", ".word", ".xword"];

/// The instructions on a line that only the assembler reads.
const LINE_WORDS: usize = 8;

pub struct Contents<'a> {
    file: &'a File<'a>,
    source: &'a Source<'a>,
    out: &'a mut Listing,
    index: usize,
    section: &'a Section<'a>,
    /// How many bytes have been printed.
    offset: u64,
    /// None among instructions.
    form: Option<Form>,
    /// Where the symbols so far end.
    covered: u64,
}

impl<'a> Contents<'a> {
    pub fn new(
        file: &'a File<'a>,
        index: usize,
        source: &'a Source<'a>,
        out: &'a mut Listing,
    ) -> Self {
        let section = &file.sections[index];
        let form = Some(if section.has(elf::SHF_ALLOC) { Form::Numbers(1) } else { Form::Opaque });
        Contents { file, source, out, index, section, offset: 0, form, covered: 0 }
    }

    pub fn print(mut self, marks: &[(u64, Mark)]) -> Result<(), Error> {
        for marks in marks.chunk_by(|a, b| a.0 == b.0) {
            let offset = marks[0].0;
            let (endings, rest) = marks.split_at(marks.partition_point(|it| it.1 < Mark::Code));
            let alignment = rest.iter().filter_map(|(_, mark)| self.function_alignment(mark)).max();
            // Padding is left to the directive, which is right whatever size the statements have.
            if alignment.is_some_and(|alignment| self.is_padding(offset, alignment)) {
                self.offset = offset;
            }
            self.advance(offset)?;
            endings.iter().for_each(|(_, mark)| self.mark(offset, mark));
            if let Some(alignment) = alignment {
                self.out.blank_line();
                directives::align(alignment, self.out);
            }
            rest.iter().for_each(|(_, mark)| self.mark(offset, mark));
        }
        self.advance(self.section.size)
    }

    fn function_alignment(&self, mark: &Mark) -> Option<u64> {
        let &Mark::Symbol(index) = mark else { return None };
        let symbol = &self.file.symbols[index];
        let alignment =
            self.source.alignment(symbol.name).filter(|_| symbol.ty == elf::STT_FUNC)?;
        symbol.value.is_multiple_of(alignment).then_some(alignment)
    }

    /// Whether the bytes from here to `end` are only there to reach `alignment`.
    fn is_padding(&self, end: u64, alignment: u64) -> bool {
        self.offset >= self.covered
            && self.offset.next_multiple_of(alignment) == end
            && self.section.bytes[self.offset as usize..end as usize].iter().all(|&byte| byte == 0)
    }

    fn mark(&mut self, offset: u64, mark: &Mark) {
        match *mark {
            Mark::FrameEnd => self.out.line(".cfi_endproc"),
            Mark::SymbolEnd(index) => {
                let Symbol { name, size, .. } = self.file.symbols[index];
                self.out.line(format_args!(".size\t{}, {size}", Assembly::symbol(name)));
            }
            Mark::Code => self.form = None,
            Mark::Data => self.form = Some(Form::Numbers(2)),
            Mark::Symbol(index) => self.symbol(&self.file.symbols[index]),
            Mark::Label => self.define(&label(self.index, offset), offset),
            Mark::Rule(_, ref text) => self.out.line(text),
            Mark::Statement(index) => self.statement(index),
        }
    }

    fn symbol(&mut self, symbol: &Symbol<'_>) {
        directives::attributes(symbol, self.out);
        self.define(&Assembly::symbol(symbol.name), symbol.value);
        // The object hides literals from debuggers by this prefix, which operands lack.
        let name =
            symbol.name.strip_prefix(".L").filter(|name| self.source.alignment(name).is_some());
        if let Some(name) = name.filter(|name| self.source.mentions(name)) {
            self.define(name, symbol.value);
        }
        self.covered = self.covered.max(symbol.value + symbol.size);
        if matches!(symbol.ty, elf::STT_OBJECT | elf::STT_TLS) {
            let alignment = self.source.alignment(name.unwrap_or(symbol.name));
            self.form = Some(Form::of_variable(alignment.unwrap_or(1)));
        }
    }

    /// `offset` may be inside the instruction or the pointer that has just been printed.
    fn define(&mut self, name: &str, offset: u64) {
        self.out.define(name, self.offset - offset);
    }

    fn statement(&mut self, index: usize) {
        let statement = self.source.statements[index];
        self.source.print_statement(index, self.out);
        // The assembler may find any size, and must be able to go on.
        if self.source.reader == Reader::Assembler || !statement.size.is_multiple_of(4) {
            directives::align(4, self.out);
        }
        directives::extensions_after(&statement.text, &self.source.features, self.out);
        self.offset += u64::from(statement.size.next_multiple_of(4));
    }

    /// Prints the bytes before `end`, and the rest of an instruction or a pointer that it is inside.
    fn advance(&mut self, end: u64) -> Result<(), Error> {
        for relocation in self.section.relocations_in(self.offset, end.max(self.offset)) {
            self.plain(relocation.offset);
            self.relocated(relocation)?;
        }
        self.plain(end);
        Ok(())
    }

    /// The same, where there are no relocations.
    fn plain(&mut self, end: u64) {
        let start = self.offset;
        if end <= start {
            return;
        }
        self.offset = if self.form.is_none() { end.next_multiple_of(4) } else { end };
        if self.section.ty == elf::SHT_NOBITS {
            return data::zeros(end - start, self.out);
        }
        let bytes = &self.section.bytes[start as usize..self.offset as usize];
        let words = || bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        match (self.form, self.source.reader) {
            (Some(_), Reader::Assembler) => data::print(bytes, Form::Opaque, &NUMBERS, self.out),
            (Some(form), Reader::Person) => data::print(bytes, form, &NUMBERS, self.out),
            (None, Reader::Assembler) => {
                let numbers: Vec<_> = words().map(|word| format!("{word:#x}")).collect();
                for line in numbers.chunks(LINE_WORDS) {
                    self.out.line(format_args!(".inst\t{}", line.join(",")));
                }
            }
            (None, Reader::Person) => {
                for (at, word) in (start..).step_by(4).zip(words()) {
                    self.out.line(match instructions::relative(word) {
                        Some((head, by)) => head + &label(self.index, at.wrapping_add_signed(by)),
                        None => instructions::readable(word),
                    });
                }
            }
        }
    }

    fn relocated(&mut self, relocation: &Relocation) -> Result<(), Error> {
        let target = self.target(relocation);
        let (line, size) = match relocation.ty {
            elf::R_AARCH64_ABS64 => (format!(".xword\t{target}"), 8),
            elf::R_AARCH64_ABS32 => (format!(".word\t{target}"), 4),
            elf::R_AARCH64_PREL64 => (format!(".xword\t{target}-."), 8),
            elf::R_AARCH64_PREL32 => (format!(".word\t{target}-."), 4),
            ty => {
                let word = self.section.bytes[self.offset as usize..].first_chunk().copied();
                (instructions::relocated(word.map_or(0, u32::from_le_bytes), ty, &target)?, 4)
            }
        };
        self.out.line(line);
        self.offset += size;
        Ok(())
    }

    fn target(&self, relocation: &Relocation) -> String {
        let sections = &self.file.sections;
        // Linkers disagree on the value of a label among thread-local variables, but not of their section.
        let goes_by_name = |section: &Section<'_>| {
            section.has(elf::SHF_TLS) && section.group.is_none() && !directives::is_special(section)
        };
        let (name, addend) = match labelled_target(self.file, relocation) {
            Some((section, ..)) if goes_by_name(&sections[section]) => {
                (Assembly::symbol(sections[section].name), relocation.addend)
            }
            Some((section, offset, rest)) => (label(section, offset).into(), rest),
            None => {
                (Assembly::symbol(self.file.symbols[relocation.symbol].name), relocation.addend)
            }
        };
        if addend == 0 { name.into() } else { format!("{name}{addend:+}") }
    }
}
