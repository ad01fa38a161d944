//! What threads need. wasm has atomic accesses only for integers, and all are sequentially consistent.

use smallvec::SmallVec;

use super::{Offset, Selector};
use crate::generic::{self, AtomicOp};
use crate::intrinsics::Intrinsic;
use crate::ir::{Extension, Type, Value};
use crate::wasm::Op;
use crate::wasm::op::{AtomicAccess, ThreadBlock};
use crate::{Error, Result};

impl From<AtomicOp> for AtomicAccess {
    fn from(op: AtomicOp) -> Self {
        match op {
            AtomicOp::Exchange => AtomicAccess::Exchange,
            AtomicOp::Add => AtomicAccess::Add,
            AtomicOp::Sub => AtomicAccess::Sub,
            AtomicOp::And => AtomicAccess::And,
            AtomicOp::Or => AtomicAccess::Or,
            AtomicOp::Xor => AtomicAccess::Xor,
        }
    }
}

impl Selector<'_> {
    pub(super) fn thread_intrinsic(
        &mut self,
        inst: &generic::Inst,
        intrinsic: Intrinsic,
    ) -> Result<()> {
        let name = intrinsic.name();
        let mut read = |property| self.push(Op::ThreadBlock { property }, &[inst.result()], &[]);
        match name {
            "wasm.tls.base" => read(ThreadBlock::Base),
            "wasm.tls.size" => read(ThreadBlock::Size),
            "wasm.tls.align" => read(ThreadBlock::Align),
            _ if !self.cx.module.has_threads() => {
                let construct =
                    format!("`llvm.{name}` without the features `atomics` and `bulk-memory`");
                return Err(Error::unsupported(construct));
            }
            "wasm.memory.atomic.wait32" => self.atomic_as(inst, AtomicAccess::Wait, Type::I32),
            "wasm.memory.atomic.wait64" => self.atomic_as(inst, AtomicAccess::Wait, Type::I64),
            "wasm.memory.atomic.notify" => self.atomic_as(inst, AtomicAccess::Notify, Type::I32),
            _ => return Err(Error::invalid(format!("`{name}` cannot be selected for wasm"))),
        }
        Ok(())
    }

    /// Selects an instruction whose operands are those of `access`.
    pub(super) fn atomic_as(&mut self, inst: &generic::Inst, access: AtomicAccess, memory: Type) {
        let results: SmallVec<[Value; 1]> = inst.result_values().collect();
        self.atomic(access, memory, &results, inst.arg_values().collect());
    }

    pub(super) fn load_atomically(
        &mut self,
        inst: &generic::Inst,
        memory: Type,
        extension: Extension,
    ) {
        let (result, ty) = (inst.result(), self.function.values.ty(inst.result()));
        if !ty.is_float() && (extension != Extension::Sign || ty == memory) {
            return self.atomic_as(inst, AtomicAccess::Load, memory);
        }
        let bits = self.function.values.fresh(Type::int(ty.bits()));
        self.atomic(AtomicAccess::Load, memory, &[bits], inst.arg_values().collect());
        match ty.is_float() {
            true => self.push(Op::Reinterpret, &[result], &[bits]),
            false => self.extend_sign(result, bits, memory.bits() as u8),
        }
    }

    pub(super) fn store_atomically(&mut self, inst: &generic::Inst, memory: Type) {
        let mut args: SmallVec<[Value; 3]> = inst.arg_values().collect();
        let ty = self.function.values.ty(args[1]);
        if ty.is_float() {
            args[1] = self.function.values.fresh(Type::int(ty.bits()));
            self.push(Op::Reinterpret, &[args[1]], &[inst.arg(1)]);
        }
        self.atomic(AtomicAccess::Store, memory, &[], args);
    }

    fn atomic(
        &mut self,
        access: AtomicAccess,
        memory: Type,
        results: &[Value],
        mut args: SmallVec<[Value; 3]>,
    ) {
        let Offset { symbol, offset } = self.fold_address(&mut args[0]);
        let memory = Type::int(memory.bits());
        self.push(Op::Atomic { access, memory, symbol, offset }, results, &args);
    }
}
