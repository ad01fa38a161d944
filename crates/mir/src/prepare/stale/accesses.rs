//! Lists what the code does to each object, as the optimiser saw it.

use std::ops::Range;

use varloc_source::SiteId;

use super::calls::Call;
use super::pointers::Pointer;
use super::{Survey, Time};
use crate::analysis::Cfg;
use crate::generic::{Function, Inst, Op, Ordering};
use crate::intrinsics::Effect::Reads;
use crate::ir::{Marks, Module, Values};

/// The length of an access that goes on to the end of its object.
pub const REST: u64 = u64::MAX;

/// All the bytes of any object.
pub const EVERYTHING: Range<u32> = 0..u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Slot {
        size: u32,
    },
    /// On the stack, with a size that is not fixed.
    Dynamic,
    /// It has a value on entry, and nobody reads the function's changes to it.
    Parameter,
    /// The caller reads it after the return.
    Result,
    /// It has a value on entry, and the caller reads it after the return.
    Lent,
}

impl Storage {
    pub fn has_value_on_entry(self) -> bool {
        matches!(self, Storage::Parameter | Storage::Lent)
    }

    pub fn outlives_function(self) -> bool {
        matches!(self, Storage::Result | Storage::Lent)
    }
}

pub struct Object {
    pub storage: Storage,
    /// In order of time.
    pub accesses: Vec<Access>,
    /// Whether some addresses in it could not be followed.
    pub is_lost: bool,
    /// Whether a variable of the source could write to it through a pointer.
    pub is_aliased: bool,
    /// Whether an inlined function takes different parts of it as different parameters.
    pub is_divided: bool,
    pub writers: Writers,
    pub is_declared: bool,
    /// Present if `#dbg_assign` describes it.
    pub marks: Option<Marks>,
    pub is_scalar: bool,
    pub escapes: bool,
    /// Whether its address has any use but plain loads and stores of all of it.
    needs_memory: bool,
}

#[derive(Clone)]
pub struct Access {
    pub time: Time,
    pub site: Option<SiteId>,
    pub bytes: Range<u32>,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Writes,
    /// A write that may come before the source's assignment. The optimiser lets a call put its
    /// result where it would later be copied to, and hoists stores out of loops.
    WritesEarly,
    /// A callee that reads the bytes may also change them.
    MayWrite,
    /// The same, in the place of a later copy.
    MayWriteEarly,
    /// These go through an index that is known from the given time.
    ReadsElement(Time),
    WritesElement(Time),
    /// The address goes where any later call may find it.
    Escapes,
    /// A lifetime starts or ends.
    Expires,
}

impl Effect {
    pub fn may_write(self) -> bool {
        use Effect::{MayWrite, MayWriteEarly, Writes, WritesEarly, WritesElement};
        matches!(self, Writes | WritesEarly | MayWrite | MayWriteEarly | WritesElement(_))
    }
}

impl Object {
    pub fn new(storage: Storage) -> Self {
        Object {
            storage,
            accesses: Vec::new(),
            is_lost: false,
            is_aliased: false,
            is_divided: false,
            writers: Writers::None,
            is_declared: false,
            marks: None,
            is_scalar: false,
            escapes: false,
            needs_memory: !matches!(storage, Storage::Slot { .. }),
        }
    }

    /// Whether it is a scalar that the source can change without naming it.
    pub fn is_shared_scalar(&self) -> bool {
        self.is_scalar && (self.is_aliased || self.escapes || self.writers == Writers::Various)
    }

    pub fn is_promotable_variable(&self) -> bool {
        let is_stored = || self.accesses.iter().any(|access| access.effect.may_write());
        self.is_declared && !self.needs_memory && is_stored()
    }
}

/// Where the stores to an object come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    None,
    /// All are at fixed offsets, and in this inlined call or else in the function itself.
    One(Option<SiteId>),
    Various,
}

impl Writers {
    pub fn are_all_in(self, call: Option<SiteId>) -> bool {
        self == Writers::None || self == Writers::One(call)
    }

    fn with(self, access: &Access, module: &Module) -> Writers {
        let call = access.site.map(|site| module.source.sites[site].inlined_at);
        match (access.effect, call) {
            (Effect::Writes | Effect::WritesEarly, Some(call)) if self.are_all_in(call) => {
                Writers::One(call)
            }
            (Effect::Writes | Effect::WritesEarly, Some(_)) | (Effect::WritesElement(_), _) => {
                Writers::Various
            }
            _ => self,
        }
    }
}

/// One use of an address by one instruction.
pub struct Use<'u> {
    pub object: &'u mut Object,
    pub pointer: Pointer,
    pub time: Time,
    site: Option<SiteId>,
}

impl Survey<'_> {
    pub(super) fn list_accesses(&mut self, function: &Function, cfg: &Cfg, module: &Module) {
        let values = &function.values;
        for (rank, &block) in (0..).zip(cfg.order()) {
            for inst in &function.blocks[block].insts {
                let Some(position) = inst.from.position else { continue };
                let (time, site) =
                    (Time { rank, position: position.get() }, inst.from.site.expand());
                let call = Call::new(function, inst, module);
                if call.as_ref().is_some_and(Call::reads_escaped) {
                    self.readers.push(time);
                } else if inst.op == Op::Return {
                    self.returns.push(time);
                }
                let args = inst.arg_values().enumerate();
                for (index, arg) in args.filter(|it| self.pointers.has_targets(values, it.1)) {
                    for pointer in self.pointers.targets(values, arg) {
                        let object = &mut self.objects[pointer.object];
                        let mut it = Use { object, pointer, time, site };
                        match &call {
                            Some(call) if index > 0 => {
                                call.pass(index, &mut it);
                                it.object.needs_memory = true;
                            }
                            _ => it.by_instruction(inst, index, values),
                        }
                    }
                }
            }
        }
        for object in self.objects.values_mut() {
            object.accesses.sort_by_key(|access| access.time);
            object.writers =
                object.accesses.iter().fold(Writers::None, |all, it| all.with(it, module));
        }
    }
}

impl Use<'_> {
    /// `index` says which of the instruction's arguments the address is.
    fn by_instruction(&mut self, inst: &Inst, index: usize, values: &Values) {
        let length = || values.as_constant(inst.arg(2));
        let mut is_whole = false;
        match (inst.op, index) {
            (Op::Load { memory, ordering, .. } | Op::Store { memory, ordering, .. }, 0) => {
                let size = memory.bytes();
                is_whole =
                    ordering == Ordering::Plain && self.object.storage == Storage::Slot { size };
                match (inst.op, self.site) {
                    (Op::Load { .. }, _) => self.read(size.into()),
                    (_, Some(_)) => self.write(0..size.into(), Effect::Writes),
                    // A hoisted store loses its location.
                    (_, None) => self.write(0..size.into(), Effect::WritesEarly),
                }
            }
            (Op::AtomicUpdate { memory, .. } | Op::CompareExchange { memory, .. }, 0) => {
                self.read(memory.bytes().into());
                self.add(self.span(0..memory.bytes().into()), Effect::MayWrite);
            }
            (Op::MemoryCopy { .. }, 1) => self.read(length().unwrap_or(REST)),
            (Op::MemoryCopy { .. } | Op::MemoryFill { .. }, 0) => {
                self.write(0..length().unwrap_or(REST), Effect::WritesEarly);
            }
            (Op::Lifetime { .. }, _) => {
                self.site = None;
                return self.add(EVERYTHING, Effect::Expires);
            }
            (Op::Store { .. }, 1) => self.add(EVERYTHING, Effect::Escapes),
            (Op::Intrinsic { intrinsic }, _) if intrinsic.effect() == Reads => {
                self.add(EVERYTHING, Effect::Reads);
            }
            (Op::Assembly { .. } | Op::Intrinsic { .. }, _) if inst.op.accesses_memory() => {
                for effect in [Effect::Reads, Effect::MayWrite, Effect::Escapes] {
                    self.add(EVERYTHING, effect);
                }
            }
            _ => {}
        }
        self.object.needs_memory |= !is_whole;
    }

    pub fn read(&mut self, length: u64) {
        match self.pointer.index {
            None => self.add(self.span(0..length), Effect::Reads),
            // With gaps between the elements, the optimiser can tell which bytes are never read.
            Some(index) if index.stride > length => {}
            Some(index) => {
                let bytes = self.span(0..index.count.saturating_mul(index.stride));
                self.add(bytes, Effect::ReadsElement(index.since));
            }
        }
    }

    pub fn write(&mut self, bytes: Range<u64>, effect: Effect) {
        match self.pointer.index {
            None => self.add(self.span(bytes), effect),
            Some(index) => self.add(EVERYTHING, Effect::WritesElement(index.since)),
        }
    }

    /// From distances beyond the address to offsets in the object.
    pub fn span(&self, distances: Range<u64>) -> Range<u32> {
        let at = |distance| {
            self.pointer.offset.saturating_add_unsigned(distance).clamp(0, u32::MAX.into())
        };
        at(distances.start) as u32..at(distances.end) as u32
    }

    pub fn add(&mut self, bytes: Range<u32>, effect: Effect) {
        self.object.escapes |= effect == Effect::Escapes;
        self.object.accesses.push(Access { time: self.time, site: self.site, bytes, effect });
    }
}
