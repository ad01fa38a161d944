//! The instruction set that input is read into, which belongs to no target.

mod builder;
mod fields;
mod op;
mod reciprocal;
mod rewrite;
mod routines;
mod unlikely;
mod vectors;

pub use builder::Builder;
pub use fields::{
    AtomicOp, AtomicOrdering, BinaryOp, BitsOp, Boundary, CallKind, Comparison, FloatBinaryOp,
    FloatComparison, FloatUnaryOp, Half, LanesOp, Ordering, Reduction, TableAccess,
};
pub use op::Op;
pub use reciprocal::reciprocal;
pub use rewrite::rewrite;
pub use routines::{CXX_TAG, LONGJMP_TAG, declare_routines, is_routine, needs_expanding};
pub use unlikely::{is_never_reached, unlikely_blocks};
pub use vectors::Lanes;

pub type Function = crate::ir::Function<Op>;
pub type Inst = crate::ir::Inst<Op>;
