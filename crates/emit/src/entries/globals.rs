//! The entries of variables with static storage.

use cranelift_entity::SecondaryMap;
use gimli::constants::*;
use rustc_hash::FxHashMap;
use varloc_history::{Fragment, Piece};
use varloc_source::{Global, GlobalId, MemberKind, Parent, Program, TypeId, TypeKind};
use varloc_target::Format;

use super::Entries;
use super::items::Item;
use crate::buffer::Buffer;
use crate::dwarf::location::{Lowering, Storage};
use crate::dwarf::sections::EntryId;
use crate::{
    Binding, Debugger, Error, LinkerGlobal, Location, Module, Operand, Options, Origin, Symbol,
    Visibility,
};

/// The data objects that hold one global.
#[derive(Clone, Default)]
pub(super) struct Parts {
    /// Sorted by offset.
    pieces: Vec<Piece<Location>>,
    pub(super) storage: Storage,
}

pub(super) fn collect_parts(module: &Module, options: &Options) -> SecondaryMap<GlobalId, Parts> {
    let mut parts = SecondaryMap::<GlobalId, Parts>::new();
    let bits = 8 * u32::from(options.target.address_size());
    // The expression stops lldb by naming an entry, which gdb 13 would look for in the skeleton.
    let can_stop_lldb = options.split_dwarf.is_none();
    let suits_debugger = can_stop_lldb || options.debugger == Debugger::Gdb;
    for data in &module.data {
        let symbol = &module.symbols[data.symbol];
        let storage = storage(symbol, module, options);
        // Given no location, gdb looks up the symbol, and so finds the definition that is in use.
        if storage == Storage::ElfThread && (may_lie_unused(symbol) || !suits_debugger) {
            continue;
        }
        let address = Operand { origin: Origin::Symbol(data.symbol.into()), bits };
        for part in &data.globals {
            let fragment = part.fragment.map(|f| Fragment { offset: f.offset, size: f.size });
            let location = Location::new(part.expression.clone(), [address]);
            parts[part.global].pieces.push(Piece { fragment, location });
            parts[part.global].storage = storage;
        }
    }
    for Parts { pieces, .. } in parts.values_mut() {
        pieces.sort_by_key(|piece| piece.fragment);
        if pieces.first().is_some_and(|piece| piece.fragment.is_none()) {
            pieces.truncate(1);
        }
    }
    parts
}

fn storage(symbol: &Symbol, module: &Module, options: &Options) -> Storage {
    match options.format() {
        Format::Elf if symbol.is_thread_local => Storage::ElfThread,
        Format::Wasm if symbol.is_thread_local && module.has_atomics() => {
            Storage::Beyond(LinkerGlobal::ThreadBase)
        }
        _ => Storage::of_data(options),
    }
}

/// Whether a definition may be linked in, while another of its name takes its place.
fn may_lie_unused(symbol: &Symbol) -> bool {
    let is_one_of_a_kind = symbol.comdat.is_some() && symbol.visibility != Visibility::Default;
    matches!(symbol.binding, Binding::Weak | Binding::Common) && !is_one_of_a_kind
}

/// The position of each static member, by its class and its name.
pub(super) type StaticMembers<'a> = FxHashMap<(TypeId, &'a str), usize>;

pub(super) fn static_members(program: &Program) -> StaticMembers<'_> {
    let mut positions = StaticMembers::default();
    for (class, ty) in &program.types {
        let TypeKind::Record(record) = &ty.kind else { continue };
        for (position, member) in record.members.iter().enumerate() {
            if let MemberKind::Static { .. } = member.kind {
                positions.entry((class, &member.name)).or_insert(position);
            }
        }
    }
    positions
}

impl Entries<'_> {
    pub(super) fn global(
        &mut self,
        id: GlobalId,
        entry: EntryId,
        parent: EntryId,
    ) -> Result<(), Error> {
        let global = &self.program.globals[id];
        self.tree.open(entry, Some(parent), DW_TAG_variable);
        let member = self.static_member(global);
        self.refer(DW_AT_specification, member)?;
        if member.is_none() {
            self.name(&global.name);
            self.declared(global.declared);
            self.tree.flag(DW_AT_external, !global.is_local);
        }
        self.typed(global.ty)?;
        self.linkage_name(&global.linkage_name);
        self.alignment(global.alignment);
        self.tree.flag(DW_AT_declaration, global.is_declaration);
        self.global_location(id);
        self.template_parameters(&global.template_parameters, entry)
    }

    /// Repeats a function's static variable in a copy of its scope. lldb looks nowhere else.
    pub(super) fn copy_of_static(&mut self, id: GlobalId, parent: EntryId) -> Result<(), Error> {
        let home = self.entry(Item::Global(id), 0)?;
        self.tree.add(parent, DW_TAG_variable);
        self.tree.reference(DW_AT_abstract_origin, home);
        self.global_location(id);
        Ok(())
    }

    fn global_location(&mut self, id: GlobalId) {
        let (global, mut expression) = (&self.program.globals[id], Buffer::default());
        let mut lowering = Lowering::new(self.options, false, &mut expression);
        lowering.storage = self.parts[id].storage;
        if lowering.variable(self.layout(), global.ty, &self.parts[id].pieces).is_some() {
            self.tree.note_location(expression.all());
            self.expression(DW_AT_location, expression.all());
        } else if let Some(bits) = global.constant {
            self.constant_value(global.ty, bits.into());
        }
    }

    /// The member of a class that a global defines.
    fn static_member(&self, global: &Global) -> Option<Item> {
        let Parent::Type(class) = global.parent? else { return None };
        Some(Item::Member(class, *self.static_members.get(&(class, &*global.name))?))
    }
}
