//! The macros that `-fdebug-macro` records. LLVM has a tree of files, which becomes a flat list.

use varloc_source::{Macro, Program, ScopeId, ScopeKind};

use super::of_kind;
use crate::error::{Fault, Result};
use crate::limits;
use crate::model::metadata::{Class, Key, Kind, Metadata, Node, Reference};

/// Gives each unit its macros.
pub fn read(metadata: &dyn Metadata, program: &mut Program) -> Result<()> {
    let mut room = limits::MACRO_BYTES;
    for reference in of_kind(metadata, Kind::Unit) {
        if let ScopeKind::Unit(unit) = &mut program.scopes[reference.id::<ScopeId>()].kind {
            unit.macros = flatten(&metadata.node(reference)?, &mut room)?;
        }
    }
    Ok(())
}

/// Files may be shared, or include themselves, so the list is charged to `room`.
fn flatten(unit: &Node, room: &mut usize) -> Result<Vec<Macro>> {
    let mut spend = |bytes: usize| {
        let too_large = || Fault::limit(unit.offset, "the macros come to over 128 MiB");
        room.checked_sub(bytes).map(|rest| *room = rest).ok_or_else(too_large)
    };
    // clang lists the command line's macros after the source file, though they take effect before it.
    let (mut command_line, mut macros, mut depth) = (Vec::new(), Vec::new(), 0);
    // In reverse order. None is the end of a file.
    let mut pending = Vec::new();
    spend(push_reversed(unit, Key::Macros, &mut pending)?)?;
    while let Some(next) = pending.pop() {
        let Some(reference) = next else {
            macros.push(Macro::Leave);
            depth -= 1;
            continue;
        };
        let node = unit.metadata.node(reference)?;
        let line = node.number(Key::Line).unwrap_or(0);
        match node.class {
            Class::MacroFile => {
                macros.push(Macro::Enter { line, file: node.declared()?.file });
                depth += 1;
                pending.push(None);
                spend(push_reversed(&node, Key::Nodes, &mut pending)?)?;
            }
            Class::Macro => {
                let (name, value) = (node.text(Key::Name), node.text(Key::Value));
                spend(name.len() + value.len())?;
                let list = if depth == 0 { &mut command_line } else { &mut macros };
                list.push(match node.number(Key::Type).map(gimli::DwMacinfo) {
                    Some(gimli::DW_MACINFO_undef) => Macro::Undefine { line, name },
                    _ => Macro::Define { line, text: format!("{name} {value}") },
                });
            }
            _ => return Err(unit.invalid(Key::Macros)),
        }
    }
    command_line.append(&mut macros);
    Ok(command_line)
}

/// Pushes the nodes that a field lists, and gives their cost in bytes.
fn push_reversed(node: &Node, key: Key, pending: &mut Vec<Option<Reference>>) -> Result<usize> {
    let list = node.list(key)?;
    pending.extend(list.iter().rev().filter_map(|element| element.node().map(Some)));
    Ok(32 * list.len())
}
