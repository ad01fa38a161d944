//! A function's exception table, which is fields of its first line.

use super::{Field, Parsed, Parser, Printer};
use crate::ir::{Clause, ExceptionTable, Symbol};

/// The descriptor of a type, or `_` for any type.
#[derive(PartialEq)]
struct Caught(Option<Symbol>);

impl Field for Caught {
    fn print(&self, out: &mut Printer<'_>) {
        out.or_blank(self.0);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        input.or_blank().map(Caught)
    }
}

/// `catch 1`, `filter [1, 2]` or `cleanup`
impl Field for Clause {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Clause::Catch(number) => write!(out, "catch {number}"),
            Clause::Filter(numbers) => {
                out.write("filter ");
                numbers.print(out);
            }
            Clause::Cleanup => out.write("cleanup"),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        match input.one_of(&["catch", "filter", "cleanup"])? {
            0 => Field::parse(input).map(Clause::Catch),
            1 => Field::parse(input).map(Clause::Filter),
            _ => Ok(Clause::Cleanup),
        }
    }
}

impl Printer<'_> {
    pub(crate) fn exception_table(&mut self, table: &ExceptionTable) {
        let types: Vec<_> = table.types.iter().copied().map(Caught).collect();
        self.fields()
            .field("personality", &table.personality)
            .field("types", &types)
            .field("actions", &table.actions);
    }
}

impl Parser<'_> {
    /// Reads a table, if one is next and `table` is still empty.
    pub(crate) fn exception_table(
        &mut self,
        table: &mut Option<Box<ExceptionTable>>,
    ) -> Parsed<bool> {
        let mut personality = None;
        if table.is_some() || !self.field("personality", &mut personality)? {
            return Ok(false);
        }
        let (mut types, mut actions) = (None::<Vec<Caught>>, None);
        while self.field("types", &mut types)? || self.field("actions", &mut actions)? {}
        let mut read = ExceptionTable::new(self.required("personality", personality)?);
        read.types = types.into_iter().flatten().map(|caught| caught.0).collect();
        read.actions = actions.unwrap_or_default();
        *table = Some(read.into());
        Ok(true)
    }
}
