//! Does a lane-wise operation on each part.

use smallvec::SmallVec;

use super::split::Splitter;
use super::table::Form;
use crate::generic::BinaryOp::{AShr, And, LShr, Or, Shl, Xor};
use crate::generic::{BinaryOp, Inst, Lanes, Op};
use crate::ir::{Opcode, SideEffect, Type, Value};

impl Splitter<'_> {
    /// The result of `inst`, or none if it must be unrolled.
    pub fn lanewise(&mut self, inst: &Inst) -> Option<Form> {
        let (op, ty) = (inst.op, self.b.ty(inst.result()));
        let mut operands = inst.operands().iter().map(|operand| operand.value);
        if operands.any(|it| self.b.ty(it).is_vector() && self.part_of(it).is_none()) {
            return None;
        }
        let args: SmallVec<[Value; 3]> = inst.arg_values().collect();
        let is_resize = matches!(op, Op::ZeroExtend | Op::SignExtend | Op::Truncate);
        if is_resize || matches!(op, Op::Binary { .. }) {
            if let Some(lane) = self.on_uniform(op, ty, &args) {
                return Some(Form::Lanes(Lanes::from_elem(lane, ty.lanes())));
            }
            // Unrolling folds constants.
            if args.iter().all(|&arg| self.b.function.values.is_immediate(arg)) {
                return None;
            }
        }
        if op == Op::Select {
            return self.select(args[0], [args[1], args[2]]).map(Form::Parts);
        }
        let (from, own) = (self.b.ty(args[0]), self.common_part(&args)?);
        let parts = match op {
            Op::Binary { op: And | Or | Xor } => self.each(op, &args, own, own),
            Op::SignExtend if from.lane() == Type::I1 => {
                Some(self.parts(args[0], self.unit.part(ty)?))
            }
            _ if from.lane() == Type::I1 => None,
            Op::Compare { .. } | Op::FloatCompare { .. } => {
                self.each(op, &args, own, own.as_integers())
            }
            _ if ty.lane() == Type::I1 || op.side_effect() > SideEffect::MayTrap => None,
            _ if is_resize => {
                let parts = self.parts(args[0], own);
                Some(self.resize(parts, ty, op))
            }
            _ if from.lane_bits() != ty.lane_bits() => self.convert(op, args[0], ty),
            Op::Binary { op: shift @ (Shl | LShr | AShr) } => {
                self.shift(shift, args[0], args[1]).or_else(|| self.each(op, &args, own, own))
            }
            _ => self.each(op, &args, own, self.unit.part(ty)?),
        };
        parts.map(Form::Parts)
    }

    /// Does `op` once, if each argument is the same in every lane. So a shift's count stays a scalar.
    fn on_uniform(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let scalars: Option<Lanes> = args.iter().map(|&arg| self.uniform(arg)).collect();
        Some(self.b.fold(op, ty.lane(), &scalars?))
    }

    /// The type of parts in which to take all of `args`. A constant mask can have any.
    pub fn common_part(&self, args: &[Value]) -> Option<Type> {
        let variable = args.iter().find(|&&arg| !self.b.function.values.is_immediate(arg));
        self.part_of(*variable.unwrap_or(&args[0]))
    }

    fn each(&mut self, op: Op, args: &[Value], from: Type, to: Type) -> Option<Lanes> {
        if !self.unit.has(op, from, to) || args.iter().any(|&arg| !self.b.ty(arg).is_vector()) {
            return None;
        }
        let all: SmallVec<[Lanes; 3]> = args.iter().map(|&arg| self.parts(arg, from)).collect();
        let one = |index: usize| {
            let args: SmallVec<[Value; 3]> = all.iter().map(|parts| parts[index]).collect();
            match op {
                Op::Binary { op } => self.b.binary(op, args[0], args[1]),
                _ => self.b.emit(op, to, &args),
            }
        };
        Some((0..all[0].len()).map(one).collect())
    }

    fn select(&mut self, truth: Value, choices: [Value; 2]) -> Option<Lanes> {
        let part = self.common_part(&choices)?;
        let [if_true, if_false] = choices.map(|choice| self.parts(choice, part));
        let truths = if self.b.ty(truth).is_vector() {
            self.parts(truth, part.as_integers())
        } else {
            let mut truth = self.lane(truth, 0);
            if !self.unit.has(Op::Select, Type::I1, part) {
                truth = self.pack(&Lanes::from_elem(truth, part.lanes()), part.as_integers())[0];
            }
            Lanes::from_elem(truth, if_true.len())
        };
        let one = |index: usize| self.b.select(truths[index], if_true[index], if_false[index]);
        Some((0..truths.len()).map(one).collect())
    }

    /// Shifts all lanes by one scalar, if `counts` has the same in each.
    fn shift(&mut self, op: BinaryOp, value: Value, counts: Value) -> Option<Lanes> {
        let (op, part) = (Op::Shift { op }, self.part_of(value)?);
        let count = self.uniform(counts).filter(|_| self.unit.has(op, part, part))?;
        let parts = self.parts(value, part);
        let count = match self.b.as_constant(count).map(|it| it % u64::from(part.lane_bits())) {
            Some(0) => return Some(parts),
            Some(count) => self.b.constant(Type::I32, count),
            None => self.b.resize(count, Type::I32, false),
        };
        Some(parts.into_iter().map(|each| self.b.emit(op, part, &[each, count])).collect())
    }
}
