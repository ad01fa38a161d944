//! What the code does with each slot.

use cranelift_entity::EntitySet;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{BinaryOp, Boundary, Function, Inst, Op, Ordering};
use varloc_mir::ir::{Block, Immediate, Slot, SlotKind, Type, Value, Values};

/// How many bytes of a slot are followed. A `u128` has a bit for each.
pub const MAX_BYTES: u32 = 128;

/// Some bytes of a slot: at least one, and none outside it.
#[derive(Clone, Copy)]
pub struct Span {
    pub slot: Slot,
    pub offset: u32,
    pub size: u32,
}

impl Span {
    pub fn end(self) -> u32 {
        self.offset + self.size
    }

    /// A bit for each byte that is followed.
    pub fn mask(self) -> u128 {
        (u128::MAX >> MAX_BYTES.saturating_sub(self.size)).unbounded_shl(self.offset)
    }

    fn at(function: &Function, address: Value, size: Option<u64>) -> Option<Span> {
        let Immediate::Slot { slot, offset } = function.values.as_immediate(address)? else {
            return None;
        };
        let data = &function.frame.slots[slot];
        let offset = u32::try_from(offset).ok()?;
        let size = size.map_or(Some(data.size), |size| size.try_into().ok())?;
        let fits = size > 0 && offset.checked_add(size)? <= data.size;
        (fits && data.kind == SlotKind::Object).then_some(Span { slot, offset, size })
    }
}

/// An instruction that lets a slot be promoted.
#[derive(Clone, Copy)]
pub enum Access {
    Load(Span, Type),
    Store(Span, Type),
    /// At least one side is a slot.
    Copy {
        to: Option<Span>,
        from: Option<Span>,
    },
    /// With a constant byte.
    Fill(Span),
    Lifetime(Span, Boundary),
}

impl Access {
    #[inline]
    pub fn of(function: &Function, inst: &Inst) -> Option<Access> {
        let values = &function.values;
        let span = |index, size: u64| Span::at(function, inst.arg(index), Some(size));
        let scalar = |memory: Type, value| {
            span(0, memory.bytes().into())
                .filter(|it| values.ty(value) == memory && it.size <= MAX_BYTES)
        };
        Some(match inst.op {
            Op::Load { memory, ordering: Ordering::Plain, .. } => {
                Access::Load(scalar(memory, inst.result())?, memory)
            }
            Op::Store { memory, ordering: Ordering::Plain, .. } => {
                Access::Store(scalar(memory, inst.arg(1))?, memory)
            }
            Op::MemoryCopy { volatile: false, .. } => {
                let size = values.as_constant(inst.arg(2))?;
                let (to, from) = (span(0, size), span(1, size));
                to.or(from).map(|_| Access::Copy { to, from })?
            }
            Op::MemoryFill { volatile: false, .. } => {
                values.as_constant(inst.arg(1))?;
                Access::Fill(span(0, values.as_constant(inst.arg(2))?)?)
            }
            Op::Lifetime { boundary } => {
                Access::Lifetime(Span::at(function, inst.arg(0), None)?, boundary)
            }
            _ => return None,
        })
    }

    /// Whether the instruction's argument at `index` is the address of one of its spans.
    fn accounts_for(self, index: usize) -> bool {
        match (self, index) {
            (Access::Copy { to: side, .. }, 0) | (Access::Copy { from: side, .. }, 1) => {
                side.is_some()
            }
            _ => index == 0,
        }
    }
}

pub struct Survey {
    /// Those of each block are together and in order.
    pub accesses: Vec<(Block, Access)>,
    /// The slots whose addresses are used in any other way.
    pub pinned: EntitySet<Slot>,
}

impl Survey {
    /// On its way it applies replacements, and folds a constant into the address of a slot.
    pub fn new(function: &mut Function, cfg: &Cfg) -> Self {
        let mut survey = Survey { accesses: Vec::new(), pinned: EntitySet::new() };
        for &block in cfg.order() {
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            insts.retain_mut(|inst| survey.visit(function, block, inst));
            function.blocks[block].insts = insts;
            for arg in function.blocks[block].edges.iter_mut().flat_map(|edge| &mut edge.args) {
                *arg = function.values.resolve(*arg);
                survey.pin(&function.values, *arg);
            }
        }
        survey
    }

    /// Whether the code or a record names any slot that is not pinned.
    pub fn has_candidates(&self, function: &Function) -> bool {
        let is_free = |slot| !self.pinned.contains(slot);
        let is_accessed = |&(_, access): &(Block, Access)| match access {
            Access::Copy { to, from } => to.iter().chain(&from).any(|span| is_free(span.slot)),
            Access::Load(span, _)
            | Access::Store(span, _)
            | Access::Fill(span)
            | Access::Lifetime(span, _) => is_free(span.slot),
        };
        let Function { layout, blocks, values, frame, .. } = function;
        let is_named =
            |&value: &Value| slot_of(values, values.resolve(value)).is_some_and(|it| is_free(it.0));
        let mut records = layout.iter().flat_map(|&block| &blocks[block].records);
        frame.slots.keys().any(is_free)
            && (self.accesses.iter().any(is_accessed)
                || records.any(|record| record.operands().iter().any(is_named)))
    }

    /// Says whether the instruction stays.
    fn visit(&mut self, function: &mut Function, block: Block, inst: &mut Inst) -> bool {
        let mut names_slot = false;
        for arg in inst.equal_args_mut() {
            arg.value = function.values.resolve(arg.value);
            names_slot |= slot_of(&function.values, arg.value).is_some();
        }
        if !names_slot {
            return true;
        }
        if let Some(address) = displaced(&mut function.values, inst) {
            function.values.replace(inst.result(), address);
            return false;
        }
        let access = Access::of(function, inst);
        self.accesses.extend(access.map(|access| (block, access)));
        for (index, arg) in inst.arg_values().enumerate() {
            if !access.is_some_and(|access| access.accounts_for(index)) {
                self.pin(&function.values, arg);
            }
        }
        true
    }

    fn pin(&mut self, values: &Values, value: Value) {
        if let Some((slot, _)) = slot_of(values, value) {
            self.pinned.insert(slot);
        }
    }
}

/// The slot and the offset, if `value` is such an address.
#[inline]
pub fn slot_of(values: &Values, value: Value) -> Option<(Slot, i32)> {
    match values.as_immediate(value)? {
        Immediate::Slot { slot, offset } => Some((slot, offset)),
        _ => None,
    }
}

fn displaced(values: &mut Values, inst: &Inst) -> Option<Value> {
    let (Op::Advance | Op::Binary { op: BinaryOp::Add }) = inst.op else { return None };
    let (slot, offset) = slot_of(values, inst.arg(0))?;
    let offset = offset.checked_add(values.as_signed_constant(inst.arg(1))?.try_into().ok()?)?;
    Some(values.immediate(values.ty(inst.result()), Immediate::Slot { slot, offset }))
}
