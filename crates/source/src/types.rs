//! The types of the source language.

use crate::{Declared, NonExhaustive, Parent, ScopeId, TypeId, VariableId};

/// A type.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Type {
    /// How the type is made.
    pub kind: TypeKind,
    /// Empty for an anonymous type.
    pub name: String,
    /// The scope or type that it is declared in.
    pub parent: Option<Parent>,
    /// Where it is declared.
    pub declared: Declared,
    /// Its size, unless it is incomplete or takes the size of its base.
    pub size_in_bits: Option<u64>,
    /// How many of an integer's low bits hold its value, if the others are padding.
    pub value_bits: Option<u32>,
    /// Its alignment in bytes, where the source asks for one.
    pub alignment: Option<u32>,
    /// Its visibility in the class that declares it, where the source gives one.
    pub access: Option<Access>,
    /// Whether it is declared here and defined elsewhere.
    pub is_declaration: bool,
    /// Whether this is the type of a parameter that the compiler added, such as `this`.
    pub is_artificial: bool,
    /// Whether a function of this type departs from the target's calling convention, as when an
    /// optimiser has removed its result. Debuggers then don't show what it returns.
    pub is_nocall: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// The ways to make a [`Type`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum TypeKind {
    /// A type with a name and nothing else, such as that of `nullptr`.
    #[default]
    Unspecified,
    /// A number, character or truth value.
    Base {
        /// A `DW_ATE_*` code.
        encoding: u8,
    },
    /// A pointer to, qualification of, or new name for another type.
    Derived {
        /// How it derives from `base`.
        modifier: Modifier,
        /// The other type.
        base: Option<TypeId>,
    },
    /// A pointer to a member of a class.
    MemberPointer {
        /// The class.
        class: TypeId,
        /// The member's type.
        base: Option<TypeId>,
    },
    /// A structure, class or union.
    Record(Box<Record>),
    /// A set of named integers.
    Enumeration {
        /// The integer type that holds them.
        base: Option<TypeId>,
        /// The names and values.
        enumerators: Vec<Enumerator>,
        /// Whether the names are reached only through the type's.
        is_scoped: bool,
    },
    /// An array or a SIMD vector.
    Array {
        /// The type of each element.
        element: Option<TypeId>,
        /// The dimensions, outermost first.
        dimensions: Vec<Dimension>,
        /// Whether it is a SIMD vector.
        is_vector: bool,
    },
    /// The type of a function.
    Function {
        /// What it returns.
        result: Option<TypeId>,
        /// What it takes.
        parameters: Vec<TypeId>,
        /// Whether more arguments may follow.
        is_variadic: bool,
        /// The objects that a method of this type is for, if not all.
        ref_qualifier: Option<RefQualifier>,
    },
}

/// The `&` or `&&` after a method's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefQualifier {
    /// `&`
    Lvalue,
    /// `&&`
    Rvalue,
}

/// How a [derived type](TypeKind::Derived) relates to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Modifier {
    /// `T *`
    Pointer,
    /// `T &`
    Reference,
    /// `T &&`
    RvalueReference,
    /// `const T`
    Const,
    /// `volatile T`
    Volatile,
    /// `T restrict`
    Restrict,
    /// `_Atomic T`
    Atomic,
    /// `typedef T name`
    Typedef,
}

/// The contents of a structure, class or union.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The keyword that declares it.
    pub keyword: Keyword,
    /// Its base classes and data members.
    pub members: Vec<Member>,
    /// The declarations of its methods.
    pub methods: Vec<ScopeId>,
    /// The arguments of a template or generic type.
    pub template_parameters: Vec<TemplateParameter>,
    /// The alternatives of a tagged union.
    pub variant_part: Option<VariantPart>,
    /// The class that holds its table of virtual methods.
    pub vtable_holder: Option<TypeId>,
    /// Whether calls pass it by reference, where the language says.
    pub passed_by_reference: Option<bool>,
    /// Whether its members are named as those of the record that it is in.
    pub is_anonymous_member: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// The keyword that declares a [`Record`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keyword {
    /// `struct`
    #[default]
    Struct,
    /// `class`
    Class,
    /// `union`
    Union,
}

/// Who may name a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Anyone.
    Public,
    /// The class and those derived from it.
    Protected,
    /// The class alone.
    Private,
}

/// A part of a [`Record`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    /// Which sort of part this is.
    pub kind: MemberKind,
    /// Empty for a base class or an anonymous member.
    pub name: String,
    /// Its type.
    pub ty: Option<TypeId>,
    /// Where it is declared.
    pub declared: Declared,
    /// Its distance from the start of the record.
    pub offset_in_bits: u64,
    /// Its alignment in bytes, where the source asks for one.
    pub alignment: Option<u32>,
    /// Its visibility, where the source gives one.
    pub access: Option<Access>,
    /// Whether the compiler added it.
    pub is_artificial: bool,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// The sorts of [`Member`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemberKind {
    /// An ordinary data member.
    #[default]
    Field,
    /// A bit-field.
    BitField {
        /// Its width.
        bits: u32,
    },
    /// A static member, which takes no room in the object.
    Static {
        /// Its value's bits, if it is a constant.
        value: Option<i128>,
    },
    /// A base class.
    Base,
    /// A virtual base class.
    VirtualBase {
        /// How many bytes before the virtual table's address point its offset is kept.
        vtable_offset: u64,
    },
}

/// The alternatives of a tagged union, such as a Rust `enum`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VariantPart {
    /// The member that says which alternative is present.
    pub discriminant: Option<Member>,
    /// The alternatives.
    pub variants: Vec<Variant>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// One alternative of a [`VariantPart`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variant {
    /// The discriminant that selects it; none for the alternative that takes all other values.
    pub discriminant: Option<u128>,
    /// Its data.
    pub member: Member,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// One name of an [enumeration](TypeKind::Enumeration).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Enumerator {
    /// The name.
    pub name: String,
    /// Its value.
    pub value: i128,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// One dimension of an [array](TypeKind::Array).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dimension {
    /// The first index, where it is not the language's default.
    pub lower_bound: Option<i64>,
    /// The number of elements, if known.
    pub count: Option<Bound>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// The number of elements in a [`Dimension`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// Fixed by the type.
    Constant(u64),
    /// Held in a variable, for a variable-length array.
    Variable(VariableId),
}

/// A parameter of a template, with the argument that this instance gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TemplateParameter {
    /// The parameter's name.
    pub name: String,
    /// Its argument.
    pub argument: TemplateArgument,
    /// Whether that is the parameter's default.
    pub is_default: bool,
}

impl TemplateParameter {
    /// A parameter whose argument is not its default.
    pub fn new(name: impl Into<String>, argument: TemplateArgument) -> Self {
        TemplateParameter { name: name.into(), argument, is_default: false }
    }
}

/// The argument of a [`TemplateParameter`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TemplateArgument {
    /// A type.
    Type(Option<TypeId>),
    /// A value.
    Value {
        /// The value's type.
        ty: Option<TypeId>,
        /// The value, if it is an integer.
        value: Option<i128>,
    },
    /// A template, by name.
    Template(String),
    /// Any number of arguments.
    Pack(Vec<TemplateParameter>),
}
