//! The sections that objects and finished modules write alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wasm_encoder::{
    ConstExpr, CustomSection, ElementSection, Elements, Encode, EntityType, ExportKind,
    ExportSection, FunctionSection, GlobalSection, ImportSection, ProducersField, ProducersSection,
    RawSection, Section, SectionId, TableSection, TagKind, TagType, TypeSection,
};

use super::ENVIRONMENT;
use super::patch::{Kind, Patch, Subject};
use super::spaces::Spaces;
use super::variables::{Global, Table, initialiser, value_type};
use crate::buffer::Buffer;
use crate::module::definitions::Owner;
use crate::{Contents, Data, Error, Symbol, SymbolId};

/// `unreachable`, and then `nop`s to the length of a call.
const TRAP: [u8; 6] = [0, 1, 1, 1, 1, 1];

/// A file in the making.
pub(super) struct File<'a> {
    pub(super) spaces: &'a Spaces<'a>,
    /// Where each data symbol is in memory. One that is missing is at 0.
    pub(super) addresses: SecondaryMap<SymbolId, u32>,
    /// Where each function's code is in the code section, once that is written.
    code_offsets: Vec<u32>,
    bytes: Vec<u8>,
    section_count: u32,
}

/// A section that has been written, and its relocations.
pub(super) struct Patched {
    pub(super) section: u32,
    pub(super) name: &'static str,
    pub(super) patches: Vec<Patch>,
}

/// A stretch of memory that the file fills: with these objects, and with zeros between them.
pub(super) struct Segment<'a> {
    pub(super) addresses: Range<u32>,
    pub(super) objects: Vec<&'a Data>,
}

impl<'a> File<'a> {
    /// A file whose data objects are at these addresses. It starts with its types.
    pub(super) fn new(spaces: &'a Spaces<'a>, data_addresses: &[u32]) -> Self {
        let mut addresses = SecondaryMap::new();
        for id in spaces.module.symbols.keys() {
            if let Some(definition) = spaces.definitions.get(id)
                && let Owner::Data(index) = definition.owner
            {
                addresses[id] = data_addresses[index as usize] + definition.offset as u32;
            }
        }
        let bytes = wasm_encoder::Module::new().finish();
        let mut file = File { spaces, addresses, code_offsets: vec![], bytes, section_count: 0 };

        let mut types = TypeSection::new();
        for ty in &spaces.types {
            types
                .ty()
                .function(ty.parameters.iter().map(value_type), ty.results.iter().map(value_type));
        }
        file.section(&types);
        file
    }

    /// Appends a section, and gives its index.
    pub(super) fn section(&mut self, section: &impl Section) -> u32 {
        section.append_to(&mut self.bytes);
        self.section_count += 1;
        self.section_count - 1
    }

    pub(super) fn custom(&mut self, name: &str, data: &[u8]) -> u32 {
        self.section(&CustomSection { name: name.into(), data: data.into() })
    }

    /// Adds the imported globals and tables to `imports`.
    pub(super) fn import_variables(&self, imports: &mut ImportSection) {
        let module = self.spaces.module;
        for global in &self.spaces.globals.imported {
            imports.import(global.source(module), global.name(module), global.ty(module));
        }
        for table in &self.spaces.tables.imported {
            imports.import(
                ENVIRONMENT,
                table.name(module),
                table.ty(module, self.spaces.table.len()),
            );
        }
    }

    /// Writes `imports` and the imported functions, and then the types of the defined ones.
    pub(super) fn imports_and_functions(&mut self, mut imports: ImportSection) {
        for &(id, ty) in &self.spaces.imports {
            import(&mut imports, &self.spaces.module.symbols[id], EntityType::Function(ty));
        }
        self.section(&imports);
        let mut functions = FunctionSection::new();
        for &ty in &self.spaces.function_types {
            functions.function(ty);
        }
        self.section(&functions);
    }

    /// Writes the tables that the file defines.
    pub(super) fn tables(&mut self) {
        let mut tables = TableSection::new();
        for table in &self.spaces.tables.defined {
            tables.table(table.ty(self.spaces.module, self.spaces.table.len()));
        }
        if !tables.is_empty() {
            self.section(&tables);
        }
    }

    /// Writes the globals that the file defines. `supplied` gives the values of those with no symbol.
    pub(super) fn globals(
        &mut self,
        supplied: impl Fn(&Self, Global) -> Result<u32, Error>,
    ) -> Result<(), Error> {
        let (module, mut globals) = (self.spaces.module, GlobalSection::new());
        for &global in &self.spaces.globals.defined {
            let value = match global {
                Global::Named(symbol) => initialiser(module, symbol),
                _ => ConstExpr::i32_const(supplied(self, global)? as i32),
            };
            globals.global(global.ty(module), &value);
        }
        if !globals.is_empty() {
            self.section(&globals);
        }
        Ok(())
    }

    /// Writes the exports: `memory` if it has a name, and the defined functions that have one.
    pub(super) fn exports(
        &mut self,
        memory: Option<&str>,
        name_of: impl Fn(&Symbol) -> Option<&str>,
    ) -> Result<(), Error> {
        let mut exports = ExportSection::new();
        let mut names: rustc_hash::FxHashSet<_> = memory.into_iter().collect();
        if let Some(name) = memory {
            exports.export(name, ExportKind::Memory, 0);
        }
        for (id, symbol) in &self.spaces.module.symbols {
            let number = self.spaces.definitions.get(id).and(self.spaces.numbers[id]);
            if let Some((name, number)) = name_of(symbol).zip(number) {
                if !names.insert(name) {
                    return Err(Error::invalid(symbol, "is exported under a name that is taken"));
                }
                exports.export(name, ExportKind::Func, number);
            }
        }
        if !exports.is_empty() {
            self.section(&exports);
        }
        Ok(())
    }

    pub(super) fn elements(&mut self) {
        if !self.spaces.table.is_empty() {
            let functions = Elements::Functions(Cow::Borrowed(&self.spaces.table));
            let table = Some(self.spaces.tables.number(Table::Functions)).filter(|&it| it != 0);
            self.section(ElementSection::new().active(table, &ConstExpr::i32_const(1), functions));
        }
    }

    pub(super) fn code(&mut self) -> Result<Patched, Error> {
        let functions = &self.spaces.module.functions;
        let mut payload = Vec::with_capacity(functions.iter().map(|f| f.code.len() + 5).sum());
        let mut patches = Vec::new();
        functions.len().encode(&mut payload);
        for function in functions {
            function.code.len().encode(&mut payload);
            let start = payload.len() as u32;
            self.code_offsets.push(start);
            payload.extend_from_slice(&function.code);
            for relocation in &function.relocations {
                let patch = Patch::new(self.spaces, relocation, start)?;
                match (patch.kind, patch.subject) {
                    (Kind::FunctionIndexLeb, Subject::Symbol(callee))
                        if self.spaces.numbers[callee].is_none() =>
                    {
                        payload[patch.offset as usize - 1..][..TRAP.len()].copy_from_slice(&TRAP);
                    }
                    _ => patch.fill(&mut payload, self.value(&patch)),
                }
                patches.push(patch);
            }
        }
        let section = self.section(&RawSection { id: SectionId::Code.into(), data: &payload });
        Ok(Patched { section, name: "CODE", patches })
    }

    pub(super) fn data(&mut self, segments: &[Segment<'_>]) -> Result<Patched, Error> {
        let mut count = Vec::new();
        segments.len().encode(&mut count);
        let sizes = segments.iter().map(|it| it.header().len() + it.addresses.len());
        let size = count.len() + sizes.sum::<usize>();
        self.bytes.push(SectionId::Data.into());
        size.encode(&mut self.bytes);

        // Memory that is allocated as zeros and never written costs nothing, however much it is.
        let mut bytes = vec![0; self.bytes.len() + size];
        let (earlier, payload) = bytes.split_at_mut(self.bytes.len());
        earlier.copy_from_slice(&self.bytes);
        let (mut end, mut patches) = (put(payload, 0, &count), Vec::new());
        for segment in segments {
            let start = put(payload, end, &segment.header());
            for data in &segment.objects {
                let offset = self.addresses[data.symbol] - segment.addresses.start;
                self.put_data(data, payload, start as u32 + offset, &mut patches)?;
            }
            end = start + segment.addresses.len();
        }
        self.bytes = bytes;
        self.section_count += 1;
        Ok(Patched { section: self.section_count - 1, name: "DATA", patches })
    }

    fn put_data(
        &self,
        data: &Data,
        payload: &mut [u8],
        start: u32,
        patches: &mut Vec<Patch>,
    ) -> Result<(), Error> {
        if let Contents::Bytes(bytes) = &data.contents {
            put(payload, start as usize, bytes);
        }
        for relocation in &data.relocations {
            let patch = Patch::new(self.spaces, relocation, start)?;
            let origin = match patch.kind {
                Kind::MemoryAddressRelativeI32 => self.addresses[data.symbol] + relocation.offset,
                _ => 0,
            };
            patch.fill(payload, self.value(&patch).wrapping_sub(origin));
            patches.push(patch);
        }
        Ok(())
    }

    pub(super) fn debug_section(&mut self, id: gimli::SectionId, mut buffer: Buffer) -> Patched {
        let patches: Vec<_> =
            buffer.holes.iter().map(|hole| Patch::of_hole(self.spaces, hole)).collect();
        for patch in &patches {
            patch.fill(&mut buffer.bytes, self.value(patch));
        }
        Patched { section: self.custom(id.name(), &buffer.bytes), name: id.name(), patches }
    }

    /// Ends the file with the module's own custom sections, its producer, and the features that it
    /// uses and that it rules out.
    pub(super) fn finish(mut self, ruled_out: Option<&str>) -> Vec<u8> {
        let mut joined = BTreeMap::<&str, Vec<u8>>::new();
        for (name, contents) in &self.spaces.module.custom_sections {
            joined.entry(name).or_default().extend(contents);
        }
        for (name, contents) in joined {
            self.custom(name, &contents);
        }
        let mut tools = ProducersField::new();
        tools.value("varloc", env!("CARGO_PKG_VERSION"));
        self.section(ProducersSection::new().field("processed-by", &tools));

        let used = self.spaces.module.features.iter().map(|feature| (feature.as_str(), b'+'));
        let features: BTreeMap<_, _> =
            used.chain(ruled_out.map(|feature| (feature, b'-'))).collect();
        let mut payload = Vec::new();
        features.len().encode(&mut payload);
        for (feature, prefix) in features {
            payload.push(prefix);
            feature.encode(&mut payload);
        }
        self.custom("target_features", &payload);
        self.bytes
    }

    /// The value of a patch in this file, before its addend.
    fn value(&self, patch: &Patch) -> u32 {
        match (patch.subject, patch.kind) {
            (Subject::Symbol(id), Kind::FunctionIndexLeb | Kind::TagIndexLeb) => {
                self.spaces.numbers[id].unwrap_or(0)
            }
            (
                Subject::Symbol(id),
                Kind::TableIndexSleb | Kind::TableIndexRelativeSleb | Kind::TableIndexI32,
            ) => self.spaces.slot(id),
            (Subject::Symbol(id), _) => self.addresses[id],
            (Subject::Code(function), _) => self.code_offsets[function as usize],
            (Subject::Type(number), _) => number,
            (Subject::Global(global), _) => self.spaces.globals.number(global),
            (Subject::Table(table), _) => self.spaces.tables.number(table),
            (Subject::Section(_), _) => 0,
        }
    }
}

impl Segment<'_> {
    pub(super) fn alignment(&self) -> u32 {
        self.objects.iter().map(|data| data.alignment).max().unwrap_or(1)
    }

    fn header(&self) -> Vec<u8> {
        const ACTIVE: u8 = 0;
        let mut header = vec![ACTIVE];
        ConstExpr::i32_const(self.addresses.start as i32).encode(&mut header);
        self.addresses.len().encode(&mut header);
        header
    }
}

/// Copies `bytes` to `at` in `payload`, and gives their end.
fn put(payload: &mut [u8], at: usize, bytes: &[u8]) -> usize {
    payload[at..][..bytes.len()].copy_from_slice(bytes);
    at + bytes.len()
}

pub(super) fn import(imports: &mut ImportSection, symbol: &Symbol, ty: EntityType) {
    let module = symbol.import_module.as_deref().unwrap_or(ENVIRONMENT);
    imports.import(module, symbol.import_name.as_ref().unwrap_or(&symbol.name), ty);
}

pub(super) fn tag_type(func_type_idx: u32) -> TagType {
    TagType { kind: TagKind::Exception, func_type_idx }
}

pub(super) fn memory_type(bytes: u64) -> wasm_encoder::MemoryType {
    wasm_encoder::MemoryType {
        minimum: bytes.div_ceil(super::PAGE_SIZE),
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    }
}
