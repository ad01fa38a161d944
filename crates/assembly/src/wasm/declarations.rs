//! The directives that declare sections and symbols.

use rustc_hash::FxHashSet;
use varloc_emit::{Binding, Signature, SymbolKind, Visibility};
use wasmparser::SymbolFlags;

use super::file::{File, Kind};
use super::instructions::{list, signature};
use super::names::{Names, is_identifier};
use crate::data::Quoted;
use crate::listing::Listing;
use crate::source::Source;

/// A name that is no symbol's, in quotes only if it must be: older assemblers take none.
fn word(name: &str) -> String {
    if is_identifier(name) { name.into() } else { format!("\"{name}\"") }
}

pub fn section(name: &str, flags: &str, comdat: Option<&str>, out: &mut Listing) {
    out.blank_line();
    match comdat.map(word) {
        Some(group) => {
            out.line(format_args!(".section\t{},\"{flags}G\",@,{group},comdat", word(name)))
        }
        None => out.line(format_args!(".section\t{},\"{flags}\",@", word(name))),
    }
}

/// Declares every symbol, since the assembler must know a symbol's type before its first use.
pub fn print(file: &File<'_>, names: &Names<'_>, source: &Source<'_>, out: &mut Listing) {
    if !source.module.name.is_empty() {
        out.line(format_args!(".file\t{}", Quoted(source.module.name.as_bytes())));
    }
    // The assembler numbers functions in the order that it first finds them used.
    let mut symbols: Vec<_> = file.symbols.iter().enumerate().collect();
    symbols.sort_by_key(
        |(_, it)| if let Kind::Function(number) = it.kind { Some(number) } else { None },
    );
    for (index, symbol) in symbols {
        let (name, is_defined) =
            (names.symbol(index), !symbol.flags.contains(SymbolFlags::UNDEFINED));
        match symbol.kind {
            Kind::Section(_) => continue,
            Kind::Data(_) => out.line(format_args!(".type\t{name},@object")),
            Kind::Function(function) => {
                let ty = &file.types[file.functions[function as usize].ty as usize];
                out.line(format_args!(".functype\t{name} {}", signature(ty)));
                out.line(format_args!(".set\t.Luse{index}, {name}"));
                if symbol.flags.contains(SymbolFlags::EXPORTED) {
                    let exported = file.exports.get(&function).unwrap_or(&symbol.name);
                    out.line(format_args!(".export_name\t{name}, {}", word(exported)));
                }
            }
            Kind::Global(global) => {
                let ty = file.globals[global as usize].ty;
                let mutability = if ty.mutable { "" } else { ", immutable" };
                out.line(format_args!(".globaltype\t{name}, {}{mutability}", ty.content_type));
            }
            Kind::Table(table) => {
                let ty = file.tables[table as usize].ty;
                out.line(format_args!(".tabletype\t{name}, {}, {}", ty.element_type, ty.initial));
            }
            Kind::Tag(tag) => {
                let ty = &file.types[file.tags[tag as usize].ty as usize];
                out.line(format_args!(".tagtype\t{name} {}", list(ty.params())));
            }
        }
        attributes(name, symbol.flags, out);
        if let Some(import) =
            file.import(symbol.kind).filter(|_| symbol.flags.contains(SymbolFlags::EXPLICIT_NAME))
        {
            renaming(name, import, out);
        }
        if is_defined && matches!(symbol.kind, Kind::Global(_) | Kind::Table(_) | Kind::Tag(_)) {
            out.label(name);
        }
    }
    mentioned_functions(file, source, out);
}

fn attributes(name: &str, flags: SymbolFlags, out: &mut Listing) {
    let is_global = !flags.intersects(
        SymbolFlags::UNDEFINED | SymbolFlags::BINDING_LOCAL | SymbolFlags::BINDING_WEAK,
    );
    let directives = [
        (".globl", is_global),
        (".weak", flags.contains(SymbolFlags::BINDING_WEAK)),
        (".hidden", flags.contains(SymbolFlags::VISIBILITY_HIDDEN)),
        (".no_dead_strip", flags.contains(SymbolFlags::NO_STRIP)),
    ];
    for (directive, _) in directives.into_iter().filter(|&(_, is_wanted)| is_wanted) {
        out.line(format_args!("{directive}\t{name}"));
    }
}

fn renaming(name: &str, (module, field): (&str, &str), out: &mut Listing) {
    out.line(format_args!(".import_module\t{name}, {}", word(module)));
    out.line(format_args!(".import_name\t{name}, {}", word(field)));
}

/// Declares the functions that only the module's own assembly names.
fn mentioned_functions(file: &File<'_>, source: &Source<'_>, out: &mut Listing) {
    let present: FxHashSet<&str> = file.symbols.iter().map(|symbol| symbol.name).collect();
    for symbol in source.mentioned_symbols().filter(|it| !present.contains(it.name.as_str())) {
        let (SymbolKind::Function, Some(Signature { parameters, results })) =
            (symbol.kind, &symbol.signature)
        else {
            continue;
        };
        let [parameters, results] = [parameters, results]
            .map(|types| list(types.iter().map(|ty| format!("{ty:?}").to_lowercase())));
        let name = &symbol.name;
        out.line(format_args!(".functype\t{name} ({parameters}) -> ({results})"));
        let mut flags = SymbolFlags::UNDEFINED;
        flags.set(SymbolFlags::BINDING_WEAK, symbol.binding == Binding::Weak);
        flags.set(SymbolFlags::VISIBILITY_HIDDEN, symbol.visibility == Visibility::Hidden);
        attributes(name, flags, out);
        if symbol.import_module.is_some() || symbol.import_name.is_some() {
            let module = symbol.import_module.as_deref().unwrap_or("env");
            renaming(name, (module, symbol.import_name.as_ref().unwrap_or(name)), out);
        }
    }
}

/// Defines the further names of functions. The assembler must have seen their labels.
pub fn aliases(file: &File<'_>, names: &Names<'_>, out: &mut Listing) {
    for (index, symbol) in file.symbols.iter().enumerate() {
        if let Kind::Function(function) = symbol.kind
            && names.label(function) != index
        {
            out.line(format_args!(
                ".set\t{}, {}",
                names.symbol(index),
                names.symbol(names.label(function))
            ));
        }
    }
}
