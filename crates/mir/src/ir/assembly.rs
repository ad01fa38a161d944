//! Inline assembly. Its text is the assembler's business: the passes only fill in its operands.

use std::borrow::Cow;

use cranelift_entity::entity_impl;

use super::{Format, Immediate, Module, Value, Values};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssemblyId(u32);
entity_impl!(AssemblyId, "asm");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assembly {
    /// Text for the assembler, with [placeholders](Placeholder).
    pub template: String,
    /// One for each result of the instruction.
    pub outputs: Vec<Constraint>,
    /// One for each argument. An operand in memory is an input that holds its address.
    pub inputs: Vec<Constraint>,
    /// The registers that it destroys, as the source spells them.
    pub clobbers: Vec<String>,
    /// The outputs that are written only after every input has been read.
    pub late: Vec<u32>,
    /// How many [labels](Placeholder::Label) it may jump to. If it jumps to one, its last output
    /// becomes the number of that label.
    pub labels: u32,
    /// Whether an exception may come out of it.
    pub unwinds: bool,
    /// Whether its outputs depend on its inputs alone, and it does nothing else.
    pub is_pure: bool,
    /// What the assembler may assume: processors and features, as in `cortex-a55,+crc`.
    pub features: String,
    /// The bytes of code that the assembler has made of it. MIR text doesn't have this.
    pub measured: Option<u32>,
}

/// Where an operand of inline assembly must be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// In an integer register.
    General,
    /// In a floating-point register.
    Float,
    /// In the register of this name, in one of a range such as `v0-v15`, or for an output in the
    /// flags, as in `@cceq`.
    Named(String),
    /// For an input: in the same place as this output.
    Tied(u32),
    /// For an input: written out in the template, so it must be a number or an address by the time of
    /// selection.
    Constant,
}

/// What a template has in `${…}`.
#[derive(Clone, Copy)]
pub enum Placeholder<'a> {
    /// `${N}` or `${N:modifier}`: the instruction's operand number `N`, counting its results first.
    Operand(usize, &'a str),
    /// `${label:N}`: where `asm goto` may jump to, from 1.
    Label(u32),
    /// `${uid}`: a number that no other statement of the module has.
    Unique,
    /// `${}`: a dollar sign.
    Dollar,
}

impl<'a> Placeholder<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        Some(match text.split_once(':').unwrap_or((text, "")) {
            ("", "") => Placeholder::Dollar,
            ("uid", "") => Placeholder::Unique,
            ("label", number) => Placeholder::Label(number.parse().ok()?),
            (number, modifier) => Placeholder::Operand(number.parse().ok()?, modifier),
        })
    }
}

impl std::fmt::Display for Placeholder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Placeholder::Operand(number, "") => write!(f, "${{{number}}}"),
            Placeholder::Operand(number, modifier) => write!(f, "${{{number}:{modifier}}}"),
            Placeholder::Label(number) => write!(f, "${{label:{number}}}"),
            Placeholder::Unique => f.write_str("${uid}"),
            Placeholder::Dollar => f.write_str("${}"),
        }
    }
}

impl Assembly {
    /// Whether it has more than comments, and so needs the assembler.
    pub fn has_code(&self) -> bool {
        !Self::statements(&self.template).is_empty()
    }

    /// Whether it has only instructions: no label, directive or jump that a second copy could upset.
    pub fn is_plain(&self) -> bool {
        let is_instruction =
            |text: &String| Self::split_labels(text).0.is_empty() && !text.starts_with('.');
        self.labels == 0
            && !self.unwinds
            && Self::statements(&self.template).iter().all(is_instruction)
    }

    /// The statements of `text`, without comments. This is only good for counting: a string may hide
    /// what looks like a comment or a separator.
    pub fn statements(mut text: &str) -> Vec<String> {
        let mut code = String::new();
        while let Some((before, rest)) = text.split_once('/') {
            code.push_str(before);
            text = if rest.starts_with('/') {
                &rest[rest.find('\n').unwrap_or(rest.len())..]
            } else if let Some((_, after)) =
                rest.strip_prefix('*').and_then(|it| it.split_once("*/"))
            {
                code.push(' ');
                after
            } else {
                code.push('/');
                rest
            };
        }
        code.push_str(text);
        let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
        let statements = lines.flat_map(|line| line.split(';')).map(str::trim);
        statements.filter(|statement| !statement.is_empty()).map(String::from).collect()
    }

    /// Parts a statement into the labels that it starts with, and the rest.
    pub fn split_labels(mut statement: &str) -> (Vec<&str>, &str) {
        let is_name =
            |name: &str| name.chars().all(|c| Self::is_symbol_character(c) || "{}".contains(c));
        let mut labels = Vec::new();
        while let Some((label, rest)) = statement.split_once(':').filter(|it| is_name(it.0)) {
            labels.push(label);
            statement = rest.trim_start();
        }
        (labels, statement)
    }

    /// Whether a statement of `text` is one of these directives.
    pub fn has_directive(text: &str, names: &[&str]) -> bool {
        Self::statements(text).iter().any(|statement| {
            let name = Self::split_labels(statement).1.split_whitespace().next();
            name.is_some_and(|name| names.contains(&name))
        })
    }

    pub fn is_symbol_character(character: char) -> bool {
        character.is_ascii_alphanumeric() || "_.$".contains(character)
    }

    /// A symbol's name for the assembler: in quotes, if it could be taken for anything else.
    pub fn symbol(name: &str) -> Cow<'_, str> {
        const KEYWORDS: &str = ". asr fp lr lsl lsr msl mul ror sp sxtb sxth sxtw sxtx uxtb uxth \
                                uxtw uxtx wsp wzr xzr za";
        let is_reserved = name.len() <= 4
            && (KEYWORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name))
                || name.len() > 1 && name.bytes().skip(1).all(|byte| byte.is_ascii_digit()));
        let is_plain = name.starts_with(|first: char| first != '$' && !first.is_ascii_digit())
            && name.chars().all(Self::is_symbol_character);
        match is_plain && !is_reserved {
            true => name.into(),
            false => format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\"")).into(),
        }
    }

    /// The template, with what `spell` gives in place of each placeholder.
    pub fn fill(&self, mut spell: impl FnMut(Placeholder<'_>) -> Result<String>) -> Result<String> {
        let (mut text, mut template) = (String::new(), &self.template[..]);
        while let Some((before, rest)) = template.split_once("${") {
            let placeholder;
            (placeholder, template) = rest.split_once('}').unwrap_or((rest, ""));
            let placeholder = Placeholder::parse(placeholder)
                .ok_or_else(|| Error::invalid("assembly has an unknown placeholder"))?;
            text = text + before + &spell(placeholder)?;
        }
        Ok(text + template)
    }

    /// The same assembly with its [constant](Constraint::Constant) inputs written out, and those of
    /// `args` that remain. `zero` gives the text for 0 with a modifier, if that is a register.
    pub fn without_constants(
        &self,
        args: impl Iterator<Item = Value>,
        values: &Values,
        module: &Module,
        zero: impl Fn(&str) -> Option<String>,
    ) -> Result<(Assembly, Vec<Value>)> {
        let inputs: Vec<_> = self.inputs.iter().cloned().zip(args).collect();
        let is_constant = |input: &(Constraint, Value)| input.0 == Constraint::Constant;
        let template = self.fill(|placeholder| {
            let Placeholder::Operand(number, modifier) = placeholder else {
                return Ok(placeholder.to_string());
            };
            let input = number.checked_sub(self.outputs.len()).filter(|&it| it < inputs.len());
            let Some(input) = input else { return Ok(placeholder.to_string()) };
            if !is_constant(&inputs[input]) {
                let dropped = inputs[..input].iter().filter(|it| is_constant(it)).count();
                return Ok(Placeholder::Operand(number - dropped, modifier).to_string());
            }
            let value = inputs[input].1;
            match zero(modifier).filter(|_| values.as_constant(value) == Some(0)) {
                Some(register) => Ok(register),
                None => constant(value, modifier, values, module),
            }
        })?;
        let (inputs, args) = inputs.into_iter().filter(|it| !is_constant(it)).unzip();
        Ok((Assembly { template, inputs, ..self.clone() }, args))
    }
}

fn constant(value: Value, modifier: &str, values: &Values, module: &Module) -> Result<String> {
    if let Some(Immediate::Symbol { symbol, offset }) = values.as_immediate(value) {
        let name = &module.symbols[symbol].name;
        let name = match module.target().format {
            // That assembler takes no quotes, and has no registers to mistake a name for.
            Format::Wasm if name.chars().all(Assembly::is_symbol_character) => name.into(),
            _ => Assembly::symbol(name),
        };
        let name = name.replace("${", "${}{");
        return match (modifier, offset) {
            ("n", _) => Err(Error::unsupported("the negation of an address in inline assembly")),
            (_, 0) => Ok(name),
            _ => Ok(format!("{name}{offset:+}")),
        };
    }
    let number = values.as_signed_constant(value).ok_or_else(|| {
        Error::unsupported("an operand of inline assembly that must be a constant, and is not")
    })?;
    Ok(if modifier == "n" { number.wrapping_neg() } else { number }.to_string())
}
