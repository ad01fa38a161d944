//! The declarations of symbols and data.

use cranelift_entity::EntityRef;
use varloc_source::{Expression, GlobalId, GlobalPart, Operation, Yield};

use super::declaration::{Declaration, Visitor};
use super::lexer::Kind;
use super::{Field, Parsed, Parser, Printer};
use crate::ir::{
    Data, DataRelocation, Definition, Directives, Features, Keyword, RelocationKind, Symbol,
    SymbolData, Type, WasmVariable,
};

nested_declarations!(DataRelocation, GlobalPart);

/// The symbol's name comes between the keyword and the fields.
impl Declaration for SymbolData {
    fn blanks() -> Vec<Self> {
        let variable = WasmVariable { ty: Type::I32, is_constant: false, initial: None };
        let definitions = [
            Definition::default(),
            Definition::Data(Some(Data::default())),
            Definition::Data(None),
            Definition::Alias { target: Symbol::new(0), offset: 0 },
            Definition::Tag,
            Definition::Global(variable),
            Definition::Table(variable),
        ];
        definitions.map(|definition| SymbolData { definition, ..SymbolData::default() }).into()
    }

    fn keyword(&self) -> &'static str {
        match self.definition {
            Definition::Function(_) => "function",
            Definition::Data(Some(_)) => "data",
            Definition::Data(None) => "extern",
            Definition::Alias { .. } => "alias",
            Definition::Tag => "tag",
            Definition::Global(_) => "wasm-global",
            Definition::Table(_) => "wasm-table",
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        if let Definition::Function(function) = &mut self.definition {
            visitor.field("signature", &mut function.signature);
        }
        visitor.field("binding", &mut self.binding);
        visitor.field("visibility", &mut self.visibility);
        visitor.field("substitute", &mut self.substitute);
        visitor.field("discardable", &mut self.is_discardable);
        visitor.field("advisory", &mut self.is_advisory);
        visitor.field("near", &mut self.is_near);
        visitor.field("binds-locally", &mut self.binds_locally);
        visitor.field("retained", &mut self.is_retained);
        visitor.field("exported", &mut self.is_exported);
        visitor.field("used", &mut self.is_used);
        visitor.field("tls", &mut self.thread_local);
        visitor.field("align", &mut self.align);
        visitor.field("section", &mut self.section);
        visitor.field("comdat", &mut self.comdat);
        visitor.field("linked-to", &mut self.linked_to);
        match &mut self.definition {
            Definition::Function(function) => {
                visitor.field("import-module", &mut function.import_module);
                visitor.field("import-name", &mut function.import_name);
                visitor.field("export-name", &mut function.export_name);
                visitor.field("eager", &mut function.is_bound_eagerly);
                visitor.field("execute-only", &mut function.is_execute_only);
                visitor.converted("prefix", &mut function.prefix, Bytes, |bytes| bytes.0);
                visitor.field("call-error", &mut function.call_error);
                visitor.field("call-warning", &mut function.call_warning);
                visitor.field("allocates", &mut function.size_parameters);
            }
            Definition::Data(Some(data)) => {
                visitor.field("constant", &mut data.is_constant);
                visitor.field("mergeable", &mut data.is_mergeable);
                visitor.field("bss", &mut data.is_in_bss);
                visitor.field("size", &mut data.size);
                visitor.converted("bytes", &mut data.bytes, Bytes, |bytes| bytes.0);
                visitor.field("relocations", &mut data.relocations);
                visitor.field("holds", &mut data.holds);
            }
            Definition::Data(None) | Definition::Tag => {}
            Definition::Global(variable) | Definition::Table(variable) => {
                visitor.field("type", &mut variable.ty);
                visitor.field("constant", &mut variable.is_constant);
                visitor.field("initial", &mut variable.initial);
            }
            Definition::Alias { target, offset } => {
                visitor.field("of", target);
                visitor.field("offset", offset);
                visitor.field("ifunc", &mut self.is_indirect);
            }
        }
    }
}

impl Declaration for Directives {
    fn blanks() -> Vec<Self> {
        vec![Directives::default()]
    }

    fn keyword(&self) -> &'static str {
        "object"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.field("position-dependent", &mut self.is_position_dependent);
        visitor.field("position-independent", &mut self.is_position_independent);
        visitor.converted(
            "features",
            &mut self.features,
            |features| (features != Features::default()).then(|| Vec::from_iter(features.iter())),
            |listed| listed.map(Features::from_iter).unwrap_or_default(),
        );
        visitor.field("setjmp", &mut self.setjmp);
        visitor.field("emscripten-exceptions", &mut self.has_emscripten_exceptions);
        visitor.field("bti", &mut self.has_branch_targets);
        visitor.field("pac", &mut self.signs_returns);
        visitor.field("gcs", &mut self.allows_guarded_stack);
        visitor.field("libraries", &mut self.libraries);
        visitor.field("command-lines", &mut self.command_lines);
        visitor.field("nodeduplicate", &mut self.plain_groups);
        visitor.field("asm", &mut self.assembly);
        visitor.field("asm-features", &mut self.assembly_features);
    }
}

/// A string that need not be UTF-8.
#[derive(PartialEq)]
struct Bytes(Vec<u8>);

impl Field for Bytes {
    fn print(&self, out: &mut Printer<'_>) {
        out.bytes(&self.0);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.take(Kind::String, "a string in quotes")?.bytes().map(Bytes)
    }

    fn omitted() -> Option<Self> {
        Some(Bytes(Vec::new()))
    }
}

impl Declaration for DataRelocation {
    fn blanks() -> Vec<Self> {
        let symbol = Symbol::new(0);
        let blank = |&kind| DataRelocation { offset: 0, symbol, addend: 0, kind };
        RelocationKind::ALL.iter().map(blank).collect()
    }

    fn keyword(&self) -> &'static str {
        self.kind.word()
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.field("offset", &mut self.offset);
        visitor.field("to", &mut self.symbol);
        visitor.field("addend", &mut self.addend);
    }
}

impl Declaration for GlobalPart {
    fn blanks() -> Vec<Self> {
        let global = GlobalId::new(0);
        let blank = |expression| GlobalPart::new(global, None, expression);
        vec![blank(Expression::ADDRESS), blank(Expression::VALUE)]
    }

    fn keyword(&self) -> &'static str {
        match self.expression.yields() {
            Yield::Address => "address",
            Yield::Value => "value",
        }
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        let yields = self.expression.yields();
        visitor.field("of", &mut self.global);
        visitor.field("fragment", &mut self.fragment);
        visitor.converted(
            "expression",
            &mut self.expression,
            |expression| (!expression.is_plain()).then(|| expression.operations().to_vec()),
            |steps| Expression::new(steps.as_deref().unwrap_or(&[Operation::Operand(0)]), yields),
        );
    }
}
