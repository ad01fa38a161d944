//! Moves scalars into lanes and out of them, if possible without a visit to an integer register.

use super::{Selector, Simd, arrangement};
use crate::aarch64::isa::{Access, ConvertOp, Indexing, Inst, Op, Precision, Shape, SimdOp, Size};
use crate::aarch64::select::address::Address;
use crate::aarch64::select::float::counterpart;
use crate::ir::{Opcode, Operand, SideEffect, Type, Value};
use crate::machine::Class;

/// How many instructions a load may sink past, to become the load of a lane.
const MAX_SINKING: usize = 16;

/// The access that moves so many bits to or from a vector register.
fn float_access(bits: u32) -> Access {
    [Access::B, Access::H, Access::S, Access::D][Shape::scalar(bits).size() as usize]
}

/// The address, if `inst` loads just so many bits from one that is in a register.
fn plain_load(inst: &Inst, bits: u32) -> Option<Operand> {
    let Op::Load { access, offset: 0, indexing: Indexing::Offset, volatile: false } = inst.op
    else {
        return None;
    };
    (access.bits() == bits).then(|| inst.args()[0])
}

impl Selector<'_> {
    pub(super) fn splat(&mut self, result: Value, scalar: Value) {
        let ty = self.ty(result);
        if ty.lanes() == 1 {
            return self.put_first(result, scalar);
        }
        let shape = Shape::of(ty);
        let splat_load =
            |load: &Inst| plain_load(load, ty.lane_bits()).and(Some(Op::LoadSplat { shape }));
        if let Some(loaded) = self.reload_as(scalar, ty, splat_load) {
            return self.rename(result, loaded);
        }
        let dup = match self.in_lane(scalar, ty.lane_bits()) {
            Some((vector, lane)) => Simd::new(SimdOp::DupLane, shape, &[vector]).on_lane(lane),
            None => Simd::new(SimdOp::DupGeneral, shape, &[scalar]),
        };
        self.finish(result, dup);
    }

    pub(super) fn extract(&mut self, result: Value, vector: Value, lane: u32) {
        let bits = self.ty(vector).lane_bits();
        let (vector, lane) = self.lane_of_whole(vector, lane, bits);
        let op = match Class::of(self.ty(result)) {
            Class::Float if lane == 0 => return self.rename(result, vector),
            Class::Float => SimdOp::DupLane,
            Class::Integer if lane == 0 && bits >= 32 => return self.bitcast(result, vector),
            Class::Integer if bits == 64 => SimdOp::UmovX,
            Class::Integer => SimdOp::UmovW,
        };
        self.finish(result, Simd::new(op, Shape::scalar(bits), &[vector]).on_lane(lane));
    }

    /// Extends the low `bits` of `scalar` on their way out of a vector, if they come from one.
    pub(in crate::aarch64::select) fn extract_signed(
        &mut self,
        result: Value,
        scalar: Value,
        bits: u32,
    ) -> bool {
        let op = if self.size(result) == Size::W { SimdOp::SmovW } else { SimdOp::SmovX };
        let source = self.as_lane(scalar, bits).filter(|it| self.ty(it.0).is_vector());
        let Some((vector, lane)) = source.filter(|_| op.has(Shape::scalar(bits))) else {
            return false;
        };
        self.finish(result, Simd::new(op, Shape::scalar(bits), &[vector]).on_lane(lane));
        true
    }

    pub(super) fn insert(&mut self, result: Value, vector: Value, scalar: Value, lane: u32) {
        let ty = self.ty(result);
        let (bits, shape) = (ty.lane_bits(), arrangement(ty).full());
        if ty.lanes() == 1 || lane == 0 && self.function.values.is_undefined(vector) {
            return self.put_first(result, scalar);
        }
        let is_general = Class::of(self.ty(scalar)) == Class::Integer;
        if lane == 0 && bits >= 32 && is_general && self.is_zero(vector) {
            return self.move_first(result, scalar);
        }
        if let Some(address) = self.sinkable_load(scalar, bits) {
            let load = Op::LoadLane { shape: Shape::scalar(bits), lane: lane as u8 };
            let vector = self.register(vector);
            return self.define(result, load, &[vector, address]);
        }
        let insertion = match self.in_lane(scalar, bits) {
            Some((source, from)) => {
                Simd::new(SimdOp::InsLane, shape, &[vector, source]).on_lane(from)
            }
            None => Simd::new(SimdOp::InsGeneral, shape, &[vector, scalar]),
        };
        self.finish(result, insertion.with(lane));
    }

    /// Makes a vector whose first lane is `scalar`. The others hold anything.
    fn put_first(&mut self, result: Value, scalar: Value) {
        let bits = self.ty(result).lane_bits();
        match self.in_lane(scalar, bits) {
            Some((source, 0)) => self.copy_low(result, source, bits),
            Some((source, lane)) => {
                let dup = Simd::new(SimdOp::DupLane, Shape::scalar(bits), &[source]);
                self.finish(result, dup.on_lane(lane));
            }
            None => self.move_first(result, scalar),
        }
    }

    /// The same for an integer. The other lanes are zero, if they have 32 bits or more.
    fn move_first(&mut self, result: Value, scalar: Value) {
        let (size, precision) = (Size::of(self.ty(scalar)), Precision::of(self.ty(scalar)));
        let source = self.register_or_zero(scalar);
        self.define(result, Op::Convert { op: ConvertOp::FromBits, size, precision }, &[source]);
    }

    /// Makes a vector whose low `bits` are those of `source`. The rest hold anything.
    pub(super) fn copy_low(&mut self, result: Value, source: Value, bits: u32) {
        let source = self.register(source);
        let (ty, holder) = (self.ty(result), self.function.values.resolve(source.value));
        if self.ty(source.value).bits() >= ty.bits() {
            return self.rename(result, source.value);
        }
        // The allocator takes a copy between two values of one type to be whole.
        let access =
            if self.ty(holder) == ty { Access::of(ty) } else { float_access(bits.max(32)) };
        self.define(result, Op::Copy { access }, &[source]);
    }

    /// `value` in the low bits of a vector register.
    pub(super) fn in_vector_register(&mut self, value: Value) -> Operand {
        let ty = self.ty(value);
        if Class::of(ty) == Class::Float {
            return self.register(value);
        }
        let moved = self.function.values.fresh(counterpart(ty));
        self.put_first(moved, value);
        moved.into()
    }

    /// The vector and the lane that an integer's low `bits` were taken from.
    pub(super) fn as_lane(&self, scalar: Value, bits: u32) -> Option<(Value, u32)> {
        let inst = self.machine_definition(scalar)?;
        let (width, lane) = match inst.op {
            Op::Convert { op: ConvertOp::ToBits, size, .. } => (size.bits(), 0),
            Op::Simd {
                op: SimdOp::UmovW | SimdOp::UmovX | SimdOp::DupLane, shape, lane, ..
            } => (shape.lane_bits(), lane.into()),
            _ => return None,
        };
        (width >= bits).then(|| (inst.arg(0), lane * width / bits))
    }

    /// A vector register and a lane that have the low `bits` of `scalar`, if that costs nothing.
    /// It may take the scalar's load away, so the caller must use what it gives.
    fn in_lane(&mut self, scalar: Value, bits: u32) -> Option<(Value, u32)> {
        let ty = self.ty(scalar);
        let float_load = |load: &Inst| {
            let mut op = load.op;
            let access = op.access_mut().filter(|_| load.op.side_effect() == SideEffect::Reads)?;
            let is_unsigned = matches!(access, Access::Byte | Access::Half | Access::W | Access::X);
            *access = is_unsigned.then(|| float_access(access.bits()))?;
            (!matches!(op, Op::Copy { .. })).then_some(op)
        };
        self.as_lane(scalar, bits).or_else(|| match Class::of(ty) {
            Class::Float => Some((scalar, 0)),
            Class::Integer => Some((self.reload_as(scalar, counterpart(ty), float_load)?, 0)),
        })
    }

    /// Lets the load of `scalar`, which has one use, fill a vector register instead.
    fn reload_as(
        &mut self,
        scalar: Value,
        ty: Type,
        replacement: impl FnOnce(&Inst) -> Option<Op>,
    ) -> Option<Value> {
        let (holder, is_private) = self.holder(scalar);
        let (block, index) = self.emitted[holder].filter(|_| is_private)?;
        let load = &mut self.function.blocks[block].insts[index as usize];
        load.op = replacement(load)?;
        let loaded = self.function.values.fresh(ty);
        load.results_mut()[0].value = loaded;
        self.emitted[loaded] = self.emitted[holder].take();
        Some(loaded)
    }

    /// The address of the load of `scalar`, if that has one use and may as well happen here.
    fn sinkable_load(&self, scalar: Value, bits: u32) -> Option<Operand> {
        let (_, index) = self.emitted[self.holder(scalar).0].filter(|_| self.is_spare(scalar))?;
        let (load, later) =
            self.function.blocks[self.block].insts[index as usize..].split_first()?;
        let is_passed = |inst: &Inst| inst.op.side_effect() != SideEffect::Writes;
        plain_load(load, bits).filter(|_| later.len() <= MAX_SINKING && later.iter().all(is_passed))
    }

    /// The vector and the lane that have what an `access` stores of `scalar`.
    pub(in crate::aarch64::select) fn as_stored_lane(
        &self,
        scalar: Value,
        access: Access,
    ) -> Option<(Value, u32)> {
        let source = self.as_lane(scalar, access.bits()).filter(|_| !self.ty(scalar).is_vector());
        source.filter(|&(vector, _)| self.ty(vector).is_vector())
    }

    pub(in crate::aarch64::select) fn store_lane(
        &mut self,
        to: Address,
        (vector, lane): (Value, u32),
        access: Access,
    ) {
        let shape = Shape::scalar(access.bits());
        let first = match to {
            _ if lane == 0 => vector,
            Address::Offset { base, offset: 0 } => {
                let store = Op::StoreLane { shape, lane: lane as u8 };
                return self.perform(store, &[vector.into(), base]);
            }
            _ => self.step(Type::F64, Simd::new(SimdOp::DupLane, shape, &[vector]).on_lane(lane)),
        };
        self.store_to(to, first.into(), float_access(access.bits()), false);
    }
}
