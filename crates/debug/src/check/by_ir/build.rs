//! Builds the program with the back end that is being judged.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::check::build::{Builder, Module, compile, read, varloc};
use crate::check::options::{Backend, Level, is_ir};
use crate::twin::{Table, Twin};

/// Turns each input into IR, and writes its twin.
pub(super) fn modules(builder: &Builder<'_>) -> Result<(Twin, Vec<Module>)> {
    let mut twin = Twin::new(builder.target);
    let mut modules = Vec::new();
    for (number, input) in builder.options.inputs.iter().enumerate() {
        let (module, printed) = builder.module(number, &[])?;
        let rewritten = twin.add(&printed).with_context(|| input.display().to_string())?;
        let original = if is_ir(input) { read(input)? } else { printed };
        std::fs::write(builder.file(number, "ll"), rewritten.program(&original))?;
        std::fs::write(&module.twin, rewritten.twin)?;
        modules.push(module);
    }
    Ok((twin, modules))
}

/// Compiles the modules, and links them.
pub(super) fn program(builder: &Builder<'_>, modules: &[Module]) -> Result<PathBuf> {
    let options = builder.options;
    let compile = |(number, module): (_, &Module)| {
        let (mut command, flags): (_, &[_]) = match (options.backend, options.level) {
            (Some(Backend::Llc), Level::None) => (builder.llc(module), &["-O0"]),
            (Some(Backend::Llc), _) => (builder.llc(module), &["-O2", "-emit-call-site-info"]),
            (_, level) if module.has_wasm_setjmp => {
                (Command::new(varloc()), &["compile", level.flag(), "--wasm-setjmp=exceptions"])
            }
            (_, level) => (Command::new(varloc()), &["compile", level.flag()]),
        };
        command.args(flags).args(&options.backend_flags);
        compile(&mut command, &builder.file(number, "ll"), builder.file(number, "o"))
    };
    let objects: Vec<PathBuf> = modules.iter().enumerate().map(compile).collect::<Result<_>>()?;
    builder.link("program", modules, &objects, &builder.layout(modules, &[Table::Starts], 0))
}
