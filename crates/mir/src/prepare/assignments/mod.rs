//! `track-assignments`: turns linked records into plain ones, as LLVM's `AssignmentTrackingAnalysis`
//! does.
//!
//! It needs nothing. It changes only records, and leaves none with a link. It notes on each slot
//! whether marks described it, for `hide-stale-memory`.
//!
//! A *mark* is LLVM's `#dbg_assign`. It stands where the source assigns to a variable that has a home
//! on the stack. An id links it to the store that does so, which the optimiser may have moved or
//! deleted. The variable is in its home only while the last store there is the one that its last mark
//! names. At other times it is the value that the mark gives, for as long as nothing can have changed
//! it through a pointer.
//!
//! ```text
//! #assign !x = 1 assignment=1 home=&x          #assign !x = 1        its store was deleted
//! store i32 assignment=2 &x, 2           =>    store i32 &x, 2
//! #assign !x = 2 assignment=2 home=&x          #assign !x at &x
//! ```
//!
//! `memory` gathers each variable's events, `state` says what they mean, and `flow` follows them
//! through the function.

mod flow;
mod memory;
mod state;

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_source::{Instance, VariableId};

use super::stale::{self, Survey};
use crate::Result;
use crate::analysis::Cfg;
use crate::generic::Function;
use crate::ir::{self, Assignment, Attribute, Marks, Module, Record, RecordKind};
use crate::pass::Context;
use flow::{Change, Follower};
use memory::Memory;
use state::{Home, Mark, Subject};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !has_links(function) {
        return Ok(());
    }
    function.renumber_positions();
    track(function, cx.module);
    let records = function.blocks.values_mut().flat_map(|block| &mut block.records);
    records.for_each(|record| record.link = None);
    move_records_past_invokes(function);
    Ok(())
}

pub fn has_links<Op>(function: &ir::Function<Op>) -> bool {
    function.blocks.values().flat_map(|block| &block.records).any(|record| record.link.is_some())
}

/// Replaces the records of every variable that has a mark with an address.
fn track(function: &mut Function, module: &Module) {
    let cfg = &Cfg::new(function);
    let may_lack_stores = function.has(Attribute::MayLackStores);
    let mut survey = may_lack_stores.then(|| Survey::new(function, cfg, module));
    let memory = Memory::scan(function, cfg);
    let mut allowance = flow::allowance(function);
    let mut changed = FxHashSet::default();
    for (variable, mut marks) in take_marks(function, cfg) {
        for mark in marks.iter_mut().filter(|mark| memory.contradicts(mark, &function.values)) {
            mark.description = None;
        }
        let data = &module.source.variables[variable.id];
        let size = stale::bits(&module.source, data.ty).and_then(|bits| bits.try_into().ok());
        let Some(size @ 1..) = size else { continue };
        let is_parameter = data.argument.is_some();
        let has_lost_copy = marks.iter().any(|mark| memory.has_lost_copy(mark));
        let mut subject = Subject::new(variable, size, is_parameter, marks, &function.frame);
        if let Some(survey) = &mut survey {
            let slots = subject.slots();
            for &slot in &slots {
                let noted = &mut function.frame.slots[slot].marks;
                *noted =
                    (*noted).max(Some(if has_lost_copy { Marks::LostCopy } else { Marks::Plain }));
            }
            if has_lost_copy || !survey.trusts_marks(variable, &slots) {
                subject.distrust_values();
            }
        }
        let Some(events) = memory.events(&subject, cfg, &mut allowance) else {
            function.has_untracked_variables = true;
            continue;
        };
        let follower =
            Follower { subject: &subject, cfg, clobbers: &memory.clobbers, events: &events };
        let settled = follower.settled_changes();
        // A home that is never left is said once, and costs value tracking nothing.
        let is_for_good =
            |only: &Change| only.run.is_in_memory() && only.after == events[0].time.after();
        let is_declared =
            !is_parameter && matches!(settled.as_deref(), Some([only]) if is_for_good(only));
        let changes = settled.or_else(|| follower.changes(function, &mut allowance));
        function.has_untracked_variables |= changes.is_none();
        for Change { block, after, run } in changes.unwrap_or_default() {
            let assignment = subject.assignment(&run, module.pointer(), &mut function.values);
            let kind = if is_declared { RecordKind::Declare } else { RecordKind::Assign };
            function.blocks[block].records.push(Record::new(after, kind(assignment)));
            changed.insert(block);
        }
    }
    for block in changed {
        function.blocks[block].records.sort_by_key(|record| record.after);
    }
}

/// Removes all assignments to the variables that have a home, those without a link too.
fn take_marks(function: &mut Function, cfg: &Cfg) -> Vec<(Instance<VariableId>, Vec<Mark>)> {
    let (mut subjects, mut numbers) = (Vec::new(), FxHashMap::default());
    let reachable = function.layout.iter().filter(|&&block| cfg.is_reachable(block));
    for record in reachable.flat_map(|&block| &function.blocks[block].records) {
        if let (Some(link), Some(&Assignment { variable, .. })) =
            (&record.link, record.assignment())
            && link.home != ir::Home::Unknown
        {
            numbers.entry(variable).or_insert_with(|| {
                subjects.push((variable, Vec::new()));
                subjects.len() - 1
            });
        }
    }
    for &block in cfg.order() {
        function.blocks[block].records.retain_mut(|record| {
            let RecordKind::Assign(assignment) = &mut record.kind else { return true };
            let Some(&number) = numbers.get(&assignment.variable) else { return true };
            let link = record.link.as_deref();
            subjects[number].1.push(Mark {
                block,
                after: record.after,
                fragment: assignment.fragment,
                description: assignment.description.take(),
                link: link.and_then(|link| match link.home {
                    ir::Home::Slot { slot, offset } => {
                        Some((link.assignment, Home { slot, offset: offset.into() }))
                    }
                    ir::Home::Elsewhere | ir::Home::Unknown => None,
                }),
                is_elsewhere: link.is_some_and(|link| link.home == ir::Home::Elsewhere),
            });
            false
        });
    }
    subjects
}

/// What an `invoke` has written holds only where it returns to. In its pad, the variable is lost.
fn move_records_past_invokes(function: &mut Function) {
    for &id in &function.layout {
        let block = &mut function.blocks[id];
        let (Some(pad), Some(last)) = (block.pad(), block.insts.last()) else { continue };
        let (returned, Some(position)) = (block.edges[0].target, last.from.position) else {
            continue;
        };
        let count = block.records.partition_point(|record| record.after < position.get());
        let later = block.records.split_off(count);
        let lost = later
            .iter()
            .filter_map(Record::assignment)
            .map(|assignment| RecordKind::Assign(Assignment { description: None, ..*assignment }));
        let at_start = |kind| Record::new(0, kind);
        function.blocks[pad].records.splice(..0, lost.map(at_start));
        if returned != pad {
            let moved = later.into_iter().map(|record| at_start(record.kind));
            function.blocks[returned].records.splice(..0, moved);
        }
    }
}
