//! How each kind of field of an operation or a declaration is written.

use varloc_source::{BinaryOp, Comparison};

use super::lexer::{self, Kind};
use super::{Parsed, Parser, Printer};
use crate::ir::{Align, Block, Keyword, Literal, Slot, Symbol, Type, Vector};

/// Something with a spelling in MIR text.
///
/// After a mnemonic it is written `name=value`, in any order. It is left out if it has its
/// [usual value](Self::omitted), and `name=` is left out if it [speaks for itself](Self::begins).
pub trait Field: Sized + PartialEq {
    /// For a keyword, all its spellings.
    const WORDS: &'static [&'static str] = &[];
    /// For an instruction set, how each operation starts.
    const SPELLINGS: &'static [Spelling] = &[];
    /// Whether each has a line of its own in a list of several.
    const IS_LONG: bool = false;
    /// The value that is written as the field's name alone.
    const FLAG: Option<Self> = None;

    /// Writes the value, as with `write!(out, …)` or the `print` of its parts.
    fn print(&self, out: &mut Printer<'_>);

    /// Reads what `print` writes.
    fn parse(input: &mut Parser<'_>) -> Parsed<Self>;

    /// The keyword that is spelt `word`.
    fn named(_word: &str) -> Option<Self> {
        None
    }

    /// The value of a field that is not written.
    fn omitted() -> Option<Self> {
        None
    }

    /// Whether `token` starts a value of this type, and cannot be taken for an operand.
    fn begins(token: &str) -> bool {
        token.starts_with(char::is_alphabetic) && Self::WORDS.contains(&token)
    }
}

impl<T: Keyword> Field for T {
    const WORDS: &'static [&'static str] = T::SPELLED;

    fn print(&self, out: &mut Printer<'_>) {
        out.write(self.word());
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Ok(T::ALL[input.one_of(T::SPELLED)?])
    }

    fn named(word: &str) -> Option<Self> {
        T::SPELLED.iter().position(|&each| each == word).map(|index| T::ALL[index])
    }

    fn omitted() -> Option<Self> {
        T::usual()
    }
}

/// How one operation of an instruction set starts.
pub struct Spelling {
    pub mnemonic: &'static str,
    /// The name and the [words](Field::WORDS) of each field.
    pub fields: &'static [(&'static str, &'static [&'static str])],
}

impl Spelling {
    /// The words that name the operation.
    pub fn words(&self) -> &[&'static str] {
        match self.mnemonic {
            "" => self.fields[0].1,
            _ => std::slice::from_ref(&self.mnemonic),
        }
    }
}

/// The magnitude of a decimal or `0x` number, and whether it has a minus sign.
fn magnitude(word: &str) -> Option<(u128, bool)> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let value = match digits.strip_prefix("0x") {
        Some(hex) => u128::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some((value.ok()?, digits.len() < word.len()))
}

macro_rules! integer_fields {
    ($($ty:ty)*) => {$(
        impl Field for $ty {
            fn print(&self, out: &mut Printer<'_>) {
                write!(out, "{self}");
            }

            fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
                let value = magnitude(input.token.text).and_then(|number| match number {
                    (value, false) => value.try_into().ok(),
                    (value, true) => 0i128.checked_sub_unsigned(value)?.try_into().ok(),
                });
                input.accept(value, format_args!("a number from {} to {}", Self::MIN, Self::MAX))
            }

            fn omitted() -> Option<Self> {
                Some(0)
            }
        }
    )*};
}

integer_fields!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

impl Field for bool {
    const FLAG: Option<bool> = Some(true);

    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Ok(input.one_of(&["false", "true"])? == 1)
    }

    fn omitted() -> Option<Self> {
        Some(false)
    }
}

impl<T: Field> Field for Option<T> {
    fn print(&self, out: &mut Printer<'_>) {
        self.iter().for_each(|value| value.print(out));
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        T::parse(input).map(Some)
    }

    fn omitted() -> Option<Self> {
        Some(None)
    }

    fn begins(token: &str) -> bool {
        T::begins(token)
    }
}

/// `[a, b]`
impl<T: Field> Field for Vec<T> {
    fn print(&self, out: &mut Printer<'_>) {
        out.write("[");
        if T::IS_LONG && self.len() > 1 {
            for item in self {
                out.write("\n    ");
                item.print(out);
                out.write(",");
            }
            out.write("\n");
        } else {
            out.list(self, |out, item| item.print(out));
        }
        out.write("]");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.list("[", "]", T::parse)
    }

    fn omitted() -> Option<Self> {
        Some(Vec::new())
    }
}

impl Field for String {
    fn print(&self, out: &mut Printer<'_>) {
        out.string(self);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.string()
    }

    fn omitted() -> Option<Self> {
        Some(String::new())
    }
}

/// `i32`, or `i32x4` for a vector of four of them.
fn type_named(word: &str) -> Option<Type> {
    scalar_named(word).or_else(|| {
        let (lane, lanes) = word.split_once('x')?;
        Vector::new(scalar_named(lane)?, lanes.parse().ok()?).map(Type::Vector)
    })
}

fn scalar_named(word: &str) -> Option<Type> {
    match word {
        "f32" => Some(Type::F32),
        "f64" => Some(Type::F64),
        "f16" => Some(Type::F16),
        "f128" => Some(Type::F128),
        "exnref" => Some(Type::Exception),
        "externref" => Some(Type::ExternRef),
        "funcref" => Some(Type::FuncRef),
        _ => {
            let bits = word.strip_prefix('i')?.parse().ok()?;
            (1..=Type::MAX_BITS).contains(&bits).then(|| Type::int(bits))
        }
    }
}

impl Field for Type {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let ty = type_named(input.token.text);
        if ty.is_some_and(|ty| ty.is_vector() && !ty.is_legal_vector()) && !input.allows_any_vector
        {
            return Err(input.token.error("no such vector is left here at this stage"));
        }
        let most = Type::MAX_BITS;
        let expected = format_args!(
            "a type (i1 to i{most}, f16, f32, f64, f128, exnref or a vector such as i32x4)"
        );
        input.accept(ty, expected)
    }

    fn begins(token: &str) -> bool {
        type_named(token).is_some()
    }
}

impl Field for Align {
    fn print(&self, out: &mut Printer<'_>) {
        self.bytes().print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let align = input.token.text.parse().ok().and_then(Align::new);
        input.accept(align, "a power of two, up to 1073741824")
    }

    fn omitted() -> Option<Self> {
        Some(Align::BYTE)
    }
}

impl Field for Symbol {
    fn print(&self, out: &mut Printer<'_>) {
        let name = &out.module.symbols[*self].name;
        out.write("@");
        if lexer::is_word(name) { out.write(name) } else { out.string(name) }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let token = input.take(Kind::At, "a symbol")?;
        let symbol = input.module.symbols.find(&token.symbol_name()?);
        symbol.ok_or_else(|| token.error(format!("`{}` is not declared", token.text)))
    }
}

impl Field for Slot {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.accept(input.locals.slots.get(input.token.text).copied(), "a declared slot")
    }
}

impl Field for Literal {
    fn print(&self, out: &mut Printer<'_>) {
        let bits = out.locals.literals[self.as_u32() as usize];
        write!(out, "{bits:#x}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        u128::parse(input).map(|bits| input.locals.literals.push(bits))
    }
}

impl Field for Block {
    fn print(&self, out: &mut Printer<'_>) {
        let number = out.locals.blocks[*self];
        write!(out, "block{number}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let block = input.locals.blocks.get(input.token.text).copied();
        input.accept(block, "a block of this function")
    }
}

spell_keywords!(BinaryOp {
    Add = "add",
    Sub = "sub",
    Mul = "mul",
    SDiv = "sdiv",
    UDiv = "udiv",
    SRem = "srem",
    URem = "urem",
    And = "and",
    Or = "or",
    Xor = "xor",
    Shl = "shl",
    LShr = "lshr",
    AShr = "ashr",
});

spell_keywords!(Comparison {
    Eq = "eq",
    Ne = "ne",
    Slt = "slt",
    Sle = "sle",
    Sgt = "sgt",
    Sge = "sge",
    Ult = "ult",
    Ule = "ule",
    Ugt = "ugt",
    Uge = "uge",
});
