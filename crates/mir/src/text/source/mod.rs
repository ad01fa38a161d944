//! The declarations that describe the source program.

/// A DWARF code that is written as a word where it has one, and otherwise as a number.
macro_rules! named_code {
    ($name:ident($ty:ty) { $($word:literal = $code:literal,)* }) => {
        #[derive(PartialEq)]
        struct $name($ty);

        impl Field for $name {
            const WORDS: &'static [&'static str] = &[$($word),*];

            fn print(&self, out: &mut Printer<'_>) {
                match self.0 {
                    $($code => out.write($word),)*
                    code => code.print(out),
                }
            }

            fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
                match input.token.text.starts_with(char::is_alphabetic) {
                    true => Ok($name([$($code),*][input.one_of(Self::WORDS)?])),
                    false => Field::parse(input).map($name),
                }
            }

            fn omitted() -> Option<Self> {
                Some($name(0))
            }
        }
    };
}

mod expression;
mod scopes;
mod types;

use std::collections::BTreeSet;

use varloc_source::{Declared, SiteId};

use super::declaration::{Declaration, Visitor};
use super::labels::{Entry, Table, implied_name};
use super::lexer::Token;
use super::{Parsed, Parser, Printer};

impl Printer<'_> {
    /// Writes every table, in order.
    pub(crate) fn program(&mut self, calls: &BTreeSet<SiteId>) {
        let program = &self.module.source;
        self.table(&program.files);
        self.table(&program.types);
        self.table(&program.scopes);
        self.table(&program.globals);
        self.table(&program.variables);
        self.table(&program.labels);
        self.table(calls.iter().map(|&call| (call, &program.sites[call])));
        for import in &program.imports {
            self.declaration(import, "");
            self.write("\n");
        }
    }

    fn table<'p, Id: Entry, D: Declaration + 'p>(
        &mut self,
        entries: impl IntoIterator<Item = (Id, &'p D)>,
    ) {
        for (id, entry) in entries {
            let label = self.labels.of(id);
            write!(self, "{label} = ");
            self.declaration(entry, implied_name(label));
            self.write("\n");
        }
    }
}

impl Parser<'_> {
    /// Reads what follows `label =` into the place that was kept for it.
    pub(crate) fn source_entry(
        &mut self,
        label: Token<'_>,
        table: Table,
        index: usize,
    ) -> Parsed<()> {
        let name = implied_name(label.text);
        macro_rules! read_into {
            ($table:ident) => {{
                let entry = self.declaration(name)?;
                self.module.source.$table.push(entry);
            }};
        }
        match table {
            Table::Files => read_into!(files),
            Table::Types => read_into!(types),
            Table::Scopes => read_into!(scopes),
            Table::Variables => read_into!(variables),
            Table::Globals => read_into!(globals),
            Table::Labels => read_into!(labels),
            // Instructions add sites of their own meanwhile.
            Table::Sites => {
                self.module.source.sites[SiteId::from_u32(index as u32)] =
                    self.declaration(name)?;
            }
        }
        Ok(())
    }
}

/// Why no other variant of its enums can occur. The two crates are always of one version.
const NEWER_SOURCE: &str = "varloc-source is newer than this crate";

fn visit_declared(declared: &mut Declared, visitor: &mut impl Visitor) {
    visitor.field("file", &mut declared.file);
    visitor.field("line", &mut declared.line);
}
