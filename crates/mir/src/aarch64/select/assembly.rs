//! Inline assembly: puts each operand in the kind of register that its constraint asks for.
//!
//! No output shares a register with a clobber, or with an input unless registers run out. What the
//! allocator cannot do becomes instructions around the statement's own:
//!
//! ```text
//!                  mov x16, ${1}           an input in a register that holds no values
//! cbz x16, l       cbz x16, .Lgoto7_1
//!             =>   b .Lgoto7_0
//!                  .Lgoto7_1:
//!                  mov ${0:w}, #1          which label `asm goto` took
//!                  .Lgoto7_0:
//! ```

use super::Selector;
use super::float::counterpart;
use crate::aarch64::assembly::{clobbers, view};
use crate::aarch64::isa::{Op, Register, Registers};
use crate::generic::Inst;
use crate::ir::{Assembly, AssemblyId, Constraint, Opcode, Operand, Placeholder, Type, Value};
use crate::machine::Class;
use crate::{Error, Result};

/// The most operands that the allocator is left to place.
const MOST_FREE_OPERANDS: usize = 8;

/// How an output in the flags is named, before its condition.
const FLAGS: &str = "@cc";

/// What a constraint asks for.
#[derive(Clone, Copy)]
struct Demand {
    is_float: bool,
    /// The registers that would do, if not all of their kind would.
    range: Option<Registers>,
    register: Option<Register>,
    /// The register that the text wants, if that holds no values. `register` then stands in for it.
    reserved: Option<Register>,
}

impl Demand {
    fn of(constraint: &Constraint, ty: Type, usable: Registers) -> Result<Demand> {
        let is_float = *constraint == Constraint::Float || ty.bits() > 64;
        let any = Demand { is_float, range: None, register: None, reserved: None };
        let name = match constraint {
            Constraint::Named(name) if !name.starts_with(FLAGS) => name,
            _ => return Ok(any),
        };
        let (first, last) = name.split_once('-').unwrap_or((name, name));
        let (first, last) = Register::named(first).zip(Register::named(last)).ok_or_else(|| {
            Error::unsupported(format!("the register `{name}` in inline assembly"))
        })?;
        let any = Demand { is_float: is_float || first.is_float(), ..any };
        Ok(match first.index() < last.index() {
            true => Demand { range: Some(Registers::range(first, last)), ..any },
            false if usable.contains(first) => Demand { register: Some(first), ..any },
            false => Demand { reserved: Some(first), ..any },
        })
    }

    fn is_free(self) -> bool {
        self.range.is_none() && self.register.or(self.reserved).is_none()
    }

    fn choose(self, free: Registers) -> Option<Register> {
        let allowed = self.range.map_or(free, |range| range & free);
        allowed.iter().find(|register| register.is_float() == self.is_float)
    }

    fn constrain(self, operand: Operand) -> Operand {
        Operand { place: self.register.map(Register::place), ..operand }
    }
}

/// Gives a register to each of `demands` that is `wanted` and names none. They are those of the
/// outputs, and then those of the inputs.
fn assign(
    assembly: &Assembly,
    demands: &mut [Demand],
    wanted: &[usize],
    usable: Registers,
) -> Result<()> {
    let named = demands.iter().filter_map(|demand| demand.register);
    let taken = named.collect::<Registers>() | clobbers(assembly) | Register::BASE;
    let (mut free, mut shareable) = (usable - taken, Registers::NONE);
    let mut order = wanted.to_vec();
    order.sort_by_key(|&index| demands[index].range.map_or(usize::MAX, Registers::count));
    for index in order {
        let demand = &mut demands[index];
        let is_input = index >= assembly.outputs.len();
        let shared = || demand.choose(shareable).filter(|_| is_input);
        let register =
            demand.register.or(demand.choose(free)).or_else(shared).ok_or_else(|| {
                Error::unsupported("inline assembly with more operands than there are registers")
            })?;
        (demand.register, free, shareable) =
            (Some(register), free - register, shareable - register);
        let number = index as u32;
        if assembly.late.contains(&number) && !assembly.inputs.contains(&Constraint::Tied(number)) {
            shareable |= register;
        }
    }
    Ok(())
}

/// The template with the instructions that go around it. `demands` are those of the operands.
fn completed(assembly: &Assembly, demands: &[Demand]) -> Result<String> {
    let label = |number| format!(".Lgoto{}_{number}", Placeholder::Unique);
    let copy = |to: Register, from: Register| {
        let lanes = if to.is_float() { ".16b" } else { "" };
        Ok(format!("mov {}{lanes}, {}{lanes}", view(to, "")?, view(from, "")?))
    };
    let stand_in = |demand: &Demand| demand.reserved.zip(demand.register);
    let (outputs, inputs) = demands.split_at(assembly.outputs.len());
    let copies = inputs.iter().filter_map(stand_in).map(|(reserved, own)| copy(reserved, own));
    let mut lines: Vec<String> = copies.collect::<Result<_>>()?;
    lines.push(assembly.fill(|placeholder| match placeholder {
        Placeholder::Label(number) => Ok(label(number)),
        Placeholder::Operand(number, modifier)
            if let Some(reserved) = demands.get(number).and_then(|it| it.reserved) =>
        {
            view(reserved, modifier)
        }
        _ => Ok(placeholder.to_string()),
    })?);
    if !assembly.has_code() {
        return Ok(lines.concat());
    }
    if assembly.labels > 0 {
        let taken = Placeholder::Operand(outputs.len().saturating_sub(1), "w");
        for number in 1..=assembly.labels {
            lines.push(format!("b {}\n{}:\n\tmov {taken}, #{number}", label(0), label(number)));
        }
        lines.push(format!("{}:", label(0)));
    }
    for (number, (constraint, demand)) in assembly.outputs.iter().zip(outputs).enumerate() {
        if let Constraint::Named(name) = constraint
            && let Some(condition) = name.strip_prefix(FLAGS)
        {
            lines.push(format!("cset {}, {condition}", Placeholder::Operand(number, "w")));
        } else if let Some((reserved, own)) = stand_in(demand) {
            lines.push(copy(own, reserved)?);
        }
    }
    Ok(lines.join("\n\t"))
}

fn add_clobbers(assembly: &mut Assembly, registers: Registers) {
    let names = registers.iter().map(|register| Register::NAMES[usize::from(register.index())]);
    assembly.clobbers.extend(names.map(String::from));
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, inst: &Inst, id: AssemblyId) -> Result<()> {
        let zero = |modifier: &str| matches!(modifier, "w" | "x").then(|| format!("{modifier}zr"));
        let (values, module) = (&self.function.values, self.module);
        let (mut assembly, args) = self.function.assemblies[id].without_constants(
            inst.arg_values(),
            values,
            module,
            zero,
        )?;
        if assembly.unwinds && !assembly.has_code() {
            // A table of exceptions cannot have an empty range.
            assembly.template += "\n\tnop";
        }
        let results: Vec<Value> = inst.result_values().collect();
        let demands = self.demands(&assembly, &results, &args)?;
        let (outputs, inputs) = demands.split_at(results.len());
        let has_code = assembly.has_code();
        assembly.template = completed(&assembly, &demands)?;

        let mut passed = Vec::new();
        for (demand, &arg) in inputs.iter().zip(&args) {
            passed.push(demand.constrain(self.in_bank(arg, demand.is_float)));
        }
        let mut written = Vec::new();
        for (number, (demand, &result)) in (0..).zip(outputs.iter().zip(&results)) {
            let ty = self.ty(result);
            let is_tied = assembly.inputs.contains(&Constraint::Tied(number));
            written.push(match (demand.reserved, demand.register) {
                (Some(reserved), None) if has_code => reserved.into(),
                (Some(_), None) if !is_tied => self.function.values.fresh(ty).into(),
                _ if demand.is_float != (Class::of(ty) == Class::Float) => {
                    demand.constrain(self.function.values.fresh(counterpart(ty)).into())
                }
                _ => demand.constrain(result.into()),
            });
        }
        let copied = demands.iter().filter_map(|it| it.reserved.filter(|_| it.register.is_some()));
        add_clobbers(&mut assembly, copied.collect());
        let block = self.block;
        if inst.op.is_terminator() {
            self.invoke_assembly(assembly, &written, &passed)?;
        } else {
            let assembly = self.function.assemblies.push(assembly);
            self.emit(Op::Assembly { assembly }, &written, &passed);
        }

        for ((demand, written), result) in outputs.iter().zip(written).zip(results) {
            match demand.reserved {
                _ if written.name().is_none_or(|name| name == result) => {}
                // `asm("" : "=r"(sp))` is how C reads such a register.
                Some(register) if self.ty(written.value) == self.ty(result) => {
                    self.read_register(result, register);
                }
                _ => self.bitcast(result, written.value),
            }
        }
        self.block = block;
        Ok(())
    }

    /// Goes on in the block that the statement returns to, which receives its outputs.
    fn invoke_assembly(
        &mut self,
        assembly: Assembly,
        written: &[Operand],
        passed: &[Operand],
    ) -> Result<()> {
        let register = |operand: &Operand| Register::of(*operand);
        let registers: Vec<_> = written.iter().chain(passed).map(register).collect();
        let template = assembly.fill(|placeholder| match placeholder {
            Placeholder::Operand(number, modifier)
                if let Some(&Some(register)) = registers.get(number) =>
            {
                view(register, modifier)
            }
            _ => Ok(placeholder.to_string()),
        })?;
        let inputs = vec![Constraint::General; passed.len()];
        let mut assembly =
            Assembly { template, outputs: Vec::new(), late: Vec::new(), inputs, ..assembly };
        // The unwinder restores only what a call would keep.
        let lost = Registers::CALLER_SAVED | Registers::HALF_SAVED;
        add_clobbers(&mut assembly, lost | Registers::of(written));

        let [next, pad] = [0, 1].map(|edge| self.function.blocks[self.block].edges[edge].target);
        let (assembly, action) = (self.function.assemblies.push(assembly), self.actions[pad]);
        self.perform(Op::InvokeAssembly { assembly, action }, passed);
        self.constants.forget_local();
        (self.block, self.from) = (next, self.from.moved());
        let received: Vec<_> = written.iter().copied().filter(|it| it.name().is_some()).collect();
        if !received.is_empty() {
            self.emit(Op::Receive, &received, &[]);
        }
        Ok(())
    }

    /// Those of the outputs, and then those of the inputs.
    fn demands(
        &self,
        assembly: &Assembly,
        results: &[Value],
        args: &[Value],
    ) -> Result<Vec<Demand>> {
        let constraints = || assembly.outputs.iter().chain(&assembly.inputs);
        let operands = constraints().zip(results.iter().chain(args));
        let usable = Registers::ALLOCATABLE - Registers::reserved_in(&self.function.frame);
        let demands =
            operands.map(|(constraint, &value)| Demand::of(constraint, self.ty(value), usable));
        let mut demands: Vec<Demand> = demands.collect::<Result<_>>()?;

        let is_simple = demands.len() <= MOST_FREE_OPERANDS
            && demands.iter().all(|demand| demand.is_free())
            && clobbers(assembly).is_empty()
            && !assembly.unwinds;
        if assembly.has_code() && !is_simple {
            if demands.iter().any(|demand| demand.reserved == Some(Register::FP)) {
                return Err(Error::unsupported(
                    "an operand of inline assembly in the frame pointer",
                ));
            }
            // An output that nothing reads is how Rust names a clobber.
            let is_clobber = |index: usize| {
                results.get(index).is_some_and(|&result| !self.definitions.is_used(result))
                    && demands[index].reserved.is_some_and(|it| it != Register::SP)
                    && !assembly.inputs.contains(&Constraint::Tied(index as u32))
            };
            let untied =
                constraints().enumerate().filter(|it| !matches!(it.1, Constraint::Tied(_)));
            let wanted: Vec<usize> = untied.map(|it| it.0).filter(|&it| !is_clobber(it)).collect();
            assign(assembly, &mut demands, &wanted, usable)?;
        }
        for (index, constraint) in constraints().enumerate() {
            if let Constraint::Tied(output) = *constraint {
                demands[index] = *demands[..results.len()]
                    .get(output as usize)
                    .ok_or_else(|| Error::invalid("an operand is tied to a missing output"))?;
            }
        }
        Ok(demands)
    }
}
