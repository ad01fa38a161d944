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
mod program;
mod scope;
mod types;
mod variable;

#[doc(hidden)]
pub use copy::Copier;
/// The crate of [`PrimaryMap`](entity::PrimaryMap), and of the trait that turns an id into a number.
pub use cranelift_entity as entity;
pub use declared::{Declared, Parent};
pub use expression::{Expression, Fragment, Operation, Yield};
pub use ids::{FileId, GlobalId, LabelId, ScopeId, SiteId, TypeId, VariableId};
pub use non_exhaustive::NonExhaustive;
pub use operators::{BinaryOp, Comparison};
pub use program::Program;
pub use scope::{File, Import, Imported, Macro, Scope, ScopeKind, Site, Subprogram, Unit};
pub use types::{
    Access, Bound, Dimension, Enumerator, Keyword, Member, MemberKind, Modifier, Record,
    RefQualifier, TemplateArgument, TemplateParameter, Type, TypeKind, Variant, VariantPart,
};
pub use variable::{Global, GlobalPart, Instance, Label, Variable};
