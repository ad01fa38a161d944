//! The operands of a statement.

use crate::aarch64::isa::{Condition, Register, Size};
use crate::text::Field;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term<'a> {
    Register(View),
    Number(i64),
    /// A shift or an extension, with its amount: `lsl #3`.
    Modifier(String, i64),
    /// What is in square brackets, and whether `!` follows.
    Address(Vec<Term<'a>>, bool),
    /// Anything else: a label, a symbol, a condition or an option.
    Name(&'a str),
}

/// A register, as one of its names shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub register: Register,
    pub bits: u32,
}

impl View {
    fn named(name: &str) -> Option<View> {
        let bits = match name.as_bytes() {
            b"sp" | b"fp" | b"lr" | [b'x' | b'd', ..] => 64,
            [b'w' | b's', ..] => 32,
            [b'h', ..] => 16,
            [b'b', ..] => 8,
            [b'q', ..] => 128,
            _ => return None,
        };
        Some(View { register: Register::named(name)?, bits })
    }

    /// The size of an integer register.
    pub fn size(self) -> Option<Size> {
        (!self.register.is_float()).then_some(if self.bits == 64 { Size::X } else { Size::W })
    }
}

impl Term<'_> {
    /// An integer register of this size.
    pub fn sized(&self, size: Size) -> Option<Register> {
        let &Term::Register(view) = self else { return None };
        (view.size()? == size).then_some(view.register)
    }

    /// The five bits of an integer register of this size, for a field that cannot name `sp`.
    pub fn field(&self, size: Size) -> Option<u32> {
        self.sized(size).filter(|&register| register != Register::SP).map(|it| it.number().into())
    }

    /// The size of an integer register.
    pub fn size(&self) -> Option<Size> {
        if let Term::Register(view) = self { view.size() } else { None }
    }

    /// A number from zero up to `limit`.
    pub fn below(&self, limit: u32) -> Option<u32> {
        let &Term::Number(number) = self else { return None };
        number.try_into().ok().filter(|&number| number < limit)
    }

    /// A name that may be in either case.
    pub fn keyword(&self) -> Option<String> {
        if let Term::Name(name) = self { Some(name.to_ascii_lowercase()) } else { None }
    }
}

pub fn condition(name: &str) -> Option<Condition> {
    match name {
        "cs" => Some(Condition::Hs),
        "cc" => Some(Condition::Lo),
        _ => Condition::named(name),
    }
}

/// The operands between commas.
pub fn list(text: &str) -> Vec<Term<'_>> {
    let mut is_bracketed = false;
    let is_separator = |character| {
        is_bracketed = character == '[' || is_bracketed && character != ']';
        character == ',' && !is_bracketed
    };
    match text.trim() {
        "" => Vec::new(),
        text => text.split(is_separator).map(|part| term(part.trim())).collect(),
    }
}

fn term(text: &str) -> Term<'_> {
    if let Some((inside, rest)) = text.strip_prefix('[').and_then(|it| it.split_once(']'))
        && matches!(rest.trim(), "" | "!")
        && !inside.contains('[')
    {
        return Term::Address(list(inside), !rest.is_empty());
    }
    let lower = text.to_ascii_lowercase();
    let modifier = || {
        let (name, amount) = lower.split_at(lower.find([' ', '\t', '#'])?);
        Some(Term::Modifier(name.into(), number(amount.trim())?))
    };
    (View::named(&lower).map(Term::Register))
        .or_else(|| number(&lower).map(Term::Number))
        .or_else(modifier)
        .unwrap_or(Term::Name(text))
}

fn number(text: &str) -> Option<i64> {
    let text = text.strip_prefix('#').unwrap_or(text).trim_start();
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (digits, radix) = match magnitude.as_bytes() {
        [b'0', b'x', ..] => (&magnitude[2..], 16),
        [b'0', b'b', _, ..] => (&magnitude[2..], 2),
        [b'0', ..] => (magnitude, 8),
        _ => (magnitude, 10),
    };
    let value = u64::from_str_radix(digits, radix).ok()? as i64;
    Some(if text.starts_with('-') { value.wrapping_neg() } else { value })
}
