//! The entries of types and their members.

use gimli::constants::*;
use varloc_source::{
    Bound, Dimension, Keyword, Member, MemberKind, Modifier, Record, TemplateArgument,
    TemplateParameter, TypeId, TypeKind, VariantPart,
};

use super::Entries;
use super::items::Item;
use crate::buffer::Buffer;
use crate::dwarf::sections::EntryId;
use crate::dwarf::{NEWER_SOURCE, variants};
use crate::{DwarfVersion, Error};

impl<'a> Entries<'a> {
    pub(super) fn ty(&mut self, id: TypeId, entry: EntryId, parent: EntryId) -> Result<(), Error> {
        let ty = &self.program.types[id];
        self.tree.open(entry, Some(parent), tag(&ty.kind));
        self.name(&ty.name);
        self.declared(ty.declared);
        self.alignment(ty.alignment);
        self.access(ty.access);
        self.tree.flag(DW_AT_declaration, ty.is_declaration);
        let is_enumeration = matches!(ty.kind, TypeKind::Enumeration { .. });
        match ty.kind {
            TypeKind::Base { .. }
            | TypeKind::Record(_)
            | TypeKind::Enumeration { .. }
            | TypeKind::Array { is_vector: true, .. }
                // An enumeration's size is known even where its names are not.
                if !ty.is_declaration || is_enumeration && ty.size_in_bits.is_some() =>
            {
                let size = self.layout().size(Some(id)).unwrap_or(0);
                self.tree.unsigned(DW_AT_byte_size, size);
            }
            _ => {}
        }

        match &ty.kind {
            TypeKind::Unspecified => {}
            TypeKind::Base { encoding } => {
                self.tree.unsigned(DW_AT_encoding, *encoding);
                if let Some(bits) = ty.value_bits {
                    self.tree.unsigned(DW_AT_bit_size, bits);
                }
            }
            TypeKind::Derived { base, .. } => self.typed(*base)?,
            TypeKind::MemberPointer { class, base } => {
                self.typed(*base)?;
                self.refer(DW_AT_containing_type, Some(Item::Type(*class)))?;
            }
            TypeKind::Record(record) => self.record(id, record, entry)?,
            TypeKind::Enumeration { base, enumerators, is_scoped } => {
                self.typed(*base)?;
                self.tree.flag(DW_AT_enum_class, *is_scoped);
                for enumerator in enumerators {
                    self.tree.add(entry, DW_TAG_enumerator);
                    self.name(&enumerator.name);
                    self.integer(DW_AT_const_value, enumerator.value);
                }
            }
            TypeKind::Array { element, dimensions, is_vector } => {
                self.typed(*element)?;
                self.tree.flag(DW_AT_GNU_vector, *is_vector);
                for dimension in dimensions {
                    self.dimension(dimension, entry)?;
                }
            }
            TypeKind::Function { result, parameters, is_variadic, ref_qualifier } => {
                // C's `int f()` takes anything, and has no prototype.
                self.tree.flag(DW_AT_prototyped, !(*is_variadic && parameters.is_empty()));
                self.ref_qualifier(*ref_qualifier);
                self.calling_convention(Some(id));
                self.typed(*result)?;
                self.parameter_types(parameters, entry)?;
                if *is_variadic {
                    self.tree.add(entry, DW_TAG_unspecified_parameters);
                }
            }
            _ => unreachable!("{NEWER_SOURCE}"),
        }
        Ok(())
    }

    /// The parameters of a function that has no variables to name them.
    pub(super) fn parameter_types(
        &mut self,
        types: &[TypeId],
        parent: EntryId,
    ) -> Result<(), Error> {
        for &ty in types {
            self.tree.add(parent, DW_TAG_formal_parameter);
            self.typed(Some(ty))?;
            self.tree.flag(DW_AT_artificial, self.program.types[ty].is_artificial);
        }
        Ok(())
    }

    pub(super) fn template_parameters(
        &mut self,
        parameters: &'a [TemplateParameter],
        parent: EntryId,
    ) -> Result<(), Error> {
        let mut packs = Vec::new();
        let mut next = Some((parameters, parent));
        while let Some((parameters, parent)) = next {
            for TemplateParameter { name, argument, is_default, .. } in parameters {
                match argument {
                    TemplateArgument::Type(ty) => {
                        self.tree.add(parent, DW_TAG_template_type_parameter);
                        self.typed(*ty)?;
                    }
                    TemplateArgument::Value { ty, value } => {
                        self.tree.add(parent, DW_TAG_template_value_parameter);
                        self.typed(*ty)?;
                        if let Some(value) = *value {
                            self.integer(DW_AT_const_value, self.as_integer(*ty, value as u128));
                        }
                    }
                    TemplateArgument::Template(template) => {
                        self.tree.add(parent, DW_TAG_GNU_template_template_param);
                        self.tree.string(DW_AT_GNU_template_name, template);
                    }
                    TemplateArgument::Pack(pack) => {
                        let entry = self.tree.add(parent, DW_TAG_GNU_template_parameter_pack);
                        packs.push((pack.as_slice(), entry));
                    }
                    _ => unreachable!("{NEWER_SOURCE}"),
                }
                self.name(name);
                self.tree.flag(DW_AT_default_value, *is_default);
            }
            next = packs.pop();
        }
        Ok(())
    }

    fn dimension(&mut self, dimension: &Dimension, array: EntryId) -> Result<(), Error> {
        self.tree.add(array, DW_TAG_subrange_type);
        if let Some(lower_bound) = dimension.lower_bound {
            self.tree.signed(DW_AT_lower_bound, lower_bound);
        }
        match dimension.count {
            Some(Bound::Constant(count)) => self.tree.unsigned(DW_AT_count, count),
            Some(Bound::Variable(count)) => self.refer(DW_AT_count, self.variable_item(count))?,
            None => {}
            _ => unreachable!("{NEWER_SOURCE}"),
        }
        Ok(())
    }

    fn record(&mut self, id: TypeId, record: &'a Record, entry: EntryId) -> Result<(), Error> {
        if let Some(by_reference) = record.passed_by_reference {
            let convention =
                if by_reference { DW_CC_pass_by_reference } else { DW_CC_pass_by_value };
            self.tree.unsigned(DW_AT_calling_convention, convention.0);
        }
        self.tree.flag(DW_AT_export_symbols, record.is_anonymous_member);
        self.refer(DW_AT_containing_type, record.vtable_holder.map(Item::Type))?;
        self.template_parameters(&record.template_parameters, entry)?;

        let unit = self.tree.unit_of(entry);
        for (position, member) in record.members.iter().enumerate() {
            let child = match member.kind {
                MemberKind::Static { .. } => self.entry(Item::Member(id, position), unit)?,
                _ => self.tree.reserve(unit),
            };
            self.member(member, child, entry)?;
        }
        if let Some(part) = &record.variant_part {
            self.variant_part(part, entry)?;
        }
        for &method in &record.methods {
            let Some(source) = self.index.subprogram(method) else { continue };
            let child = self.entry(Item::Scope(method), unit)?;
            // Left to the queue, the methods would be in the order of their first use.
            let is_ours = self.program.scopes[method].parent == Some(id.into());
            if is_ours && !self.is_definition(method) && !self.tree.was_opened(child) {
                self.subprogram(method, source, child, entry)?;
            }
        }
        Ok(())
    }

    fn member(&mut self, member: &'a Member, entry: EntryId, parent: EntryId) -> Result<(), Error> {
        let is_version_5 = self.options.dwarf_version == DwarfVersion::V5;
        let tag = match member.kind {
            MemberKind::Base | MemberKind::VirtualBase { .. } => DW_TAG_inheritance,
            MemberKind::Static { .. } if is_version_5 => DW_TAG_variable,
            _ => DW_TAG_member,
        };
        self.tree.open(entry, Some(parent), tag);
        self.name(&member.name);
        self.typed(member.ty)?;
        self.declared(member.declared);
        self.alignment(member.alignment);
        self.access(member.access);
        self.tree.flag(DW_AT_artificial, member.is_artificial);
        match member.kind {
            MemberKind::Field | MemberKind::Base => {
                self.tree.unsigned(DW_AT_data_member_location, member.offset_in_bits / 8);
            }
            MemberKind::BitField { bits } => {
                self.tree.unsigned(DW_AT_bit_size, bits);
                self.tree.unsigned(DW_AT_data_bit_offset, member.offset_in_bits);
            }
            MemberKind::Static { value } => {
                self.tree.flag(DW_AT_external, true);
                self.tree.flag(DW_AT_declaration, true);
                if let Some(bits) = value {
                    self.integer(DW_AT_const_value, self.as_integer(member.ty, bits as u128));
                }
            }
            MemberKind::VirtualBase { vtable_offset } => {
                let mut path = Buffer::default();
                path.bytes.extend([DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0]);
                path.uleb(vtable_offset);
                path.bytes.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
                self.tree.expression(DW_AT_data_member_location, path.all());
                self.tree.unsigned(DW_AT_virtuality, DW_VIRTUALITY_virtual.0);
            }
            _ => unreachable!("{NEWER_SOURCE}"),
        }
        Ok(())
    }

    fn variant_part(&mut self, part: &'a VariantPart, record: EntryId) -> Result<(), Error> {
        let unit = self.tree.unit_of(record);
        let entry = self.tree.add(record, DW_TAG_variant_part);
        if let Some(discriminant) = &part.discriminant {
            let member = self.tree.reserve(unit);
            self.tree.reference(DW_AT_discr, member);
            self.member(discriminant, member, entry)?;
        }
        let ty = part.discriminant.as_ref().and_then(|member| member.ty);
        let has_gdb = variants::has_gdb(self.options);
        let decoys =
            has_gdb.then(|| variants::decoys(self.index, part)).flatten().unwrap_or_default();
        for (number, variant) in part.variants.iter().enumerate() {
            let holder = self.tree.add(entry, DW_TAG_variant);
            if let Some(bits) = variant.discriminant {
                self.integer(DW_AT_discr_value, self.as_integer(ty, bits));
            }
            for imitated in decoys.get(number).into_iter().flatten() {
                self.tree.add(holder, DW_TAG_member);
                self.name(&imitated.name);
                self.typed(imitated.ty)?;
                self.tree.flag(DW_AT_artificial, true);
                self.tree.unsigned(DW_AT_data_member_location, imitated.offset_in_bits / 8);
            }
            let member = self.tree.reserve(unit);
            self.member(&variant.member, member, holder)?;
        }
        Ok(())
    }
}

fn tag(kind: &TypeKind) -> DwTag {
    match kind {
        TypeKind::Unspecified => DW_TAG_unspecified_type,
        TypeKind::Base { .. } => DW_TAG_base_type,
        TypeKind::Derived { modifier, .. } => match modifier {
            Modifier::Pointer => DW_TAG_pointer_type,
            Modifier::Reference => DW_TAG_reference_type,
            Modifier::RvalueReference => DW_TAG_rvalue_reference_type,
            Modifier::Const => DW_TAG_const_type,
            Modifier::Volatile => DW_TAG_volatile_type,
            Modifier::Restrict => DW_TAG_restrict_type,
            Modifier::Atomic => DW_TAG_atomic_type,
            Modifier::Typedef => DW_TAG_typedef,
            _ => unreachable!("{NEWER_SOURCE}"),
        },
        TypeKind::MemberPointer { .. } => DW_TAG_ptr_to_member_type,
        TypeKind::Record(record) => match record.keyword {
            Keyword::Struct => DW_TAG_structure_type,
            Keyword::Class => DW_TAG_class_type,
            Keyword::Union => DW_TAG_union_type,
            _ => unreachable!("{NEWER_SOURCE}"),
        },
        TypeKind::Enumeration { .. } => DW_TAG_enumeration_type,
        TypeKind::Array { .. } => DW_TAG_array_type,
        TypeKind::Function { .. } => DW_TAG_subroutine_type,
        _ => unreachable!("{NEWER_SOURCE}"),
    }
}
