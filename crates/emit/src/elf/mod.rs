//! Relocatable ELF objects for AArch64, through the `object` crate.

mod debug;
mod frames;
mod headers;
mod notes;
mod relocations;
mod sections;
mod symbols;

use cranelift_entity::SecondaryMap;
use object::write::{self, Object, SectionId};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, elf};

pub(crate) use self::debug::dwo;
use self::sections::{Class, Key, Sections};
use crate::buffer::Buffer;
use crate::module::definitions::{Definitions, Owner};
use crate::{Binding, Contents, Error, Initialiser, Module, Options, SymbolId, dwarf};

/// An object in the making.
struct File<'a> {
    module: &'a Module,
    definitions: &'a Definitions,
    object: Object<'a>,
    sections: Sections<'a>,
    functions: Vec<Position>,
    /// A common object has no position.
    data: Vec<Option<Position>>,
    symbols: SecondaryMap<SymbolId, Option<write::SymbolId>>,
    /// A local twin for each symbol that binds locally.
    local_aliases: SecondaryMap<SymbolId, Option<write::SymbolId>>,
}

/// An offset in a section.
type Position = (SectionId, u64);

pub(crate) fn object(
    module: &Module,
    definitions: &Definitions,
    dwarf: dwarf::Sections,
    options: &Options,
) -> Result<Vec<u8>, Error> {
    let classes = Class::of_all_data(module);
    sections::check_filler(module, &classes)?;
    let mut file = File {
        module,
        definitions,
        object: empty_object(),
        sections: Sections::default(),
        functions: Vec::new(),
        data: Vec::new(),
        symbols: SecondaryMap::new(),
        local_aliases: SecondaryMap::new(),
    };
    if !module.source_name.is_empty() {
        file.object.add_file_symbol(module.source_name.replace('\0', "").into_bytes());
    }
    file.place_functions(options.function_sections);
    file.place_data(&classes, options.data_sections);
    file.add_symbols()?;
    file.relocate_definitions()?;
    file.add_initialisers(&module.constructors, ".init_array")?;
    file.add_initialisers(&module.destructors, ".fini_array")?;
    file.add_frames()?;
    file.add_dwarf(dwarf, options.compression)?;
    file.add_groups();
    file.add_notes();
    let mut bytes = file.object.write().map_err(|cause| Error::encoding("an ELF file", cause))?;
    file.complete_headers(&mut bytes);
    Ok(bytes)
}

fn empty_object<'a>() -> Object<'a> {
    Object::new(BinaryFormat::Elf, Architecture::Aarch64, Endianness::Little)
}

impl File<'_> {
    fn position(&self, owner: Owner) -> Option<Position> {
        match owner {
            Owner::Function(index) => Some(self.functions[index as usize]),
            Owner::Data(index) => self.data[index as usize],
        }
    }

    /// The section that has the definition of `symbol`.
    fn section_of(&self, symbol: SymbolId) -> Option<SectionId> {
        Some(self.position(self.definitions.get(symbol)?.owner)?.0)
    }

    fn place_functions(&mut self, is_apart: bool) {
        // The section that the last function left in the middle of instructions.
        let mut in_code = None;
        for function in &self.module.functions {
            let symbol = &self.module.symbols[function.symbol];
            let key = Key::of_symbol(symbol, Class::of_function(function), is_apart);
            let section = self.sections.get(&mut self.object, key);
            let alignment = function.alignment.max(4);
            if !function.prefix.is_empty() {
                self.place_prefix(section, &function.prefix, alignment);
                in_code = None;
            }
            let start = self.object.append_section_data(section, &function.code, alignment.into());
            self.functions.push((section, start));
            if in_code.replace(section) != Some(section) {
                self.add_label("$x", (section, start));
            }
            if (function.instruction_size() as usize) < function.code.len() {
                self.add_label("$d", (section, start + u64::from(function.instruction_size())));
                in_code = None;
            }
        }
    }

    /// Pads before the prefix, so that aligned code can follow it at once.
    fn place_prefix(&mut self, section: SectionId, prefix: &[u8], alignment: u32) {
        let mut bytes = vec![0; prefix.len().next_multiple_of(alignment as usize) - prefix.len()];
        bytes.extend(prefix);
        let start = self.object.append_section_data(section, &bytes, alignment.into());
        self.add_label("$d", (section, start));
    }

    fn place_data(&mut self, classes: &[Class], is_apart: bool) {
        for (data, &class) in self.module.data.iter().zip(classes) {
            let symbol = &self.module.symbols[data.symbol];
            if symbol.binding == Binding::Common && !symbol.is_thread_local {
                self.data.push(None);
                continue;
            }
            let id = self.sections.get(&mut self.object, Key::of_symbol(symbol, class, is_apart));
            let (size, alignment) = (data.contents.size(), data.alignment.into());
            let section = self.object.section_mut(id);
            let start = match &data.contents {
                _ if section.is_bss() => section.append_bss(size, alignment),
                Contents::Bytes(bytes) => section.append_data(bytes, alignment),
                Contents::Zeros(_) => section.append_data(&vec![0; size as usize], alignment),
            };
            self.data.push(Some((id, start)));
        }
    }

    fn add_initialisers(&mut self, initialisers: &[Initialiser], array: &str) -> Result<(), Error> {
        for initialiser in initialisers {
            let name = match initialiser.priority {
                Initialiser::DEFAULT_PRIORITY => array.to_owned(),
                priority => format!("{array}.{priority:05}"),
            };
            let module = self.module;
            let group = initialiser.associated.and_then(|id| module.symbols[id].comdat.as_deref());
            let section =
                self.sections.get(&mut self.object, Key::new(name, Class::Writable, group));
            let offset = self.object.append_section_data(section, &[0; 8], 8);
            let function = self.symbol(initialiser.function);
            self.relocate((section, offset), elf::R_AARCH64_ABS64, function, 0)?;
        }
        Ok(())
    }

    fn add_frames(&mut self) -> Result<(), Error> {
        if self.module.functions.is_empty() {
            return Ok(());
        }
        let Buffer { bytes, holes } = frames::table(self.module)?;
        let section =
            self.object.add_section(vec![], b".eh_frame".into(), SectionKind::ReadOnlyData);
        self.object.set_section_data(section, bytes, 8);
        holes.iter().try_for_each(|hole| self.fill(section, hole, elf::R_AARCH64_PREL32, &[]))
    }
}
