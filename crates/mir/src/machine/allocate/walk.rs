//! Goes through the blocks in order, knowing what each register holds.
//!
//! A value goes to its planned register if it has one. Otherwise it takes a register that the plan
//! leaves free while it lives. It leaves only when the register is needed, and comes back only when it is used.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::constraints::is_constrained;
use super::moves::{ParallelMove, Source, copy};
use super::plan::Plan;
use super::spills::Spills;
use super::state::{RoundRobin, Snapshot, Snapshots, State, Status};
use super::usage::Usage;
use super::{Unsatisfiable, is_allocated};
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Operand, Place, Value};
use crate::machine::{Class, MachineOp, Register, Registers, Role};
use crate::{Error, Result};

/// How many instructions ahead are looked at, to choose a register or a value to evict.
const LOOKAHEAD: u32 = 48;

/// How many tied instructions in a row are looked through, for the register that the last one wants.
const MAX_TIES: usize = 8;

pub struct Walker<'a, 'f, Op> {
    pub function: &'a mut Function<Op>,
    pub cfg: &'a Cfg,
    pub usage: &'a mut Usage<'f, Op>,
    pub plan: &'a Plan,
    pub spills: Spills,
    pub parallel: ParallelMove<Op>,
    pub state: State,
    /// The state at the end of each block so far, and at the start of those that cycles enter.
    pub exits: SecondaryMap<Block, Option<Snapshot>>,
    pub entries: SecondaryMap<Block, Option<Snapshot>>,
    pub snapshots: Snapshots,
    /// The indices of the edges from a block with many of them to each of its targets.
    pub table_edges: FxHashMap<(Block, Block), SmallVec<[usize; 2]>>,
    /// Working space for `edges`.
    pub votes: SecondaryMap<Value, super::edges::Votes>,
    pub block: Block,
    /// The point just after the present instruction.
    pub point: u32,
    /// How often the code that is being written runs.
    pub frequency: f32,
    /// The instructions still to come in the block, and those that are done.
    pub ahead: std::vec::IntoIter<Inst<Op>>,
    pub done: Vec<Inst<Op>>,
    copies: Vec<(Value, Value)>,
    round_robin: RoundRobin,
    /// The registers whose last value outlived a block or a call, and so was likely a variable's.
    spared: Registers,
}

impl<'a, 'f, Op: MachineOp> Walker<'a, 'f, Op> {
    pub fn new(
        function: &'a mut Function<Op>,
        cfg: &'a Cfg,
        usage: &'a mut Usage<'f, Op>,
        plan: &'a Plan,
    ) -> Self {
        Walker {
            spills: Spills::new(&function.frame),
            block: function.entry(),
            exits: function.block_map(),
            entries: function.block_map(),
            votes: function.value_map(),
            function,
            cfg,
            usage,
            plan,
            snapshots: Snapshots::default(),
            parallel: ParallelMove::new(),
            state: State::default(),
            table_edges: FxHashMap::default(),
            point: 0,
            frequency: 1.0,
            ahead: Vec::new().into_iter(),
            done: Vec::new(),
            copies: Vec::new(),
            round_robin: RoundRobin::default(),
            spared: Registers::NONE,
        }
    }

    /// Also gives the results of the input's copies, each with what it copies.
    pub fn walk(mut self) -> Result<(Spills, Vec<(Value, Value)>)> {
        for block in std::mem::take(&mut self.function.layout) {
            self.enter(block);
            self.function.layout.push(block);
            self.walk_block(block)?;
            self.leave(block);
        }
        Ok((self.spills, self.copies))
    }

    fn walk_block(&mut self, block: Block) -> Result<()> {
        let points = self.usage.lifetimes.blocks[block].clone();
        (self.block, self.point, self.frequency) =
            (block, points.start, self.usage.frequencies[block]);
        for &(value, register) in &self.plan.entering[block] {
            self.usage.values[value].planned = Some((register, points.end));
        }
        self.ahead = std::mem::take(&mut self.function.blocks[block].insts).into_iter();
        self.done.reserve(self.ahead.len() + 2);
        if block == self.function.layout[0] {
            let params = self.function.blocks[block].params.clone();
            self.receive(&params);
        }
        while let Some(inst) = self.ahead.next() {
            self.point += 1;
            let (role, site) = (inst.op.role(), inst.from.site.expand());
            self.spared = self.spared - Op::clobbers(self.function, &inst);
            let done = match role {
                Role::Keep => {
                    self.keep(inst);
                    continue;
                }
                _ if is_constrained(self.function, &inst) => self.constrained(inst),
                _ => self.unconstrained(inst),
            };
            done.map_err(|Unsatisfiable| too_few_registers(role).at(site))?;
        }
        self.function.blocks[block].insts = std::mem::take(&mut self.done);
        Ok(())
    }

    fn unconstrained(&mut self, mut inst: Inst<Op>) -> Result<(), Unsatisfiable> {
        let read = self.place_arguments(&mut inst, Registers::NONE)?;
        if !inst.op.is_terminator() {
            self.release_dead(read);
        }
        if let [result] = *inst.results()
            && is_allocated(result)
            && self.can_wait(result.value)
        {
            return Ok(());
        }
        let written = self.place_results(&mut inst, read, Registers::NONE)?;
        self.release_dead(written);
        self.push(inst);
        Ok(())
    }

    /// Adds an instruction whose operands all have their places.
    #[inline]
    pub fn push(&mut self, mut inst: Inst<Op>) {
        if let (Role::Copy { .. }, &[to, from]) = (inst.op.role(), inst.operands())
            && let (Some(copy), Some(original)) = (to.name(), from.name())
            && self.function.values.ty(copy) == self.function.values.ty(original)
        {
            self.copies.push((copy, original));
            inst.results_mut()[0] = to.place.map_or(to, Operand::unnamed);
            if to.place == from.place {
                return;
            }
        }
        self.done.push(inst);
    }

    /// Whether a constant is better made when it is used, since no register suits it until then.
    fn can_wait(&self, value: Value) -> bool {
        if self.usage.remat(value).is_none() || self.planned(value).is_some() {
            return false;
        }
        let end = self.usage.lifetimes.values[value].end_after(self.point);
        end.is_none_or(|end| end >= self.usage.lifetimes.blocks[self.block].end)
            || self.hint(value).is_some_and(|hint| self.state.occupied.contains(hint))
    }

    /// A value that is kept may be anywhere.
    fn keep(&mut self, inst: Inst<Op>) {
        let place = |&arg: &Operand| match is_allocated(arg).then(|| self.source(arg.value)) {
            Some(Source::Place(place)) => Some(Operand::at(arg.value, place)),
            Some(Source::Remat(..)) => None,
            None => Some(arg),
        };
        let args: Vec<_> = inst.args().iter().filter_map(place).collect();
        self.release_dead(Registers::of(&args));
        self.done.push(Inst::consuming(inst.op, &args, inst.from));
    }

    /// Gives each argument that has no place a register, outside `avoid`. Returns those registers.
    #[inline]
    pub fn place_arguments(
        &mut self,
        inst: &mut Inst<Op>,
        avoid: Registers,
    ) -> Result<Registers, Unsatisfiable> {
        let (mut read, mut is_complete) = (Registers::NONE, true);
        for arg in inst.args_mut().iter_mut().filter(|arg| arg.place.is_none()) {
            let register = self.find(arg.value);
            arg.place = register.map(Register::place);
            read |= register.unwrap_or(Register::CONSTANT);
            is_complete &= register.is_some();
        }
        for arg in inst.args_mut().iter_mut().filter(|arg| !is_complete && arg.place.is_none()) {
            let register = match self.find(arg.value) {
                Some(register) => register,
                None => self.reload(arg.value, avoid | read)?,
            };
            arg.place = Some(register.place());
            read |= register;
        }
        Ok(read)
    }

    /// Likewise for the results, once the arguments, which are in `read`, have been dealt with.
    #[inline]
    pub fn place_results(
        &mut self,
        inst: &mut Inst<Op>,
        read: Registers,
        avoid: Registers,
    ) -> Result<Registers, Unsatisfiable> {
        let mut written = Registers::NONE;
        let copied = matches!(inst.op.role(), Role::Copy { .. }).then(|| read.lowest()).flatten();
        for result in inst.results_mut().iter_mut().filter(|result| result.place.is_none()) {
            let register = self.choose(result.value, self.point, copied, read, avoid | written)?;
            let status = self.usage.remat(result.value).map_or(Status::Dirty, |_| Status::Clean);
            self.put(register, result.value, status);
            result.place = Some(register.place());
            written |= register;
        }
        Ok(written)
    }

    fn reload(&mut self, value: Value, avoid: Registers) -> Result<Register, Unsatisfiable> {
        let register = self.choose(value, self.point - 1, None, avoid, avoid)?;
        let source = self.source(value);
        self.done.push(source.moved_to(register.place(), self.function.values.ty(value)));
        self.put(register, value, Status::Clean);
        Ok(register)
    }

    /// Frees a register outside `avoid`, for `value` to be in from `point` on. What is `read` stays
    /// as it is until the instruction runs.
    #[inline]
    pub fn choose(
        &mut self,
        value: Value,
        point: u32,
        preferred: Option<Register>,
        read: Registers,
        avoid: Registers,
    ) -> Result<Register, Unsatisfiable> {
        let allowed = self.allowed(value) - avoid;
        let register =
            self.planned(value).filter(|&planned| allowed.contains(planned)).or_else(|| {
                let free = allowed - self.state.occupied;
                let lasting = free - self.planned_ahead(value, point);
                let preferred =
                    self.hint(value).or(preferred).filter(|&preferred| lasting.contains(preferred));
                preferred
                    .or_else(|| {
                        self.round_robin
                            .next::<Op>(lasting - Op::REGISTERS.callee_saved, self.spared)
                    })
                    .or_else(|| lasting.lowest().or(free.lowest()))
                    .or_else(|| self.victim(allowed))
            });
        let register = register.ok_or(Unsatisfiable)?;
        if self.state.occupied.contains(register) {
            self.vacate(register, read | avoid);
        }
        Ok(register)
    }

    /// The register whose value is needed last, or else can be dropped at the least cost.
    fn victim(&self, mut candidates: Registers) -> Option<Register> {
        let ahead = self.ahead.as_slice().iter().take(LOOKAHEAD as usize);
        for arg in ahead.flat_map(Inst::args).filter_map(|arg| arg.name()) {
            let others = self.find(arg).map_or(candidates, |register| candidates - register);
            candidates = if others.is_empty() { break } else { others };
        }
        let is_unplanned =
            |&register: &Register| self.planned(self.state.value(register)).is_none();
        let unplanned: Registers = candidates.iter().filter(is_unplanned).collect();
        let clean = candidates & self.state.clean;
        [clean & unplanned, clean, unplanned, candidates].into_iter().find_map(Registers::lowest)
    }

    /// Takes the value out of `register`: to another outside `avoid` if one is spare, or to its slot.
    pub fn vacate(&mut self, register: Register, avoid: Registers) {
        let (value, status) = (self.state.value(register), Status::of(register, self.state.clean));
        let free = self.allowed(value) - self.state.occupied - avoid;
        let spare = self.planned(value).filter(|&planned| free.contains(planned)).or_else(|| {
            let unused = Op::REGISTERS.callee_saved - self.plan.used;
            let spare = free - unused - self.planned_ahead(value, self.point.saturating_sub(1));
            spare.iter().last().filter(|_| status == Status::Dirty)
        });
        match spare {
            Some(spare) => {
                self.done.push(copy(
                    spare.place(),
                    register.place(),
                    self.function.values.ty(value),
                ));
                self.put(spare, value, status);
            }
            None => self.save(register),
        }
        self.state.release(register);
    }

    /// Makes sure that the value in `register` is in its slot.
    pub fn save(&mut self, register: Register) {
        if !self.state.clean.contains(register) {
            let value = self.state.value(register);
            let (slot, ty) = (self.slot(value), self.function.values.ty(value));
            self.spills.note_store(value, self.frequency);
            let mut store = copy(slot, register.place(), ty);
            store.args_mut()[0].value = value;
            self.done.push(store);
            self.state.clean |= register;
        }
    }

    /// Takes over the values that arrive in fixed registers, and moves them to their planned ones.
    pub fn receive(&mut self, operands: &[Operand]) {
        let arrived = operands.iter().filter(|&&operand| is_allocated(operand));
        let arrived = arrived.filter_map(|&operand| Some((Register::of(operand)?, operand.value)));
        arrived.clone().for_each(|(register, value)| self.put(register, value, Status::Dirty));
        self.release_dead(Registers::of(operands));
        for (_, value) in arrived {
            let planned =
                self.planned(value).filter(|&planned| !self.state.occupied.contains(planned));
            if let (Some(register), Some(_)) = (self.find(value), planned) {
                self.vacate(register, Registers::NONE);
            }
        }
    }

    #[inline]
    pub fn release_dead(&mut self, among: Registers) {
        for register in (among & self.state.occupied).iter() {
            if !self.usage.is_live(self.state.value(register), self.point) {
                self.state.release(register);
            }
        }
    }

    #[inline]
    pub fn put(&mut self, register: Register, value: Value, status: Status) {
        self.state.put(register, value, status);
        self.usage.values[value].latest = register.index();
        let is_lasting = self.usage.values[value].planned.is_some();
        self.spared = if is_lasting { self.spared | register } else { self.spared - register };
    }

    /// Goes on from another state.
    pub fn resume(&mut self, state: Snapshot) {
        (self.state.occupied, self.state.clean) = (state.occupied, state.clean);
        self.spared |= state.occupied;
        for (register, value) in self.snapshots.contents(state) {
            self.state.values[usize::from(register.index())] = value;
            self.usage.values[value].latest = register.index();
        }
    }

    #[inline]
    pub fn find(&self, value: Value) -> Option<Register> {
        let latest = Register::from_index(self.usage.values[value].latest);
        self.state.holds(latest, value).then_some(latest)
    }

    pub fn source(&mut self, value: Value) -> Source<Op> {
        match (self.find(value), self.usage.remat(value)) {
            (Some(register), _) => Source::Place(register.place()),
            (None, Some(op)) => Source::Remat(op, value),
            (None, None) => Source::Place(self.slot(value)),
        }
    }

    pub fn slot(&mut self, value: Value) -> Place {
        Place::Slot(self.spills.slot(self.usage.leader(value)))
    }

    fn allowed(&self, value: Value) -> Registers {
        self.usage.allocatable & Class::of(self.function.values.ty(value)).registers()
    }

    fn planned(&self, value: Value) -> Option<Register> {
        self.usage.values[value]
            .planned
            .filter(|&(_, end)| self.point <= end)
            .map(|(planned, _)| planned)
    }

    /// The register that would spare `value` a move later on.
    fn hint(&self, value: Value) -> Option<Register> {
        let own = |value: Value| self.usage.values[value].hint.map(|(register, _)| register);
        let tied = |&value: &Value| self.usage.values[value].tied_to.expand();
        let mut results = std::iter::successors(tied(&value), tied).take(MAX_TIES);
        own(value).or_else(|| results.find_map(|result| self.planned(result).or(own(result))))
    }

    /// The registers that are planned at some time soon while `value` lives.
    #[inline]
    fn planned_ahead(&self, value: Value, point: u32) -> Registers {
        let end = self.usage.lifetimes.values[value].end_after(point).unwrap_or(point + 1);
        self.plan.busy(point..end.min(point + LOOKAHEAD))
    }
}

fn too_few_registers(role: Role) -> Error {
    match role {
        Role::Assembly => {
            Error::unsupported("inline assembly whose operands cannot all have their registers")
        }
        _ => Error::invalid("the operands of an instruction cannot all have their registers"),
    }
}
