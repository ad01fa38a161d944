//! `pair-accesses`: joins two loads or two stores that are neighbours in the code and in memory.
//!
//! A statement that starts between two such stores is no longer a place to stop. The load of a whole
//! vector may also move up to its neighbour, past a few instructions that write no memory.
//!
//! ```text
//! ldr x1, [x0, 8]
//! ldr x2, [x0, 16]    =>    ldp x1, x2, [x0, 8]
//! ```

use super::isa::{Access, Function, Indexing, Inst, Op, Registers, immediate};
use crate::Result;
use crate::ir::{Opcode, SideEffect};
use crate::pass::{Context, Level};

/// How far the load of a vector may move up.
const MAX_DISTANCE: usize = 16;

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    if context.options.level == Level::Fast {
        return Ok(());
    }
    for &block in &function.layout {
        let block = &mut function.blocks[block];
        let mut spans = Vec::new();
        block.insts.dedup_by(|second, first| {
            let Some(pair) = joined(first, second) else { return false };
            if matches!(pair.op, Op::StorePair { .. }) {
                spans.extend(first.from.position.zip(second.from.position).map(|(a, b)| a..b));
            }
            *first = pair;
            true
        });
        block.forget_statements(&spans);
        join_distant_loads(&mut block.insts);
    }
    Ok(())
}

fn join_distant_loads(insts: &mut Vec<Inst>) {
    let is_vector_load = |inst: &Inst| matches!(plain_access(inst), Some((true, Access::Q, _)));
    let Some(first) = insts.iter().position(is_vector_load) else { return };
    let mut kept = first;
    for index in first..insts.len() {
        let (before, rest) = insts.split_at_mut(index);
        if !(is_vector_load(&rest[0]) && join_earlier(&mut before[..kept], &rest[0])) {
            insts.swap(kept, index);
            kept += 1;
        }
    }
    insts.truncate(kept);
}

/// Makes one of the last few of the `earlier` instructions do `load` too, and says whether it could.
fn join_earlier(earlier: &mut [Inst], load: &Inst) -> bool {
    let (result, base) = (Registers::of(load.results()), Registers::of(load.args()));
    for inst in earlier.iter_mut().rev().take(MAX_DISTANCE) {
        if let Some(pair) = joined(inst, load) {
            // The instructions in between still come before `load` in source order.
            let from = inst.from;
            *inst = pair;
            inst.from = from;
            return true;
        }
        let uses_result = !(Registers::of(inst.operands()) & result).is_empty();
        let writes_base = !(Registers::of(inst.results()) & base).is_empty();
        if uses_result || writes_base || inst.op.side_effect() == SideEffect::Writes {
            break;
        }
    }
    false
}

fn joined(first: &Inst, second: &Inst) -> Option<Inst> {
    let (is_load, access, first_offset) = plain_access(first)?;
    let (is_also_load, second_access, second_offset) = plain_access(second)?;
    let base = *first.args().last()?;
    let is_alike =
        (is_load, access, base.place) == (is_also_load, second_access, second.args().last()?.place);
    if !is_alike || first_offset.abs_diff(second_offset) != access.bytes() {
        return None;
    }
    let (offset, indexing) = (first_offset.min(second_offset), Indexing::Offset);
    immediate::pair_offset(access, offset.into())?;
    let [low, high] = if offset == first_offset { [first, second] } else { [second, first] };
    let [low, high] = [low.operands()[0], high.operands()[0]];
    let from = if first.from.position.is_some() { first.from } else { second.from };
    if !is_load {
        return Some(Inst::consuming(
            Op::StorePair { access, offset, indexing },
            &[low, high, base],
            from,
        ));
    }
    (first.results()[0].place != base.place && low.place != high.place)
        .then(|| Inst::new(Op::LoadPair { access, offset, indexing }, &[low, high], &[base], from))
}

/// Whether it is a load, its access and its offset.
fn plain_access(inst: &Inst) -> Option<(bool, Access, i32)> {
    match inst.op {
        Op::Load { access, offset, indexing: Indexing::Offset, volatile: false }
        | Op::Store { access, offset, indexing: Indexing::Offset, volatile: false } => {
            access.can_pair().then(|| (!inst.results().is_empty(), access, offset))
        }
        _ => None,
    }
}
