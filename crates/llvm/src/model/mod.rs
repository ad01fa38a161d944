//! An LLVM module, apart from how it is encoded and from what it means on a target.
//!
//! A [`Decoder`] makes a [`Module`] of all but the bodies of functions, and decodes a [`Body`] when
//! it is asked for one, on any thread. Types, constants and attributes are ids into tables. A body
//! has tables of its own that extend its module's, so decoding it changes nothing that is shared.
//!
//! What is built through [`Types`], [`Constants`] and [`BodyBuilder`] is valid: each id is in its
//! table, operands have the types that their instructions need, phis match their predecessors, and
//! definitions dominate their uses. So a decoder checks only its encoding.
//!
//! The model has no place for what no target could compile, such as `x86_fp80` or other
//! address spaces. A decoder reports those as unsupported where they are used.

mod attribute;
mod body;
mod builder;
mod check;
mod constant;
mod global;
mod instruction;
pub mod metadata;
mod table;
mod types;

use cranelift_entity::PrimaryMap;

use crate::error::{Error, Fault, Pos, Result};
pub use attribute::{
    Argument, Attribute, AttributeSet, Attributes, Captures, MemoryEffects, ModRef,
};
pub use body::{
    Attachment, BlockId, Body, InstructionId, LinkedStore, LocalId, Operand, Record, RecordKind,
    Value,
};
pub use builder::BodyBuilder;
pub use check::expect_class;
pub use constant::{Constant, ConstantId, Constants, Expression, InlineAssembly, Limbs};
pub use global::{
    Comdat, Definition, Function, Global, GlobalId, GlobalKind, Linkage, Name, Parameter,
    Properties, ThreadLocal, UnnamedAddress, Variable, Visibility,
};
pub use instruction::{
    Alignment, Atomicity, BinaryOp, Bundle, Call, CallKind, CastOp, Convention, Flags, FloatOp,
    FloatPredicate, Instruction, IntPredicate, Op, Ordering, SyncScope, UpdateOp,
};
use metadata::Metadata;
pub use table::Span;
pub use types::{Class, Scalar, Shape, Ty, Types, WASM_VARIABLES};

/// All of a module but the bodies of its functions, and its metadata, which its decoder has.
#[derive(Default)]
pub struct Module<'a> {
    pub source_name: String,
    /// The assembly at its top level. Each line ends with a line feed.
    pub assembly: Vec<u8>,
    pub triple: Option<Setting>,
    pub data_layout: Option<Setting>,
    pub tables: Tables<'a>,
    /// The order is that of the symbols in the output. LLVM prints variables, aliases, then functions.
    pub globals: PrimaryMap<GlobalId, Global<'a>>,
}

/// A triple or a data layout.
pub struct Setting {
    pub text: String,
    pub pos: Pos,
}

/// The tables of a module, or those that one function adds to its module's.
#[derive(Default)]
pub struct Tables<'a> {
    pub types: Types<'a>,
    pub constants: Constants<'a>,
    pub attributes: Attributes<'a>,
}

impl<'a> Tables<'a> {
    pub fn extending(module: &'a Tables<'a>) -> Self {
        Tables {
            types: Types::extending(&module.types),
            constants: Constants::extending(&module.constants),
            attributes: Attributes::extending(&module.attributes),
        }
    }
}

/// What remains of an input once its [`Module`] has been decoded.
pub trait Decoder: Send + Sync {
    fn metadata(&self) -> &dyn Metadata;

    /// Lets the decoder free what only lowering to the source program needs. After this, only the
    /// tuples and expressions of its metadata may be decoded.
    fn release_debug_nodes(&mut self) {}

    /// Decodes the body of a function of `module` that has a [`Definition`].
    fn body<'m>(&'m self, module: &'m Module<'m>, function: GlobalId) -> Result<Body<'m>>;

    /// Interprets the [`Pos`] of a fault, which is in `function` if that is given.
    fn locate(&self, fault: Fault, function: Option<&str>) -> Error;
}
