//! What V8 and wasmtime accept of a finished module. An object may pass these, since a linker drops
//! and merges much of it.

use super::spaces::Spaces;
use crate::{Error, Signature, Symbol};

const MAX_IMPORTS: usize = 100_000;
const MAX_EXPORTS: usize = 100_000;
/// Of functions, of types and of tags.
const MAX_ITEMS: usize = 1_000_000;
/// Of parameters, and of results.
const MAX_VALUES: usize = 1000;
const MAX_NAME_BYTES: usize = 100_000;
const MAX_FILE_BYTES: usize = 1 << 30;

/// wasmtime weighs each imported or exported function as two more than its parameters and results.
/// The module and its memory take two more, and the sum must be below a million.
const MAX_WEIGHT: usize = 1_000_000 - 3;

/// Checks all but the size of the file. The module exports its memory, and each defined function that
/// has an `export_name`.
pub(super) fn check(
    spaces: &Spaces<'_>,
    export_name: impl Fn(&Symbol) -> Option<&str>,
) -> Result<(), Error> {
    let symbols = &spaces.module.symbols;
    let mut weight = 0;
    for &(id, ty) in &spaces.imports {
        let symbol = &symbols[id];
        let names = symbol
            .import_module
            .iter()
            .chain([symbol.import_name.as_ref().unwrap_or(&symbol.name)]);
        names.into_iter().try_for_each(|name| check_name(symbol, name))?;
        weight += weigh(symbol, spaces.types[ty as usize])?;
    }
    let mut exports = 1;
    for (id, symbol) in symbols {
        let number = spaces.definitions.get(id).and(spaces.numbers[id]);
        let Some((name, number)) = export_name(symbol).zip(number) else { continue };
        check_name(symbol, name)?;
        let ty = spaces.function_types[number as usize - spaces.imports.len()];
        weight += weigh(symbol, spaces.types[ty as usize])?;
        exports += 1;
    }
    for (name, _) in &spaces.module.custom_sections {
        require(name.len(), MAX_NAME_BYTES, "bytes in a section's name")?;
    }
    require(spaces.imports.len(), MAX_IMPORTS, "imports")?;
    require(exports, MAX_EXPORTS, "exports")?;
    require(weight, MAX_WEIGHT, "words in the types of its imports and exports")?;
    require(spaces.imports.len() + spaces.function_types.len(), MAX_ITEMS, "functions")?;
    require(spaces.types.len(), MAX_ITEMS, "types")?;
    require(spaces.tags.len(), MAX_ITEMS, "tags")
}

pub(super) fn check_size(file: &[u8]) -> Result<(), Error> {
    require(file.len(), MAX_FILE_BYTES, "bytes")
}

fn check_name(symbol: &Symbol, name: &str) -> Result<(), Error> {
    match name.len() <= MAX_NAME_BYTES {
        true => Ok(()),
        false => Err(Error::limit(
            symbol,
            "has a name of more than the 100,000 bytes that engines allow",
        )),
    }
}

fn weigh(symbol: &Symbol, Signature { parameters, results }: &Signature) -> Result<usize, Error> {
    match parameters.len().max(results.len()) <= MAX_VALUES {
        true => Ok(2 + parameters.len() + results.len()),
        false => Err(Error::limit(
            symbol,
            "has more than the 1,000 parameters or results that engines allow",
        )),
    }
}

fn require(count: usize, most: usize, what: &str) -> Result<(), Error> {
    match count <= most {
        true => Ok(()),
        false => Err(Error::Unrepresentable(format!(
            "a module with {count} {what}, where engines allow {most}"
        ))),
    }
}
