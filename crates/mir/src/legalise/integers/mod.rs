//! `legalise-integers`: leaves only `i32`, `i64` and the floats that the target has registers for.
//!
//! A narrow integer or an `f16` moves into the low bits of an `i32` or `i64`, and a wide one into several
//! `i64` limbs, as does an `f128` on wasm. So does any float in a function with only general registers. The bits above its width are junk until an operation
//! needs them; what is known about them saves most of that work.
//!
//! ```text
//! %c:i8 = add %a, %b              %c:i32 = add %a, %b
//! %t:i1 = cmp ult %c, 10    =>    %m:i32 = and %c, 255
//!                                 %t:i32 = cmp ult %m, 10
//! ```

mod boundaries;
mod extension;
mod memory;
mod narrow;
mod wide;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub use boundaries::legal_signature;
use extension::Known;

use crate::analysis::Cfg;
use crate::generic::{Builder, Function, Inst, Op};
use crate::ir::{
    Architecture, Attribute, Extension, Immediate, Opcode, Origin, Type, Value, sized_map,
};
use crate::pass::Context;
use crate::{Error, Result};

/// How many values a function may grow to: so many for each that it had, and so many more. One
/// multiplication of the widest integers makes tens of thousands.
const GROWTH: usize = 16;
const SPARE_VALUES: usize = 1 << 19;

/// More than most blocks make.
const USUAL_EXTENSIONS: usize = 64;

/// The registers that hold one value, low first.
type Limbs = SmallVec<[Value; 2]>;

struct Legaliser<'a> {
    b: Builder<'a>,
    known: SecondaryMap<Value, Known>,
    /// The extensions that the current block has made, by register, width and signedness.
    extended: FxHashMap<(Value, u32, bool), Value>,
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let cfg = Cfg::new(function);
    let (entry, most) = (function.entry(), GROWTH * function.values.count() + SPARE_VALUES);
    // There is room for the values that it will add.
    let known = sized_map(2 * function.values.count());
    let b = Builder { truth: Type::I32, ..Builder::new(cx.module, function, entry) };
    let mut legaliser = Legaliser { b, known, extended: FxHashMap::default() };
    let mut old = Vec::new();
    for &block in cfg.order() {
        legaliser.b.block = block;
        // Clearing takes time in proportion to capacity, which one long block may have raised.
        legaliser.extended.clear();
        legaliser.extended.shrink_to(USUAL_EXTENSIONS);
        legaliser.parameters();
        old.append(&mut legaliser.b.function.blocks[block].insts);
        for inst in old.drain(..) {
            let site = inst.from.site.expand();
            legaliser.instruction(inst).map_err(|error| error.at(site))?;
            if legaliser.b.function.values.count() > most {
                let message = format!("wide integers need over {most} operations");
                return Err(Error::limit(message).at(site));
            }
        }
    }
    let architecture = cx.module.architecture;
    for signature in function.signatures.values_mut().chain([&mut function.signature]) {
        *signature = legal_signature(std::mem::take(signature), architecture);
    }
    Ok(())
}

/// The type and number of the registers that hold a `ty`.
pub fn registers(ty: Type, architecture: Architecture) -> (Type, u32) {
    match ty {
        Type::Int(bits @ 65..) => (Type::I64, u32::from(bits).div_ceil(64)),
        Type::F128 if !architecture.description().has_quad_registers => (Type::I64, 2),
        _ => (ty.widened(), 1),
    }
}

impl Legaliser<'_> {
    fn registers(&self, ty: Type) -> (Type, u32) {
        let is_soft = ty.is_float() && self.b.function.has(Attribute::GeneralRegistersOnly);
        registers(if is_soft { Type::int(ty.bits()) } else { ty }, self.b.module.architecture)
    }

    fn is_legal(&self, value: Value) -> bool {
        match self.b.ty(value) {
            Type::I32 | Type::I64 => true,
            ty => self.registers(ty).0 == ty,
        }
    }

    fn bits(&self, value: Value) -> u32 {
        self.b.ty(value).bits()
    }

    /// The registers of a value of the input, whose definition has been legalised.
    fn limbs(&mut self, value: Value) -> Limbs {
        let (ty, count) = self.registers(self.b.ty(value));
        let values = &mut self.b.function.values;
        if let Some(parts) = values.parts(value) {
            return parts.into();
        }
        match values.as_immediate(value) {
            Some(_) if values.ty(value) == ty => smallvec![value],
            Some(Immediate::Wide { .. }) => {
                let limbs: SmallVec<[u64; 2]> = values.limbs(value).unwrap_or_default().into();
                limbs.iter().map(|&limb| values.constant(ty, limb)).collect()
            }
            Some(immediate) => (0..count).map(|_| values.immediate(ty, immediate)).collect(),
            None => smallvec![values.resolve(value)],
        }
    }

    /// The lowest register of a value of the input.
    fn low(&mut self, value: Value) -> Value {
        let values = &self.b.function.values;
        match values.origin(value) {
            Origin::Split { .. } | Origin::Immediate(_) if !self.is_legal(value) => {
                self.limbs(value)[0]
            }
            _ => values.resolve(value),
        }
    }

    /// Says which registers hold a value of the input.
    fn define(&mut self, value: Value, limbs: &[Value]) {
        match *limbs {
            [same] if same == value => {}
            [register] => self.b.function.values.replace(value, register),
            _ => self.b.function.values.split(value, limbs),
        }
    }

    /// Gives a value of the input new registers, for the caller to define as `extension` says.
    fn allocate(&mut self, value: Value, extension: Extension) -> Limbs {
        if self.is_legal(value) {
            return smallvec![value];
        }
        let (ty, count) = self.registers(self.b.ty(value));
        let limbs: Limbs = (0..count).map(|_| self.b.function.values.fresh(ty)).collect();
        self.known[limbs[limbs.len() - 1]] = Known::extended(top_bits(self.bits(value)), extension);
        self.define(value, &limbs);
        limbs
    }

    fn instruction(&mut self, mut inst: Inst) -> Result<()> {
        self.b.from = inst.from;
        let is_legal = inst.operands().iter().all(|operand| self.is_legal(operand.value));
        if inst.op.is_terminator() {
            self.edges();
        }
        match inst.op {
            Op::Jump | Op::Branch => self.branch(inst),
            Op::Load { .. } => self.load(inst, is_legal)?,
            Op::Store { .. } => self.store(inst, is_legal)?,
            _ if is_legal => self.keep(inst),
            Op::Call { .. }
            | Op::Return
            | Op::Keep
            | Op::Assembly { .. }
            | Op::Intrinsic { .. } => self.boundary(&inst)?,
            Op::AtomicUpdate { .. } | Op::CompareExchange { .. } => self.atomic(&inst)?,
            Op::MemoryFill { .. } => {
                inst.args_mut()[1] = self.low(inst.arg(1)).into();
                self.keep(inst);
            }
            Op::ZeroExtend | Op::SignExtend | Op::Truncate => {
                let (ty, signed) = (self.b.ty(inst.result()), inst.op == Op::SignExtend);
                let limbs = self.resize(inst.arg(0), ty, signed);
                self.define(inst.result(), &limbs);
            }
            Op::Select => self.select(&inst),
            Op::Splat | Op::Insert | Op::Extract | Op::Reduce { .. } => self.lane(inst),
            Op::Pin => {
                let limbs = self.limbs(inst.arg(0)).into_iter();
                let pinned: Limbs =
                    limbs.map(|it| self.b.emit(Op::Pin, self.b.ty(it), &[it])).collect();
                self.define(inst.result(), &pinned);
            }
            _ if inst.operands().iter().any(|operand| self.bits(operand.value) > 64) => {
                let limbs = self.wide(&inst).ok_or_else(|| unexpected(&inst))?;
                self.define(inst.result(), &limbs);
            }
            _ => {
                let register = self.narrow(&inst).ok_or_else(|| unexpected(&inst))?;
                self.define(inst.result(), &[register]);
            }
        }
        Ok(())
    }

    /// Keeps an instruction whose types are legal.
    fn keep(&mut self, mut inst: Inst) {
        for arg in inst.args_mut() {
            arg.value = self.b.function.values.resolve(arg.value);
        }
        match inst.op {
            Op::Binary { op } => {
                self.known[inst.result()] = self.known_of(op, inst.arg(0), inst.arg(1));
            }
            Op::Bitmask => {
                let lanes = self.b.ty(inst.arg(0)).lanes() as u32;
                self.known[inst.result()] = Known::extended(lanes, Extension::Zero);
            }
            _ => {}
        }
        self.b.push(inst);
    }

    /// A narrow lane goes into a vector from the low bits of a register, and comes out zero-extended.
    fn lane(&mut self, mut inst: Inst) {
        for arg in inst.args_mut() {
            arg.value = self.low(arg.value);
        }
        inst.results_mut()[0] = self.allocate(inst.result(), Extension::Zero)[0].into();
        self.b.push(inst);
    }

    fn select(&mut self, inst: &Inst) {
        let truth = self.extend_narrow(inst.arg(0), Extension::Zero);
        let pairs = self.limbs(inst.arg(1)).into_iter().zip(self.limbs(inst.arg(2)));
        let mut limbs = Limbs::new();
        for (if_true, if_false) in pairs {
            let chosen = self.b.select(truth, if_true, if_false);
            if chosen != if_true && chosen != if_false {
                self.known[chosen] = self.known(if_true).either(self.known(if_false));
            }
            limbs.push(chosen);
        }
        self.define(inst.result(), &limbs);
    }
}

/// How many bits of its highest register an integer of `bits` bits fills.
fn top_bits(bits: u32) -> u32 {
    (bits - 1) % 64 + 1
}

fn unexpected(inst: &Inst) -> Error {
    Error::unsupported(format!("{:?} on an integer of this width", inst.op))
}
