//! Signatures and inline assembly, which are written out wherever they are used.

use cranelift_entity::EntityRef;

use super::lexer::Kind;
use super::{Field, Parsed, Parser, Printer};
use crate::ir::{
    Assembly, AssemblyId, Constraint, Parameter, Passing, PointerFacts, Signature, SignatureId,
    Type,
};

/// `(i32, i8 sign, ..., f64) -> i32`, where `...` ends the fixed parameters.
impl Field for Signature {
    fn print(&self, out: &mut Printer<'_>) {
        let mut params: Vec<_> = self.params.iter().map(Some).collect();
        if let Some(fixed) = self.fixed {
            params.insert(params.len().min(fixed as usize), None);
        }
        out.write("(");
        out.list(params, |out, param| match param {
            Some(param) => param.print(out),
            None => out.write("..."),
        });
        out.write(")");
        match self.results[..] {
            [] => {}
            [result] if result == result.ty.into() => write!(out, " -> {}", result.ty),
            _ => {
                out.write(" -> (");
                out.list(&self.results, |out, result| result.print(out));
                out.write(")");
            }
        }
        out.fields()
            .field("convention", &self.convention)
            .field("traits", &self.traits)
            .field("effects", &self.effects);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let mut signature = Signature::default();
        input.list("(", ")", |input| {
            match signature.fixed.is_none() && input.eat("...") {
                true => signature.fixed = Some(signature.params.len() as u32),
                false => signature.params.push(Parameter::parse(input)?),
            }
            Ok(())
        })?;
        let next = input.peek().text;
        if (next == "(" || Type::begins(next)) && input.eat("->") {
            signature.results = match next {
                "(" => input.list("(", ")", Parameter::parse)?,
                _ => vec![Type::parse(input)?.into()],
            };
        }
        let (mut convention, mut traits, mut effects) = (None, None, None);
        while input.field("convention", &mut convention)?
            || input.field("traits", &mut traits)?
            || input.field("effects", &mut effects)?
        {}
        signature.convention = convention.unwrap_or_default();
        signature.traits = traits.unwrap_or_default();
        signature.effects = effects.unwrap_or_default();
        Ok(signature)
    }

    fn begins(token: &str) -> bool {
        token == "("
    }
}

impl Field for SignatureId {
    fn print(&self, out: &mut Printer<'_>) {
        out.locals.signatures[self.index()].print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let signature = Signature::parse(input)?;
        Ok(input.locals.signatures.push(signature))
    }

    fn begins(token: &str) -> bool {
        Signature::begins(token)
    }
}

/// `i8 sign`, `i64 sret`, `i32 byval(24, 8)`, `f32 group(3, 4) offset=16`
impl Field for Parameter {
    fn print(&self, out: &mut Printer<'_>) {
        self.ty.print(out);
        out.fields()
            .field("extension", &self.extension)
            .field("passing", &self.passing)
            .field("offset", &self.offset)
            .pointer_facts(&self.facts);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let ty = Type::parse(input)?;
        let (mut extension, mut passing, mut offset) = (None, None, None);
        let mut facts = PointerFacts::default();
        while input.field("extension", &mut extension)?
            || input.field("passing", &mut passing)?
            || input.field("offset", &mut offset)?
            || input.pointer_fact(&mut facts)?
        {}
        Ok(Parameter {
            ty,
            extension: extension.unwrap_or_default(),
            passing: passing.unwrap_or(Passing::Direct),
            offset: offset.unwrap_or(0),
            facts,
        })
    }
}

impl Field for Passing {
    const WORDS: &'static [&'static str] = &["direct", "sret", "group", "byval"];

    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Passing::Direct => out.write("direct"),
            Passing::ResultAddress => out.write("sret"),
            Passing::Group { count, align } => write!(out, "group({count}, {})", align.bytes()),
            Passing::Copied { size, align } => write!(out, "byval({size}, {})", align.bytes()),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Ok(match Self::WORDS[input.one_of(Self::WORDS)?] {
            "direct" => Passing::Direct,
            "sret" => Passing::ResultAddress,
            "group" => Field::parse(input).map(|(count, align)| Passing::Group { count, align })?,
            _ => Field::parse(input).map(|(size, align)| Passing::Copied { size, align })?,
        })
    }

    fn omitted() -> Option<Self> {
        Some(Passing::Direct)
    }
}

/// `(a, b)`
impl<A: Field, B: Field> Field for (A, B) {
    fn print(&self, out: &mut Printer<'_>) {
        out.write("(");
        self.0.print(out);
        out.write(", ");
        self.1.print(out);
        out.write(")");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.expect("(")?;
        let first = A::parse(input)?;
        input.expect(",")?;
        let second = B::parse(input)?;
        input.expect(")")?;
        Ok((first, second))
    }
}

/// `{ template="svc #0" outputs=[general] inputs=[0, float, "x8"] clobbers=["x9"] }`
impl Field for AssemblyId {
    fn print(&self, out: &mut Printer<'_>) {
        let assembly = &out.locals.assemblies[self.index()];
        out.variant("{")
            .field("template", &assembly.template)
            .field("outputs", &assembly.outputs)
            .field("inputs", &assembly.inputs)
            .field("clobbers", &assembly.clobbers)
            .field("late", &assembly.late)
            .field("labels", &assembly.labels)
            .field("unwinds", &assembly.unwinds)
            .field("pure", &assembly.is_pure)
            .field("features", &assembly.features);
        out.write(" }");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.expect("{")?;
        let (mut template, mut outputs, mut inputs, mut clobbers) = (None, None, None, None);
        let (mut late, mut labels, mut unwinds, mut features) = (None, None, None, None);
        let mut is_pure = None;
        while input.field("template", &mut template)?
            || input.field("outputs", &mut outputs)?
            || input.field("inputs", &mut inputs)?
            || input.field("clobbers", &mut clobbers)?
            || input.field("late", &mut late)?
            || input.field("labels", &mut labels)?
            || input.field("unwinds", &mut unwinds)?
            || input.field("pure", &mut is_pure)?
            || input.field("features", &mut features)?
        {}
        input.expect("}")?;
        Ok(input.locals.assemblies.push(Assembly {
            template: template.unwrap_or_default(),
            outputs: outputs.unwrap_or_default(),
            inputs: inputs.unwrap_or_default(),
            clobbers: clobbers.unwrap_or_default(),
            late: late.unwrap_or_default(),
            labels: labels.unwrap_or_default(),
            unwinds: unwinds.unwrap_or_default(),
            is_pure: is_pure.unwrap_or_default(),
            features: features.unwrap_or_default(),
            measured: None,
        }))
    }

    fn begins(token: &str) -> bool {
        token == "{"
    }
}

impl Field for Constraint {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Constraint::General => out.write("general"),
            Constraint::Float => out.write("float"),
            Constraint::Constant => out.write("constant"),
            Constraint::Named(register) => register.print(out),
            Constraint::Tied(output) => output.print(out),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        if input.token.kind == Kind::String {
            return input.string().map(Constraint::Named);
        }
        let constraint = match input.token.text {
            "general" => Some(Constraint::General),
            "float" => Some(Constraint::Float),
            "constant" => Some(Constraint::Constant),
            number => number.parse().ok().map(Constraint::Tied),
        };
        input.accept(
            constraint,
            "`general`, `float`, `constant`, a register in quotes or an output's number",
        )
    }
}
