//! Which facts and which atomic orderings each generic operation can have.

use crate::Result;
use crate::generic::{AtomicOrdering, Function, Inst, Op, Ordering};

pub fn verify(function: &Function, inst: &Inst) -> Result<()> {
    let facts = function.facts.of(inst);
    let allowed = inst.possible_flags(&function.values);
    require!(allowed.contains(facts.flags), "this operation cannot have these flags");

    let is_alloca = matches!(inst.op, Op::StackAllocate { .. });
    let has_aliasing =
        facts.tag.is_some() || facts.scopes.is_some() || facts.disjoint_scopes.is_some();
    require!(!has_aliasing || inst.op.accesses_memory(), "this operation accesses no memory");
    require!(
        facts.assignment.is_none() || is_alloca || inst.op.accesses_memory(),
        "this operation cannot be part of an assignment"
    );
    require!(has_possible_ordering(inst.op), "this operation cannot have this ordering");
    Ok(())
}

fn has_possible_ordering(op: Op) -> bool {
    match op {
        Op::Load { ordering, .. } => ordering != Ordering::Release,
        Op::Store { ordering, .. } => ordering != Ordering::Acquire,
        Op::CompareExchange { failure, .. } => {
            !matches!(failure, AtomicOrdering::Release | AtomicOrdering::AcquireRelease)
        }
        Op::Fence { ordering, .. } => ordering != AtomicOrdering::Monotonic,
        _ => true,
    }
}
