//! The named metadata and the sections that instruct the back end.

use varloc_mir::ir::{Binding, CUSTOM_SECTION, Data, Definition, Hook, Module};

use crate::error::{Fault, Result};
use crate::metadata::{Index, Kind, Reference};
use crate::syntax::requests::Requests;
use crate::syntax::{Cursor, unescape};

/// A cursor inside the opening brace of each tuple that the metadata called `name` lists.
fn entries<'a>(index: &Index<'a>, name: &str) -> Result<Vec<Cursor<'a>>> {
    let mut entries = Vec::new();
    for &(_, offset) in index.named.iter().filter(|(own, _)| *own == name.as_bytes()) {
        let list = Reference { offset: offset as u32, id: 0, kind: Kind::Tuple };
        for entry in index.elements(list)?.into_iter().flatten() {
            let mut text = index.file.at(entry.offset as usize);
            text.expect(b'!')?;
            text.expect(b'{')?;
            entries.push(text);
        }
    }
    Ok(entries)
}

/// What a module's flags ask for that varloc can only warn of. A flag may be repeated.
pub fn check_flags(index: &Index) -> Result<Requests> {
    let mut unmet = Requests::default();
    for mut text in entries(index, "llvm.module.flags")? {
        let start = text.offset();
        text.expect_word("i32")?;
        text.number::<u32>()?;
        text.expect(b',')?;
        text.expect(b'!')?;
        let name = text.string()?;
        text.expect(b',')?;
        let value = match text.eat(b'!') {
            true if text.peek() == b'"' => text.string()?,
            false if text.eat_word("i32") => text.word(),
            _ => b"",
        };
        unmet |= Requests::of(name, value);
        if let Some(request) = unmet.essential() {
            return Err(Fault::unsupported(start, request.to_string()));
        }
    }
    Ok(unmet)
}

/// Reads the pairs of a name and contents in which rustc writes wasm's `#[link_section]`.
pub fn add_custom_sections(index: &Index, module: &mut Module) -> Result<()> {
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
pub fn run_initialiser_arrays(module: &mut Module) {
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
