//! Splits loads and stores. Memory holds a vector's lanes side by side, so lanes that are not whole
//! bytes are packed.

use super::bits::regroup;
use super::words::Words;
use crate::generic::{Builder, Inst, Lanes, Op};
use crate::ir::{Facts, Opcode, SideEffect, Type, Value};

/// Gives the lanes that the load `op` fetches as a `ty`.
pub fn load(b: &mut Builder<'_>, words: &mut Words, op: Op, ty: Type, address: Value) -> Lanes {
    let fetch = |b: &mut Builder<'_>, unit: Type, count: usize| -> Lanes {
        let one = |index| {
            let (op, address) = part(b, op, address, unit, index);
            b.emit(op, unit, &[address])
        };
        (0..count).map(one).collect()
    };
    let unit = unit(ty.lane());
    let units = fetch(b, unit, ty.bits().div_ceil(unit.bits()) as usize);
    // A volatile load must not read its bytes twice.
    if unit == ty.lane() && op.side_effect() == SideEffect::Reads {
        words.note(b, &units, fetch);
    }
    regroup(b, &units, ty.lane()).into_iter().take(ty.lanes()).collect()
}

/// Stores `lanes` in place of `inst`. Each new store is part of the same assignment of the source.
pub fn store(b: &mut Builder<'_>, words: &Words, inst: &Inst, address: Value, lanes: &[Value]) {
    let facts = Facts { assignment: b.function.facts.of(inst).assignment, ..Facts::default() };
    let unit = unit(b.ty(lanes[0]));
    let units = words.find(b, lanes).unwrap_or_else(|| regroup(b, lanes, unit));
    for (index, value) in units.into_iter().enumerate() {
        let (op, address) = part(b, inst.op, address, b.ty(value), index);
        let mut store = Inst::consuming(op, &[address, value], b.from);
        b.function.facts.state(&mut store, facts);
        b.push(store);
    }
}

/// The scalars in which memory holds such lanes.
fn unit(lane: Type) -> Type {
    if lane.bits().is_multiple_of(8) { lane } else { Type::I8 }
}

/// The operation and the address that reach one `unit` of the vector that `op` loads or stores.
fn part(b: &mut Builder<'_>, mut op: Op, address: Value, unit: Type, index: usize) -> (Op, Value) {
    let offset = index as u64 * u64::from(unit.bytes());
    if let Op::Load { memory, align, .. } | Op::Store { memory, align, .. } = &mut op {
        (*memory, *align) = (unit, align.at_offset(offset));
    }
    (op, b.field(address, offset))
}
