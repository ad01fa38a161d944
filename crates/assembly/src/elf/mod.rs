//! ELF objects for AArch64, in the syntax that LLVM's and GNU's assemblers share.

mod contents;
mod directives;
mod file;
mod frames;
mod instructions;
mod marks;

use object::{Object as _, ObjectSection as _, elf};
use rustc_hash::FxHashSet;
use varloc_mir::ir::Assembly;

use self::contents::Contents;
use self::file::File;
use crate::data::Quoted;
use crate::error::Error;
use crate::listing::Listing;
use crate::source::{Reader, SIZES, Source};

pub fn print(object: &[u8], source: &Source<'_>) -> Result<Listing, Error> {
    let file = File::parse(object)?;
    let marks = marks::collect(&file, source)?;
    let mut out = Listing::default();
    heading(&file, source, &mut out);

    let sections = (0..file.sections.len()).filter(|&index| !file.sections[index].is_derived());
    let has = |flag| {
        let sections = &file.sections;
        move |&index: &usize| sections[index].has(flag)
    };
    // Offsets among thread-local variables count from the start of their section.
    let (first, mut rest): (Vec<_>, Vec<_>) = sections.partition(has(elf::SHF_TLS));
    // A section can only be linked to one that the assembler has seen.
    rest.sort_by_key(has(elf::SHF_LINK_ORDER));
    let mut started = FxHashSet::default();
    let mut print_section = |index: usize, out: &mut Listing| {
        let section = &file.sections[index];
        let is_repeated = !started.insert((section.name, section.group));
        let is_apart = match section.group {
            None => is_repeated || directives::is_special(section),
            // LLVM's assembler takes no such number after a group of another kind.
            Some((_, is_comdat)) => is_repeated && is_comdat,
        };
        directives::section(&file, section, is_apart.then_some(index), out);
        Contents::new(&file, index, source, out).print(&marks[index])
    };
    first.into_iter().try_for_each(|index| print_section(index, &mut out))?;
    out.line(".text");
    source.print_top_level(&mut out);
    directives::extensions_after(&source.module.directives.assembly, &source.features, &mut out);
    rest.into_iter().try_for_each(|index| print_section(index, &mut out))?;

    undefined_symbols(&file, source, &mut out);
    sizes_of_statements(source, &mut out);
    Ok(out)
}

fn heading(file: &File<'_>, source: &Source<'_>, out: &mut Listing) {
    let name = Quoted(source.module.name.as_bytes());
    if !name.0.is_empty() {
        out.line(format_args!(".file\t{name}"));
    }
    if file.sections.iter().any(|section| section.name == ".debug_line") {
        source.forestall_dwarf("//", out);
    }
    if source.reader == Reader::Person {
        directives::extensions(&source.features, out);
    }
}

fn undefined_symbols(file: &File<'_>, source: &Source<'_>, out: &mut Listing) {
    out.blank_line();
    let is_named = |symbol: &&file::Symbol<'_>| symbol.binding != elf::STB_LOCAL;
    for symbol in file.symbols.iter().filter(is_named).filter(|symbol| symbol.section.is_none()) {
        directives::attributes(symbol, out);
        if symbol.is_common {
            let name = Assembly::symbol(symbol.name);
            out.line(format_args!(".comm\t{name}, {}, {}", symbol.size, symbol.value));
        }
    }
    let present: FxHashSet<&str> = file.symbols.iter().map(|symbol| symbol.name).collect();
    for own in source.mentioned_symbols().filter(|own| !present.contains(own.name.as_str())) {
        directives::declaration(own, out);
    }
}

fn sizes_of_statements(source: &Source<'_>, out: &mut Listing) {
    if source.statements.is_empty() {
        return;
    }
    // Linkers leave out a section with this flag.
    out.line(format_args!(".section\t{SIZES},\"e\",@progbits"));
    if source.reader == Reader::Assembler {
        return source.sizes().for_each(|(size, _)| out.line(format_args!(".word\t{size}")));
    }
    out.line("// The code and its debug info count on these sizes. Any other is a step backwards.");
    source.sizes().for_each(|(size, expected)| out.require(&size, expected));
}

/// The contents of the section that the assembler has measured the statements in.
pub fn sizes(object: &[u8]) -> Result<&[u8], Error> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(object)?;
    Ok(file.section_by_name(SIZES).map(|section| section.data()).transpose()?.unwrap_or_default())
}
