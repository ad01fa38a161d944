//! Where values live: on the operand stack if they can, and otherwise in locals.

pub mod colour;
pub mod copies;
pub mod explicit;
pub mod fresh;
pub mod stackify;
pub mod unstackify;

use super::{Inst, Op};
use crate::ir::{Immediate, Operand, Place, Provenance, Value, Values};

fn is_on_stack(operand: &Operand) -> bool {
    matches!(operand.place, Some(Place::Stack(_)))
}

#[inline]
pub fn count_on_stack(operands: &[Operand]) -> usize {
    operands.iter().filter(|operand| is_on_stack(operand)).count()
}

/// The instruction that pushes `value` to a slot, if it is an immediate. Its result has a new name.
#[inline]
fn push_immediate(values: &mut Values, value: Value, depth: u32) -> Option<Inst> {
    let op = match values.as_immediate(value)? {
        _ if values.ty(value).is_vector() => {
            Op::VectorConst { bits: values.vector_bits(value).unwrap_or(0).into() }
        }
        Immediate::Bits(bits) => Op::Const { bits },
        Immediate::Symbol { symbol, offset } => Op::Address { symbol, offset },
        // The other kinds are gone once integers are legal and the frame is laid out.
        _ => Op::Const { bits: 0 },
    };
    let result = Operand::at(values.copy(value), Place::Stack(depth));
    Some(Inst::new(op, &[result], &[] as &[Value], Provenance::default()))
}
