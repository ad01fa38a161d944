//! The half of DWARF that needs the whole module: an entry for each thing that is described.
//!
//! Functions, globals, imports and retained types are the roots. Anything else gets an entry when
//! something refers to it: see [`items`].

mod attributes;
mod calls;
mod functions;
mod globals;
mod items;
mod linked;
mod types;
mod units;

use cranelift_entity::SecondaryMap;
use gimli::constants::*;
use varloc_source::{FileId, GlobalId, Program, ScopeId, ScopeKind, Unit};
use varloc_target::Format;

use self::items::{Item, Items};
use self::units::OpenUnit;
use crate::dwarf::Sections;
use crate::dwarf::describe::Description;
use crate::dwarf::index::Index;
use crate::dwarf::layout::Layout;
use crate::dwarf::location::Storage;
use crate::dwarf::sections::lines::LineTable;
use crate::dwarf::sections::lists::Lists;
use crate::dwarf::sections::tree::{Tree, UnitKind};
use crate::module::definitions::Definitions;
use crate::{Error, Module, Options};

/// The state of the walk.
struct Entries<'a> {
    index: &'a Index<'a>,
    program: &'a Program,
    options: &'a Options,
    module: &'a Module,
    definitions: &'a Definitions,
    tree: Tree<'a>,
    lists: Lists,
    units: Vec<OpenUnit<'a>>,
    /// The number of each scope that is a unit.
    unit_numbers: SecondaryMap<ScopeId, u32>,
    items: Items,
    /// The code that each subprogram has.
    copies: SecondaryMap<ScopeId, Copies>,
    /// The data objects that hold each global.
    parts: SecondaryMap<GlobalId, globals::Parts>,
    static_members: globals::StaticMembers<'a>,
}

/// The code that a subprogram has in the module.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Copies {
    #[default]
    None,
    /// This function alone, so that one entry serves for both source and code.
    Sole(u32),
    /// Inlined calls or several functions, whose entries refer to an abstract one.
    Several,
}

/// Describes a module. A program that is empty gives no sections.
pub(crate) fn write(
    index: &Index<'_>,
    options: &Options,
    module: &Module,
    definitions: &Definitions,
) -> Result<Sections, Error> {
    let program = index.program;
    if program.scopes.is_empty() && program.globals.is_empty() {
        return Ok(Sections::default());
    }
    let mut entries = Entries {
        index,
        program,
        options,
        module,
        definitions,
        tree: Tree::new(options, UnitKind::of_source(options), expected_entries(program, module)),
        lists: Lists::new(options),
        units: Vec::new(),
        unit_numbers: SecondaryMap::new(),
        items: Items::default(),
        copies: count_copies(index, module),
        parts: globals::collect_parts(module, options),
        static_members: globals::static_members(program),
    };
    entries.add_units();
    entries.add_roots()?;
    entries.finish()
}

fn described(module: &Module) -> impl Iterator<Item = (u32, &Description)> {
    let functions = (0..).zip(&module.functions);
    functions.filter_map(|(number, function)| Some((number, function.description.as_deref()?)))
}

/// More entries than most modules have. Room that is never written takes no memory, but growing does.
fn expected_entries(program: &Program, module: &Module) -> usize {
    let of_code = |(_, code): (_, &Description)| {
        code.regions.len() + code.variables.len() + 2 * code.calls.as_ref().map_or(0, Vec::len)
    };
    let of_source = program.types.len() + program.scopes.len() + program.variables.len();
    2 * (of_source + described(module).map(of_code).sum::<usize>())
}

fn count_copies(index: &Index<'_>, module: &Module) -> SecondaryMap<ScopeId, Copies> {
    let mut copies = SecondaryMap::new();
    for (function, description) in described(module) {
        let own = &mut copies[description.subprogram()];
        *own = if *own == Copies::None { Copies::Sole(function) } else { Copies::Several };
        for region in description.regions.iter().filter(|region| region.inlined_at.is_some()) {
            if index.subprogram(region.scope).is_some() {
                copies[region.scope] = Copies::Several;
            }
        }
    }
    copies
}

impl<'a> Entries<'a> {
    fn layout(&self) -> Layout<'a> {
        Layout { index: self.index, target: self.options.target }
    }

    /// The number of a unit. Whatever names none belongs to the first.
    fn unit_number(&self, unit: Option<ScopeId>) -> u32 {
        unit.map_or(0, |unit| self.unit_numbers[unit])
    }

    fn add_units(&mut self) {
        for (id, scope) in &self.program.scopes {
            if let ScopeKind::Unit(unit) = &scope.kind {
                self.unit_numbers[id] = self.units.len() as u32;
                self.add_unit(Some(unit), scope.declared.file);
            }
        }
        if self.units.is_empty() {
            self.add_unit(None, self.program.files.keys().next());
        }
        if let Some(name) = &self.options.split_dwarf {
            self.units[0].reserve_strings(&mut self.tree, name);
        }
        let has_thread_locals =
            self.parts.values().any(|parts| parts.storage == Storage::ElfThread);
        if self.options.format() == Format::Wasm || has_thread_locals {
            for unit in &self.units {
                self.tree.add(unit.root, DW_TAG_base_type);
                self.tree.string(DW_AT_name, "__uint64");
                self.tree.unsigned(DW_AT_encoding, DW_ATE_unsigned.0);
                self.tree.unsigned(DW_AT_byte_size, 8_u8);
            }
        }
    }

    fn add_unit(&mut self, source: Option<&'a Unit>, file: Option<FileId>) {
        let root = self.tree.reserve(self.units.len() as u32);
        let lines = LineTable::new(self.program, self.options, file);
        self.units.push(OpenUnit { source, root, lines, functions: Vec::new() });
    }

    fn add_roots(&mut self) -> Result<(), Error> {
        for (function, description) in described(self.module) {
            let entry = self.entry(Item::Scope(description.subprogram()), 0)?;
            let unit = &mut self.units[self.tree.unit_of(entry) as usize];
            if description.size != 0 {
                unit.lines.add_function(function, &description.lines);
                unit.functions.push((function, description.size));
            }
            if self.copies[description.subprogram()] == Copies::Several {
                self.out_of_line_copy(entry, function, description)?;
            }
        }
        for (id, scope) in &self.program.scopes {
            let contents = self.index.contents(id);
            let has_locals = !contents.variables.is_empty() || !contents.blocks.is_empty();
            match &scope.kind {
                // A function with no code left still has its variables described.
                ScopeKind::Subprogram(subprogram) if has_locals && !subprogram.is_declaration => {
                    self.entry(Item::Scope(id), 0)?;
                }
                ScopeKind::Unit(unit) => {
                    for &ty in &unit.retained_types {
                        self.entry(Item::Type(ty), self.unit_numbers[id])?;
                    }
                }
                _ => {}
            }
        }
        for global in self.program.globals.keys() {
            self.entry(Item::Global(global), 0)?;
        }
        self.write_pending()?;
        for import in &self.program.imports {
            self.import(import)?;
        }
        self.write_pending()
    }
}
