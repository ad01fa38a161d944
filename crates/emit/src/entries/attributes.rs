//! Attributes that many sorts of entry share. Each goes to the open entry, if it says anything.

use gimli::constants::*;
use varloc_source::{Access, Declared, RefQualifier, TypeId};

use super::Entries;
use super::items::Item;
use crate::Error;
use crate::buffer::Slice;

impl<'a> Entries<'a> {
    pub(super) fn name(&mut self, name: &'a str) {
        if !name.is_empty() {
            self.tree.string(DW_AT_name, name);
        }
    }

    pub(super) fn linkage_name(&mut self, name: &'a str) {
        if !name.is_empty() {
            self.tree.string(DW_AT_linkage_name, name);
        }
    }

    pub(super) fn declared(&mut self, declared: Declared) {
        self.source_line(declared, DW_AT_decl_file, DW_AT_decl_line);
    }

    pub(super) fn source_line(&mut self, at: Declared, file_name: DwAt, line_name: DwAt) {
        if let Some(file) = at.file.filter(|_| at.line != 0) {
            let number = self.units[self.tree.open_unit() as usize].lines.file_number(Some(file));
            self.tree.unsigned(file_name, number);
            self.tree.unsigned(line_name, at.line);
        }
    }

    /// An offset in the module's function number `function`.
    pub(super) fn address(&mut self, name: DwAt, function: u32, offset: u32) {
        self.tree.address(name, (function, offset), &mut self.lists.addresses);
    }

    /// An expression that may name symbols.
    pub(super) fn expression(&mut self, name: DwAt, expression: Slice<'_>) {
        self.tree.linked_expression(name, expression, &mut self.lists.addresses);
    }

    pub(super) fn typed(&mut self, ty: Option<TypeId>) -> Result<(), Error> {
        self.refer(DW_AT_type, ty.map(Item::Type))
    }

    pub(super) fn alignment(&mut self, alignment: Option<u32>) {
        if let Some(alignment) = alignment {
            self.tree.unsigned(DW_AT_alignment, alignment);
        }
    }

    pub(super) fn access(&mut self, access: Option<Access>) {
        let code = match access {
            None => return,
            Some(Access::Public) => DW_ACCESS_public,
            Some(Access::Protected) => DW_ACCESS_protected,
            Some(Access::Private) => DW_ACCESS_private,
        };
        self.tree.unsigned(DW_AT_accessibility, code.0);
    }

    pub(super) fn ref_qualifier(&mut self, qualifier: Option<RefQualifier>) {
        self.tree.flag(DW_AT_reference, qualifier == Some(RefQualifier::Lvalue));
        self.tree.flag(DW_AT_rvalue_reference, qualifier == Some(RefQualifier::Rvalue));
    }

    pub(super) fn is_nocall(&self, function: Option<TypeId>) -> bool {
        self.index.underlying(function).is_some_and(|ty| ty.is_nocall)
    }

    pub(super) fn calling_convention(&mut self, function: Option<TypeId>) {
        if self.is_nocall(function) {
            self.tree.unsigned(DW_AT_calling_convention, DW_CC_nocall.0);
        }
    }

    /// A number, in the shortest form that holds it.
    pub(super) fn integer(&mut self, name: DwAt, value: i128) {
        match (u64::try_from(value), i64::try_from(value)) {
            (Ok(value), _) => self.tree.unsigned(name, value),
            (_, Ok(value)) => self.tree.signed(name, value),
            _ => self.tree.block(name, &value.to_le_bytes()),
        }
    }

    /// The number that `bits` are in an integer type.
    pub(super) fn as_integer(&self, ty: Option<TypeId>, bits: u128) -> i128 {
        let size = self.layout().size(ty).filter(|size| (1..16).contains(size)).unwrap_or(16);
        let spare = 128 - 8 * size;
        if self.layout().is_signed(ty) {
            (bits << spare) as i128 >> spare
        } else {
            (bits << spare >> spare) as i128
        }
    }

    /// The value of an object of type `ty`: its bits as a number, or its bytes if they are too many.
    pub(super) fn constant_value(&mut self, ty: Option<TypeId>, bits: u128) {
        match self.layout().size(ty) {
            Some(size) if size > 8 => {
                if let Some(bytes) = bits.to_le_bytes().get(..size as usize) {
                    self.tree.block(DW_AT_const_value, bytes);
                }
            }
            _ => self.integer(DW_AT_const_value, self.as_integer(ty, bits)),
        }
    }
}
