//! Goes through the blocks in order, knowing what each register holds.
//!
//! A value goes to its home if it has one, and otherwise to a register that is no home while it
//! lives. It leaves only when the register is needed, and comes back only when it is used.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::constraints::is_constrained;
use super::facts::Facts;
use super::is_allocated;
use super::plan::Plan;
use super::shuffle::{Shuffle, Source, copy};
use super::spills::Spills;
use super::state::{Archive, Kept, Rota, State};
use crate::aarch64::isa::{Function, Inst, Op, Register, Registers};
use crate::aarch64::writer::nameless;
use crate::analysis::Cfg;
use crate::ir::{Block, Opcode, Operand, Place, Value};
use crate::{Error, Result};

/// How many instructions ahead are looked at, to choose a register or a value to evict.
const LOOKAHEAD: u32 = 48;

pub struct Walker<'a, 'f> {
    pub function: &'a mut Function,
    pub cfg: &'a Cfg,
    pub facts: &'a mut Facts<'f>,
    pub plan: &'a Plan,
    pub spills: Spills,
    pub shuffle: Shuffle,
    pub state: State,
    /// The state at the end of each block so far, and at the start of those that cycles enter.
    pub exits: SecondaryMap<Block, Option<Kept>>,
    pub entries: SecondaryMap<Block, Option<Kept>>,
    pub archive: Archive,
    /// The indices of the edges from a block with many of them to each of its targets.
    pub table_edges: FxHashMap<(Block, Block), SmallVec<[usize; 2]>>,
    /// Scratch for `edges`.
    pub votes: SecondaryMap<Value, super::edges::Votes>,
    pub block: Block,
    /// The point just after the present instruction.
    pub point: u32,
    /// How often the code that is being written runs.
    pub frequency: f32,
    /// The instructions still to come in the block, and those that are done.
    pub ahead: std::vec::IntoIter<Inst>,
    pub done: Vec<Inst>,
    /// The results of the input's copies, each with what it copies.
    copies: Vec<(Value, Value)>,
    rota: Rota,
    /// The registers whose last value outlived a block or a call, and so was likely a variable's.
    spared: Registers,
}

impl<'a, 'f> Walker<'a, 'f> {
    pub fn new(
        function: &'a mut Function,
        cfg: &'a Cfg,
        facts: &'a mut Facts<'f>,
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
            facts,
            plan,
            archive: Archive::default(),
            shuffle: Shuffle::default(),
            state: State::default(),
            table_edges: FxHashMap::default(),
            point: 0,
            frequency: 1.0,
            ahead: Vec::new().into_iter(),
            done: Vec::new(),
            copies: Vec::new(),
            rota: Rota::default(),
            spared: Registers::NONE,
        }
    }

    pub fn walk(mut self) -> Result<Spills> {
        for block in std::mem::take(&mut self.function.layout) {
            self.enter(block);
            self.function.layout.push(block);
            self.walk_block(block)?;
            self.leave(block);
        }
        self.copies
            .iter()
            .for_each(|&(copy, original)| self.function.values.replace(copy, original));
        if !self.copies.is_empty() {
            self.function.apply_replacements();
        }
        Ok(self.spills)
    }

    fn walk_block(&mut self, block: Block) -> Result<()> {
        let points = self.facts.lifetimes.blocks[block].clone();
        (self.block, self.point, self.frequency) =
            (block, points.start, self.facts.frequencies[block]);
        for &(value, register) in &self.plan.entering[block] {
            self.facts.values[value].home = Some((register, points.end));
        }
        self.ahead = std::mem::take(&mut self.function.blocks[block].insts).into_iter();
        self.done.reserve(self.ahead.len() + 2);
        if block == self.function.layout[0] {
            let params = self.function.blocks[block].params.clone();
            self.receive(&params);
        }
        while let Some(inst) = self.ahead.next() {
            self.point += 1;
            let (op, site) = (inst.op, inst.from.site.expand());
            self.spared = self.spared - op.clobbers();
            let done = match inst.op {
                Op::Keep => {
                    self.keep(inst);
                    continue;
                }
                _ if is_constrained(&inst) => self.constrained(inst),
                _ => self.unconstrained(inst),
            };
            done.ok_or_else(|| too_few_registers(op).at(site))?;
        }
        self.function.blocks[block].insts = std::mem::take(&mut self.done);
        Ok(())
    }

    fn unconstrained(&mut self, mut inst: Inst) -> Option<()> {
        let read = self.place_arguments(&mut inst, Registers::NONE)?;
        if !inst.op.is_terminator() {
            self.release_dead(read);
        }
        if let [result] = *inst.results()
            && is_allocated(result)
            && self.can_wait(result.value)
        {
            return Some(());
        }
        let written = self.place_results(&mut inst, read, Registers::NONE)?;
        self.release_dead(written);
        self.push(inst);
        Some(())
    }

    /// Adds an instruction whose operands all have their places.
    #[inline]
    pub fn push(&mut self, mut inst: Inst) {
        if let (Op::Copy { .. }, &[to, from]) = (inst.op, inst.operands())
            && let (Some(copy), Some(original)) = (to.name(), from.name())
            && self.function.values.ty(copy) == self.function.values.ty(original)
        {
            self.copies.push((copy, original));
            inst.results_mut()[0] = nameless(to);
            if to.place == from.place {
                return;
            }
        }
        self.done.push(inst);
    }

    /// Whether a constant is better made when it is used, since no register suits it until then.
    fn can_wait(&self, value: Value) -> bool {
        if self.facts.recipe(value).is_none() || self.home(value).is_some() {
            return false;
        }
        let end = self.facts.lifetimes.values[value].end_after(self.point);
        end.is_none_or(|end| end >= self.facts.lifetimes.blocks[self.block].end)
            || self.hint(value).is_some_and(|hint| self.state.occupied.contains(hint))
    }

    /// A value that is kept may be anywhere.
    fn keep(&mut self, inst: Inst) {
        let place = |&arg: &Operand| match is_allocated(arg).then(|| self.source(arg.value)) {
            Some(Source::Place(place)) => Some(Operand::at(arg.value, place)),
            Some(Source::Recipe(..)) => None,
            None => Some(arg),
        };
        let args: Vec<_> = inst.args().iter().filter_map(place).collect();
        self.release_dead(Registers::of(&args));
        self.done.push(Inst::consuming(Op::Keep, &args, inst.from));
    }

    /// Gives each argument that has no place a register, outside `avoid`. Returns those registers.
    #[inline]
    pub fn place_arguments(&mut self, inst: &mut Inst, avoid: Registers) -> Option<Registers> {
        let (mut read, mut is_complete) = (Registers::NONE, true);
        for arg in inst.args_mut().iter_mut().filter(|arg| arg.place.is_none()) {
            let register = self.find(arg.value);
            arg.place = register.map(Register::place);
            read |= register.unwrap_or(Register::ZERO);
            is_complete &= register.is_some();
        }
        for arg in inst.args_mut().iter_mut().filter(|arg| !is_complete && arg.place.is_none()) {
            let register = self.find(arg.value).or_else(|| self.reload(arg.value, avoid | read))?;
            arg.place = Some(register.place());
            read |= register;
        }
        Some(read)
    }

    /// Likewise for the results, once the arguments, which are in `read`, have been dealt with.
    #[inline]
    pub fn place_results(
        &mut self,
        inst: &mut Inst,
        read: Registers,
        avoid: Registers,
    ) -> Option<Registers> {
        let mut written = Registers::NONE;
        let copied = matches!(inst.op, Op::Copy { .. }).then(|| read.lowest()).flatten();
        for result in inst.results_mut().iter_mut().filter(|result| result.place.is_none()) {
            let register = self.choose(result.value, self.point, copied, read, avoid | written)?;
            self.put(register, result.value, self.facts.recipe(result.value).is_some());
            result.place = Some(register.place());
            written |= register;
        }
        Some(written)
    }

    fn reload(&mut self, value: Value, avoid: Registers) -> Option<Register> {
        let register = self.choose(value, self.point - 1, None, avoid, avoid)?;
        let source = self.source(value);
        self.done.push(source.moved_to(register.place(), self.function.values.ty(value)));
        self.put(register, value, true);
        Some(register)
    }

    /// Frees a register outside `avoid`, for `value` to be in from `point` on. What is `read` stays
    /// as it is until the instruction runs.
    #[inline]
    pub fn choose(
        &mut self,
        value: Value,
        point: u32,
        wish: Option<Register>,
        read: Registers,
        avoid: Registers,
    ) -> Option<Register> {
        let allowed = self.bank(value) - avoid;
        let register = self.home(value).filter(|&home| allowed.contains(home)).or_else(|| {
            let free = allowed - self.state.occupied;
            let lasting = free - self.homes_ahead(value, point);
            let wish = self.hint(value).or(wish).filter(|&wish| lasting.contains(wish));
            wish.or_else(|| self.rota.next(lasting - Registers::CALLEE_SAVED, self.spared))
                .or_else(|| lasting.lowest().or(free.lowest()))
                .or_else(|| self.victim(allowed))
        })?;
        if self.state.occupied.contains(register) {
            self.vacate(register, read | avoid);
        }
        Some(register)
    }

    /// The register whose value is needed last, or else can be dropped at the least cost.
    fn victim(&self, mut candidates: Registers) -> Option<Register> {
        let ahead = self.ahead.as_slice().iter().take(LOOKAHEAD as usize);
        for arg in ahead.flat_map(Inst::args).filter_map(|arg| arg.name()) {
            let others = self.find(arg).map_or(candidates, |register| candidates - register);
            candidates = if others.is_empty() { break } else { others };
        }
        let is_away = |&register: &Register| self.home(self.state.value(register)).is_none();
        let away: Registers = candidates.iter().filter(is_away).collect();
        let saved = candidates & self.state.saved;
        [saved & away, saved, away, candidates].into_iter().find_map(Registers::lowest)
    }

    /// Takes the value out of `register`: to another outside `avoid` if one is spare, or to its slot.
    pub fn vacate(&mut self, register: Register, avoid: Registers) {
        let (value, is_saved) = (self.state.value(register), self.state.saved.contains(register));
        let free = self.bank(value) - self.state.occupied - avoid;
        let spare = self.home(value).filter(|&home| free.contains(home)).or_else(|| {
            let unused = Registers::CALLEE_SAVED - self.plan.used;
            let spare = free - unused - self.homes_ahead(value, self.point.saturating_sub(1));
            spare.iter().last().filter(|_| !is_saved)
        });
        match spare {
            Some(spare) => {
                self.done.push(copy(
                    spare.place(),
                    register.place(),
                    self.function.values.ty(value),
                ));
                self.put(spare, value, is_saved);
            }
            None => self.save(register),
        }
        self.state.release(register);
    }

    /// Makes sure that the value in `register` is in its slot.
    pub fn save(&mut self, register: Register) {
        if !self.state.saved.contains(register) {
            let value = self.state.value(register);
            let (slot, ty) = (self.slot(value), self.function.values.ty(value));
            self.spills.note_store(value, self.frequency);
            let mut store = copy(slot, register.place(), ty);
            store.args_mut()[0].value = value;
            self.done.push(store);
            self.state.saved |= register;
        }
    }

    /// Takes over the values that arrive in dictated registers, and sends them to their homes.
    pub fn receive(&mut self, operands: &[Operand]) {
        let arrived = operands.iter().filter(|&&operand| is_allocated(operand));
        let arrived = arrived.filter_map(|&operand| Some((Register::of(operand)?, operand.value)));
        arrived.clone().for_each(|(register, value)| self.put(register, value, false));
        self.release_dead(Registers::of(operands));
        for (_, value) in arrived {
            let home = self.home(value).filter(|&home| !self.state.occupied.contains(home));
            if let (Some(register), Some(_)) = (self.find(value), home) {
                self.vacate(register, Registers::NONE);
            }
        }
    }

    #[inline]
    pub fn release_dead(&mut self, among: Registers) {
        for register in (among & self.state.occupied).iter() {
            if !self.facts.is_live(self.state.value(register), self.point) {
                self.state.release(register);
            }
        }
    }

    #[inline]
    pub fn put(&mut self, register: Register, value: Value, is_saved: bool) {
        self.state.put(register, value, is_saved);
        self.facts.values[value].latest = register.index();
        let is_lasting = self.facts.values[value].home.is_some();
        self.spared = if is_lasting { self.spared | register } else { self.spared - register };
    }

    /// Goes on from another state.
    pub fn resume(&mut self, state: Kept) {
        (self.state.occupied, self.state.saved) = (state.occupied, state.saved);
        self.spared |= state.occupied;
        for (register, value) in self.archive.contents(state) {
            self.state.values[usize::from(register.index())] = value;
            self.facts.values[value].latest = register.index();
        }
    }

    #[inline]
    pub fn find(&self, value: Value) -> Option<Register> {
        let latest = Register::from_index(self.facts.values[value].latest);
        self.state.holds(latest, value).then_some(latest)
    }

    pub fn source(&mut self, value: Value) -> Source {
        match (self.find(value), self.facts.recipe(value)) {
            (Some(register), _) => Source::Place(register.place()),
            (None, Some(op)) => Source::Recipe(op, value),
            (None, None) => Source::Place(self.slot(value)),
        }
    }

    pub fn slot(&mut self, value: Value) -> Place {
        Place::Slot(self.spills.slot(self.facts.leader(value)))
    }

    fn bank(&self, value: Value) -> Registers {
        self.facts.available.of_kind(self.function.values.ty(value).is_float())
    }

    fn home(&self, value: Value) -> Option<Register> {
        self.facts.values[value].home.filter(|&(_, end)| self.point <= end).map(|(home, _)| home)
    }

    fn hint(&self, value: Value) -> Option<Register> {
        self.facts.values[value].hint.map(|(register, _)| register)
    }

    /// The registers that are homes at some time soon while `value` lives.
    #[inline]
    fn homes_ahead(&self, value: Value, point: u32) -> Registers {
        let end = self.facts.lifetimes.values[value].end_after(point).unwrap_or(point + 1);
        self.plan.busy(point..end.min(point + LOOKAHEAD))
    }
}

fn too_few_registers(op: Op) -> Error {
    match op {
        Op::Assembly { .. } => {
            Error::unsupported("inline assembly whose operands cannot all have their registers")
        }
        _ => Error::invalid("the operands of an instruction cannot all have their registers"),
    }
}
