//! The A64 instruction set, as far as varloc uses it.

mod fields;
pub mod immediate;
mod op;
mod properties;
mod register;
mod simd;

pub use fields::{
    Access, AluOp, BinaryOp, BitfieldOp, Condition, ConvertOp, Extend, FloatBinaryOp, FloatUnaryOp,
    HintOp, Indexing, MoveOp, MultiplyOp, OrderedOp, Precision, Reach, SelectOp, Shift, Size,
    UnaryOp, UpdateOp, VectorOp,
};
pub use op::Op;
pub use register::{Register, Registers};
pub use simd::{Layout, Shape, SimdOp};

pub type Function = crate::ir::Function<Op>;
pub type Inst = crate::ir::Inst<Op>;
