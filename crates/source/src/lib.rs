//! What the programmer wrote: files, types, scopes, variables and expressions.
//!
//! A front end fills one [`Program`]; everything after it only reads. Entries refer to each other
//! by typed index, so a recursive type needs no pointers and a program is shared between threads
//! as it is. Nothing here knows a target or an address.
//!
//! ```
//! use varloc_source::{Program, Scope, ScopeKind, Variable};
//!
//! let mut program = Program::default();
//! let function = program.scopes.push(Scope::new(ScopeKind::Subprogram(Box::default()), None));
//! let block = program.scopes.push(Scope::new(ScopeKind::Block, Some(function.into())));
//! program.variables.push(Variable { name: "i".into(), scope: Some(block), ..Variable::default() });
//! assert_eq!(program.subprogram_of(block), Some(function));
//! ```
//!
//! Later versions will add fields and variants. Start each struct from its `new`, or else end it
//! with `..Default::default()`.

mod copy;
mod declared;
mod expression;
mod ids;
mod non_exhaustive;
mod operators;
mod scope;
mod types;
mod variable;

use cranelift_entity::PrimaryMap;

#[doc(hidden)]
pub use copy::Copier;
/// The crate of [`PrimaryMap`], and of the trait that turns an id into a number.
pub use cranelift_entity as entity;
pub use declared::{Declared, Parent};
pub use expression::{Expression, Fragment, Operation, Yield};
pub use ids::{FileId, GlobalId, LabelId, ScopeId, SiteId, TypeId, VariableId};
pub use non_exhaustive::NonExhaustive;
pub use operators::{BinaryOp, Comparison};
pub use scope::{File, Import, Imported, Macro, Scope, ScopeKind, Site, Subprogram, Unit};
pub use types::{
    Access, Bound, Dimension, Enumerator, Keyword, Member, MemberKind, Modifier, Record,
    RefQualifier, TemplateArgument, TemplateParameter, Type, TypeKind, Variant, VariantPart,
};
pub use variable::{Global, GlobalPart, Instance, Label, Variable};

/// The source-level description of one module.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Program {
    /// Source files.
    pub files: PrimaryMap<FileId, File>,
    /// Types.
    pub types: PrimaryMap<TypeId, Type>,
    /// Compile units, namespaces, functions and blocks.
    pub scopes: PrimaryMap<ScopeId, Scope>,
    /// Parameters and local variables.
    pub variables: PrimaryMap<VariableId, Variable>,
    /// Variables with static storage.
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The targets of `goto`.
    pub labels: PrimaryMap<LabelId, Label>,
    /// The lines and columns that instructions come from.
    pub sites: PrimaryMap<SiteId, Site>,
    /// `using` declarations and their like.
    pub imports: Vec<Import>,
}

impl Program {
    /// The first compile unit. A program with none has no debug info.
    #[doc(hidden)]
    pub fn first_unit(&self) -> Option<ScopeId> {
        self.scopes.keys().find(|&id| matches!(self.scopes[id].kind, ScopeKind::Unit(_)))
    }

    /// The function that `scope` is, or is a block of.
    pub fn subprogram_of(&self, scope: ScopeId) -> Option<ScopeId> {
        std::iter::successors(Some(scope), |&inner| self.scopes[inner].parent?.scope())
            .take(self.scopes.len())
            .find(|&outer| matches!(self.scopes[outer].kind, ScopeKind::Subprogram(_)))
    }

    /// The size of a type in bits, looking through qualifiers and typedefs.
    pub fn size_in_bits(&self, ty: TypeId) -> Option<u64> {
        let underlying = |&ty: &TypeId| match self.types[ty].kind {
            TypeKind::Derived { base, .. } | TypeKind::Enumeration { base, .. } => base,
            _ => None,
        };
        std::iter::successors(Some(ty), underlying)
            .take(self.types.len())
            .find_map(|ty| self.types[ty].size_in_bits)
    }
}
