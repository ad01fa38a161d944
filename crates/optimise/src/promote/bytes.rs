//! Making a value out of the bytes of others, as a load would after stores of other sizes.

use smallvec::SmallVec;
use varloc_mir::generic::{BinaryOp, Builder, Op};
use varloc_mir::ir::{Type, Value};

/// Values that don't overlap, each with its offset in bytes. Both targets are little-endian.
pub type Parts = SmallVec<[(u32, Value); 4]>;

/// The `ty` that lies at `offset` among the parts.
pub fn gather(b: &mut Builder<'_>, parts: &[(u32, Value)], offset: u32, ty: Type) -> Value {
    let whole = Type::int(ty.bits());
    let mut gathered = None;
    for &(start, part) in parts {
        let size = b.ty(part).bytes();
        let is_outside = start + size <= offset || offset + ty.bytes() <= start;
        if is_outside || b.function.values.is_undefined(part) {
            continue;
        }
        if start == offset && b.ty(part).bits() == ty.bits() {
            return b.bitcast(part, ty);
        }
        let bits = b.bitcast(part, Type::int(b.ty(part).bits()));
        let bits = shifted(b, BinaryOp::LShr, bits, offset.saturating_sub(start));
        let bits = b.resize(bits, whole, false);
        let bits = shifted(b, BinaryOp::Shl, bits, start.saturating_sub(offset));
        gathered = Some(gathered.map_or(bits, |lower| b.binary(BinaryOp::Or, lower, bits)));
    }
    match gathered {
        Some(bits) => b.bitcast(bits, ty),
        None => b.function.values.undefined(ty),
    }
}

fn shifted(b: &mut Builder<'_>, shift: BinaryOp, bits: Value, bytes: u32) -> Value {
    if bytes == 0 { bits } else { b.binary_with(shift, bits, (8 * bytes).into()) }
}

/// `whole` as a vector of the lanes that a `ty` has, and the number of the one at `offset`.
fn viewed(b: &mut Builder<'_>, whole: Value, offset: u32, ty: Type) -> (Value, usize) {
    let view = ty.lane().filling(b.ty(whole).bits());
    (b.bitcast(whole, view), (offset / ty.lane().bytes()) as usize)
}

/// The `ty` that lies at `offset` in a vector: one lane, or a shorter vector.
pub fn lanes_at(b: &mut Builder<'_>, whole: Value, offset: u32, ty: Type) -> Value {
    let (vector, first) = viewed(b, whole, offset, ty);
    if ty.is_vector() {
        b.permute(vector, first..first + ty.lanes())
    } else {
        b.lane(vector, first)
    }
}

/// The vector with `part` in place of what lay at `offset`.
pub fn with_lanes_at(b: &mut Builder<'_>, whole: Value, offset: u32, part: Value) -> Value {
    let ty = b.ty(part);
    let (vector, first) = viewed(b, whole, offset, ty);
    let (all, own) = (b.ty(vector).lanes(), first..first + ty.lanes());
    let changed = if ty.is_vector() {
        let padded = b.permute(part, (0..all).map(|at| (at < ty.lanes()).then_some(at)));
        let source = |at| if own.contains(&at) { all + at - first } else { at };
        b.shuffle(vector, padded, (0..all).map(source))
    } else {
        let index = b.constant(Type::I32, first as u64);
        b.emit(Op::Insert, b.ty(vector), &[vector, part, index])
    };
    b.bitcast(changed, b.ty(whole))
}

/// The `ty` that has `byte` in each of its bytes.
pub fn repeated(b: &mut Builder<'_>, byte: u8, ty: Type) -> Value {
    let limbs = [u64::from_le_bytes([byte; 8]); 16];
    let is_bytewise = ty.lane_bits().is_multiple_of(8);
    let bits = b
        .function
        .values
        .wide_constant(if is_bytewise { ty } else { Type::int(ty.bits()) }, &limbs);
    b.bitcast(bits, ty)
}
