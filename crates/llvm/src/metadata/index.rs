//! Where each numbered node is, and which entry of the source program it will be.
//!
//! Entries get their ids before any node is read. So nodes can be read in parallel and in any order,
//! and a reference, even a cyclic one, is one look-up.

use rustc_hash::FxHashMap;

use super::in_place;
use crate::error::{Fault, Result, quoted};
use crate::limits;
use crate::syntax::Cursor;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Site,
    File,
    Type,
    Variable,
    Global,
    Label,
    Import,
    Unit,
    Namespace,
    Subprogram,
    Block,
    Tuple,
    /// Anything that has no entry of its own.
    Other,
    #[default]
    Undefined,
}

impl Kind {
    /// The list of the index that nodes of this kind are in. All scopes share one.
    fn list(self) -> usize {
        match self {
            Kind::Namespace | Kind::Subprogram | Kind::Block => Kind::Unit as usize,
            Kind::Tuple => Kind::Other as usize,
            _ => self as usize,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reference {
    /// The offset of the node's `!`, which also identifies it.
    pub offset: u32,
    /// Its place among the nodes of its kind.
    pub id: u32,
    pub kind: Kind,
}

pub struct Index<'a> {
    pub file: Cursor<'a>,
    number_limit: usize,
    by_number: Vec<Reference>,
    /// The numbers from this one up are made up, for the nodes that are written in place.
    first_made_up: usize,
    /// The number of each of those, by its offset.
    in_place: FxHashMap<usize, u32>,
    /// The numbers of the nodes of each kind, in order of id.
    lists: [Vec<u32>; Kind::Undefined as usize],
    /// The tuples that have a name and no number, with their offsets.
    pub named: Vec<(&'a [u8], usize)>,
}

impl<'a> Index<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Index {
            file: Cursor::new(file, 0),
            number_limit: file.len() / 8 + limits::SPARE_METADATA_NUMBERS,
            by_number: Vec::new(),
            first_made_up: usize::MAX,
            in_place: FxHashMap::default(),
            lists: Default::default(),
            named: Vec::new(),
        }
    }

    /// Passes the definition of a node, noting only its kind.
    pub fn add(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        let start = text.offset();
        text.advance(1);
        let Some(number) = text.eat_number() else {
            let name = text.peek_word();
            while !text.eat(b'=') {
                text.skip()?;
            }
            self.named.push((name, text.offset()));
            return text.skip_statement();
        };
        text.expect(b'=')?;
        text.eat_word("distinct");
        let (number, kind) = (number as usize, classify(*text)?);
        if number >= self.by_number.len() {
            if number > self.number_limit {
                return Err(Fault::limit(start, "this metadata number, for a file of this size"));
            }
            self.by_number.resize(number + 1, Reference::default());
        } else if self.by_number[number].kind != Kind::Undefined {
            return Err(Fault::malformed(start, format!("`!{number}` is defined twice")));
        }
        let list = &mut self.lists[kind.list()];
        self.by_number[number] =
            Reference { offset: text.offset() as u32, id: list.len() as u32, kind };
        list.push(number as u32);
        let line = text.line();
        match line.trim_ascii_end() {
            [.., b')' | b'}'] => text.advance(line.len()),
            _ => text.skip_statement()?,
        }
        Ok(())
    }

    /// Numbers the nodes that are written in place, once all the others have been added.
    pub fn add_those_in_place(&mut self, file: &[u8]) -> Result<()> {
        self.first_made_up = self.by_number.len();
        // Like LLVM, we take equal nodes to be one.
        let mut by_text = FxHashMap::default();
        for range in in_place::find(file)? {
            let (offset, next) = (range.start, self.by_number.len() as u32);
            let number = *by_text.entry(&file[range]).or_insert(next);
            if number == next {
                let kind = classify(self.file.at(offset))?;
                let list = &mut self.lists[kind.list()];
                let id = list.len() as u32;
                self.by_number.push(Reference { offset: offset as u32, id, kind });
                list.push(number);
            }
            self.in_place.insert(offset, number);
        }
        Ok(())
    }

    /// The numbers of all nodes that share their ids with those of `kind`.
    pub fn numbers(&self, kind: Kind) -> &[u32] {
        &self.lists[kind.list()]
    }

    pub fn get(&self, number: u32) -> Reference {
        self.by_number[number as usize]
    }

    /// Gives new ids to the variables: first to those of `leading`, then to the rest in order.
    pub fn reorder_variables(&mut self, leading: impl Iterator<Item = Reference>) {
        let mut old: Vec<_> = self.numbers(Kind::Variable).iter().copied().map(Some).collect();
        let mut new: Vec<_> =
            leading.filter_map(|variable| old[variable.id as usize].take()).collect();
        new.extend(old.into_iter().flatten());
        for (id, &number) in (0..).zip(&new) {
            self.by_number[number as usize].id = id;
        }
        self.lists[Kind::Variable.list()] = new;
    }

    /// Reads `!12`, or passes a node that is written in place.
    #[inline]
    pub fn reference(&self, text: &mut Cursor<'a>) -> Result<Reference> {
        let start = text.offset();
        if text.peek() != b'!' || !text.peek_at(1).is_ascii_digit() {
            let kind = if text.peek_at(1) == b'{' { Kind::Tuple } else { Kind::Other };
            let unlisted = Reference { offset: start as u32, id: 0, kind };
            self.skip_node(text)?;
            return Ok(self.in_place.get(&start).map_or(unlisted, |&number| self.get(number)));
        }
        text.advance(1);
        let number: usize = text.number()?;
        match self.by_number.get(number) {
            Some(&node) if node.kind != Kind::Undefined && number < self.first_made_up => Ok(node),
            _ => {
                let message = format!("`!{number}` is not defined; is the file truncated?");
                Err(Fault::malformed(start, message))
            }
        }
    }

    /// Passes a node or a string, checking only that the nodes which it names exist.
    pub fn skip_node(&self, text: &mut Cursor<'a>) -> Result<()> {
        if !text.eat(b'!') {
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
                _ => text.skip()?,
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }
}

fn classify(mut text: Cursor) -> Result<Kind> {
    if text.rest().starts_with(b"!DILocation(") {
        return Ok(Kind::Site);
    }
    let start = text;
    text.expect(b'!')?;
    Ok(match text.word() {
        b"" if text.peek() == b'{' => Kind::Tuple,
        b"DILocation" => Kind::Site,
        b"DIFile" => Kind::File,
        b"DILocalVariable" => Kind::Variable,
        b"DIGlobalVariable" => Kind::Global,
        b"DILabel" => Kind::Label,
        b"DIImportedEntity" => Kind::Import,
        b"DICompileUnit" => Kind::Unit,
        b"DINamespace" | b"DIModule" | b"DICommonBlock" => Kind::Namespace,
        b"DISubprogram" => Kind::Subprogram,
        b"DILexicalBlock" | b"DILexicalBlockFile" => Kind::Block,
        b"DIBasicType" | b"DISubroutineType" | b"DIStringType" | b"DIFixedPointType"
        | b"DISubrangeType" => Kind::Type,
        b"DIDerivedType" | b"DICompositeType" => match tag(text)? {
            b"DW_TAG_member"
            | b"DW_TAG_variable"
            | b"DW_TAG_inheritance"
            | b"DW_TAG_friend"
            | b"DW_TAG_variant_part" => Kind::Other,
            _ => Kind::Type,
        },
        [b'D', b'I', ..] | b"GenericDINode" => Kind::Other,
        word => return Err(start.error(format!("unknown kind of metadata {}", quoted(word)))),
    })
}

fn tag<'a>(mut text: Cursor<'a>) -> Result<&'a [u8]> {
    text.expect(b'(')?;
    while !text.eat_word("tag") {
        if text.peek() == b')' {
            return Err(text.expected("a `tag`"));
        }
        text.skip()?;
    }
    text.expect(b':').map(|()| text.word())
}
