//! Does an operation with a scalar for each lane.

use smallvec::SmallVec;

use super::bits::regroup;
use super::expand::combine;
use super::memory;
use super::split::Splitter;
use super::table::Form;
use crate::generic::{Builder, Comparison, Inst, Lanes, Op};
use crate::ir::{Type, Value, low_bits};

impl Splitter<'_> {
    /// One lane of a vector. A scalar stands for every lane.
    pub fn lane(&mut self, value: Value, index: usize) -> Value {
        self.table.known_lane(&mut self.b.function.values, value, index).unwrap_or_else(|| {
            let parts = self.table.parts.get(value).expect("it dominates its use");
            let count = self.b.ty(parts[0]).lanes();
            let lane = self.b.lane(parts[index / count], index % count);
            self.b.resize(lane, self.b.ty(value).lane(), false)
        })
    }

    pub fn lanes(&mut self, value: Value) -> Lanes {
        (0..self.b.ty(value).lanes()).map(|index| self.lane(value, index)).collect()
    }

    /// The lanes of all these values, one after another.
    fn flattened(&mut self, values: impl Iterator<Item = Value>) -> Lanes {
        values.flat_map(|value| self.lanes(value)).collect()
    }

    /// How many of the first `insts` are lane-wise steps of one source operation, on vectors that
    /// have no parts.
    pub fn scalar_run(&self, insts: &[Inst]) -> usize {
        let lanes = |inst: &Inst| {
            let keeps_lanes = |result: Type| result.lanes() == self.b.ty(inst.arg(0)).lanes();
            let ty = self.b.ty(inst.result_values().next()?);
            let is_lanewise = inst.op.is_lanewise()
                || inst.op == Op::Bitcast && self.b.ty(inst.arg(0)).is_vector() && keeps_lanes(ty);
            let has_parts = || inst.operands().iter().any(|it| self.part_of(it.value).is_some());
            (is_lanewise && ty.is_vector() && !has_parts()).then(|| ty.lanes())
        };
        let Some(count) = lanes(&insts[0]) else { return 0 };
        insts.iter().take_while(|it| it.from == insts[0].from && lanes(it) == Some(count)).count()
    }

    /// Takes one lane through all the steps before starting on the next. That way the intermediate
    /// values of only one lane need registers at a time.
    pub fn unroll(&mut self, steps: &[Inst]) {
        let count = self.b.ty(steps[0].result()).lanes();
        for step in steps {
            self.table.lanes.insert(step.result(), std::iter::repeat_n(step.result(), count));
        }
        for index in 0..count {
            for step in steps {
                let args: SmallVec<[Value; 3]> =
                    step.arg_values().map(|arg| self.lane(arg, index)).collect();
                let lane = self.b.fold(step.op, self.b.ty(step.result()).lane(), &args);
                self.table.lanes.set(step.result(), index, lane);
            }
        }
        for result in steps.iter().map(Inst::result) {
            if self.part_of(result).is_some() {
                let lanes = self.lanes(result);
                self.define(result, Form::Lanes(lanes));
            }
        }
    }

    /// The lanes of the result of an operation that is not lane-wise.
    pub fn in_lanes(&mut self, inst: &Inst) -> Lanes {
        let ty = self.b.ty(inst.result());
        match inst.op {
            Op::Load { .. } => {
                let address = self.lane(inst.arg(0), 0);
                memory::load(&mut self.b, &mut self.words, inst.op, ty, address)
            }
            Op::Bitcast => self.bitcast(inst.arg(0), ty.lane()),
            Op::Splat => Lanes::from_elem(self.lane(inst.arg(0), 0), ty.lanes()),
            Op::Extract => Lanes::from_elem(self.extract(inst.arg(0), inst.arg(1)), 1),
            Op::Insert => {
                let (new, index) = (self.lane(inst.arg(1), 0), self.lane(inst.arg(2), 0));
                let numbered = (0..).zip(self.lanes(inst.arg(0)));
                numbered.map(|(number, old)| choose(&mut self.b, index, number, new, old)).collect()
            }
            Op::Shuffle => {
                let count = self.b.ty(inst.arg(0)).lanes();
                let mask: Vec<_> = self.b.function.values.shuffle_mask(inst.arg(2)).collect();
                let pick = |index: Option<usize>| match index {
                    Some(index) => self.lane(inst.arg(index / count), index % count),
                    None => self.b.function.values.undefined(ty.lane()),
                };
                mask.into_iter().map(pick).collect()
            }
            Op::Reduce { op } => {
                let lanes = self.flattened(inst.arg_values()).into_iter();
                let total = lanes.reduce(|total, lane| combine(&mut self.b, op, total, lane));
                total.into_iter().collect()
            }
            _ => self.flattened(inst.arg_values()),
        }
    }

    fn extract(&mut self, vector: Value, index: Value) -> Value {
        let (index, count) = (self.lane(index, 0), self.b.ty(vector).lanes());
        if let Some(index) = self.b.as_constant(index) {
            return self.lane(vector, (index % count as u64) as usize);
        }
        (1..count).fold(self.lane(vector, 0), |chosen, number| {
            let lane = self.lane(vector, number);
            choose(&mut self.b, index, number as u64, lane, chosen)
        })
    }

    /// The bits of `value`, as lanes of another width.
    fn bitcast(&mut self, value: Value, lane: Type) -> Lanes {
        let (old, old_bits) = (self.lanes(value), self.b.ty(value).lane_bits());
        let words = (old_bits < lane.bits()).then(|| self.words.find(&mut self.b, &old)).flatten();
        let mut source = words.unwrap_or(old);
        // Shifts of whole words make shorter code than those of wide integers.
        let (from, to) = (self.b.ty(source[0]).bits(), lane.bits());
        if from.min(to) < 64 && from.max(to) > 64 && from.max(to).is_multiple_of(64) {
            source = regroup(&mut self.b, &source, Type::I64);
        }
        let new = regroup(&mut self.b, &source, lane);
        if self.b.ty(source[0]).bits() > lane.bits() {
            self.words.note(&mut self.b, &new, |b, word, _| regroup(b, &source, word));
        }
        new
    }
}

/// `if_equal` where `index` is `number`, and otherwise `other`.
fn choose(b: &mut Builder<'_>, index: Value, number: u64, if_equal: Value, other: Value) -> Value {
    match b.as_constant(index) {
        Some(index) if index == number => if_equal,
        None if low_bits(number, b.ty(index).bits()) == number => {
            let is_equal = b.compare_with(Comparison::Eq, index, number);
            b.select(is_equal, if_equal, other)
        }
        _ => other,
    }
}
