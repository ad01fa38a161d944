//! Constants as lists of scalars.

use smallvec::smallvec;

use super::constant::Constant;
use super::literal::Limbs;
use super::types::{Ty, Types};

/// One constant for each scalar of a `ty`.
pub fn leaves<'a>(constant: &Constant<'a>, ty: Ty, types: &Types) -> Vec<Constant<'a>> {
    match constant {
        Constant::Bytes(bytes) => {
            bytes.iter().map(|&byte| Constant::Bits(smallvec![byte.into()])).collect()
        }
        Constant::Parts(lanes) if ty.lane().is_some() => lanes.clone(),
        Constant::Parts(parts) => {
            let typed = parts.iter().zip((0..).map_while(|index| types.part(ty, index)));
            typed.flat_map(|(constant, part)| leaves(constant, part.ty, types)).collect()
        }
        Constant::Splat(each) => vec![(**each).clone(); ty.lanes()],
        uniform => vec![uniform.clone(); types.scalar_count(ty)],
    }
}

/// The same bits as another scalar or vector of numbers. None if they are not all known.
pub fn reinterpret<'a>(
    constant: &Constant,
    from: Ty,
    to: Ty,
    types: &Types,
) -> Option<Constant<'a>> {
    let (old, new) = (from.lane()?.ty.bits() as usize, to.lane()?.ty.bits() as usize);
    // Each use of a short `splat` must not cost much more than its text.
    if old * from.lanes() != new * to.lanes() || old * from.lanes() > 4096 {
        return None;
    }
    let mut lanes: Vec<Limbs> = vec![smallvec![0; new.div_ceil(64)]; to.lanes()];
    for (index, leaf) in leaves(constant, from, types).iter().enumerate() {
        let limbs = match leaf {
            Constant::Bits(limbs) => limbs,
            Constant::Zero | Constant::Undefined => continue,
            _ => return None,
        };
        let is_set =
            |bit: &usize| limbs.get(bit / 64).is_some_and(|limb| limb >> (bit % 64) & 1 == 1);
        for bit in (0..old).filter(is_set).map(|bit| index * old + bit) {
            lanes[bit / new][bit % new / 64] |= 1 << (bit % new % 64);
        }
    }
    let mut lanes = lanes.into_iter().map(Constant::Bits);
    if let Ty::Scalar(_) = to { lanes.next() } else { Some(Constant::Parts(lanes.collect())) }
}
