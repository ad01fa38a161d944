//! The nodes that describe types.

use varloc_source::{
    Bound, Dimension, Enumerator, Keyword, Member, MemberKind, Modifier, Record, TemplateArgument,
    TemplateParameter, Type, TypeKind, Variant, VariantPart,
};

use super::VariableIds;
use super::layout::{has_plain_layout, has_plain_place, has_plain_steps};
use crate::error::Result;
use crate::model::metadata::{Class, Field, Flag, Key, Kind, Node, convention};

pub fn read(node: &Node, pointer_bits: u32, variables: &VariableIds) -> Result<Type> {
    let kind = if has_plain_layout(node) { kind(node, variables)? } else { opaque() };
    let is_declaration = node.has(Flag::Declaration);
    // LLVM leaves out a size of zero, and front ends leave out that of a pointer.
    let implied_size = match kind {
        TypeKind::Derived {
            modifier: Modifier::Pointer | Modifier::Reference | Modifier::RvalueReference,
            ..
        } => Some(pointer_bits.into()),
        TypeKind::Base { .. } | TypeKind::Record(_) if !is_declaration => Some(0),
        _ => None,
    };
    Ok(Type {
        kind,
        name: node.text(Key::Name),
        parent: node.parent(),
        declared: node.declared()?,
        size_in_bits: node.number(Key::Size).filter(|&size| size > 0).or(implied_size),
        value_bits: node.number(Key::DataSize).filter(|&bits| bits > 0),
        alignment: node.alignment(),
        access: node.access(),
        is_declaration,
        is_artificial: node.has(Flag::Artificial),
        is_nocall: !has_standard_convention(node),
        ..Type::default()
    })
}

/// Whether arguments and results are where a debugger looks for them. gdb ignores the codes of
/// other conventions, so each of those becomes `DW_CC_nocall`.
fn has_standard_convention(node: &Node) -> bool {
    match *node.get(Key::Convention) {
        Field::Nothing => true,
        Field::Number(convention::AAPCS | convention::PRESERVE_MOST | convention::PRESERVE_ALL) => {
            true
        }
        Field::Number(code) => code <= gimli::DW_CC_program.0.into(),
        _ => false,
    }
}

fn kind(node: &Node, variables: &VariableIds) -> Result<TypeKind> {
    let base = node.ty(Key::BaseType)?;
    let derived = |modifier| TypeKind::Derived { modifier, base };
    let tag = match (node.class, node.tag()) {
        (Class::BasicType, gimli::DW_TAG_null) => gimli::DW_TAG_base_type,
        (Class::SubroutineType, _) => return function(node),
        (Class::SubrangeType, _) => gimli::DW_TAG_typedef,
        (_, tag) => tag,
    };
    Ok(match tag {
        gimli::DW_TAG_unspecified_type => TypeKind::Unspecified,
        gimli::DW_TAG_base_type => match node.number(Key::Encoding) {
            Some(encoding) if gimli::DwAte(encoding).static_string().is_some() => {
                TypeKind::Base { encoding }
            }
            _ => opaque(),
        },
        gimli::DW_TAG_pointer_type => derived(Modifier::Pointer),
        gimli::DW_TAG_reference_type => derived(Modifier::Reference),
        gimli::DW_TAG_rvalue_reference_type => derived(Modifier::RvalueReference),
        gimli::DW_TAG_const_type | gimli::DW_TAG_immutable_type => derived(Modifier::Const),
        gimli::DW_TAG_volatile_type => derived(Modifier::Volatile),
        gimli::DW_TAG_restrict_type => derived(Modifier::Restrict),
        gimli::DW_TAG_atomic_type => derived(Modifier::Atomic),
        gimli::DW_TAG_typedef | gimli::DW_TAG_template_alias => derived(Modifier::Typedef),
        gimli::DW_TAG_ptr_to_member_type => {
            let class = node.ty(Key::ExtraData)?.ok_or_else(|| node.invalid(Key::ExtraData))?;
            TypeKind::MemberPointer { class, base }
        }
        gimli::DW_TAG_structure_type => record(node, Keyword::Struct)?,
        gimli::DW_TAG_class_type => record(node, Keyword::Class)?,
        gimli::DW_TAG_union_type => record(node, Keyword::Union)?,
        gimli::DW_TAG_enumeration_type => TypeKind::Enumeration {
            base,
            enumerators: each(node, Key::Elements, enumerator)?,
            is_scoped: node.has(Flag::EnumClass),
        },
        gimli::DW_TAG_array_type if has_plain_steps(node)? => TypeKind::Array {
            element: base,
            dimensions: each(node, Key::Elements, |node| Ok(dimension(node, variables)))?,
            is_vector: node.has(Flag::Vector),
        },
        _ => opaque(),
    })
}

/// A structure with no members. gdb would show an object of an unspecified type as an `int`.
fn opaque() -> TypeKind {
    TypeKind::Record(Box::default())
}

/// Reads every node of the list in the field `key`.
fn each<T>(node: &Node, key: Key, read: impl Fn(&Node) -> Result<T>) -> Result<Vec<T>> {
    node.nodes(key)?.map(|element| read(&node.metadata.node(element)?)).collect()
}

/// The list holds the result, the parameters, and a `null` for `...`.
fn function(node: &Node) -> Result<TypeKind> {
    let list = node.list(Key::Types)?;
    let mut types = list.iter().map(|ty| ty.node()?.of(Kind::Type));
    Ok(TypeKind::Function {
        result: types.next().flatten(),
        parameters: types.flatten().collect(),
        is_variadic: matches!(&list[..], [_, .., last] if last.node().is_none()),
        ref_qualifier: node.ref_qualifier(),
    })
}

fn enumerator(node: &Node) -> Result<Enumerator> {
    let value = node.get(Key::Value).integer().ok_or_else(|| node.invalid(Key::Value))?;
    Ok(Enumerator { name: node.text(Key::Name), value, ..Enumerator::default() })
}

fn dimension(node: &Node, variables: &VariableIds) -> Dimension {
    let bound = |key| node.get(key).integer().and_then(|bound| i64::try_from(bound).ok());
    let lower_bound = bound(Key::LowerBound);
    let from_bounds = || bound(Key::UpperBound)?.checked_sub(lower_bound?)?.checked_add(1);
    let count = match node.reference(Key::Count) {
        Some(holder) => variables.get(holder).map(Bound::Variable),
        None => bound(Key::Count).or_else(from_bounds).and_then(|count| {
            // An unknown count is written as -1.
            count.try_into().ok().map(Bound::Constant)
        }),
    };
    Dimension { lower_bound, count, ..Dimension::default() }
}

fn record(node: &Node, keyword: Keyword) -> Result<TypeKind> {
    let by_reference = node.has(Flag::PassByReference);
    let mut record = Record {
        keyword,
        template_parameters: template_parameters(node)?,
        vtable_holder: node.ty(Key::VtableHolder)?,
        passed_by_reference: (by_reference || node.has(Flag::PassByValue)).then_some(by_reference),
        is_anonymous_member: node.has(Flag::ExportSymbols),
        ..Record::default()
    };
    for element in node.nodes(Key::Elements)? {
        record.methods.extend(element.of::<varloc_source::ScopeId>(Kind::Subprogram));
        if element.kind == Kind::Other {
            let element = node.metadata.node(element)?;
            match element.tag() {
                _ if !has_plain_place(&element) => return Ok(opaque()),
                gimli::DW_TAG_variant_part => match variant_part(&element)? {
                    Some(part) => record.variant_part = Some(part),
                    None => return Ok(opaque()),
                },
                gimli::DW_TAG_member | gimli::DW_TAG_variable | gimli::DW_TAG_inheritance => {
                    record.members.push(member(&element)?);
                }
                _ => {}
            }
        }
    }
    Ok(TypeKind::Record(Box::new(record)))
}

pub fn member(node: &Node) -> Result<Member> {
    let (offset, bits) =
        (node.number(Key::Offset).unwrap_or(0), node.number(Key::Size).unwrap_or(0));
    let (kind, offset_in_bits) = match node.tag() {
        gimli::DW_TAG_inheritance if node.has(Flag::VirtualBase) => {
            (MemberKind::VirtualBase { vtable_offset: offset }, 0)
        }
        gimli::DW_TAG_inheritance => (MemberKind::Base, offset),
        tag if tag == gimli::DW_TAG_variable || node.has(Flag::StaticMember) => {
            (MemberKind::Static { value: node.get(Key::ExtraData).integer() }, 0)
        }
        // Not every front end sets the flag.
        _ if node.has(Flag::BitField) || offset % 8 != 0 || bits % 8 != 0 => {
            (MemberKind::BitField { bits }, offset)
        }
        _ => (MemberKind::Field, offset),
    };
    Ok(Member {
        kind,
        name: node.text(Key::Name),
        ty: node.ty(Key::BaseType)?,
        declared: node.declared()?,
        offset_in_bits,
        alignment: node.alignment(),
        access: node.access(),
        is_artificial: node.has(Flag::Artificial),
        ..Member::default()
    })
}

/// None if a list of values selects a variant, or if a variant's place is computed.
fn variant_part(node: &Node) -> Result<Option<VariantPart>> {
    let is_plain =
        |node: &Node| Ok(has_plain_place(node) && node.reference(Key::ExtraData).is_none());
    if each(node, Key::Elements, is_plain)?.contains(&false) {
        return Ok(None);
    }
    let variant = |node: &Node| {
        Ok(Variant {
            discriminant: node.get(Key::ExtraData).unsigned(),
            member: member(node)?,
            ..Variant::default()
        })
    };
    Ok(Some(VariantPart {
        discriminant: node.child(Key::Discriminator)?.as_ref().map(member).transpose()?,
        variants: each(node, Key::Elements, variant)?,
        ..VariantPart::default()
    }))
}

pub fn template_parameters(node: &Node) -> Result<Vec<TemplateParameter>> {
    each(node, Key::TemplateParameters, |parameter| {
        if parameter.tag() != gimli::DW_TAG_GNU_template_parameter_pack {
            return template_parameter(parameter);
        }
        let argument = TemplateArgument::Pack(each(parameter, Key::Value, template_parameter)?);
        Ok(TemplateParameter::new(parameter.text(Key::Name), argument))
    })
}

fn template_parameter(node: &Node) -> Result<TemplateParameter> {
    let ty = node.ty(Key::Type)?;
    let argument = match (node.class, node.tag()) {
        (Class::TemplateTypeParameter, _) => TemplateArgument::Type(ty),
        (_, gimli::DW_TAG_GNU_template_template_param) => {
            TemplateArgument::Template(node.text(Key::Value))
        }
        _ => TemplateArgument::Value { ty, value: node.get(Key::Value).integer() },
    };
    let mut parameter = TemplateParameter::new(node.text(Key::Name), argument);
    parameter.is_default = node.is_true(Key::Defaulted);
    Ok(parameter)
}
