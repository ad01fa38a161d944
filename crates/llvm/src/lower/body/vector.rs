//! The instructions that take vectors apart and put them together.

use varloc_mir::generic::Op;
use varloc_mir::ir::{Immediate, Value};

use super::{Lowering, Typed};
use crate::error::{Fault, Result};
use crate::model::{Operand, Ty};

impl Lowering<'_, '_> {
    pub(super) fn extract_element(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let (vector, index) = (self.scalar(&operands[0])?, self.scalar(&operands[1])?);
        Ok(Typed::single(ty, self.b.extract(vector, index)))
    }

    pub(super) fn insert_element(&mut self, operands: &[Operand]) -> Result<Typed> {
        let args = self.three(operands)?;
        Ok(Typed::single(operands[0].ty, self.b.emit(Op::Insert, self.b.ty(args[0]), &args)))
    }

    pub(super) fn shuffle(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let args @ [first, _, mask] = self.three(operands)?;
        let (values, source) = (&self.b.function.values, self.b.ty(first));
        let names_lane = |&index| match values.as_immediate(index) {
            Some(Immediate::Bits(index)) => index < 2 * source.lanes() as u64,
            other => other == Some(Immediate::Undefined),
        };
        if !values.lanes(mask).unwrap_or(&[mask]).iter().all(names_lane) {
            let message = "this mask must be a constant, and name only lanes that are there";
            return Err(Fault::malformed(operands[2].pos, message));
        }
        Ok(Typed::single(ty, self.b.emit(Op::Shuffle, source.lane().times(ty.lanes()), &args)))
    }

    fn three(&mut self, operands: &[Operand]) -> Result<[Value; 3]> {
        Ok([self.scalar(&operands[0])?, self.scalar(&operands[1])?, self.scalar(&operands[2])?])
    }
}
