//! `split-vectors`: leaves only the vector types and operations that the target's [`VectorUnit`] has.
//!
//! It needs `lower-vector-abi` to have run. A long vector is cut into legal *parts*, and a short one
//! is padded. Truth values become *masks*: integer lanes of all ones or zeros. An operation that the
//! target lacks is [expanded](super::expand) into others, or else unrolled, lane by lane. Without a
//! unit, each lane of each vector becomes a scalar.
//!
//! Where there was a vector, it leaves no unreachable block. The new instructions have no flags or
//! aliasing facts, since the passes that use those come earlier.
//!
//! ```text
//! %t: i1x8 = cmp slt %a, 0         =>    %t0: i32x4 = cmp slt %a0, 0
//! %w: i32x8 = select %t, 0, %a           %t1: i32x4 = cmp slt %a1, 0
//! %r: i32 = extract %w, 5                %w1: i32x4 = select %t1, 0, %a1
//!                                        %r: i32 = extract %w1, 1
//! ```

use rustc_hash::FxHashMap;

use super::table::{Form, Table};
use super::unit::{Unit, VectorUnit};
use super::words::Words;
use super::{expand, memory, poison, records};
use crate::analysis::Cfg;
use crate::generic::{Builder, Function, Inst, Lanes, Op};
use crate::ir::{Attribute, Block, Opcode, Operand, Type, Value};
use crate::pass::Context;
use crate::{Error, Result};

pub fn run(cx: &Context<'_>, function: &mut Function, unit: Option<&dyn VectorUnit>) -> Result<()> {
    if !function.values.has_vectors() {
        return Ok(());
    }
    let (cfg, unit) = (Cfg::new(function), Unit(unit));
    function.delete_unreachable_blocks(&cfg);
    // After varloc's optimiser, a lane is undefined only if the source has not set it.
    if unit.0.is_some() && function.subprogram.is_some() && !function.has(Attribute::HasStatements)
    {
        poison::forget_records(function);
    }
    expand::run(cx.module, function, unit)?;
    let entry = function.entry();
    let mut splitter = Splitter {
        b: Builder::new(cx.module, function, entry),
        unit,
        table: Table::default(),
        words: Words::default(),
        high_halves: FxHashMap::default(),
        passed: FxHashMap::default(),
    };
    // In reverse postorder, every definition comes before its uses.
    cfg.order().iter().try_for_each(|&block| splitter.block(block))?;

    // A record may name a value that is defined later, so records wait for all the code.
    let table = splitter.table;
    for &block in cfg.order() {
        records::split(&mut function.blocks[block].records, &mut function.values, &table, unit);
    }
    function.apply_replacements();
    Ok(())
}

pub struct Splitter<'a> {
    pub b: Builder<'a>,
    pub unit: Unit<'a>,
    pub table: Table,
    pub words: Words,
    /// For a part that starts with the high half of a register, that register.
    pub high_halves: FxHashMap<Value, Value>,
    /// By block and index, the type of the parts that a parameter is passed in. Masks can have
    /// several types, and the first edge decides.
    passed: FxHashMap<(Block, usize), Type>,
}

impl Splitter<'_> {
    fn block(&mut self, block: Block) -> Result<()> {
        if !self.has_vectors(block) {
            return Ok(());
        }
        self.b.block = block;
        let old = std::mem::take(&mut self.b.function.blocks[block].params);
        let params = old.iter().enumerate().flat_map(|(index, it)| self.parameter(index, it.value));
        self.b.function.blocks[block].params = params.map(Operand::from).collect();

        let mut insts = std::mem::take(&mut self.b.function.blocks[block].insts).into_iter();
        while let Some(first) = insts.as_slice().first() {
            self.b.from = first.from;
            let run = self.scalar_run(insts.as_slice());
            if run > 0 {
                self.unroll(&insts.as_slice()[..run]);
                insts.nth(run - 1);
            } else if let Some(inst) = insts.next() {
                if inst.op.is_terminator() {
                    self.edges();
                }
                self.inst(inst).map_err(|error| error.at(self.b.from.site.expand()))?;
            }
        }
        Ok(())
    }

    fn has_vectors(&self, block: Block) -> bool {
        let block = &self.b.function.blocks[block];
        let is_vector = |value| self.b.ty(value).is_vector();
        let any_in = |operands: &[Operand]| operands.iter().any(|it| is_vector(it.value));
        any_in(&block.params)
            || block.insts.iter().any(|inst| any_in(inst.operands()))
            || block.edges.iter().any(|edge| edge.args.iter().copied().any(is_vector))
    }

    /// The block parameters that take the place of this one.
    fn parameter(&mut self, index: usize, param: Value) -> Lanes {
        let ty = self.b.ty(param);
        if !ty.is_vector() {
            return Lanes::from_elem(param, 1);
        }
        let passed = self.passed.get(&(self.b.block, index)).copied();
        let each = passed.or(self.unit.part(ty)).unwrap_or(ty.lane());
        let values = &mut self.b.function.values;
        let new: Lanes =
            (0..ty.lanes().div_ceil(each.lanes())).map(|_| values.fresh(each)).collect();
        let lists = if each.is_vector() { &mut self.table.parts } else { &mut self.table.lanes };
        lists.insert(param, new.iter().copied());
        new
    }

    /// Passes what the parameters of the current block's successors have become, or will.
    fn edges(&mut self) {
        let mut edges = std::mem::take(&mut self.b.function.blocks[self.b.block].edges);
        for edge in &mut edges {
            let mut args = Lanes::new();
            for (index, &arg) in edge.args.iter().enumerate() {
                args.extend(match self.part_of(arg) {
                    Some(own) => {
                        let part = *self.passed.entry((edge.target, index)).or_insert(own);
                        self.parts(arg, part)
                    }
                    None => self.lanes(arg),
                });
            }
            edge.args = args[..].into();
        }
        self.b.function.blocks[self.b.block].edges = edges;
    }

    fn inst(&mut self, inst: Inst) -> Result<()> {
        if !inst.operands().iter().any(|operand| self.b.ty(operand.value).is_vector()) {
            self.b.push(inst);
            return Ok(());
        }
        match inst.op {
            Op::Store { .. } => self.store(&inst),
            Op::Keep => {
                let kept: Lanes = inst.arg_values().flat_map(|arg| self.registers(arg)).collect();
                self.b.perform(Op::Keep, &kept);
            }
            Op::Load { .. }
            | Op::Bitcast
            | Op::Splat
            | Op::Build
            | Op::Extract
            | Op::Insert
            | Op::Shuffle
            | Op::Reduce { .. } => {
                let form =
                    self.in_parts(&inst).unwrap_or_else(|| Form::Lanes(self.in_lanes(&inst)));
                self.define(inst.result(), form);
            }
            op if op.is_lanewise() => match self.lanewise(&inst) {
                Some(form) => self.define(inst.result(), form),
                None => self.unroll(&[inst]),
            },
            _ => self.keep_whole(inst)?,
        }
        Ok(())
    }

    /// The result of an operation that is not lane-wise, if it can be had from parts.
    fn in_parts(&mut self, inst: &Inst) -> Option<Form> {
        let (ty, x) = (self.b.ty(inst.result()), inst.arg(0));
        match inst.op {
            Op::Load { .. } => {
                let part = self.unit.part(ty).filter(|_| ty.lane() != Type::I1)?;
                Some(Form::Parts(memory::load_parts(&mut self.b, inst.op, ty, part, x)))
            }
            Op::Bitcast => self.bitcast_parts(x, ty),
            Op::Insert => self.insert_in_part(inst),
            Op::Shuffle => self.shuffle_parts(inst),
            Op::Reduce { op } if inst.args().len() == 1 => {
                Some(Form::Lanes(Lanes::from_elem(self.reduce_parts(op, x)?, 1)))
            }
            _ => None,
        }
    }

    fn store(&mut self, inst: &Inst) {
        let (address, value) = (self.lane(inst.arg(0), 0), inst.arg(1));
        let ty = self.b.ty(value);
        if let Some(part) = self.unit.part(ty).filter(|_| ty.lane() != Type::I1) {
            let parts = self.parts(value, part);
            memory::store_parts(&mut self.b, inst, address, ty, &parts);
        } else {
            let lanes = self.lanes(value);
            memory::store(&mut self.b, &self.words, inst, address, &lanes);
        }
    }

    /// Keeps a call, a target's intrinsic or another instruction that needs its vectors as they are.
    fn keep_whole(&mut self, mut inst: Inst) -> Result<()> {
        let mut types = inst.operands().iter().map(|operand| self.b.ty(operand.value));
        if let Some(ty) = types.find(|&ty| ty.is_vector() && self.unit.part(ty) != Some(ty)) {
            let user = match inst.op {
                Op::Intrinsic { intrinsic } => format!("`llvm.{}` on ", intrinsic.name()),
                _ => String::new(),
            };
            let construct = format!("{user}an {ty} where no vector register holds one");
            return Err(Error::unsupported(construct));
        }
        for arg in inst.args_mut() {
            arg.value = self.registers(arg.value)[0];
        }
        for result in inst.result_values().filter(|&result| self.b.ty(result).is_vector()) {
            self.table.parts.insert(result, [result]);
        }
        self.b.push(inst);
        Ok(())
    }

    pub fn define(&mut self, value: Value, form: Form) {
        match form {
            Form::Parts(parts) => self.table.parts.insert(value, parts),
            Form::Lanes(lanes) if self.b.ty(value).is_vector() => {
                if let Some(part) = self.unit.part(self.b.ty(value)) {
                    let parts = self.pack(&lanes, part);
                    self.table.parts.insert(value, parts);
                }
                self.table.lanes.insert(value, lanes);
            }
            Form::Lanes(lanes) => self.b.function.values.replace(value, lanes[0]),
        }
    }
}
