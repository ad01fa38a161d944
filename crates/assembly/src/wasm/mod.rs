//! WebAssembly objects, in the syntax of LLVM's assembler.

mod code;
mod contents;
mod declarations;
mod file;
mod instructions;
mod names;

use wasmparser::{BinaryReader, Parser, Payload};

use self::code::Code;
use self::contents::Contents;
use self::file::File;
use self::names::Names;
pub use self::names::is_identifier;
use crate::error::Error;
use crate::listing::Listing;
use crate::source::{Reader, SIZES, Source};

/// What the assembler calls a custom section, before its name.
const CUSTOM: &str = ".custom_section.";

pub fn print(object: &[u8], source: &Source<'_>) -> Result<Listing, Error> {
    let file = &File::parse(object)?;
    let names = &Names::new(file)?;
    let mut out = Listing::default();
    out.features = features(file)?;
    declarations::print(file, names, source, &mut out);
    let has_dwarf = file.custom_sections.iter().any(|(_, name, _)| *name == ".debug_line");
    if has_dwarf {
        source.forestall_dwarf("#", &mut out);
    }
    source.print_top_level(&mut out);
    let functions = Code { object, file, names, source }.print(&mut out)?;
    declarations::aliases(file, names, &mut out);
    let contents = Contents { file, names, source };
    contents.segments(&mut out);
    contents.constructors(&mut out);
    contents.custom_sections(&mut out);

    // An assembler with other features encodes some instructions in other sizes.
    if has_dwarf {
        out.line("# The debug info counts on these sizes. Any other is a step backwards.");
        let statements = source.sizes().filter(|_| source.reader == Reader::Person);
        functions
            .into_iter()
            .chain(statements)
            .for_each(|(size, expected)| out.require(&size, expected));
    }
    if source.reader == Reader::Assembler {
        declarations::section(&format!("{CUSTOM}{SIZES}"), "", None, &mut out);
        source.sizes().for_each(|(size, _)| out.line(format_args!(".int32\t{size}")));
    }
    Ok(out)
}

/// The features that the object says that it uses, on top of WebAssembly 1.0.
fn features(file: &File<'_>) -> Result<Vec<String>, Error> {
    let mut features = vec!["mvp".to_owned()];
    for (_, _, contents) in file.custom_sections.iter().filter(|it| it.1 == "target_features") {
        let mut reader = BinaryReader::new(contents.bytes, 0);
        for _ in 0..reader.read_var_u32()? {
            let (prefix, name) = (reader.read_u8()?, reader.read_string()?);
            features.extend((prefix == b'+').then(|| format!("+{name}")));
            // Before LLVM 20, that was a part of this.
            features.extend((name == "call-indirect-overlong").then(|| "+reference-types".into()));
        }
    }
    Ok(features)
}

/// Takes out the section that the assembler has measured the statements in, and gives its contents.
/// Only sections that nothing refers to follow it.
pub fn take_sizes(object: &mut Vec<u8>) -> Result<Vec<u8>, Error> {
    const HEADER_BYTES: usize = 8;
    let (mut start, mut found) = (HEADER_BYTES, None);
    for payload in Parser::new(0).parse_all(object) {
        let payload = payload?;
        let Some((_, range)) = payload.as_section() else { continue };
        if let Payload::CustomSection(section) = payload
            && section.name() == SIZES
        {
            found = Some((start..range.end as usize, section.data().to_vec()));
        }
        start = range.end as usize;
    }
    let (extent, sizes) = found.unwrap_or_default();
    object.drain(extent);
    Ok(sizes)
}
