//! A function as regalloc2 sees it.
//!
//! Blocks and instructions are numbered in layout order, after one instruction that defines the
//! parameters. Values are numbered as they first appear, so that the values which only debug
//! records name cannot sway the allocator.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use regalloc2::{
    InstRange, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass, VReg,
};

use crate::aarch64::assembly;

use crate::aarch64::isa::{Function, Inst, MoveOp, Op, Register, Registers};
use crate::ir::{Block, Constraint, Opcode, Operand, Place, Type, Value};
use crate::{Error, Result};

#[derive(Default)]
pub struct Program {
    blocks: Vec<BlockRanges>,
    insts: Vec<InstInfo>,
    operands: Vec<regalloc2::Operand>,
    /// Block parameters and the arguments of jumps.
    passed: Vec<VReg>,
    successors: Vec<regalloc2::Block>,
    predecessors: Vec<regalloc2::Block>,
    clobber_sets: Vec<(Registers, PRegSet)>,
    numbers: SecondaryMap<Value, Option<VReg>>,
    value_count: usize,
    /// The registers that operands must be in.
    pub dictated: Registers,
    pub has_floats: bool,
    pub has_quads: bool,
    pub returns_twice: bool,
}

#[derive(Default)]
struct BlockRanges {
    insts: Range<usize>,
    params: Range<usize>,
    args: Range<usize>,
    successors: Range<usize>,
    predecessors: Range<usize>,
}

struct InstInfo {
    /// Its operands start where those of the one before end.
    operands_end: u32,
    clobber_set: u32,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Branch,
    Exit,
}

/// Whether the allocator chooses, or at least must know of, the place of `operand`.
pub fn is_allocated(operand: Operand) -> bool {
    operand.name().is_some() && !matches!(operand.place, Some(Place::Slot(_)))
}

pub fn physical(register: Register) -> PReg {
    let class = if register.is_float() { RegClass::Float } else { RegClass::Int };
    PReg::new(register.number().into(), class)
}

pub fn physical_set(registers: Registers) -> PRegSet {
    registers.iter().map(physical).collect()
}

pub fn register(physical: PReg) -> Register {
    let number = physical.hw_enc() as u8;
    if physical.class() == RegClass::Int {
        Register::general(number)
    } else {
        Register::float(number)
    }
}

impl Program {
    pub fn new(function: &Function) -> Result<Self> {
        let mut program = Program::default();
        program.numbers.resize(function.values.count());
        program.clobber_sets.push(Default::default());
        let params = &function.blocks[function.entry()].params;
        program.add_inst(
            function,
            &Inst::new(Op::Undefined, params, &[] as &[Value], Default::default()),
            Role::Plain,
        )?;
        for &block in &function.layout {
            program.add_block(function, block)?;
        }
        program.link_blocks(function);
        Ok(program)
    }

    /// Leaves out the clobbers of registers that are not `available`, which only cost time.
    pub fn restrict_to(&mut self, available: Registers) -> Result<()> {
        if let Some(reserved) = (self.dictated - available).iter().next() {
            let name = Register::NAMES[usize::from(reserved.index())];
            return Err(Error::unsupported(format!(
                "an operand in the reserved register `{name}`"
            )));
        }
        for (clobbers, set) in &mut self.clobber_sets {
            *set = physical_set(*clobbers & available);
        }
        Ok(())
    }

    fn add_block(&mut self, function: &Function, block: Block) -> Result<()> {
        let data = &function.blocks[block];
        let is_entry = self.blocks.is_empty();
        let first = if is_entry { 0 } else { self.insts.len() };
        let params = self.add_passed(function, data.param_values().filter(|_| !is_entry));
        for inst in &data.insts {
            let role = match inst.op.is_terminator() {
                false => Role::Plain,
                true if data.edges.is_empty() => Role::Exit,
                true => Role::Branch,
            };
            self.add_inst(function, inst, role)
                .map_err(|error| error.at(inst.from.site.expand()))?;
        }
        let args =
            self.add_passed(function, data.edges.iter().flat_map(|edge| &edge.args).copied());
        let insts = first..self.insts.len();
        self.blocks.push(BlockRanges { insts, params, args, ..BlockRanges::default() });
        Ok(())
    }

    fn add_passed(
        &mut self,
        function: &Function,
        values: impl Iterator<Item = Value>,
    ) -> Range<usize> {
        let start = self.passed.len();
        for value in values {
            let number = self.number(function, value);
            self.passed.push(number);
        }
        start..self.passed.len()
    }

    fn add_inst(&mut self, function: &Function, inst: &Inst, role: Role) -> Result<()> {
        let results = inst.results().len();
        // A loop writes its result while it still needs its arguments.
        let is_loop = matches!(inst.op, Op::AtomicUpdate { .. } | Op::CompareExchange { .. });
        let is_early = is_loop || inst.op == Op::Receive;
        for (index, &operand) in inst.operands().iter().enumerate() {
            if !is_allocated(operand) {
                continue;
            }
            let number = self.number(function, operand.value);
            let tied = (index < results).then(|| tied_argument(function, inst, index)).flatten();
            let constraint = match (Register::of(operand), tied) {
                (Some(register), _) => self.fixed(register, number)?,
                (None, Some(arg)) if is_allocated(inst.args()[arg]) => {
                    let before = &inst.operands()[..results + arg];
                    OperandConstraint::Reuse(before.iter().filter(|x| is_allocated(**x)).count())
                }
                _ if index >= results && reads_anywhere(inst) => OperandConstraint::Any,

                _ => OperandConstraint::Reg,
            };
            let (kind, position) = match index < results {
                true if is_early => (OperandKind::Def, OperandPos::Early),
                true => (OperandKind::Def, OperandPos::Late),
                false => (OperandKind::Use, OperandPos::Early),
            };
            self.operands.push(regalloc2::Operand::new(number, constraint, kind, position));
        }
        if let Op::Call { returns_twice, .. } | Op::CallIndirect { returns_twice } = inst.op {
            self.returns_twice |= returns_twice;
        }
        let clobbers = match inst.op {
            Op::Assembly { assembly } => {
                let clobbers = assembly::clobbers(&function.assemblies[assembly]);
                assembly::check_satisfiable(function, inst, clobbers)?;
                clobbers
            }
            op => op.clobbers(),
        };
        let clobber_set = self.clobber_set(clobbers, inst);
        self.insts.push(InstInfo { operands_end: self.operands.len() as u32, clobber_set, role });
        Ok(())
    }

    fn fixed(&mut self, register: Register, number: VReg) -> Result<OperandConstraint> {
        if physical(register).class() != number.class() || register == Register::ZERO {
            return Err(Error::invalid("a value is placed in the wrong kind of register"));
        }
        self.dictated |= register;
        Ok(OperandConstraint::FixedReg(physical(register)))
    }

    fn clobber_set(&mut self, clobbers: Registers, inst: &Inst) -> u32 {
        if clobbers == Registers::NONE {
            return 0;
        }
        let clobbers = clobbers - Registers::of(inst.results());
        let mut recent = self.clobber_sets.iter().enumerate().rev().take(4);
        let known = recent.find(|(_, set)| set.0 == clobbers).map(|(index, _)| index);
        known.unwrap_or_else(|| {
            self.clobber_sets.push((clobbers, PRegSet::empty()));
            self.clobber_sets.len() - 1
        }) as u32
    }

    fn number(&mut self, function: &Function, value: Value) -> VReg {
        *self.numbers[value].get_or_insert_with(|| {
            let ty = function.values.ty(value);
            self.has_floats |= ty.is_float();
            self.has_quads |= ty == Type::F128;
            self.value_count += 1;
            VReg::new(
                self.value_count - 1,
                if ty.is_float() { RegClass::Float } else { RegClass::Int },
            )
        })
    }

    /// Lists each block's neighbours, once each however many edges join them.
    fn link_blocks(&mut self, function: &Function) {
        let mut ranks = SecondaryMap::<Block, usize>::new();
        function.layout.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        let mut last_source = vec![None; self.blocks.len()];
        let mut counts = vec![0; self.blocks.len()];
        for (rank, &block) in function.layout.iter().enumerate() {
            let start = self.successors.len();
            for target in function.blocks[block].successors().map(|target| ranks[target]) {
                if last_source[target].replace(rank) != Some(rank) {
                    self.successors.push(regalloc2::Block::new(target));
                    counts[target] += 1;
                }
            }
            self.blocks[rank].successors = start..self.successors.len();
        }
        let mut start = 0;
        for (block, count) in self.blocks.iter_mut().zip(counts) {
            block.predecessors = start..start;
            start += count;
        }
        self.predecessors = vec![regalloc2::Block::invalid(); start];
        for source in 0..self.blocks.len() {
            for target in &self.successors[self.blocks[source].successors.clone()] {
                let filled = &mut self.blocks[target.index()].predecessors;
                self.predecessors[filled.end] = regalloc2::Block::new(source);
                filled.end += 1;
            }
        }
    }
}

/// Whether the arguments of `inst` may as well be in spill slots.
fn reads_anywhere(inst: &Inst) -> bool {
    inst.op == Op::Keep || matches!(inst.op, Op::Copy { .. }) && is_allocated(inst.results()[0])
}

/// The argument whose register the result at `index` must share.
fn tied_argument(function: &Function, inst: &Inst, index: usize) -> Option<usize> {
    match inst.op {
        Op::MoveWide { op: MoveOp::Keep, .. } | Op::InsertHigh | Op::SelectQuad { .. } => Some(0),
        Op::Assembly { assembly } => {
            let mut inputs = function.assemblies[assembly].inputs.iter();
            inputs.position(|input| *input == Constraint::Tied(index as u32))
        }
        op => {
            (op.writes_back() && index + 1 == inst.results().len()).then(|| inst.args().len() - 1)
        }
    }
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> regalloc2::Block {
        regalloc2::Block::new(0)
    }

    fn block_insns(&self, block: regalloc2::Block) -> InstRange {
        let Range { start, end } = self.blocks[block.index()].insts;
        InstRange::new(regalloc2::Inst::new(start), regalloc2::Inst::new(end))
    }

    fn block_succs(&self, block: regalloc2::Block) -> &[regalloc2::Block] {
        &self.successors[self.blocks[block.index()].successors.clone()]
    }

    fn block_preds(&self, block: regalloc2::Block) -> &[regalloc2::Block] {
        &self.predecessors[self.blocks[block.index()].predecessors.clone()]
    }

    fn block_params(&self, block: regalloc2::Block) -> &[VReg] {
        &self.passed[self.blocks[block.index()].params.clone()]
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].role == Role::Exit
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].role == Role::Branch
    }

    /// Only a block with one edge has arguments.
    fn branch_blockparams(&self, block: regalloc2::Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.passed[self.blocks[block.index()].args.clone()]
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[regalloc2::Operand] {
        let start = inst.index().checked_sub(1).map_or(0, |before| self.insts[before].operands_end);
        &self.operands[start as usize..self.insts[inst.index()].operands_end as usize]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        self.clobber_sets[self.insts[inst.index()].clobber_set as usize].1
    }

    fn num_vregs(&self) -> usize {
        self.value_count
    }

    /// Each of the allocator's slots becomes a slot of the frame, of whatever size it needs.
    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
