//! The bits of loads and stores.

use super::fields::Fields;
use crate::aarch64::isa::{Access, Extend, Indexing, Op, OrderedOp, UpdateOp, immediate};
use crate::generic::AtomicOrdering;

const SCALED: u32 = 1 << 24;

pub fn encode(op: Op, fields: Fields<'_>) -> Option<u32> {
    // The new base of an indexed access is a result, and so comes before what a store stores.
    let new_base = usize::from(op.writes_back());
    let base =
        |result, arg| (new_base == 0 || fields.are_tied(result, arg)).then(|| fields.base(arg))?;
    let data = |access: Access, index| fields.either(index, access.is_float());
    Some(match op {
        Op::Load { access, offset, indexing, .. } => {
            let registers = base(1, 1 + new_base)? << 5 | data(access, 0)?;
            single(access, true)? | displacement(access, offset, indexing)? | registers
        }
        Op::Store { access, offset, indexing, .. } => {
            let registers = base(0, 1 + new_base)? << 5 | data(access, new_base)?;
            single(access, false)? | displacement(access, offset, indexing)? | registers
        }
        Op::LoadPair { access, offset, indexing } => {
            let registers = data(access, 1)? << 10 | base(2, 2 + new_base)? << 5 | data(access, 0)?;
            pair(access, offset, indexing)? | 1 << 22 | registers
        }
        Op::StorePair { access, offset, indexing } if access != Access::SignedWToX => {
            let stored = data(access, new_base + 1)? << 10 | data(access, new_base)?;
            pair(access, offset, indexing)? | base(0, 2 + new_base)? << 5 | stored
        }
        Op::LoadIndexed { access, extend, scaled, .. }
        | Op::StoreIndexed { access, extend, scaled } => {
            let extend =
                matches!(extend, Extend::Uxtw | Extend::Uxtx | Extend::Sxtw).then_some(extend)?;
            let index = fields.general(2)? << 16 | (extend as u32) << 13 | u32::from(scaled) << 12;
            let class = single(access, matches!(op, Op::LoadIndexed { .. }))? | 0x0020_0800;
            class | index | fields.base(1)? << 5 | data(access, 0)?
        }
        Op::LoadLow { access, .. } | Op::StoreLow { access, .. } => {
            let class = single(access, matches!(op, Op::LoadLow { .. }))? | SCALED;
            class | fields.base(1)? << 5 | data(access, 0)?
        }
        Op::Ordered {
            op,
            access: access @ (Access::Byte | Access::Half | Access::W | Access::X),
        } => {
            let (class, first) = match op {
                OrderedOp::LoadAcquire => (0x08df_fc00, 0),
                OrderedOp::StoreRelease => (0x089f_fc00, 0),
                OrderedOp::LoadExclusive => (0x085f_fc00, 0),
                OrderedOp::StoreExclusive => (0x0800_fc00 | fields.general(0)? << 16, 1),
            };
            class
                | access.log2_bytes() << 30
                | fields.base(first + 1)? << 5
                | fields.general(first)?
        }
        Op::Update { op, access, ordering } => {
            let opcode = if op == UpdateOp::Swap { 8 } else { op as u32 };
            let registers = fields.general(1)? << 16 | fields.base(2)? << 5 | fields.general(0)?;
            0x3820_0000 | atomic(access, ordering, [23, 22])? | opcode << 12 | registers
        }
        Op::CompareAndSwap { access, ordering } if fields.are_tied(0, 1) => {
            let registers = fields.general(0)? << 16 | fields.base(3)? << 5 | fields.general(2)?;
            0x08a0_7c00 | atomic(access, ordering, [22, 15])? | registers
        }
        _ => return None,
    })
}

/// The size and the ordering of one of Armv8.1's atomics, which has those two bits for the latter.
fn atomic(access: Access, ordering: AtomicOrdering, [acquire, release]: [u32; 2]) -> Option<u32> {
    let ordering =
        u32::from(ordering.acquires()) << acquire | u32::from(ordering.releases()) << release;
    matches!(access, Access::Byte | Access::Half | Access::W | Access::X)
        .then(|| access.log2_bytes() << 30 | ordering)
}

/// What all the addressing modes of one load or store have in common.
fn single(access: Access, is_load: bool) -> Option<u32> {
    let opcode = match access {
        Access::SignedByteToW | Access::SignedHalfToW => is_load.then_some(3)?,
        Access::SignedByteToX | Access::SignedHalfToX | Access::SignedWToX => {
            is_load.then_some(2)?
        }
        Access::Q => 2 + u32::from(is_load),
        _ => is_load.into(),
    };
    Some(
        0x3800_0000
            | (access.log2_bytes() % 4) << 30
            | u32::from(access.is_float()) << 26
            | opcode << 22,
    )
}

fn displacement(access: Access, offset: i32, indexing: Indexing) -> Option<u32> {
    let mode = match (indexing, immediate::scaled_offset(access, offset.into())) {
        (Indexing::Offset, Some(units)) => return Some(SCALED | units << 10),
        (Indexing::Offset, None) => 0,
        (Indexing::Post, _) => 1,
        (Indexing::Pre, _) => 3,
    };
    Some(immediate::unscaled_offset(offset.into())? << 12 | mode << 10)
}

fn pair(access: Access, offset: i32, indexing: Indexing) -> Option<u32> {
    let opcode = match access {
        Access::W | Access::S => 0,
        Access::SignedWToX | Access::D => 1,
        Access::X | Access::Q => 2,
        _ => return None,
    };
    let mode = match indexing {
        Indexing::Post => 1,
        Indexing::Offset => 2,
        Indexing::Pre => 3,
    };
    let offset = immediate::pair_offset(access, offset.into())?;
    Some(
        0x2800_0000 | opcode << 30 | u32::from(access.is_float()) << 26 | mode << 23 | offset << 15,
    )
}
