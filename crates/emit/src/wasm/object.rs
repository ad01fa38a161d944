//! A relocatable object. Each data object is a segment of its own, unless it names a section.

use rustc_hash::FxHashMap;
use wasm_encoder::{EntityType, ImportSection};

use super::linking::Linking;
use super::sections::{File, Segment, import, memory_type, tag_type};
use super::spaces::{Output, Spaces};
use super::{ENVIRONMENT, check_data_size};
use crate::dwarf::Sections;
use crate::module::definitions::Definitions;
use crate::{Error, Module, Symbol};

pub(crate) fn object(
    module: &Module,
    definitions: &Definitions,
    dwarf: Sections,
) -> Result<Vec<u8>, Error> {
    let spaces = Spaces::new(module, definitions, &dwarf, Output::Object)?;
    let (segments, addresses) = lay_out(module)?;
    let data_end = segments.last().map_or(0, |last| last.addresses.end.into());
    let mut file = File::new(&spaces, &addresses);

    let mut imports = ImportSection::new();
    imports.import(ENVIRONMENT, "__linear_memory", memory_type(data_end));
    file.import_variables(&mut imports);
    for &(tag, ty) in &spaces.tags {
        import(&mut imports, &module.symbols[tag], EntityType::Tag(tag_type(ty)));
    }
    file.imports_and_functions(imports);
    file.tables();
    file.globals(|_, _| unreachable!("an object imports each global that has no symbol"))?;
    file.exports(None, |symbol| symbol.export_name.as_deref())?;
    file.elements();

    let mut patched = vec![file.code()?, file.data(&segments)?];
    let mut debug_sections = Vec::new();
    for (name, bytes) in &dwarf.split {
        file.custom(name, bytes);
    }
    for (id, buffer) in dwarf.linked {
        let section = file.debug_section(id, buffer);
        debug_sections.push((id, section.section));
        patched.push(section);
    }

    let linking = Linking::new(&spaces, &segments, &addresses, &debug_sections);
    file.custom("linking", &linking.section());
    for section in patched.iter().filter(|section| !section.patches.is_empty()) {
        file.custom(&format!("reloc.{}", section.name), &linking.relocations(section));
    }
    // Where thread-local data or atomics have become ordinary ones, the linker must refuse threads.
    let is_stripped =
        |(id, symbol): (_, &Symbol)| symbol.is_thread_local && !spaces.is_thread_local(id);
    let needs_one_thread = definitions.present(module).any(is_stripped)
        || module.functions.iter().any(|function| function.needs_one_thread);
    Ok(file.finish(needs_one_thread.then_some("shared-mem")))
}

/// The segments, and the address that each data object has until it is linked.
fn lay_out(module: &Module) -> Result<(Vec<Segment<'_>>, Vec<u32>), Error> {
    let (mut segments, mut addresses, mut end) = (Vec::new(), vec![0; module.data.len()], 0_u64);
    for members in members_of_segments(module) {
        let objects: Vec<_> = members.iter().map(|&index| &module.data[index]).collect();
        let mut segment = Segment { addresses: 0..0, objects };
        end = end.next_multiple_of(segment.alignment().into());
        let start = end;
        for (index, data) in members.into_iter().zip(&segment.objects) {
            end = end.next_multiple_of(data.alignment.into());
            addresses[index] = end as u32;
            end += data.contents.size();
            check_data_size(&module.symbols[data.symbol], end)?;
        }
        segment.addresses = start as u32..end as u32;
        segments.push(segment);
    }
    Ok((segments, addresses))
}

/// The indices of the data in each segment. A linker keeps or drops a segment as a whole, and
/// programs count on that for what they put in one section.
fn members_of_segments(module: &Module) -> Vec<Vec<usize>> {
    let (mut segments, mut named) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    let has_threads = module.has_atomics();
    for (index, data) in module.data.iter().enumerate() {
        let (symbol, next) = (&module.symbols[data.symbol], segments.len());
        let (section, is_thread_local) =
            (symbol.section.as_ref(), has_threads && symbol.is_thread_local);
        let own = section.map_or(next, |name| {
            *named.entry((name, &symbol.comdat, is_thread_local)).or_insert(next)
        });
        segments.resize_with(next.max(own + 1), Vec::new);
        segments[own].push(index);
    }
    segments
}
