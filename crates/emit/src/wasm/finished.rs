//! A module that needs no linker.
//!
//! Its memory holds the stack, which grows down to address 0 and traps if it overflows; then the
//! initialised data, as one segment; then the zero-filled data; and then the heap. It has one thread,
//! and every base is 0, so code for threads or for a loader runs as it is.

use wasm_encoder::{ImportSection, MemorySection, NameMap, NameSection, StartSection, TagSection};

use super::sections::{File, Segment, memory_type, tag_type};
use super::spaces::{Output, Spaces};
use super::variables::Global;
use super::{check_data_size, limits};
use crate::dwarf::Sections;
use crate::module::definitions::Definitions;
use crate::{Binding, Error, LinkerGlobal, Module, Symbol, SymbolId, SymbolKind, Visibility};

/// The alignment of the stack and of the heap.
const ALIGNMENT: u64 = 16;

/// Where everything is in memory.
struct Memory {
    stack_top: u32,
    /// The address of each data object.
    addresses: Vec<u32>,
    initialised_end: u32,
    data_end: u32,
    heap_base: u32,
}

pub(crate) fn finished(
    module: &Module,
    definitions: &Definitions,
    dwarf: Sections,
    start: Option<SymbolId>,
    stack_size: u32,
) -> Result<Vec<u8>, Error> {
    let spaces = Spaces::new(module, definitions, &dwarf, Output::Finished)?;
    limits::check(&spaces, export_name)?;
    let memory = lay_out(module, stack_size)?;
    let mut file = File::new(&spaces, &memory.addresses);
    for (id, symbol) in definitions.present(module) {
        if symbol.kind == SymbolKind::Data && definitions.get(id).is_none() {
            file.addresses[id] = supplied_address(symbol, &memory)?;
        }
    }

    let mut imports = ImportSection::new();
    file.import_variables(&mut imports);
    file.imports_and_functions(imports);
    file.tables();
    file.section(MemorySection::new().memory(memory_type(memory.heap_base.into())));
    let mut tags = TagSection::new();
    for &(_, ty) in &spaces.tags {
        tags.tag(tag_type(ty));
    }
    if !tags.is_empty() {
        file.section(&tags);
    }
    file.globals(|file, global| initial_value(global, file, &memory))?;
    file.exports(Some("memory"), export_name)?;
    if let Some(function_index) = start.and_then(|start| spaces.numbers[start]) {
        file.section(&StartSection { function_index });
    }
    file.elements();
    file.code()?;
    let objects = module.data.iter().filter(|data| !data.is_zero()).collect();
    file.data(&[Segment { addresses: memory.stack_top..memory.initialised_end, objects }])?;
    for (name, bytes) in &dwarf.split {
        file.custom(name, bytes);
    }
    for (id, buffer) in dwarf.linked {
        file.debug_section(id, buffer);
    }
    file.section(&names(&spaces));
    let bytes = file.finish(None);
    limits::check_size(&bytes).map(|()| bytes)
}

fn lay_out(module: &Module, stack_size: u32) -> Result<Memory, Error> {
    const LIMIT: u64 = (1 << 32) - ALIGNMENT;
    let stack_top = u64::from(stack_size).next_multiple_of(ALIGNMENT).clamp(ALIGNMENT, LIMIT);
    let mut addresses = vec![0; module.data.len()];
    let mut end = stack_top;
    let mut place = |zero_filled: bool| {
        let objects = module.data.iter().zip(&mut addresses);
        for (data, address) in objects.filter(|(data, _)| data.is_zero() == zero_filled) {
            let start = end.next_multiple_of(data.alignment.into());
            (*address, end) = (start as u32, start + data.contents.size());
            let symbol = &module.symbols[data.symbol];
            if end > LIMIT {
                return Err(Error::limit(symbol, "does not fit in 4 GiB of memory"));
            } else if !zero_filled {
                check_data_size(symbol, end - stack_top)?;
            }
        }
        Ok(end as u32)
    };
    let (initialised_end, data_end) = (place(false)?, place(true)?);
    let heap_base = data_end.next_multiple_of(ALIGNMENT as u32);
    Ok(Memory { stack_top: stack_top as u32, addresses, initialised_end, data_end, heap_base })
}

fn initial_value(global: Global, file: &File<'_>, memory: &Memory) -> Result<u32, Error> {
    Ok(match global {
        Global::StackPointer => memory.stack_top,
        Global::Linker(LinkerGlobal::ThreadSize | LinkerGlobal::ThreadAlign) => {
            let name = global.name(file.spaces.module);
            return Err(Error::Unrepresentable(format!("a finished module that reads `{name}`")));
        }
        Global::Linker(_) | Global::Named(_) => 0,
        Global::Got(symbol) => match file.spaces.module.symbols[symbol].kind {
            SymbolKind::Function => file.spaces.slot(symbol),
            _ => file.addresses[symbol],
        },
    })
}

/// The address of data that the module does not define.
fn supplied_address(symbol: &Symbol, memory: &Memory) -> Result<u32, Error> {
    match symbol.name.as_str() {
        "__dso_handle" => Ok(memory.stack_top),
        "__data_end" => Ok(memory.data_end),
        "__heap_base" => Ok(memory.heap_base),
        _ if symbol.binding == Binding::Weak => Ok(0),
        _ => Err(Error::invalid(
            symbol,
            "is undefined data, which a module cannot import: write an object and link it",
        )),
    }
}

fn export_name(symbol: &Symbol) -> Option<&str> {
    let is_visible = symbol.binding != Binding::Local && symbol.visibility != Visibility::Hidden;
    symbol.export_name.as_deref().or(is_visible.then_some(&symbol.name))
}

fn names(spaces: &Spaces<'_>) -> NameSection {
    let imported = spaces.imports.iter().map(|&(symbol, _)| symbol);
    let defined = spaces.module.functions.iter().map(|function| function.symbol);
    let (mut functions, mut globals) = (NameMap::new(), NameMap::new());
    for (number, symbol) in (0..).zip(imported.chain(defined)) {
        functions.append(number, &spaces.module.symbols[symbol].name);
    }
    for (number, global) in spaces.globals.iter() {
        globals.append(number, global.name(spaces.module));
    }
    let mut names = NameSection::new();
    names.functions(&functions);
    names.globals(&globals);
    names
}
