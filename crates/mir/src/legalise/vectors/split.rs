//! `split-vectors`: gives each lane of each vector a scalar value of its own.
//!
//! It needs `lower-vector-abi` to have run. It leaves no vector in the code or the records. Where
//! there was one, it also leaves no unreachable block. The scalar instructions have no flags or
//! aliasing facts, since the passes that use those come earlier.
//!
//! ```text
//! %v: i32x2 = build %a, %b
//! %w: i32x2 = add %v, <1, 2>       =>    %w0: i32 = add %a, 1
//! %r: i32 = extract %w, 1                %w1: i32 = add %b, 2
//! return %r                              return %w1
//! ```

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::bits::regroup;
use super::words::Words;
use super::{memory, records};
use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{
    BinaryOp, Builder, Comparison, FloatBinaryOp, Function, Inst, Lanes, Op, Reduction,
};
use crate::ir::{Block, Operand, Type, Value, Values, low_bits};
use crate::pass::Context;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !function.values.has_vectors() {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    function.delete_unreachable_blocks(&cfg);
    let table = LaneTable { starts: function.value_map(), lanes: Vec::new() };
    let entry = function.entry();
    let b = Builder::new(cx.module, function, entry);
    let mut splitter = Splitter { b, table, words: Words::default() };
    // In reverse postorder, every definition comes before its uses.
    cfg.order().iter().for_each(|&block| splitter.block(block));

    // A record may name a value that is defined later, so records wait for all the code.
    let table = splitter.table;
    for &block in cfg.order() {
        let lanes_of = |values: &mut Values, vector| table.all(values, vector);
        records::split(&mut function.blocks[block].records, &mut function.values, lanes_of);
    }
    function.apply_replacements();
    Ok(())
}

/// The scalars that stand for each vector.
struct LaneTable {
    /// Where each vector's lanes start in `lanes`.
    starts: SecondaryMap<Value, Option<usize>>,
    lanes: Vec<Value>,
}

impl LaneTable {
    /// Makes room for the lanes of a vector that is about to be defined.
    fn reserve(&mut self, vector: Value, count: usize) {
        self.starts[vector] = Some(self.lanes.len());
        self.lanes.resize(self.lanes.len() + count, vector);
    }

    fn set(&mut self, vector: Value, index: usize, lane: Value) {
        self.lanes[self.starts[vector].expect("it has room") + index] = lane;
    }

    /// None if the code does not define the vector. A scalar stands for every lane.
    fn get(&self, values: &mut Values, value: Value, index: usize) -> Option<Value> {
        match self.starts[value] {
            Some(start) => Some(self.lanes[start + index]),
            None if values.ty(value).is_vector() => values.immediate_lane(value, index),
            None => Some(values.resolve(value)),
        }
    }

    fn all(&self, values: &mut Values, value: Value) -> Option<Lanes> {
        (0..values.ty(value).lanes()).map(|index| self.get(values, value, index)).collect()
    }
}

struct Splitter<'a> {
    b: Builder<'a>,
    table: LaneTable,
    words: Words,
}

impl Splitter<'_> {
    fn lane(&mut self, value: Value, index: usize) -> Value {
        self.table.get(&mut self.b.function.values, value, index).expect("it dominates its use")
    }

    fn lanes(&mut self, value: Value) -> Lanes {
        self.table.all(&mut self.b.function.values, value).expect("it dominates its use")
    }

    /// The lanes of all these values, one after another.
    fn flattened(&mut self, values: impl Iterator<Item = Value>) -> Lanes {
        values.flat_map(|value| self.lanes(value)).collect()
    }

    fn define(&mut self, value: Value, lanes: &[Value]) {
        if self.b.ty(value).is_vector() {
            self.table.starts[value] = Some(self.table.lanes.len());
            self.table.lanes.extend_from_slice(lanes);
        } else {
            self.b.function.values.replace(value, lanes[0]);
        }
    }

    fn block(&mut self, block: Block) {
        if !self.has_vectors(block) {
            return;
        }
        self.b.block = block;
        let params = std::mem::take(&mut self.b.function.blocks[block].params);
        let params = params.into_iter().flat_map(|param| self.parameter(param.value));
        self.b.function.blocks[block].params = params.map(Operand::from).collect();

        let mut insts = std::mem::take(&mut self.b.function.blocks[block].insts).into_iter();
        while let Some(first) = insts.as_slice().first() {
            self.b.from = first.from;
            let run = self.lanewise_run(insts.as_slice());
            if run > 0 {
                self.lanewise(&insts.as_slice()[..run]);
                insts.nth(run - 1);
            } else if let Some(inst) = insts.next() {
                self.inst(inst);
            }
        }

        let mut edges = std::mem::take(&mut self.b.function.blocks[block].edges);
        for edge in &mut edges {
            edge.args = self.flattened(edge.args.iter().copied())[..].into();
        }
        self.b.function.blocks[block].edges = edges;
    }

    fn has_vectors(&self, block: Block) -> bool {
        let block = &self.b.function.blocks[block];
        let is_vector = |value| self.b.ty(value).is_vector();
        let any_in = |operands: &[Operand]| operands.iter().any(|it| is_vector(it.value));
        any_in(&block.params)
            || block.insts.iter().any(|inst| any_in(inst.operands()))
            || block.edges.iter().any(|edge| edge.args.iter().copied().any(is_vector))
    }

    /// The block parameters that take the place of this one.
    fn parameter(&mut self, param: Value) -> Lanes {
        let Type::Vector(vector) = self.b.ty(param) else { return Lanes::from_elem(param, 1) };
        let values = &mut self.b.function.values;
        let lanes: Lanes = (0..vector.lanes()).map(|_| values.fresh(vector.lane())).collect();
        self.define(param, &lanes);
        lanes
    }

    /// How many of the first `insts` are lane-wise steps of one source operation on vectors.
    fn lanewise_run(&self, insts: &[Inst]) -> usize {
        let lanes = |inst: &Inst| {
            let keeps_lanes = |result: Type| result.lanes() == self.b.ty(inst.arg(0)).lanes();
            let ty = self.b.ty(inst.result_values().next()?);
            let is_lanewise = inst.op.is_lanewise()
                || inst.op == Op::Bitcast && self.b.ty(inst.arg(0)).is_vector() && keeps_lanes(ty);
            (is_lanewise && ty.is_vector()).then(|| ty.lanes())
        };
        let Some(count) = lanes(&insts[0]) else { return 0 };
        insts.iter().take_while(|it| it.from == insts[0].from && lanes(it) == Some(count)).count()
    }

    /// Takes one lane through all the steps before starting on the next. That way the intermediate
    /// values of only one lane need registers at a time.
    fn lanewise(&mut self, steps: &[Inst]) {
        let count = self.b.ty(steps[0].result()).lanes();
        steps.iter().for_each(|step| self.table.reserve(step.result(), count));
        for index in 0..count {
            for step in steps {
                let args: SmallVec<[Value; 3]> =
                    step.arg_values().map(|arg| self.lane(arg, index)).collect();
                let lane = self.b.fold(step.op, self.b.ty(step.result()).lane(), &args);
                self.table.set(step.result(), index, lane);
            }
        }
    }

    fn inst(&mut self, inst: Inst) {
        if !inst.operands().iter().any(|operand| self.b.ty(operand.value).is_vector()) {
            return self.b.push(inst);
        }
        match inst.op {
            Op::Store { .. } => {
                let (address, lanes) = (self.lane(inst.arg(0), 0), self.lanes(inst.arg(1)));
                memory::store(&mut self.b, &self.words, &inst, address, &lanes);
            }
            Op::Keep => {
                let lanes = self.flattened(inst.arg_values());
                self.b.perform(Op::Keep, &lanes);
            }
            _ => {
                let lanes = self.result(&inst);
                self.define(inst.result(), &lanes);
            }
        }
    }

    /// The lanes of the result of an operation that is not lane-wise.
    fn result(&mut self, inst: &Inst) -> Lanes {
        let ty = self.b.ty(inst.result());
        match inst.op {
            Op::Load { .. } => {
                let address = self.lane(inst.arg(0), 0);
                memory::load(&mut self.b, &mut self.words, inst.op, ty, address)
            }
            Op::Bitcast => self.bitcast(inst.arg(0), ty.lane()),
            Op::Splat => Lanes::from_elem(self.lane(inst.arg(0), 0), ty.lanes()),
            Op::Build => self.flattened(inst.arg_values()),
            Op::Extract => Lanes::from_elem(self.extract(inst.arg(0), inst.arg(1)), 1),
            Op::Insert => {
                let (new, index) = (self.lane(inst.arg(1), 0), self.lane(inst.arg(2), 0));
                let numbered = (0..).zip(self.lanes(inst.arg(0)));
                numbered.map(|(number, old)| choose(&mut self.b, index, number, new, old)).collect()
            }
            Op::Shuffle => {
                let sources = self.flattened(inst.arg_values().take(2));
                let mask = self.lanes(inst.arg(2));
                let pick = |index| match self.b.as_constant(index) {
                    Some(index) => sources[index as usize],
                    None => self.b.function.values.undefined(ty.lane()),
                };
                mask.into_iter().map(pick).collect()
            }
            Op::Reduce { op } => {
                let lanes = self.flattened(inst.arg_values()).into_iter();
                lanes
                    .reduce(|total, lane| combine(&mut self.b, op, total, lane))
                    .into_iter()
                    .collect()
            }
            other => unreachable!("the verifier gives {other:?} no vectors"),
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

/// One step of a reduction.
fn combine(b: &mut Builder<'_>, op: Reduction, x: Value, y: Value) -> Value {
    let extreme = |b: &mut Builder<'_>, relation| {
        let is_first = b.compare(relation, x, y);
        b.select(is_first, x, y)
    };
    let float = |b: &mut Builder<'_>, op| b.emit(Op::FloatBinary { op }, b.ty(x), &[x, y]);
    match op {
        Reduction::Add => b.binary(BinaryOp::Add, x, y),
        Reduction::Mul => b.binary(BinaryOp::Mul, x, y),
        Reduction::And => b.binary(BinaryOp::And, x, y),
        Reduction::Or => b.binary(BinaryOp::Or, x, y),
        Reduction::Xor => b.binary(BinaryOp::Xor, x, y),
        Reduction::SignedMinimum => extreme(b, Comparison::Slt),
        Reduction::SignedMaximum => extreme(b, Comparison::Sgt),
        Reduction::UnsignedMinimum => extreme(b, Comparison::Ult),
        Reduction::UnsignedMaximum => extreme(b, Comparison::Ugt),
        Reduction::FloatAdd => float(b, FloatBinaryOp::Add),
        Reduction::FloatMul => float(b, FloatBinaryOp::Mul),
        Reduction::FloatMinimum => float(b, FloatBinaryOp::Minimum),
        Reduction::FloatMaximum => float(b, FloatBinaryOp::Maximum),
    }
}
