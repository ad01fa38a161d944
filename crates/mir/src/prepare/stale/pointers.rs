//! Finds the object that each address leads into, and where in it.

use std::cell::LazyCell;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::accesses::{Object, Storage};
use super::{ObjectId, Survey, Time};
use crate::analysis::Cfg;
use crate::generic::{BinaryOp, Function, Inst, Op};
use crate::ir::{
    Content, Immediate, Opcode, Passing, PointerFlags, RecordKind, SideEffect, Slot, Value, Values,
};

/// How many objects one address may lead into. Any more are never trusted.
const MAX_TARGETS: usize = 8;

/// How many instructions are looked through to understand an index.
const MAX_STEPS: usize = 16;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub object: ObjectId,
    pub offset: i64,
    pub index: Option<Index>,
}

/// A variable part of an offset.
#[derive(Clone, Copy)]
pub struct Index {
    /// The optimiser must assume that it is any of `count` multiples of `stride`.
    pub stride: u64,
    pub count: u64,
    /// No earlier instruction can have used the same index.
    pub since: Time,
}

type Targets = SmallVec<[Pointer; 1]>;

#[derive(Default)]
pub struct Pointers {
    computed: FxHashMap<Value, Targets>,
    /// The keys of that map. Most values are none of them, and need no hashing.
    keys: EntitySet<Value>,
}

/// The slots are the first objects.
pub fn object_of(slot: Slot) -> ObjectId {
    ObjectId::new(slot.index())
}

impl Pointers {
    /// Whether a value may point into any object.
    #[inline]
    pub fn has_targets(&self, values: &Values, value: Value) -> bool {
        self.keys.contains(value)
            || matches!(values.as_immediate(value), Some(Immediate::Slot { .. }))
    }

    /// Where a value may point.
    #[inline]
    pub fn targets(&self, values: &Values, value: Value) -> Targets {
        match values.as_immediate(value) {
            Some(Immediate::Slot { slot, offset }) => {
                smallvec![Pointer { object: object_of(slot), offset: offset.into(), index: None }]
            }
            None if self.keys.contains(value) => Targets::from_slice(&self.computed[&value]),
            _ => Targets::new(),
        }
    }

    fn targets_mut(&mut self, value: Value) -> &mut Targets {
        self.keys.insert(value);
        self.computed.entry(value).or_default()
    }
}

impl Survey<'_> {
    /// The objects are the function's own memory, and any other in which it declares a variable.
    pub(super) fn find_objects(&mut self, function: &Function) {
        for slot in function.frame.slots.values() {
            let object = self.objects.push(Object::new(Storage::Slot { size: slot.size }));
            self.objects[object].is_scalar = slot.content == Content::Scalar;
            self.objects[object].marks = slot.marks;
        }
        let params = function.blocks[function.entry()].param_values();
        for (param, address) in function.signature.params.iter().zip(params) {
            if matches!(param.passing, Passing::Copied { .. })
                || param.facts.flags.contains(PointerFlags::DEAD_ON_RETURN)
            {
                self.add_object(address, Storage::Parameter);
            }
        }
        let mut params = function.blocks[function.entry()].param_values();
        let result = (function.signature.params.iter().zip(&mut params))
            .find_map(|(param, value)| (param.passing == Passing::ResultAddress).then_some(value));
        for record in function.blocks.values().flat_map(|block| &block.records) {
            let (RecordKind::Declare(_), &[address, ..]) = (&record.kind, record.operands()) else {
                continue;
            };
            if !function.values.is_immediate(address) && !self.pointers.keys.contains(address) {
                let is_result = result == Some(address);
                self.add_object(address, if is_result { Storage::Result } else { Storage::Lent });
            }
        }
    }

    fn add_object(&mut self, address: Value, storage: Storage) {
        let object = self.objects.push(Object::new(storage));
        *self.pointers.targets_mut(address) = smallvec![Pointer { object, offset: 0, index: None }];
    }

    /// Finds the addresses that are computed from those of the objects.
    pub(super) fn follow_pointers(&mut self, function: &Function, cfg: &Cfg) {
        let (values, definitions) =
            (&function.values, LazyCell::new(|| Definitions::new(function, cfg)));
        for (rank, &block) in (0..).zip(cfg.order()) {
            for inst in &function.blocks[block].insts {
                match inst.op {
                    Op::Advance | Op::Binary { op: BinaryOp::Add }
                        if self.pointers.has_targets(values, inst.arg(0)) =>
                    {
                        let mut targets = self.pointers.targets(values, inst.arg(0));
                        for pointer in &mut targets {
                            match values.as_signed_constant(inst.arg(1)) {
                                Some(bytes) => pointer.offset = pointer.offset.wrapping_add(bytes),
                                None => definitions.advance(pointer, inst.arg(1)),
                            }
                        }
                        // A declared address that lies in another object is no object of its own.
                        *self.pointers.targets_mut(inst.result()) = targets;
                    }
                    Op::Select => {
                        for choice in [inst.arg(1), inst.arg(2)] {
                            let since = || definitions.since(inst.arg(0));
                            self.merge(values, choice, inst.result(), || Index::choice(since()));
                        }
                    }
                    Op::StackAllocate { .. } => {
                        let declared = self.pointers.targets(values, inst.result());
                        match declared.first() {
                            Some(pointer) => {
                                self.objects[pointer.object].storage = Storage::Dynamic
                            }
                            None => self.add_object(inst.result(), Storage::Dynamic),
                        }
                    }
                    _ => {}
                }
            }
            let edges = function.blocks[block].edges.iter().filter(|it| !it.args.is_empty());
            for edge in edges.filter(|it| cfg.rank(it.target) > rank) {
                let since = Time { rank: cfg.rank(edge.target), position: 0 };
                let is_loop = cfg.backward_predecessors(edge.target).next().is_some();
                let index = if is_loop { Index::walk(since) } else { Index::choice(since) };
                for (&arg, param) in
                    edge.args.iter().zip(function.blocks[edge.target].param_values())
                {
                    self.merge(values, arg, param, || index);
                }
            }
        }
    }

    /// Notes that `merged` may be `choice`.
    fn merge(&mut self, values: &Values, choice: Value, merged: Value, index: impl Fn() -> Index) {
        for pointer in self.pointers.targets(values, choice) {
            let targets = self.pointers.targets_mut(merged);
            if targets.iter().any(|known| known.object == pointer.object) {
                continue;
            }
            match targets.len() < MAX_TARGETS {
                true => targets.push(Pointer { index: Some(index()), ..pointer }),
                false => self.objects[pointer.object].is_lost = true,
            }
        }
    }
}

impl Index {
    /// Of a pointer that goes round a loop.
    fn walk(since: Time) -> Self {
        Index { stride: 1, count: u64::MAX, since }
    }

    /// Of one of several pointers, which the optimiser can tell apart.
    fn choice(since: Time) -> Self {
        Index { stride: 1, count: 0, since }
    }
}

/// When each value is computed, and by which instruction if that has no side effect.
struct Definitions<'f> {
    values: &'f Values,
    entries: SecondaryMap<Value, (Time, Option<&'f Inst>)>,
}

impl<'f> Definitions<'f> {
    fn new(function: &'f Function, cfg: &Cfg) -> Self {
        let mut entries = function.value_map();
        for (rank, &block) in (0..).zip(cfg.order()) {
            let block = &function.blocks[block];
            block.param_values().for_each(|it| entries[it] = (Time { rank, position: 0 }, None));
            for inst in &block.insts {
                let time = Time { rank, position: inst.from.position.map_or(0, u32::from) };
                let pure = (inst.op.side_effect() <= SideEffect::MayTrap).then_some(inst);
                inst.result_values().for_each(|result| entries[result] = (time, pure));
            }
        }
        Definitions { values: &function.values, entries }
    }

    /// The earliest time at which `value` could have been computed. Arithmetic may have been sunk.
    fn since(&self, value: Value) -> Time {
        let (mut pending, mut latest): (SmallVec<[_; 4]>, _) = (smallvec![value], Time::default());
        for _ in 0..MAX_STEPS {
            match pending.pop().map(|value| self.entries[value]) {
                Some((_, Some(inst))) => pending.extend(inst.arg_values()),
                Some((time, None)) => latest = latest.max(time),
                None => break,
            }
        }
        latest
    }

    /// Adds a variable distance to a pointer, taking it apart as LLVM's alias analysis does.
    fn advance(&self, pointer: &mut Pointer, distance: Value) {
        use BinaryOp::{Add, And, LShr, Mul, Shl, URem};
        let (mut value, mut stride, mut count) = (distance, 1u64, 0);
        for _ in 0..MAX_STEPS {
            let Some(inst) = self.entries[value].1 else {
                count = self.range(value, 0);
                break;
            };
            let constant =
                inst.arg_values().nth(1).and_then(|it| self.values.as_signed_constant(it));
            match (inst.op, constant.map(|constant| constant as u64)) {
                (Op::ZeroExtend | Op::SignExtend, _) => {}
                (Op::Binary { op: Mul }, Some(factor)) => stride = stride.saturating_mul(factor),
                (Op::Binary { op: Shl }, Some(bits @ ..64)) => {
                    stride = stride.saturating_mul(1 << bits)
                }
                (Op::Binary { op: Add }, Some(term)) => {
                    pointer.offset = pointer.offset.wrapping_add(term.wrapping_mul(stride) as i64);
                }
                leaf => {
                    count = match leaf {
                        (Op::Binary { op: And }, Some(mask)) => mask & !mask.wrapping_add(1),
                        (Op::Binary { op: URem }, Some(divisor)) => divisor.saturating_sub(1),
                        (Op::Binary { op: LShr }, Some(bits)) => self.range(value, bits) - 1,
                        (Op::Binary { .. } | Op::Truncate, None) => self.range(value, 0) - 1,
                        _ => break,
                    }
                    .saturating_add(1);
                    break;
                }
            }
            value = inst.arg(0);
        }
        let inner = Index { stride, count, since: self.since(distance) };
        pointer.index = Some(pointer.index.map_or(inner, |outer| Index {
            stride: outer.stride.min(inner.stride),
            count: outer.count.saturating_mul(inner.count),
            since: outer.since.max(inner.since),
        }));
    }

    /// How many numbers a value can be, if this many of its bits are known.
    fn range(&self, value: Value, known: u64) -> u64 {
        1 << u64::from(self.values.ty(value).bits()).saturating_sub(known).min(63)
    }
}
