//! The fields that many classes of node share.

use varloc_source::{Access, Declared, Parent, RefQualifier, TypeId};

use crate::error::Result;
use crate::model::metadata::{Flag, Key, Kind, Node};

impl Node<'_> {
    #[inline]
    pub(super) fn ty(&self, key: Key) -> Result<Option<TypeId>> {
        self.entry(key, |node| node.of(Kind::Type))
    }

    /// The `scope` field. A file is as good as none.
    pub(super) fn parent(&self) -> Option<Parent> {
        let parent = self.reference(Key::Scope)?;
        parent.scope().map(Parent::Scope).or(parent.of(Kind::Type).map(Parent::Type))
    }

    pub(super) fn declared(&self) -> Result<Declared> {
        let file = self.entry(Key::File, |node| node.of(Kind::File))?;
        Ok(Declared::new(file, self.number(Key::Line).unwrap_or(0)))
    }

    /// In bytes.
    pub(super) fn alignment(&self) -> Option<u32> {
        self.number::<u32>(Key::Align).map(|bits| bits / 8).filter(|&bytes| bytes > 0)
    }

    pub(super) fn access(&self) -> Option<Access> {
        match (self.has(Flag::Private), self.has(Flag::Protected)) {
            (true, true) => Some(Access::Public),
            (true, false) => Some(Access::Private),
            (false, true) => Some(Access::Protected),
            (false, false) => None,
        }
    }

    pub(super) fn ref_qualifier(&self) -> Option<RefQualifier> {
        let flags = [
            (Flag::LvalueReference, RefQualifier::Lvalue),
            (Flag::RvalueReference, RefQualifier::Rvalue),
        ];
        flags.into_iter().find(|&(flag, _)| self.has(flag)).map(|(_, qualifier)| qualifier)
    }
}
