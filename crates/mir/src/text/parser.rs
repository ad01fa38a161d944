//! What every part of the parser shares: the current token, and what names stand for.

use std::borrow::Cow;
use std::fmt::Display;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use varloc_source::{Site, SiteId};

use super::labels::Table;
use super::lexer::{Kind, Lexer, Token};
use super::{Field, Spelling};
use crate::ir::{
    AliasScope, Assembly, AssemblyId, Block, Literal, Module, ScopeList, Signature, SignatureId,
    Slot, Value, Values,
};

const DEEPEST_LIST: u32 = 32;

pub type Parsed<T> = Result<T, SyntaxError>;

/// What is wrong with a text, and how many bytes into it.
#[derive(Debug, thiserror::Error)]
#[error("byte {offset}: {message}")]
pub struct SyntaxError {
    pub(crate) offset: usize,
    pub(crate) message: String,
}

/// Where a [`Field`] is read from.
pub struct Parser<'a> {
    /// Just past `token`.
    pub(crate) lexer: Lexer<'a>,
    pub(crate) token: Token<'a>,
    pub(crate) module: Module,
    pub(crate) registers: &'a [&'a str],
    /// The table and index of each `!label`.
    pub(crate) entries: FxHashMap<&'a str, (Table, usize)>,
    /// The sites that instructions have.
    pub(crate) sites: FxHashMap<Site, SiteId>,
    pub(crate) locals: Locals<'a>,
    /// Whether a vector need not fill a register, as those of a lowered signature must.
    pub(crate) allows_any_vector: bool,
    /// How many lists are open.
    depth: u32,
}

/// What the fields of the current function's operations refer to.
#[derive(Default)]
pub(crate) struct Locals<'a> {
    pub values: FxHashMap<&'a str, Value>,
    pub defined: Values,
    pub blocks: FxHashMap<&'a str, Block>,
    pub slots: FxHashMap<&'a str, Slot>,
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub assemblies: PrimaryMap<AssemblyId, Assembly>,
    pub literals: PrimaryMap<Literal, u128>,
    pub scope_lists: PrimaryMap<ScopeList, Vec<AliasScope>>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(text: &'a str, module: Module, registers: &'a [&'a str]) -> Self {
        let mut lexer = Lexer::new(text);
        let mut token = lexer.next_token();
        if token.kind == Kind::LineEnd {
            token = lexer.next_token();
        }
        let (entries, sites, locals) = Default::default();
        Parser {
            lexer,
            token,
            module,
            registers,
            entries,
            sites,
            locals,
            allows_any_vector: true,
            depth: 0,
        }
    }

    /// Moves on, and gives the token that was current.
    pub(crate) fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next_token())
    }

    /// The token after the current one.
    pub(crate) fn peek(&self) -> Token<'a> {
        self.lexer.clone().next_token()
    }

    /// Moves past the current token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.token.text == text;
        if found {
            self.advance();
        }
        found
    }

    /// Moves past the current token if it is a keyword of `T`.
    pub fn eat_keyword<T: Field>(&mut self) -> Option<T> {
        T::named(self.token.text).inspect(|_| _ = self.advance())
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        self.accept((self.token.text == text).then_some(()), format_args!("`{text}`"))
    }

    pub(crate) fn take(&mut self, kind: Kind, expected: &str) -> Parsed<Token<'a>> {
        self.accept((self.token.kind == kind).then_some(self.token), expected)
    }

    /// Moves past the current token, given that it has a `meaning`.
    pub fn accept<T>(&mut self, meaning: Option<T>, expected: impl Display) -> Parsed<T> {
        let meaning = meaning.ok_or_else(|| self.expected(expected))?;
        self.advance();
        Ok(meaning)
    }

    /// The error of finding the current token instead.
    pub fn expected(&self, what: impl Display) -> SyntaxError {
        self.token.error(match self.token.kind {
            Kind::LineEnd => format!("expected {what}, but the line ends"),
            Kind::End => format!("expected {what}, but the file ends"),
            _ => format!(
                "expected {what}, found `{:.40}`",
                self.token.text.replace(char::is_control, "?")
            ),
        })
    }

    /// The index in `words` of the current token.
    pub fn one_of(&mut self, words: &[&str]) -> Parsed<usize> {
        match words.iter().position(|&word| self.eat(word)) {
            Some(index) => Ok(index),
            None => Err(self.expected(format_args!("one of `{}`", words.join("`, `")))),
        }
    }

    /// Items between brackets, with commas between them. Square brackets may span lines.
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if self.depth == DEEPEST_LIST {
            return Err(self.token.error("these lists are nested too deeply"));
        }
        self.expect(open)?;
        self.depth += 1;
        let may_break = open == "[";
        let skip_break = |input: &mut Self| {
            if may_break && input.token.kind == Kind::LineEnd {
                input.advance();
            }
        };
        let mut items = Vec::new();
        skip_break(self);
        while !self.eat(close) {
            items.push(item(self)?);
            let has_comma = self.eat(",");
            skip_break(self);
            if !has_comma && self.token.text != close {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    /// Reads `_` as none.
    pub(crate) fn or_blank<T: Field>(&mut self) -> Parsed<Option<T>> {
        (!self.eat("_")).then(|| T::parse(self)).transpose()
    }

    pub(crate) fn end_line(&mut self) -> Parsed<()> {
        let has_ended = matches!(self.token.kind, Kind::LineEnd | Kind::End);
        self.accept(has_ended.then_some(()), "the end of the line")
    }

    pub(crate) fn string(&mut self) -> Parsed<String> {
        self.take(Kind::String, "a string in quotes")?.string()
    }

    /// Whether an operation starts here. If it has a mnemonic of its own, moves past that.
    pub fn eat_mnemonic(&mut self, spelling: &Spelling) -> bool {
        match spelling.mnemonic {
            "" => spelling.words().contains(&self.token.text),
            mnemonic => self.eat(mnemonic),
        }
    }

    /// Reads the field `name` into `value`, if it comes next and has not been read yet.
    pub fn field<T: Field>(&mut self, name: &str, value: &mut Option<T>) -> Parsed<bool> {
        if value.is_some() {
            return Ok(false);
        }
        let is_named = || self.peek().text == "=";
        if self.token.text == name && is_named() {
            self.advance();
            self.advance();
            *value = Some(T::parse(self)?);
        } else if T::begins(self.token.text) && !is_named() {
            *value = Some(T::parse(self)?);
        } else if T::FLAG.is_some() && self.eat(name) {
            *value = T::FLAG;
        }
        Ok(value.is_some())
    }

    /// The value of a field, once all that are written have been read.
    pub fn required<T: Field>(&self, name: &str, value: Option<T>) -> Parsed<T> {
        value.or_else(T::omitted).ok_or_else(|| match T::WORDS {
            [] => self.expected(format_args!("the field `{name}`")),
            words => self.expected(format_args!("one of `{}`", words.join("`, `"))),
        })
    }
}

impl<'a> Token<'a> {
    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { offset: self.offset, message: message.into() }
    }

    /// What is between the quotes, with its escapes undone.
    pub fn bytes(&self) -> Parsed<Vec<u8>> {
        let quoted = self.text.trim_start_matches('@')[1..].strip_suffix('"');
        let quoted = quoted.ok_or_else(|| self.error("this string has no closing quote"))?;
        let mut pieces = quoted.split('\\');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let digit = |index| char::from(*piece.as_bytes().get(index)?).to_digit(16);
            let (Some(high), Some(low)) = (digit(0), digit(1)) else {
                return Err(self.error("a `\\` in a string must have two hex digits after it"));
            };
            bytes.push((high * 16 + low) as u8);
            bytes.extend_from_slice(&piece.as_bytes()[2..]);
        }
        Ok(bytes)
    }

    fn string(&self) -> Parsed<String> {
        String::from_utf8(self.bytes()?).map_err(|_| self.error("a name must be UTF-8"))
    }

    pub fn symbol_name(&self) -> Parsed<Cow<'a, str>> {
        let name = &self.text[1..];
        if name.starts_with('"') { self.string().map(Cow::Owned) } else { Ok(name.into()) }
    }
}
