//! What each `@name` stands for.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use varloc_mir::ir::{Module, Symbol};

use super::outline::{Statement, StatementKind};
use crate::body::Intrinsic;
use crate::error::{Fault, Result};
use crate::syntax::attributes::ValueAttributes;
use crate::syntax::effects::Effects;
use crate::syntax::types::Ty;
use crate::syntax::{Cursor, Name};
use crate::tables::Unmet;

pub struct Globals<'a> {
    /// In the order of their statements.
    entries: Vec<Global<'a>>,
    by_name: FxHashMap<Name<'a>, usize>,
}

pub struct Global<'a> {
    pub meaning: Meaning,
    pub returns_twice: bool,
    pub never_unwinds: bool,
    pub effects: Effects,
    /// Whether it is a function that only this module can call.
    pub is_private: bool,
    /// What a call of it must report: the texts of its `error` and `warning` attributes, and an
    /// attribute that varloc refuses.
    pub call_error: Option<&'a [u8]>,
    pub call_warning: Option<&'a [u8]>,
    pub unmet: Option<Unmet<'a>>,
    /// One for each parameter of a function.
    pub formals: Vec<Declared>,
    definition: Option<Cursor<'a>>,
    labels: OnceLock<FxHashMap<Name<'static>, u32>>,
}

/// What a function says about one of its parameters, which its calls need not repeat.
pub struct Declared {
    pub ty: Ty,
    pub attributes: ValueAttributes,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Symbol(Symbol),
    Intrinsic(Intrinsic),
    /// Any other name that starts with `llvm.`.
    Reserved,
}

impl<'a> Globals<'a> {
    pub fn new(statements: &[Statement<'a>], module: &mut Module) -> Result<Self> {
        let mut globals = Globals { entries: Vec::new(), by_name: FxHashMap::default() };
        for Statement { name, offset, text, kind } in statements {
            let spelling = symbol_name(name, *offset)?;
            let meaning = match spelling.strip_prefix("llvm.") {
                Some(rest) => Intrinsic::named(rest, module.architecture)
                    .map_or(Meaning::Reserved, Meaning::Intrinsic),
                None => Meaning::Symbol(module.symbols.intern(&spelling)),
            };
            if globals.by_name.insert(name.clone(), globals.entries.len()).is_some() {
                let message = format!("{} is defined twice", name.shown('@'));
                return Err(Fault::malformed(*offset, message));
            }
            globals.entries.push(Global {
                meaning,
                returns_twice: false,
                never_unwinds: false,
                effects: Effects::default(),
                is_private: false,
                call_error: None,
                call_warning: None,
                unmet: None,
                formals: Vec::new(),
                definition: matches!(kind, StatementKind::Definition { .. }).then_some(*text),
                labels: OnceLock::new(),
            });
        }
        Ok(globals)
    }

    /// The global of statement number `index`.
    pub fn at(&mut self, index: usize) -> &mut Global<'a> {
        &mut self.entries[index]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Global<'a>> {
        self.entries.iter()
    }

    pub fn get(&self, name: &Name<'a>, offset: usize) -> Result<&Global<'a>> {
        self.by_name.get(name).map(|&index| &self.entries[index]).ok_or_else(|| {
            let name = name.shown('@');
            Fault::malformed(offset, format!("{name} is not declared; is the file truncated?"))
        })
    }

    pub fn parse(&self, text: &mut Cursor<'a>) -> Result<&Global<'a>> {
        let start = text.offset();
        self.get(&text.name(b'@')?, start)
    }

    pub fn parse_symbol(&self, text: &mut Cursor<'a>) -> Result<Symbol> {
        let start = text.offset();
        match self.parse(text)?.meaning {
            Meaning::Symbol(symbol) => Ok(symbol),
            _ => Err(Fault::malformed(start, "what LLVM itself provides has no address")),
        }
    }
}

impl<'a> Global<'a> {
    /// The number that stands for the address of one of this function's blocks. It is never 0.
    pub fn label_number(&self, label: &Name<'a>, offset: usize) -> Result<u32> {
        let labels = self.labels.get_or_init(|| self.definition.map(labels).unwrap_or_default());
        labels.get(label).copied().ok_or_else(|| {
            Fault::malformed(offset, format!("the function has no block {}", label.shown('%')))
        })
    }
}

/// Numbers a function's labels. The targets of `indirectbr` come first, so that it can use a table.
fn labels(mut text: Cursor) -> FxHashMap<Name<'static>, u32> {
    let (mut targets, mut others) = (Vec::new(), Vec::new());
    while !text.is_at_end() {
        others.extend(text.eat_label());
        if text.eat_word("indirectbr") {
            while text.peek() != b'[' && text.skip().is_ok() {}
            text.eat(b'[');
            while text.eat_word("label") {
                targets.extend(text.name(b'%'));
                text.eat(b',');
            }
        }
        text.advance(text.line().len());
    }
    let mut numbers = FxHashMap::default();
    for label in targets.into_iter().chain(others) {
        let next = numbers.len() as u32 + 1;
        numbers.entry(label.into_owned()).or_insert(next);
    }
    numbers
}

/// A name as the linker sees it.
pub fn symbol_name(name: &Name, offset: usize) -> Result<String> {
    match name {
        Name::Number(number) => Ok(format!("__unnamed_{number}")),
        // A first byte of 1 tells LLVM not to mangle the name, which neither target does.
        Name::Text(text) => match str::from_utf8(text.strip_prefix(b"\x01").unwrap_or(text)) {
            Ok(name) if !name.is_empty() && !name.contains('\0') => Ok(name.into()),
            Ok(_) => Err(Fault::malformed(offset, "a name cannot be empty or hold a zero byte")),
            Err(_) => Err(Fault::unsupported(offset, "a name that is not UTF-8")),
        },
    }
}
