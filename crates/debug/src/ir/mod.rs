//! Just enough of LLVM IR to rewrite it line by line.
//!
//! This is not the compiler's reader, on purpose: a fault in that one must not reach the truth.
//! It reads only the layout that LLVM's own printer writes, so other input goes through `opt`.

mod cfg;
mod junk;
mod record;
pub mod text;

use std::borrow::Cow;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

pub use self::cfg::Cfg;
pub use self::junk::Junk;
pub use self::record::{Expression, Op, Record, RecordKind, VariableKey};
use self::text::{applied, items, words};

/// A module, in the order of its text.
#[derive(Default)]
pub struct Module<'a> {
    /// Everything but metadata and comments.
    pub items: Vec<Item<'a>>,
    metadata: FxHashMap<&'a str, &'a str>,
}

/// One thing at a module's top level.
pub enum Item<'a> {
    /// A variable, constant or alias.
    Global(Global<'a>),
    /// A function without a body.
    Declaration(Signature<'a>),
    /// A function with one.
    Definition(Function<'a>),
    /// A type, an attribute group or the like.
    Other(&'a str),
}

/// A line that starts with `@`.
pub struct Global<'a> {
    /// With its `@`.
    pub name: &'a str,
    /// The line's items, without metadata.
    pub items: Vec<&'a str>,
    /// The type of its content, if it is data that this module defines at one fixed address.
    pub ty: Option<&'a str>,
    /// Whether it is another name for something.
    pub is_alias: bool,
    /// Its `!dbg`s, each a `!DIGlobalVariableExpression`.
    pub descriptions: Vec<&'a str>,
}

/// A function's first line.
pub struct Signature<'a> {
    /// With its `@`.
    pub name: &'a str,
    /// The type of its result.
    pub result: &'a str,
    /// Each with its type and attributes.
    pub parameters: Vec<&'a str>,
    /// The line without metadata or brace.
    pub text: String,
}

/// A function with a body.
pub struct Function<'a> {
    /// Its first line.
    pub signature: Signature<'a>,
    /// Its blocks, the entry first.
    pub blocks: Vec<Block<'a>>,
}

/// A basic block.
#[derive(Default)]
pub struct Block<'a> {
    /// Without `%` or colon. Empty for an entry block that has none.
    pub label: &'a str,
    /// Its instructions and debug records.
    pub lines: Vec<Cow<'a, str>>,
}

/// An instruction, taken apart.
pub struct Instruction<'a> {
    /// The name of its result.
    pub result: Option<&'a str>,
    /// Such as `store`. The marks of a tail call are dropped.
    pub opcode: &'a str,
    /// Whether it is a call that must take over its caller's frame.
    pub is_musttail: bool,
    /// What follows the opcode, without metadata.
    pub items: Vec<&'a str>,
    /// Its `!DIAssignID`.
    pub assignment: Option<&'a str>,
    /// Its `!dbg`.
    pub location: Option<&'a str>,
}

impl<'a> Module<'a> {
    /// Splits up the text that clang or opt wrote.
    pub fn parse(text: &'a str) -> Result<Module<'a>> {
        let mut module = Module::default();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let item = match line.as_bytes().first() {
                None | Some(b';') => continue,
                Some(b'!') => {
                    module.metadata.extend(line.split_once(" = "));
                    continue;
                }
                Some(b'@') => Global::parse(line).map(Item::Global),
                _ if line.starts_with("declare ") => Signature::parse(line).map(Item::Declaration),
                _ if line.starts_with("define ") => Signature::parse(line.trim_end_matches('{'))
                    .map(|signature| {
                        Item::Definition(Function { signature, blocks: blocks(&mut lines) })
                    }),
                _ => Some(Item::Other(line)),
            };
            module.items.push(item.with_context(|| format!("can't read the line `{line}`"))?);
        }
        Ok(module)
    }

    /// The items of a specialised metadata node, such as a `DILocation`.
    pub fn node(&self, name: &str) -> Option<Vec<&'a str>> {
        Some(self.kind_and_node(name)?.1)
    }

    /// The same, after the kind of the node, such as `!DILocation`.
    pub fn kind_and_node(&self, name: &str) -> Option<(&'a str, Vec<&'a str>)> {
        applied(self.metadata.get(name)?.trim_start_matches("distinct "))
    }

    /// Whether each of its compile units is in C.
    pub fn is_in_c(&self) -> bool {
        let units =
            self.metadata.values().filter(|node| node.starts_with("distinct !DICompileUnit("));
        let is_c = |language: &str| language.trim_end_matches(char::is_numeric) == "DW_LANG_C";
        units
            .filter_map(|unit| applied(unit.trim_start_matches("distinct ")))
            .all(|(_, unit)| text::field(&unit, "language").is_some_and(is_c))
    }
}

/// Reads up to the closing brace, and joins the lines of a `switch` or an `invoke`.
fn blocks<'a>(lines: &mut std::str::Lines<'a>) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    for line in lines.take_while(|line| *line != "}") {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if text.is_empty() || text.starts_with(';') {
            continue;
        }
        if indent == 0 {
            let label = words(line)[0].trim_end_matches(':');
            blocks.push(Block { label, lines: Vec::new() });
            continue;
        }
        if blocks.is_empty() {
            blocks.push(Block::default());
        }
        let last = blocks.len() - 1;
        let continues = text.starts_with(']') || (indent > 2 && !text.starts_with('#'));
        match blocks[last].lines.last_mut() {
            Some(previous) if continues => previous.to_mut().extend([" ", text]),
            _ => blocks[last].lines.push(text.into()),
        }
    }
    blocks
}

impl Item<'_> {
    /// Whether a linker might find nothing for a table that holds the item's address.
    pub fn may_be_absent(&self) -> bool {
        let words = match self {
            Item::Global(global) => global.items.iter().flat_map(|item| words(item)).collect(),
            // It is never called by this name.
            Item::Declaration(signature) => return signature.name == "@__gxx_wasm_personality_v0",
            Item::Definition(function) => words(&function.signature.text),
            Item::Other(_) => return false,
        };
        words.iter().any(|word| matches!(*word, "internal" | "private"))
            && words.iter().any(|word| word.starts_with("comdat"))
    }
}

impl<'a> Global<'a> {
    /// `None` if the line is not laid out as LLVM would print it.
    pub fn parse(line: &'a str) -> Option<Global<'a>> {
        let mut items = items(line);
        let descriptions = items.iter().filter_map(|item| item.strip_prefix("!dbg ")).collect();
        items.retain(|item| !item.starts_with('!'));
        let words = words(items[0]);
        let name = words[0];
        let keyword =
            words.iter().position(|w| matches!(*w, "global" | "constant" | "alias" | "ifunc"))?;
        let is_alias = matches!(words[keyword], "alias" | "ifunc");
        let elsewhere = |word: &&str| {
            ["external", "extern_weak", "available_externally", "appending"].contains(word)
                || word.starts_with("thread_local")
        };
        let has_address =
            !is_alias && !words[..keyword].iter().any(elsewhere) && !name.starts_with("@llvm.");
        let ty = words.get(keyword + 1).copied().filter(|_| has_address);
        Some(Global { name, items, ty, is_alias, descriptions })
    }

    /// Raises the alignment in the global's `text`. Objects in a named section may form an array,
    /// so they stay as they are.
    pub fn aligned<'t>(&self, text: &'t str, least: u64) -> Cow<'t, str> {
        let movable =
            self.ty.is_some() && !self.items.iter().any(|item| item.starts_with("section "));
        let is_low = |item: &&&str| {
            item.strip_prefix("align ")
                .and_then(|bytes| bytes.parse().ok())
                .is_some_and(|bytes: u64| bytes < least)
        };
        let low = self.items.iter().find(is_low).filter(|_| movable);
        match low.and_then(|item| text.rsplit_once(item)) {
            Some((before, after)) => format!("{before}align {least}{after}").into(),
            None => text.into(),
        }
    }
}

impl<'a> Signature<'a> {
    fn parse(line: &'a str) -> Option<Signature<'a>> {
        let mut words = words(line);
        words.retain(|word| !word.starts_with('!'));
        let position = words.iter().position(|word| word.starts_with('@'))?;
        let (name, parameters) = applied(words[position])?;
        Some(Signature { name, result: words[position - 1], parameters, text: words.join(" ") })
    }
}

impl<'a> Instruction<'a> {
    /// Any line of a block that is not a debug record.
    pub fn parse(line: &'a str) -> Instruction<'a> {
        let result = line.starts_with('%').then(|| words(line)[0]);
        let rest = result.map_or(line, |name| line[name.len()..].trim_start_matches([' ', '=']));
        let is_musttail = rest.starts_with("musttail ");
        let marks = ["tail ", "musttail ", "notail "];
        let rest = marks.iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest);
        let (opcode, rest) = rest.split_once([' ', ',']).unwrap_or((rest, ""));
        let mut items = items(rest);
        let assignment = items.iter().find_map(|item| item.strip_prefix("!DIAssignID "));
        let location = items.iter().find_map(|item| item.strip_prefix("!dbg "));
        items.retain(|item| !item.starts_with('!'));
        Instruction { result, opcode, is_musttail, items, assignment, location }
    }

    /// The callee and arguments of a call, unless the callee is `asm` or a constant expression.
    pub fn call(&self) -> Option<(&'a str, Vec<&'a str>)> {
        let words = words(self.items.first()?);
        words.into_iter().filter(|word| word.starts_with(['@', '%'])).find_map(applied)
    }

    /// The blocks that it names, without their `%`.
    pub fn labels(&self) -> impl Iterator<Item = &'a str> {
        let after_keyword = self.items.iter().flat_map(|item| item.split("label %").skip(1));
        after_keyword.map(|rest| match rest.strip_prefix('"').and_then(|quoted| quoted.find('"')) {
            Some(end) => &rest[..end + 2],
            None => rest.split([' ', ',', ']']).next().unwrap_or(rest),
        })
    }
}
