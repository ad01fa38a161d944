//! Operations on vectors, for those that [`Neon`] has claimed.
//!
//! Each becomes its plain instruction first. `fold` then looks at the instructions that made the
//! arguments, and merges with them where it can. So intrinsics get the same patterns for nothing.
//!
//! ```text
//! %p = simd umull shape=4h %a, %b
//! %s = simd add shape=4s %sum, %p    =>    %s = simd umlal shape=4h %sum, %a, %b
//! ```
//!
//! A vector of 64 bits lies in the low half of its register, and the high half holds anything. So
//! taking a vector's low half, or its first float, makes no code.

mod arithmetic;
mod constant;
mod fold;
mod intrinsic;
mod lanes;
mod shuffle;

use smallvec::SmallVec;

use super::Selector;
use crate::aarch64::isa::{Inst, Layout, Op, Shape, SimdOp};
use crate::aarch64::neon::{self, Neon};
use crate::generic::{self, BinaryOp, Half};
use crate::ir::{Operand, Origin, Type, Value};
use crate::legalise::vectors::VectorUnit;
use crate::machine::Class;
use crate::{Error, Result};

/// An Advanced SIMD instruction, whose arguments need not be in registers yet.
#[derive(Clone)]
struct Simd {
    op: SimdOp,
    shape: Shape,
    immediate: u8,
    lane: u8,
    args: SmallVec<[Value; 3]>,
}

impl Simd {
    fn new(op: SimdOp, shape: Shape, args: &[Value]) -> Simd {
        Simd { op, shape, immediate: 0, lane: 0, args: args.into() }
    }

    fn with(self, immediate: u32) -> Simd {
        Simd { immediate: immediate as u8, ..self }
    }

    fn on_lane(self, lane: u32) -> Simd {
        Simd { lane: lane as u8, ..self }
    }
}

/// The shape in which bitwise instructions work on a `ty`.
fn bytes(ty: Type) -> Shape {
    Shape::vector(8, ty.bits())
}

/// The shape of a vector, even of one with a single lane.
fn arrangement(ty: Type) -> Shape {
    Shape::vector(ty.lane_bits(), ty.bits())
}

impl Selector<'_> {
    /// Whether `inst` computes a vector, or computes something from one.
    pub(super) fn is_on_vectors(&self, inst: &generic::Inst) -> bool {
        use generic::Op::{Assembly, Call, Intrinsic, Load};
        inst.operands().iter().take(2).any(|operand| self.ty(operand.value).is_vector())
            && !inst.results().is_empty()
            && !matches!(inst.op, Load { .. } | Call { .. } | Assembly { .. } | Intrinsic { .. })
    }

    pub(super) fn vector(&mut self, inst: &generic::Inst) -> Result<()> {
        use generic::Op as Generic;
        let (result, a) = (inst.result(), inst.arg(0));
        let (ty, from) = (self.ty(result), self.ty(a));
        let index = |at| {
            let known = self.as_constant(inst.arg(at)).filter(|&it| it < from.lanes() as u64);
            known.map(|it| it as u32).ok_or_else(not_legal)
        };
        match inst.op {
            _ if !Neon::of(&self.function).has(inst.op, from, ty) => return Err(not_legal()),
            Generic::Bitcast if Class::of(ty) == Class::of(from) => self.rename(result, a),
            Generic::Bitcast => self.bitcast(result, a),
            Generic::Splat => self.splat(result, a),
            Generic::Extract => self.extract(result, a, index(1)?),
            Generic::Insert => self.insert(result, a, inst.arg(1), index(2)?),
            Generic::Shuffle => self.shuffle(result, [a, inst.arg(1)], inst.arg(2)),
            Generic::Select if from.is_vector() => {
                self.simd(result, SimdOp::Bsl, bytes(ty), &[a, inst.arg(1), inst.arg(2)]);
            }
            Generic::Select => self.choose(result, a, inst.arg(1), inst.arg(2)),
            Generic::Binary { op: op @ (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) } => {
                self.shift_lanes(op, result, a, inst.arg(1));
            }
            Generic::Binary { op } => self.binary_on_lanes(op, result, a, inst.arg(1)),
            Generic::MultiplyHigh { signed } => self.high_products(signed, result, a, inst.arg(1)),
            Generic::Bits { op } => self.bits_of_lanes(op, result, a),
            Generic::Reduce { op } => self.reduce(op, result, a),
            Generic::Widen { half, signed } => {
                let narrow = if half == Half::High { self.upper_half(a) } else { a };
                self.lengthen(signed, result, narrow);
            }
            Generic::Narrow { .. } => self.narrow(inst),
            Generic::FloatBinary { op } if ty.lanes() == 1 => self.float_binary(op, inst),
            Generic::FloatUnary { op } if ty.lanes() == 1 => self.float_unary(op, inst),
            Generic::MultiplyAdd if ty.lanes() == 1 => self.float_multiply_add(inst),
            Generic::MultiplyAdd => {
                self.simd(result, SimdOp::Fmla, Shape::of(ty), &[inst.arg(2), a, inst.arg(1)]);
            }
            op => {
                let op = neon::instruction(op).ok_or_else(not_legal)?;
                let args: SmallVec<[Value; 2]> = inst.arg_values().collect();
                self.simd(result, op, Shape::of(from), &args);
            }
        }
        Ok(())
    }

    /// Defines `result` by an Advanced SIMD instruction. Its operands may be integers, which are
    /// moved to vector registers and back.
    pub(super) fn simd(&mut self, result: Value, op: SimdOp, shape: Shape, args: &[Value]) {
        self.simd_with(result, op, shape, 0, args);
    }

    pub(super) fn simd_with(
        &mut self,
        result: Value,
        op: SimdOp,
        shape: Shape,
        immediate: u8,
        args: &[Value],
    ) {
        self.finish(result, Simd { immediate, ..Simd::new(op, shape, args) });
    }

    fn finish(&mut self, result: Value, plain: Simd) {
        let ty = self.ty(result);
        let Simd { op, shape, immediate, lane, args } = self.folded(plain, ty);
        let last = args.len() - 1;
        let place = |(index, &arg): (usize, &Value)| match op.layout() {
            Layout::FromGeneral if index == last => self.register_or_zero(arg),
            // A `movi` is no dearer than the copy that would keep a shared constant safe.
            _ if index == 0 && op.is_tied(shape) && self.is_vector_immediate(arg) => {
                self.own_register(arg)
            }
            _ => self.in_vector_register(arg),
        };
        let args: SmallVec<[Operand; 3]> = args.iter().enumerate().map(place).collect();
        let instruction = Op::Simd { op, shape, immediate, lane };
        if Class::of(ty) == Class::Float || op.layout() == Layout::ToGeneral {
            return self.define(result, instruction, &args);
        }
        let bits = self.compute(super::float::counterpart(ty), instruction, &args);
        self.bitcast(result, bits.value);
    }

    /// The same, for a result that the generic code has no name for.
    fn step(&mut self, ty: Type, plain: Simd) -> Value {
        let result = self.function.values.fresh(ty);
        self.finish(result, plain);
        result
    }

    /// The value whose register holds `value` in its low bits, and whether nothing else uses that.
    fn holder(&self, mut value: Value) -> (Value, bool) {
        let mut is_private = true;
        loop {
            is_private &= !self.definitions.is_shared(value);
            match self.function.values.origin(value) {
                Origin::Replaced(next) => value = next,
                _ => return (value, is_private),
            }
        }
    }

    /// The machine instruction that puts `value` in the low bits of its result.
    fn machine_definition(&self, value: Value) -> Option<&Inst> {
        let (block, index) = self.emitted[self.function.values.resolve(value)]?;
        Some(&self.function.blocks[block].insts[index as usize])
    }

    /// The same, if that is an Advanced SIMD instruction.
    fn made(&self, value: Value) -> Option<Simd> {
        let inst = self.machine_definition(value)?;
        let Op::Simd { op, shape, immediate, lane } = inst.op else { return None };
        let args = inst.args().iter().map(|arg| arg.name()).collect::<Option<_>>()?;
        Some(Simd { op, shape, immediate, lane, args })
    }

    /// Whether `value` is made in this block for one user alone, who may overwrite or replace it.
    fn is_spare(&self, value: Value) -> bool {
        let (holder, is_private) = self.holder(value);
        is_private && self.emitted[holder].is_some_and(|(block, _)| block == self.block)
    }

    fn is_same(&self, a: Value, b: Value) -> bool {
        self.function.values.resolve(a) == self.function.values.resolve(b)
    }
}

fn not_legal() -> Error {
    Error::invalid("an operation on vectors that legalising should have replaced")
}
