//! The numbers that nodes hold as constants, such as the `i64 4` of a subrange.

use super::Nodes;
use super::group::Content;
use crate::bitcode::constants::Slot;
use crate::model::metadata::Field;
use crate::model::{Constant, ConstantId, Constants, Scalar, Ty};

impl Nodes<'_> {
    /// Copies those numbers, since nodes are decoded without the module. `values` are the module's.
    pub fn add_integers(&mut self, values: &[Slot], constants: &Constants) {
        for entry in self.groups.iter().flat_map(|group| &group.entries) {
            if let Content::Value { value, .. } = entry.content
                && let Some(&Ok(constant)) = values.get(value as usize)
            {
                self.integers.extend(integer(constant, constants).map(|field| (value, field)));
            }
        }
    }
}

fn integer(constant: ConstantId, constants: &Constants) -> Option<Field<'static>> {
    let unsigned = match constants.get(constant) {
        Constant::Zero => 0,
        Constant::Bits(limbs) => limbs.iter().rfold(0, |high, &low| high << 64 | i128::from(low)),
        _ => return None,
    };
    let (bits, spare) = match constants.ty(constant) {
        Ty::Scalar(Scalar::Int(bits @ 2..=128)) => (bits.into(), 128 - bits),
        Ty::Scalar(scalar @ (Scalar::I1 | Scalar::Float | Scalar::Double)) => (scalar.bits()?, 0),
        _ => return None,
    };
    Some(Field::Integer { value: unsigned << spare >> spare, bits })
}
