//! Writes the instrumented copy of a module.
//!
//! All that is new goes at the end of its section, so no index changes and the rest is copied as it is.

use std::collections::BTreeMap;

use anyhow::Result;
use wasm_encoder::{
    BlockType, BranchHints, CodeSection, ConstExpr, Encode, ExportKind, Function, GlobalType,
    MemoryType, Module, RawSection, RefType, SectionId, TableType, ValType,
};
use wasmparser::types::TypesRef;
use wasmparser::{BinaryReader, Parser, Payload};

use super::fast::{Added, Body};
use super::shadow::Layout;
use crate::image::Image;

pub const SHADOW: &str = "varloc-debug.shadow";
pub const TOP: &str = "varloc-debug.top";
/// It has each run's slow path, and then the host's function that fills in one that is missing.
pub const TABLE: &str = "varloc-debug.table";
/// The program's own memory.
pub const MEMORY: &str = "varloc-debug.memory";
/// The program's start function, which must wait until the table is filled.
pub const START: &str = "varloc-debug.start";

/// The name of one of the program's own globals.
pub fn global(index: u32) -> String {
    format!("varloc-debug.global.{index}")
}

/// The sections before the code, as a module must order them.
const ORDER: [SectionId; 11] = [
    SectionId::Type,
    SectionId::Import,
    SectionId::Function,
    SectionId::Table,
    SectionId::Memory,
    SectionId::Tag,
    SectionId::Global,
    SectionId::Export,
    SectionId::Start,
    SectionId::Element,
    SectionId::DataCount,
];

pub fn added(types: TypesRef<'_>, layout: Layout) -> Added {
    Added {
        memory: types.memory_count(),
        top: types.global_count(),
        slow: types.function_count(),
        layout,
    }
}

/// The copy has no custom section but its branch hints.
pub fn write(image: &Image, types: TypesRef<'_>, added: Added, bodies: &[Body]) -> Result<Vec<u8>> {
    let mut sections = Sections::read(&image.bytes)?;
    let (ty, table) = (types.core_type_count_in_module(), types.table_count());
    sections.append(SectionId::Type, |out| {
        const FUNCTION_TYPE: u8 = 0x60;
        out.push(FUNCTION_TYPE);
        [ValType::I32; 2][..].encode(out);
        0_u32.encode(out);
    })?;
    sections.append(SectionId::Function, |out| ty.encode(out))?;
    let runs = added.layout.runs();
    let element_type = RefType::FUNCREF;
    let table_type = TableType {
        element_type,
        table64: false,
        minimum: u64::from(runs) + 1,
        maximum: None,
        shared: false,
    };
    sections.append(SectionId::Table, |out| table_type.encode(out))?;
    let pages = added.layout.pages();
    let shadow = MemoryType {
        minimum: pages,
        maximum: Some(pages),
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    sections.append(SectionId::Memory, |out| shadow.encode(out))?;
    sections.append(SectionId::Global, |out| {
        GlobalType { val_type: ValType::I32, mutable: true, shared: false }.encode(out);
        ConstExpr::i32_const(0).encode(out);
    })?;

    let mut exports = vec![
        (SHADOW.to_owned(), ExportKind::Memory, added.memory),
        (TOP.to_owned(), ExportKind::Global, added.top),
        (TABLE.to_owned(), ExportKind::Table, table),
    ];
    exports.extend((0..added.memory).map(|index| (MEMORY.to_owned(), ExportKind::Memory, index)));
    exports.extend((0..added.top).map(|index| (global(index), ExportKind::Global, index)));
    if let Some(start) = sections.0.remove(&SectionId::Start.into()) {
        let function = BinaryReader::new(&start.content, 0).read_var_u32()?;
        exports.push((START.to_owned(), ExportKind::Func, function));
    }
    for (name, kind, index) in exports {
        sections.append(SectionId::Export, |out| {
            name.as_str().encode(out);
            kind.encode(out);
            index.encode(out);
        })?;
    }

    let (mut hints, mut code) = (BranchHints::new(), CodeSection::new());
    for (index, body) in (added.slow - bodies.len() as u32..).zip(bodies) {
        hints.function_hints(index, body.hints.iter().copied());
        code.raw(&body.bytes);
    }
    code.function(&dispatcher(table, ty, runs));

    let mut module = Module::new();
    ORDER.into_iter().for_each(|id| sections.write(id, &mut module));
    module.section(&hints).section(&code);
    sections.write(SectionId::Data, &mut module);
    Ok(module.finish())
}

/// The function that calls a slow path. The same code in each run would take longer to compile.
fn dispatcher(table: u32, ty: u32, runs: u32) -> Function {
    let (frame, run) = (0, 1);
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.local_get(run).table_get(table).ref_is_null().if_(BlockType::Empty);
    code.local_get(frame)
        .local_get(run)
        .i32_const(runs.cast_signed())
        .call_indirect(table, ty)
        .end();
    code.local_get(frame).local_get(run).local_get(run).call_indirect(table, ty).end();
    function
}

/// A module's sections, by their ids.
struct Sections(BTreeMap<u8, Section>);

#[derive(Default)]
struct Section {
    /// Once it has been added to, its number of items, which `content` then lacks.
    count: Option<u32>,
    content: Vec<u8>,
}

impl Sections {
    fn read(module: &[u8]) -> Result<Sections> {
        let mut sections = BTreeMap::new();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::CustomSection(_) | Payload::CodeSectionStart { .. } => {}
                payload => sections.extend(payload.as_section().map(|(id, range)| {
                    let content = module[range.start as usize..range.end as usize].to_vec();
                    (id, Section { count: None, content })
                })),
            }
        }
        Ok(Sections(sections))
    }

    fn append(&mut self, id: SectionId, item: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let Section { count, content } = self.0.entry(id.into()).or_default();
        if count.is_none() && !content.is_empty() {
            let mut reader = BinaryReader::new(content, 0);
            *count = Some(reader.read_var_u32()?);
            content.drain(..reader.current_position());
        }
        *count.get_or_insert(0) += 1;
        item(content);
        Ok(())
    }

    fn write(&self, id: SectionId, module: &mut Module) {
        let Some(Section { count, content }) = self.0.get(&id.into()) else { return };
        let mut data = Vec::new();
        count.inspect(|count| count.encode(&mut data));
        data.extend(content);
        module.section(&RawSection { id: id.into(), data: &data });
    }
}
