//! `allocate`: gives every operand a register, through regalloc2. Its single-pass allocator is our
//! `RegAllocFast`, and its backtracking one serves optimised code.
//!
//! Values, block parameters and edge arguments stay, as names. The moves, spills and reloads that
//! are added have none: they copy whatever is in a place, so every variable whose value is there
//! follows the copy, on just the paths that make it. A copy in the input becomes one of these,
//! which is all that salvage at a killing copy takes.
//!
//! ```text
//! %1 = ldr %0             %1@x8 = ldr %0@x0
//! bl @f             =>    _@slot0 = copy _@x8
//! ret %1@x0               bl @f
//!                         _@x0 = copy _@slot0
//!                         ret %1@x0
//! ```

mod budget;
mod detach;
mod edges;
mod program;

use std::cell::RefCell;

use regalloc2::{
    Algorithm, Allocation, Ctx, Edit, InstPosition, MachineEnv, Output, ProgPoint, RegAllocError,
    RegClass, RegallocOptions,
};

use self::edges::SplitEdges;
use self::program::{Program, is_allocated, physical, physical_set, register};
use super::frame;
use super::isa::{Access, Function, Inst, Op, Register, Registers};
use super::writer::nameless;
use crate::ir::{
    Align, Assembly, Frame, Operand, Place, Provenance, Slot, SlotData, SlotKind, Type,
};
use crate::pass::{Context, Level};
use crate::{Error, Result};

thread_local! {
    /// The allocator's tables, whose memory serves one function after another.
    static TABLES: RefCell<Ctx> = RefCell::default();
}

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    context.count("values spilled beforehand", budget::spill_long_lives(function));
    if context.options.level != Level::Fast {
        detach::detach(function);
    }
    let edges = SplitEdges::new(function);
    edges.receive_exceptions(function, context.options.level == Level::Fast);
    let mut program = Program::new(function)?;
    // When `setjmp` returns again, a spill slot must still hold what it held the first time. Only
    // the fast allocator never gives one slot to two values.
    let is_fast = context.options.level == Level::Fast || program.returns_twice;
    let available = available_registers(function, &program, is_fast);
    program.restrict_to(available)?;
    let algorithm = if is_fast { Algorithm::Fastalloc } else { Algorithm::Ion };
    let options = RegallocOptions { algorithm, ..RegallocOptions::default() };
    TABLES.with_borrow_mut(|tables| {
        let output = regalloc2::run_with_ctx(&program, &environment(available), &options, tables);
        let output = output.map_err(explain)?;
        context.count("moves, spills and reloads", output.edits.len());
        Rewriter::new(output, program.has_quads).rewrite(function);
        Ok(())
    })?;
    edges.rejoin_unused(function);
    Ok(())
}

fn available_registers(function: &Function, program: &Program, is_fast: bool) -> Registers {
    let mut available = Registers::ALLOCATABLE;
    let is_demanding = |assembly: &Assembly| {
        assembly.outputs.len() + assembly.inputs.len() + assembly.clobbers.len() > 8
    };
    if is_fast && !function.assemblies.values().any(is_demanding) {
        // That allocator takes every register in turn, and each of these would have to be saved.
        available = available - (Registers::CALLEE_SAVED - program.dictated);
    }
    if program.has_quads {
        available = available - (Registers::HALF_SAVED - program.dictated);
    }
    if frame::needs_base_register(function) {
        available = available - Register::BASE;
    }
    if !program.has_floats {
        available = available - Registers::FLOAT;
    }
    available
}

fn environment(available: Registers) -> MachineEnv {
    let by_class = |registers: Registers| {
        [registers - Registers::FLOAT, registers & Registers::FLOAT, Registers::NONE]
            .map(physical_set)
    };
    MachineEnv {
        preferred_regs_by_class: by_class(available - Registers::CALLEE_SAVED),
        non_preferred_regs_by_class: by_class(available & Registers::CALLEE_SAVED),
        scratch_by_class: [
            Some(physical(Register::SCRATCH)),
            Some(physical(Register::FLOAT_SCRATCH)),
            None,
        ],
        fixed_stack_slots: Vec::new(),
    }
}

fn explain(error: RegAllocError) -> Error {
    match error {
        RegAllocError::TooManyLiveRegs | RegAllocError::TooManyOperands => {
            Error::limit("an instruction needs more registers than there are")
        }
        other => Error::invalid(format!("the register allocator found a fault: {other}")),
    }
}

/// Carries the allocator's decisions into the function.
struct Rewriter<'a> {
    output: &'a Output,
    /// The edits that have not been made yet.
    edits: &'a [(ProgPoint, Edit)],
    /// The frame's slot for each of the allocator's.
    slots: Vec<Option<Slot>>,
    /// A move does not say what it moves, so all take the widest type of their kind.
    float: Type,
}

impl<'a> Rewriter<'a> {
    fn new(output: &'a Output, has_quads: bool) -> Self {
        let float = if has_quads { Type::F128 } else { Type::F64 };
        Rewriter { output, edits: &output.edits, slots: vec![None; output.num_spillslots], float }
    }

    fn rewrite(mut self, function: &mut Function) {
        let Function { layout, blocks, values, frame, .. } = function;
        let mut insts = Vec::new();
        let mut has_merged = false;
        // The first instruction that the allocator saw only defines the parameters.
        let mut numbers = (1..).map(regalloc2::Inst::new);
        for &block in layout.iter() {
            for (mut inst, number) in blocks[block].insts.drain(..).zip(&mut numbers) {
                self.edit_up_to(ProgPoint::new(number, InstPosition::Before), frame, &mut insts);
                let operands = inst.operands_mut().iter_mut().filter(|x| is_allocated(**x));
                for (operand, &allocation) in operands.zip(self.output.inst_allocs(number)) {
                    let is_float = values.ty(operand.value).is_float();
                    operand.place = Some(self.place(allocation, is_float, frame));
                }
                if let (Op::Copy { .. }, &[to, from]) = (inst.op, inst.operands())
                    && let (Some(copy), Some(original)) = (to.name(), from.name())
                    && values.ty(copy) == values.ty(original)
                {
                    values.replace(copy, original);
                    inst.results_mut()[0] = nameless(to);
                    has_merged = true;
                    if to.place == from.place {
                        continue;
                    }
                }
                insts.push(inst);
            }
            blocks[block].insts.append(&mut insts);
        }
        if has_merged {
            function.apply_replacements();
        }
    }

    fn edit_up_to(&mut self, point: ProgPoint, frame: &mut Frame, insts: &mut Vec<Inst>) {
        while let [(at, Edit::Move { from, to }), rest @ ..] = self.edits
            && *at <= point
        {
            self.edits = rest;
            let is_float =
                from.as_reg().or(to.as_reg()).is_some_and(|r| r.class() == RegClass::Float);
            let [to, from] =
                [*to, *from].map(|side| Operand::unnamed(self.place(side, is_float, frame)));
            let copy = Op::Copy { access: Access::of(self.moved(is_float)) };
            insts.push(Inst::new(copy, &[to], &[from], Provenance::default()));
        }
    }

    fn moved(&self, is_float: bool) -> Type {
        if is_float { self.float } else { Type::I64 }
    }

    fn place(&mut self, allocation: Allocation, is_float: bool, frame: &mut Frame) -> Place {
        if let Some(physical) = allocation.as_reg() {
            return register(physical).place();
        }
        let ty = self.moved(is_float);
        let slot = SlotData {
            size: ty.bytes(),
            align: Align::of(ty),
            offset: None,
            kind: SlotKind::Spill,
        };
        Place::Slot(*self.slots[allocation.index()].get_or_insert_with(|| frame.slots.push(slot)))
    }
}
