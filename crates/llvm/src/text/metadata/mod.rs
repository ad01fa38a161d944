//! Finds where each node of metadata is, and gives it an id in the order of the file.
//!
//! Nodes get their ids before any is decoded. So they can be decoded in parallel and in any order,
//! and a reference, even a cyclic one, is one look-up.

mod fields;
mod in_place;
mod keywords;

use std::ops::Range;

use cranelift_entity::EntityRef;
use memchr::memchr3;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::model::metadata::{Class, Kind, Metadata, Named, Reference};
use crate::text::Cursor;

pub struct Index<'a> {
    file: Cursor<'a>,
    number_limit: usize,
    by_number: Vec<Reference>,
    /// The numbers from this one up are made up, for the nodes that are written in place.
    first_made_up: usize,
    /// The number of each of those, by its offset.
    in_place: FxHashMap<usize, u32>,
    /// The parts of the file before `sifted` that may have such nodes.
    doubtful: Vec<Range<usize>>,
    sifted: usize,
    /// The numbers of the nodes of each kind, in order of id.
    series: [Vec<u32>; Kind::SERIES],
    named: Vec<Named<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Index {
            file: Cursor::new(file),
            number_limit: file.len() / 8 + limits::SPARE_METADATA_NUMBERS,
            by_number: Vec::new(),
            first_made_up: usize::MAX,
            in_place: FxHashMap::default(),
            doubtful: Vec::new(),
            sifted: 0,
            series: Default::default(),
            named: Vec::new(),
        }
    }

    /// Passes the definition of a node, noting only its kind.
    pub fn add(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        let start = text.offset();
        let Some(number) = eat_node_number(text) else {
            text.advance(1);
            let name = text.peek_word();
            while !text.eat(b'=') {
                text.skip()?;
            }
            let tuple = Reference { at: text.offset() as u32, id: 0, kind: Kind::Tuple };
            self.named.push(Named { name: name.into(), tuple });
            return text.skip_statement();
        };
        text.expect(b'=')?;
        text.eat_word("distinct");
        let (kind, fields) = classify(*text)?;
        let node = self.enlist(number, kind, text.offset());
        match self.by_number.len() {
            _ if number > self.number_limit => {
                return Err(Fault::limit(start, "this metadata number, for a file of this size"));
            }
            next if number == next => self.by_number.push(node),
            _ if self.find(number).is_some() => {
                return Err(Fault::malformed(start, format!("`!{number}` is defined twice")));
            }
            next => {
                self.by_number.resize(next.max(number + 1), Reference::default());
                self.by_number[number] = node;
            }
        }
        self.pass_fields(text, start, fields)
    }

    /// Gives a node the next id of its kind.
    #[inline]
    fn enlist(&mut self, number: usize, kind: Kind, offset: usize) -> Reference {
        let list = &mut self.series[kind.series()];
        list.push(number as u32);
        Reference { at: offset as u32, id: list.len() as u32 - 1, kind }
    }

    /// Passes the rest of the definition that begins at `start`. Nearly all are one line with no
    /// inner bracket, and so with no node in place.
    fn pass_fields(&mut self, text: &mut Cursor<'a>, start: usize, fields: usize) -> Result<()> {
        let rest = text.at(fields).rest();
        let line = match memchr3(b'\n', b'\r', b'(', rest) {
            Some(length) if rest[length] != b'(' => {
                if self.sifted < start {
                    self.doubtful.push(self.sifted..start);
                }
                self.sifted =
                    fields + length + 1 + usize::from(rest[length..].starts_with(b"\r\n"));
                &rest[..length]
            }
            _ => text.at(fields).line(),
        };
        match line.trim_ascii_end() {
            [.., b')' | b'}'] => text.advance(fields + line.len() - text.offset()),
            _ => text.skip_statement()?,
        }
        Ok(())
    }

    /// Completes the index, once all definitions have been added.
    pub fn finish(&mut self, file: &[u8]) -> Result<()> {
        self.add_those_in_place(file)?;
        // Lowering decodes few of these, but a missing node shows that the file is truncated.
        let check = |node: Reference| self.skip_node(&mut self.file.at(node.at as usize)).err();
        let others = (0..self.count(Kind::Other)).into_par_iter().with_min_len(512);
        let fault = others.find_map_first(|id| check(self.nth(Kind::Other, id)));
        fault.or_else(|| self.named.iter().find_map(|named| check(named.tuple))).map_or(Ok(()), Err)
    }

    /// Numbers the nodes that are written in place.
    fn add_those_in_place(&mut self, file: &[u8]) -> Result<()> {
        self.first_made_up = self.by_number.len();
        self.doubtful.push(self.sifted..file.len());
        if !in_place::is_suspected(file, &self.doubtful) {
            return Ok(());
        }
        // Like LLVM, we take equal nodes to be one.
        let mut by_text = FxHashMap::default();
        for range in in_place::find(file)? {
            let (offset, next) = (range.start, self.by_number.len() as u32);
            let number = *by_text.entry(&file[range]).or_insert(next);
            if number == next {
                let node = self.enlist(number as usize, classify(self.file.at(offset))?.0, offset);
                self.by_number.push(node);
            }
            self.in_place.insert(offset, number);
        }
        Ok(())
    }

    /// The node that the file defines with this number.
    #[inline(always)]
    pub fn find(&self, number: usize) -> Option<Reference> {
        let node = *self.by_number.get(number)?;
        (node.kind != Kind::Undefined && number < self.first_made_up).then_some(node)
    }

    /// Passes `prefix` and the number after it, if that is short and names a node of this kind.
    #[inline(always)]
    pub fn eat_usual(&self, text: &mut Cursor<'a>, prefix: &str, kind: Kind) -> Option<Reference> {
        let mut ahead = *text;
        let node = self.find(ahead.eat_numbered(prefix)? as usize)?;
        Some(node).filter(|node| node.kind == kind).inspect(|_| *text = ahead)
    }

    /// Reads `!12`, or passes a node that is written in place.
    #[inline]
    pub fn reference(&self, text: &mut Cursor<'a>) -> Result<Reference> {
        let start = text.offset();
        match eat_node_number(text) {
            Some(number) => self.find(number).ok_or_else(|| undefined(number, start)),
            None => self.reference_in_place(text),
        }
    }

    /// Reads a reference to a node of this kind.
    #[inline]
    pub fn entry<Id: EntityRef>(&self, text: &mut Cursor<'a>, kind: Kind) -> Result<Id> {
        let start = text.offset();
        self.reference(text)?.expect(kind, start)
    }

    /// Reads a reference where a `!DIExpression` is expected. Most are in place, and empty.
    #[inline]
    pub fn expression_reference(&self, text: &mut Cursor<'a>) -> Result<Reference> {
        let empty = Reference { at: text.offset() as u32, id: 0, kind: Kind::Other };
        if text.eat_exactly("!DIExpression()") { Ok(empty) } else { self.reference(text) }
    }

    /// Reads `!name !12`.
    #[inline]
    pub fn attachment(&self, text: &mut Cursor<'a>) -> Result<(&'a [u8], Reference)> {
        text.expect(b'!')?;
        Ok((text.word(), self.reference(text)?))
    }

    #[cold]
    fn reference_in_place(&self, text: &mut Cursor<'a>) -> Result<Reference> {
        let start = text.offset();
        let kind = if text.is_before("!{") { Kind::Tuple } else { Kind::Other };
        let unlisted = Reference { at: start as u32, id: 0, kind };
        self.skip_node(text)?;
        Ok(self.in_place.get(&start).map_or(unlisted, |&number| self.by_number[number as usize]))
    }

    /// Passes a node or a string, checking only that the nodes which it names exist.
    pub fn skip_node(&self, text: &mut Cursor<'a>) -> Result<()> {
        if text.peek_at(1).is_ascii_digit() || !text.eat(b'!') {
            return Err(text.expected("metadata"));
        }
        text.word();
        let mut depth = 0;
        loop {
            match text.peek() {
                b'(' | b'{' => {
                    depth += 1;
                    text.advance(1);
                }
                b')' | b'}' if depth > 0 => {
                    depth -= 1;
                    text.advance(1);
                }
                b'!' if text.peek_at(1).is_ascii_digit() => drop(self.reference(text)?),
                b'a'..=b'z' | b',' if depth > 0 => text.skip_words(),
                _ => text.skip()?,
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }
}

/// Passes `!12`.
#[inline(always)]
fn eat_node_number(text: &mut Cursor) -> Option<usize> {
    #[inline(never)]
    fn eat_long(text: &mut Cursor) -> Option<usize> {
        let mut digits = text.is_before("!").then(|| text.at(text.offset() + 1))?;
        digits.eat_number()?.try_into().ok().inspect(|_| *text = digits)
    }
    text.eat_numbered("!").map(|number| number as usize).or_else(|| eat_long(text))
}

#[cold]
fn undefined(number: usize, offset: usize) -> Fault {
    Fault::malformed(offset, format!("`!{number}` is not defined; is the file truncated?"))
}

/// The kind of a node, and the offset of what is inside its brackets.
#[inline]
fn classify(text: Cursor) -> Result<(Kind, usize)> {
    const SITE: &str = "!DILocation(";
    match text.is_before(SITE) {
        true => Ok((Kind::Site, text.offset() + SITE.len())),
        false => classify_any(text),
    }
}

#[inline(never)]
fn classify_any(mut text: Cursor) -> Result<(Kind, usize)> {
    let start = text;
    text.expect(b'!')?;
    let kind = match text.word() {
        b"" if text.peek() == b'{' => Kind::Tuple,
        word @ ([b'D', b'I', ..] | b"GenericDINode") => {
            Kind::of(Class::from_name(word).unwrap_or(Class::Other), || tag(text))?
        }
        word => return Err(start.error(format!("unknown kind of metadata {}", quoted(word)))),
    };
    Ok((kind, text.offset() + usize::from(text.peek() == b'(')))
}

fn tag(mut text: Cursor) -> Result<u64> {
    text.expect(b'(')?;
    while !text.eat_word("tag") {
        if text.peek() == b')' {
            return Err(text.expected("a `tag`"));
        }
        text.skip()?;
    }
    text.expect(b':')?;
    Ok(text.eat_number().or_else(|| keywords::number(text.word())).unwrap_or(0))
}
