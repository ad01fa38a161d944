//! The fields of one node, such as `!DILabel(scope: !4, name: "done", line: 9)`.

use std::borrow::Cow;

use varloc_source::Site;

use super::{Class, Flag, Key, Kind, Metadata, Reference};
use crate::error::{Fault, Result};

/// A field of a node, or an element of a tuple.
#[derive(Clone, Debug, PartialEq)]
pub enum Field<'a> {
    Nothing,
    Node(Reference),
    /// A count, a truth value, a constant of DWARF's or a set of flags. Text leaves out most that are
    /// zero and bitcode doesn't, so a reader must take zero and [`Field::Nothing`] alike.
    Number(u64),
    /// A constant of at most 128 bits. An integer other than an `i1` is sign-extended, and a float
    /// gives its bits.
    Integer {
        value: i128,
        bits: u32,
    },
    Text(Cow<'a, [u8]>),
    /// Any other constant, or a keyword that varloc doesn't know.
    Other,
}

impl Field<'_> {
    #[inline]
    pub fn node(&self) -> Option<Reference> {
        if let Field::Node(node) = *self { Some(node) } else { None }
    }

    pub fn text(&self) -> Option<&[u8]> {
        if let Field::Text(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn integer(&self) -> Option<i128> {
        match *self {
            Field::Number(number) => Some(number.into()),
            Field::Integer { value, .. } => Some(value),
            _ => None,
        }
    }

    /// The same, zero-extended from the width of its type.
    #[inline]
    pub fn unsigned(&self) -> Option<u128> {
        match *self {
            Field::Number(number) => Some(number.into()),
            Field::Integer { value, bits } => Some(value as u128 & u128::MAX >> (128 - bits)),
            _ => None,
        }
    }
}

pub struct Node<'m> {
    pub metadata: &'m dyn Metadata,
    pub class: Class,
    /// Where an error about the node points.
    pub offset: usize,
    fields: Vec<Field<'m>>,
    /// By key, the index of its field. That is out of range if it has none.
    indices: [u8; Key::COUNT],
}

impl<'m> Node<'m> {
    #[inline]
    pub fn new(metadata: &'m dyn Metadata, class: Class, offset: usize) -> Self {
        const USUAL_FIELDS: usize = 16;
        let (fields, indices) = (Vec::with_capacity(USUAL_FIELDS), [u8::MAX; Key::COUNT]);
        Node { metadata, class, offset, fields, indices }
    }

    /// Of two fields with one key, the first counts.
    #[inline]
    pub fn add(&mut self, key: Key, field: Field<'m>) {
        if self.indices[key as usize] == u8::MAX {
            self.indices[key as usize] = self.fields.len() as u8;
            self.fields.push(field);
        }
    }

    #[inline]
    pub fn get(&self, key: Key) -> &Field<'m> {
        self.fields.get(usize::from(self.indices[key as usize])).unwrap_or(&Field::Nothing)
    }

    #[cold]
    pub fn invalid(&self, key: Key) -> Fault {
        let (key, class) = (key.name(), self.class.name());
        Fault::malformed(self.offset, format!("the `{key}` of this `{class}` is of the wrong kind"))
    }

    /// A string as DWARF can hold it: UTF-8, with no zero.
    #[inline]
    pub fn text(&self, key: Key) -> String {
        let bytes = self.get(key).text().unwrap_or_default();
        match str::from_utf8(bytes) {
            Ok(text) if !bytes.contains(&0) => text.into(),
            _ => String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}"),
        }
    }

    #[inline]
    pub fn number<T: TryFrom<u128>>(&self, key: Key) -> Option<T> {
        self.get(key).unsigned()?.try_into().ok()
    }

    pub fn is_true(&self, key: Key) -> bool {
        *self.get(key) == Field::Number(1)
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        matches!(*self.get(flag.key()), Field::Number(flags) if flags & flag.mask() != 0)
    }

    pub fn tag(&self) -> gimli::DwTag {
        gimli::DwTag(self.number(Key::Tag).unwrap_or(0))
    }

    #[inline]
    pub fn reference(&self, key: Key) -> Option<Reference> {
        self.get(key).node()
    }

    /// The node that a field names, decoded in its turn.
    pub fn child(&self, key: Key) -> Result<Option<Node<'m>>> {
        self.reference(key).map(|child| self.metadata.node(child)).transpose()
    }

    /// What `convert` makes of the node that a field names. It is an error if that is nothing.
    #[inline]
    pub fn entry<T>(
        &self,
        key: Key,
        convert: impl Fn(Reference) -> Option<T>,
    ) -> Result<Option<T>> {
        self.reference(key).map(|node| convert(node).ok_or_else(|| self.invalid(key))).transpose()
    }

    /// The elements of the tuple that a field names.
    pub fn list(&self, key: Key) -> Result<Vec<Field<'m>>> {
        self.reference(key).map_or(Ok(Vec::new()), |tuple| self.metadata.elements(tuple))
    }

    /// Those of them that are nodes.
    pub fn nodes(&self, key: Key) -> Result<impl Iterator<Item = Reference> + use<'m>> {
        Ok(self.list(key)?.into_iter().filter_map(|element| element.node()))
    }

    /// What a `DILocation` says.
    pub fn site(&self) -> Result<Site> {
        Ok(Site {
            line: self.number(Key::Line).unwrap_or(0),
            column: self.number(Key::Column).unwrap_or(0),
            scope: self.entry(Key::Scope, Reference::local_scope)?,
            inlined_at: self.entry(Key::InlinedAt, |call| call.of(Kind::Site))?,
            ..Site::default()
        })
    }
}
