//! Data segments, constructors and custom sections.

use wasmparser::RelocationType;

use super::declarations::section;
use super::file::{Bytes, File, Kind};
use super::names::{Names, section_label};
use crate::data::{self, Form};
use crate::listing::Listing;
use crate::source::{Reader, Source};

const NUMBERS: data::Directives = [".int8", ".int16", ".int32", ".int64"];

/// The letter for each bit of a segment's flags: strings, thread-local, retained.
const SEGMENT_FLAGS: [char; 3] = ['S', 'T', 'R'];

pub struct Contents<'a> {
    pub file: &'a File<'a>,
    pub names: &'a Names<'a>,
    pub source: &'a Source<'a>,
}

impl Contents<'_> {
    pub fn segments(&self, out: &mut Listing) {
        let mut symbols = vec![Vec::new(); self.file.segments.len()];
        for (index, symbol) in self.file.symbols.iter().enumerate() {
            if let Kind::Data(Some(place)) = symbol.kind {
                symbols[place.index as usize].push((place.offset as usize, index, place.size));
            }
        }
        for (segment, mut symbols) in self.file.segments.iter().zip(symbols) {
            let Some(heading) = segment.heading else { continue };
            let flags =
                (0..).zip(SEGMENT_FLAGS).filter(|(bit, _)| heading.flags.bits() >> bit & 1 == 1);
            section(heading.name, &flags.map(|it| it.1).collect::<String>(), segment.comdat, out);
            out.line(format_args!(".p2align\t{}, 0", heading.alignment));
            symbols.sort_unstable();
            let (mut done, mut form) = (0, Form::Opaque);
            for (offset, index, size) in symbols {
                done = self.bytes(segment.contents, done, offset, form, out);
                let name = self.names.symbol(index);
                out.line(format_args!(".size\t{name}, {size}"));
                out.define(name, (done - offset) as u64);
                if self.source.reader == Reader::Person {
                    form = Form::of_variable(
                        self.source.alignment(self.file.symbols[index].name).unwrap_or(1),
                    );
                }
            }
            self.bytes(segment.contents, done, segment.contents.bytes.len(), form, out);
        }
    }

    pub fn constructors(&self, out: &mut Listing) {
        for constructor in &self.file.constructors {
            section(&format!(".init_array.{}", constructor.priority), "", None, out);
            out.line(".p2align\t2, 0");
            out.line(format_args!(
                ".int32\t{}",
                self.names.symbol(constructor.symbol_index as usize)
            ));
        }
    }

    pub fn custom_sections(&self, out: &mut Listing) {
        for &(index, name, contents) in &self.file.custom_sections {
            let prefix = if name.starts_with(".debug_") { "" } else { super::CUSTOM };
            section(
                &format!("{prefix}{name}"),
                if matches!(name, ".debug_str" | ".debug_str.dwo") { "S" } else { "" },
                None,
                out,
            );
            out.label(section_label(index));
            self.bytes(contents, 0, contents.bytes.len(), Form::Opaque, out);
        }
    }

    /// Prints from `start` to `end`, and the rest of a pointer that `end` is inside. Gives where it stopped.
    fn bytes(
        &self,
        all: Bytes<'_>,
        mut start: usize,
        end: usize,
        form: Form,
        out: &mut Listing,
    ) -> usize {
        let in_file = |offset: usize| all.start + offset as u64;
        for relocation in self.file.relocations_in(in_file(start), in_file(end.max(start))) {
            let offset = (u64::from(relocation.offset) - all.start) as usize;
            data::print(&all.bytes[start..offset], form, &NUMBERS, out);
            let origin =
                if relocation.ty == RelocationType::MemoryAddrLocrelI32 { "-." } else { "" };
            out.line(format_args!(".int32\t{}{origin}", self.names.target(relocation)));
            start = offset + 4;
        }
        data::print(&all.bytes[start..end.max(start)], form, &NUMBERS, out);
        end.max(start)
    }
}
