//! A WebAssembly object, read into what the text is printed from.

use rustc_hash::FxHashMap;
use wasmparser::{
    ComdatSymbolKind, DefinedDataSymbol, FuncType, FunctionBody, GlobalType, InitFunc, KnownCustom,
    Linking, Operator, Parser, Payload, RelocationEntry, SymbolFlags, SymbolInfo, TableType,
    TypeRef,
};

use crate::error::Error;

#[derive(Default)]
pub struct File<'a> {
    pub types: Vec<FuncType>,
    /// The type of each function, the imported ones first. The same goes for the next three.
    pub functions: Vec<Entity<'a, u32>>,
    pub globals: Vec<Entity<'a, GlobalType>>,
    pub tables: Vec<Entity<'a, TableType>>,
    pub tags: Vec<Entity<'a, u32>>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub segments: Vec<Segment<'a>>,
    /// Those that are no part of the linking information, by their indices.
    pub custom_sections: Vec<(u32, &'a str, Bytes<'a>)>,
    pub symbols: Vec<Symbol<'a>>,
    pub constructors: Vec<InitFunc>,
    /// The name that each exported function has, by its index.
    pub exports: FxHashMap<u32, &'a str>,
    /// Those of all sections, in order. Their offsets count from the start of the file.
    relocations: Vec<RelocationEntry>,
}

/// A function, a global, a table or a tag.
pub struct Entity<'a, T> {
    pub ty: T,
    /// Its module and its name there.
    pub import: Option<(&'a str, &'a str)>,
    pub comdat: Option<&'a str>,
}

/// Some bytes of the file, and their offset.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

pub struct Segment<'a> {
    pub contents: Bytes<'a>,
    /// From the linking information.
    pub heading: Option<wasmparser::Segment<'a>>,
    pub comdat: Option<&'a str>,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub flags: SymbolFlags,
    pub kind: Kind,
}

/// What a symbol names, with its index.
#[derive(Clone, Copy)]
pub enum Kind {
    Function(u32),
    Data(Option<DefinedDataSymbol>),
    Global(u32),
    Table(u32),
    Tag(u32),
    Section(u32),
}

fn defined<'a, T>(ty: T) -> Entity<'a, T> {
    Entity { ty, import: None, comdat: None }
}

/// The assembler has no text for a global's first value, and would make it zero.
fn require_zero(value: &wasmparser::ConstExpr<'_>) -> Result<(), Error> {
    match value.get_operators_reader().read()? {
        Operator::I32Const { value: 0 }
        | Operator::I64Const { value: 0 }
        | Operator::RefNull { .. } => Ok(()),
        Operator::F32Const { value } if value.bits() == 0 => Ok(()),
        Operator::F64Const { value } if value.bits() == 0 => Ok(()),
        _ => Err(Error::Unprintable("a wasm global that doesn't start at zero".into())),
    }
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        // Where the contents of each section start.
        let (mut file, mut starts) = (File::default(), Vec::new());
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            starts.extend(payload.as_section().map(|(_, range)| range.start));
            let Payload::CustomSection(section) = payload else {
                file.add_section(payload)?;
                continue;
            };
            let (index, start) = (starts.len() - 1, section.data_offset());
            starts[index] = start;
            match section.as_known() {
                KnownCustom::Linking(parts) => {
                    parts.into_iter().try_for_each(|it| file.add_linking(it?))?
                }
                KnownCustom::Reloc(list) => {
                    let start = starts[list.section_index() as usize] as u32;
                    for entry in list.entries() {
                        file.relocations.push(
                            entry.map(|it| RelocationEntry { offset: start + it.offset, ..it })?,
                        );
                    }
                }
                _ => {
                    let contents = Bytes { start, bytes: section.data() };
                    file.custom_sections.push((index as u32, section.name(), contents));
                }
            }
        }
        file.relocations.sort_by_key(|relocation| relocation.offset);
        Ok(file)
    }

    /// The relocations of the bytes from `start` to `end`.
    pub fn relocations_in(&self, start: u64, end: u64) -> &[RelocationEntry] {
        let before = |offset| self.relocations.partition_point(|it| u64::from(it.offset) < offset);
        &self.relocations[before(start)..before(end)]
    }

    fn add_section(&mut self, payload: Payload<'a>) -> Result<(), Error> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.add_import(import?);
                }
            }
            Payload::FunctionSection(all) => {
                all.into_iter().try_for_each(|it| it.map(|ty| self.functions.push(defined(ty))))?;
            }
            Payload::GlobalSection(all) => {
                for global in all {
                    let global = global?;
                    require_zero(&global.init_expr)?;
                    self.globals.push(defined(global.ty));
                }
            }
            Payload::TableSection(all) => {
                for table in all {
                    self.tables.push(defined(table?.ty));
                }
            }
            Payload::TagSection(all) => {
                for tag in all {
                    self.tags.push(defined(tag?.func_type_idx));
                }
            }
            Payload::ExportSection(all) => {
                self.exports = all
                    .into_iter()
                    .map(|it| it.map(|it| (it.index, it.name)))
                    .collect::<Result<_, _>>()?;
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(all) => {
                for segment in all {
                    let wasmparser::Data { data: bytes, range, .. } = segment?;
                    let contents = Bytes { start: range.end - bytes.len() as u64, bytes };
                    self.segments.push(Segment { contents, heading: None, comdat: None });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_import(&mut self, import: wasmparser::Import<'a>) {
        let (ty, import, comdat) = (import.ty, Some((import.module, import.name)), None);
        match ty {
            TypeRef::Func(ty) => self.functions.push(Entity { ty, import, comdat }),
            TypeRef::Global(ty) => self.globals.push(Entity { ty, import, comdat }),
            TypeRef::Table(ty) => self.tables.push(Entity { ty, import, comdat }),
            TypeRef::Tag(tag) => self.tags.push(Entity { ty: tag.func_type_idx, import, comdat }),
            _ => {}
        }
    }

    fn add_linking(&mut self, part: Linking<'a>) -> Result<(), Error> {
        match part {
            Linking::SymbolTable(all) => {
                for symbol in all {
                    self.symbols.push(self.symbol(symbol?));
                }
            }
            Linking::SegmentInfo(all) => {
                for (segment, heading) in self.segments.iter_mut().zip(all) {
                    segment.heading = Some(heading?);
                }
            }
            Linking::InitFuncs(all) => {
                self.constructors = all.into_iter().collect::<Result<_, _>>()?
            }
            Linking::ComdatInfo(all) => {
                for comdat in all {
                    let wasmparser::Comdat { name, symbols, .. } = comdat?;
                    for member in symbols {
                        let wasmparser::ComdatSymbol { kind, index } = member?;
                        match kind {
                            ComdatSymbolKind::Data => {
                                self.segments[index as usize].comdat = Some(name)
                            }
                            ComdatSymbolKind::Func => {
                                self.functions[index as usize].comdat = Some(name)
                            }
                            _ => return Err(Error::Unprintable(format!("the group `{name}`"))),
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A symbol with no name of its own has that of its import.
    fn symbol(&self, symbol: SymbolInfo<'a>) -> Symbol<'a> {
        let (flags, name, kind) = match symbol {
            SymbolInfo::Func { flags, index, name } => (flags, name, Kind::Function(index)),
            SymbolInfo::Data { flags, name, symbol } => (flags, Some(name), Kind::Data(symbol)),
            SymbolInfo::Global { flags, index, name } => (flags, name, Kind::Global(index)),
            SymbolInfo::Table { flags, index, name } => (flags, name, Kind::Table(index)),
            SymbolInfo::Event { flags, index, name } => (flags, name, Kind::Tag(index)),
            SymbolInfo::Section { flags, section } => (flags, None, Kind::Section(section)),
        };
        Symbol { name: name.or(self.import(kind).map(|it| it.1)).unwrap_or_default(), flags, kind }
    }

    pub fn import(&self, kind: Kind) -> Option<(&'a str, &'a str)> {
        match kind {
            Kind::Function(index) => self.functions[index as usize].import,
            Kind::Global(index) => self.globals[index as usize].import,
            Kind::Table(index) => self.tables[index as usize].import,
            Kind::Tag(index) => self.tags[index as usize].import,
            Kind::Data(_) | Kind::Section(_) => None,
        }
    }
}
