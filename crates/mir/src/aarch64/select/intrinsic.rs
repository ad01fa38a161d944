//! Intrinsics that their rows encode: puts each operand in the kind of register that it needs.
//!
//! The allocator knows nothing of consecutive registers, so those of a list are fixed here.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Selector;
use super::float::counterpart;
use crate::aarch64::isa::{Condition, Op, Register, SelectOp, Size};
use crate::generic::Inst;
use crate::intrinsics::{Intrinsic, Placement};
use crate::ir::{Operand, Value};
use crate::machine::Class;

type Operands = SmallVec<[Operand; 4]>;

/// The registers at which lists start. No callee keeps these, and few pass arguments.
const STARTS: [u8; 4] = [24, 20, 16, 4];

/// Where the lists so far have started.
#[derive(Default)]
pub struct Lists {
    /// By each value that has been in one, and its index there.
    starts: FxHashMap<(Value, u8), u8>,
    count: usize,
}

impl Lists {
    /// A list starts where one of its `members` can stay in its register. New lists take turns, so
    /// that they seldom push each other out.
    fn start(&mut self, members: &[(Value, u8)]) -> u8 {
        let known = members.iter().find_map(|member| self.starts.get(member).copied());
        let start = known.unwrap_or(STARTS[self.count % STARTS.len()]);
        self.count += usize::from(known.is_none() && !members.is_empty());
        self.starts.extend(members.iter().map(|&member| (member, start)));
        start
    }
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, inst: &Inst, intrinsic: Intrinsic) {
        if intrinsic.simd_word().is_some() {
            return self.simd_intrinsic(inst, intrinsic);
        }
        let (of_results, of_args) = intrinsic.form().placements();
        let placed = inst.operands().iter().zip(of_results.iter().chain(of_args));
        let members = placed.filter_map(|(operand, placement)| match *placement {
            Placement::Listed(_, index) => {
                Some((self.function.values.resolve(operand.value), index))
            }
            _ => None,
        });
        let start = self.lists.start(&members.collect::<SmallVec<[_; 8]>>());
        let listed = |value, index| Operand::at(value, Register::float(start + index).place());

        let (mut args, mut constant) = (Operands::new(), 0);
        for (arg, &placement) in inst.arg_values().zip(of_args) {
            match placement {
                Placement::Constant(_) => constant = self.as_constant(arg).unwrap_or(0) as u16,
                Placement::Listed(_, index) => args.push(listed(self.register(arg).value, index)),
                Placement::Tied => args.push(self.placed(arg, of_results[0])),
                _ => args.push(self.placed(arg, placement)),
            }
        }
        let mut results = Operands::new();
        for (result, &placement) in inst.result_values().zip(of_results) {
            match placement {
                Placement::ZeroFlag => {}
                Placement::Listed(_, index) => results.push(listed(result, index)),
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
        (Class::of(self.ty(value)) == Class::Float) == is_float(placement)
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
