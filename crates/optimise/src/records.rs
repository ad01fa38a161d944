//! `prune-records`: deletes the records that no debugger could see, which saves every later pass their time.
//!
//! Those are the records of an inlined call that has no code left, and an assignment that another
//! undoes at once. It also gives zero to each member that is copied while it is uninitialised, so that
//! the rest of its object can be shown. It changes no code.
//!
//! ```text
//! #assign !v = 0
//! #assign !v = %a       =>    #assign !v = %a
//! ```

use rustc_hash::FxHashSet;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{BlockData, Record, RecordKind, Values};
use varloc_source::SiteId;

use crate::pass::Context;

/// How far ahead an assignment that undoes another is looked for.
const REACH: usize = 24;

pub fn run(cx: &Context<'_>, function: &mut Function) {
    if function.subprogram.is_none() {
        return;
    }
    let (source, frames) = (&cx.module.source, frames_with_code(cx, function));
    let mut are_kept = Vec::new();
    for &block in &function.layout {
        let block = &mut function.blocks[block];
        block
            .records
            .retain(|record| record.inlined_at(source).is_none_or(|it| frames.contains(&it)));
        are_kept.extend(survivors(block));
        let mut are_kept = are_kept.drain(..);
        block.records.retain(|_| are_kept.next() == Some(true));
        block.records.iter_mut().for_each(|record| settle_member(&mut function.values, record));
    }
}

/// The inlined calls that have an instruction, or that `-Og` will give one.
fn frames_with_code(cx: &Context<'_>, function: &Function) -> FxHashSet<SiteId> {
    let source = &cx.module.source;
    let code = function.insts().filter(|inst| !matches!(inst.op, Op::Lifetime { .. }));
    let of_code = code.filter_map(|inst| source.sites[inst.from.site.expand()?].inlined_at);
    let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
    let of_kept = records.filter(|it| cx.keeps(it)).filter_map(|record| record.inlined_at(source));
    let mut frames = FxHashSet::default();
    for frame in of_code.chain(of_kept) {
        let mut next = Some(frame);
        while let Some(frame) = next.filter(|&frame| frames.insert(frame)) {
            next = source.sites[frame].inlined_at;
        }
    }
    frames
}

/// For each record, whether it holds at some instruction or statement.
fn survivors(block: &BlockData<Op>) -> impl Iterator<Item = bool> {
    block.placed_records().enumerate().map(|(number, (index, record))| {
        let RecordKind::Assign(earlier) = &record.kind else { return true };
        let next = block.insts[index..].iter().find_map(|inst| inst.from.position);
        let is_at_once = |later: &&Record| {
            next.is_none_or(|next| later.after < next.get()) && later.site().is_none()
        };
        let later = block.records[number + 1..].iter().take(REACH).take_while(is_at_once);
        !later
            .filter_map(Record::assignment)
            .any(|later| later.variable == earlier.variable && later.fragment == earlier.fragment)
    })
}

fn settle_member(values: &mut Values, record: &mut Record) {
    let Some(assignment) = record.assignment_mut().filter(|it| it.fragment.is_some()) else {
        return;
    };
    for operand in assignment.description.iter_mut().flat_map(|it| &mut it.operands) {
        if values.is_undefined(values.resolve(*operand)) {
            *operand = values.constant(values.ty(*operand), 0);
        }
    }
}
