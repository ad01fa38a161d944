//! `allocate`: gives every operand a register. It needs SSA form, and each block to come after
//! some block that leads to it.
//!
//! 1. `plan` is a priority-based global allocator. It plans a register for each value that outlives
//!    its block or a call, most used first.
//! 2. `walk` goes through the code once. It follows the plan where it can, finds registers for all
//!    other values, and spills and reloads as it must. So the plan is only advice.
//! 3. `edges` makes the registers agree where paths meet.
//! 4. `spills` moves a value's stores to its definition if that is cheaper, and lays out the slots.
//! 5. Under `--verify`, `check` proves the result right.
//!
//! `-O0` has a plan too, since that saves the later passes more time than it takes.
//!
//! Values, block parameters and edge arguments stay, as names for value tracking. The moves, spills
//! and reloads that are added have no names: they copy whatever is in a place. So every variable
//! whose value is there follows the copy. A copy in the input loses its name in the same way.
//!
//! ```text
//! %1 = ldr %0             %1@x19 = ldr %0@x0
//! bl @f             =>    bl @f
//! ret %1@x0               _@x0 = copy _@x19
//!                         ret %1@x0
//! ```

mod check;
mod constraints;
mod edges;
mod moves;
mod plan;
mod spills;
mod state;
#[cfg(test)]
mod tests;
mod usage;
mod walk;

use self::plan::Plan;
use self::usage::Usage;
use self::walk::Walker;
use super::{MachineOp, Register, Registers, Role};
use crate::Result;
use crate::analysis::{Cfg, Loops, Webs, frequencies, last_inst, lifetimes};
use crate::ir::{BlockData, Function, Operand, Place};
use crate::pass::Context;

pub fn run<Op: MachineOp>(context: &Context<'_>, function: &mut Function<Op>) -> Result<()> {
    let before = context.options.verify.then(|| function.clone());
    let Outcome { allocatable, spilled } = allocate(function)?;
    context.count("values spilled", spilled);
    if let Some(before) = before {
        check::check(&before, function, allocatable).map_err(|it| it.into_error(function))?;
    }
    function.bypass_forwarding_blocks();
    Ok(())
}

struct Outcome {
    allocatable: Registers,
    spilled: usize,
}

fn allocate<Op: MachineOp>(function: &mut Function<Op>) -> Result<Outcome> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let frequencies = frequencies(function, &cfg, &loops, likelihood);
    let lifetimes = lifetimes(function, &cfg, is_allocated, last_inst);
    let mut webs = Webs::new(&lifetimes);
    let mut usage = Usage::gather(function, &lifetimes, frequencies, &mut webs)?;
    let plan = Plan::new(function, &loops, &webs, &mut usage);
    let (spills, copies) = Walker::new(function, &cfg, &mut usage, &plan).walk()?;
    let outcome = Outcome { allocatable: usage.allocatable, spilled: spills.count() };
    spills.finish(function, &usage, &webs);
    // Until now a copy needed its own name, since it has its own slot.
    copies.iter().for_each(|&(copy, original)| function.values.replace(copy, original));
    if !copies.is_empty() {
        function.apply_replacements();
    }
    Ok(outcome)
}

/// The operands of an instruction cannot all have their registers.
#[derive(Debug)]
struct Unsatisfiable;

/// Whether the allocator chooses, or at least must know of, the place of `operand`.
fn is_allocated(operand: Operand) -> bool {
    operand.name().is_some() && !matches!(operand.place, Some(Place::Slot(_)))
}

/// The register that an operand of the input must be in.
fn fixed(operand: Operand) -> Option<Register> {
    Register::of(operand).filter(|_| is_allocated(operand))
}

/// The calls on one side of a branch are more often its slow path.
fn likelihood<Op: MachineOp>(block: &BlockData<Op>) -> f32 {
    match &block.insts[..] {
        [.., last] if block.is_cold || last.op.role() == Role::Unreachable => 1.0 / 64.0,
        insts if insts.iter().any(|inst| matches!(inst.op.role(), Role::Call { .. })) => 0.5,
        _ => 1.0,
    }
}
