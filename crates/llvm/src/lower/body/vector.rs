//! The instructions that take vectors and aggregates apart and put them together. With constant
//! indices they only pick from lists of scalars, and make no code.

use std::ops::Range;

use varloc_mir::generic::{Builder, Comparison};
use varloc_mir::ir::{Value, low_bits};

use super::{Lowering, Typed};
use crate::error::{Fault, Result};
use crate::lower::fold::{Folded, leaves};
use crate::model::{self, Operand, Ty};

impl Lowering<'_, '_> {
    /// Which of the scalars of a `ty` belong to the part that `indices` lead to.
    fn path(&self, mut ty: Ty, indices: &[Operand]) -> Range<usize> {
        let mut first = 0;
        for index in indices {
            let model::Value::Index(index) = index.value else {
                unreachable!("the model has checked the path")
            };
            let part = self.types.part(ty, index.into()).expect("the model has checked the path");
            (ty, first) = (part.ty, first + part.first_scalar as usize);
        }
        first..first + self.types.scalar_count(ty)
    }

    pub(super) fn extract_value(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let whole = self.operand(&operands[0])?;
        Ok(Typed { ty, scalars: whole.scalars[self.path(whole.ty, &operands[1..])].into() })
    }

    pub(super) fn insert_value(&mut self, operands: &[Operand]) -> Result<Typed> {
        let (mut whole, part) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
        whole.scalars[self.path(whole.ty, &operands[2..])].copy_from_slice(&part.scalars);
        Ok(whole)
    }

    pub(super) fn extract_element(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let (vector, index) = (self.operand(&operands[0])?, self.scalar(&operands[1])?);
        let mut chosen = vector.scalars[0];
        for (number, &value) in (0..).zip(&vector.scalars).skip(1) {
            chosen = choose(&mut self.b, index, number, value, chosen);
        }
        Ok(Typed::scalar(ty, chosen))
    }

    pub(super) fn insert_element(&mut self, operands: &[Operand]) -> Result<Typed> {
        let mut vector = self.operand(&operands[0])?;
        let (new, index) = (self.scalar(&operands[1])?, self.scalar(&operands[2])?);
        for (number, value) in (0..).zip(&mut vector.scalars) {
            *value = choose(&mut self.b, index, number, new, *value);
        }
        Ok(vector)
    }

    pub(super) fn shuffle(&mut self, ty: Ty, operands: &[Operand]) -> Result<Typed> {
        let mut sources = self.operand(&operands[0])?.scalars;
        sources.extend(self.operand(&operands[1])?.scalars);
        let (mask, lane) = (&operands[2], self.b.ty(sources[0]));
        let indices = leaves(&self.constant(mask)?, mask.ty, &self.types);
        let pick = |index: &Folded| match index {
            Folded::Undefined => Some(self.b.function.values.undefined(lane)),
            _ => sources.get(index.as_bits()? as usize).copied(),
        };
        let fault = || Fault::malformed(mask.pos, "this mask names a lane that is not there");
        Ok(Typed {
            ty,
            scalars: indices.iter().map(pick).collect::<Option<_>>().ok_or_else(fault)?,
        })
    }
}

/// `if_equal` where `index` is `number`, and otherwise `other`.
fn choose(b: &mut Builder, index: Value, number: u64, if_equal: Value, other: Value) -> Value {
    match b.as_constant(index) {
        Some(index) if index == number => if_equal,
        None if low_bits(number, b.ty(index).bits()) == number => {
            let is_equal = b.compare_with(Comparison::Eq, index, number);
            b.select(is_equal, if_equal, other)
        }
        _ => other,
    }
}
