//! The instructions that dictate, tie or destroy registers: calls, returns and inline assembly.
//!
//! Their arguments move to their registers all at once, as copies. What lives on first leaves
//! the registers that this, or the instruction itself, overwrites.

use smallvec::SmallVec;

use super::is_allocated;
use super::walk::Walker;
use crate::aarch64::assembly;
use crate::aarch64::isa::{Function, Inst, MoveOp, Op, Register, Registers};
use crate::ir::{Constraint, Opcode, Operand, Value};

#[inline]
pub fn is_constrained(inst: &Inst) -> bool {
    writes_early(inst.op)
        || ties_last_result(inst.op)
        || !inst.op.clobbers().is_empty()
        || inst.operands().iter().any(|&operand| dictated(operand).is_some())
}

#[inline]
pub fn clobbers(function: &Function, inst: &Inst) -> Registers {
    match inst.op {
        Op::Assembly { assembly } => assembly::clobbers(&function.assemblies[assembly]),
        op => op.clobbers(),
    }
}

fn dictated(operand: Operand) -> Option<Register> {
    Register::of(operand).filter(|_| is_allocated(operand))
}

/// Whether it may write a result while it still needs its arguments.
fn writes_early(op: Op) -> bool {
    matches!(op, Op::AtomicUpdate { .. } | Op::CompareExchange { .. } | Op::Assembly { .. })
}

fn ties_last_result(op: Op) -> bool {
    op.writes_back()
        || matches!(
            op,
            Op::MoveWide { op: MoveOp::Keep, .. } | Op::InsertHigh | Op::SelectQuad { .. }
        )
}

/// The argument whose register the result at `index` must share.
fn tied_argument(function: &Function, inst: &Inst, index: usize) -> Option<usize> {
    match inst.op {
        Op::Assembly { assembly } => {
            let mut inputs = function.assemblies[assembly].inputs.iter();
            inputs.position(|input| *input == Constraint::Tied(index as u32))
        }
        op if !ties_last_result(op) || index + 1 < inst.results().len() => None,
        op => Some(if op.writes_back() { inst.args().len() - 1 } else { 0 }),
    }
}

impl Walker<'_, '_> {
    /// None if there are too few registers.
    pub fn constrained(&mut self, mut inst: Inst) -> Option<()> {
        let clobbers = clobbers(self.function, &inst);
        self.dictate_ties(&mut inst, clobbers)?;
        let all = |operands: &[Operand]| operands.iter().filter_map(|&it| dictated(it)).collect();
        let (passed, received): (Registers, Registers) = (all(inst.args()), all(inst.results()));
        let destroyed = clobbers | received;
        let unreadable = if writes_early(inst.op) { destroyed } else { Registers::NONE };

        let mut overwritten = Registers::NONE;
        for &arg in inst.args() {
            if let Some(register) = dictated(arg).filter(|&it| !self.state.holds(it, arg.value)) {
                let source = self.source(arg.value);
                self.shuffle.add(register.place(), source, self.function.values.ty(arg.value))?;
                overwritten |= register;
            }
        }
        let is_free_argument = |value| inst.args().contains(&Operand::from(value));
        // Until the moves are made, they still need their sources.
        let sources = self.state.occupied;
        for register in (sources & (overwritten | unreadable)).iter() {
            let value = self.state.value(register);
            if self.survives(value, &inst) {
                self.vacate(register, sources | passed | destroyed);
            } else if is_free_argument(value) {
                self.vacate(register, sources | passed | unreadable);
            }
        }
        self.make_moves();
        self.state.release(overwritten);

        let read = passed | self.place_arguments(&mut inst, passed | unreadable)?;
        for register in (self.state.occupied & destroyed).iter() {
            if self.survives(self.state.value(register), &inst) {
                self.vacate(register, read | destroyed);
            }
        }
        self.state.release(destroyed);
        if !inst.op.is_terminator() {
            // An argument may have died in a register that it was only copied from.
            let held = inst.args().iter().filter_map(|arg| self.find(arg.name()?)).collect();
            self.release_dead(held);
        }
        let arrived: SmallVec<[Operand; 2]> =
            inst.results().iter().copied().filter(|&it| dictated(it).is_some()).collect();
        (arrived.len() == received.count()).then_some(())?;
        let avoid = destroyed | if writes_early(inst.op) { read } else { Registers::NONE };
        let written = self.place_results(&mut inst, read, avoid)?;
        self.push(inst);
        self.release_dead(written);
        self.receive(&arrived);
        Some(())
    }

    /// Chooses one register for both sides of each tie, as if that had been dictated.
    fn dictate_ties(&mut self, inst: &mut Inst, clobbers: Registers) -> Option<()> {
        for index in 0..inst.results().len() {
            let Some(tied) = tied_argument(self.function, inst, index) else { continue };
            let (result, arg) = (inst.results()[index], inst.args()[tied]);
            let register = Register::of(result).or(Register::of(arg)).or_else(|| {
                let avoid = clobbers | Registers::of(inst.operands());
                let is_read_once = inst.arg_values().filter(|&it| it == arg.value).count() == 1;
                let own = self.find(arg.value).filter(|&own| {
                    is_read_once && !avoid.contains(own) && !self.survives(arg.value, inst)
                });
                own.or_else(|| self.choose(result.value, self.point, None, avoid, avoid))
            })?;
            inst.results_mut()[index].place = Some(register.place());
            inst.args_mut()[tied].place = Some(register.place());
        }
        Some(())
    }

    fn survives(&self, value: Value, inst: &Inst) -> bool {
        if !inst.op.is_terminator() {
            return self.facts.is_live(value, self.point);
        }
        self.function.blocks[self.block]
            .edges
            .iter()
            .any(|edge| edge.args.contains(&value) || self.enters(value, edge.target))
    }
}
