//! The instructions that take vectors and aggregates apart and put them together. With constant
//! indices they only pick from lists of scalars, and make no code.

use std::ops::Range;

use varloc_mir::generic::{Builder, Comparison};
use varloc_mir::ir::{Type, Value, low_bits};

use super::{Lowering, Typed};
use crate::error::Result;
use crate::syntax::constant::Constant;
use crate::syntax::lanes::leaves;
use crate::syntax::types::{Scalar, Ty};

impl Lowering<'_, '_> {
    /// Reads the indices of a part of a `ty`. Gives the part's type and its scalars' places.
    fn path(&mut self, mut ty: Ty) -> Result<(Ty, Range<usize>)> {
        let mut first = 0;
        self.text.expect(b',')?;
        loop {
            let start = self.text.offset();
            let part = self.types.part(ty, self.text.number()?);
            let part = part.ok_or_else(|| self.types.lacks(ty, "such part", start))?;
            (ty, first) = (part.ty, first + part.first_scalar as usize);
            if !self.text.eat_operand_comma() {
                return Ok((ty, first..first + self.types.scalar_count(ty)));
            }
        }
    }

    pub(super) fn extract_value(&mut self) -> Result<Typed> {
        let whole = self.typed()?;
        let (ty, range) = self.path(whole.ty)?;
        Ok(Typed { ty, scalars: whole.scalars[range].into() })
    }

    pub(super) fn insert_value(&mut self) -> Result<Typed> {
        let mut whole = self.typed()?;
        self.text.expect(b',')?;
        let start = self.text.offset();
        let part = self.typed()?;
        let (ty, range) = self.path(whole.ty)?;
        self.types.check_same(part.ty, ty, start)?;
        whole.scalars[range].copy_from_slice(&part.scalars);
        Ok(whole)
    }

    /// A vector with the type of its lanes, and the comma after it.
    fn vector(&mut self) -> Result<(Typed, Scalar)> {
        let start = self.text;
        let vector = self.typed()?;
        let Ty::Vector(lane, _) = vector.ty else { return Err(start.expected("a vector")) };
        self.text.expect(b',').map(|()| (vector, lane))
    }

    pub(super) fn extract_element(&mut self) -> Result<Typed> {
        let (vector, lane) = self.vector()?;
        let index = self.integer()?;
        let mut chosen = vector.scalars[0];
        for (number, &value) in (0..).zip(&vector.scalars).skip(1) {
            chosen = choose(&mut self.b, index, number, value, chosen);
        }
        Ok(Typed::scalar(Ty::Scalar(lane), chosen))
    }

    pub(super) fn insert_element(&mut self) -> Result<Typed> {
        let (mut vector, lane) = self.vector()?;
        let new = self.typed_as(Ty::Scalar(lane))?.scalars[0];
        self.text.expect(b',')?;
        let index = self.integer()?;
        for (number, value) in (0..).zip(&mut vector.scalars) {
            *value = choose(&mut self.b, index, number, new, *value);
        }
        Ok(vector)
    }

    pub(super) fn shuffle(&mut self) -> Result<Typed> {
        let (Typed { ty, scalars: mut sources }, lane) = self.vector()?;
        sources.extend(self.typed_as(ty)?.scalars);
        self.text.expect(b',')?;
        let start = self.text;
        let mask_type = self.types.parse(&mut self.text)?;
        let Ty::Vector(Scalar { ty: Type::I32, .. }, lanes) = mask_type else {
            return Err(start.expected("a vector of `i32`"));
        };
        let mask = leaves(&self.constant(mask_type)?, mask_type, &self.types);
        let pick = |index: &Constant| match index {
            Constant::Undefined => Some(self.b.function.values.undefined(lane.ty)),
            _ => sources.get(index.as_bits()? as usize).copied(),
        };
        let scalars = mask.iter().map(pick).collect::<Option<_>>();
        let scalars =
            scalars.ok_or_else(|| start.error("this mask names a lane that is not there"))?;
        Ok(Typed { ty: Ty::Vector(lane, lanes), scalars })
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
