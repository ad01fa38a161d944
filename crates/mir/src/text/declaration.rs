//! Declarations: a keyword, perhaps a name in quotes, then fields.
//!
//! Each kind lists its fields once, in [`Declaration::visit`], for both printing and parsing.

use smallvec::SmallVec;

use super::lexer::Kind;
use super::{Field, Fields, Parsed, Parser, Printer};

pub(crate) trait Declaration: Clone {
    /// One of each sort, with nothing filled in.
    fn blanks() -> Vec<Self>;

    /// The word that a declaration of this sort starts with.
    fn keyword(&self) -> &'static str;

    fn visit(&mut self, visitor: &mut impl Visitor);
}

pub(crate) trait Visitor {
    /// The name in the source, which is left out where the declaration's label implies it.
    fn name(&mut self, name: &mut String);

    fn field<T: Field>(&mut self, name: &'static str, value: &mut T);

    /// A field that is written as another type.
    fn converted<T: Clone, Written: Field>(
        &mut self,
        name: &'static str,
        value: &mut T,
        to_written: impl FnOnce(T) -> Written,
        from_written: impl FnOnce(Written) -> T,
    ) {
        let mut written = to_written(value.clone());
        self.field(name, &mut written);
        *value = from_written(written);
    }
}

/// Makes declarations usable as fields of others, as a member is of a structure.
macro_rules! nested_declarations {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            const IS_LONG: bool = true;

            fn print(&self, out: &mut Printer<'_>) {
                out.declaration(self, "");
            }

            fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
                input.declaration("")
            }
        }
    )*};
}

impl Printer<'_> {
    pub(crate) fn declaration(&mut self, declaration: &impl Declaration, implied_name: &str) {
        self.write(declaration.keyword());
        self.fields_of(declaration, implied_name);
    }

    pub(crate) fn fields_of(&mut self, declaration: &impl Declaration, implied_name: &str) {
        declaration.clone().visit(&mut Writer { fields: self.fields(), implied_name });
    }
}

struct Writer<'p, 'a> {
    fields: Fields<'p, 'a>,
    implied_name: &'p str,
}

impl Visitor for Writer<'_, '_> {
    fn name(&mut self, name: &mut String) {
        if name != self.implied_name {
            self.fields.out.write(" ");
            self.fields.out.string(name);
        }
    }

    fn field<T: Field>(&mut self, name: &'static str, value: &mut T) {
        self.fields.field(name, value);
    }
}

impl Parser<'_> {
    pub(crate) fn declaration<D: Declaration>(&mut self, implied_name: &str) -> Parsed<D> {
        let mut declaration = self.blank()?;
        self.fields_of(&mut declaration, implied_name)?;
        Ok(declaration)
    }

    /// Reads a declaration's keyword.
    pub(crate) fn blank<D: Declaration>(&mut self) -> Parsed<D> {
        let mut blanks = D::blanks();
        let keywords: SmallVec<[_; 16]> = blanks.iter().map(D::keyword).collect();
        Ok(blanks.swap_remove(self.one_of(&keywords)?))
    }

    pub(crate) fn fields_of(
        &mut self,
        declaration: &mut impl Declaration,
        implied_name: &str,
    ) -> Parsed<()> {
        let mut reader = Reader {
            input: self,
            implied_name: Some(implied_name),
            read: SmallVec::new(),
            unread: SmallVec::new(),
            result: Ok(()),
        };
        // Fields come in any order, so go round until a round finds none.
        loop {
            let start = reader.input.token.offset;
            reader.unread.clear();
            declaration.visit(&mut reader);
            if reader.result.is_err() || reader.input.token.offset == start {
                return reader.finish();
            }
        }
    }
}

struct Reader<'p, 'a> {
    input: &'p mut Parser<'a>,
    /// Until it has been used.
    implied_name: Option<&'p str>,
    read: SmallVec<[&'static str; 16]>,
    /// The other fields, and whether each is required.
    unread: SmallVec<[(&'static str, bool); 16]>,
    result: Parsed<()>,
}

impl Reader<'_, '_> {
    fn finish(self) -> Parsed<()> {
        self.result?;
        let token = self.input.token;
        if self.read.contains(&token.text) {
            return Err(token.error(format!("`{}` is given twice", token.text)));
        }
        if token.kind == Kind::Word {
            let names: Vec<_> = self.unread.iter().map(|&(name, _)| name).collect();
            return Err(self.input.expected(format_args!("a field ({})", names.join(", "))));
        }
        match self.unread.iter().find(|&&(_, is_required)| is_required) {
            Some((name, _)) => Err(self.input.expected(format_args!("the field `{name}`"))),
            None => Ok(()),
        }
    }
}

impl Visitor for Reader<'_, '_> {
    fn name(&mut self, name: &mut String) {
        match self.implied_name.take() {
            Some(_) if self.input.token.kind == Kind::String => {
                self.result = self.input.string().map(|written| *name = written);
            }
            Some(implied) => *name = implied.into(),
            None => {}
        }
    }

    fn field<T: Field>(&mut self, name: &'static str, value: &mut T) {
        if self.result.is_err() || self.read.contains(&name) {
            return;
        }
        let mut found = None;
        self.result = self.input.field(name, &mut found).map(drop);
        match found {
            Some(found) => {
                *value = found;
                self.read.push(name);
            }
            None => self.unread.push((name, T::omitted().is_none())),
        }
    }
}
