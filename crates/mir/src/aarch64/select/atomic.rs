//! Atomic updates: one instruction where the function has Armv8.1's, and otherwise a loop.

use super::{Selector, single_access};
use crate::Result;
use crate::aarch64::isa::{AluOp, Op, Register, UpdateOp};
use crate::generic::{AtomicOp, AtomicOrdering, Inst};
use crate::ir::{Attribute, Type};

impl Selector<'_> {
    pub(super) fn atomic_update(
        &mut self,
        inst: &Inst,
        op: AtomicOp,
        memory: Type,
        ordering: AtomicOrdering,
    ) -> Result<()> {
        let access = single_access(memory)?;
        if !self.function.has(Attribute::Lse) {
            self.direct(Op::AtomicUpdate { op, access }, inst);
            return Ok(());
        }
        // What no instruction does, another does with the negated or the inverted operand.
        let (op, preparation) = match op {
            AtomicOp::Exchange => (UpdateOp::Swap, None),
            AtomicOp::Add => (UpdateOp::Add, None),
            AtomicOp::Sub => (UpdateOp::Add, Some(AluOp::Sub)),
            AtomicOp::And => (UpdateOp::Clear, Some(AluOp::OrNot)),
            AtomicOp::Or => (UpdateOp::Or, None),
            AtomicOp::Xor => (UpdateOp::Xor, None),
        };
        let (size, mut operand) = (self.size(inst.arg(1)), self.register_or_zero(inst.arg(1)));
        if let Some(op) = preparation {
            operand =
                self.compute(size.ty(), Op::plain(op, size), &[Register::ZERO.into(), operand]);
        }
        let address = self.register(inst.arg(0));
        self.define(inst.result(), Op::Update { op, access, ordering }, &[operand, address]);
        Ok(())
    }

    pub(super) fn compare_exchange(
        &mut self,
        inst: &Inst,
        memory: Type,
        ordering: AtomicOrdering,
    ) -> Result<()> {
        let access = single_access(memory)?;
        if self.function.has(Attribute::Lse) {
            let expected = self.own_register(inst.arg(1));
            let args = [expected, self.register_or_zero(inst.arg(2)), self.register(inst.arg(0))];
            self.define(inst.result(), Op::CompareAndSwap { access, ordering }, &args);
        } else {
            self.direct(Op::CompareExchange { access }, inst);
        }
        Ok(())
    }
}
