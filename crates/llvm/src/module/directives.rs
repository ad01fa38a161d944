//! The named metadata and the sections that instruct the back end.

use varloc_mir::ir::{Architecture, Binding, CUSTOM_SECTION, Data, Definition, Hook, Module};

use super::flags::{Flags, Level};
use crate::error::Result;
use crate::metadata::{Index, Kind, Reference};
use crate::syntax::{Cursor, unescape, unescaped_text};
use crate::tables::NAMED_METADATA;

/// Does what the named metadata and the `flags` ask of the object.
pub fn follow(index: &Index, flags: &Flags, module: &mut Module) -> Result<()> {
    let is_wasm = module.architecture == Architecture::Wasm32;
    for &(name, offset) in &index.named {
        match name {
            b"llvm.module.flags" | b"llvm.commandline" | b"wasm.custom_sections" => {}
            b"llvm.dependent-libraries" if !is_wasm => {}
            _ if index.elements(tuple_at(offset)).is_ok_and(|all| all.is_empty()) => {}
            _ => NAMED_METADATA.pass_over(name, offset)?,
        }
    }
    if is_wasm {
        add_custom_sections(index, module)?;
        run_initialiser_arrays(module);
        return Ok(());
    }
    let directives = &mut module.directives;
    directives.libraries = strings(index, "llvm.dependent-libraries")?;
    directives.command_lines = strings(index, "llvm.commandline")?;
    directives.has_branch_targets = flags.branch_targets != Level::Off;
    directives.signs_returns = flags.signed_returns != Level::Off;
    directives.allows_guarded_stack = flags.has_guarded_stack;
    // Only the named sections of constants depend on this.
    let mut symbols = module.symbols.iter().map(|(_, symbol)| symbol);
    directives.is_position_dependent = !flags.is_pic && symbols.any(|it| it.section.is_some());
    Ok(())
}

fn tuple_at(offset: usize) -> Reference {
    Reference { offset: offset as u32, id: 0, kind: Kind::Tuple }
}

/// A cursor inside the opening brace of a tuple.
pub fn inside<'a>(index: &Index<'a>, tuple: Reference) -> Result<Cursor<'a>> {
    let mut text = index.file.at(tuple.offset as usize);
    text.expect(b'!')?;
    text.expect(b'{').map(|()| text)
}

/// The same for each tuple that the metadata called `name` lists.
pub fn entries<'a>(index: &Index<'a>, name: &str) -> Result<Vec<Cursor<'a>>> {
    let mut entries = Vec::new();
    for &(_, offset) in index.named.iter().filter(|(own, _)| *own == name.as_bytes()) {
        for entry in index.elements(tuple_at(offset))?.into_iter().flatten() {
            entries.push(inside(index, entry)?);
        }
    }
    Ok(entries)
}

/// The string that each of those tuples holds.
fn strings(index: &Index, name: &str) -> Result<Vec<String>> {
    let string = |mut text: Cursor| {
        text.expect(b'!')?;
        text.string().map(unescaped_text)
    };
    entries(index, name)?.into_iter().map(string).collect()
}

/// Reads the pairs of a name and contents in which rustc writes wasm's `#[link_section]`.
fn add_custom_sections(index: &Index, module: &mut Module) -> Result<()> {
    for (number, mut text) in entries(index, "wasm.custom_sections")?.into_iter().enumerate() {
        text.expect(b'!')?;
        let section = format!("{CUSTOM_SECTION}{}", text.utf8_string()?);
        text.expect(b',')?;
        text.expect(b'!')?;
        let bytes = unescape(text.string()?).into_owned();
        let data = Data { size: bytes.len() as u64, bytes, is_constant: true, ..Data::default() };
        // No symbol of the IR has a name that starts like this.
        let symbol = module.symbols.intern(&format!("llvm.custom_section.{number}"));
        let symbol = &mut module.symbols[symbol];
        (symbol.binding, symbol.section) = (Binding::Private, Some(section));
        symbol.definition = Definition::Data(Some(data));
    }
    Ok(())
}

/// Makes constructors of the functions in `.init_array` sections, which wasm lacks.
fn run_initialiser_arrays(module: &mut Module) {
    let mut arrays = Vec::new();
    for (symbol, own) in module.symbols.iter() {
        let priority = match own.section.as_ref().and_then(|name| name.strip_prefix(".init_array"))
        {
            Some("") => Some(u16::MAX),
            suffix => suffix.and_then(|suffix| suffix.strip_prefix('.')?.parse().ok()),
        };
        if let (Some(priority), Definition::Data(Some(data))) = (priority, &own.definition) {
            let hooks = data.relocations.iter().map(|entry| Hook {
                function: entry.symbol,
                priority,
                associated: None,
            });
            module.constructors.extend(hooks);
            arrays.push(symbol);
        }
    }
    arrays.into_iter().for_each(|symbol| module.symbols[symbol].section = None);
}
