//! The entries of functions, and of the blocks, variables and labels in them.
//!
//! Each of these has one *home* entry, which says what the source declares. Where a function's code
//! exists once and is inlined nowhere, the home entries have the addresses and locations as well.
//! Otherwise they are abstract, and each copy has entries that name them as their origins.

use std::ops::Range;

use gimli::constants::*;
use varloc_source::{
    Declared, LabelId, Parent, ScopeId, SiteId, Subprogram, TypeId, TypeKind, VariableId,
};
use varloc_target::Format;

use super::items::Item;
use super::linked::LinkedSymbols;
use super::{Copies, Entries};
use crate::buffer::Buffer;
use crate::dwarf::describe::{Description, Placement, ROOT};
use crate::dwarf::sections::EntryId;
use crate::{Debugger, Error};

/// One function of the module.
pub(super) struct Code<'a> {
    pub(super) number: u32,
    pub(super) description: &'a Description,
    pub(super) symbols: LinkedSymbols<'a>,
}

/// The entry of a scope, to which its variables and labels are being added.
#[derive(Clone, Copy)]
struct Holder<'a> {
    scope: ScopeId,
    entry: EntryId,
    is_home: bool,
    /// The function and the region of it that the entry describes, if it has code.
    region: Option<(&'a Code<'a>, u32)>,
}

impl<'a> Entries<'a> {
    /// Whether a scope is a function that the module defines, though perhaps with no code.
    pub(super) fn is_definition(&self, scope: ScopeId) -> bool {
        let has_code = self.copies[scope] != Copies::None;
        self.index.subprogram(scope).is_some_and(|source| has_code || !source.is_declaration)
    }

    /// Writes a function's home entry.
    pub(super) fn subprogram(
        &mut self,
        scope: ScopeId,
        source: &'a Subprogram,
        entry: EntryId,
        parent: EntryId,
    ) -> Result<(), Error> {
        let (result, parameters, is_variadic) = self.function_type(source);
        let contents = self.index.contents(scope);
        self.tree.open(entry, Some(parent), DW_TAG_subprogram);
        self.subprogram_attributes(scope, source, result)?;
        let is_this = |id: &&VariableId| self.program.variables[**id].is_object_pointer;
        let this = contents.variables.iter().find(is_this);
        self.refer(DW_AT_object_pointer, this.map(|&id| Item::Variable(id)))?;

        let sole = match self.copies[scope] {
            Copies::Sole(number) => {
                self.module.functions[number as usize].description.as_deref().map(|d| (number, d))
            }
            Copies::None | Copies::Several => None,
        };
        if let Some((number, description)) = sole {
            self.code(entry, true, number, description)?;
        } else {
            if self.is_definition(scope) {
                self.tree.unsigned(DW_AT_inline, DW_INL_inlined.0);
            } else {
                self.tree.flag(DW_AT_declaration, true);
                if contents.variables.is_empty() {
                    self.parameter_types(parameters, entry)?;
                }
            }
            self.contents(Holder { scope, entry, is_home: true, region: None })?;
        }
        if is_variadic {
            self.tree.add(entry, DW_TAG_unspecified_parameters);
        }
        self.template_parameters(&source.template_parameters, entry)?;
        for &block in &contents.blocks {
            self.entry(Item::Scope(block), 0)?;
        }
        Ok(())
    }

    /// The entry that has a function's addresses.
    pub(super) fn code_entry(
        &mut self,
        number: u32,
        description: &Description,
    ) -> Result<EntryId, Error> {
        let home = self.entry(Item::Scope(description.subprogram()), 0)?;
        match self.copies[description.subprogram()] {
            Copies::Several => self.entry(Item::OutOfLine(number), self.tree.unit_of(home)),
            Copies::None | Copies::Sole(_) => Ok(home),
        }
    }

    /// Writes the entries for a function whose `home` is abstract.
    pub(super) fn out_of_line_copy(
        &mut self,
        home: EntryId,
        number: u32,
        description: &Description,
    ) -> Result<(), Error> {
        let root = self.units[self.tree.unit_of(home) as usize].root;
        let entry = self.code_entry(number, description)?;
        self.tree.open(entry, Some(root), DW_TAG_subprogram);
        self.tree.reference(DW_AT_abstract_origin, home);
        self.code(entry, false, number, description)
    }

    /// Writes the home entry of a block that its function has not written with addresses.
    pub(super) fn block_without_code(
        &mut self,
        scope: ScopeId,
        entry: EntryId,
        parent: EntryId,
    ) -> Result<(), Error> {
        self.tree.open(entry, Some(parent), DW_TAG_lexical_block);
        // gdb would move the variables of a block with no addresses into the block around it, where
        // they could hide others. An empty range keeps them out.
        if let Some(Copies::Sole(number)) = self.index.owner(scope).map(|owner| self.copies[owner])
        {
            self.addresses(number, &[]);
        }
        self.contents(Holder { scope, entry, is_home: true, region: None })
    }

    fn function_type(&self, source: &Subprogram) -> (Option<TypeId>, &'a [TypeId], bool) {
        match self.index.underlying(source.ty).map(|ty| &ty.kind) {
            Some(TypeKind::Function { result, parameters, is_variadic, .. }) => {
                (*result, parameters, *is_variadic)
            }
            _ => (None, &[], false),
        }
    }

    fn subprogram_attributes(
        &mut self,
        scope: ScopeId,
        source: &'a Subprogram,
        result: Option<TypeId>,
    ) -> Result<(), Error> {
        self.declared(self.program.scopes[scope].declared);
        self.linkage_name(&source.linkage_name);
        self.result(result, source.ty)?;
        self.calling_convention(source.ty);
        let is_declaration =
            |&other: &ScopeId| self.index.subprogram(other).is_some() && !self.is_definition(other);
        let declaration = source.declaration.filter(is_declaration);
        if declaration.is_some() && self.is_definition(scope) {
            return self.refer(DW_AT_specification, declaration.map(Item::Scope));
        }
        self.name(&source.name);
        self.access(source.access);
        self.tree.flag(DW_AT_external, !source.is_local);
        self.tree.flag(DW_AT_prototyped, source.is_prototyped);
        self.tree.flag(DW_AT_artificial, source.is_artificial);
        self.tree.flag(DW_AT_noreturn, source.is_noreturn);
        self.tree.flag(DW_AT_main_subprogram, source.is_main);
        self.tree.flag(DW_AT_explicit, source.is_explicit);
        self.tree.flag(DW_AT_deleted, source.is_deleted);
        let ty = self.index.underlying(source.ty).map(|ty| &ty.kind);
        if let Some(&TypeKind::Function { ref_qualifier, .. }) = ty {
            self.ref_qualifier(ref_qualifier);
        }
        if let Some(index) = source.virtual_index {
            let mut slot = Buffer::default();
            slot.byte(DW_OP_constu.0);
            slot.uleb(index.into());
            let virtuality =
                if source.is_pure { DW_VIRTUALITY_pure_virtual } else { DW_VIRTUALITY_virtual };
            self.tree.unsigned(DW_AT_virtuality, virtuality.0);
            self.tree.expression(DW_AT_vtable_elem_location, slot.all());
            if let Some(Parent::Type(class)) = self.program.scopes[scope].parent {
                self.refer(DW_AT_containing_type, Some(Item::Type(class)))?;
            }
        }
        Ok(())
    }

    /// lldb ignores `DW_CC_nocall`, and after `finish` shows a register as the result of any function
    /// whose result's type it knows. It reads no results on wasm.
    fn result(&mut self, result: Option<TypeId>, function: Option<TypeId>) -> Result<(), Error> {
        let is_misread = self.options.debugger == Debugger::Lldb
            && self.options.target.description().has_registers
            && self.is_nocall(function);
        let item = |ty| if is_misread { Item::UnknownType } else { Item::Type(ty) };
        self.refer(DW_AT_type, result.map(item))
    }

    /// Finishes the open entry `root` with a function's code, and writes all that is inside it.
    fn code(
        &mut self,
        root: EntryId,
        is_sole: bool,
        number: u32,
        description: &Description,
    ) -> Result<(), Error> {
        let symbols = LinkedSymbols::new(self.module, self.definitions, self.options, number);
        let code = Code { number, description, symbols };
        if let Some(base) = description.frame_base.clone() {
            self.expression(DW_AT_frame_base, description.expressions.slice(base));
        }
        self.claim_calls(&code);
        let mut entries = Vec::with_capacity(description.regions.len());
        for (region_number, region) in (0..).zip(&description.regions) {
            let is_home = is_sole && region.inlined_at.is_none();
            let mut entry = root;
            if region_number != ROOT {
                let call =
                    region.inlined_at.filter(|_| self.index.subprogram(region.scope).is_some());
                let tag = call.map_or(DW_TAG_lexical_block, |_| DW_TAG_inlined_subroutine);
                let parent = entries[region.parent as usize];
                entry = self.open_copy(Item::Scope(region.scope), is_home, parent, tag)?;
                if let Some(call) = call {
                    self.call_position(call);
                }
            }
            self.addresses(number, &region.ranges);
            entries.push(entry);
            let region_of_code = Some((&code, region_number));
            self.contents(Holder { scope: region.scope, entry, is_home, region: region_of_code })?;
            region.copies.iter().for_each(|copy| self.copy_of_line(entry, number, copy));
        }
        self.calls(&code, root)
    }

    /// Writes the block that gets a copy of a line its own breakpoint. gdb ignores a block that
    /// declares nothing, so this one declares a label, which no list of variables shows.
    fn copy_of_line(&mut self, parent: EntryId, function: u32, addresses: &Range<u32>) {
        let block = self.tree.add(parent, DW_TAG_lexical_block);
        self.addresses(function, std::slice::from_ref(addresses));
        self.tree.add(block, DW_TAG_label);
        self.name(".copy");
    }

    /// Opens an item's home entry, or a new entry that has it as its origin.
    fn open_copy(
        &mut self,
        item: Item,
        is_home: bool,
        parent: EntryId,
        tag: DwTag,
    ) -> Result<EntryId, Error> {
        let home = self.entry(item, 0)?;
        if is_home {
            self.tree.open(home, Some(parent), tag);
            return Ok(home);
        }
        let entry = self.tree.add(parent, tag);
        self.tree.reference(DW_AT_abstract_origin, home);
        Ok(entry)
    }

    fn call_position(&mut self, call: SiteId) {
        let site = &self.program.sites[call];
        let file = site.scope.and_then(|scope| self.program.scopes[scope].declared.file);
        self.source_line(Declared::new(file, site.line), DW_AT_call_file, DW_AT_call_line);
        if site.column != 0 {
            self.tree.unsigned(DW_AT_call_column, site.column);
        }
    }

    fn addresses(&mut self, function: u32, ranges: &[Range<u32>]) {
        // An ELF linker puts each function that it drops at address 0, where lengths and offsets
        // would make them overlap. If both ends are relocated, the ranges become empty instead.
        // A split unit exists to spare the linker relocations, so it has lengths as LLVM's does.
        let may_be_zeroed =
            self.options.format() == Format::Elf && self.options.split_dwarf.is_none();
        if let [] | [_] = ranges {
            let Range { start, end } = ranges.first().cloned().unwrap_or_default();
            self.address(DW_AT_low_pc, function, start);
            if may_be_zeroed {
                self.address(DW_AT_high_pc, function, end);
            } else {
                // Tools that rewrite a module, such as Binaryen, can update a length of no other form.
                self.tree.four_bytes(DW_AT_high_pc, end - start);
            }
        } else {
            let list = if may_be_zeroed {
                self.lists.relocated_ranges(ranges.iter().map(|range| (function, range.clone())))
            } else {
                self.lists.ranges(function, ranges)
            };
            self.tree.pointer(DW_AT_ranges, list);
        }
    }

    /// Writes every variable and label of a scope, whether or not it has a location.
    fn contents(&mut self, holder: Holder<'_>) -> Result<(), Error> {
        let (index, program) = (self.index, self.program);
        let declared = index.contents(holder.scope);
        let (placed, labelled) = holder.region.map_or((&[][..], &[][..]), |(code, region)| {
            (
                in_region(&code.description.variables, region),
                in_region(&code.description.labels, region),
            )
        });
        let is_homeless = |scope| index.visible(scope).is_none();

        let homeless = placed.iter().map(|&((_, id), _)| id);
        let homeless = homeless.filter(|&id| is_homeless(program.variables[id].scope));
        for id in declared.variables.iter().copied().chain(homeless) {
            self.variable(id, holder)?;
            if let Some(((code, _), placement)) = holder.region.zip(find(placed, id)) {
                self.placement(code, program.variables[id].ty, placement);
            }
        }

        for &id in declared.statics.iter().filter(|_| !holder.is_home) {
            self.copy_of_static(id, holder.entry)?;
        }

        let homeless = labelled.iter().map(|&((_, id), _)| id);
        let homeless = homeless.filter(|&id| is_homeless(program.labels[id].scope));
        for id in declared.labels.iter().copied().chain(homeless) {
            self.label(id, holder)?;
            if let Some(((code, _), &address)) = holder.region.zip(find(labelled, id)) {
                self.address(DW_AT_low_pc, code.number, address);
            }
        }
        Ok(())
    }

    /// Opens the entry of a variable or label, and says whether it needs its declaration. One with
    /// no `scope` of its own has no home, and is declared wherever it appears.
    fn open_local(
        &mut self,
        item: Item,
        scope: Option<ScopeId>,
        holder: Holder<'_>,
        tag: DwTag,
    ) -> Result<bool, Error> {
        if self.index.visible(scope).is_none() {
            self.tree.add(holder.entry, tag);
            return Ok(true);
        }
        self.open_copy(item, holder.is_home, holder.entry, tag).map(|_| holder.is_home)
    }

    fn variable(&mut self, id: VariableId, holder: Holder<'_>) -> Result<(), Error> {
        let variable = &self.program.variables[id];
        let tag = variable.argument.map_or(DW_TAG_variable, |_| DW_TAG_formal_parameter);
        if self.open_local(Item::Variable(id), variable.scope, holder, tag)? {
            self.name(&variable.name);
            self.declared(variable.declared);
            self.typed(variable.ty)?;
            self.alignment(variable.alignment);
            self.tree.flag(DW_AT_artificial, variable.is_artificial);
        }
        Ok(())
    }

    fn label(&mut self, id: LabelId, holder: Holder<'_>) -> Result<(), Error> {
        let label = &self.program.labels[id];
        if self.open_local(Item::Label(id), label.scope, holder, DW_TAG_label)? {
            self.name(&label.name);
            self.declared(label.declared);
        }
        Ok(())
    }

    fn placement(&mut self, code: &Code<'_>, ty: Option<TypeId>, placement: &Placement) {
        let Description { expressions, stays, .. } = code.description;
        match placement {
            Placement::Constant(bits) => self.constant_value(ty, *bits),
            Placement::Fixed(expression) => {
                self.tree.expression(DW_AT_location, expressions.slice(expression.clone()));
            }
            Placement::List(list) => {
                let mut entries = (stays[list.clone()].iter())
                    .map(|stay| {
                        (stay.addresses.clone(), expressions.slice(stay.expression.clone()))
                    })
                    .filter(|&(_, expression)| code.symbols.resolve(expression))
                    .inspect(|&(_, expression)| self.tree.note_location(expression))
                    .peekable();
                if entries.peek().is_some() {
                    let list = self.lists.locations(code.number, entries);
                    self.tree.pointer(DW_AT_location, list);
                }
            }
        }
    }
}

/// A list that is sorted by region and then by id.
type ByRegion<Id, T> = [((u32, Id), T)];

fn in_region<Id, T>(list: &ByRegion<Id, T>, region: u32) -> &ByRegion<Id, T> {
    let rest = &list[list.partition_point(|((other, _), _)| *other < region)..];
    &rest[..rest.partition_point(|((other, _), _)| *other == region)]
}

fn find<Id: Ord + Copy, T>(region: &ByRegion<Id, T>, id: Id) -> Option<&T> {
    Some(&region[region.binary_search_by_key(&id, |&((_, other), _)| other).ok()?].1)
}
