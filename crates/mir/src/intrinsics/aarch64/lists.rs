//! The intrinsics whose instructions name a list of two to four consecutive registers.

use super::types::{
    BYTES, F16X4, F16X8, F32X2, F32X4, F64X1, F64X2, I8X8, I8X16, I16X4, I16X8, I32X2, I32X4,
    I64X1, I64X2,
};
use crate::intrinsics::row::Effect::{Reads, Writes};
use crate::intrinsics::row::Kind::{Address, Is, Own};
use crate::intrinsics::row::Placement::{Float, General, Listed, Tied};
use crate::intrinsics::row::{Form, Kind, Placement, Row};
use crate::ir::Type;

const ALL: &[Type] = &[
    I8X8, I8X16, I16X4, I16X8, I32X2, I32X4, I64X2, F16X4, F16X8, F32X2, F32X4, F64X2, I64X1, F64X1,
];
const SEVERAL_LANES: &[Type] = ALL.split_at(ALL.len() - 2).0;
const ONE_LANE: &[Type] = ALL.split_at(ALL.len() - 2).1;

const LANE_NUMBER: Kind = Kind::Constant(Type::I64, |ty| 0..ty.lanes() as u64);
const LANE_BITS: Placement = Placement::Constant(lane);
const BASE: Placement = General(5);

/// The forms that have a list of one length.
struct Forms {
    load: Form,
    store: Form,
    load_lane: Form,
    store_lane: Form,
    look_up: Form,
    look_up_or_keep: Form,
}

/// It is given the index of each register in the list.
macro_rules! forms {
    ($($index:literal)*) => {{
        const VECTORS: [Kind; 4] = [Own; 4];
        const TABLE: [Kind; 4] = [Is(I8X16); 4];
        Forms {
            load: Form::new(Reads, &[$(VECTORS[$index]),*], &[Address])
                .placed(&[$(Listed(0, $index),)* BASE])
                .sized(arrangement),
            store: Form::new(Writes, &[], &[$(VECTORS[$index],)* Address])
                .placed(&[$(Listed(0, $index),)* BASE])
                .sized(arrangement),
            load_lane: Form::new(Reads, &[$(VECTORS[$index]),*], &[$(VECTORS[$index],)* LANE_NUMBER, Address])
                .placed(&[$(Listed(0, $index),)* $(Listed(0, $index),)* LANE_BITS, BASE]),
            store_lane: Form::new(Writes, &[], &[$(VECTORS[$index],)* LANE_NUMBER, Address])
                .placed(&[$(Listed(0, $index),)* LANE_BITS, BASE]),
            look_up: Form::pure(&[Own], &[$(TABLE[$index],)* Own])
                .placed(&[Float(0), $(Listed(5, $index),)* Float(16)])
                .sized(width),
            look_up_or_keep: Form::pure(&[Own], &[Own, $(TABLE[$index],)* Own])
                .placed(&[Float(0), Tied, $(Listed(5, $index),)* Float(16)])
                .sized(width),
        }
    }};
}

const TWO: Forms = forms!(0 1);
const THREE: Forms = forms!(0 1 2);
const FOUR: Forms = forms!(0 1 2 3);

/// The field `Q`.
fn width(ty: Type) -> u32 {
    (ty.bits() / 128) << 30
}

fn arrangement(ty: Type) -> u32 {
    width(ty) | ty.lane().bytes().ilog2() << 10
}

/// `Q`, `S` and `size` hold the lane's offset in bytes. Its width is partly in `opcode`.
fn lane(ty: Type, number: u32) -> u32 {
    let bytes = ty.lane().bytes();
    let offset = number * bytes + u32::from(bytes == 8);
    (offset / 8) << 30 | bytes.ilog2().min(2) << 14 | (offset % 8) << 10
}

pub const ROWS: &[Row] = &[
    // One register after another.
    Row::new("aarch64.neon.ld1x2", &TWO.load, 0x0c40_a000).over(ALL),
    Row::new("aarch64.neon.ld1x3", &THREE.load, 0x0c40_6000).over(ALL),
    Row::new("aarch64.neon.ld1x4", &FOUR.load, 0x0c40_2000).over(ALL),
    Row::new("aarch64.neon.st1x2", &TWO.store, 0x0c00_a000).over(ALL),
    Row::new("aarch64.neon.st1x3", &THREE.store, 0x0c00_6000).over(ALL),
    Row::new("aarch64.neon.st1x4", &FOUR.store, 0x0c00_2000).over(ALL),
    // Interleaved. With one lane each, that is the same as above.
    Row::new("aarch64.neon.ld2", &TWO.load, 0x0c40_8000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.ld2", &TWO.load, 0x0c40_a000).over(ONE_LANE),
    Row::new("aarch64.neon.ld3", &THREE.load, 0x0c40_4000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.ld3", &THREE.load, 0x0c40_6000).over(ONE_LANE),
    Row::new("aarch64.neon.ld4", &FOUR.load, 0x0c40_0000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.ld4", &FOUR.load, 0x0c40_2000).over(ONE_LANE),
    Row::new("aarch64.neon.st2", &TWO.store, 0x0c00_8000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.st2", &TWO.store, 0x0c00_a000).over(ONE_LANE),
    Row::new("aarch64.neon.st3", &THREE.store, 0x0c00_4000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.st3", &THREE.store, 0x0c00_6000).over(ONE_LANE),
    Row::new("aarch64.neon.st4", &FOUR.store, 0x0c00_0000).over(SEVERAL_LANES),
    Row::new("aarch64.neon.st4", &FOUR.store, 0x0c00_2000).over(ONE_LANE),
    // One element for each register: in all its lanes, or in one.
    Row::new("aarch64.neon.ld2r", &TWO.load, 0x0d60_c000).over(ALL),
    Row::new("aarch64.neon.ld3r", &THREE.load, 0x0d40_e000).over(ALL),
    Row::new("aarch64.neon.ld4r", &FOUR.load, 0x0d60_e000).over(ALL),
    Row::new("aarch64.neon.ld2lane", &TWO.load_lane, 0x0d60_0000).over(ALL),
    Row::new("aarch64.neon.ld3lane", &THREE.load_lane, 0x0d40_2000).over(ALL),
    Row::new("aarch64.neon.ld4lane", &FOUR.load_lane, 0x0d60_2000).over(ALL),
    Row::new("aarch64.neon.st2lane", &TWO.store_lane, 0x0d20_0000).over(ALL),
    Row::new("aarch64.neon.st3lane", &THREE.store_lane, 0x0d00_2000).over(ALL),
    Row::new("aarch64.neon.st4lane", &FOUR.store_lane, 0x0d20_2000).over(ALL),
    // Tables.
    Row::new("aarch64.neon.tbl2", &TWO.look_up, 0x0e00_2000).over(BYTES),
    Row::new("aarch64.neon.tbl3", &THREE.look_up, 0x0e00_4000).over(BYTES),
    Row::new("aarch64.neon.tbl4", &FOUR.look_up, 0x0e00_6000).over(BYTES),
    Row::new("aarch64.neon.tbx2", &TWO.look_up_or_keep, 0x0e00_3000).over(BYTES),
    Row::new("aarch64.neon.tbx3", &THREE.look_up_or_keep, 0x0e00_5000).over(BYTES),
    Row::new("aarch64.neon.tbx4", &FOUR.look_up_or_keep, 0x0e00_7000).over(BYTES),
];
