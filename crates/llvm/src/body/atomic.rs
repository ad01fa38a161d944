//! Atomic instructions. Those that MIR has no operation for are loops around a compare-exchange.

use smallvec::smallvec;
use varloc_mir::generic::{AtomicOp, BinaryOp, Builder, Comparison, Op, Ordering};
use varloc_mir::ir::{Align, Architecture, Edge, Extension, Type, Value};

use super::cast::bits_of;
use super::intrinsic::Lanewise;
use super::{Lowering, Typed};
use crate::error::Result;
use crate::syntax::types::{Class, Ty};

/// AArch64's compare-exchange of 128 bits, in libgcc and compiler-rt. All atomics that wide use it.
pub const WIDE_EXCHANGE: &str = "__aarch64_cas16_acq_rel";

impl Lowering<'_, '_> {
    /// `syncscope("…") acquire`
    pub(super) fn ordering(&mut self) -> Result<Ordering> {
        if self.text.eat_word("syncscope") {
            self.text.skip()?;
        }
        let start = self.text;
        match self.text.word() {
            b"unordered" | b"monotonic" => Ok(Ordering::Volatile),
            b"acquire" | b"release" | b"acq_rel" | b"seq_cst" => Ok(Ordering::Atomic),
            _ => Err(start.expected("an atomic ordering")),
        }
    }

    /// The integer type that an atomic access to a `ty` works on.
    pub(super) fn atomic_type(&self, ty: Ty) -> Result<Type> {
        let widest = if self.b.module.architecture == Architecture::Aarch64 { 128 } else { 64 };
        let is_possible = |bits: u32| bits.is_power_of_two() && (8..=widest).contains(&bits);
        match ty {
            Ty::Scalar(scalar) if is_possible(scalar.ty.bits()) => Ok(Type::int(scalar.ty.bits())),
            _ => Err(self.unsupported(format!("atomic access to {}", self.types.shown(ty)))),
        }
    }

    pub(super) fn fence(&mut self) -> Result<Typed> {
        self.ordering()?;
        self.b.perform(Op::Fence, &[]);
        Ok(Typed::void())
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Typed> {
        self.skip_flags();
        let address = self.address()?;
        self.text.expect(b',')?;
        let expected = self.typed()?;
        self.text.expect(b',')?;
        let new = self.typed_as(expected.ty)?;
        self.ordering().and_then(|_| self.ordering())?;
        self.alignment_or(new.ty)?;
        let memory = self.atomic_type(new.ty)?;
        if new.ty.class() == Some(Class::Float) {
            return Err(self.malformed("type error: `cmpxchg` takes integers or pointers"));
        }
        let (old, is_done) =
            exchange(&mut self.b, memory, address, expected.scalars[0], new.scalars[0]);
        let ty = self.types.pair(new.ty, Type::I1.into(), self.start)?;
        Ok(Typed { ty, scalars: smallvec![old, is_done] })
    }

    pub(super) fn atomic_update(&mut self) -> Result<Typed> {
        self.text.eat_word("volatile");
        let start = self.text;
        let (update, native) = update_named(self.text.word())
            .ok_or_else(|| start.unsupported("this operation of `atomicrmw`"))?;
        let address = self.address()?;
        self.text.expect(b',')?;
        let Typed { ty, scalars } = match update {
            Lanewise::Second => self.typed()?,
            _ => self.typed_of(update.class())?,
        };
        self.ordering()?;
        self.alignment_or(ty)?;
        let (memory, operand) = (self.atomic_type(ty)?, scalars[0]);
        let old = match native.filter(|_| memory != Type::I128) {
            Some(op) => {
                let bits = bits_of(&mut self.b, operand);
                self.b.emit(Op::AtomicUpdate { op, memory }, memory, &[address, bits])
            }
            None => self.update_in_loop(update, memory, address, operand),
        };
        Ok(Typed::scalar(ty, self.b.bitcast(old, self.b.ty(operand))))
    }

    /// Tries to swap in the new value until no other thread comes between. Gives the old bits.
    pub(super) fn update_in_loop(
        &mut self,
        op: Lanewise,
        memory: Type,
        address: Value,
        operand: Value,
    ) -> Value {
        let (retry, done) = (self.b.function.new_block(), self.b.function.new_block());
        let guess = self.b.function.values.fresh(memory);
        self.b.function.blocks[retry].params.push(guess.into());
        let (align, ordering) = (Align::of(memory), Ordering::Volatile);
        let load = Op::Load { memory, extension: Extension::None, align, ordering };
        let first = self.b.emit(load, memory, &[address]);
        self.b.terminate(Op::Jump, &[], [Edge { target: retry, args: smallvec![first] }]);
        self.continue_in(retry);
        let current = self.b.bitcast(guess, self.b.ty(operand));
        let new = op.apply(&mut self.b, &[current, operand]);
        let new = bits_of(&mut self.b, new);
        let (old, is_done) = exchange(&mut self.b, memory, address, guess, new);
        let again = Edge { target: retry, args: smallvec![old] };
        self.b.terminate(Op::Branch, &[is_done], [done.into(), again]);
        self.continue_in(done);
        old
    }
}

/// What an `atomicrmw` computes, and the operation that does it in one go, if there is one.
fn update_named(name: &[u8]) -> Option<(Lanewise, Option<AtomicOp>)> {
    let native = match name {
        b"xchg" => return Some((Lanewise::Second, Some(AtomicOp::Exchange))),
        b"sub" => return Some((Lanewise::Binary(BinaryOp::Sub), Some(AtomicOp::Sub))),
        b"add" => Some(AtomicOp::Add),
        b"and" => Some(AtomicOp::And),
        b"or" => Some(AtomicOp::Or),
        b"xor" => Some(AtomicOp::Xor),
        _ => None,
    };
    Some((Lanewise::combining(str::from_utf8(name).ok()?)?, native))
}

/// Gives the old value, and whether it was the expected one.
fn exchange(
    b: &mut Builder,
    memory: Type,
    address: Value,
    expected: Value,
    new: Value,
) -> (Value, Value) {
    let old = match memory {
        Type::I128 => b.call_routine(WIDE_EXCHANGE, memory, &[expected, new, address]),
        _ => b.emit(Op::CompareExchange { memory }, memory, &[address, expected, new]),
    };
    (old, b.compare(Comparison::Eq, old, expected))
}

/// Exchanging zero for zero changes nothing, and reads all 128 bits at once.
pub fn load_wide(b: &mut Builder, address: Value) -> Value {
    let zero = b.constant(Type::I128, 0);
    b.call_routine(WIDE_EXCHANGE, Type::I128, &[zero, zero, address])
}
