//! Variables and labels.

use crate::{
    Declared, Expression, Fragment, GlobalId, NonExhaustive, Parent, ScopeId, SiteId,
    TemplateParameter, TypeId,
};

/// A parameter or a local variable. Within a scope, variables are listed in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Empty for an unnamed parameter.
    pub name: String,
    /// Its function or block. With none, it belongs to whichever function gives it a value.
    pub scope: Option<ScopeId>,
    /// Its type.
    pub ty: Option<TypeId>,
    /// Where it is declared.
    pub declared: Declared,
    /// A parameter's place in its function's list, from 1.
    pub argument: Option<u32>,
    /// Its alignment in bytes, where the source asks for one.
    pub alignment: Option<u32>,
    /// Whether the compiler added it.
    pub is_artificial: bool,
    /// Whether it is a method's `this`.
    pub is_object_pointer: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// A named statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// Its name.
    pub name: String,
    /// Its function or block.
    pub scope: Option<ScopeId>,
    /// Where it is written.
    pub declared: Declared,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// A variable or a label in one copy of its function: each inlined call has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance<Id> {
    /// The variable or label.
    pub id: Id,
    /// The inlined call, or none in the function's own body.
    pub inlined_at: Option<SiteId>,
}

impl<Id> From<Id> for Instance<Id> {
    fn from(id: Id) -> Self {
        Instance { id, inlined_at: None }
    }
}

/// A variable with static storage.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Global {
    /// Empty for a string literal.
    pub name: String,
    /// The mangled name, or empty.
    pub linkage_name: String,
    /// The scope that it is declared in or, for a static member, its class.
    pub parent: Option<Parent>,
    /// The unit that describes it.
    pub unit: Option<ScopeId>,
    /// Its type.
    pub ty: Option<TypeId>,
    /// The arguments of a variable template.
    pub template_parameters: Vec<TemplateParameter>,
    /// Where it is declared.
    pub declared: Declared,
    /// Its alignment in bytes, where the source asks for one.
    pub alignment: Option<u32>,
    /// Its value's bits, if the optimiser left a constant and no storage.
    pub constant: Option<u64>,
    /// Whether other units cannot name it.
    pub is_local: bool,
    /// Whether it is declared here and defined elsewhere.
    pub is_declaration: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a data object holds of a [`Global`]. An optimiser may split, merge or shrink globals.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GlobalPart {
    /// The variable.
    pub global: GlobalId,
    /// The part of it that the object holds; none for the whole.
    pub fragment: Option<Fragment>,
    /// How to get that part from the object's address, which is operand 0.
    pub expression: Expression,
}

impl GlobalPart {
    /// A part that `expression` finds. [`Expression::ADDRESS`] is for one at the object's start.
    pub fn new(global: GlobalId, fragment: Option<Fragment>, expression: Expression) -> Self {
        GlobalPart { global, fragment, expression }
    }
}
