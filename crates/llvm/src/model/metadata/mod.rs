//! A module's metadata: tuples, expressions and the nodes of debug information.
//!
//! Most of a module is metadata, and most nodes are read once. So no graph is built. A decoder only
//! lists the nodes, and decodes one when it is asked to, on any thread.
//!
//! Each node has an id among those of its [`Kind`] before any is decoded. The ids follow the order in
//! which LLVM prints the nodes, in both encodings. That is why both give the same output.

mod lines;
mod names;
mod node;

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use varloc_source::{ScopeId, Site};

use crate::error::{Fault, Result};
pub use lines::{definition_line, site_line};
pub use names::{Class, Flag, Key, convention, language, operator};
pub use node::{Field, Node};

/// What a decoder knows of a module's metadata.
pub trait Metadata: Sync {
    /// How many nodes share their ids with those of `kind`.
    fn count(&self, kind: Kind) -> usize;

    /// The one of those that has this id.
    fn nth(&self, kind: Kind, id: usize) -> Reference;

    /// The tuples that have a name, such as `!llvm.module.flags`.
    fn named(&self) -> &[Named<'_>];

    /// Decodes a node of debug information.
    fn node(&self, node: Reference) -> Result<Node<'_>>;

    /// Decodes a tuple.
    fn elements(&self, tuple: Reference) -> Result<Vec<Field<'_>>>;

    /// Whether a tuple's first element is a string.
    fn starts_with_text(&self, tuple: Reference) -> bool;

    /// The string that is at [this place](Reference::at), if one is.
    fn text(&self, at: u32) -> Option<Cow<'_, [u8]>>;

    /// Decodes a `DIExpression`.
    fn expression(&self, expression: Reference) -> Result<Expression>;

    /// Decodes a `DILocation`. Most nodes are of that class, so a decoder may have a short cut.
    fn site(&self, location: Reference) -> Result<Site> {
        self.node(location)?.site()
    }
}

/// The operators of a `DIExpression`, each followed by its arguments.
pub type Expression = SmallVec<[u64; 8]>;

pub struct Named<'a> {
    pub name: Cow<'a, [u8]>,
    pub tuple: Reference,
}

/// Which table of the source program a node will be in, if any.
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
    /// How many series of ids there are.
    pub const SERIES: usize = Kind::Undefined as usize;

    /// The kind of a node of debug information. Only two classes need their `tag` for that.
    #[inline]
    pub fn of(class: Class, tag: impl FnOnce() -> Result<u64>) -> Result<Kind> {
        Ok(match class {
            Class::Location => Kind::Site,
            Class::File => Kind::File,
            Class::LocalVariable => Kind::Variable,
            Class::GlobalVariable => Kind::Global,
            Class::Label => Kind::Label,
            Class::ImportedEntity => Kind::Import,
            Class::CompileUnit => Kind::Unit,
            Class::Namespace | Class::Module | Class::CommonBlock => Kind::Namespace,
            Class::Subprogram => Kind::Subprogram,
            Class::LexicalBlock | Class::LexicalBlockFile => Kind::Block,
            Class::BasicType
            | Class::SubroutineType
            | Class::StringType
            | Class::FixedPointType
            | Class::SubrangeType => Kind::Type,
            Class::DerivedType | Class::CompositeType => {
                match tag()?.try_into().map(gimli::DwTag) {
                    Ok(
                        gimli::DW_TAG_member
                        | gimli::DW_TAG_variable
                        | gimli::DW_TAG_inheritance
                        | gimli::DW_TAG_friend
                        | gimli::DW_TAG_variant_part,
                    ) => Kind::Other,
                    _ => Kind::Type,
                }
            }
            Class::Macro | Class::MacroFile | Class::TemplateTypeParameter | Class::Other => {
                Kind::Other
            }
        })
    }

    /// The series that nodes of this kind take their ids from. All scopes share one.
    #[inline]
    pub fn series(self) -> usize {
        match self {
            Kind::Namespace | Kind::Subprogram | Kind::Block => Kind::Unit as usize,
            Kind::Tuple => Kind::Other as usize,
            _ => self as usize,
        }
    }
}

/// Names a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reference {
    /// Where the decoder finds the node, which also identifies it. In text it is the offset.
    pub at: u32,
    /// Its number in the series of its kind.
    pub id: u32,
    pub kind: Kind,
}

impl Reference {
    pub fn id<Id: EntityRef>(self) -> Id {
        Id::new(self.id as usize)
    }

    /// The id, if the node is of this kind.
    #[inline]
    pub fn of<Id: EntityRef>(self, kind: Kind) -> Option<Id> {
        (self.kind == kind).then(|| self.id())
    }

    /// The id of a node that is named at `offset`, where it must be of this kind.
    #[inline]
    pub fn expect<Id: EntityRef>(self, kind: Kind, offset: usize) -> Result<Id> {
        self.of(kind).ok_or_else(|| expected_kind(kind, offset))
    }

    pub fn scope(self) -> Option<ScopeId> {
        (self.kind.series() == Kind::Unit.series()).then(|| self.id())
    }

    /// The id of a function or a block.
    #[inline]
    pub fn local_scope(self) -> Option<ScopeId> {
        matches!(self.kind, Kind::Subprogram | Kind::Block).then(|| self.id())
    }
}

#[cold]
fn expected_kind(kind: Kind, offset: usize) -> Fault {
    let class = match kind {
        Kind::Site => Class::Location,
        Kind::Variable => Class::LocalVariable,
        Kind::Label => Class::Label,
        _ => Class::Subprogram,
    };
    Fault::malformed(offset, format!("expected a `!{}`", class.name()))
}
