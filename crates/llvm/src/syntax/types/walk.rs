//! The meaning of the indices of a `getelementptr`, be it a constant or an instruction.

use super::{Shape, Ty, Types};
use crate::error::Result;

/// Follows the indices down through a type.
pub struct Walk {
    ty: Ty,
    is_first: bool,
}

/// What one index adds to an address.
pub enum Step {
    Field(u64),
    /// The index, times this size.
    Scaled(u64),
}

impl Walk {
    pub fn new(source: Ty) -> Self {
        Walk { ty: source, is_first: true }
    }

    /// Takes the next index, whose value is given if it is a constant.
    #[inline]
    pub fn step(&mut self, types: &Types, index: Option<u64>, offset: usize) -> Result<Step> {
        self.ty = match (self.ty, types.shape(self.ty)) {
            (ty, _) if std::mem::take(&mut self.is_first) => ty,
            (Ty::Vector(lane, _), _) => Ty::Scalar(lane),
            (_, Some(&Shape::Array { element, .. })) => element,
            (ty, _) => {
                let field = index.and_then(|index| types.part(ty, index));
                let field = field.ok_or_else(|| types.lacks(ty, "such field", offset))?;
                self.ty = field.ty;
                return Ok(Step::Field(field.offset));
            }
        };
        Ok(Step::Scaled(types.sized(self.ty, offset)?.size))
    }
}
