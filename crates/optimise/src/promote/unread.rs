//! Deletes the slots that nothing reads, and that are too large to promote.

use cranelift_entity::EntitySet;
use varloc_mir::generic::{Function, Inst, Op, Ordering};
use varloc_mir::ir::{Record, Slot, SlotKind, Values};

use super::access::{MAX_BYTES, slot_of};
use crate::pass::Context;

/// Their variables become unavailable. At `-Og`, a slot that a kept record names stays.
pub fn remove(cx: &Context<'_>, function: &mut Function) {
    let mut unread = EntitySet::<Slot>::new();
    for (slot, data) in &function.frame.slots {
        if data.size > MAX_BYTES && data.kind == SlotKind::Object {
            unread.insert(slot);
        }
    }
    if unread.is_empty() {
        return;
    }
    let Function { layout, blocks, values, .. } = function;
    for block in layout.iter().map(|&block| &blocks[block]) {
        let read = block.insts.iter().flat_map(|it| it.arg_values().skip(only_writes(it).into()));
        let passed = block.edges.iter().flat_map(|edge| edge.args.iter().copied());
        let read = read.chain(passed).filter_map(|value| Some(slot_of(values, value)?.0));
        let kept = block.records.iter().filter(|it| cx.keeps(it)).flat_map(|it| slots(values, it));
        for slot in read.chain(kept) {
            unread.remove(slot);
        }
    }
    for &block in layout.iter().filter(|_| !unread.is_empty()) {
        let is_unread =
            |inst: &Inst| slot_of(values, inst.arg(0)).is_some_and(|it| unread.contains(it.0));
        blocks[block].insts.retain(|inst| !(only_writes(inst) && is_unread(inst)));
        for record in &mut blocks[block].records {
            if slots(values, record).any(|slot| unread.contains(slot))
                && let Some(assignment) = record.assignment_mut()
            {
                assignment.description = None;
            }
        }
    }
}

/// Whether it does nothing but write where its first argument points.
fn only_writes(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Store { ordering: Ordering::Plain, .. }
            | Op::MemoryCopy { volatile: false, .. }
            | Op::MemoryFill { volatile: false, .. }
            | Op::Lifetime { .. }
    )
}

fn slots(values: &Values, record: &Record) -> impl Iterator<Item = Slot> {
    record.operands().iter().filter_map(|&it| Some(slot_of(values, values.resolve(it))?.0))
}
