//! The nodes that describe types.

use varloc_source::{
    Bound, Dimension, Enumerator, Keyword, Member, MemberKind, Modifier, Record, TemplateArgument,
    TemplateParameter, Type, TypeKind, Variant, VariantPart,
};

use super::index::Kind;
use super::layout::{has_plain_layout, has_plain_place, has_plain_steps};
use super::node::{Field, Node};
use crate::error::Result;

pub fn read(node: &Node, pointer_bits: u32) -> Result<Type> {
    let kind = if has_plain_layout(node) { kind(node)? } else { opaque() };
    let is_declaration = node.has("DIFlagFwdDecl");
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
        name: node.text("name"),
        parent: node.parent(),
        declared: node.declared()?,
        size_in_bits: node.number("size").filter(|&size| size > 0).or(implied_size),
        value_bits: node.number("dataSize").filter(|&bits| bits > 0),
        alignment: node.alignment(),
        access: node.access(),
        is_declaration,
        is_artificial: node.has("DIFlagArtificial"),
        is_nocall: !has_standard_convention(node),
        ..Type::default()
    })
}

/// Whether arguments and results are where a debugger looks for them. gdb ignores the codes of
/// other conventions, so each of those becomes `DW_CC_nocall`.
fn has_standard_convention(node: &Node) -> bool {
    match node.get("cc") {
        Field::Nothing => true,
        Field::Number(code) => code <= gimli::DW_CC_program.0.into(),
        _ => matches!(
            node.words("cc"),
            b"DW_CC_normal"
                | b"DW_CC_program"
                // These differ only in the registers that a call preserves.
                | b"DW_CC_LLVM_AAPCS"
                | b"DW_CC_LLVM_PreserveMost"
                | b"DW_CC_LLVM_PreserveAll"
        ),
    }
}

fn kind(node: &Node) -> Result<TypeKind> {
    let base = node.ty("baseType")?;
    let derived = |modifier| TypeKind::Derived { modifier, base };
    Ok(match node.words("tag").strip_prefix(b"DW_TAG_").unwrap_or(node.class) {
        b"unspecified_type" => TypeKind::Unspecified,
        b"DIBasicType" | b"base_type" => {
            let encoding = node.code("encoding", |code| gimli::DwAte(code).static_string());
            encoding.map_or_else(opaque, |encoding| TypeKind::Base { encoding })
        }
        b"DISubroutineType" => function(node)?,
        b"pointer_type" => derived(Modifier::Pointer),
        b"reference_type" => derived(Modifier::Reference),
        b"rvalue_reference_type" => derived(Modifier::RvalueReference),
        b"const_type" | b"immutable_type" => derived(Modifier::Const),
        b"volatile_type" => derived(Modifier::Volatile),
        b"restrict_type" => derived(Modifier::Restrict),
        b"atomic_type" => derived(Modifier::Atomic),
        b"typedef" | b"template_alias" | b"DISubrangeType" => derived(Modifier::Typedef),
        b"ptr_to_member_type" => {
            let class = node.ty("extraData")?.ok_or_else(|| node.invalid("extraData"))?;
            TypeKind::MemberPointer { class, base }
        }
        b"structure_type" => record(node, Keyword::Struct)?,
        b"class_type" => record(node, Keyword::Class)?,
        b"union_type" => record(node, Keyword::Union)?,
        b"enumeration_type" => TypeKind::Enumeration {
            base,
            enumerators: each(node, "elements", enumerator)?,
            is_scoped: node.has("DIFlagEnumClass"),
        },
        b"array_type" if has_plain_steps(node)? => TypeKind::Array {
            element: base,
            dimensions: each(node, "elements", dimension)?,
            is_vector: node.has("DIFlagVector"),
        },
        _ => opaque(),
    })
}

/// A structure with no members. gdb would show an object of an unspecified type as an `int`.
fn opaque() -> TypeKind {
    TypeKind::Record(Box::default())
}

/// Reads every node of the list in the field `key`.
fn each<T>(node: &Node, key: &str, read: impl Fn(&Node) -> Result<T>) -> Result<Vec<T>> {
    node.nodes(key)?.map(|element| read(&node.index.node(element)?)).collect()
}

/// The list holds the result, the parameters, and a `null` for `...`.
fn function(node: &Node) -> Result<TypeKind> {
    let list = node.list("types")?;
    let mut types = list.iter().map(|ty| ty.and_then(|ty| ty.of(Kind::Type)));
    Ok(TypeKind::Function {
        result: types.next().flatten(),
        parameters: types.flatten().collect(),
        is_variadic: matches!(list[..], [_, .., None]),
        ref_qualifier: node.ref_qualifier(),
    })
}

fn enumerator(node: &Node) -> Result<Enumerator> {
    let value = node.integer("value").ok_or_else(|| node.invalid("value"))?;
    Ok(Enumerator { name: node.text("name"), value, ..Enumerator::default() })
}

fn dimension(node: &Node) -> Result<Dimension> {
    let bound = |key| node.integer(key).and_then(|bound| i64::try_from(bound).ok());
    let lower_bound = bound("lowerBound");
    let from_bounds = || bound("upperBound")?.checked_sub(lower_bound?)?.checked_add(1);
    let count = match node.reference("count") {
        Some(holder) => holder.of(Kind::Variable).map(Bound::Variable),
        None => bound("count").or_else(from_bounds).and_then(|count| {
            // An unknown count is written as -1.
            count.try_into().ok().map(Bound::Constant)
        }),
    };
    Ok(Dimension { lower_bound, count, ..Dimension::default() })
}

fn record(node: &Node, keyword: Keyword) -> Result<TypeKind> {
    let by_reference = node.has("DIFlagTypePassByReference");
    let mut record = Record {
        keyword,
        template_parameters: template_parameters(node)?,
        vtable_holder: node.ty("vtableHolder")?,
        passed_by_reference: (by_reference || node.has("DIFlagTypePassByValue"))
            .then_some(by_reference),
        is_anonymous_member: node.has("DIFlagExportSymbols"),
        ..Record::default()
    };
    for element in node.nodes("elements")? {
        record.methods.extend(element.of::<varloc_source::ScopeId>(Kind::Subprogram));
        if element.kind == Kind::Other {
            let element = node.index.node(element)?;
            match element.words("tag") {
                _ if !has_plain_place(&element) => return Ok(opaque()),
                b"DW_TAG_variant_part" => match variant_part(&element)? {
                    Some(part) => record.variant_part = Some(part),
                    None => return Ok(opaque()),
                },
                b"DW_TAG_member" | b"DW_TAG_variable" | b"DW_TAG_inheritance" => {
                    record.members.push(member(&element)?);
                }
                _ => {}
            }
        }
    }
    Ok(TypeKind::Record(Box::new(record)))
}

pub fn member(node: &Node) -> Result<Member> {
    let (offset, bits) = (node.number("offset").unwrap_or(0), node.number("size").unwrap_or(0));
    let (kind, offset_in_bits) = match node.words("tag") {
        b"DW_TAG_inheritance" if node.has("DIFlagVirtual") => {
            (MemberKind::VirtualBase { vtable_offset: offset }, 0)
        }
        b"DW_TAG_inheritance" => (MemberKind::Base, offset),
        tag if tag == b"DW_TAG_variable" || node.has("DIFlagStaticMember") => {
            (MemberKind::Static { value: node.integer("extraData") }, 0)
        }
        // Not every front end sets the flag.
        _ if node.has("DIFlagBitField") || offset % 8 != 0 || bits % 8 != 0 => {
            (MemberKind::BitField { bits }, offset)
        }
        _ => (MemberKind::Field, offset),
    };
    Ok(Member {
        kind,
        name: node.text("name"),
        ty: node.ty("baseType")?,
        declared: node.declared()?,
        offset_in_bits,
        alignment: node.alignment(),
        access: node.access(),
        is_artificial: node.has("DIFlagArtificial"),
        ..Member::default()
    })
}

/// None if a list of values selects a variant, or if a variant's place is computed.
fn variant_part(node: &Node) -> Result<Option<VariantPart>> {
    let is_plain = |node: &Node| Ok(has_plain_place(node) && node.reference("extraData").is_none());
    if each(node, "elements", is_plain)?.contains(&false) {
        return Ok(None);
    }
    let variant = |node: &Node| {
        Ok(Variant {
            discriminant: node.unsigned("extraData"),
            member: member(node)?,
            ..Variant::default()
        })
    };
    Ok(Some(VariantPart {
        discriminant: node.child("discriminator")?.as_ref().map(member).transpose()?,
        variants: each(node, "elements", variant)?,
        ..VariantPart::default()
    }))
}

pub fn template_parameters(node: &Node) -> Result<Vec<TemplateParameter>> {
    each(node, "templateParams", |parameter| {
        if parameter.words("tag") != b"DW_TAG_GNU_template_parameter_pack" {
            return template_parameter(parameter);
        }
        let argument = TemplateArgument::Pack(each(parameter, "value", template_parameter)?);
        Ok(TemplateParameter::new(parameter.text("name"), argument))
    })
}

fn template_parameter(node: &Node) -> Result<TemplateParameter> {
    let ty = node.ty("type")?;
    let argument = match (node.class, node.words("tag")) {
        (b"DITemplateTypeParameter", _) => TemplateArgument::Type(ty),
        (_, b"DW_TAG_GNU_template_template_param") => {
            TemplateArgument::Template(node.text("value"))
        }
        _ => TemplateArgument::Value { ty, value: node.integer("value") },
    };
    let mut parameter = TemplateParameter::new(node.text("name"), argument);
    parameter.is_default = node.is_true("defaulted");
    Ok(parameter)
}
