//! The part of the [`Builder`] that takes vectors apart and puts them together.

use smallvec::SmallVec;

use super::{BinaryOp, Builder, Comparison, LanesOp, Op};
use crate::ir::{Type, Value};

/// The scalars of one vector, lane 0 first.
pub type Lanes = SmallVec<[Value; 16]>;

impl Builder<'_> {
    /// The vector of `lanes`, which all have one type.
    pub fn build(&mut self, lanes: &[Value]) -> Value {
        match lanes.iter().all(|&lane| self.function.values.can_be_lane(lane)) {
            true => self.function.values.vector(lanes),
            false => self.emit(Op::Build, self.ty(lanes[0]).times(lanes.len()), lanes),
        }
    }

    /// The vector that has `value` in each of so many `lanes`.
    pub fn splat(&mut self, value: Value, lanes: usize) -> Value {
        match self.function.values.can_be_lane(value) {
            true => self.function.values.vector(&Lanes::from_elem(value, lanes)),
            false => self.emit(Op::Splat, self.ty(value).times(lanes), &[value]),
        }
    }

    /// The lane of `vector` at `index`, which is an integer of any width.
    pub fn extract(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let known = self.as_constant(index).filter(|&index| index < ty.lanes() as u64);
        known
            .and_then(|index| self.function.values.immediate_lane(vector, index as usize))
            .unwrap_or_else(|| self.emit(Op::Extract, ty.lane(), &[vector, index]))
    }

    /// One lane of a vector. A scalar stands for every lane.
    pub fn lane(&mut self, value: Value, index: usize) -> Value {
        if !self.ty(value).is_vector() {
            return value;
        }
        let index = self.constant(Type::I32, index as u64);
        self.extract(value, index)
    }

    /// All lanes of a vector, or a scalar alone.
    pub fn lanes(&mut self, value: Value) -> Lanes {
        (0..self.ty(value).lanes()).map(|index| self.lane(value, index)).collect()
    }

    /// The lanes of `a` and then `b` that have these `indices`. With no index, a lane is any value.
    pub fn shuffle(
        &mut self,
        a: Value,
        b: Value,
        indices: impl Iterator<Item = impl Into<Option<usize>>>,
    ) -> Value {
        let values = &mut self.function.values;
        let lane = |index: Option<usize>| match index {
            Some(index) => values.constant(Type::I32, index as u64),
            None => values.undefined(Type::I32),
        };
        let mask: Lanes = indices.map(Into::into).map(lane).collect();
        let (ty, mask) = (self.ty(a).lane().times(mask.len()), self.build(&mask));
        self.emit(Op::Shuffle, ty, &[a, b, mask])
    }

    /// A [`shuffle`](Self::shuffle) of one vector.
    pub fn permute(
        &mut self,
        vector: Value,
        indices: impl Iterator<Item = impl Into<Option<usize>>>,
    ) -> Value {
        let unused = self.function.values.undefined(self.ty(vector));
        self.shuffle(vector, unused, indices)
    }

    /// The lanes of `vectors`, which have one type, and of which there are a power of two.
    pub fn concatenate(&mut self, vectors: &[Value]) -> Value {
        let mut level = Lanes::from(vectors);
        while level.len() > 1 {
            let count = 2 * self.ty(level[0]).lanes();
            level = level.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..count)).collect();
        }
        level[0]
    }

    pub fn not(&mut self, value: Value) -> Value {
        let ones = self.all_ones(self.ty(value));
        self.binary(BinaryOp::Xor, value, ones)
    }

    /// Whether `value` is a vector that the operations which only vectors have can take.
    pub fn has_legal_lanes(&self, value: Value) -> bool {
        self.ty(value).is_vector() && self.ty(value).lane().is_legal_lane()
    }

    /// `x` if it has this relation to `y`, and otherwise `y`.
    pub fn extreme(&mut self, relation: Comparison, x: Value, y: Value) -> Value {
        let op = match relation {
            Comparison::Slt => Some(LanesOp::SignedMinimum),
            Comparison::Sgt => Some(LanesOp::SignedMaximum),
            Comparison::Ult => Some(LanesOp::UnsignedMinimum),
            Comparison::Ugt => Some(LanesOp::UnsignedMaximum),
            _ => None,
        };
        if let Some(op) = op.filter(|_| self.has_legal_lanes(x)) {
            return self.emit(Op::Lanes { op }, self.ty(x), &[x, y]);
        }
        let is_first = self.compare(relation, x, y);
        self.select(is_first, x, y)
    }

    /// Applies `scalar` to each lane of `args`, for what has no form on whole vectors, such as a
    /// call. If the first argument is a scalar, that is one plain application.
    pub fn lane_by_lane(
        &mut self,
        args: &[Value],
        mut scalar: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let Type::Vector(vector) = self.ty(args[0]) else { return scalar(self, args) };
        let lane = |index| {
            // A vector that is named twice gives the same value twice, so `scalar` can tell.
            let mut lanes = SmallVec::<[Value; 4]>::new();
            for (count, &arg) in args.iter().enumerate() {
                let earlier = args[..count].iter().position(|&other| other == arg);
                lanes.push(earlier.map_or_else(|| self.lane(arg, index), |at| lanes[at]));
            }
            scalar(self, &lanes)
        };
        let lanes: Lanes = (0..vector.lanes()).map(lane).collect();
        self.build(&lanes)
    }
}
