//! Takes values off the operand stack again, where a new scope opens or closes while they are there.
//!
//! Each gets a fresh local. So does the stack result of a tee, which becomes a `local.set`: the tee's
//! own local may have gone to another value before that result is used.
//!
//! ```text
//! %t@stack0, %p@local1 = local.tee %s@stack0        %t@local4 = copy %s@stack0
//!                                             =>    %p@local1 = copy %t@local4
//! ...                                               ...
//! store %t@stack0, %v@stack1                        store %t@local4, %v@stack1
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::fresh::FreshLocals;
use super::{count_on_stack, is_on_stack};
use crate::Result;
use crate::ir::{Value, Values};
use crate::pass::Context;
use crate::wasm::{Inst, Op};

/// Puts each marker before the instruction at its index, and empties the operand stack there.
pub fn across(
    cx: &Context<'_>,
    insts: &mut Vec<Inst>,
    markers: Vec<(usize, Inst)>,
    values: &Values,
    locals: &mut FreshLocals,
) -> Result<()> {
    let crossing = crossing(insts, &markers);
    cx.count("values unstackified", crossing.len());
    let (mut markers, mut homes) = (markers.into_iter().peekable(), FxHashMap::default());
    for (index, mut inst) in std::mem::take(insts).into_iter().enumerate() {
        insts.extend(std::iter::from_fn(|| Some(markers.next_if(|&(at, _)| at == index)?.1)));
        for arg in inst.args_mut().iter_mut().filter(|arg| is_on_stack(arg)) {
            if let Some(local) = homes.remove(&arg.value) {
                arg.place = Some(local);
                locals.give_back(values.ty(arg.value), local);
            }
        }
        for result in inst.results_mut().iter_mut().filter(|result| is_on_stack(result)) {
            if crossing.contains(&result.value) {
                let local = locals.take(values.ty(result.value))?;
                result.place = Some(local);
                homes.insert(result.value, local);
            }
        }
        match (inst.op, inst.operands()) {
            (Op::Tee, &[unstackified, kept, arg]) if !is_on_stack(&unstackified) => {
                cx.count("tees unstackified", 1);
                insts.push(Inst::new(Op::Copy, &[unstackified], &[arg], inst.from));
                insts.push(Inst::new(Op::Copy, &[kept], &[unstackified], inst.from));
            }
            _ => insts.push(inst),
        }
    }
    Ok(())
}

/// The values that are on the stack at any of the markers.
fn crossing(insts: &[Inst], markers: &[(usize, Inst)]) -> FxHashSet<Value> {
    let (mut crossing, mut markers) = (FxHashSet::default(), markers.iter().peekable());
    // The top of the stack: what has been pushed since the last marker.
    let mut recent = Vec::new();
    for (index, inst) in insts.iter().enumerate() {
        while markers.next_if(|&&(at, _)| at == index).is_some() {
            crossing.extend(recent.drain(..));
        }
        recent.truncate(recent.len().saturating_sub(count_on_stack(inst.args())));
        recent.extend(inst.result_values().take(count_on_stack(inst.results())));
    }
    crossing
}
