//! Where a declaration is: in the text, and among the other declarations.

use crate::{FileId, ScopeId, TypeId};

/// Where something is declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// The file, if known.
    pub file: Option<FileId>,
    /// The line from 1, or 0 if unknown.
    pub line: u32,
}

impl Declared {
    /// A line of a file.
    pub fn new(file: Option<FileId>, line: u32) -> Self {
        Declared { file, line }
    }
}

/// What a declaration is nested in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parent {
    /// A unit, namespace, function or block.
    Scope(ScopeId),
    /// A structure, class, union or enumeration.
    Type(TypeId),
}

impl Parent {
    /// The parent, if it is a scope.
    pub fn scope(self) -> Option<ScopeId> {
        match self {
            Parent::Scope(scope) => Some(scope),
            Parent::Type(_) => None,
        }
    }
}

impl From<ScopeId> for Parent {
    fn from(scope: ScopeId) -> Self {
        Parent::Scope(scope)
    }
}

impl From<TypeId> for Parent {
    fn from(ty: TypeId) -> Self {
        Parent::Type(ty)
    }
}
