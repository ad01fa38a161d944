//! Turns `#dbg_assign` into plain records, as LLVM's `AssignmentTrackingAnalysis` does.
//!
//! A `#dbg_assign` marks where the source assigns to a variable that has a home on the stack. An id
//! links it to the store that does so, which the optimiser may have moved or deleted. The variable is
//! in its home only while the last store there is the one that its last mark names. At other times it
//! is the value that the mark gives, for as long as nothing can have changed it through a pointer.
//!
//! ```text
//!   #dbg_assign(1, x, !a)        x = 1        its store was deleted
//!   store 2, %x, !b
//!   #dbg_assign(2, x, !b)        x at %x
//! ```
//!
//! This file gathers each variable's events, `state` says what they mean, and `flow` follows them
//! through the function.

mod flow;
mod state;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Builder, Function, Inst, Op};
use varloc_mir::ir::{
    Assignment, Block, Immediate, Module, Position, Record, RecordKind, Slot, Value, Values,
};
use varloc_source::{Instance, VariableId};

use super::stale::{Marks, Survey};
use crate::lower::debug::DebugInfo;
use crate::lower::effects::Access;
use crate::model::metadata::Reference;
use flow::{Change, Follower};
use state::{Effect, Event, Home, Mark, Phase, Subject, Time};

/// What a `#dbg_assign` says beyond a `#dbg_value`.
#[derive(Clone, Copy)]
pub struct Store {
    pub id: u32,
    /// An address, and the distance from it to where the whole variable would start.
    pub variable_start: Option<(Value, i64)>,
}

/// An instruction with a `!DIAssignID`.
struct Tag {
    block: Block,
    position: Position,
    id: u32,
    is_allocation: bool,
}

/// What only the IR tells, noted while it is read.
#[derive(Default)]
pub struct Evidence {
    /// The position of the latest `alloca`.
    pub allocated_at: Option<Position>,
    /// In order of position.
    tags: Vec<Tag>,
    marks: Vec<(Block, Range<u32>, Store)>,
    passes: Vec<(Slot, Event)>,
}

impl Evidence {
    pub fn tag(&mut self, block: Block, position: Position, id: Reference) {
        let is_allocation = self.allocated_at == Some(position);
        self.tags.push(Tag { block, position, id: id.at, is_allocation });
    }

    /// Notes that these records of `block` come from a `#dbg_assign`.
    pub fn mark(&mut self, block: Block, records: Range<u32>, store: Store) {
        self.marks.push((block, records, store));
    }

    /// Notes that the call being built takes `address`.
    pub fn pass(&mut self, b: &Builder, address: Value, access: Access) {
        let (Some(Home { slot, offset }), Some(position)) =
            (home_at(&b.function.values, address), b.from.position)
        else {
            return;
        };
        let (start, end) = access.initialised;
        let written = offset + i64::from(start)..offset + i64::from(end);
        let before = match access.reads && written.is_empty() {
            true => Effect::Written(slot, state::EVERYWHERE),
            false => Effect::Disturbed(slot),
        };
        let after = Effect::Written(slot, if access.reads { state::EVERYWHERE } else { written });
        for (phase, effect) in [(Phase::Calling, before), (Phase::Done, after)] {
            let time = Time { position: position.get(), phase };
            self.passes.push((slot, Event { block: b.block, time, effect }));
        }
    }
}

fn home_at(values: &Values, address: Value) -> Option<Home> {
    match values.as_immediate(values.resolve(address))? {
        Immediate::Slot { slot, offset } => Some(Home { slot, offset: offset.into() }),
        _ => None,
    }
}

/// Replaces the records of every variable that has a `#dbg_assign` with an address.
pub fn lower(
    function: &mut Function,
    cfg: &Cfg,
    evidence: &Evidence,
    mut survey: Option<&mut Survey>,
    debug: &DebugInfo,
    module: &Module,
) {
    let subjects = take_marks(function, cfg, evidence);
    if subjects.is_empty() {
        return;
    }
    let memory = Memory::scan(function, cfg, evidence);
    let mut allowance = flow::allowance(function);
    let mut changed = FxHashSet::default();
    for (variable, mut marks) in subjects {
        for mark in marks.iter_mut().filter(|mark| memory.contradicts(mark, &function.values)) {
            mark.description = None;
        }
        let size = debug.extent(variable.id).bits.and_then(|bits| bits.try_into().ok());
        let Some(size @ 1..) = size else { continue };
        let is_parameter = module.source.variables[variable.id].argument.is_some();
        let kind = if marks.iter().any(|mark| memory.has_lost_copy(mark)) {
            Marks::LostCopy
        } else {
            Marks::Plain
        };
        let mut subject = Subject::new(variable, size, is_parameter, marks, &function.frame);
        if survey.as_mut().is_some_and(|it| !it.trusts_marks(variable, &subject.slots(), kind)) {
            subject.distrust_values();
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

/// Removes all assignments to the variables that have a home, `#dbg_value`s too.
fn take_marks(
    function: &mut Function,
    cfg: &Cfg,
    evidence: &Evidence,
) -> Vec<(Instance<VariableId>, Vec<Mark>)> {
    let (mut subjects, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut stores = FxHashMap::default();
    for &(block, ref records, store) in &evidence.marks {
        for index in records.clone().filter(|_| cfg.is_reachable(block)) {
            stores.insert((block, index), store);
            let assignment = function.blocks[block].records[index as usize].assignment();
            if let (Some(&Assignment { variable, .. }), Some(_)) =
                (assignment, store.variable_start)
            {
                numbers.entry(variable).or_insert_with(|| {
                    subjects.push((variable, Vec::new()));
                    subjects.len() - 1
                });
            }
        }
    }
    for &block in cfg.order().iter().take_while(|_| !numbers.is_empty()) {
        let mut indices = 0..;
        function.blocks[block].records.retain_mut(|record| {
            let store = indices.next().map(|index| (block, index));
            let RecordKind::Assign(assignment) = &mut record.kind else { return true };
            let Some(&number) = numbers.get(&assignment.variable) else { return true };
            let store = store.and_then(|key| stores.get(&key));
            let start = store.and_then(|store| store.variable_start);
            let home = start.and_then(|(address, distance)| {
                let Home { slot, offset } = home_at(&function.values, address)?;
                Some(Home { slot, offset: offset + i64::from(i32::try_from(distance).ok()?) })
            });
            subjects[number].1.push(Mark {
                block,
                after: record.after,
                fragment: assignment.fragment,
                description: assignment.description.take(),
                link: store.map(|store| store.id).zip(home),
                is_elsewhere: start.is_some() && home.is_none(),
            });
            false
        });
    }
    subjects
}

/// What the code does to the frame.
#[derive(Default)]
struct Memory<'e> {
    /// Each with the id of its instruction, if some mark names that.
    by_slot: SecondaryMap<Slot, Vec<(Event, Option<u32>)>>,
    by_id: FxHashMap<u32, Vec<&'e Tag>>,
    /// The position and the value of the last plain store with each id in each block.
    stored: FxHashMap<(u32, Block), (u32, Value)>,
    /// When something may write through a pointer that could lead anywhere.
    clobbers: SecondaryMap<Block, Vec<Time>>,
}

impl<'e> Memory<'e> {
    fn scan(function: &Function, cfg: &Cfg, evidence: &'e Evidence) -> Self {
        let mut memory = Memory::default();
        let marked: FxHashSet<u32> = evidence.marks.iter().map(|(_, _, store)| store.id).collect();
        for tag in evidence.tags.iter().filter(|tag| cfg.is_reachable(tag.block)) {
            memory.by_id.entry(tag.id).or_default().push(tag);
        }
        for (slot, event) in
            evidence.passes.iter().filter(|(_, event)| cfg.is_reachable(event.block))
        {
            memory.by_slot[*slot].push((event.clone(), None));
        }
        let id_at = |position| {
            let index =
                evidence.tags.binary_search_by_key(&position, |tag| tag.position.get()).ok()?;
            Some(evidence.tags[index].id).filter(|id| marked.contains(id))
        };
        for &block in cfg.order() {
            let data = &function.blocks[block];
            for inst in &data.insts {
                memory.note(&function.values, block, inst, id_at);
            }
            let end =
                data.insts.last().and_then(|inst| inst.from.position).map_or(0, Position::get);
            for &passed in data.edges.iter().flat_map(|edge| &edge.args) {
                memory.escape(&function.values, passed, block, end);
            }
        }
        memory
    }

    fn note(
        &mut self,
        values: &Values,
        block: Block,
        inst: &Inst,
        id_at: impl Fn(u32) -> Option<u32>,
    ) {
        let position = inst.from.position.map_or(0, Position::get);
        // How many bytes it writes at its first argument, and which arguments it may keep.
        let (length, kept) = match inst.op {
            Op::Load { .. } | Op::Compare { .. } | Op::Keep => return,
            Op::Store { memory, .. } => (Some(memory.bytes().into()), 1),
            Op::MemoryCopy { .. } | Op::MemoryFill { .. } => (values.as_constant(inst.arg(2)), 2),
            _ => (None, 0),
        };
        let target = length.and_then(|length| Some((home_at(values, inst.arg(0))?, length)));
        if let Some((Home { slot, offset }, length)) = target {
            let effect = Effect::Written(slot, offset..offset.saturating_add_unsigned(length));
            let event = Event { block, time: Time { position, phase: Phase::Done }, effect };
            self.by_slot[slot].push((event, id_at(position)));
            if let (Op::Store { .. }, Some(id)) = (inst.op, id_at(position)) {
                self.stored.insert((id, block), (position, inst.arg(1)));
            }
        } else if may_write_anywhere(inst, values) {
            self.clobbers[block].push(Time { position, phase: Phase::Clobbering });
        }
        for arg in inst.arg_values().skip(if length.is_some() { kept } else { 0 }) {
            self.escape(values, arg, block, position);
        }
    }

    fn escape(&mut self, values: &Values, value: Value, block: Block, position: u32) {
        if let Some(Immediate::Slot { slot, .. }) = values.as_immediate(value) {
            let time = Time { position, phase: Phase::Escaping };
            self.by_slot[slot].push((Event { block, time, effect: Effect::Escaped(slot) }, None));
        }
    }

    /// Whether the mark's store follows it in its block, and stores something else. That is what is
    /// left when two branches' stores are merged into that of a `select`, and one mark is lost.
    fn contradicts(&self, mark: &Mark, values: &Values) -> bool {
        let stored = mark.link.and_then(|(id, _)| self.stored.get(&(id, mark.block)));
        let (Some(&(position, stored)), Some(said)) = (stored, &mark.description) else {
            return false;
        };
        let [stored, marked] = [stored, said.operands.first().copied().unwrap_or(stored)]
            .map(|value| values.resolve(value));
        position > mark.after
            && said.expression.is_plain()
            && values.ty(stored) == values.ty(marked)
            && !values.are_equal(stored, marked)
    }

    /// Whether a mark has neither a value, as that of a copy never has, nor a store any more.
    fn has_lost_copy(&self, mark: &Mark) -> bool {
        mark.description.is_none() && mark.link.is_some_and(|(id, _)| !self.by_id.contains_key(&id))
    }

    /// All that concerns one variable, in reverse postorder. None if that is more than `allowance`.
    fn events(&self, subject: &Subject, cfg: &Cfg, allowance: &mut usize) -> Option<Vec<Event>> {
        let (mut events, mut links) = (Vec::new(), FxHashSet::default());
        let linked =
            subject.marks.iter().filter_map(|mark| Some(((mark.link?.0, mark.block), mark.after)));
        let last_marks: FxHashMap<(u32, Block), u32> = linked.collect();
        for (index, mark) in subject.marks.iter().enumerate() {
            let time = Time { position: mark.after, phase: Phase::Recording };
            events.push(Event { block: mark.block, time, effect: Effect::Assigned(index) });
            let Some((id, _)) = mark.link.filter(|&(id, _)| links.insert((id, mark.fragment)))
            else {
                continue;
            };
            let tags = self.by_id.get(&id).map_or(&[][..], Vec::as_slice);
            *allowance = allowance.checked_sub(tags.len())?;
            // A parameter has a value from the start, so its fresh home does not hold it.
            for tag in tags.iter().filter(|tag| !(tag.is_allocation && subject.is_parameter)) {
                let time = Time { position: tag.position.get(), phase: Phase::Done };
                let is_followed =
                    last_marks.get(&(id, tag.block)).is_some_and(|&after| after >= time.position);
                let effect =
                    if is_followed || tag.is_allocation { Effect::Stored } else { Effect::Strayed };
                events.push(Event { block: tag.block, time, effect: effect(index) });
            }
        }
        let own: FxHashSet<u32> = links.into_iter().map(|(id, _)| id).collect();
        for slot in subject.slots() {
            *allowance = allowance.checked_sub(self.by_slot[slot].len())?;
            for (event, id) in &self.by_slot[slot] {
                let effect = match (id, &event.effect) {
                    (Some(id), _) if own.contains(id) => continue,
                    (Some(_), Effect::Written(slot, bytes)) => Effect::Taken(*slot, bytes.clone()),
                    (_, effect) => effect.clone(),
                };
                events.push(Event { effect, ..*event });
            }
        }
        *allowance = allowance.checked_sub(events.len() * subject.piece_count())?;
        events.sort_by_key(|event| (cfg.rank(event.block), event.time));
        Some(events)
    }
}

fn may_write_anywhere(inst: &Inst, values: &Values) -> bool {
    match inst.op {
        Op::Store { .. } | Op::MemoryCopy { .. } | Op::MemoryFill { .. } => {
            !matches!(values.as_immediate(inst.arg(0)), Some(Immediate::Symbol { .. }))
        }
        Op::Call { .. }
        | Op::Assembly { .. }
        | Op::AtomicUpdate { .. }
        | Op::CompareExchange { .. }
        | Op::VaStart => true,
        _ => false,
    }
}
