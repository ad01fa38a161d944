//! Empty inline assembly: puts each operand in the kind of register that its constraint asks for.

use super::Selector;
use super::float::counterpart;
use crate::aarch64::isa::{Op, Register, Registers};
use crate::generic::Inst;
use crate::ir::{AssemblyId, Constraint, Operand, Type};
use crate::{Error, Result};

/// What a constraint asks for.
#[derive(Clone, Copy)]
struct Demand {
    is_float: bool,
    register: Option<Register>,
}

impl Demand {
    fn of(constraint: &Constraint, ty: Type) -> Result<Demand> {
        let register = match constraint {
            Constraint::Named(name) => Some(Register::named(name).ok_or_else(|| {
                Error::unsupported(format!("the register `{name}` in inline assembly"))
            })?),
            _ => None,
        };
        let is_float = register.map_or(*constraint == Constraint::Float, Register::is_float);
        Ok(Demand { is_float: is_float || ty == Type::F128, register })
    }

    /// The named register, if it is one that holds no values.
    fn reserved(self) -> Option<Register> {
        self.register.filter(|&register| !Registers::ALLOCATABLE.contains(register))
    }

    fn constrain(self, operand: Operand) -> Operand {
        let register = self.register.filter(|_| self.reserved().is_none());
        Operand { place: register.map(Register::place), ..operand }
    }
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &Inst, id: AssemblyId) -> Result<()> {
        let assembly = self.function.assemblies[id].clone();
        let outputs = assembly.outputs.iter().zip(inst.result_values());
        let demands: Vec<Demand> = outputs
            .map(|(constraint, result)| Demand::of(constraint, self.ty(result)))
            .collect::<Result<_>>()?;

        let mut args = Vec::new();
        for (constraint, arg) in assembly.inputs.iter().zip(inst.arg_values()) {
            let demand = match *constraint {
                Constraint::Tied(output) => *demands
                    .get(output as usize)
                    .ok_or_else(|| Error::invalid("an operand is tied to a missing output"))?,
                _ => Demand::of(constraint, self.ty(arg))?,
            };
            args.push(demand.constrain(self.in_bank(arg, demand.is_float)));
        }

        let mut results = Vec::new();
        for (index, (demand, result)) in demands.iter().zip(inst.result_values()).enumerate() {
            let ty = self.ty(result);
            let is_tied = assembly.inputs.contains(&Constraint::Tied(index as u32));
            let written = match demand.reserved() {
                Some(_) if !is_tied => self.function.values.fresh(ty),
                _ if demand.is_float != ty.is_float() => {
                    self.function.values.fresh(counterpart(ty))
                }
                _ => result,
            };
            results.push(demand.constrain(written.into()));
        }
        self.emit(Op::Assembly { assembly: id }, &results, &args);

        for ((demand, written), result) in demands.iter().zip(results).zip(inst.result_values()) {
            match demand.reserved() {
                _ if written.value == result => {}
                // `asm("" : "=r"(sp))` is how C reads such a register.
                Some(register) if self.ty(written.value) == self.ty(result) => {
                    self.read_register(result, register);
                }
                _ => self.bitcast(result, written.value),
            }
        }
        Ok(())
    }
}
