//! The 32 bits of an intrinsic, from its row.

use super::fields::Fields;
use crate::intrinsics::{Intrinsic, Placement};

/// None means that the constant or a register does not fit.
pub fn encode(intrinsic: Intrinsic, constant: u16, fields: Fields<'_>) -> Option<u32> {
    let is_in_range = intrinsic.constants().all(|(_, range)| range.contains(&constant.into()));
    if !is_in_range || intrinsic.simd_word().is_some() {
        return None;
    }
    let (form, overload) = (intrinsic.form(), intrinsic.overload());
    let (mut word, mut index) = (intrinsic.opcode() | (form.size_bits)(overload), 0);
    let mut list = None;
    let (results, args) = form.placements();
    for &placement in results.iter().chain(args) {
        word |= match placement {
            Placement::General(shift) => fields.base(index).and(fields.general(index))? << shift,
            Placement::Float(shift) => fields.float(index)? << shift,
            Placement::Listed(shift, place) => {
                let first = fields.float(index)?.checked_sub(place.into())?;
                (*list.get_or_insert(first) == first).then_some(first << shift)?
            }
            Placement::Tied => fields.are_tied(0, index).then_some(0)?,
            Placement::ZeroFlag => 0,
            Placement::Constant(bits) => bits(overload, constant.into()),
        };
        index += usize::from(placement.is_register());
    }
    Some(word)
}
