//! What one pass over a function tells about its values: their webs, their uses and their hints.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::is_allocated;
use crate::analysis::{Lifetime, Lifetimes, Webs};
use crate::ir::{Block, Function, Inst, Operand, Value};
use crate::machine::{Class, MachineOp, Register, Registers, Role};
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
pub struct ValueUsage {
    /// The leader of its web, if that has other members.
    leader: PackedOption<Value>,
    /// The next member of that web.
    next_member: PackedOption<Value>,
    /// The block that it is a parameter of, unless that is the entry.
    pub param_of: PackedOption<Block>,
    /// The index, counted from 1, of the operation that rematerialises it.
    remat: u32,
    /// Of a leader: the index, counted from 1, of its web's last use.
    last_use: u32,
    /// Of a leader: the fixed register that its web is most often in, and how often.
    pub hint: Option<(Register, f32)>,
    /// The result that is last tied to it, and so would like it to be in the same register.
    pub tied_to: PackedOption<Value>,
    /// The register that the plan has for it, and the point at which that is no longer known.
    pub planned: Option<(Register, u32)>,
    /// The register that it was last put in.
    pub latest: u8,
}

/// A place where a web would cost a load or a store if it were in memory.
#[derive(Clone, Copy)]
pub struct Use {
    pub point: u32,
    pub frequency: f32,
    previous: u32,
}

pub struct Usage<'a, Op> {
    pub values: SecondaryMap<Value, ValueUsage>,
    pub lifetimes: &'a Lifetimes,
    pub frequencies: SecondaryMap<Block, f32>,
    /// The leader of each web, in order of definition.
    pub leaders: Vec<Value>,
    /// Each point at which registers are destroyed, with those and its frequency.
    pub clobbers: Vec<(u32, Registers, f32)>,
    pub allocatable: Registers,
    /// Whether `setjmp` may return again, when each slot must still hold what it did.
    pub returns_twice: bool,
    remats: Vec<Op>,
    uses: Vec<Use>,
    fixed: Registers,
}

impl<'a, Op: MachineOp> Usage<'a, Op> {
    pub fn gather(
        function: &Function<Op>,
        lifetimes: &'a Lifetimes,
        frequencies: SecondaryMap<Block, f32>,
        webs: &mut Webs,
    ) -> Result<Self> {
        let second_returns = second_returns(function, lifetimes);
        let points = function.inst_count();
        let mut usage = Usage {
            values: function.value_map(),
            lifetimes,
            frequencies,
            leaders: Vec::with_capacity(points),
            clobbers: Vec::new(),
            allocatable: Registers::NONE,
            returns_twice: second_returns.hull().is_some(),
            remats: Vec::new(),
            uses: Vec::with_capacity(3 * points),
            fixed: Registers::NONE,
        };
        usage.coalesce(function, webs, &second_returns);
        for &block in &function.layout {
            usage.read_block(function, block)?;
        }
        usage.reserve_registers(function)?;
        Ok(usage)
    }

    pub fn leader(&self, value: Value) -> Value {
        self.values[value].leader.expand().unwrap_or(value)
    }

    pub fn members(&self, leader: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(leader), |&member| self.values[member].next_member.expand())
    }

    /// The uses of a web, latest first.
    pub fn uses(&self, leader: Value) -> impl Iterator<Item = Use> {
        let numbered = |number: u32| number.checked_sub(1).map(|index| self.uses[index as usize]);
        std::iter::successors(numbered(self.values[leader].last_use), move |it| {
            numbered(it.previous)
        })
    }

    /// The operation that rematerialises `value`, which is better than spilling it.
    pub fn remat(&self, value: Value) -> Option<Op> {
        Some(self.remats[self.values[value].remat.checked_sub(1)? as usize])
    }

    #[inline]
    pub fn is_live(&self, value: Value, point: u32) -> bool {
        self.lifetimes.values[value].end_after(point).is_some()
    }

    /// The edges that run most often have the first claim. A value that is live at one of the
    /// `second_returns` keeps its slot to itself, so that it is still there after a `longjmp`.
    fn coalesce(&mut self, function: &Function<Op>, webs: &mut Webs, second_returns: &Lifetime) {
        let lifetimes = &self.lifetimes.values;
        let stay_alone = |value: Value| lifetimes[value].overlaps(second_returns);
        webs.coalesce_crowded(function, stay_alone);
        let mut edges = Vec::new();
        for &block in function.layout.iter().rev() {
            for edge in function.blocks[block].edges.iter().filter(|edge| !edge.args.is_empty()) {
                edges.push((self.frequency_of_edge(block, edge.target), edge));
            }
        }
        edges.sort_by(|a, b| b.0.total_cmp(&a.0));
        let pairs = || {
            edges.iter().flat_map(|(_, edge)| {
                function.blocks[edge.target].param_values().zip(edge.args.iter().copied())
            })
        };
        let free = pairs().filter(|&(param, arg)| !stay_alone(param) && !stay_alone(arg));
        free.for_each(|(param, arg)| webs.coalesce(param, arg));
        for member in pairs().flat_map(|(param, arg)| [param, arg]) {
            let leader = webs.leader(member);
            if member != leader && self.values[member].leader.is_none() {
                self.values[member].leader = leader.into();
                self.values[member].next_member = self.values[leader].next_member;
                self.values[leader].next_member = member.into();
            }
        }
    }

    pub fn frequency_of_edge(&self, source: Block, target: Block) -> f32 {
        self.frequencies[source].min(self.frequencies[target])
    }

    fn read_block(&mut self, function: &Function<Op>, id: Block) -> Result<()> {
        let (block, frequency) = (&function.blocks[id], self.frequencies[id]);
        let points = self.lifetimes.blocks[id].clone();
        for &param in block.params.iter().filter(|&&param| is_allocated(param)) {
            self.define(param.value);
            match id == function.entry() {
                true => self.read_operand(function, param, 0, frequency)?,
                false => self.values[param.value].param_of = id.into(),
            }
        }
        for (inst, point) in block.insts.iter().zip(points.start + 1..) {
            self.read_inst(function, inst, point, frequency)
                .map_err(|error| error.at(inst.from.site.expand()))?;
        }
        for edge in &block.edges {
            let frequency = self.frequency_of_edge(id, edge.target);
            for (param, &arg) in function.blocks[edge.target].param_values().zip(&edge.args) {
                if self.leader(param) != self.leader(arg) {
                    self.add_use(arg, points.end - 1, frequency);
                    self.add_use(param, self.lifetimes.blocks[edge.target].start, frequency);
                }
            }
        }
        Ok(())
    }

    fn read_inst(
        &mut self,
        function: &Function<Op>,
        inst: &Inst<Op>,
        point: u32,
        frequency: f32,
    ) -> Result<()> {
        let (role, clobbers) = (inst.op.role(), Op::clobbers(function, inst));
        if !clobbers.is_empty() {
            self.clobbers.push((point, clobbers, frequency));
        }
        for &arg in inst.args().iter().filter(|&&arg| role != Role::Keep && is_allocated(arg)) {
            self.read_operand(function, arg, point - 1, frequency)?;
        }
        if let [result] = *inst.results()
            && let Some(tied) = Op::tied_argument(function, inst, 0)
            && let Some(arg) = inst.args()[tied].name()
        {
            self.values[arg].tied_to = result.name().into();
        }
        for &result in inst.results().iter().filter(|&&result| is_allocated(result)) {
            self.define(result.value);
            if inst.operands().len() == 1
                && result.place.is_none()
                && role == Role::Rematerialisable
            {
                self.remats.push(inst.op);
                self.values[result.value].remat = self.remats.len() as u32;
            } else {
                self.read_operand(function, result, point, frequency)?;
            }
        }
        Ok(())
    }

    fn define(&mut self, value: Value) {
        self.leaders.extend(self.values[value].leader.is_none().then_some(value));
    }

    fn read_operand(
        &mut self,
        function: &Function<Op>,
        operand: Operand,
        point: u32,
        frequency: f32,
    ) -> Result<()> {
        self.add_use(operand.value, point, frequency);
        let Some(register) = Register::of(operand) else { return Ok(()) };
        if !Class::of(function.values.ty(operand.value)).registers().contains(register) {
            return Err(Error::invalid("a value is placed in the wrong kind of register"));
        }
        self.fixed |= register;
        let leader = self.leader(operand.value);
        let hint = self.values[leader].hint.get_or_insert((register, 0.0));
        match *hint {
            (known, weight) if known == register => hint.1 = weight + frequency,
            (_, weight) if weight < frequency => *hint = (register, frequency),
            _ => {}
        }
        Ok(())
    }

    fn add_use(&mut self, value: Value, point: u32, frequency: f32) {
        let leader = self.leader(value);
        let last = &mut self.values[leader].last_use;
        self.uses.push(Use { point, frequency, previous: *last });
        *last = self.uses.len() as u32;
    }

    fn reserve_registers(&mut self, function: &Function<Op>) -> Result<()> {
        self.allocatable = Op::allocatable(function);
        (self.fixed - self.allocatable).iter().next().map_or(Ok(()), |reserved| {
            let name = Op::REGISTERS.names[usize::from(reserved.index())];
            Err(Error::unsupported(format!("an operand in the reserved register `{name}`")))
        })
    }
}

/// The point just before each call that may return twice.
fn second_returns<Op: MachineOp>(function: &Function<Op>, lifetimes: &Lifetimes) -> Lifetime {
    let mut points = Lifetime::default();
    for &block in function.layout.iter().rev() {
        let numbered = function.blocks[block].insts.iter().zip(lifetimes.blocks[block].clone());
        for (inst, before) in numbered.rev() {
            if inst.op.role() == (Role::Call { returns_twice: true }) {
                points.absorb((before..before + 1).into());
            }
        }
    }
    points
}
