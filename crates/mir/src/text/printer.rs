//! What every part of the printer shares: the text so far, and the names of things.

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Field;
use super::labels::Labels;
use super::lexer::Lexer;
use crate::ir::{AliasScope, Assembly, Block, Module, Signature, Value};

/// Where a [`Field`] is written.
pub struct Printer<'a> {
    pub(crate) text: String,
    pub(crate) module: &'a Module,
    pub(crate) labels: &'a Labels,
    pub(crate) registers: &'a [&'a str],
    pub(crate) locals: Locals<'a>,
}

/// What the fields of the current function's operations refer to.
#[derive(Default)]
pub(crate) struct Locals<'a> {
    /// None for an immediate that is written inline.
    pub values: SecondaryMap<Value, Option<u32>>,
    pub blocks: SecondaryMap<Block, u32>,
    pub signatures: &'a [Signature],
    pub assemblies: &'a [Assembly],
    pub literals: &'a [u128],
    pub scope_lists: &'a [Vec<AliasScope>],
}

impl<'a> Printer<'a> {
    pub(crate) fn new(module: &'a Module, labels: &'a Labels, registers: &'a [&'a str]) -> Self {
        Printer { text: String::new(), module, labels, registers, locals: Locals::default() }
    }

    pub fn write(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Makes `write!` work, with no result to check.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        self.text.write_fmt(arguments).expect("a string takes any text");
    }

    /// Writes `items` with commas between them.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            self.write(if index == 0 { "" } else { ", " });
            print(self, item);
        }
    }

    /// Writes `_` for none.
    pub(crate) fn or_blank(&mut self, value: Option<impl Field>) {
        match value {
            Some(value) => value.print(self),
            None => self.write("_"),
        }
    }

    pub(crate) fn string(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    /// Writes a string in which all but printable UTF-8 is escaped, as `\` and two hex digits.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        let escape = |out: &mut Self, bytes: &[u8]| {
            bytes.iter().for_each(|byte| write!(out, "\\{byte:02x}"));
        };
        self.write("\"");
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character.is_control() || matches!(character, '"' | '\\') {
                    true => escape(self, character.encode_utf8(&mut [0; 4]).as_bytes()),
                    false => self.text.push(character),
                }
            }
            escape(self, chunk.invalid());
        }
        self.write("\"");
    }

    /// Writes a mnemonic, which fields may follow.
    pub fn variant<'p>(&'p mut self, mnemonic: &str) -> Fields<'p, 'a> {
        self.write(mnemonic);
        Fields { out: self, is_first_word: mnemonic.is_empty(), omitted: SmallVec::new() }
    }

    /// Writes fields after something else.
    pub(crate) fn fields<'p>(&'p mut self) -> Fields<'p, 'a> {
        Fields { out: self, is_first_word: false, omitted: SmallVec::new() }
    }
}

/// Writes the fields of one operation or declaration.
pub struct Fields<'p, 'a> {
    pub(crate) out: &'p mut Printer<'a>,
    is_first_word: bool,
    /// What each field that was left out would take for its own, were it written without a name.
    omitted: SmallVec<[Begins; 8]>,
}

/// Some type's [`Field::begins`].
type Begins = fn(&str) -> bool;

impl Fields<'_, '_> {
    pub fn field<T: Field>(&mut self, name: &str, value: &T) -> &mut Self {
        if std::mem::take(&mut self.is_first_word) {
            value.print(self.out);
        } else if T::omitted().as_ref() == Some(value) {
            self.omitted.push(T::begins);
        } else if T::FLAG.as_ref() == Some(value) && !self.is_claimed(name) {
            write!(self.out, " {name}");
        } else {
            self.out.write(" ");
            let start = self.out.text.len();
            value.print(self.out);
            let first = Lexer::new(&self.out.text[start..]).next_token().text;
            if !T::begins(first) || self.is_claimed(first) {
                self.out.text.insert(start, '=');
                self.out.text.insert_str(start, name);
            }
        }
        self
    }

    fn is_claimed(&self, word: &str) -> bool {
        self.omitted.iter().any(|begins| begins(word))
    }
}
