//! The named metadata and the sections that instruct the back end.

use varloc_mir::ir::{Binding, CUSTOM_SECTION, Data, Definition, Format, Hook, Module};

use super::flags::{Flags, Level};
use crate::error::{Fault, Pos, Result};
use crate::model::metadata::{Field, Metadata, Named};
use crate::tables::NAMED_METADATA;

/// Does what the named metadata and the `flags` ask of the object.
pub fn follow(metadata: &dyn Metadata, flags: &Flags, module: &mut Module) -> Result<()> {
    let is_wasm = module.target().format == Format::Wasm;
    for Named { name, tuple } in metadata.named() {
        match &**name {
            b"llvm.module.flags" | b"llvm.commandline" | b"wasm.custom_sections" => {}
            b"llvm.dependent-libraries" if !is_wasm => {}
            // It only holds the name that `llvm.read_register` is given.
            _ if name.starts_with(b"llvm.named.register.") => {}
            _ if metadata.elements(*tuple).is_ok_and(|all| all.is_empty()) => {}
            _ => NAMED_METADATA.pass_over(name, (tuple.at as usize).into())?,
        }
    }
    if is_wasm {
        add_custom_sections(metadata, module)?;
        run_initialiser_arrays(module);
        return Ok(());
    }
    let directives = &mut module.directives;
    directives.libraries = strings(metadata, "llvm.dependent-libraries")?;
    directives.command_lines = strings(metadata, "llvm.commandline")?;
    directives.has_branch_targets = flags.branch_targets != Level::Off;
    directives.signs_returns = flags.signed_returns != Level::Off;
    directives.allows_guarded_stack = flags.has_guarded_stack;
    // Only the named sections of constants depend on this.
    let mut symbols = module.symbols.iter().map(|(_, symbol)| symbol);
    directives.is_position_dependent = !flags.is_pic && symbols.any(|it| it.section.is_some());
    Ok(())
}

/// The elements of each tuple that the metadata called `name` lists, after its position.
pub fn entries<'m>(metadata: &'m dyn Metadata, name: &str) -> Result<Vec<(Pos, Vec<Field<'m>>)>> {
    let mut entries = Vec::new();
    for named in metadata.named().iter().filter(|named| named.name == name.as_bytes()) {
        for entry in metadata.elements(named.tuple)?.iter().filter_map(Field::node) {
            entries.push(((entry.at as usize).into(), metadata.elements(entry)?));
        }
    }
    Ok(entries)
}

/// The string that each of those tuples starts with.
fn strings(metadata: &dyn Metadata, name: &str) -> Result<Vec<String>> {
    let string = |(pos, entry): (Pos, Vec<Field>)| match entry.first() {
        Some(Field::Text(text)) => Ok(String::from_utf8_lossy(text).into_owned()),
        _ => Err(Fault::malformed(pos, format!("an entry of `!{name}` must be a string"))),
    };
    entries(metadata, name)?.into_iter().map(string).collect()
}

/// Reads the pairs of a name and contents in which rustc writes wasm's `#[link_section]`.
fn add_custom_sections(metadata: &dyn Metadata, module: &mut Module) -> Result<()> {
    let entries = entries(metadata, "wasm.custom_sections")?;
    for (number, (pos, entry)) in entries.into_iter().enumerate() {
        let [Field::Text(name), Field::Text(bytes), ..] = &entry[..] else {
            return Err(Fault::malformed(pos, "a custom section must be two strings"));
        };
        let name = str::from_utf8(name)
            .map_err(|_| Fault::unsupported(pos, "a name that is not UTF-8"))?;
        let (section, bytes) = (format!("{CUSTOM_SECTION}{name}"), bytes.to_vec());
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
