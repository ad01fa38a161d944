//! The types and forms that the tables of Advanced SIMD share.
//!
//! Where an instruction has lanes of two widths, its overload is the narrower side.

use crate::intrinsics::row::Kind::{Of, Own};
use crate::intrinsics::row::{Form, Kind};
use crate::ir::Type;

pub const I8X8: Type = Type::I8.times(8);
pub const I8X16: Type = Type::I8.times(16);
pub const I16X4: Type = Type::I16.times(4);
pub const I16X8: Type = Type::I16.times(8);
pub const I32X2: Type = Type::I32.times(2);
pub const I32X4: Type = Type::I32.times(4);
pub const I64X1: Type = Type::I64.times(1);
pub const I64X2: Type = Type::I64.times(2);
pub const F16X4: Type = Type::F16.times(4);
pub const F16X8: Type = Type::F16.times(8);
pub const F32X2: Type = Type::F32.times(2);
pub const F32X4: Type = Type::F32.times(4);
pub const F64X1: Type = Type::F64.times(1);
pub const F64X2: Type = Type::F64.times(2);

pub const BYTES: &[Type] = &[I8X8, I8X16];

/// As many lanes, each twice as wide.
pub const WIDE: Kind = Of(|ty| ty.with_lane(doubled(ty.lane())));
pub const LANE: Kind = Of(Type::lane);

pub const LEFT_SHIFT: Kind = Kind::Constant(Type::I32, |ty| 0..ty.lane_bits().into());
/// The bits of a fixed-point number's fraction have the same range.
pub const RIGHT_SHIFT: Kind = Kind::Constant(Type::I32, |ty| 1..u64::from(ty.lane_bits()) + 1);

pub const UNARY: Form = Form::pure(&[Own], &[Own]);
pub const BINARY: Form = Form::pure(&[Own], &[Own, Own]);
pub const TERNARY: Form = Form::pure(&[Own], &[Own, Own, Own]);
pub const NARROW: Form = Form::pure(&[Own], &[WIDE]);

pub fn doubled(lane: Type) -> Type {
    if lane == Type::F32 { Type::F64 } else { Type::int(2 * lane.bits()) }
}
