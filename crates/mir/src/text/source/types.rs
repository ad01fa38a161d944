//! The types of the source language.

use cranelift_entity::EntityRef;
use varloc_source::{
    Access, Bound, Dimension, Enumerator, Keyword, Member, MemberKind, Modifier, Record,
    RefQualifier, TemplateArgument, TemplateParameter, Type, TypeId, TypeKind, Variant,
    VariantPart,
};

use super::{NEWER_SOURCE, visit_declared};
use crate::text::declaration::{Declaration, Visitor};
use crate::text::lexer::Kind;
use crate::text::{Field, Parsed, Parser, Printer};

named_code!(Encoding(u8) {
    "address" = 0x01,
    "boolean" = 0x02,
    "complex" = 0x03,
    "float" = 0x04,
    "signed" = 0x05,
    "signed-char" = 0x06,
    "unsigned" = 0x07,
    "unsigned-char" = 0x08,
    "utf" = 0x10,
});

spell_keywords!(Access { Public = "public", Protected = "protected", Private = "private", });
spell_keywords!(RefQualifier { Lvalue = "lvalue", Rvalue = "rvalue", });

nested_declarations!(Member, TemplateParameter);

impl Declaration for Type {
    fn blanks() -> Vec<Self> {
        use Modifier::{
            Atomic, Const, Pointer, Reference, Restrict, RvalueReference, Typedef, Volatile,
        };
        let derived =
            [Pointer, Reference, RvalueReference, Const, Volatile, Restrict, Atomic, Typedef]
                .map(|modifier| TypeKind::Derived { modifier, base: None });
        let records = [Keyword::Struct, Keyword::Class, Keyword::Union]
            .map(|keyword| TypeKind::Record(Box::new(Record { keyword, ..Record::default() })));
        let others = [
            TypeKind::Base { encoding: 0 },
            TypeKind::Enumeration { base: None, enumerators: Vec::new(), is_scoped: false },
            TypeKind::Array { element: None, dimensions: Vec::new(), is_vector: false },
            TypeKind::Function {
                result: None,
                parameters: Vec::new(),
                is_variadic: false,
                ref_qualifier: None,
            },
            TypeKind::MemberPointer { class: TypeId::new(0), base: None },
            TypeKind::Unspecified,
        ];
        let kinds = others.into_iter().chain(derived).chain(records);
        kinds.map(|kind| Type { kind, ..Type::default() }).collect()
    }

    fn keyword(&self) -> &'static str {
        match &self.kind {
            TypeKind::Unspecified => "unspecified",
            TypeKind::Base { .. } => "base",
            TypeKind::Derived { modifier, .. } => match modifier {
                Modifier::Pointer => "pointer",
                Modifier::Reference => "reference",
                Modifier::RvalueReference => "rvalue-reference",
                Modifier::Const => "const",
                Modifier::Volatile => "volatile",
                Modifier::Restrict => "restrict",
                Modifier::Atomic => "atomic",
                Modifier::Typedef => "typedef",
                _ => unreachable!("{NEWER_SOURCE}"),
            },
            TypeKind::MemberPointer { .. } => "member-pointer",
            TypeKind::Record(record) => match record.keyword {
                Keyword::Struct => "struct",
                Keyword::Class => "class",
                Keyword::Union => "union",
                _ => unreachable!("{NEWER_SOURCE}"),
            },
            TypeKind::Enumeration { .. } => "enum",
            TypeKind::Array { .. } => "array",
            TypeKind::Function { .. } => "subroutine",
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("bits", &mut self.size_in_bits);
        visitor.field("value-bits", &mut self.value_bits);
        visitor.field("align", &mut self.alignment);
        visitor.field("access", &mut self.access);
        visitor.field("declaration", &mut self.is_declaration);
        visitor.field("artificial", &mut self.is_artificial);
        visitor.field("nocall", &mut self.is_nocall);
        visitor.field("in", &mut self.parent);
        visit_declared(&mut self.declared, visitor);
        match &mut self.kind {
            TypeKind::Unspecified => {}
            TypeKind::Base { encoding } => {
                visitor.converted("encoding", encoding, Encoding, |code| code.0);
            }
            TypeKind::Derived { base, .. } => visitor.field("type", base),
            TypeKind::MemberPointer { class, base } => {
                visitor.field("class", class);
                visitor.field("type", base);
            }
            TypeKind::Record(record) => visit_record(record, visitor),
            TypeKind::Enumeration { base, enumerators, is_scoped } => {
                visitor.field("type", base);
                visitor.field("scoped", is_scoped);
                visitor.field("enumerators", enumerators);
            }
            TypeKind::Array { element, dimensions, is_vector } => {
                visitor.field("type", element);
                visitor.field("dimensions", dimensions);
                visitor.field("vector", is_vector);
            }
            TypeKind::Function { result, parameters, is_variadic, ref_qualifier } => {
                visitor.field("parameters", parameters);
                visitor.field("variadic", is_variadic);
                visitor.field("ref-qualifier", ref_qualifier);
                visitor.field("result", result);
            }
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }
}

fn visit_record(record: &mut Record, visitor: &mut impl Visitor) {
    visitor.field("vtable-holder", &mut record.vtable_holder);
    visitor.field("by-reference", &mut record.passed_by_reference);
    visitor.field("anonymous-member", &mut record.is_anonymous_member);
    visitor.field("methods", &mut record.methods);
    visitor.field("template", &mut record.template_parameters);
    visitor.field("members", &mut record.members);
    visitor.field("variants", &mut record.variant_part);
}

impl Declaration for Member {
    fn blanks() -> Vec<Self> {
        let kinds = [
            MemberKind::Field,
            MemberKind::BitField { bits: 0 },
            MemberKind::Static { value: None },
            MemberKind::Base,
            MemberKind::VirtualBase { vtable_offset: 0 },
        ];
        kinds.map(|kind| Member { kind, ..Member::default() }).into()
    }

    fn keyword(&self) -> &'static str {
        match self.kind {
            MemberKind::Field => "field",
            MemberKind::BitField { .. } => "bit-field",
            MemberKind::Static { .. } => "static",
            MemberKind::Base => "base",
            MemberKind::VirtualBase { .. } => "virtual-base",
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("type", &mut self.ty);
        visitor.field("bit-offset", &mut self.offset_in_bits);
        match &mut self.kind {
            MemberKind::Field | MemberKind::Base => {}
            MemberKind::BitField { bits } => visitor.field("bits", bits),
            MemberKind::Static { value } => visitor.field("value", value),
            MemberKind::VirtualBase { vtable_offset } => {
                visitor.field("vtable-offset", vtable_offset);
            }
            _ => unreachable!("{NEWER_SOURCE}"),
        }
        visitor.field("align", &mut self.alignment);
        visitor.field("access", &mut self.access);
        visitor.field("artificial", &mut self.is_artificial);
        visit_declared(&mut self.declared, visitor);
    }
}

/// `(field type=!u8) [0: field "None" …, _: field "Some" …]`, where the discriminant is optional.
impl Field for VariantPart {
    fn print(&self, out: &mut Printer<'_>) {
        if let Some(discriminant) = &self.discriminant {
            out.write("(");
            discriminant.print(out);
            out.write(") ");
        }
        self.variants.print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let mut discriminant = None;
        if input.eat("(") {
            discriminant = Some(Member::parse(input)?);
            input.expect(")")?;
        }
        Ok(VariantPart { discriminant, variants: Field::parse(input)?, ..VariantPart::default() })
    }
}

impl Field for Variant {
    const IS_LONG: bool = true;

    fn print(&self, out: &mut Printer<'_>) {
        out.or_blank(self.discriminant);
        out.write(": ");
        self.member.print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let discriminant = input.or_blank()?;
        input.expect(":")?;
        Ok(Variant { discriminant, member: Member::parse(input)?, ..Variant::default() })
    }
}

/// `"Red" = 0`
impl Field for Enumerator {
    const IS_LONG: bool = true;

    fn print(&self, out: &mut Printer<'_>) {
        self.name.print(out);
        write!(out, " = {}", self.value);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let name = input.string()?;
        input.expect("=")?;
        Ok(Enumerator { name, value: Field::parse(input)?, ..Enumerator::default() })
    }
}

/// `8`, `!length` or `_`, and then `from 1` if it has a lower bound.
impl Field for Dimension {
    fn print(&self, out: &mut Printer<'_>) {
        out.or_blank(self.count);
        self.lower_bound.inspect(|first| write!(out, " from {first}"));
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let count = input.or_blank()?;
        let lower_bound = input.eat("from").then(|| Field::parse(input)).transpose()?;
        Ok(Dimension { lower_bound, count, ..Dimension::default() })
    }
}

impl Field for Bound {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Bound::Constant(count) => count.print(out),
            Bound::Variable(variable) => variable.print(out),
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        match input.token.kind {
            Kind::Entity => Field::parse(input).map(Bound::Variable),
            _ => Field::parse(input).map(Bound::Constant),
        }
    }
}

impl Declaration for TemplateParameter {
    fn blanks() -> Vec<Self> {
        let arguments = [
            TemplateArgument::Type(None),
            TemplateArgument::Value { ty: None, value: None },
            TemplateArgument::Template(String::new()),
            TemplateArgument::Pack(Vec::new()),
        ];
        arguments.map(|argument| TemplateParameter::new("", argument)).into()
    }

    fn keyword(&self) -> &'static str {
        match self.argument {
            TemplateArgument::Type(_) => "typename",
            TemplateArgument::Value { .. } => "constant",
            TemplateArgument::Template(_) => "template",
            TemplateArgument::Pack(_) => "pack",
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("default", &mut self.is_default);
        match &mut self.argument {
            TemplateArgument::Type(ty) => visitor.field("type", ty),
            TemplateArgument::Value { ty, value } => {
                visitor.field("type", ty);
                visitor.field("value", value);
            }
            TemplateArgument::Template(name) => visitor.field("value", name),
            TemplateArgument::Pack(parameters) => visitor.field("of", parameters),
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }
}
