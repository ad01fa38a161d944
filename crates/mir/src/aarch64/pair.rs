//! `pair-accesses`: joins two loads or two stores that are neighbours in the code and in memory.
//!
//! A statement that starts between two such stores is no longer a place to stop.
//!
//! ```text
//! ldr x1, [x0, 8]
//! ldr x2, [x0, 16]    =>    ldp x1, x2, [x0, 8]
//! ```

use super::isa::{Access, Function, Indexing, Inst, Op, immediate};
use crate::Result;
use crate::pass::{Context, Level};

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
    }
    Ok(())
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
