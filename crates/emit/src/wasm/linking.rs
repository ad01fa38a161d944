//! The `linking` and `reloc.*` sections of an object.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use wasm_encoder::Encode;

use super::patch::Subject;
use super::sections::{Patched, Segment};
use super::spaces::Spaces;
use super::variables::{Global, Table};
use crate::module::definitions::Owner;
use crate::{Binding, Data, Symbol, SymbolId, SymbolKind, Visibility};

const VERSION: u32 = 2;

mod subsection {
    pub(super) const SEGMENTS: u8 = 5;
    pub(super) const CONSTRUCTORS: u8 = 6;
    pub(super) const COMDATS: u8 = 7;
    pub(super) const SYMBOLS: u8 = 8;
}

mod kind {
    pub(super) const FUNCTION: u8 = 0;
    pub(super) const DATA: u8 = 1;
    pub(super) const GLOBAL: u8 = 2;
    pub(super) const SECTION: u8 = 3;
    pub(super) const TAG: u8 = 4;
    pub(super) const TABLE: u8 = 5;

    pub(super) const COMDAT_DATA: u8 = 0;
    pub(super) const COMDAT_FUNCTION: u8 = 1;
}

mod flag {
    pub(super) const WEAK: u32 = 0x1;
    pub(super) const LOCAL: u32 = 0x2;
    pub(super) const HIDDEN: u32 = 0x4;
    pub(super) const UNDEFINED: u32 = 0x10;
    pub(super) const EXPORTED: u32 = 0x20;
    pub(super) const EXPLICIT_NAME: u32 = 0x40;
    pub(super) const NO_STRIP: u32 = 0x80;
    pub(super) const THREAD_LOCAL: u32 = 0x100;

    pub(super) const SEGMENT_STRINGS: u32 = 0x1;
    pub(super) const SEGMENT_THREAD_LOCAL: u32 = 0x2;
    pub(super) const SEGMENT_RETAIN: u32 = 0x4;
}

/// An object's symbol table.
pub(super) struct Linking<'a> {
    spaces: &'a Spaces<'a>,
    segments: &'a [Segment<'a>],
    /// The address of each data object.
    addresses: &'a [u32],
    table: Vector,
    /// The index of the segment of each data object's symbol.
    segment_of: SecondaryMap<SymbolId, u32>,
    symbols: SecondaryMap<SymbolId, u32>,
    /// For each function, a symbol that names this file's code whatever the linker picks.
    code: Vec<u32>,
    sections: Vec<(gimli::SectionId, u32)>,
    /// The symbol of each global.
    globals: Vec<u32>,
    /// The symbol of each table.
    tables: Vec<u32>,
}

/// A counted run of entries.
#[derive(Default)]
struct Vector {
    count: u32,
    bytes: Vec<u8>,
}

impl Vector {
    /// Counts one more entry, and gives the bytes to write it to.
    fn next(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.count.encode(out);
        out.extend_from_slice(&self.bytes);
    }
}

impl<'a> Linking<'a> {
    /// `debug_sections` gives the index of each in the file.
    pub(super) fn new(
        spaces: &'a Spaces<'a>,
        segments: &'a [Segment<'a>],
        addresses: &'a [u32],
        debug_sections: &[(gimli::SectionId, u32)],
    ) -> Self {
        let module = spaces.module;
        let mut this = Linking {
            spaces,
            segments,
            addresses,
            table: Vector::default(),
            segment_of: SecondaryMap::new(),
            symbols: SecondaryMap::new(),
            code: Vec::new(),
            sections: Vec::new(),
            globals: Vec::new(),
            tables: Vec::new(),
        };
        for (index, segment) in (0..).zip(segments) {
            segment.objects.iter().for_each(|data| this.segment_of[data.symbol] = index);
        }
        for (id, symbol) in spaces.definitions.present(module) {
            this.symbols[id] = this.table.count;
            this.add_symbol(id, symbol);
        }
        for (index, function) in (0..).zip(&module.functions) {
            // Through the public name, this file's DWARF would describe another file's code.
            let symbol = &module.symbols[function.symbol];
            let is_replaceable = symbol.binding == Binding::Weak || symbol.comdat.is_some();
            let number = if is_replaceable && function.description.is_some() {
                this.add(
                    kind::FUNCTION,
                    flag::LOCAL,
                    spaces.defined_function(index),
                    Some(&symbol.name),
                )
            } else {
                this.symbols[function.symbol]
            };
            this.code.push(number);
        }
        for (number, global) in spaces.globals.iter() {
            let symbol = match global {
                Global::Got(symbol) | Global::Named(symbol) => this.symbols[symbol],
                _ => this.add(kind::GLOBAL, flag::UNDEFINED, number, None),
            };
            this.globals.push(symbol);
        }
        for (number, table) in spaces.tables.iter() {
            let symbol = match table {
                // A linker gives the number 0 to a table that is imported without a symbol.
                Table::Functions if spaces.assumes_first_table => 0,
                Table::Functions => {
                    this.add(kind::TABLE, flag::UNDEFINED | flag::NO_STRIP, number, None)
                }
                Table::Calls => this.add(kind::TABLE, flag::WEAK, number, Some(table.name(module))),
                Table::Named(symbol) => this.symbols[symbol],
            };
            this.tables.push(symbol);
        }
        for &(id, index) in debug_sections {
            let number = this.add(kind::SECTION, flag::LOCAL, index, None);
            this.sections.push((id, number));
        }
        this
    }

    /// The payload of the `linking` section.
    pub(super) fn section(&self) -> Vec<u8> {
        let mut out = Vec::new();
        VERSION.encode(&mut out);
        let subsections = [
            (subsection::SYMBOLS, &self.table),
            (subsection::SEGMENTS, &self.segments()),
            (subsection::CONSTRUCTORS, &self.constructors()),
            (subsection::COMDATS, &self.comdats()),
        ];
        for (id, vector) in subsections.into_iter().filter(|(_, vector)| vector.count != 0) {
            let mut payload = Vec::new();
            vector.write(&mut payload);
            out.push(id);
            payload.encode(&mut out);
        }
        out
    }

    /// The payload of a section's `reloc.*` section.
    pub(super) fn relocations(&self, section: &Patched) -> Vec<u8> {
        let mut out = Vec::with_capacity(10 * section.patches.len());
        section.section.encode(&mut out);
        section.patches.len().encode(&mut out);
        for patch in &section.patches {
            out.push(patch.kind as u8);
            patch.offset.encode(&mut out);
            self.index(patch.subject).encode(&mut out);
            if patch.kind.has_addend() {
                patch.addend.encode(&mut out);
            }
        }
        out
    }

    fn index(&self, subject: Subject) -> u32 {
        match subject {
            Subject::Symbol(id) => self.symbols[id],
            Subject::Code(function) => self.code[function as usize],
            Subject::Section(id) => {
                let found = self.sections.iter().find(|(other, _)| *other == id);
                found.expect("DWARF refers only to sections that it writes").1
            }
            Subject::Type(number) => number,
            Subject::Global(global) => self.globals[self.spaces.globals.number(global) as usize],
            Subject::Table(table) => self.tables[self.spaces.tables.number(table) as usize],
        }
    }

    /// Adds a symbol for something with an index, and gives the symbol's number.
    fn add(&mut self, kind: u8, flags: u32, index: u32, name: Option<&str>) -> u32 {
        let out = self.table.next();
        out.push(kind);
        flags.encode(out);
        index.encode(out);
        if let Some(name) = name {
            name.encode(out);
        }
        self.table.count - 1
    }

    fn add_symbol(&mut self, id: SymbolId, symbol: &Symbol) {
        let definition = self.spaces.definitions.get(id);
        let is_defined = definition.is_some() || symbol.is_own_variable();
        let flags = symbol_flags(symbol, is_defined)
            | flags([(flag::THREAD_LOCAL, self.spaces.is_thread_local(id))]);
        let (kind, number) = match symbol.kind {
            SymbolKind::Global => {
                (kind::GLOBAL, Some(self.spaces.globals.number(Global::Named(id))))
            }
            SymbolKind::Table => (kind::TABLE, Some(self.spaces.tables.number(Table::Named(id)))),
            SymbolKind::Tag => (kind::TAG, self.spaces.numbers[id]),
            _ => (kind::FUNCTION, self.spaces.numbers[id]),
        };
        if let Some(number) = number {
            let has_name = is_defined || flags & flag::EXPLICIT_NAME != 0;
            self.add(kind, flags, number, has_name.then_some(&symbol.name));
            return;
        }
        let out = self.table.next();
        out.push(kind::DATA);
        flags.encode(out);
        symbol.name.encode(out);
        if let Some(definition) = definition
            && let Owner::Data(index) = definition.owner
        {
            let segment = self.segment_of[self.spaces.module.data[index as usize].symbol];
            let start = self.segments[segment as usize].addresses.start;
            segment.encode(out);
            (u64::from(self.addresses[index as usize] - start) + definition.offset).encode(out);
            definition.size.encode(out);
        }
    }

    fn segments(&self) -> Vector {
        let mut segments = Vector::default();
        let symbols = &self.spaces.module.symbols;
        for segment in self.segments {
            let (data, symbol) = (segment.objects[0], &symbols[segment.objects[0].symbol]);
            let out = segments.next();
            let is_thread_local = self.spaces.is_thread_local(data.symbol);
            self.segment_name(data).encode(out);
            segment.alignment().ilog2().encode(out);
            let flags = flags([
                (flag::SEGMENT_THREAD_LOCAL, is_thread_local),
                (flag::SEGMENT_STRINGS, data.is_mergeable_string(symbol)),
                (
                    flag::SEGMENT_RETAIN,
                    segment.objects.iter().any(|it| symbols[it.symbol].is_retained),
                ),
            ]);
            flags.encode(out);
        }
        segments
    }

    fn segment_name(&self, data: &Data) -> String {
        let symbol = &self.spaces.module.symbols[data.symbol];
        let prefix = match (self.spaces.is_thread_local(data.symbol), data.is_zero()) {
            (true, true) => ".tbss",
            (true, false) => ".tdata",
            _ if data.is_read_only => ".rodata",
            (false, true) => ".bss",
            (false, false) => ".data",
        };
        symbol.section.clone().unwrap_or_else(|| format!("{prefix}.{}", symbol.name))
    }

    fn constructors(&self) -> Vector {
        let mut constructors = Vector::default();
        for constructor in &self.spaces.module.constructors {
            let out = constructors.next();
            u32::from(constructor.priority).encode(out);
            self.symbols[constructor.function].encode(out);
        }
        constructors
    }

    fn comdats(&self) -> Vector {
        let module = self.spaces.module;
        let data = (0..).zip(self.segments);
        let data = data.map(|(index, it)| (it.objects[0].symbol, kind::COMDAT_DATA, index));
        let functions = (self.spaces.defined_function(0)..).zip(&module.functions);
        let functions = functions.map(|(number, f)| (f.symbol, kind::COMDAT_FUNCTION, number));
        let mut groups = BTreeMap::<&str, Vector>::new();
        for (symbol, kind, index) in data.chain(functions) {
            if let Some(name) = &module.symbols[symbol].comdat {
                let out = groups.entry(name).or_default().next();
                out.push(kind);
                index.encode(out);
            }
        }
        module.plain_groups.iter().for_each(|name| drop(groups.remove(name.as_str())));
        let mut comdats = Vector::default();
        for (name, members) in groups {
            const NO_FLAGS: u8 = 0;
            let out = comdats.next();
            name.encode(out);
            out.push(NO_FLAGS);
            members.write(out);
        }
        comdats
    }
}

fn symbol_flags(symbol: &Symbol, is_defined: bool) -> u32 {
    let has_index = symbol.kind != SymbolKind::Data;
    let is_exported =
        is_defined && (symbol.is_exported || has_index && symbol.export_name.is_some());
    let is_renamed = symbol.import_name.is_some() || symbol.import_module.is_some();
    flags([
        (flag::WEAK, matches!(symbol.binding, Binding::Weak | Binding::Common)),
        (flag::LOCAL, symbol.binding == Binding::Local),
        (flag::HIDDEN, symbol.visibility == Visibility::Hidden),
        (flag::UNDEFINED, !is_defined),
        (flag::EXPORTED, is_exported),
        (flag::EXPLICIT_NAME, !is_defined && has_index && is_renamed),
        (flag::NO_STRIP, is_exported || symbol.is_retained),
    ])
}

fn flags<const N: usize>(choices: [(u32, bool); N]) -> u32 {
    choices.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag).sum()
}
