//! Expressions and fragments.

use varloc_source::{BinaryOp, Comparison, Fragment, Operation};

use crate::ir::Type;
use crate::text::{Field, Parsed, Parser, Printer};

/// `(offset, size)`
impl Field for Fragment {
    fn print(&self, out: &mut Printer<'_>) {
        (self.offset, self.size).print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Field::parse(input).map(|(offset, size)| Fragment { offset, size })
    }
}

/// `$0`, `5:i32`, `add`, `slt`, `zext i64`, `sext i64`, `trunc i8`, `load i32`
impl Field for Operation {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Operation::Operand(index) => write!(out, "${index}"),
            Operation::Constant { bits, value } => write!(out, "{value}:i{bits}"),
            Operation::Binary(op) => op.print(out),
            Operation::Compare(relation) => relation.print(out),
            Operation::ZeroExtend(bits) => write!(out, "zext i{bits}"),
            Operation::SignExtend(bits) => write!(out, "sext i{bits}"),
            Operation::Truncate(bits) => write!(out, "trunc i{bits}"),
            Operation::Load(bits) => write!(out, "load i{bits}"),
            newer => unreachable!("{newer:?} needs a spelling"),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let word = input.token.text;
        let with_width = match word {
            "zext" => Operation::ZeroExtend,
            "sext" => Operation::SignExtend,
            "trunc" => Operation::Truncate,
            "load" => Operation::Load,
            _ if BinaryOp::begins(word) => return Field::parse(input).map(Operation::Binary),
            _ if Comparison::begins(word) => return Field::parse(input).map(Operation::Compare),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let value = Field::parse(input)?;
                input.expect(":")?;
                return Ok(Operation::Constant { bits: width(input)?, value });
            }
            _ => {
                let index = word.strip_prefix('$').and_then(|index| index.parse().ok());
                return input.accept(index.map(Operation::Operand), "a step of an expression");
            }
        };
        input.advance();
        width(input).map(with_width)
    }
}

fn width(input: &mut Parser<'_>) -> Parsed<u8> {
    let token = input.token;
    let ty = Type::parse(input)?;
    let bits = u8::try_from(ty.bits()).ok().filter(|_| !ty.is_float());
    bits.ok_or_else(|| token.error("an expression works on integers of at most 255 bits"))
}
