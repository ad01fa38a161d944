//! The targets' intrinsics: instructions of one target that the input asks for by name.
//!
//! Each target lists them in tables. A [`Row`] says what an intrinsic takes, gives and does, which is
//! all that lowering, the verifier and the optimiser know of it. It also names the instruction,
//! which only the target's selector and encoder look at.

mod aarch64;
mod row;
mod wasm_simd;
mod wasm_threads;

use std::fmt;
use std::ops::Range;

use row::Code;
pub use row::{Effect, Form, Kind, Placement, Row};

use crate::ir::{Architecture, SideEffect, Type, Value, Values};
use crate::text::{Field, Parsed, Parser, Printer};

/// Each has at most 256 rows.
const TABLES: &[&[Row]] = &[
    aarch64::SCALAR,
    aarch64::INTEGERS,
    aarch64::FLOATS,
    aarch64::LISTS,
    aarch64::CRYPTOGRAPHY,
    wasm_simd::ROWS,
    wasm_threads::ROWS,
];

/// A row of a table, at one of its overloads. So it has exactly one signature.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Intrinsic {
    table: u8,
    row: u8,
    overload: u8,
}

impl Intrinsic {
    pub fn all() -> impl Iterator<Item = Intrinsic> {
        Self::of_rows(|_| true)
    }

    /// All the overloads of the intrinsic that LLVM calls `llvm.NAME`.
    pub fn overloads(name: &str) -> impl Iterator<Item = Intrinsic> {
        Self::of_rows(move |row| row.name == name)
    }

    /// The overload of `name` that has this signature.
    pub fn find(name: &str, results: &[Type], args: &[Type]) -> Option<Intrinsic> {
        Self::overloads(name).find(|it| it.has_signature(results, args))
    }

    /// The one that is [displayed](fmt::Display) as `text`.
    pub fn named(text: &str) -> Option<Intrinsic> {
        Self::of_rows(|row| text.starts_with(row.name)).find(|it| it.to_string() == text)
    }

    fn of_rows(is_wanted: impl Fn(&Row) -> bool) -> impl Iterator<Item = Intrinsic> {
        let rows = TABLES.iter().zip(0..).flat_map(|(rows, table)| {
            rows.iter().zip(0..=u8::MAX).map(move |(data, row)| (data, table, row))
        });
        rows.filter(move |it| is_wanted(it.0)).flat_map(|(data, table, row)| {
            let count = data.overloads.len().max(1) as u8;
            (0..count).map(move |overload| Intrinsic { table, row, overload })
        })
    }

    #[inline]
    fn data(self) -> &'static Row {
        &TABLES[usize::from(self.table)][usize::from(self.row)]
    }

    /// LLVM's name, without `llvm.` and without types.
    pub fn name(self) -> &'static str {
        self.data().name
    }

    pub fn architecture(self) -> Architecture {
        if self.name().starts_with("wasm.") { Architecture::Wasm32 } else { Architecture::Aarch64 }
    }

    #[inline]
    pub fn form(self) -> &'static Form {
        self.data().form
    }

    #[inline]
    pub fn effect(self) -> Effect {
        self.form().effect
    }

    pub fn side_effect(self) -> SideEffect {
        match self.effect() {
            // It must stay behind any test of whether the processor has it.
            Effect::Pure if self.architecture().description().has_optional_instructions => {
                SideEffect::MayTrap
            }
            Effect::Pure => SideEffect::None,
            Effect::Reads => SideEffect::Reads,
            Effect::Writes | Effect::Hints | Effect::Other => SideEffect::Writes,
        }
    }

    /// It is zero for an instruction of [Advanced SIMD](Self::simd_word).
    pub fn opcode(self) -> u32 {
        if let Code::Opcode(opcode) = self.data().code { opcode } else { 0 }
    }

    /// The word for its instruction, if that is in AArch64's table of Advanced SIMD.
    pub fn simd_word(self) -> Option<&'static str> {
        let Code::Simd(word) = self.data().code else { return None };
        word.or_else(|| self.name().rsplit('.').next())
    }

    /// The type that it works on. That is `i32` for a row with no overloads.
    pub fn overload(self) -> Type {
        self.data().overloads.get(usize::from(self.overload)).copied().unwrap_or(Type::I32)
    }

    pub fn results(self) -> impl ExactSizeIterator<Item = Type> {
        self.form().results.iter().map(move |&kind| self.type_of(kind))
    }

    pub fn args(self) -> impl ExactSizeIterator<Item = Type> {
        self.form().args.iter().map(move |&kind| self.type_of(kind))
    }

    pub fn has_signature(self, results: &[Type], args: &[Type]) -> bool {
        self.results().eq(results.iter().copied()) && self.args().eq(args.iter().copied())
    }

    fn type_of(self, kind: Kind) -> Type {
        match kind {
            Kind::Is(ty) | Kind::Constant(ty, _) => ty,
            Kind::Own => self.overload(),
            Kind::Of(derive) => derive(self.overload()),
            Kind::Address => Type::pointer(self.architecture()),
        }
    }

    /// Those of its `args` that it reads or writes through.
    pub fn addresses(self, args: impl Iterator<Item = Value>) -> impl Iterator<Item = Value> {
        args.zip(self.form().args).filter(|it| matches!(it.1, Kind::Address)).map(|it| it.0)
    }

    /// The index of each argument that must be a constant, and the values that it may have.
    pub fn constants(self) -> impl Iterator<Item = (usize, Range<u64>)> {
        self.form().args.iter().enumerate().filter_map(move |(index, kind)| match kind {
            Kind::Constant(_, range) => Some((index, range(self.overload()))),
            _ => None,
        })
    }

    /// Checks the constants among `args`, which have the right types.
    pub fn check_constants(self, values: &Values, args: &[Value]) -> Result<(), BadConstant> {
        let is_bad = |(index, range): &(usize, Range<u64>)| {
            values.as_constant(args[*index]).is_none_or(|it| !range.contains(&it))
        };
        self.constants()
            .find(is_bad)
            .map_or(Ok(()), |(index, range)| Err(BadConstant { intrinsic: self, index, range }))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "argument {} of `{}` must be a constant from {} to {}",
    .index + 1, .intrinsic.name(), .range.start, .range.end - 1
)]
pub struct BadConstant {
    intrinsic: Intrinsic,
    index: usize,
    range: Range<u64>,
}

/// Its name, and then any overload: `aarch64.neon.sqadd.i8x16`.
impl fmt::Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.data().overloads {
            [] => f.write_str(self.name()),
            _ => write!(f, "{}.{}{}", self.name(), self.overload(), self.form().suffix),
        }
    }
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl Field for Intrinsic {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let architecture = input.module.architecture;
        let named = Self::named(input.token.text).filter(|it| it.architecture() == architecture);
        input.accept(named, "an intrinsic of this target")
    }

    fn begins(token: &str) -> bool {
        token.starts_with("aarch64.") || token.starts_with("wasm.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_intrinsic_is_found_by_its_text() {
        assert!(TABLES.iter().all(|rows| rows.len() <= 256));
        for intrinsic in Intrinsic::all() {
            assert_eq!(Intrinsic::named(&intrinsic.to_string()), Some(intrinsic));
        }
    }
}
