//! Inline assembly: puts each operand in the kind of register that its constraint asks for.
//!
//! Where there are instructions, each operand gets a register of its own here, which none shares
//! with a clobber. So it cannot matter when an output is written.

use super::Selector;
use super::float::counterpart;
use crate::aarch64::assembly::clobbers;
use crate::aarch64::isa::{Op, Register, Registers};
use crate::generic::Inst;
use crate::ir::{Assembly, AssemblyId, Constraint, Operand, Type};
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

/// The registers that are left for operands which name none.
struct Pool(Option<Registers>);

impl Pool {
    /// With no instructions, the allocator may choose.
    fn new(assembly: &Assembly) -> Pool {
        let named = assembly.outputs.iter().chain(&assembly.inputs).filter_map(|it| match it {
            Constraint::Named(name) => Register::named(name),
            _ => None,
        });
        let taken = named.collect::<Registers>() | clobbers(assembly) | Register::BASE;
        Pool((!assembly.template.is_empty()).then_some(Registers::ALLOCATABLE - taken))
    }

    fn satisfy(&mut self, constraint: &Constraint, ty: Type) -> Result<Demand> {
        let mut demand = Demand::of(constraint, ty)?;
        if let (Some(free), None) = (&mut self.0, demand.register) {
            let register = free.iter().find(|register| register.is_float() == demand.is_float);
            let register = register.ok_or_else(|| {
                Error::unsupported("inline assembly with more operands than there are registers")
            })?;
            (*free, demand.register) = (*free - register, Some(register));
        }
        Ok(demand)
    }
}

fn reserved(register: Register) -> Error {
    let name = Register::NAMES[usize::from(register.index())];
    Error::unsupported(format!("an operand of inline assembly in the reserved register `{name}`"))
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &Inst, id: AssemblyId) -> Result<()> {
        let id = self.with_constants(id, inst)?;
        let assembly = self.function.assemblies[id].clone();
        let (mut pool, has_code) = (Pool::new(&assembly), !assembly.template.is_empty());
        let outputs = assembly.outputs.iter().zip(inst.result_values());
        let demands: Vec<Demand> = outputs
            .map(|(constraint, result)| pool.satisfy(constraint, self.ty(result)))
            .collect::<Result<_>>()?;

        let mut args = Vec::new();
        for (constraint, arg) in assembly.inputs.iter().zip(inst.arg_values()) {
            let demand = match *constraint {
                Constraint::Tied(output) => *demands
                    .get(output as usize)
                    .ok_or_else(|| Error::invalid("an operand is tied to a missing output"))?,
                _ => pool.satisfy(constraint, self.ty(arg))?,
            };
            if let Some(register) = demand.reserved().filter(|_| has_code) {
                return Err(reserved(register));
            }
            args.push(demand.constrain(self.in_bank(arg, demand.is_float)));
        }

        let mut results = Vec::new();
        for (index, (demand, result)) in demands.iter().zip(inst.result_values()).enumerate() {
            let ty = self.ty(result);
            let is_tied = assembly.inputs.contains(&Constraint::Tied(index as u32));
            let written = match demand.reserved() {
                // An output that nothing reads is how Rust names a clobber.
                Some(register) if has_code => {
                    if self.definitions.is_used(result)
                        || [Register::SP, Register::FP].contains(&register)
                    {
                        return Err(reserved(register));
                    }
                    results.push(register.into());
                    continue;
                }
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
                _ if written.name().is_none_or(|name| name == result) => {}
                // `asm("" : "=r"(sp))` is how C reads such a register.
                Some(register) if self.ty(written.value) == self.ty(result) => {
                    self.read_register(result, register);
                }
                _ => self.bitcast(result, written.value),
            }
        }
        Ok(())
    }

    /// The same assembly, with the numbers of its [constant](Constraint::Constant) inputs written out.
    fn with_constants(&mut self, id: AssemblyId, inst: &Inst) -> Result<AssemblyId> {
        if !self.function.assemblies[id].inputs.contains(&Constraint::Constant) {
            return Ok(id);
        }
        let mut assembly = self.function.assemblies[id].clone();
        let inputs = (inst.results().len()..).zip(inst.arg_values()).zip(&mut assembly.inputs);
        for ((index, arg), constraint) in inputs.filter(|it| *it.1 == Constraint::Constant) {
            let number = self.function.values.as_signed_constant(arg).ok_or_else(|| {
                Error::unsupported(
                    "an operand of inline assembly that must be a constant, and is not",
                )
            })?;
            assembly.template =
                assembly.template.replace(&format!("${{{index}}}"), &number.to_string());
            *constraint = Constraint::General;
        }
        Ok(self.function.assemblies.push(assembly))
    }
}
