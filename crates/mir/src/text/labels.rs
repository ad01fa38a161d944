//! The `!labels` by which text refers to the entries of a source program.
//!
//! A label is the entry's name in the source, with a suffix if that is taken: `!i`, `!i.1`. An
//! entry without a name is called after its keyword: `!.block1`.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use varloc_source::{
    File, FileId, Global, GlobalId, Label, LabelId, Parent, Program, Scope, ScopeId, ScopeKind,
    Site, SiteId, Type, TypeId, Variable, VariableId,
};

use super::declaration::Declaration;
use super::lexer::{Kind, Token};
use super::{Field, Parsed, Parser, Printer};

/// The tables of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    Files,
    Types,
    Scopes,
    Variables,
    Globals,
    Labels,
    Sites,
}

impl Table {
    /// The table that each keyword declares an entry of.
    pub fn by_keyword() -> FxHashMap<&'static str, Table> {
        fn keywords<D: Declaration>(table: Table) -> Vec<(&'static str, Table)> {
            D::blanks().iter().map(|blank| (blank.keyword(), table)).collect()
        }
        let tables = [
            keywords::<File>(Table::Files),
            keywords::<Type>(Table::Types),
            keywords::<Scope>(Table::Scopes),
            keywords::<Variable>(Table::Variables),
            keywords::<Global>(Table::Globals),
            keywords::<Label>(Table::Labels),
            keywords::<Site>(Table::Sites),
        ];
        tables.into_iter().flatten().collect()
    }
}

/// The source name of a declaration that gives none.
pub(crate) fn implied_name(label: &str) -> &str {
    let stem = label.trim_start_matches('!').split('.').next().unwrap_or_default();
    if stem.starts_with(|c: char| c.is_ascii_digit()) { "" } else { stem }
}

/// The label of each entry that is printed.
#[derive(Default)]
pub(crate) struct Labels {
    labels: FxHashMap<(Table, usize), String>,
    /// How many labels have each stem.
    stems: FxHashMap<String, u32>,
}

impl Labels {
    /// Of the sites, only the inlined `calls` have labels. The others are written where they are used.
    pub fn new(program: &Program, calls: &BTreeSet<SiteId>) -> Self {
        let mut labels = Labels::default();
        labels.add_all(&program.variables, |variable| &variable.name);
        labels.add_all(&program.scopes, |scope| match &scope.kind {
            ScopeKind::Namespace { name, .. } => name,
            ScopeKind::Subprogram(subprogram) => &subprogram.name,
            _ => "",
        });
        labels.add_all(&program.globals, |global| &global.name);
        labels.add_all(&program.types, |ty| &ty.name);
        labels.add_all(&program.labels, |label| &label.name);
        labels.add_all(&program.files, |file| file.name.rsplit('/').next().unwrap_or_default());
        labels.add_all(calls.iter().map(|&call| (call, &program.sites[call])), |_| "");
        labels
    }

    fn add_all<'p, Id: Entry, D: Declaration + 'p>(
        &mut self,
        entries: impl IntoIterator<Item = (Id, &'p D)>,
        name: impl Fn(&D) -> &str,
    ) {
        const LONGEST_STEM: usize = 40;
        for (id, entry) in entries {
            let name = name(entry);
            let is_named = name.starts_with(|c: char| !c.is_ascii_digit());
            let tidy = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let stem: String = match is_named {
                true => name.chars().take(LONGEST_STEM).map(tidy).collect(),
                false => format!(".{}", entry.keyword()),
            };
            let count = self.stems.entry(stem.clone()).or_default();
            let label = match (is_named, *count) {
                (true, 0) => format!("!{stem}"),
                (true, count) => format!("!{stem}.{count}"),
                (false, count) => format!("!{stem}{count}"),
            };
            *count += 1;
            self.labels.insert((Id::TABLE, id.index()), label);
        }
    }

    pub fn of<Id: Entry>(&self, id: Id) -> &str {
        &self.labels[&(Id::TABLE, id.index())]
    }
}

/// An index into one of the tables.
pub(crate) trait Entry: EntityRef {
    const TABLE: Table;
}

impl<'a> Parser<'a> {
    /// Reads a label, and gives its table and index.
    pub(crate) fn entry(&mut self, expected: &str) -> Parsed<(Token<'a>, Table, usize)> {
        let token = self.take(Kind::Entity, expected)?;
        match self.entries.get(token.text) {
            Some(&(table, index)) => Ok((token, table, index)),
            None => Err(token.error(format!("`{}` is not declared", token.text))),
        }
    }
}

macro_rules! entries {
    ($($id:ty: $table:ident, $what:literal;)*) => {$(
        impl Entry for $id {
            const TABLE: Table = Table::$table;
        }

        impl Field for $id {
            fn print(&self, out: &mut Printer<'_>) {
                out.write(out.labels.of(*self));
            }

            fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
                match input.entry(concat!("the `!label` of ", $what))? {
                    (_, Table::$table, index) => Ok(Self::new(index)),
                    (token, ..) => Err(token.error(format!("`{}` is not {}", token.text, $what))),
                }
            }
        }
    )*};
}

entries! {
    FileId: Files, "a file";
    TypeId: Types, "a type";
    ScopeId: Scopes, "a scope";
    VariableId: Variables, "a variable";
    GlobalId: Globals, "a global";
    LabelId: Labels, "a label";
    SiteId: Sites, "an inlined call";
}

impl Field for Parent {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Parent::Scope(scope) => scope.print(out),
            Parent::Type(ty) => ty.print(out),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        match input.entry("the `!label` of a scope or type")? {
            (_, Table::Scopes, index) => Ok(ScopeId::new(index).into()),
            (_, Table::Types, index) => Ok(TypeId::new(index).into()),
            (token, ..) => Err(token.error(format!("`{}` is not a scope or type", token.text))),
        }
    }
}
