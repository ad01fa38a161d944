//! Files, scopes, and what is declared in them.

use cranelift_entity::EntityRef;
use varloc_source::{
    File, Global, GlobalId, Import, Imported, Label, Macro, Scope, ScopeId, ScopeKind, Site,
    Subprogram, TypeId, Variable,
};

use super::{NEWER_SOURCE, visit_declared};
use crate::text::declaration::{Declaration, Visitor};
use crate::text::labels::Table;
use crate::text::{Field, Parsed, Parser, Printer};

impl Declaration for File {
    fn blanks() -> Vec<Self> {
        vec![File::default()]
    }

    fn keyword(&self) -> &'static str {
        "file"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("directory", &mut self.directory);
        visitor.field("md5", &mut self.md5);
    }
}

/// An MD5 digest.
impl Field for [u8; 16] {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{:#034x}", u128::from_be_bytes(*self));
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        u128::parse(input).map(u128::to_be_bytes)
    }
}

named_code!(Language(u16) {
    "c89" = 0x01,
    "c" = 0x02,
    "cpp" = 0x04,
    "c99" = 0x0c,
    "cpp11" = 0x1a,
    "rust" = 0x1c,
    "c11" = 0x1d,
    "cpp14" = 0x21,
    "zig" = 0x27,
});

impl Declaration for Scope {
    fn blanks() -> Vec<Self> {
        let kinds = [
            ScopeKind::Unit(Box::default()),
            ScopeKind::Namespace { name: String::new(), is_inline: false },
            ScopeKind::Subprogram(Box::default()),
            ScopeKind::Block,
            ScopeKind::Included,
        ];
        kinds.map(|kind| Scope::new(kind, None)).into()
    }

    fn keyword(&self) -> &'static str {
        match self.kind {
            ScopeKind::Unit(_) => "unit",
            ScopeKind::Namespace { .. } => "namespace",
            ScopeKind::Subprogram(_) => "subprogram",
            ScopeKind::Block => "block",
            ScopeKind::Included => "included",
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        match &mut self.kind {
            ScopeKind::Unit(unit) => {
                visitor.converted("language", &mut unit.language, Language, |code| code.0);
                visitor.field("producer", &mut unit.producer);
                visitor.field("optimised", &mut unit.is_optimised);
                visitor.field("retains", &mut unit.retained_types);
                visitor.field("macros", &mut unit.macros);
            }
            ScopeKind::Namespace { name, is_inline } => {
                visitor.name(name);
                visitor.field("inline", is_inline);
            }
            ScopeKind::Subprogram(subprogram) => visit_subprogram(subprogram, visitor),
            ScopeKind::Block | ScopeKind::Included => {}
            _ => unreachable!("{NEWER_SOURCE}"),
        }
        visitor.field("in", &mut self.parent);
        visit_declared(&mut self.declared, visitor);
    }
}

nested_declarations!(Macro);

impl Declaration for Macro {
    fn blanks() -> Vec<Self> {
        vec![
            Macro::Define { line: 0, text: String::new() },
            Macro::Undefine { line: 0, name: String::new() },
            Macro::Enter { line: 0, file: None },
            Macro::Leave,
        ]
    }

    fn keyword(&self) -> &'static str {
        match self {
            Macro::Define { .. } => "define",
            Macro::Undefine { .. } => "undefine",
            Macro::Enter { .. } => "enter",
            Macro::Leave => "leave",
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        match self {
            Macro::Define { line, text } | Macro::Undefine { line, name: text } => {
                visitor.name(text);
                visitor.field("line", line);
            }
            Macro::Enter { line, file } => {
                visitor.field("file", file);
                visitor.field("line", line);
            }
            Macro::Leave => {}
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }
}

fn visit_subprogram(subprogram: &mut Subprogram, visitor: &mut impl Visitor) {
    visitor.name(&mut subprogram.name);
    visitor.field("linkage-name", &mut subprogram.linkage_name);
    visitor.field("type", &mut subprogram.ty);
    visitor.field("unit", &mut subprogram.unit);
    visitor.field("defines", &mut subprogram.declaration);
    visitor.field("template", &mut subprogram.template_parameters);
    visitor.field("virtual-index", &mut subprogram.virtual_index);
    visitor.field("pure", &mut subprogram.is_pure);
    visitor.field("access", &mut subprogram.access);
    visitor.field("explicit", &mut subprogram.is_explicit);
    visitor.field("deleted", &mut subprogram.is_deleted);
    visitor.field("declaration", &mut subprogram.is_declaration);
    visitor.field("local", &mut subprogram.is_local);
    visitor.field("prototyped", &mut subprogram.is_prototyped);
    visitor.field("artificial", &mut subprogram.is_artificial);
    visitor.field("noreturn", &mut subprogram.is_noreturn);
    visitor.field("main", &mut subprogram.is_main);
    visitor.field("body-line", &mut subprogram.body_line);
}

impl Declaration for Variable {
    fn blanks() -> Vec<Self> {
        vec![Variable::default()]
    }

    fn keyword(&self) -> &'static str {
        "variable"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("type", &mut self.ty);
        visitor.field("argument", &mut self.argument);
        visitor.field("align", &mut self.alignment);
        visitor.field("artificial", &mut self.is_artificial);
        visitor.field("object-pointer", &mut self.is_object_pointer);
        visitor.field("in", &mut self.scope);
        visit_declared(&mut self.declared, visitor);
    }
}

impl Declaration for Global {
    fn blanks() -> Vec<Self> {
        vec![Global::default()]
    }

    fn keyword(&self) -> &'static str {
        "global"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("linkage-name", &mut self.linkage_name);
        visitor.field("type", &mut self.ty);
        visitor.field("unit", &mut self.unit);
        visitor.field("template", &mut self.template_parameters);
        visitor.field("align", &mut self.alignment);
        visitor.field("constant", &mut self.constant);
        visitor.field("local", &mut self.is_local);
        visitor.field("declaration", &mut self.is_declaration);
        visitor.field("in", &mut self.parent);
        visit_declared(&mut self.declared, visitor);
    }
}

impl Declaration for Label {
    fn blanks() -> Vec<Self> {
        vec![Label::default()]
    }

    fn keyword(&self) -> &'static str {
        "label"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("in", &mut self.scope);
        visit_declared(&mut self.declared, visitor);
    }
}

impl Declaration for Site {
    fn blanks() -> Vec<Self> {
        vec![Site::default()]
    }

    fn keyword(&self) -> &'static str {
        "call"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.field("line", &mut self.line);
        visitor.field("column", &mut self.column);
        visitor.field("in", &mut self.scope);
        visitor.field("inlined", &mut self.inlined_at);
    }
}

impl Declaration for Import {
    fn blanks() -> Vec<Self> {
        vec![Import::new(None, Imported::Scope(ScopeId::new(0)))]
    }

    fn keyword(&self) -> &'static str {
        "import"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.name(&mut self.name);
        visitor.field("entity", &mut self.entity);
        visitor.field("in", &mut self.into);
        visit_declared(&mut self.declared, visitor);
    }
}

/// `!name`, or `*!namespace` for its contents.
impl Field for Imported {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Imported::Contents(namespace) => {
                out.write("*");
                namespace.print(out);
            }
            Imported::Scope(scope) => scope.print(out),
            Imported::Type(ty) => ty.print(out),
            Imported::Global(global) => global.print(out),
            _ => unreachable!("{NEWER_SOURCE}"),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        if input.eat("*") {
            return ScopeId::parse(input).map(Imported::Contents);
        }
        match input.entry("the `!label` of a scope, type or global")? {
            (_, Table::Scopes, index) => Ok(Imported::Scope(ScopeId::new(index))),
            (_, Table::Types, index) => Ok(Imported::Type(TypeId::new(index))),
            (_, Table::Globals, index) => Ok(Imported::Global(GlobalId::new(index))),
            (token, ..) => Err(token.error("only a scope, a type or a global can be imported")),
        }
    }
}
