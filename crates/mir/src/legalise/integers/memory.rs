//! Loads and stores of any number of bytes, as accesses of 1, 2, 4 and 8.

use super::{Known, Legaliser, Limbs};
use crate::generic::{BinaryOp, Inst, Op, Ordering};
use crate::ir::{Extension, Type, Value};
use crate::{Error, Result};

/// The offsets and types of the accesses that cover one limb of a `memory`.
fn accesses(memory: Type, limb: u32) -> impl Iterator<Item = (u32, Type)> {
    let (mut offset, end) = (8 * limb, memory.bytes().min(8 * limb + 8));
    std::iter::from_fn(move || {
        let size = 1 << end.checked_sub(offset)?.checked_ilog2()?;
        offset += size;
        Some((offset - size, Type::int(8 * size)))
    })
}

/// Whether one instruction of either target can read or write a `memory`.
fn is_single(memory: Type) -> bool {
    matches!(memory, Type::Int(8 | 16 | 32 | 64)) || memory.is_float() || memory.is_vector()
}

fn check_indivisible(memory: Type, ordering: Ordering) -> Result<()> {
    if ordering.is_atomic() && !(memory.bytes() <= 8 && memory.bytes().is_power_of_two()) {
        return Err(Error::unsupported(format!("an atomic access of {} bytes", memory.bytes())));
    }
    Ok(())
}

impl Legaliser<'_> {
    pub(super) fn load(&mut self, inst: Inst, is_legal: bool) -> Result<()> {
        let Op::Load { memory, extension, align, ordering } = inst.op else { unreachable!() };
        check_indivisible(memory, ordering)?;
        if is_legal && is_single(memory) {
            self.keep(inst);
            return Ok(());
        }
        let base = self.low(inst.arg(0));
        let (register, count) = self.registers(memory);
        let mut limbs = Limbs::new();
        for index in 0..count {
            let mut limb = self.b.constant(register, 0);
            for (offset, part) in accesses(memory, index) {
                let address = self.b.field(base, offset.into());
                let extension = if part == register { Extension::None } else { Extension::Zero };
                let align = align.at_offset(offset.into());
                let load = Op::Load { memory: part, extension, align, ordering };
                let loaded = self.b.emit(load, register, &[address]);
                // A truth value in memory is always 0 or 1.
                let bits = if memory == Type::I1 { 1 } else { part.bits() };
                self.known[loaded] = Known::extended(bits, extension);
                let shifted = self.binary_with(BinaryOp::Shl, loaded, (8 * (offset % 8)).into());
                limb = self.binary(BinaryOp::Or, limb, shifted);
            }
            limbs.push(limb);
        }
        let ty = self.b.ty(inst.result());
        if ty != memory {
            let whole = self.b.function.values.fresh(memory);
            self.define(whole, &limbs);
            limbs = self.resize(whole, ty, extension == Extension::Sign);
        }
        self.define(inst.result(), &limbs);
        Ok(())
    }

    pub(super) fn store(&mut self, inst: Inst, is_legal: bool) -> Result<()> {
        let Op::Store { memory, align, ordering } = inst.op else { unreachable!() };
        check_indivisible(memory, ordering)?;
        if is_legal && is_single(memory) {
            self.keep(inst);
            return Ok(());
        }
        let base = self.low(inst.arg(0));
        let mut limbs = self.limbs(inst.arg(1));
        if memory.bits() % 8 != 0 {
            let top = memory.bits() as usize / 64;
            limbs[top] = self.extend_register(limbs[top], memory.bits() % 64, false);
        }
        for (index, limb) in (0..).zip(limbs) {
            for (offset, part) in accesses(memory, index) {
                let address = self.b.field(base, offset.into());
                let value = self.b.binary_with(BinaryOp::LShr, limb, (8 * (offset % 8)).into());
                let store =
                    Op::Store { memory: part, align: align.at_offset(offset.into()), ordering };
                self.b.perform(store, &[address, value]);
            }
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, inst: &Inst) -> Result<()> {
        check_indivisible(self.b.ty(inst.result()), Ordering::SeqCst)?;
        let args: Vec<Value> =
            inst.arg_values().map(|arg| self.extend_narrow(arg, Extension::Zero)).collect();
        let results = self.allocate(inst.result(), Extension::Zero);
        self.b.push(Inst::new(inst.op, &results, &args, inst.from));
        Ok(())
    }
}
