//! Files, and the nested scopes that hold declarations and code.

use crate::{
    Access, Declared, FileId, GlobalId, NonExhaustive, Parent, ScopeId, SiteId, TemplateParameter,
    TypeId,
};

/// A source file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    /// The path, absolute or relative to `directory`.
    pub name: String,
    /// The directory that the compiler ran in.
    pub directory: String,
    /// The MD5 digest of the file's text.
    pub md5: Option<[u8; 16]>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// A region of the source that declarations belong to. No scope may be its own ancestor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scope {
    /// Which sort of scope this is.
    pub kind: ScopeKind,
    /// The enclosing scope or type; none at the top level of a file.
    pub parent: Option<Parent>,
    /// Where the scope opens. Its file is also the file of every [`Site`] directly inside.
    pub declared: Declared,
}

impl Scope {
    /// A scope that is declared nowhere in particular.
    pub fn new(kind: ScopeKind, parent: Option<Parent>) -> Self {
        Scope { kind, parent, declared: Declared::default() }
    }
}

/// The sorts of [`Scope`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ScopeKind {
    /// A compile unit.
    Unit(Box<Unit>),
    /// A namespace or a module.
    Namespace {
        /// Empty for an anonymous namespace.
        name: String,
        /// Whether its names are also those of its parent.
        is_inline: bool,
    },
    /// A function, or its declaration.
    Subprogram(Box<Subprogram>),
    /// A lexical block.
    Block,
    /// A part of its parent whose text is in another file. A debugger sees no scope here.
    Included,
}

/// One run of a compiler's front end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    /// A `DW_LANG_*` code.
    pub language: u16,
    /// The front end's name and version.
    pub producer: String,
    /// Whether the code was optimised.
    pub is_optimised: bool,
    /// Types to describe even if nothing refers to them.
    pub retained_types: Vec<TypeId>,
    /// What the preprocessor did, in order. The command line's macros come before any file.
    pub macros: Vec<Macro>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// A step of the preprocessor. Its line is in the innermost file that has been entered, or else 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Macro {
    /// `#define`.
    Define {
        /// The directive's line.
        line: u32,
        /// The name and any parameters, a space, and the replacement: `TWICE(x) (2 * (x))`.
        text: String,
    },
    /// `#undef`.
    Undefine {
        /// The directive's line.
        line: u32,
        /// The macro's name.
        name: String,
    },
    /// The start of a file.
    Enter {
        /// The line of its `#include`.
        line: u32,
        /// The file, or none for the unit's own.
        file: Option<FileId>,
    },
    /// The end of the innermost file.
    Leave,
}

/// A function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subprogram {
    /// The name in the source.
    pub name: String,
    /// The mangled name, or empty.
    pub linkage_name: String,
    /// A type of kind [`Function`](crate::TypeKind::Function).
    pub ty: Option<TypeId>,
    /// The unit that holds the definition.
    pub unit: Option<ScopeId>,
    /// The line of the body's opening brace.
    pub body_line: u32,
    /// The declaration, in a class, that this defines.
    pub declaration: Option<ScopeId>,
    /// The arguments of a template or generic function.
    pub template_parameters: Vec<TemplateParameter>,
    /// A virtual method's index in its table.
    pub virtual_index: Option<u32>,
    /// Whether a virtual method is declared `= 0`.
    pub is_pure: bool,
    /// A method's visibility.
    pub access: Option<Access>,
    /// Whether a constructor or conversion is declared `explicit`.
    pub is_explicit: bool,
    /// Whether it is declared `= delete`.
    pub is_deleted: bool,
    /// Whether this only declares the function.
    pub is_declaration: bool,
    /// Whether other units cannot name it.
    pub is_local: bool,
    /// Whether a C function has a prototype.
    pub is_prototyped: bool,
    /// Whether the compiler wrote it.
    pub is_artificial: bool,
    /// Whether it never returns.
    pub is_noreturn: bool,
    /// Whether the program starts here.
    pub is_main: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// The source of an instruction: a line and column, in a scope, in one inlined copy of a function.
///
/// Two inlined calls on the same line and column are told apart by their [`SiteId`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// The line from 1, or 0 for code that belongs to no line.
    pub line: u32,
    /// The column from 1, or 0 if unknown.
    pub column: u32,
    /// The innermost function or block.
    pub scope: Option<ScopeId>,
    /// The call that this copy of the function replaced. No site may be inlined into itself.
    pub inlined_at: Option<SiteId>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// A name brought into a scope from elsewhere.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Import {
    /// The scope that gains the name.
    pub into: Option<ScopeId>,
    /// What is imported.
    pub entity: Imported,
    /// The new name, or empty to keep the old one.
    pub name: String,
    /// Where the import is written.
    pub declared: Declared,
}

impl Import {
    /// An import that keeps the old name, and is written nowhere in particular.
    pub fn new(into: Option<ScopeId>, entity: Imported) -> Self {
        Import { into, entity, name: String::new(), declared: Declared::default() }
    }
}

/// What an [`Import`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Imported {
    /// Every name in a namespace.
    Contents(ScopeId),
    /// A function or a namespace itself.
    Scope(ScopeId),
    /// A type.
    Type(TypeId),
    /// A global variable.
    Global(GlobalId),
}
