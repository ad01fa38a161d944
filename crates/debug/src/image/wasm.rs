//! Reading a linked wasm module.

use anyhow::Result;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, KnownCustom, Name, Operator,
    Parser, Payload, TypeRef,
};

use super::{Code, Extent, Image};

pub(super) fn read(bytes: &[u8], image: &mut Image) -> Result<()> {
    let mut imported_functions = 0;
    let mut globals: Vec<Option<u64>> = Vec::new();
    let mut slots: Vec<(u64, u32)> = Vec::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    match import?.ty {
                        TypeRef::Func(_) => imported_functions += 1,
                        TypeRef::Global(_) => globals.push(None),
                        _ => {}
                    }
                }
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    globals.push(constant(&global?.init_expr));
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    if export.kind == ExternalKind::Global
                        && let Some(&Some(address)) = globals.get(export.index as usize)
                    {
                        image.data_symbols.insert(export.name.to_owned(), address);
                    }
                }
            }
            Payload::ElementSection(section) => {
                for element in section {
                    let element = element?;
                    if let ElementKind::Active { offset_expr, .. } = &element.kind
                        && let Some(first) = constant(offset_expr)
                        && let ElementItems::Functions(functions) = element.items
                    {
                        for (slot, function) in (first..).zip(functions) {
                            slots.push((slot, function?));
                        }
                    }
                }
            }
            Payload::CodeSectionStart { unchecked_range, .. } => {
                image.code_offset = unchecked_range.start
            }
            Payload::CodeSectionEntry(body) => {
                let range = body.range();
                let entry = body.get_operators_reader()?.original_position();
                image.functions.push(Code {
                    name: format!("function {}", imported_functions + image.functions.len()),
                    range: range.start - image.code_offset..range.end - image.code_offset,
                    entry: entry - image.code_offset,
                });
            }
            Payload::DataSection(section) => {
                for data in section {
                    let data = data?;
                    if let DataKind::Active { offset_expr, .. } = &data.kind
                        && let Some(address) = constant(offset_expr)
                    {
                        let end = data.range.end as usize;
                        image.memory.push(Extent { address, file: end - data.data.len()..end });
                    }
                }
            }
            Payload::CustomSection(section) => {
                let start = section.data_offset() as usize;
                let extent = Extent { address: 0, file: start..start + section.data().len() };
                image.sections.insert(section.name().to_owned(), extent);
                if let KnownCustom::Name(names) = section.as_known() {
                    name_functions(names, imported_functions, &mut image.functions)?;
                }
            }
            _ => {}
        }
    }
    for (slot, function) in slots {
        let defined = (function as usize).checked_sub(imported_functions);
        if let Some(code) = defined.and_then(|index| image.functions.get(index)) {
            image.table.insert(slot, code.entry);
        }
    }
    image.imported_functions = imported_functions;
    Ok(())
}

fn name_functions(
    section: wasmparser::NameSectionReader<'_>,
    imported: usize,
    functions: &mut [Code],
) -> Result<()> {
    for subsection in section {
        let Name::Function(names) = subsection? else { continue };
        for naming in names {
            let naming = naming?;
            let defined = (naming.index as usize).checked_sub(imported);
            if let Some(code) = defined.and_then(|index| functions.get_mut(index)) {
                naming.name.clone_into(&mut code.name);
            }
        }
    }
    Ok(())
}

fn constant(expression: &ConstExpr<'_>) -> Option<u64> {
    match expression.get_operators_reader().read().ok()? {
        Operator::I32Const { value } => Some(value.cast_unsigned().into()),
        _ => None,
    }
}
