//! A relocatable object, in which each data object is a segment of its own.

use wasm_encoder::{EntityType, ImportSection};

use super::linking::Linking;
use super::sections::{File, STACK_POINTER_TYPE, Segment, import, memory_type, tag_type};
use super::spaces::{Output, Spaces};
use super::{ENVIRONMENT, STACK_POINTER, check_data_size};
use crate::definitions::Definitions;
use crate::dwarf::Sections;
use crate::{Error, Module};

pub(crate) fn object(
    module: &Module,
    definitions: &Definitions,
    dwarf: Sections,
) -> Result<Vec<u8>, Error> {
    let spaces = Spaces::new(module, definitions, Output::Object)?;
    let (addresses, data_end) = lay_out(module)?;
    let mut file = File::new(&spaces, &addresses);

    let mut imports = ImportSection::new();
    imports.import(ENVIRONMENT, "__linear_memory", memory_type(data_end));
    imports.import(ENVIRONMENT, STACK_POINTER, STACK_POINTER_TYPE);
    if spaces.uses_table {
        imports.import(ENVIRONMENT, "__indirect_function_table", file.table_type());
    }
    for &(tag, ty) in &spaces.tags {
        import(&mut imports, &module.symbols[tag], EntityType::Tag(tag_type(ty)));
    }
    file.imports_and_functions(imports);
    file.exports(None, |symbol| symbol.export_name.as_deref())?;
    file.elements();

    let segments = module.data.iter().zip(addresses).map(|(data, start)| Segment {
        addresses: start..start + data.contents.size() as u32,
        objects: vec![data],
    });
    let mut patched = vec![file.code()?, file.data(&segments.collect::<Vec<_>>())?];
    let mut debug_sections = Vec::new();
    for (id, buffer) in dwarf {
        let section = file.debug_section(id, buffer);
        debug_sections.push((id, section.section));
        patched.push(section);
    }

    let linking = Linking::new(&spaces, &debug_sections);
    file.custom("linking", &linking.section());
    for section in patched.iter().filter(|section| !section.patches.is_empty()) {
        file.custom(&format!("reloc.{}", section.name), &linking.relocations(section));
    }
    // Thread-local data has become ordinary data, so the linker must refuse threads.
    let has_thread_locals = definitions.present(module).any(|(_, symbol)| symbol.is_thread_local);
    Ok(file.finish(has_thread_locals.then_some("shared-mem")))
}

/// Gives each data object an address until it is linked, and finds the end of the last.
fn lay_out(module: &Module) -> Result<(Vec<u32>, u64), Error> {
    let mut end = 0_u64;
    let addresses = module.data.iter().map(|data| {
        let address = end.next_multiple_of(data.alignment.into());
        end = address + data.contents.size();
        check_data_size(&module.symbols[data.symbol], end).map(|()| address as u32)
    });
    Ok((addresses.collect::<Result<_, _>>()?, end))
}
