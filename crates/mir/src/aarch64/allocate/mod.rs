//! `allocate`: gives every operand a register. It needs SSA form, and each block to come after
//! some block that leads to it.
//!
//! 1. `plan` gives the values that outlive their block or a call a *home* register, most used first.
//! 2. `walk` goes through the code once. It follows the plan where it can, finds registers for all
//!    other values, and spills and reloads as it must. So the plan is only advice.
//! 3. `edges` makes the registers agree where paths meet.
//! 4. `spills` stores a value once, where it is defined, if that is cheaper, and lays out the slots.
//!
//! It is also our `RegAllocFast`. The walk would do alone, but the plan saves the later passes more
//! time than it takes, so `-O0` has one too.
//!
//! Values, block parameters and edge arguments stay, as names. The moves, spills and reloads that
//! are added have none: they copy whatever is in a place, so every variable whose value is there
//! follows the copy, on just the paths that make it. A copy in the input becomes one of these,
//! which is all that salvage at a killing copy takes.
//!
//! ```text
//! %1 = ldr %0             %1@x19 = ldr %0@x0
//! bl @f             =>    bl @f
//! ret %1@x0               _@x0 = copy _@x19
//!                         ret %1@x0
//! ```

mod constraints;
mod edges;
mod facts;
mod plan;
mod shuffle;
mod spills;
mod state;
mod walk;

use self::facts::Facts;
use self::plan::Plan;
use self::walk::Walker;
use super::isa::{Function, Op};
use crate::Result;
use crate::analysis::{Cfg, Loops, Webs, frequencies, last_inst, lifetimes};
use crate::ir::{BlockData, Operand, Place};
use crate::pass::Context;

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let frequencies = frequencies(function, &cfg, &loops, appeal);
    let lifetimes = lifetimes(function, &cfg, is_allocated, last_inst);
    let mut webs = Webs::new(&lifetimes);
    let mut facts = Facts::gather(function, &lifetimes, frequencies, &mut webs)?;
    let plan = Plan::new(function, &loops, &webs, &mut facts);
    let spills = Walker::new(function, &cfg, &mut facts, &plan).walk()?;
    context.count("values spilled", spills.count());
    spills.finish(function, &facts, &webs);
    function.bypass_forwarding_blocks();
    Ok(())
}

/// Whether the allocator chooses, or at least must know of, the place of `operand`.
fn is_allocated(operand: Operand) -> bool {
    operand.name().is_some() && !matches!(operand.place, Some(Place::Slot(_)))
}

/// Dead ends are rare, and the calls on one side of a branch are more often its slow path.
fn appeal(block: &BlockData<Op>) -> f32 {
    match &block.insts[..] {
        [.., last] if last.op == Op::Unreachable => 1.0 / 64.0,
        insts if insts.iter().any(|inst| inst.op.is_call()) => 0.5,
        _ => 1.0,
    }
}
