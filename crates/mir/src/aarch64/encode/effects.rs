//! What each finished instruction does to registers and spill slots.
//!
//! Spills and restores are recognised from the instructions alone, as LLVM's
//! instruction-referencing `LiveDebugValues` does: by the address that the base register is known
//! to hold, the offset and the width. So it does not matter which pass made, paired or rebased
//! them. A store that starts where a slot does, and fits, copies its register there; one that
//! touches the slot in any other way clobbers it. No other pointer reaches a spill slot, since its
//! address is never taken.

use super::addresses::Addresses;
use crate::aarch64::assembly;
use crate::aarch64::isa::{Access, Function, Indexing, Inst, Op, OrderedOp, Register, Registers};
use crate::ir::{Block, Operand, Place, Slot, SlotKind};
use crate::track::{Effect, Trace};
use crate::{Error, Result};

pub struct Effects<'a> {
    function: &'a Function,
    trace: Trace,
    /// In order of address.
    spill_slots: Vec<SpillSlot>,
    base: Option<Register>,
    addresses: Addresses,
    /// What holds at the start of every block but the entry.
    between_blocks: Option<Addresses>,
    /// Whether the prologue has run and no epilogue has.
    has_frame: bool,
    /// The registers that hold 128 bits, of which a call may keep only half.
    halved: Registers,
}

#[derive(Clone, Copy)]
struct SpillSlot {
    slot: Slot,
    start: i64,
    end: i64,
}

/// Where a load or store goes.
#[derive(Clone, Copy)]
enum Target {
    Elsewhere,
    /// This far from the frame base.
    Frame(i64),
    /// Somewhere in the frame.
    Unknown,
}

impl<'a> Effects<'a> {
    pub fn new(function: &'a Function) -> Self {
        let spills = function.frame.slots.iter().filter(|(_, data)| data.kind == SlotKind::Spill);
        let mut spill_slots: Vec<_> = spills
            .filter_map(|(slot, data)| {
                let start = i64::from(data.offset?);
                Some(SpillSlot { slot, start, end: start + i64::from(data.size) })
            })
            .collect();
        spill_slots.sort_by_key(|slot| slot.start);
        let mut trace = Trace::new(0);
        trace.reserve(function.inst_count());
        Effects {
            function,
            trace,
            spill_slots,
            base: function.frame.base.and_then(Register::of),
            addresses: Addresses::at_entry(),
            between_blocks: None,
            has_frame: false,
            halved: Registers::HALF_SAVED & quad_registers(function),
        }
    }

    pub fn finish(self) -> Trace {
        self.trace
    }

    /// Adds the effects of an instruction whose bytes end at `end`.
    pub fn add(&mut self, inst: &Inst, end: u32) {
        let had_base = self.has_base();
        match inst.op {
            Op::FrameBuilt => self.build_frame(),
            Op::FrameReleased => self.has_frame = false,
            Op::Call { .. } | Op::CallIndirect { .. } => {
                self.call(inst.op.clobbers() | self.halved)
            }
            Op::CallDescriptor { .. } => self.call(Registers::of(inst.results()) | Register::LR),
            Op::Assembly { assembly } => {
                let clobbers = assembly::clobbers(&self.function.assemblies[assembly]);
                clobbers
                    .iter()
                    .for_each(|register| self.trace.add(Effect::Clobber(register.place())));
            }
            _ => {}
        }
        let copied = match (inst.op, inst.operands()) {
            (Op::Copy { access }, &[to, from]) => {
                self.write(to, from.place.filter(|&place| place != Register::ZERO.place()), access);
                1
            }
            _ => self.transfer(inst),
        };
        inst.results()[copied..].iter().for_each(|&result| self.write(result, None, Access::X));
        self.addresses.step(inst);
        match (had_base, self.has_base()) {
            (false, true) => self.trace.add(Effect::FrameBuilt),
            (true, false) => self.trace.add(Effect::FrameReleased),
            _ => {}
        }
        self.trace.end_inst(end);
    }

    pub fn end_block(&mut self, block: Block) -> Result<()> {
        let expected = *self.between_blocks.get_or_insert(Addresses::at_entry());
        let is_moved = |register| self.addresses.offset(register) != expected.offset(register);
        if !self.function.blocks[block].edges.is_empty() && expected.known().iter().any(is_moved) {
            return Err(Error::invalid("a block ends with the frame's registers out of place"));
        }
        self.addresses = expected;
        self.has_frame = self.base.is_some();
        Ok(())
    }

    /// Whether the frame base has the value that slots' offsets are measured from.
    fn has_base(&self) -> bool {
        self.has_frame && self.base.is_some_and(|base| self.addresses.offset(base) == Some(0))
    }

    fn build_frame(&mut self) {
        let Some(base) = self.base else { return };
        self.has_frame = true;
        self.addresses.rebase(base);
        // `sp` is the base unless it moves.
        let mut lasting = self.addresses;
        lasting.forget(lasting.known() - base - Register::FP);
        self.between_blocks = Some(lasting);
    }

    fn call(&mut self, clobbers: Registers) {
        self.trace.add(Effect::Call { clobbers: clobbers.bits() });
        self.addresses.forget(clobbers);
    }

    /// `result` is written, perhaps with a copy of `source`.
    fn write(&mut self, result: Operand, source: Option<Place>, access: Access) {
        let Some(place) = result.place.filter(|&place| place != Register::ZERO.place()) else {
            return;
        };
        self.trace.add(match (result.name(), source) {
            (Some(value), _) => Effect::Define { place, value },
            (None, Some(from)) => Effect::Copy { to: place, from, bits: access.bits() },
            (None, None) => Effect::Clobber(place),
        });
    }

    /// Adds the effects of a load or store on its data, and gives the number of results among those.
    fn transfer(&mut self, inst: &Inst) -> usize {
        let Some((access, data, target)) = self.memory_access(inst) else { return 0 };
        let start = |index: usize| match target {
            Target::Frame(start) => {
                Some(start.wrapping_add(index as i64 * i64::from(access.bytes())))
            }
            Target::Elsewhere | Target::Unknown => None,
        };
        if data.is_empty() {
            let count = inst.results().len() - usize::from(inst.op.writes_back());
            for (index, &result) in inst.results()[..count].iter().enumerate() {
                let slot = start(index).and_then(|start| self.holding(start, access));
                self.write(result, slot.map(Place::Slot), access);
            }
            return count;
        }
        for (index, &source) in data.iter().enumerate() {
            start(index).inspect(|&start| self.store(source, start, access));
        }
        if let Target::Unknown = target {
            self.clobber(i64::MIN, i64::MAX);
        }
        0
    }

    /// The width of a load or store, the registers that it stores, and where it goes.
    fn memory_access<'i>(&self, inst: &'i Inst) -> Option<(Access, &'i [Operand], Target)> {
        let (access, address_operands, distance) = match inst.op {
            Op::Load { access, offset, indexing, .. }
            | Op::Store { access, offset, indexing, .. }
            | Op::LoadPair { access, offset, indexing }
            | Op::StorePair { access, offset, indexing } => {
                (access, 1, Some(if indexing == Indexing::Post { 0 } else { offset.into() }))
            }
            Op::LoadIndexed { access, extend, scaled, .. }
            | Op::StoreIndexed { access, extend, scaled } => {
                let index = self.addresses.constant(Register::of(*inst.args().last()?)?);
                let index =
                    index.filter(|&index| extend.bits() == 64 || (0..1 << 31).contains(&index));
                (
                    access,
                    2,
                    index.map(|index| index << if scaled { access.log2_bytes() } else { 0 }),
                )
            }
            Op::Ordered { op, access } if op != OrderedOp::LoadExclusive => (access, 1, Some(0)),
            _ => return None,
        };
        let (data, address) = inst.args().split_at(inst.args().len() - address_operands);
        let base = Register::of(address[0])?;
        let target = match (self.addresses.offset(base), distance) {
            _ if !self.has_frame => Target::Elsewhere,
            (Some(start), Some(distance)) => Target::Frame(start.wrapping_add(distance)),
            // Any other register that is indexed holds the address of an object.
            (Some(_), None) if matches!(base, Register::SP | Register::FP) => Target::Unknown,
            _ => Target::Elsewhere,
        };
        Some((access, data, target))
    }

    /// The spill slot whose low bytes are those that an access at `start` covers.
    fn holding(&self, start: i64, access: Access) -> Option<Slot> {
        let index = self.spill_slots.binary_search_by_key(&start, |spill| spill.start).ok()?;
        let spill = self.spill_slots[index];
        (start + i64::from(access.bytes()) <= spill.end).then_some(spill.slot)
    }

    fn store(&mut self, source: Operand, start: i64, access: Access) {
        if let (Some(slot), Some(from)) = (self.holding(start, access), source.place)
            && from != Register::ZERO.place()
        {
            return self.trace.add(Effect::Copy {
                to: Place::Slot(slot),
                from,
                bits: access.bits(),
            });
        }
        self.clobber(start, start.saturating_add(access.bytes().into()));
    }

    fn clobber(&mut self, start: i64, end: i64) {
        let first = self.spill_slots.partition_point(|spill| spill.end <= start);
        for spill in self.spill_slots[first..].iter().take_while(|spill| spill.start < end) {
            self.trace.add(Effect::Clobber(Place::Slot(spill.slot)));
        }
    }
}

/// The registers that ever hold 128 bits, of which a call would keep only half.
fn quad_registers(function: &Function) -> Registers {
    let mut quads = Registers::NONE;
    for inst in function.insts() {
        let is_quad = |result: &&Operand| match result.name() {
            Some(value) => function.values.ty(value).bits() > 64,
            None => inst.op.access() == Some(Access::Q),
        };
        let floats =
            inst.results().iter().filter(|&&x| Register::of(x).is_some_and(Register::is_float));
        quads |= floats
            .filter(is_quad)
            .filter_map(|&result| Register::of(result))
            .collect::<Registers>();
    }
    quads
}
