//! What stands between the bytes of each section: symbols, labels, unwinding rules and statements.

use object::elf;

use super::file::{File, Relocation};
use super::{frames, instructions};
use crate::error::Error;
use crate::source::{Reader, Source};

/// The order of the variants is that of the marks at one offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    FrameEnd,
    /// The end of the symbol with this index.
    SymbolEnd(usize),
    /// Where instructions start.
    Code,
    /// Where data starts in a section of code.
    Data,
    Symbol(usize),
    /// A place that something refers to by its offset.
    Label,
    /// A directive for unwinding, after its place in the order of its function's.
    Rule(usize, String),
    Statement(usize),
}

/// The marks of each section, in order, with their offsets.
pub fn collect(file: &File<'_>, source: &Source<'_>) -> Result<Vec<Vec<(u64, Mark)>>, Error> {
    let mut marks: Vec<Vec<(u64, Mark)>> = file.sections.iter().map(|_| Vec::new()).collect();
    for (index, symbol) in file.symbols.iter().enumerate() {
        let Some(section) = symbol.section.filter(|_| symbol.ty != elf::STT_SECTION) else {
            continue;
        };
        let is_signature = file.sections[section].group.is_some_and(|group| group.0 == index);
        let (own, start) = (&mut marks[section], symbol.value);
        match (symbol.ty, symbol.name) {
            (elf::STT_NOTYPE, "$x") => own.push((start, Mark::Code)),
            (elf::STT_NOTYPE, "$d") => own.push((start, Mark::Data)),
            // The assembler adds a symbol for a group that has none.
            (elf::STT_NOTYPE, _) if is_signature => {}
            _ => own.push((start, Mark::Symbol(index))),
        }
        own.extend((symbol.size > 0).then(|| (start + symbol.size, Mark::SymbolEnd(index))));
        let statements = source.statements_of(symbol.name);
        own.extend(statements.map(|(it, at)| (start + u64::from(at.offset), Mark::Statement(it))));
    }
    for frame in frames::read(file)? {
        let rules = frame.directives.into_iter().enumerate();
        marks[frame.section].extend(rules.map(|(order, (at, text))| (at, Mark::Rule(order, text))));
        marks[frame.section].push((frame.end, Mark::FrameEnd));
    }
    for section in file.sections.iter().filter(|section| !section.is_derived()) {
        let labelled = section.relocations.iter().filter_map(|it| labelled_target(file, it));
        labelled.for_each(|(section, offset, _)| marks[section].push((offset, Mark::Label)));
        if section.has(elf::SHF_LINK_ORDER) {
            marks[section.link].push((0, Mark::Label));
        }
    }
    for (section, marks) in file.sections.iter().zip(&mut marks) {
        marks.sort();
        if source.reader == Reader::Person && section.has(elf::SHF_EXECINSTR) {
            marks.extend(branch_targets(&section.bytes, marks, |at| {
                section.relocations_in(at, at + 4).is_empty()
            }));
            marks.sort();
        }
        marks.dedup();
    }
    Ok(marks)
}

/// For a relocation that counts from the start of a section: that section, the offset of a label in
/// it, and the distance from there. Other assembly may come before ours in the same section.
pub fn labelled_target(file: &File<'_>, relocation: &Relocation) -> Option<(usize, u64, i64)> {
    let is_by_section = file.symbols[relocation.symbol].ty == elf::STT_SECTION;
    let (section, offset) = file.target(relocation).filter(|_| is_by_section)?;
    let inside = offset.clamp(0, file.sections[section].size as i64);
    Some((section, inside as u64, offset - inside))
}

/// A label for each place that an instruction names, among those whose offsets are `is_complete`.
fn branch_targets(
    bytes: &[u8],
    marks: &[(u64, Mark)],
    is_complete: impl Fn(u64) -> bool,
) -> Vec<(u64, Mark)> {
    let mapping: Vec<_> =
        marks.iter().filter(|it| matches!(it.1, Mark::Code | Mark::Data)).collect();
    let is_code = |at| {
        mapping[..mapping.partition_point(|it| it.0 <= at)]
            .last()
            .is_some_and(|it| it.1 == Mark::Code)
    };
    let target = |(at, word): (u64, &[u8; 4])| {
        let (_, distance) = instructions::relative(u32::from_le_bytes(*word))?;
        (is_code(at) && is_complete(at)).then(|| (at.wrapping_add_signed(distance), Mark::Label))
    };
    (0..).step_by(4).zip(bytes.as_chunks().0).filter_map(target).collect()
}
