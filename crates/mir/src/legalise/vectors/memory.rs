//! Splits loads and stores. Memory holds a vector's lanes side by side, so lanes that are not whole
//! bytes are packed.

use super::bits::regroup;
use super::parts::{bitcast, insert};
use super::words::Words;
use crate::generic::{Builder, Inst, Lanes, Op};
use crate::ir::{Facts, Opcode, SideEffect, Type, Value};

/// Gives the lanes that the load `op` fetches as a `ty`.
pub fn load(b: &mut Builder<'_>, words: &mut Words, op: Op, ty: Type, address: Value) -> Lanes {
    let fetch = |b: &mut Builder<'_>, unit: Type, count: usize| -> Lanes {
        (0..count as u32).map(|index| load_at(b, op, address, index * unit.bytes(), unit)).collect()
    };
    let unit = unit(ty.lane());
    let units = fetch(b, unit, ty.bits().div_ceil(unit.bits()) as usize);
    // A volatile load must not read its bytes twice.
    if unit == ty.lane() && op.side_effect() == SideEffect::Reads {
        words.note(b, &units, fetch);
    }
    regroup(b, &units, ty.lane()).into_iter().take(ty.lanes()).collect()
}

/// Stores `lanes` in place of `inst`.
pub fn store(b: &mut Builder<'_>, words: &Words, inst: &Inst, address: Value, lanes: &[Value]) {
    let unit = unit(b.ty(lanes[0]));
    let units = words.find(b, lanes).unwrap_or_else(|| regroup(b, lanes, unit));
    for (index, value) in (0..).zip(units) {
        store_at(b, inst, address, index * b.ty(value).bytes(), value);
    }
}

/// Gives the parts that the load `op` fetches as a `ty`. It reads no byte beyond those.
pub fn load_parts(b: &mut Builder<'_>, op: Op, ty: Type, part: Type, address: Value) -> Lanes {
    let one = |start: u32| {
        if start + part.bytes() <= ty.bytes() {
            return load_at(b, op, address, start, part);
        }
        let mut vector = b.function.values.undefined(part);
        for (index, view) in pieces(ty.bytes() - start, part) {
            let offset = start + index as u32 * view.lane().bytes();
            let (piece, others) =
                (load_at(b, op, address, offset, view.lane()), bitcast(b, vector, view));
            vector = insert(b, others, piece, index);
        }
        bitcast(b, vector, part)
    };
    (0..ty.bytes()).step_by(part.bytes() as usize).map(one).collect()
}

/// Stores the `parts` of a `ty` in place of `inst`.
pub fn store_parts(b: &mut Builder<'_>, inst: &Inst, address: Value, ty: Type, parts: &[Value]) {
    let part = b.ty(parts[0]);
    for (start, &value) in (0..).step_by(part.bytes() as usize).zip(parts) {
        if start + part.bytes() <= ty.bytes() {
            store_at(b, inst, address, start, value);
            continue;
        }
        for (index, view) in pieces(ty.bytes() - start, part) {
            let vector = bitcast(b, value, view);
            let piece = b.lane(vector, index);
            store_at(b, inst, address, start + index as u32 * view.lane().bytes(), piece);
        }
    }
}

/// The fewest integer lanes that cover the first `size` bytes of a `part`: each by its index, in a
/// type that fills the part with such lanes.
fn pieces(size: u32, part: Type) -> impl Iterator<Item = (usize, Type)> {
    [8, 4, 2, 1]
        .into_iter()
        .filter(move |bytes| size & bytes != 0)
        .map(move |bytes| ((size / bytes - 1) as usize, Type::int(8 * bytes).filling(part.bits())))
}

/// The scalars in which memory holds such lanes.
fn unit(lane: Type) -> Type {
    if lane.bits().is_multiple_of(8) { lane } else { Type::I8 }
}

fn load_at(b: &mut Builder<'_>, op: Op, address: Value, offset: u32, ty: Type) -> Value {
    let address = b.field(address, offset.into());
    b.emit(narrowed(op, offset, ty), ty, &[address])
}

/// The new store is part of the same assignment of the source as `inst`.
fn store_at(b: &mut Builder<'_>, inst: &Inst, address: Value, offset: u32, value: Value) {
    let facts = Facts { assignment: b.function.facts.of(inst).assignment, ..Facts::default() };
    let (op, address) = (narrowed(inst.op, offset, b.ty(value)), b.field(address, offset.into()));
    let mut store = Inst::consuming(op, &[address, value], b.from);
    b.function.facts.state(&mut store, facts);
    b.push(store);
}

/// The operation that reaches a `ty` at `offset` in the vector that `op` loads or stores.
fn narrowed(mut op: Op, offset: u32, ty: Type) -> Op {
    if let Op::Load { memory, align, .. } | Op::Store { memory, align, .. } = &mut op {
        (*memory, *align) = (ty, align.at_offset(offset.into()));
    }
    op
}
