//! Variables, aliases and functions.

use std::borrow::Cow;

use cranelift_entity::entity_impl;
use varloc_source::ScopeId;

use super::attribute::AttributeSet;
use super::body::Attachment;
use super::constant::ConstantId;
use super::instruction::{Alignment, Convention};
use super::types::Ty;
use crate::error::{Fault, Pos, Result, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalId(u32);
entity_impl!(GlobalId);

/// What has no name has a number: LLVM counts those things in the order that it prints them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

pub struct Global<'a> {
    pub name: Name<'a>,
    pub kind: GlobalKind,
    pub properties: Properties<'a>,
    pub pos: Pos,
}

pub enum GlobalKind {
    Variable(Variable),
    /// A pointer.
    Alias(ConstantId),
    /// An `ifunc`, by the address of its resolver.
    Indirect(ConstantId),
    Function(Function),
}

pub struct Variable {
    pub ty: Ty,
    pub is_constant: bool,
    /// Whether it is in the address space of wasm's own globals and tables.
    pub is_outside_memory: bool,
    /// None in a declaration.
    pub initialiser: Option<(ConstantId, Pos)>,
}

pub struct Function {
    pub convention: Convention,
    pub result: Parameter,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    /// None in a declaration.
    pub definition: Option<Definition>,
}

/// A parameter or a result.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub ty: Ty,
    pub attributes: AttributeSet,
    pub pos: Pos,
}

/// What only a function with a body has.
#[derive(Clone, Copy, Default)]
pub struct Definition {
    /// Its `!dbg`.
    pub subprogram: Option<ScopeId>,
    pub personality: Option<ConstantId>,
    /// The line of the input that it starts on, or 0 if the input has no lines.
    pub line: u32,
}

/// What any kind of global may say about itself.
#[derive(Default)]
pub struct Properties<'a> {
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// It may be false where the linkage or the visibility implies it.
    pub is_dso_local: bool,
    pub unnamed_address: UnnamedAddress,
    pub thread_local: Option<ThreadLocal>,
    pub align: Option<Alignment>,
    pub section: Option<String>,
    pub comdat: Option<Comdat<'a>>,
    pub attributes: AttributeSet,
    /// What its `!associated` names.
    pub associated: Option<ConstantId>,
    /// All others but the `!dbg` of a function.
    pub attachments: Vec<Attachment<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Appending,
    Internal,
    Private,
    ExternWeak,
    Common,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// Where it is known that nothing depends on a global's address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnnamedAddress {
    #[default]
    Nowhere,
    InModule,
    Everywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLocal {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone)]
pub struct Comdat<'a> {
    pub name: Name<'a>,
    /// Whether its kind is `any`. The only other that the model holds is `nodeduplicate`.
    pub is_deduplicated: bool,
}

impl Name<'_> {
    pub fn into_owned(self) -> Name<'static> {
        match self {
            Name::Number(number) => Name::Number(number),
            Name::Text(text) => Name::Text(text.into_owned().into()),
        }
    }

    /// The name as a message shows it.
    pub fn shown(&self, sigil: char) -> String {
        match self {
            Name::Number(number) => format!("`{sigil}{number}`"),
            Name::Text(text) => quoted(&[&[sigil as u8], &**text].concat()),
        }
    }

    /// The name of a global as a linker sees it.
    pub fn symbol(&self, pos: Pos) -> Result<String> {
        match self {
            Name::Number(number) => Ok(format!("__unnamed_{number}")),
            // A first byte of 1 tells LLVM not to mangle the name, which ELF and wasm never do.
            Name::Text(text) => match str::from_utf8(text.strip_prefix(b"\x01").unwrap_or(text)) {
                Ok(name) if !name.is_empty() && !name.contains('\0') => Ok(name.into()),
                Ok(_) => Err(Fault::malformed(pos, "a name cannot be empty or hold a zero byte")),
                Err(_) => Err(Fault::unsupported(pos, "a name that is not UTF-8")),
            },
        }
    }

    /// Empty for a number.
    pub fn text(&self) -> &[u8] {
        if let Name::Text(text) = self { text } else { b"" }
    }
}

impl Global<'_> {
    /// The `!dbg` of a function that is defined.
    pub fn subprogram(&self) -> Option<ScopeId> {
        self.as_function()?.definition.as_ref()?.subprogram
    }

    pub fn as_function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }
}
