//! The instructions that fix, tie or destroy registers: calls, returns and inline assembly.
//!
//! Their arguments go to their registers in one parallel move. Before that, each value that lives on
//! leaves any register that the move or the instruction overwrites.

use smallvec::SmallVec;

use super::walk::Walker;
use super::{Unsatisfiable, fixed};
use crate::ir::{Function, Inst, Operand, Value};
use crate::machine::{MachineOp, Register, Registers, Role};

#[inline]
pub fn is_constrained<Op: MachineOp>(function: &Function<Op>, inst: &Inst<Op>) -> bool {
    inst.op.is_early_clobber()
        || !Op::clobbers(function, inst).is_empty()
        || inst.operands().iter().any(|&operand| fixed(operand).is_some())
        || (0..inst.results().len()).any(|it| Op::tied_argument(function, inst, it).is_some())
}

impl<Op: MachineOp> Walker<'_, '_, Op> {
    pub fn constrained(&mut self, mut inst: Inst<Op>) -> Result<(), Unsatisfiable> {
        let clobbers = Op::clobbers(self.function, &inst) | self.truncated_by(&inst);
        self.fix_ties(&mut inst, clobbers)?;
        let all = |operands: &[Operand]| operands.iter().filter_map(|&it| fixed(it)).collect();
        let (passed, received): (Registers, Registers) = (all(inst.args()), all(inst.results()));
        let destroyed = clobbers | received;
        let unreadable = if inst.op.is_early_clobber() { destroyed } else { Registers::NONE };

        let mut overwritten = Registers::NONE;
        for &arg in inst.args() {
            if let Some(register) = fixed(arg).filter(|&it| !self.state.holds(it, arg.value)) {
                let source = self.source(arg.value);
                self.parallel.add(register.place(), source, self.function.values.ty(arg.value))?;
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
            inst.results().iter().copied().filter(|&it| fixed(it).is_some()).collect();
        if arrived.len() != received.count() {
            return Err(Unsatisfiable);
        }
        let avoid = destroyed | if inst.op.is_early_clobber() { read } else { Registers::NONE };
        let written = self.place_results(&mut inst, read, avoid)?;
        self.push(inst);
        self.release_dead(written);
        self.receive(&arrived);
        Ok(())
    }

    /// The partly saved registers that count as destroyed by `inst`. If it is a call that meets a
    /// wide value, those are all that hold no narrow one.
    fn truncated_by(&self, inst: &Inst<Op>) -> Registers {
        let partly_saved = Op::REGISTERS.partly_saved;
        let Role::Call { .. } = inst.op.role() else { return Registers::NONE };
        let held = self.state.occupied & Registers::FLOAT;
        let is_wide = |&register: &Register| {
            let ty = self.function.values.ty(self.state.value(register));
            Op::spill_type(ty) == Op::REGISTERS.widest
        };
        let wide: Registers = held.iter().filter(is_wide).collect();
        if wide.is_empty() { Registers::NONE } else { partly_saved - (held - wide) }
    }

    /// Chooses one register for both sides of each tie, as if that had been fixed.
    fn fix_ties(&mut self, inst: &mut Inst<Op>, clobbers: Registers) -> Result<(), Unsatisfiable> {
        for index in 0..inst.results().len() {
            let Some(tied) = Op::tied_argument(self.function, inst, index) else { continue };
            let (result, arg) = (inst.results()[index], inst.args()[tied]);
            let avoid = clobbers | Registers::of(inst.operands());
            let is_read_once = inst.arg_values().filter(|&it| it == arg.value).count() == 1;
            let reusable = self.find(arg.value).filter(|&own| {
                is_read_once && !avoid.contains(own) && !self.survives(arg.value, inst)
            });
            let register = match Register::of(result).or(Register::of(arg)).or(reusable) {
                Some(register) => register,
                None => self.choose(result.value, self.point, None, avoid, avoid)?,
            };
            inst.results_mut()[index].place = Some(register.place());
            inst.args_mut()[tied].place = Some(register.place());
        }
        Ok(())
    }

    fn survives(&self, value: Value, inst: &Inst<Op>) -> bool {
        if !inst.op.is_terminator() {
            return self.usage.is_live(value, self.point);
        }
        self.function.blocks[self.block]
            .edges
            .iter()
            .any(|edge| edge.args.contains(&value) || self.enters(value, edge.target))
    }
}
