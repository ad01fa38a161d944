//! Vectors that are taken apart only to be put together again, as headers of intrinsics do.
//!
//! ```text
//! %w: i32x2 = insert undef, (extract %v, 2), 0
//! %r: i32x2 = insert %w, (extract %v, 3), 1       =>    %r: i32x2 = shuffle %v, undef, <2, 3>
//! ```

use smallvec::SmallVec;
use varloc_mir::generic::{Lanes, Op};
use varloc_mir::ir::{Flags, Immediate, Type, Value};

use super::graph::{Graph, Node};

/// The most lanes of a vector that is traced, which is as many as a register has.
const MAX_LANES: usize = 16;

/// How many instructions one lane is followed through.
const MAX_STEPS: usize = 2 * MAX_LANES;

/// Where a lane comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Undefined,
    Scalar(Value),
    Lane(Value, usize),
}

impl Graph<'_> {
    /// The rules for an operation that takes or gives a vector.
    pub(super) fn vector(&mut self, node: Node) -> Option<Value> {
        let Node { op, ty, args: [a, b, _], .. } = node;
        match op {
            Op::Bitcast => self.second_bitcast(a, ty),
            Op::Extract => self.extraction(a, self.lane_index(a, b)?),
            Op::Insert | Op::Shuffle if ty.lanes() <= MAX_LANES => self.rearrangement(node),
            _ => None,
        }
    }

    fn lane_index(&self, vector: Value, index: Value) -> Option<usize> {
        let index = usize::try_from(self.as_constant(index)?).ok()?;
        (index < self.ty(vector).lanes()).then_some(index)
    }

    /// Where one lane of the result of `node` comes from, if it only moves lanes.
    fn step(&self, node: Node, index: usize) -> Option<Source> {
        let [a, b, c] = node.args;
        Some(match node.op {
            Op::Splat => Source::Scalar(a),
            Op::Insert if self.lane_index(a, c)? == index => Source::Scalar(b),
            Op::Insert => Source::Lane(a, index),
            Op::Shuffle => {
                let (values, count) = (&self.function.values, self.ty(a).lanes());
                match values.as_constant(values.lanes(c).map_or(c, |mask| mask[index])) {
                    Some(at) => Source::Lane(node.args[at as usize / count], at as usize % count),
                    None => Source::Undefined,
                }
            }
            _ => return None,
        })
    }

    /// The earliest place that has the same value.
    fn trace(&self, mut source: Source) -> Source {
        for _ in 0..MAX_STEPS {
            let earlier = match source {
                Source::Scalar(value) | Source::Lane(value, _)
                    if self.function.values.is_undefined(value) =>
                {
                    Some(Source::Undefined)
                }
                Source::Scalar(value) => self.node(value).and_then(|Node { op, args, .. }| {
                    let [vector, index, _] = (op == Op::Extract).then_some(args)?;
                    Some(Source::Lane(vector, self.lane_index(vector, index)?))
                }),
                Source::Lane(vector, index) => {
                    self.node(vector).and_then(|it| self.step(it, index))
                }
                Source::Undefined => None,
            };
            let Some(earlier) = earlier else { break };
            source = earlier;
        }
        source
    }

    fn extraction(&mut self, vector: Value, index: usize) -> Option<Value> {
        let ty = self.ty(vector).lane();
        match self.trace(Source::Lane(vector, index)) {
            Source::Undefined => Some(self.immediate(ty, Immediate::Undefined)),
            Source::Scalar(scalar) => Some(scalar),
            Source::Lane(source, at) => match self.function.values.immediate_lane(source, at) {
                Some(constant) => Some(self.leader(constant)),
                None if source == vector => None,
                None => {
                    let at = self.constant(Type::I32, at as u64);
                    Some(self.make(Op::Extract, ty, Flags::empty(), &[source, at]))
                }
            },
        }
    }

    /// One shuffle or none, in place of several inserts or shuffles. Two shuffles only become a run of
    /// lanes, since a target may have an instruction for each and none for both.
    fn rearrangement(&mut self, node: Node) -> Option<Value> {
        let Node { op, ty, args: [a, ..], .. } = node;
        let (mut vectors, mut indices) = (SmallVec::<[Value; 2]>::new(), Vec::new());
        for index in 0..ty.lanes() {
            let Source::Lane(vector, at) = self.trace(self.step(node, index)?) else { return None };
            if !vectors.contains(&vector) {
                vectors.push(vector);
            }
            let number = vectors.iter().position(|&it| it == vector)?;
            indices.push(number * self.ty(vector).lanes() + at);
        }
        let (first, own) = (vectors[0], self.ty(vectors[0]));
        let is_run = vectors.len() == 1 && indices.is_sorted_by(|&x, &y| y == x + 1);
        if is_run && own == ty {
            return Some(first);
        }
        let is_shorter = match op {
            Op::Insert => self.node(a).is_some_and(|earlier| earlier.op == Op::Insert),
            _ => is_run && !node.args.contains(&first),
        };
        let second = match vectors[1..] {
            _ if !is_shorter => return None,
            [] => self.immediate(own, Immediate::Undefined),
            [second] if self.ty(second) == own => second,
            _ => return None,
        };
        let mask: Lanes = indices.iter().map(|&at| self.constant(Type::I32, at as u64)).collect();
        let mask = self.function.values.vector(&mask);
        Some(self.make(Op::Shuffle, ty, Flags::empty(), &[first, second, mask]))
    }
}
