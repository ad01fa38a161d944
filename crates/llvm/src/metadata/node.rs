//! The fields of one node, such as `!DILabel(scope: !4, name: "done", line: 9)`.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use varloc_mir::ir::{Type, low_bits};
use varloc_source::{Access, Declared, Parent, RefQualifier, ScopeId, TypeId};

use super::index::{Index, Kind, Reference};
use crate::error::{Fault, Result, quoted};
use crate::syntax::{Cursor, literal, unescape};

#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    /// `null`, or a constant that debug information cannot describe.
    Nothing,
    Node(Reference),
    Number(u64),
    /// A string, with its escapes.
    Text(&'a [u8]),
    /// A keyword, flags with bars between them, or a number that is negative or huge.
    Words(&'a [u8]),
    /// A constant with its type, such as `i8 -1`, by its offset.
    Typed(usize),
}

pub struct Node<'i, 'a> {
    pub index: &'i Index<'a>,
    /// The word after the `!`.
    pub class: &'a [u8],
    offset: usize,
    fields: SmallVec<[(&'a [u8], Field<'a>); 12]>,
    /// The words of `flags` and `spFlags`.
    flags: SmallVec<[&'a [u8]; 4]>,
}

impl<'a> Index<'a> {
    pub fn node(&self, reference: Reference) -> Result<Node<'_, 'a>> {
        let offset = reference.offset as usize;
        let mut text = self.file.at(offset + 1);
        let mut node = Node {
            index: self,
            class: text.word(),
            offset,
            fields: SmallVec::new(),
            flags: SmallVec::new(),
        };
        text.expect(b'(')?;
        while text.next_item(b')', node.fields.is_empty())? {
            let key = text.word();
            text.expect(b':')?;
            let field = self.field(&mut text)?;
            if let (Field::Words(words), b"flags" | b"spFlags") = (field, key) {
                node.flags.extend(words.split(|&byte| byte == b'|').map(<[u8]>::trim_ascii));
            }
            node.fields.push((key, field));
        }
        Ok(node)
    }

    #[inline(always)]
    fn field(&self, text: &mut Cursor<'a>) -> Result<Field<'a>> {
        let start = text.offset();
        match text.peek() {
            b'!' if text.peek_at(1) == b'"' => {
                text.advance(1);
                return text.string().map(Field::Text);
            }
            b'!' => return self.reference(text).map(Field::Node),
            b'"' => return text.string().map(Field::Text),
            _ if text.eat_word("null") => return Ok(Field::Nothing),
            _ => {}
        }
        if let Some(number) = text.eat_number() {
            return Ok(Field::Number(number));
        }
        while !text.word().is_empty() && text.eat(b'|') {}
        let is_over = |text: &Cursor| matches!(text.peek(), b',' | b')' | b'}');
        if is_over(text) {
            return Ok(Field::Words(text.since(start)));
        }
        while !is_over(text) {
            text.skip()?;
        }
        Ok(Field::Typed(start))
    }

    /// The elements of a tuple, with none for those that are not nodes.
    pub fn elements(&self, tuple: Reference) -> Result<Vec<Option<Reference>>> {
        let mut text = self.file.at(tuple.offset as usize + 1);
        text.expect(b'{')?;
        let mut elements = Vec::new();
        while text.next_item(b'}', elements.is_empty())? {
            elements.push(self.field(&mut text)?.node());
        }
        Ok(elements)
    }
}

impl Field<'_> {
    fn node(self) -> Option<Reference> {
        if let Field::Node(node) = self { Some(node) } else { None }
    }
}

impl Reference {
    pub fn id<Id: EntityRef>(self) -> Id {
        Id::new(self.id as usize)
    }

    /// The id, if the node is of this kind.
    pub fn of<Id: EntityRef>(self, kind: Kind) -> Option<Id> {
        (self.kind == kind).then(|| self.id())
    }

    pub fn scope(self) -> Option<ScopeId> {
        matches!(self.kind, Kind::Unit | Kind::Namespace | Kind::Subprogram | Kind::Block)
            .then(|| self.id())
    }

    pub fn local_scope(self) -> Option<ScopeId> {
        matches!(self.kind, Kind::Subprogram | Kind::Block).then(|| self.id())
    }
}

impl<'i, 'a> Node<'i, 'a> {
    #[inline(always)]
    pub fn get(&self, key: &str) -> Field<'a> {
        let found = self.fields.iter().find(|(name, _)| *name == key.as_bytes());
        found.map_or(Field::Nothing, |&(_, field)| field)
    }

    #[cold]
    pub fn invalid(&self, key: &str) -> Fault {
        let class = quoted(self.class);
        Fault::malformed(self.offset, format!("the `{key}` of this {class} is of the wrong kind"))
    }

    #[inline]
    pub fn text(&self, key: &str) -> String {
        let Field::Text(raw) = self.get(key) else { return String::new() };
        match str::from_utf8(raw) {
            Ok(text) if !raw.contains(&b'\\') && !raw.contains(&0) => text.into(),
            // DWARF's strings end at a zero.
            _ => String::from_utf8_lossy(&unescape(raw)).replace('\0', "\u{fffd}"),
        }
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&self, key: &str) -> Option<T> {
        let Field::Number(number) = self.get(key) else { return None };
        number.try_into().ok()
    }

    #[inline]
    pub fn words(&self, key: &str) -> &'a [u8] {
        if let Field::Words(words) = self.get(key) { words } else { b"" }
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.words(key) == b"true"
    }

    #[inline]
    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag.as_bytes())
    }

    /// An integer of any size or sign, or a typed constant. A float gives its bits.
    pub fn integer(&self, key: &str) -> Option<i128> {
        self.constant(key).map(|(value, _)| value)
    }

    /// The same, zero-extended from the width of its type.
    pub fn unsigned(&self, key: &str) -> Option<u128> {
        self.constant(key).map(|(value, bits)| value as u128 & u128::MAX >> (128 - bits))
    }

    fn constant(&self, key: &str) -> Option<(i128, u32)> {
        let (mut text, ty) = match self.get(key) {
            Field::Number(number) => return Some((number.into(), 128)),
            Field::Words(digits) => (Cursor::new(digits), &b"i128"[..]),
            Field::Typed(offset) => {
                let mut text = self.index.file.at(offset);
                let ty = text.word();
                (text, ty)
            }
            _ => return None,
        };
        let (ty, bits) = match ty {
            b"i1" => return Some((text.eat_word("true").into(), 1)),
            b"float" => (Type::F32, 32),
            b"double" => (Type::F64, 64),
            [b'i', width @ ..] => (Type::I128, str::from_utf8(width).ok()?.parse().ok()?),
            _ => return None,
        };
        let limbs = literal::parse(&mut text, ty).ok().filter(|_| (1..=128).contains(&bits))?;
        let high = limbs.get(1).copied().unwrap_or(0);
        Some(((i128::from(high) << 64 | i128::from(low_bits(limbs[0], ty.bits()))), bits))
    }

    #[inline]
    pub fn reference(&self, key: &str) -> Option<Reference> {
        self.get(key).node()
    }

    /// The node that a field names, read in its turn.
    pub fn child(&self, key: &str) -> Result<Option<Node<'i, 'a>>> {
        self.reference(key).map(|child| self.index.node(child)).transpose()
    }

    /// What `convert` makes of the node that a field names. It is an error if that is nothing.
    #[inline]
    pub fn entry<T>(
        &self,
        key: &str,
        convert: impl Fn(Reference) -> Option<T>,
    ) -> Result<Option<T>> {
        self.reference(key).map(|node| convert(node).ok_or_else(|| self.invalid(key))).transpose()
    }

    #[inline]
    pub fn ty(&self, key: &str) -> Result<Option<TypeId>> {
        self.entry(key, |node| node.of(Kind::Type))
    }

    /// The elements of the tuple that a field names, with none for each `null`.
    pub fn list(&self, key: &str) -> Result<Vec<Option<Reference>>> {
        self.reference(key).map_or(Ok(Vec::new()), |tuple| self.index.elements(tuple))
    }

    pub fn nodes(&self, key: &str) -> Result<impl Iterator<Item = Reference> + use<>> {
        Ok(self.list(key)?.into_iter().flatten())
    }

    /// The `scope` field. A file is as good as none.
    pub fn parent(&self) -> Option<Parent> {
        let parent = self.reference("scope")?;
        parent.scope().map(Parent::Scope).or(parent.of(Kind::Type).map(Parent::Type))
    }

    pub fn declared(&self) -> Result<Declared> {
        let file = self.entry("file", |node| node.of(Kind::File))?;
        Ok(Declared::new(file, self.number("line").unwrap_or(0)))
    }

    /// In bytes.
    pub fn alignment(&self) -> Option<u32> {
        self.number::<u32>("align").map(|bits| bits / 8).filter(|&bytes| bytes > 0)
    }

    pub fn access(&self) -> Option<Access> {
        let flags = [
            ("DIFlagPublic", Access::Public),
            ("DIFlagProtected", Access::Protected),
            ("DIFlagPrivate", Access::Private),
        ];
        flags.into_iter().find(|(flag, _)| self.has(flag)).map(|(_, access)| access)
    }

    pub fn ref_qualifier(&self) -> Option<RefQualifier> {
        let flags = [
            ("DIFlagLValueReference", RefQualifier::Lvalue),
            ("DIFlagRValueReference", RefQualifier::Rvalue),
        ];
        flags.into_iter().find(|(flag, _)| self.has(flag)).map(|(_, qualifier)| qualifier)
    }

    /// The number of a DWARF constant, given how the numbers up to 255 are spelt.
    pub fn code(&self, key: &str, spelling: impl Fn(u8) -> Option<&'static str>) -> Option<u8> {
        let word = self.words(key);
        let is_match = |&code: &u8| spelling(code).is_some_and(|name| name.as_bytes() == word);
        self.number(key).or_else(|| (0..=u8::MAX).find(is_match))
    }
}
