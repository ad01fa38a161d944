//! Lists what the code does to the frame, and picks out the events that concern one variable.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::state::{EVERYWHERE, Effect, Event, Home, Mark, Phase, Subject, Time};
use crate::analysis::Cfg;
use crate::generic::{Function, Inst, Op};
use crate::intrinsics::Effect::{Other, Writes};
use crate::ir::{
    AssignmentId, Block, Immediate, Passing, PointerFlags, Position, Signature, Slot, Value, Values,
};

/// An instruction that carries out an assignment, or the allocation of a slot.
#[derive(PartialEq)]
struct Tag {
    block: Block,
    position: u32,
    is_allocation: bool,
}

#[derive(Default)]
pub struct Memory {
    /// Each with the id of its instruction, if some mark names that.
    by_slot: SecondaryMap<Slot, Vec<(Event, Option<AssignmentId>)>>,
    /// For each id that a mark names, what is left of its stores.
    by_id: FxHashMap<AssignmentId, Vec<Tag>>,
    /// The position and the value of the last plain store with each id in each block.
    stored: FxHashMap<(AssignmentId, Block), (u32, Value)>,
    /// When something may write through a pointer that could lead anywhere.
    pub clobbers: SecondaryMap<Block, Vec<Time>>,
}

impl Memory {
    pub fn scan(function: &Function, cfg: &Cfg) -> Self {
        let mut memory = Memory::default();
        let records = function.blocks.values().flat_map(|block| &block.records);
        let links = records.filter_map(|record| record.link.as_ref());
        memory.by_id.extend(links.map(|link| (link.assignment, Vec::new())));
        for id in function.frame.slots.values().filter_map(|slot| slot.assignment) {
            memory.tag(id, Tag { block: function.entry(), position: 0, is_allocation: true });
        }
        for &block in cfg.order() {
            let data = &function.blocks[block];
            data.insts.iter().for_each(|inst| memory.note(function, block, inst));
            let end = data.insts.last().map_or(0, position_of);
            for &passed in data.edges.iter().flat_map(|edge| &edge.args) {
                memory.escape(&function.values, passed, block, end);
            }
        }
        memory
    }

    /// Several instructions may have come from one store.
    fn tag(&mut self, id: AssignmentId, tag: Tag) {
        if let Some(tags) = self.by_id.get_mut(&id).filter(|tags| tags.last() != Some(&tag)) {
            tags.push(tag);
        }
    }

    fn note(&mut self, function: &Function, block: Block, inst: &Inst) {
        let (values, position) = (&function.values, position_of(inst));
        let id =
            function.facts.of(inst).assignment.expand().filter(|id| self.by_id.contains_key(id));
        if let Some(id) = id {
            let is_allocation = matches!(inst.op, Op::StackAllocate { .. });
            self.tag(id, Tag { block, position, is_allocation });
        }
        // How many bytes it writes at its first argument, and which arguments it may keep.
        let (length, kept) = match inst.op {
            Op::Load { .. } | Op::Compare { .. } | Op::Keep | Op::Lifetime { .. } => return,
            Op::Store { memory, .. } => (Some(memory.bytes().into()), 1),
            Op::MemoryCopy { .. } | Op::MemoryFill { .. } => (values.as_constant(inst.arg(2)), 2),
            Op::Call { signature, .. } => {
                self.note_arguments(values, block, inst, &function.signatures[signature]);
                (None, 0)
            }
            _ => (None, 0),
        };
        let target = length.and_then(|length| Some((home_at(values, inst.arg(0))?, length)));
        if let Some((Home { slot, offset }, length)) = target {
            let effect = Effect::Written(slot, offset..offset.saturating_add_unsigned(length));
            let event = Event { block, time: Time { position, phase: Phase::Done }, effect };
            self.by_slot[slot].push((event, id));
            if let (Op::Store { .. }, Some(id)) = (inst.op, id) {
                self.stored.insert((id, block), (position, inst.arg(1)));
            }
        } else if may_write_anywhere(inst, values) {
            self.clobbers[block].push(Time { position, phase: Phase::Clobbering });
        }
        for arg in inst.arg_values().skip(if length.is_some() { kept } else { 0 }) {
            self.escape(values, arg, block, position);
        }
    }

    /// The optimiser has brought up to date all that a callee may read through its arguments.
    fn note_arguments(
        &mut self,
        values: &Values,
        block: Block,
        call: &Inst,
        signature: &Signature,
    ) {
        for (param, arg) in signature.params.iter().zip(call.arg_values().skip(1)) {
            let Some(Home { slot, offset }) = home_at(values, arg) else { continue };
            let is_copied = matches!(param.passing, Passing::Copied { .. });
            if is_copied || !param.facts.flags.contains(PointerFlags::IS_POINTER) {
                continue;
            }
            let reads = param.facts.access(signature.effects).reads();
            let (start, end) = param.facts.initialised;
            let written = offset + i64::from(start)..offset + i64::from(end);
            let before = match reads && written.is_empty() {
                true => Effect::Written(slot, EVERYWHERE),
                false => Effect::Disturbed(slot),
            };
            let after = Effect::Written(slot, if reads { EVERYWHERE } else { written });
            for (phase, effect) in [(Phase::Calling, before), (Phase::Done, after)] {
                let time = Time { position: position_of(call), phase };
                self.by_slot[slot].push((Event { block, time, effect }, None));
            }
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
    pub fn contradicts(&self, mark: &Mark, values: &Values) -> bool {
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
    pub fn has_lost_copy(&self, mark: &Mark) -> bool {
        mark.description.is_none() && mark.link.is_some_and(|(id, _)| self.by_id[&id].is_empty())
    }

    /// All that concerns one variable, in reverse postorder. None if that is more than `allowance`.
    pub fn events(
        &self,
        subject: &Subject,
        cfg: &Cfg,
        allowance: &mut usize,
    ) -> Option<Vec<Event>> {
        let (mut events, mut links) = (Vec::new(), FxHashSet::default());
        let linked =
            subject.marks.iter().filter_map(|mark| Some(((mark.link?.0, mark.block), mark.after)));
        let last_marks: FxHashMap<(AssignmentId, Block), u32> = linked.collect();
        for (index, mark) in subject.marks.iter().enumerate() {
            let time = Time { position: mark.after, phase: Phase::Recording };
            events.push(Event { block: mark.block, time, effect: Effect::Assigned(index) });
            let Some((id, _)) = mark.link.filter(|&(id, _)| links.insert((id, mark.fragment)))
            else {
                continue;
            };
            let tags = &self.by_id[&id];
            *allowance = allowance.checked_sub(tags.len())?;
            // A parameter has a value from the start, so its fresh home does not hold it.
            for tag in tags.iter().filter(|tag| !(tag.is_allocation && subject.is_parameter)) {
                let time = Time { position: tag.position, phase: Phase::Done };
                let is_followed =
                    last_marks.get(&(id, tag.block)).is_some_and(|&after| after >= time.position);
                let effect =
                    if is_followed || tag.is_allocation { Effect::Stored } else { Effect::Strayed };
                events.push(Event { block: tag.block, time, effect: effect(index) });
            }
        }
        let own: FxHashSet<AssignmentId> = links.into_iter().map(|(id, _)| id).collect();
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
        Op::Intrinsic { intrinsic } => matches!(intrinsic.effect(), Writes | Other),
        _ => false,
    }
}

fn position_of(inst: &Inst) -> u32 {
    inst.from.position.map_or(0, Position::get)
}

fn home_at(values: &Values, address: Value) -> Option<Home> {
    match values.as_immediate(address)? {
        Immediate::Slot { slot, offset } => Some(Home { slot, offset: offset.into() }),
        _ => None,
    }
}
