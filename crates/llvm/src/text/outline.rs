//! Finds the top-level statements of a file without reading them, since any may refer to any other.

use memchr::memchr_iter;
use rustc_hash::FxHashSet;

use super::metadata::Index;
use super::{Cursor, unescape};
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::model::{Name, Setting};

pub struct Outline<'a> {
    pub source_name: String,
    pub assembly: Vec<u8>,
    pub triple: Option<Setting>,
    pub data_layout: Option<Setting>,
    pub types: Vec<(Name<'a>, Cursor<'a>)>,
    pub globals: Vec<Statement<'a>>,
    /// The comdats that a linker must not deduplicate.
    pub kept_comdats: FxHashSet<Name<'a>>,
    /// Each group of attributes, from its opening brace.
    pub groups: Vec<(u32, Cursor<'a>)>,
    pub metadata: Index<'a>,
}

/// A function, a variable or an alias.
pub struct Statement<'a> {
    pub name: Name<'a>,
    pub pos: Pos,
    /// All that follows `define`, `declare` or the equals sign.
    pub text: Cursor<'a>,
    pub kind: StatementKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatementKind {
    Variable,
    Declaration,
    Definition { line: u32 },
}

impl Statement<'_> {
    /// The function that an error in this statement is in.
    pub fn function_name(&self) -> Option<String> {
        self.name.symbol(self.pos).ok().filter(|_| self.kind != StatementKind::Variable)
    }
}

impl<'a> Outline<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        check_format(file)?;
        let mut outline = Outline {
            source_name: String::new(),
            assembly: Vec::new(),
            triple: None,
            data_layout: None,
            types: Vec::new(),
            globals: Vec::new(),
            kept_comdats: FxHashSet::default(),
            groups: Vec::new(),
            metadata: Index::new(file),
        };
        let mut text = Cursor::new(file);
        let (first, mut counted, mut line) = (text.offset(), 0, 1);
        while !text.is_at_end() {
            let start = text.offset();
            match text.peek() {
                b'!' => outline.metadata.add(&mut text)?,
                b'%' | b'@' | b'$' => outline.named(&mut text)?,
                _ if text.eat_word("define") => {
                    line += memchr_iter(b'\n', &file[counted..start]).count() as u32;
                    counted = start;
                    outline.function(&mut text, start, StatementKind::Definition { line })?;
                }
                _ => outline.keyword(&mut text, first)?,
            }
        }
        outline.metadata.finish(file)?;
        Ok(outline)
    }

    fn named(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        let (offset, sigil) = (text.offset(), text.peek());
        let name = text.name(sigil)?;
        text.expect(b'=')?;
        let mut rest = *text;
        text.skip_statement()?;
        rest = rest.until(text.offset());
        match sigil {
            b'%' => {
                rest.expect_word("type")?;
                self.types.push((name, rest));
            }
            b'$' => {
                rest.expect_word("comdat")?;
                if rest.eat_word("nodeduplicate") {
                    self.kept_comdats.insert(name);
                } else if !rest.eat_word("any") {
                    return Err(rest.unsupported("this kind of comdat"));
                }
            }
            _ => {
                let kind = StatementKind::Variable;
                self.globals.push(Statement { name, pos: offset.into(), text: rest, kind });
            }
        }
        Ok(())
    }

    fn function(
        &mut self,
        text: &mut Cursor<'a>,
        offset: usize,
        kind: StatementKind,
    ) -> Result<()> {
        let start = *text;
        while text.peek() != b'@' {
            text.skip()?;
        }
        let name = text.name(b'@')?;
        if kind == StatementKind::Declaration {
            text.skip_statement()?;
        } else {
            while text.peek() != b'{' {
                text.skip()?;
            }
            text.skip_body()?;
        }
        self.globals.push(Statement {
            name,
            pos: offset.into(),
            text: start.until(text.offset()),
            kind,
        });
        Ok(())
    }

    /// A statement that starts with a word. The file's first statement is at the offset `first`.
    fn keyword(&mut self, text: &mut Cursor<'a>, first: usize) -> Result<()> {
        let (start, is_first) = (*text, text.offset() == first);
        match text.word() {
            b"declare" => self.function(text, start.offset(), StatementKind::Declaration)?,
            b"attributes" => self.group(text)?,
            b"source_filename" => {
                text.expect(b'=')?;
                self.source_name = lossy_string(text)?;
            }
            b"target" => {
                let setting = match text.eat_word("triple") {
                    true => &mut self.triple,
                    false => text.expect_word("datalayout").map(|()| &mut self.data_layout)?,
                };
                text.expect(b'=')?;
                *setting = Some(Setting { pos: text.pos(), text: lossy_string(text)? });
            }
            b"module" if text.eat_word("asm") => {
                self.assembly.extend(unescape(text.string()?).iter().chain(b"\n"));
            }
            b"uselistorder" | b"uselistorder_bb" => text.skip_statement()?,
            // An entry of a ThinLTO summary.
            b"" if text.peek() == b'^' && !is_first => text.skip_statement()?,
            _ if is_first => {
                let advice = "to make IR from C, run `clang -S -emit-llvm -g`";
                return Err(start.error(format!("this is not LLVM IR; {advice}")));
            }
            _ => return Err(start.expected("a definition or a declaration")),
        }
        Ok(())
    }

    fn group(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        text.expect(b'#')?;
        let number = text.number()?;
        text.expect(b'=')?;
        self.groups.push((number, *text));
        text.skip()
    }
}

fn lossy_string(text: &mut Cursor) -> Result<String> {
    Ok(String::from_utf8_lossy(&unescape(text.string()?)).into_owned())
}

/// Recognises the files that are most often mistaken for IR text.
fn check_format(file: &[u8]) -> Result<()> {
    let problem = match file {
        [0x7f, b'E', b'L', b'F', ..] | [0, b'a', b's', b'm', ..] => {
            "this is compiled code, not LLVM IR; to make IR, run `clang -S -emit-llvm -g`"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "this is UTF-16; save the IR as UTF-8",
        _ if file.trim_ascii().is_empty() => "the file is empty",
        _ if file.len() > limits::FILE_BYTES => {
            return Err(Fault::limit(0, "a file of over 4 GiB"));
        }
        _ => return Ok(()),
    };
    Err(Fault::malformed(0, problem))
}
