//! Selects SIMD128, and then gives all vectors one type.
//!
//! `wasm_simd128.h` spells many instructions as several generic ones, which this puts together again.
//!
//! ```text
//! %x: i32x4 = widen low signed %a
//! %y: i32x4 = widen low signed %b    =>    %p: i64x2 = simd extmul_low_s i32x4 %a, %b
//! %p: i32x4 = mul %x, %y
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Offset, Selector};
use crate::generic::{
    self, BinaryOp, BitsOp, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, Half,
    LanesOp, Op as Generic, Ordering,
};
use crate::intrinsics::Intrinsic;
use crate::ir::{Align, Extension, Feature, Opcode, SideEffect, Type, Value};
use crate::wasm::simd::{Bytes, SimdOp, V128, selected, shape_of};
use crate::wasm::{Function, Op};
use crate::{Error, Result};

/// The opcodes of relaxed SIMD start here.
const FIRST_RELAXED: u32 = 0x100;

/// What selection knows of a function that has vectors.
#[derive(Default)]
pub struct Vectors {
    /// The instructions with no effect that have a vector as an operand, by their results.
    definitions: FxHashMap<Value, generic::Inst>,
    /// The loads of scalars that have one use, and could still be done here.
    loads: FxHashMap<Value, generic::Inst>,
    uses: SecondaryMap<Value, u32>,
}

impl Vectors {
    pub fn of(function: &generic::Function) -> Self {
        let is_noted = |inst: &&generic::Inst| {
            inst.op.side_effect() == SideEffect::None
                && inst.operands().iter().any(|it| function.values.ty(it.value).is_vector())
        };
        let noted = function.insts().filter(is_noted).map(|inst| (inst.result(), inst.clone()));
        Vectors { definitions: noted.collect(), uses: function.use_counts(), ..Self::default() }
    }

    /// Moves past `inst`. A terminator counts as writing, so no load leaves its block.
    pub fn pass(&mut self, inst: &generic::Inst) {
        match inst.op {
            Generic::Load { ordering: Ordering::Plain, .. } if self.uses[inst.result()] == 1 => {
                self.loads.insert(inst.result(), inst.clone());
            }
            op if op.side_effect() == SideEffect::Writes && !self.loads.is_empty() => {
                self.loads = FxHashMap::default();
            }
            _ => {}
        }
    }
}

/// The instruction that does `op`, from a first argument of type `from` to a `to`, with its shape.
pub fn simd_operation(op: Generic, from: Type, to: Type) -> Option<(SimdOp, Type)> {
    use SimdOp as S;
    let by_sign = |signed, if_signed, if_unsigned| if signed { if_signed } else { if_unsigned };
    let are_floats = (from.lane().is_float(), to.lane().is_float());
    let simd = match op {
        Generic::Binary { op } | Generic::Shift { op } => match op {
            BinaryOp::Add => S::Add,
            BinaryOp::Sub => S::Sub,
            BinaryOp::Mul => S::Mul,
            BinaryOp::And => S::And,
            BinaryOp::Or => S::Or,
            BinaryOp::Xor => S::Xor,
            BinaryOp::Shl => S::Shl,
            BinaryOp::AShr => S::ShrS,
            BinaryOp::LShr => S::ShrU,
            _ => return None,
        },
        Generic::Lanes { op } => match op {
            LanesOp::SignedMinimum => S::Min,
            LanesOp::SignedMaximum => S::Max,
            LanesOp::UnsignedMinimum => S::MinU,
            LanesOp::UnsignedMaximum => S::MaxU,
            LanesOp::SignedSaturatingAdd => S::AddSatS,
            LanesOp::UnsignedSaturatingAdd => S::AddSatU,
            LanesOp::SignedSaturatingSub => S::SubSatS,
            LanesOp::UnsignedSaturatingSub => S::SubSatU,
        },
        Generic::Absolute => S::Abs,
        Generic::Bits { op: BitsOp::CountOnes } => S::Popcnt,
        Generic::Compare { relation } => match relation {
            Comparison::Eq => S::Eq,
            Comparison::Ne => S::Ne,
            Comparison::Slt => S::Lt,
            Comparison::Sle => S::Le,
            Comparison::Sgt => S::Gt,
            Comparison::Sge => S::Ge,
            Comparison::Ult => S::LtU,
            Comparison::Ule => S::LeU,
            Comparison::Ugt => S::GtU,
            Comparison::Uge => S::GeU,
        },
        Generic::FloatCompare { relation } => match relation {
            FloatComparison::Oeq => S::Eq,
            FloatComparison::Une => S::Ne,
            FloatComparison::Olt => S::Lt,
            FloatComparison::Ole => S::Le,
            FloatComparison::Ogt => S::Gt,
            FloatComparison::Oge => S::Ge,
            _ => return None,
        },
        Generic::FloatBinary { op } => match op {
            FloatBinaryOp::Add => S::Add,
            FloatBinaryOp::Sub => S::Sub,
            FloatBinaryOp::Mul => S::Mul,
            FloatBinaryOp::Div => S::Div,
            FloatBinaryOp::Minimum => S::Min,
            FloatBinaryOp::Maximum => S::Max,
            _ => return None,
        },
        Generic::FloatUnary { op } => match op {
            FloatUnaryOp::Neg => S::Neg,
            FloatUnaryOp::Abs => S::Abs,
            FloatUnaryOp::Sqrt => S::Sqrt,
            FloatUnaryOp::Ceil => S::Ceil,
            FloatUnaryOp::Floor => S::Floor,
            FloatUnaryOp::Trunc => S::Trunc,
            FloatUnaryOp::Nearest | FloatUnaryOp::RoundExactly | FloatUnaryOp::RoundQuietly => {
                S::Nearest
            }
            _ => return None,
        },
        Generic::IntToFloat { signed } => by_sign(signed, S::ConvertS, S::ConvertU),
        Generic::FloatToInt { signed } | Generic::SaturateToInt { signed } => {
            by_sign(signed, S::TruncSatS, S::TruncSatU)
        }
        Generic::Widen { half, signed } => match (half, are_floats) {
            (Half::Low, (false, false)) => by_sign(signed, S::ExtendLowS, S::ExtendLowU),
            (Half::High, (false, false)) => by_sign(signed, S::ExtendHighS, S::ExtendHighU),
            (Half::Low, (false, true)) => by_sign(signed, S::ConvertLowS, S::ConvertLowU),
            (Half::Low, (true, true)) => S::PromoteLow,
            _ => return None,
        },
        Generic::Narrow { signed } => match are_floats {
            (true, false) => by_sign(signed, S::TruncSatSZero, S::TruncSatUZero),
            (true, true) => S::DemoteZero,
            _ => return None,
        },
        Generic::Bitmask => S::Bitmask,
        _ => return None,
    };
    // Only all lanes at once can be shifted.
    let is_shift = matches!(simd, S::Shl | S::ShrS | S::ShrU);
    let shape =
        if matches!(op, Generic::FloatCompare { .. } | Generic::Bitmask) { from } else { to };
    let exists = simd.opcode(shape).is_some() && is_shift == matches!(op, Generic::Shift { .. });
    exists.then_some((simd, shape))
}

impl Selector<'_> {
    /// Selects `inst` if it is SIMD128's business, and says whether it was.
    pub(super) fn select_vector(&mut self, inst: &generic::Inst) -> Result<bool> {
        let is_vector = |value| self.ty(value).is_vector();
        let has_vector = inst.operands().iter().any(|operand| is_vector(operand.value));
        match inst.op {
            Generic::SignExtendLow { bits } => return Ok(self.extract_signed(inst, bits)),
            Generic::Store { .. } => return Ok(self.store_lane(inst)),
            Generic::Select if !is_vector(inst.arg(0)) => return Ok(false),
            op if !has_vector || op.side_effect() != SideEffect::None => return Ok(false),
            _ => {}
        }
        let (result, x) = (inst.result(), inst.arg(0));
        let (from, to) = (self.ty(x), self.ty(result));
        match inst.op {
            Generic::Intrinsic { intrinsic } => self.simd_intrinsic(inst, intrinsic)?,
            Generic::Bitcast if from.is_vector() && to.is_vector() => {
                self.function.values.replace(result, x);
            }
            Generic::Splat => match self.foldable_load(x, to) {
                Some(load) => self.load_as(result, &load, to.lane(), Extension::None),
                None => self.simd(SimdOp::Splat, shape_of(to), result, &[x]),
            },
            Generic::Extract => {
                let (shape, lane) = (shape_of(from), self.lane(inst.arg(1)));
                self.push(Op::ExtractLane { shape, lane, signed: false }, &[result], &[x]);
            }
            Generic::Insert => self.insert(inst),
            Generic::Shuffle if from == to => self.shuffle(inst),
            Generic::Select => self.select_by_mask(inst),
            op => {
                let (simd, shape) = simd_operation(op, from, to)
                    .ok_or_else(|| Error::invalid(format!("wasm has no {op:?} for an {from}")))?;
                self.compute(inst, simd, shape);
            }
        }
        Ok(true)
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values.ty(value)
    }

    fn lane(&self, index: Value) -> u8 {
        self.function.values.as_constant(index).expect("`split-vectors` leaves constants") as u8
    }

    fn simd(&mut self, op: SimdOp, shape: Type, result: Value, args: &[Value]) {
        self.push(Op::Simd { op, shape }, &[result], args);
    }

    /// The vector that has the bits of `value` and is no `bitcast`.
    fn uncast(&self, mut value: Value) -> Value {
        for _ in 0..super::MAX_FOLDS {
            match self.definition(value) {
                Some(inst) if inst.op == Generic::Bitcast => value = inst.arg(0),
                _ => break,
            }
        }
        value
    }

    fn definition(&self, value: Value) -> Option<&generic::Inst> {
        self.vectors.as_ref()?.definitions.get(&value)
    }

    fn has_bits(&self, value: Value, bits: u128) -> bool {
        self.function.values.vector_bits(self.uncast(value)) == Some(bits)
    }

    /// The vector of which `value` is the complement.
    fn complemented(&self, value: Value) -> Option<Value> {
        let inst = self.definition(self.uncast(value))?;
        let is_not = inst.op == Generic::Binary { op: BinaryOp::Xor }
            && self.has_bits(inst.arg(1), u128::MAX);
        is_not.then(|| inst.arg(0))
    }

    /// An operation of the table, or one that also does what its arguments were made by.
    fn compute(&mut self, inst: &generic::Inst, op: SimdOp, shape: Type) {
        let result = inst.result();
        let args: SmallVec<[Value; 2]> = inst.arg_values().collect();
        match (op, &args[..]) {
            (SimdOp::Xor, &[x, y]) if self.has_bits(y, u128::MAX) => {
                self.simd(SimdOp::Not, shape, result, &[x]);
            }
            (SimdOp::And, &[x, y] | &[y, x]) if let Some(cleared) = self.complemented(y) => {
                self.simd(SimdOp::AndNot, shape, result, &[x, cleared]);
            }
            (SimdOp::Sub, &[x, y]) if self.has_bits(x, 0) && !shape.lane().is_float() => {
                self.simd(SimdOp::Neg, shape, result, &[y]);
            }
            (SimdOp::Mul, &[x, y]) if let Some((op, factors)) = self.extended_factors(x, y) => {
                self.simd(op, shape, result, &factors);
            }
            (SimdOp::ExtendLowS | SimdOp::ExtendLowU, &[x])
                if let Some(load) = self.loaded_half(x) =>
            {
                let extension =
                    if op == SimdOp::ExtendLowS { Extension::Sign } else { Extension::Zero };
                self.load_as(result, &load, self.ty(x).lane().filling(64), extension);
            }
            // These make one half of the result, and zeros above it.
            (SimdOp::DemoteZero | SimdOp::TruncSatSZero | SimdOp::TruncSatUZero, &[low, high]) => {
                if self.has_bits(high, 0) {
                    return self.simd(op, shape, result, &[low]);
                }
                let halves = [low, high].map(|half| {
                    let narrow = self.function.values.fresh(V128);
                    self.simd(op, shape, narrow, &[half]);
                    narrow
                });
                let lanes = Bytes(std::array::from_fn(|at| (at + at / 8 * 8) as u8));
                self.push(Op::Shuffle { lanes }, &[result], &halves);
            }
            _ => self.simd(op, shape, result, &args),
        }
    }

    /// The multiplication that extends its factors as `x` and `y` were extended, and those factors.
    fn extended_factors(&self, x: Value, y: Value) -> Option<(SimdOp, [Value; 2])> {
        let (x, y) = (self.definition(x)?, self.definition(y)?);
        let op = match x.op {
            _ if x.op != y.op || self.ty(x.result()).lane().is_float() => return None,
            Generic::Widen { half: Half::Low, signed: true } => SimdOp::ExtmulLowS,
            Generic::Widen { half: Half::Low, signed: false } => SimdOp::ExtmulLowU,
            Generic::Widen { half: Half::High, signed: true } => SimdOp::ExtmulHighS,
            Generic::Widen { half: Half::High, signed: false } => SimdOp::ExtmulHighU,
            _ => return None,
        };
        Some((op, [x.arg(0), y.arg(0)]))
    }

    /// `b < a ? b : a` is a pseudo-minimum, and `a < b ? b : a` a pseudo-maximum.
    fn select_by_mask(&mut self, inst: &generic::Inst) {
        let (result, mask, b, a) = (inst.result(), inst.arg(0), inst.arg(1), inst.arg(2));
        let less = Generic::FloatCompare { relation: FloatComparison::Olt };
        let compared = self.definition(mask).filter(|it| it.op == less);
        let shape = shape_of(self.ty(result));
        match compared.map(|it| (it.arg(0), it.arg(1))) {
            Some(pair) if pair == (b, a) => self.simd(SimdOp::Pmin, shape, result, &[a, b]),
            Some(pair) if pair == (a, b) => self.simd(SimdOp::Pmax, shape, result, &[a, b]),
            _ => self.simd(SimdOp::Bitselect, shape, result, &[b, a, mask]),
        }
    }

    fn shuffle(&mut self, inst: &generic::Inst) {
        let values = &self.function.values;
        let (ty, first) = (self.ty(inst.result()), inst.arg(0));
        let size = ty.lane().bytes() as usize;
        // Naming one vector twice is shorter than making up another.
        let (second, count) = match values.is_undefined(inst.arg(1)) {
            true => (first, ty.lanes()),
            false => (inst.arg(1), 2 * ty.lanes()),
        };
        let mask: SmallVec<[usize; 16]> =
            values.shuffle_mask(inst.arg(2)).map(|lane| lane.unwrap_or(0) % count).collect();
        let lanes = Bytes(std::array::from_fn(|at| (mask[at / size] * size + at % size) as u8));
        self.push(Op::Shuffle { lanes }, &[inst.result()], &[first, second]);
    }

    fn insert(&mut self, inst: &generic::Inst) {
        let (result, vector, scalar) = (inst.result(), inst.arg(0), inst.arg(1));
        let (shape, lane) = (shape_of(self.ty(result)), self.lane(inst.arg(2)));
        if let Some(load) = self.foldable_load(scalar, shape) {
            if lane == 0 && shape.lane_bits() >= 32 && self.has_bits(vector, 0) {
                return self.load_as(result, &load, shape.lane(), Extension::Zero);
            }
            let (address, align, offset) = self.lane_address(&load);
            let op = Op::LoadLane { shape, lane, align, offset };
            return self.push(op, &[result], &[address, vector]);
        }
        self.push(Op::ReplaceLane { shape, lane }, &[result], &[vector, scalar]);
    }

    /// The vector, its shape and the lane, if `scalar` is a lane that is `bits` wide.
    fn extracted(&self, scalar: Value, bits: u32) -> Option<(Value, Type, u8)> {
        let inst = self.definition(scalar).filter(|inst| inst.op == Generic::Extract)?;
        let shape = shape_of(self.ty(inst.arg(0)));
        (shape.lane_bits() == bits).then(|| (inst.arg(0), shape, self.lane(inst.arg(1))))
    }

    fn extract_signed(&mut self, inst: &generic::Inst, bits: u8) -> bool {
        let lane = self.extracted(inst.arg(0), bits.into());
        let Some((vector, shape, lane)) = lane.filter(|_| bits < 32) else { return false };
        self.push(Op::ExtractLane { shape, lane, signed: true }, &[inst.result()], &[vector]);
        true
    }

    fn store_lane(&mut self, inst: &generic::Inst) -> bool {
        let Generic::Store { memory, ordering: Ordering::Plain, .. } = inst.op else {
            return false;
        };
        let Some((vector, shape, lane)) = self.extracted(inst.arg(1), memory.bits()) else {
            return false;
        };
        let (address, align, offset) = self.lane_address(inst);
        self.push(Op::StoreLane { shape, lane, align, offset }, &[], &[address, vector]);
        true
    }

    /// The load that gives `scalar`, if it reads one lane of a `ty` and can be done here instead.
    fn foldable_load(&self, scalar: Value, ty: Type) -> Option<generic::Inst> {
        let load = self.vectors.as_ref()?.loads.get(&scalar)?;
        let is_lane =
            matches!(load.op, Generic::Load { memory, .. } if memory.bits() == ty.lane_bits());
        is_lane.then(|| load.clone())
    }

    /// The same for the low half of `vector`.
    fn loaded_half(&self, vector: Value) -> Option<generic::Inst> {
        let insert = self.definition(self.uncast(vector))?;
        let ty = self.ty(insert.result());
        let is_low =
            insert.op == Generic::Insert && ty.lanes() == 2 && self.lane(insert.arg(2)) == 0;
        self.foldable_load(insert.args().get(1).filter(|_| is_low)?.value, ty)
    }

    /// Does `load` as one of the loads that give a whole vector.
    fn load_as(&mut self, result: Value, load: &generic::Inst, memory: Type, extension: Extension) {
        let mut address = load.arg(0);
        let Offset { symbol, offset } = self.fold_address(&mut address);
        let align = alignment(load.op);
        let op = Op::Load { memory, extension, align, volatile: false, symbol, offset };
        self.push(op, &[result], &[address]);
    }

    /// The address, alignment and offset for an access of one lane. Its offset has no relocation.
    fn lane_address(&mut self, access: &generic::Inst) -> (Value, Align, u32) {
        let mut address = access.arg(0);
        match self.fold_address(&mut address) {
            Offset { symbol: None, offset } => (address, alignment(access.op), offset),
            _ => (access.arg(0), alignment(access.op), 0),
        }
    }

    fn simd_intrinsic(&mut self, inst: &generic::Inst, intrinsic: Intrinsic) -> Result<()> {
        if intrinsic.opcode() >= FIRST_RELAXED && !self.cx.module.has_feature(Feature::RelaxedSimd)
        {
            let name = intrinsic.name();
            return Err(Error::unsupported(format!("`llvm.{name}` without `relaxed-simd`")));
        }
        let args: SmallVec<[Value; 3]> = inst.arg_values().collect();
        self.push(Op::Intrinsic { intrinsic }, &[inst.result()], &args);
        Ok(())
    }
}

/// That of a load or a store, which wasm lets be at most the natural one.
fn alignment(op: Generic) -> Align {
    match op {
        Generic::Load { memory, align, .. } | Generic::Store { memory, align, .. } => {
            align.min(Align::of(memory))
        }
        _ => Align::BYTE,
    }
}

/// Makes every vector a [`V128`], so that any two can share a local.
pub fn unify_types(function: &mut Function) {
    function.apply_replacements();
    let values = &mut function.values;
    for value in values.iter() {
        let ty = values.ty(value);
        if !ty.is_legal_vector() || ty.bits() != 128 || ty == V128 {
            continue;
        }
        match values.vector_bits(value) {
            Some(bits) if !values.is_undefined(value) => {
                let same = values.vector_of_bits(V128, bits);
                values.set_origin(value, values.origin(same));
            }
            // It lists addresses, and has left the code.
            None if values.is_immediate(value) => continue,
            _ => {}
        }
        values.set_type(value, V128);
    }
    let signature = &mut function.signature;
    for param in signature.params.iter_mut().chain(&mut signature.results) {
        param.ty = selected(param.ty);
    }
}
