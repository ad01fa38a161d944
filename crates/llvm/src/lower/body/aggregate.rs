//! The instructions that take aggregates apart and put them together. They only pick from lists of
//! values, and make no code.

use std::ops::Range;

use super::{Lowering, Typed};
use crate::error::Result;
use crate::model::{self, Operand, Ty};

impl Lowering<'_, '_> {
    /// Which of the members of a `ty` belong to the part that `indices` lead to.
    fn path(&self, mut ty: Ty, indices: &[Operand]) -> Range<usize> {
        let mut first = 0;
        for index in indices {
            let model::Value::Index(index) = index.value else {
                unreachable!("the model has checked the path")
            };
            let part = self.types.part(ty, index.into()).expect("the model has checked the path");
            (ty, first) = (part.ty, first + part.first_member as usize);
        }
        first..first + self.types.value_count(ty)
    }

    pub(super) fn extract_value(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let whole = self.operand(&operands[0])?;
        Ok(Typed { ty, members: whole.members[self.path(whole.ty, &operands[1..])].into() })
    }

    pub(super) fn insert_value(&mut self, operands: &[Operand]) -> Result<Typed> {
        let (mut whole, part) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
        whole.members[self.path(whole.ty, &operands[2..])].copy_from_slice(&part.members);
        Ok(whole)
    }
}
