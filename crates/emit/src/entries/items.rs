//! Gives each declaration one entry, in the right parent and unit, when it is first needed.
//!
//! Asking for an item only reserves its entry, and those of what it is nested in. A queue then
//! writes them one at a time, so types may refer to each other to any depth with no recursion.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use gimli::constants::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::{
    GlobalId, Import, Imported, LabelId, Parent, ScopeId, ScopeKind, TypeId, VariableId,
};

use super::Entries;
use crate::dwarf::NEWER_SOURCE;
use crate::dwarf::sections::EntryId;
use crate::{Error, SymbolId};

/// A declaration that other entries can refer to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Item {
    Type(TypeId),
    UnknownType,
    /// A namespace or a visible scope.
    Scope(ScopeId),
    Global(GlobalId),
    /// A function that is called, declared by the name of its symbol.
    Callee(SymbolId),
    /// The code of the function with this number, where its subprogram's entry is abstract.
    OutOfLine(u32),
    /// This and the rest are written by their parents, in order among their siblings.
    Variable(VariableId),
    Label(LabelId),
    /// A member of a record, by its position.
    Member(TypeId, usize),
}

/// The entries that have been reserved.
#[derive(Default)]
pub(super) struct Items {
    types: SecondaryMap<TypeId, PackedOption<EntryId>>,
    scopes: SecondaryMap<ScopeId, PackedOption<EntryId>>,
    variables: SecondaryMap<VariableId, PackedOption<EntryId>>,
    /// The rarer items. A namespace has an entry in each unit, whose number is in its key.
    others: FxHashMap<(Item, u32), PackedOption<EntryId>>,
    /// Items to be written, with their entries and their parents' entries.
    pending: VecDeque<(Item, EntryId, EntryId)>,
}

impl<'a> Entries<'a> {
    /// The entry of an item. If it is new, and nothing else decides its unit, it joins `unit`.
    pub(super) fn entry(&mut self, item: Item, mut unit: u32) -> Result<EntryId, Error> {
        let mut missing = SmallVec::<[(Item, Option<u32>); 4]>::new();
        let mut next = Some(item);
        let mut parent = loop {
            let Some(item) = next else { break self.units[unit as usize].root };
            if let Some(entry) = self.slot(item, unit).expand() {
                break entry;
            }
            if missing.len() > self.program.types.len() + self.program.scopes.len() {
                return Err(Error::Cycle("a declaration inside itself"));
            }
            let own_unit = self.own_unit(item);
            unit = own_unit.unwrap_or(unit);
            missing.push((item, own_unit));
            next = self.parent(item);
        };
        for (item, own_unit) in missing.into_iter().rev() {
            let unit = own_unit.unwrap_or(self.tree.unit_of(parent));
            if unit != self.tree.unit_of(parent) {
                parent = self.units[unit as usize].root;
            }
            let entry = self.tree.reserve(unit);
            *self.slot(item, unit) = entry.into();
            if !matches!(
                item,
                Item::OutOfLine(_) | Item::Variable(_) | Item::Label(_) | Item::Member(..)
            ) {
                self.items.pending.push_back((item, entry, parent));
            }
            parent = entry;
        }
        Ok(parent)
    }

    /// Makes the open entry refer to an item.
    pub(super) fn refer(&mut self, name: DwAt, item: Option<Item>) -> Result<(), Error> {
        if let Some(item) = item {
            let entry = self.entry(item, self.tree.open_unit())?;
            self.tree.reference(name, entry);
        }
        Ok(())
    }

    /// The item for a variable, unless it belongs to no function in particular.
    pub(super) fn variable_item(&self, id: VariableId) -> Option<Item> {
        self.index.visible(self.program.variables[id].scope).map(|_| Item::Variable(id))
    }

    /// The item for a scope or for the nearest one around it that has an entry. None for a unit.
    pub(super) fn scope_item(&self, scope: ScopeId) -> Option<Item> {
        match self.program.scopes[scope].kind {
            ScopeKind::Namespace { .. } => Some(Item::Scope(scope)),
            _ => self.index.visible(Some(scope)).map(Item::Scope),
        }
    }

    pub(super) fn write_pending(&mut self) -> Result<(), Error> {
        while let Some((item, entry, parent)) = self.items.pending.pop_front() {
            match item {
                // A function writes the blocks that have code, and a class its methods.
                _ if self.tree.was_opened(entry) => {}
                Item::Type(ty) => self.ty(ty, entry, parent)?,
                Item::UnknownType => self.tree.open(entry, Some(parent), DW_TAG_unspecified_type),
                Item::Callee(symbol) => self.callee(symbol, entry, parent),
                Item::Global(global) => self.global(global, entry, parent)?,
                Item::Scope(scope) => match &self.program.scopes[scope].kind {
                    ScopeKind::Namespace { name, is_inline } => {
                        self.tree.open(entry, Some(parent), DW_TAG_namespace);
                        self.name(name);
                        self.tree.flag(DW_AT_export_symbols, *is_inline);
                    }
                    ScopeKind::Subprogram(source) => {
                        self.subprogram(scope, source, entry, parent)?
                    }
                    _ => self.block_without_code(scope, entry, parent)?,
                },
                Item::OutOfLine(_) | Item::Variable(_) | Item::Label(_) | Item::Member(..) => {}
            }
        }
        Ok(())
    }

    pub(super) fn import(&mut self, import: &'a Import) -> Result<(), Error> {
        let (tag, item) = match import.entity {
            Imported::Contents(scope) => (DW_TAG_imported_module, self.scope_item(scope)),
            Imported::Scope(scope) => (DW_TAG_imported_declaration, self.scope_item(scope)),
            Imported::Type(ty) => (DW_TAG_imported_declaration, Some(Item::Type(ty))),
            Imported::Global(global) => (DW_TAG_imported_declaration, Some(Item::Global(global))),
            _ => unreachable!("{NEWER_SOURCE}"),
        };
        if item.is_some() {
            let unit = self.unit_number(import.into);
            let parent = match import.into.and_then(|scope| self.scope_item(scope)) {
                Some(scope) => self.entry(scope, unit)?,
                None => self.units[unit as usize].root,
            };
            self.tree.add(parent, tag);
            self.name(&import.name);
            self.declared(import.declared);
            self.refer(DW_AT_import, item)?;
        }
        Ok(())
    }

    fn slot(&mut self, item: Item, unit: u32) -> &mut PackedOption<EntryId> {
        match item {
            Item::Type(ty) => &mut self.items.types[ty],
            Item::Variable(variable) => &mut self.items.variables[variable],
            Item::Scope(scope) => match self.program.scopes[scope].kind {
                ScopeKind::Namespace { .. } => self.items.others.entry((item, unit)).or_default(),
                _ => &mut self.items.scopes[scope],
            },
            _ => self.items.others.entry((item, 0)).or_default(),
        }
    }

    /// The unit that an item must be in, whatever refers to it.
    fn own_unit(&self, item: Item) -> Option<u32> {
        let unit = match item {
            Item::Global(global) => self.program.globals[global].unit,
            Item::Scope(scope) if self.is_definition(scope) => self.index.subprogram(scope)?.unit,
            _ => return None,
        };
        Some(self.unit_number(unit))
    }

    /// What an item's entry is a child of. None for its unit.
    fn parent(&self, item: Item) -> Option<Item> {
        let parent = match item {
            Item::Type(ty) => self.program.types[ty].parent?,
            Item::Variable(variable) => self.program.variables[variable].scope?.into(),
            Item::Label(label) => self.program.labels[label].scope?.into(),
            Item::Member(ty, _) => ty.into(),
            Item::UnknownType | Item::Callee(_) | Item::OutOfLine(_) => return None,
            // A static member's definition stands outside its class.
            Item::Global(global) => self.program.globals[global].parent?.scope()?.into(),
            Item::Scope(scope) => {
                let parent = self.program.scopes[scope].parent?;
                // So does a method's, and no function's code is within another's.
                let is_local = self.index.visible(parent.scope()).is_some();
                let is_declared =
                    self.index.subprogram(scope).is_some_and(|f| f.declaration.is_some());
                if self.is_definition(scope) && (is_local || is_declared) {
                    return None;
                }
                parent
            }
        };
        match (parent, item) {
            (Parent::Type(ty), _) => Some(Item::Type(ty)),
            (Parent::Scope(scope), Item::Variable(_) | Item::Label(_)) => {
                self.index.visible(Some(scope)).map(Item::Scope)
            }
            (Parent::Scope(scope), _) => self.scope_item(scope),
        }
    }
}
