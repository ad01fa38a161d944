//! Calls of LLVM's intrinsics, which become operations, short sequences or calls of libm.

mod float;
mod integer;
mod lanewise;
pub mod library;
mod machine;
mod masked;
mod names;
mod neon;
mod operands;
mod registers;
mod strict;
mod system;
mod tabled;
mod vectors;

use smallvec::smallvec;
use varloc_mir::generic::{BinaryOp, Boundary, Builder, CallKind, FloatUnaryOp, Op};
use varloc_mir::ir::{Align, Type, Value, Vector};
use varloc_mir::prepare::unknown_answer;

use super::call::{Argument, Arguments, CallSite};
use super::exceptions::Exceptional;
use super::references::Referential;
use super::{Lowering, Members, Typed, bfloat, routine_name};
use crate::error::{Fault, Result};
use crate::lower::promises::routine_signature;
use crate::model::{Class, Scalar, Shape, Ty};
pub use lanewise::Lanewise;
use library::Routine;
pub use library::declare_library;
use machine::Machine;
use masked::Spacing;
use neon::Neon;
use strict::Strict;
use system::System;
use vectors::OnVectors;

/// Reads a stack trace of JavaScript's, since a wasm function cannot see its return address.
pub const EMSCRIPTEN_RETURN_ADDRESS: &str = "emscripten_return_address";

#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    Exception(Exceptional),
    Reference(Referential),
    /// A hint, with no result or one that nothing reads.
    Ignored,
    /// Starts or ends the lifetime of the object that its last argument points to.
    Lifetime(Boundary),
    /// Gives its first argument.
    Identity,
    /// The same, which most likely equals its second.
    Expect,
    /// Always gives this.
    Constant(u64),
    IsConstant,
    ObjectSize,
    Lanewise(Lanewise),
    /// Combines all lanes of a vector, after a first argument if there is one.
    Reduce(Lanewise),
    Overflow {
        op: BinaryOp,
        signed: bool,
    },
    ThreeWay {
        signed: bool,
    },
    SaturatingToInt {
        signed: bool,
    },
    /// wasm's conversion, which traps on what is out of range.
    TrappingToInt {
        signed: bool,
    },
    /// The number of zero lanes before the first other.
    LeadingZeroLanes,
    OnVectors(OnVectors),
    MaskedLoad(Spacing),
    MaskedStore(Spacing),
    /// wasm's shuffle of two vectors of bytes, with an argument for each index.
    ShuffleBytes,
    Neon(Neon),
    /// The name of some rows in the target's tables.
    Tabled(&'static str),
    System(System),
    /// A wasm operation on memory 0, with this many more arguments.
    OnMemory(Op, usize),
    IsClass,
    /// `lround` or `lrint`: this rounding, and a conversion.
    RoundToInt(FloatUnaryOp),
    Library(Routine),
    PointerMask,
    LoadRelative,
    MemoryCopy {
        overlapping: bool,
        inline: bool,
    },
    MemoryFill {
        inline: bool,
    },
    /// Any argument is the number of a sanitizer's check.
    Trap {
        resumable: bool,
    },
    VaCopy,
    /// An operation with no result, and this many pointers as arguments.
    Perform(Op, usize),
    /// An operation that gives a pointer, and takes nothing.
    Address(Op),
    Machine(Machine),
    Strict(Strict),
    Keep,
}

/// A call whose arguments have been lowered.
struct Call {
    result: Ty,
    arguments: Arguments,
}

impl Lowering<'_, '_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, site: &CallSite) -> Result<Typed> {
        let mut call = Call { result: site.call.result, arguments: Arguments::new() };
        if call.result != Ty::Void {
            self.types.check_value(call.result, self.pos)?;
        }
        self.arguments(site, &mut call.arguments)?;
        // The bundles of `llvm.assume` are what it assumes.
        if !matches!(intrinsic, Intrinsic::Ignored) {
            self.funclet(site)?;
        }
        match (intrinsic, &site.attributes.trap_function) {
            (Intrinsic::Trap { .. }, Some(name)) => self.call_for_trap(name, &call),
            (Intrinsic::Machine(Machine::ReturnAddress), _)
                if self.context.target.triple.is_emscripten =>
            {
                let depth = self.size_argument(&call, 0, false)?;
                let address = self.b.call_routine(EMSCRIPTEN_RETURN_ADDRESS, Type::I32, &[depth]);
                Ok(Typed::single(Ty::POINTER, address))
            }
            (
                Intrinsic::Reduce(_)
                | Intrinsic::SaturatingToInt { .. }
                | Intrinsic::TrappingToInt { .. }
                | Intrinsic::IsClass
                | Intrinsic::RoundToInt(_)
                | Intrinsic::Library(_),
                _,
            ) if call.arguments.iter().any(|it| bfloat::is_in(it.value.ty)) => {
                self.expand_in_floats(intrinsic, site, call)
            }
            _ => self.expand(intrinsic, site, &call),
        }
    }

    /// Expands an intrinsic with `float` in the place of `bfloat`.
    fn expand_in_floats(
        &mut self,
        intrinsic: Intrinsic,
        site: &CallSite,
        mut call: Call,
    ) -> Result<Typed> {
        let ty = call.result;
        if self.types.shape(ty).is_some() {
            return Err(self.unsupported("this intrinsic on `bfloat`"));
        }
        call.result = bfloat::working_type(ty);
        for Argument { value, .. } in
            call.arguments.iter_mut().filter(|it| bfloat::is_in(it.value.ty))
        {
            let wide = bfloat::unpacked(&mut self.b, value.members[0], value.ty);
            *value = Typed::single(bfloat::working_type(value.ty), wide);
        }
        let result = self.expand(intrinsic, site, &call)?;
        self.types.check_same(call.result, result.ty, self.pos)?;
        Ok(Typed::single(ty, bfloat::packed(&mut self.b, result.members[0], ty)))
    }

    /// `-ftrap-function`. A sanitizer's trap passes the number of its check.
    fn call_for_trap(&mut self, name: &str, call: &Call) -> Result<Typed> {
        let symbol = self.b.module.symbols.find(routine_name(name)).ok_or_else(|| {
            self.unsupported("a `trap-func-name` that is not declared, outside an attribute group")
        })?;
        let check = self.check_number(call)?.map(|check| self.b.constant(Type::I32, check.into()));
        let signature = routine_signature(check.map(|_| Type::I32).as_slice(), &[]);
        let callee = self.b.symbol_address(symbol);
        self.b.call(callee, signature, CallKind::Plain, check.as_slice());
        Ok(Typed::void())
    }

    fn check_number(&self, call: &Call) -> Result<Option<u8>> {
        let number = || self.constant_argument(call, 0).map(|number| number as u8);
        (!call.arguments.is_empty()).then(number).transpose()
    }

    fn expand(&mut self, intrinsic: Intrinsic, site: &CallSite, call: &Call) -> Result<Typed> {
        match intrinsic {
            Intrinsic::Exception(_) | Intrinsic::Ignored => Ok(self.uniform(call.result, 0)),
            Intrinsic::Reference(which) => self.referential(which, &call.arguments),
            Intrinsic::Lifetime(boundary) => {
                let address =
                    self.pointer_argument(call, call.arguments.len().saturating_sub(1))?;
                self.b.perform(Op::Lifetime { boundary }, &[address]);
                Ok(Typed::void())
            }
            Intrinsic::Identity => Ok(self.argument(call, 0)?.value.clone()),
            Intrinsic::Expect => {
                let [actual, expected] = [self.argument(call, 0)?, self.argument(call, 1)?];
                self.expect(&actual.value, &expected.value);
                Ok(actual.value.clone())
            }
            Intrinsic::Constant(bits) => Ok(self.uniform(call.result, bits)),
            Intrinsic::IsConstant => Ok(match &self.argument(call, 0)?.value {
                Typed { ty: Ty::Scalar(_), members } => {
                    self.query(Op::IsConstant, Type::I1, members[0])
                }
                _ => self.uniform(call.result, 0),
            }),
            Intrinsic::ObjectSize => {
                let minimum = self.constant_argument(call, 1)? != 0;
                let dynamic = call.arguments.len() > 3 && self.constant_argument(call, 3)? != 0;
                let (ty, address) = (self.integer_result(call)?, self.pointer_argument(call, 0)?);
                Ok(self.query(Op::ObjectSize { minimum, dynamic }, ty, address))
            }
            Intrinsic::Lanewise(op) => self.lanewise(op, call),
            Intrinsic::Reduce(op) => self.reduce(op, call),
            Intrinsic::Overflow { op, signed } => self.overflow(op, signed, call),
            Intrinsic::ThreeWay { signed } => {
                let (left, ty) =
                    (self.argument_of(call, 0, Class::Integer)?, self.integer_result(call)?);
                let (x, y) = (left.members[0], self.argument_as(call, 1, left.ty)?.members[0]);
                Ok(self.computed(|b| integer::three_way(b, signed, ty, x, y)))
            }
            Intrinsic::SaturatingToInt { signed } => {
                let (x, ty) = (self.float_argument(call)?, self.integer_result(call)?);
                Ok(self.computed(|b| float::saturating_to_int(b, signed, ty, x)))
            }
            Intrinsic::TrappingToInt { signed } => self.trapping_to_int(signed, call),
            Intrinsic::LeadingZeroLanes => {
                let (vector, ty) =
                    (self.argument_of(call, 0, Class::Integer)?, self.integer_result(call)?);
                let count = integer::leading_zero_lanes(&mut self.b, ty, vector.members[0]);
                Ok(Typed::single(ty.into(), count))
            }
            Intrinsic::OnVectors(which) => self.on_vectors(which, call),
            Intrinsic::Neon(neon) => self.neon(neon, call),
            Intrinsic::Tabled(name) => self.tabled(name, call.result, &call.values()),
            Intrinsic::System(which) => self.system(which, site, call),
            Intrinsic::MaskedLoad(spacing) => self.masked_load(spacing, call),
            Intrinsic::MaskedStore(spacing) => self.masked_store(spacing, call),
            Intrinsic::ShuffleBytes => self.shuffle_bytes(call),
            Intrinsic::OnMemory(op, count) => {
                if self.constant_argument(call, 0)? != 0 {
                    return Err(self.unsupported("a memory other than the first"));
                }
                let args = (1..=count).map(|index| self.size_argument(call, index, false));
                let args: Members = args.collect::<Result<_>>()?;
                Ok(Typed::single(Ty::I32, self.b.emit(op, Type::I32, &args)))
            }
            Intrinsic::IsClass => {
                let (x, classes) = (self.float_argument(call)?, self.constant_argument(call, 1)?);
                Ok(self.computed(|b| float::is_class(b, x, classes)))
            }
            Intrinsic::RoundToInt(op) => {
                let (x, ty) = (self.float_argument(call)?, self.integer_result(call)?);
                Ok(self.computed(|b| float::round_to_int(b, op, ty, x)))
            }
            Intrinsic::Library(routine) => self.library_call(routine, call),
            Intrinsic::PointerMask => {
                let address = self.argument_of(call, 0, Class::Pointer)?;
                let mask =
                    self.argument_as(call, 1, address.ty.with_lane(self.b.pointer().into()))?;
                let masked = self.b.binary(BinaryOp::And, address.members[0], mask.members[0]);
                Ok(Typed::single(address.ty, masked))
            }
            Intrinsic::LoadRelative => self.load_relative(call),
            Intrinsic::MemoryCopy { overlapping, inline } => {
                let args = [self.pointer_argument(call, 0)?, self.pointer_argument(call, 1)?];
                let align = alignment(call, 0).min(alignment(call, 1));
                let volatile = self.is_volatile(call);
                self.on_memory(Op::MemoryCopy { align, overlapping, inline, volatile }, args, call)
            }
            Intrinsic::MemoryFill { inline } => {
                let byte = self.argument_as(call, 1, Ty::I8)?.members[0];
                let args = [self.pointer_argument(call, 0)?, byte];
                let (align, volatile) = (alignment(call, 0), self.is_volatile(call));
                self.on_memory(Op::MemoryFill { align, inline, volatile }, args, call)
            }
            Intrinsic::Trap { resumable } => {
                self.b.perform(Op::Trap { resumable, check: self.check_number(call)? }, &[]);
                Ok(Typed::void())
            }
            Intrinsic::VaCopy => self.copy_list(call),
            Intrinsic::Perform(Op::VaStart, _) if self.b.function.signature.fixed.is_none() => {
                Err(self.malformed("only a variadic function can call `va_start`"))
            }
            Intrinsic::Perform(op, count) => {
                let args = (0..count).map(|index| self.pointer_argument(call, index));
                let args: Members = args.collect::<Result<_>>()?;
                self.b.perform(op, &args);
                Ok(Typed::void())
            }
            Intrinsic::Address(op) => {
                Ok(Typed::single(Ty::POINTER, self.b.emit(op, self.b.pointer(), &[])))
            }
            Intrinsic::Machine(op) => self.machine(op, call),
            Intrinsic::Strict(op) => self.strict(op, call, site),
            Intrinsic::Keep => {
                self.b.perform(Op::Keep, &call.values());
                Ok(Typed::void())
            }
        }
    }

    /// Asks the optimiser about `subject`, if one follows.
    fn query(&mut self, op: Op, ty: Type, subject: Value) -> Typed {
        match self.context.options.is_for_optimiser {
            true => self.computed(|b| b.emit(op, ty, &[subject])),
            false => self.computed(|b| unknown_answer(b, op, ty)),
        }
    }

    /// The numbers that `compute` gives, with the type that they turn out to have.
    fn computed(&mut self, compute: impl FnOnce(&mut Builder) -> Value) -> Typed {
        let value = compute(&mut self.b);
        Typed::single(self.b.ty(value).into(), value)
    }

    /// A value of type `ty` with `bits` in each scalar.
    pub(super) fn uniform(&mut self, ty: Ty, bits: u64) -> Typed {
        let members =
            self.types.value_types(ty).iter().map(|&ty| self.b.constant(ty, bits)).collect();
        Typed { ty, members }
    }

    fn lanewise(&mut self, op: Lanewise, call: &Call) -> Result<Typed> {
        let ty = self.argument_of(call, 0, op.class())?.ty;
        let operand = |index| Ok(self.argument_as(call, index, ty)?.members[0]);
        let operands: Members = (0..op.arity()).map(operand).collect::<Result<_>>()?;
        let bits = self.b.ty(operands[0]).lane_bits();
        if !op.accepts(bits) {
            return Err(self.malformed(format!("type error: this cannot work on {bits} bits")));
        }
        Ok(Typed::single(ty, op.apply_as(&mut self.b, ty, &operands)))
    }

    fn reduce(&mut self, op: Lanewise, call: &Call) -> Result<Typed> {
        let has_start = call.arguments.len() > 1;
        let vector = self.argument_of(call, has_start.into(), op.class())?.members[0];
        let start = has_start.then(|| self.argument_as(call, 0, self.b.ty(vector).lane().into()));
        let start = start.transpose()?.map(|start| start.members[0]);
        Ok(self.computed(|b| op.reduce(b, start, vector)))
    }

    fn overflow(&mut self, op: BinaryOp, signed: bool, call: &Call) -> Result<Typed> {
        let left = self.argument_of(call, 0, Class::Integer)?;
        let (x, y) = (left.members[0], self.argument_as(call, 1, left.ty)?.members[0]);
        let widest = if self.b.ty(x).is_vector() { Vector::MAX_LANE_BITS } else { Type::MAX_BITS };
        if op == BinaryOp::Mul && self.b.ty(x).lane_bits() > widest / 2 {
            return Err(Fault::limit(self.pos, "checked multiplication of integers this wide"));
        }
        let (result, flag) = integer::with_overflow(&mut self.b, op, signed, x, y);
        let ty = self.pair_result(call, [left.ty, left.ty.with_lane(Scalar::I1)])?;
        Ok(Typed { ty, members: smallvec![result, flag] })
    }

    fn library_call(&mut self, routine: Routine, call: &Call) -> Result<Typed> {
        let value = self.argument_of(call, 0, Class::Float)?;
        match routine {
            Routine::Power | Routine::Scale => {
                let exponent = self.exponent_argument(call, value.ty)?;
                let one = |b: &mut Builder, args: &[Value]| {
                    library::with_exponent(b, routine, args[0], args[1])
                };
                Ok(self.computed(|b| b.lane_by_lane(&[value.members[0], exponent], one)))
            }
            Routine::Frexp | Routine::Modf | Routine::SineCosine => {
                let (Ty::Scalar(_), Some(Shape::Struct { .. })) =
                    (value.ty, self.types.shape(call.result))
                else {
                    return Err(self.unsupported("this intrinsic on vectors"));
                };
                let (first, second) = library::two_results(&mut self.b, routine, value.members[0]);
                let ty = self.pair_result(call, [value.ty, self.b.ty(second).into()])?;
                Ok(Typed { ty, members: smallvec![first, second] })
            }
        }
    }

    /// The second argument: one integer, or one for each lane of a `base`.
    fn exponent_argument(&self, call: &Call, base: Ty) -> Result<Value> {
        let exponent = self.argument_of(call, 1, Class::Integer)?;
        if let Ty::Vector(lane, _) = exponent.ty {
            self.argument_as(call, 1, base.with_lane(lane))?;
        }
        Ok(exponent.members[0])
    }

    fn trapping_to_int(&mut self, signed: bool, call: &Call) -> Result<Typed> {
        let x = self.scalar_argument(call, 0, Class::Float)?;
        let ty = self.integer_result(call)?;
        let fits = float::fits(&mut self.b, signed, ty, x);
        let (trap, rest) = (self.b.function.new_block(), self.b.function.new_block());
        self.b.terminate(Op::Branch, &[fits], [rest.into(), trap.into()]);
        self.continue_in(trap);
        self.b.terminate(Op::Unreachable, &[], []);
        self.continue_in(rest);
        Ok(Typed::single(ty.into(), self.b.emit(Op::FloatToInt { signed }, ty, &[x])))
    }

    fn shuffle_bytes(&mut self, call: &Call) -> Result<Typed> {
        let ty = Type::I8.times(16).into();
        let (a, b) = (self.argument_as(call, 0, ty)?, self.argument_as(call, 1, ty)?);
        // LLVM takes the first byte for an index that is out of range.
        let index =
            |at| self.constant_argument(call, at).map(|it| if it < 32 { it as usize } else { 0 });
        let indices = (2..18).map(index).collect::<Result<Vec<_>>>()?;
        Ok(Typed::single(ty, self.b.shuffle(a.members[0], b.members[0], indices.into_iter())))
    }

    fn load_relative(&mut self, call: &Call) -> Result<Typed> {
        let (table, offset) = (self.pointer_argument(call, 0)?, self.size_argument(call, 1, true)?);
        let b = &mut self.b;
        let entry = b.binary(BinaryOp::Add, table, offset);
        let distance = b.load(Type::I32, entry, Align::of(Type::I32));
        let distance = b.resize(distance, b.pointer(), true);
        Ok(Typed::single(Ty::POINTER, b.binary(BinaryOp::Add, table, distance)))
    }

    fn is_volatile(&self, call: &Call) -> bool {
        let flag = call.arguments.get(3).and_then(|argument| argument.value.members.first());
        flag.is_some_and(|&flag| self.b.as_constant(flag) != Some(0))
    }

    fn on_memory(&mut self, op: Op, [to, from]: [Value; 2], call: &Call) -> Result<Typed> {
        let length = self.size_argument(call, 2, false)?;
        self.b.perform(op, &[to, from, length]);
        Ok(Typed::void())
    }

    fn copy_list(&mut self, call: &Call) -> Result<Typed> {
        let (to, from) = (self.pointer_argument(call, 0)?, self.pointer_argument(call, 1)?);
        let size = self.b.module.target().va_list_size.into();
        let (length, align) =
            (self.b.constant(self.b.pointer(), size), Align::of(self.b.pointer()));
        self.b.perform(Op::copy(align), &[to, from, length]);
        Ok(Typed::void())
    }
}

fn alignment(call: &Call, index: usize) -> Align {
    call.arguments[index].attributes.align.unwrap_or(Align::BYTE)
}
