//! Refuses the names that an assembler would read as something else.
//!
//! LLVM's assembler undoes no escapes in the name of a section, and a line break ends a comment.

use varloc_mir::ir::Format;

use crate::error::Error;
use crate::wasm::is_identifier;

pub fn check(output: &varloc_emit::Module, format: Format) -> Result<(), Error> {
    let has_one_line: fn(&str) -> bool = |name| !name.contains(char::is_control);
    let needs_no_escape: fn(&str) -> bool =
        |name| !name.contains(|it: char| it.is_control() || it == '"' || it == '\\');
    let require = |what: &str, name: &str, is_printable: fn(&str) -> bool| match is_printable(name)
    {
        true => Ok(()),
        false => Err(Error::Unprintable(format!("the {what} `{}`", name.escape_debug()))),
    };
    for symbol in output.symbols.values() {
        require("symbol", &symbol.name, has_one_line)?;
        symbol.section.iter().try_for_each(|name| require("section", name, needs_no_escape))?;
        symbol.comdat.iter().try_for_each(|name| require("comdat", name, needs_no_escape))?;
        if format == Format::Wasm {
            // A symbol's section is named after it.
            require("symbol", &symbol.name, needs_no_escape)?;
            let mut imports = symbol.import_module.iter().chain(&symbol.import_name);
            imports.try_for_each(|name| require("import", name, is_identifier))?;
            symbol
                .export_name
                .iter()
                .try_for_each(|name| require("export", name, is_identifier))?;
        }
    }
    let mut sections = output.custom_sections.iter();
    sections.try_for_each(|(name, _)| require("section", name, needs_no_escape))
}
