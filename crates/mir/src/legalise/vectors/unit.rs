//! How a target says which vectors and operations it has.

use crate::generic::{BinaryOp, Op};
use crate::ir::Type;

/// A target's vector registers and instructions. The *legal* types fill a register with lanes of 8,
/// 16, 32 or 64 bits. At each of them a target must select these without being asked:
///
/// - constants, `load`, `store`, `splat`, and `extract` and `insert` at a constant index;
/// - `shuffle` with any mask, and between 64 and 128 bits a half or a concatenation;
/// - `bitcast` to another vector, `and`, `or`, `xor`, `add`, `sub`, and `select` by a mask;
/// - `widen` of integers.
pub trait VectorUnit {
    /// The width of the narrowest vector that a register holds: 64 or 128.
    fn narrowest(&self) -> u32;

    /// Whether `op` can be selected, from a first argument of type `from` to a result of type `to`.
    fn has(&self, op: Op, from: Type, to: Type) -> bool;
}

/// What follows from a target's [`VectorUnit`], or from its having none.
#[derive(Clone, Copy)]
pub struct Unit<'a>(pub Option<&'a dyn VectorUnit>);

impl Unit<'_> {
    /// The legal type of the parts that a `ty` is cut into or padded to. None if it becomes scalars.
    ///
    /// Truth values become masks. This gives them the width that fills a register best, but a mask
    /// that a comparison makes keeps the width of what was compared.
    pub fn part(self, ty: Type) -> Option<Type> {
        let (narrowest, lanes) = (self.0?.narrowest(), ty.lanes() as u32);
        let lane = match ty.lane() {
            Type::I1 => Type::int((128 / lanes.next_power_of_two()).clamp(8, 64)),
            lane => lane,
        };
        let is_packed = ty.is_vector() && (lanes > 1 || ty.bits() == narrowest);
        let bits = if lanes * lane.bits() <= narrowest { narrowest } else { 128 };
        (is_packed && lane.is_legal_lane()).then(|| lane.filling(bits))
    }

    pub fn has(self, op: Op, from: Type, to: Type) -> bool {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        let is_basic = matches!(op, Op::Binary { op: Add | Sub | And | Or | Xor });
        self.0.is_some_and(|unit| is_basic || unit.has(op, from, to))
    }

    /// Whether the parts of a `ty` have `op`, which keeps the width of their lanes.
    pub fn has_lanewise(self, op: Op, ty: Type) -> bool {
        let Some(part) = self.part(ty).filter(|_| ty.lane() != Type::I1) else { return false };
        let result = match op {
            Op::FloatCompare { .. } | Op::FloatToInt { .. } | Op::SaturateToInt { .. } => {
                part.as_integers()
            }
            _ => part,
        };
        self.has(op, part, result)
    }

    /// Whether `op` converts between whole registers of these lanes.
    pub fn converts(self, op: Op, from: Type, to: Type) -> bool {
        let are_legal = from.is_legal_lane() && to.is_legal_lane();
        are_legal && self.has(op, from.filling(128), to.filling(128))
    }
}
