//! Intrinsics: puts each operand in the kind of register that its row asks for.

use smallvec::SmallVec;

use super::Selector;
use super::float::counterpart;
use crate::aarch64::isa::{Condition, Op, Register, SelectOp, Size};
use crate::generic::Inst;
use crate::intrinsics::{Intrinsic, Placement};
use crate::ir::{Operand, Value};

type Operands = SmallVec<[Operand; 4]>;

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, inst: &Inst, intrinsic: Intrinsic) {
        let (of_results, of_args) = intrinsic.form().placements();
        let (mut args, mut constant) = (Operands::new(), 0);
        for (arg, &placement) in inst.arg_values().zip(of_args) {
            match placement {
                Placement::Constant(_) => constant = self.as_constant(arg).unwrap_or(0) as u16,
                Placement::Tied => args.push(self.placed(arg, of_results[0])),
                _ => args.push(self.placed(arg, placement)),
            }
        }
        let mut results = Operands::new();
        for (result, &placement) in inst.result_values().zip(of_results) {
            match placement {
                Placement::ZeroFlag => {}
                _ if self.is_in_bank(result, placement) => results.push(result.into()),
                _ => results.push(self.function.values.fresh(counterpart(self.ty(result))).into()),
            }
        }
        self.emit(Op::Intrinsic { intrinsic, constant }, &results, &args);

        for (index, result) in inst.result_values().enumerate() {
            match results.get(index) {
                Some(written) if written.value == result => {}
                Some(written) => self.bitcast(result, written.value),
                None => self.read_zero_flag(result),
            }
        }
    }

    fn is_in_bank(&self, value: Value, placement: Placement) -> bool {
        self.ty(value).is_float() == is_float(placement)
    }

    fn placed(&mut self, value: Value, placement: Placement) -> Operand {
        match self.is_in_bank(value, placement) {
            true => self.register(value),
            false => self.in_bank(value, is_float(placement)),
        }
    }

    fn read_zero_flag(&mut self, result: Value) {
        let set = Op::Select { op: SelectOp::Increment, size: Size::W, condition: Condition::Ne };
        self.define(result, set, &[Register::ZERO.into(); 2]);
    }
}

fn is_float(placement: Placement) -> bool {
    matches!(placement, Placement::Float(_))
}
