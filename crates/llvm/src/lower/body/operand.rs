//! Turns operands into values.

use varloc_mir::generic::{BinaryOp, Lanes, Op};
use varloc_mir::ir::{Immediate, Symbol, Type, Value};

use super::{Lowering, Members, Typed};
use crate::error::{Fault, Result};
use crate::lower::fold::{Computation, Folded, leaves};
use crate::model::{self, Operand, Scalar, Ty};

impl Lowering<'_, '_> {
    /// The values of an operand that is a local or a constant.
    #[inline(always)]
    pub(super) fn operand(&mut self, operand: &Operand) -> Result<Typed> {
        match operand.ty {
            Ty::Scalar(_) => self.scalar(operand).map(|value| Typed::single(operand.ty, value)),
            _ => self.any_operand(operand),
        }
    }

    /// The value of an operand that is a scalar or a vector.
    #[inline]
    pub(super) fn scalar(&mut self, operand: &Operand) -> Result<Value> {
        match self.usual_scalar(operand) {
            Some(value) => Ok(value),
            None => self.any_operand(operand).map(|value| value.members[0]),
        }
    }

    /// Nine in ten operands are a scalar local or a small integer.
    #[inline(always)]
    pub(super) fn usual_scalar(&mut self, operand: &Operand) -> Option<Value> {
        match (operand.value, operand.ty) {
            (model::Value::Local(id), ty @ Ty::Scalar(_)) => {
                Some(self.locals.values(id, ty, &self.types, self.b.function)[0])
            }
            (model::Value::Constant(id), Ty::Scalar(Scalar::Int(bits @ ..=64))) => {
                let number = Immediate::Bits(self.body.tables.constants.as_bits(id)?);
                Some(self.b.function.values.immediate(Type::Int(bits), number))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn any_operand(&mut self, operand: &Operand) -> Result<Typed> {
        let ty = operand.ty;
        if let model::Value::Local(id) = operand.value {
            let members = self.locals.values(id, ty, &self.types, self.b.function);
            return Ok(Typed { ty, members: Members::from_slice(members) });
        }
        let constant = self.constant(operand)?;
        let value = self.materialise(&constant, ty);
        self.start_own_code();
        Ok(value)
    }

    /// An operand that must be a constant.
    pub(super) fn constant(&self, operand: &Operand) -> Result<Folded> {
        let fault = || Fault::malformed(operand.pos, "this must be a constant");
        self.folder().fold(operand.as_constant().ok_or_else(fault)?, operand.pos)
    }

    #[inline]
    fn materialise(&mut self, constant: &Folded, ty: Ty) -> Typed {
        match ty {
            Ty::Scalar(scalar) => {
                Typed::single(ty, self.scalar_constant(constant, self.types.scalar(scalar)))
            }
            _ => Typed { ty, members: self.members_of(constant, ty, Self::scalar_constant) },
        }
    }

    /// The values that stand for a constant vector or aggregate. `scalar` makes each of its scalars.
    pub(super) fn members_of(
        &mut self,
        constant: &Folded,
        ty: Ty,
        scalar: impl Fn(&mut Self, &Folded, Type) -> Value,
    ) -> Members {
        let mut leaves = leaves(constant, ty, &self.types).into_iter();
        let types = self.types.value_types(ty);
        let member = |ty: Type| {
            let lanes = leaves.by_ref().take(ty.lanes());
            let lanes: Lanes = lanes.map(|leaf| scalar(self, &leaf, ty.lane())).collect();
            if ty.is_vector() { self.b.build(&lanes) } else { lanes[0] }
        };
        types.into_iter().map(member).collect()
    }

    fn scalar_constant(&mut self, constant: &Folded, ty: Type) -> Value {
        if let Some(value) = self.immediate(constant, ty) {
            return value;
        }
        match constant {
            &Folded::Address { symbol, offset } => {
                let base = match self.is_thread_local(symbol) {
                    true => self.b.emit(Op::ThreadLocalAddress { symbol }, ty, &[]),
                    false => self.b.symbol_address(symbol),
                };
                self.b.binary_with(BinaryOp::Add, base, offset as u64)
            }
            Folded::Computed(computation) => self.compute(computation, ty),
            _ => unreachable!("constants match their types"),
        }
    }

    fn is_thread_local(&self, symbol: Symbol) -> bool {
        self.b.module.symbols[symbol].thread_local.is_some()
    }

    /// The value of a scalar constant that needs no instruction.
    pub(super) fn immediate(&mut self, constant: &Folded, ty: Type) -> Option<Value> {
        Some(match *constant {
            Folded::Zero => self.b.constant(ty, 0),
            Folded::Undefined => self.b.function.values.undefined(ty),
            Folded::Bits(ref limbs) => self.b.function.values.wide_constant(ty, limbs),
            Folded::Address { symbol, offset } if !self.is_thread_local(symbol) => {
                let offset = offset.try_into().ok()?;
                self.b.function.values.immediate(ty, Immediate::Symbol { symbol, offset })
            }
            _ => return None,
        })
    }

    fn compute(&mut self, computation: &Computation, ty: Type) -> Value {
        match computation {
            Computation::Binary(op, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.scalar_constant(operand, ty));
                self.b.binary(*op, a, b)
            }
            Computation::Compare(relation, ty, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.scalar_constant(operand, *ty));
                self.b.compare(*relation, a, b)
            }
            Computation::Select([truth, a, b]) => {
                let truth = self.scalar_constant(truth, Type::I1);
                let [a, b] = [a, b].map(|operand| self.scalar_constant(operand, ty));
                self.b.select(truth, a, b)
            }
            Computation::Resize { from, signed, operand } => {
                let operand = self.scalar_constant(operand, *from);
                self.b.resize(operand, ty, *signed)
            }
        }
    }
}
