//! Shuffles. A mask is read as one of bytes, so that it matches an instruction on lanes of any width.
//!
//! The search tries each argument, and each instruction that permutes, followed by an `ins` for each
//! lane that is still wrong. Where that is too long, a `tbl` does it.

use smallvec::SmallVec;

use super::{Selector, Simd};
use crate::aarch64::isa::{Shape, SimdOp};
use crate::ir::{Type, Value};

/// For each lane of a result, a lane of the first argument or, counting on, of the second. None is
/// a lane that may hold anything.
type Mask = SmallVec<[Option<u32>; 16]>;

/// An index for which `tbl` gives zero, and `tbx` leaves the byte alone.
const NO_BYTE: u8 = u8::MAX;

/// The mask of `bytes`, for lanes of `width` bytes. None if it tears such lanes apart.
fn in_lanes(bytes: &Mask, width: u32) -> Option<Mask> {
    let lane = |bytes: &[Option<u32>]| {
        let mut starts =
            (0..).zip(bytes).filter_map(|(index, byte)| Some((*byte)?.wrapping_sub(index)));
        let Some(start) = starts.next() else { return Some(None) };
        (start % width == 0 && starts.all(|other| other == start)).then_some(Some(start / width))
    };
    bytes.chunks(width as usize).map(lane).collect()
}

/// An instruction that only moves lanes.
#[derive(Clone, Copy)]
struct Permutation {
    op: SimdOp,
    /// The lane that a `dup` reads, that an `ext` starts at, or that a `rev` puts first.
    first: u32,
    /// Which of the shuffle's arguments each of its own is.
    args: [u32; 2],
}

impl Permutation {
    /// All of them, for `count` lanes of so many `bits`.
    fn all(count: u32, bits: u32) -> impl Iterator<Item = Permutation> {
        use SimdOp::{DupLane, Ext, Rev16, Rev32, Rev64, Trn1, Trn2, Uzp1, Uzp2, Zip1, Zip2};
        let reversals = [(Rev16, 16), (Rev32, 32), (Rev64, 64)].into_iter();
        let reversals =
            reversals.filter(move |it| it.1 > bits).map(move |it| (it.0, it.1 / bits - 1));
        let unary = (0..count).map(|lane| (DupLane, lane)).chain(reversals);
        let binary = [Zip1, Zip2, Uzp1, Uzp2, Trn1, Trn2].map(|op| (op, 0));
        let binary = binary.into_iter().chain((1..count).map(|lane| (Ext, lane)));
        let given = |choices: &'static [[u32; 2]]| {
            move |(op, first)| choices.iter().map(move |&args| Permutation { op, first, args })
        };
        let unary = unary.flat_map(given(&[[0, 0], [1, 1]]));
        unary.chain(binary.flat_map(given(&[[0, 0], [1, 1], [0, 1], [1, 0]])))
    }

    /// Where lane `index` of its result comes from, as a [`Mask`] says it.
    fn source(self, index: u32, count: u32) -> u32 {
        let alternate = index % 2 * count;
        let own = match self.op {
            SimdOp::DupLane => self.first,
            SimdOp::Ext => self.first + index,
            SimdOp::Zip1 => index / 2 + alternate,
            SimdOp::Zip2 => (index + count) / 2 + alternate,
            SimdOp::Uzp1 => 2 * index,
            SimdOp::Uzp2 => 2 * index + 1,
            SimdOp::Trn1 => (index & !1) + alternate,
            SimdOp::Trn2 => (index | 1) + alternate,
            _ => index ^ self.first,
        };
        self.args[(own / count) as usize] * count + own % count
    }

    fn instruction(self, shape: Shape, sources: [Value; 2]) -> Simd {
        let args = self.args.map(|index| sources[index as usize]);
        match self.op {
            SimdOp::Ext => {
                let bytes = if shape.is_full() { Shape::V16B } else { Shape::V8B };
                Simd::new(self.op, bytes, &args).with(self.first << shape.size())
            }
            SimdOp::DupLane => Simd::new(self.op, shape, &args[..1]).on_lane(self.first),
            op => Simd::new(op, shape, &args[..op.arguments(shape)]),
        }
    }
}

/// What a result starts as, before its wrong lanes are replaced.
#[derive(Clone, Copy)]
enum Start {
    Argument(u32),
    Permuted(Permutation),
}

struct Plan {
    start: Start,
    shape: Shape,
    count: u32,
    /// Each lane to replace, and where from.
    insertions: SmallVec<[(u32, u32); 3]>,
}

impl Plan {
    /// The shortest way to shuffle by `bytes`, if one takes at most `most` instructions.
    fn find(bytes: &Mask, most: usize) -> Option<Plan> {
        let total = bytes.len() as u32;
        let masks: SmallVec<[(u32, Mask); 4]> = [8, 4, 2, 1]
            .into_iter()
            .filter(|&width| width < total)
            .filter_map(|width| Some((8 * width, in_lanes(bytes, width)?)))
            .collect();
        (0..=most).find_map(|length| {
            masks.iter().find_map(|(bits, mask)| {
                let (count, shape) = (mask.len() as u32, Shape::vector(*bits, 8 * total));
                let permuted = Permutation::all(count, *bits).filter(|_| length > 0);
                // An insertion overwrites its argument, so a permutation is the better one.
                let arguments = [0, 1].map(Start::Argument);
                permuted.map(Start::Permuted).chain(arguments).find_map(|start| {
                    let (allowed, source): (_, &dyn Fn(u32) -> u32) = match start {
                        Start::Argument(which) => (length, &move |index| which * count + index),
                        Start::Permuted(first) => {
                            (length - 1, &move |index| first.source(index, count))
                        }
                    };
                    let wanted =
                        (0..).zip(mask).filter_map(|(index, from)| Some((index, (*from)?)));
                    let wrong = wanted.filter(|&(index, from)| source(index) != from);
                    let insertions: SmallVec<_> = wrong.take(allowed + 1).collect();
                    (insertions.len() <= allowed).then_some(Plan {
                        start,
                        shape,
                        count,
                        insertions,
                    })
                })
            })
        })
    }
}

impl Selector<'_> {
    pub(super) fn shuffle(&mut self, result: Value, args: [Value; 2], mask: Value) {
        let (ty, size) = (self.ty(result), self.ty(args[0]).bytes());
        let (width, is_repeated) = (ty.lane().bytes(), self.is_same(args[0], args[1]));
        let byte = |number: u32| match number < size {
            true => Some(number),
            false if is_repeated => Some(number - size),
            false => (!self.function.values.is_undefined(args[1])).then_some(number),
        };
        let lanes = self.function.values.shuffle_mask(mask);
        let bytes: Mask = lanes
            .flat_map(|lane| (0..width).map(move |index| byte(lane? as u32 * width + index)))
            .collect();
        if ty.bytes() > size {
            return self.concatenate(result, args);
        }
        if ty.bytes() < size {
            return match bytes.iter().flatten().any(|&byte| byte >= 8) {
                true => self.finish(result, swapped_halves(args[0])),
                false => self.rename(result, args[0]),
            };
        }
        // A lookup needs a constant too, and twice that if it has two whole registers to look in.
        let is_double = size == 16 && bytes.iter().flatten().any(|&byte| byte >= size);
        match Plan::find(&bytes, if is_double { 3 } else { 2 }) {
            Some(plan) => self.follow(&plan, result, args),
            None if self.reverse(result, args[0], &bytes) => {}
            None => self.look_up(result, args, &bytes),
        }
    }

    fn follow(&mut self, plan: &Plan, result: Value, args: [Value; 2]) {
        let ty = self.ty(result);
        let (mut so_far, mut pending) = match plan.start {
            Start::Argument(which) => (args[which as usize], None),
            Start::Permuted(first) => (result, Some(first.instruction(plan.shape, args))),
        };
        for &(index, from) in &plan.insertions {
            so_far = pending.map_or(so_far, |earlier| self.step(ty, earlier));
            let sources = [so_far, args[(from / plan.count) as usize]];
            let insertion = Simd::new(SimdOp::InsLane, plan.shape.full(), &sources);
            pending = Some(insertion.with(index).on_lane(from % plan.count));
        }
        match pending {
            Some(last) => self.finish(result, last),
            None => self.rename(result, so_far),
        }
    }

    /// Reverses each half and swaps the two, if `bytes` asks for all lanes backwards.
    fn reverse(&mut self, result: Value, vector: Value, bytes: &Mask) -> bool {
        let is_reversed = |&width: &u32| {
            let mask = in_lanes(bytes, width).filter(|_| bytes.len() == 16);
            mask.is_some_and(|mask| {
                (0..).zip(mask.iter().rev()).all(|(at, from)| from.is_none_or(|it| it == at))
            })
        };
        let Some(width) = [4, 2, 1].into_iter().find(is_reversed) else { return false };
        let reversal = Simd::new(SimdOp::Rev64, Shape::vector(8 * width, 128), &[vector]);
        let halves = self.step(self.ty(result), reversal);
        self.finish(result, swapped_halves(halves));
        true
    }

    fn look_up(&mut self, result: Value, args: [Value; 2], bytes: &Mask) {
        let (ty, shape) = (self.ty(result), super::bytes(self.ty(result)));
        let indices = |selector: &mut Self, table: std::ops::Range<u32>| {
            let own = |byte: &Option<u32>| byte.filter(|byte| table.contains(byte));
            let index = |byte| own(byte).map_or(NO_BYTE, |byte| (byte - table.start) as u8);
            selector.constant_bytes(bytes.iter().map(index))
        };
        let size = ty.bytes();
        let is_read = |which: u32| {
            !self.is_zero(args[which as usize])
                && bytes.iter().flatten().any(|it| it / size == which)
        };
        let (table, range) = match [is_read(0), is_read(1)] {
            [_, false] => (args[0], 0..size),
            [false, true] => (args[1], size..2 * size),
            [true, true] if size == 8 => {
                let both = self.function.values.fresh(Type::I8.times(16));
                self.concatenate(both, args);
                (both, 0..16)
            }
            [true, true] => {
                let (low, high) = (indices(self, 0..16), indices(self, 16..32));
                let first = self.step(ty, Simd::new(SimdOp::Tbl, shape, &[args[0], low]));
                return self.simd(result, SimdOp::Tbx, shape, &[first, args[1], high]);
            }
        };
        let indices = indices(self, range);
        self.simd(result, SimdOp::Tbl, shape, &[table, indices]);
    }

    /// Makes a vector of 128 bits from two of 64.
    pub(super) fn concatenate(&mut self, result: Value, [low, high]: [Value; 2]) {
        if self.function.values.is_undefined(high) {
            return self.copy_low(result, low, 64);
        }
        let narrowing = |half| {
            let is_lower =
                |it: &Simd| it.op.narrows() && !it.shape.is_full() && !it.shape.is_scalar();
            self.made(half).filter(|it| is_lower(it) && self.is_spare(half))
        };
        // The instruction that takes the same half of each lane from two vectors.
        let unzip = |it: &Simd| match it.op {
            SimdOp::Xtn => Some((SimdOp::Uzp1, it.shape)),
            SimdOp::Shrn if u32::from(it.immediate) == it.shape.lane_bits() => {
                Some((SimdOp::Uzp2, it.shape))
            }
            _ => None,
        };
        let joined = match (narrowing(low), narrowing(high)) {
            (Some(a), Some(b))
                if let Some((op, shape)) = unzip(&a).filter(|&it| Some(it) == unzip(&b)) =>
            {
                Simd::new(op, shape.full(), &[a.args[0], b.args[0]])
            }
            (_, Some(mut upper)) => {
                upper.args.insert(0, low);
                Simd { shape: upper.shape.full(), ..upper }
            }
            _ => match [low, high].map(|half| self.as_upper_half(half)) {
                [None, None] => Simd::new(SimdOp::Zip1, Shape::V2D, &[low, high]),
                [Some(a), Some(b)] => Simd::new(SimdOp::Zip2, Shape::V2D, &[a, b]),
                [Some(a), None] => Simd::new(SimdOp::Ext, Shape::V16B, &[a, high]).with(8),
                [None, Some(b)] => {
                    Simd::new(SimdOp::InsLane, Shape::V2D, &[low, b]).with(1).on_lane(1)
                }
            },
        };
        self.finish(result, joined);
    }

    pub(super) fn upper_half(&mut self, whole: Value) -> Value {
        self.step(Type::I8.times(8), swapped_halves(whole))
    }

    /// The vector whose high half is the low half of `value`.
    pub(super) fn as_upper_half(&self, value: Value) -> Option<Value> {
        let made = self.made(value)?;
        ((made.op, made.shape, made.immediate) == (SimdOp::Ext, Shape::V16B, 8))
            .then(|| made.args[0])
    }

    /// The same lane of the vector that `vector` is the high half of, if there is one.
    pub(super) fn lane_of_whole(&self, vector: Value, lane: u32, bits: u32) -> (Value, u32) {
        let whole = self.as_upper_half(vector).filter(|_| lane * bits < 64);
        whole.map_or((vector, lane), |whole| (whole, lane + 64 / bits))
    }
}

fn swapped_halves(whole: Value) -> Simd {
    Simd::new(SimdOp::Ext, Shape::V16B, &[whole, whole]).with(8)
}
