//! The rules of AArch64 MIR that the passes rely on. The encoder checks the ranges of fields.

use cranelift_entity::SecondaryMap;

use super::isa::{Function, Inst, Op, Register};
use super::{ALLOCATE, Aarch64, EXPAND, LOWER_FRAME};
use crate::ir::{Block, BlockData, Opcode, Operand, Place};
use crate::pipeline::Stage;
use crate::{Error, Result};

struct Rules<'a> {
    function: &'a Function,
    is_allocated: bool,
    is_expanded: bool,
    has_frame: bool,
}

pub fn run(function: &Function, stage: Stage<Aarch64>) -> Result<()> {
    let rules = Rules {
        function,
        is_allocated: stage.has_run(ALLOCATE.name),
        is_expanded: stage.has_run(EXPAND.name),
        has_frame: stage.has_run(LOWER_FRAME.name),
    };
    let mut is_reached = SecondaryMap::<Block, bool>::new();
    is_reached[function.entry()] = true;
    for &block in &function.layout {
        if !is_reached[block] && !rules.is_allocated {
            return Err(Error::invalid("a block comes before every block that leads to it"));
        }
        let block = &function.blocks[block];
        block.successors().for_each(|next| is_reached[next] = true);
        for inst in &block.insts {
            rules.check(inst, block.edges.len()).map_err(|rule| {
                Error::invalid(format!("{rule}: {:?}", inst.op)).at(inst.from.site.expand())
            })?;
        }
        rules.check_unwinding(block).map_err(Error::invalid)?;
        let mut passed = block.edges.iter().flat_map(|edge| &edge.args);
        if !rules.is_allocated && passed.any(|&arg| function.values.is_immediate(arg)) {
            return Err(Error::invalid("an edge passes an immediate"));
        }
    }
    let params = &function.blocks[function.entry()].params;
    if params.iter().any(|param| param.place.is_none() || !rules.is_well_placed(*param, true)) {
        return Err(Error::invalid("a parameter does not say where it arrives"));
    }
    Ok(())
}

impl Rules<'_> {
    fn check_unwinding(&self, block: &BlockData<Op>) -> Result<(), &'static str> {
        if !self.is_allocated && block.insts[1..].iter().any(|inst| inst.op == Op::Receive) {
            return Err("a `receive` is not at the start of its block");
        }
        let action = match &block.insts[..] {
            [.., call, Inst { op: Op::JumpOrUnwind { action }, .. }]
                if call.op.is_call() || matches!(call.op, Op::Assembly { .. }) =>
            {
                action
            }
            [.., Inst { op: Op::JumpOrUnwind { .. }, .. }] => {
                return Err("something comes between a call and its unwind edge");
            }
            [
                ..,
                Inst {
                    op:
                        Op::Invoke { action, .. }
                        | Op::InvokeIndirect { action, .. }
                        | Op::InvokeAssembly { action, .. },
                    ..
                },
            ] => action,
            _ => return Ok(()),
        };
        let count = self.function.exceptions.as_ref().map_or(0, |table| table.actions.len());
        if (*action as usize) < count { Ok(()) } else { Err("the function has no such action") }
    }

    fn check(&self, inst: &Inst, edges: usize) -> Result<(), &'static str> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let (results, args) = match inst.op {
            Op::Assembly { assembly } | Op::InvokeAssembly { assembly, .. } => {
                let assembly = &self.function.assemblies[assembly];
                (Some(assembly.outputs.len()), Some(assembly.inputs.len()))
            }
            op => op.arity(),
        };
        let has_callee = matches!(
            inst.op,
            Op::CallIndirect { .. } | Op::InvokeIndirect { .. } | Op::TailCallIndirect
        );
        require(
            results.is_none_or(|count| count == inst.results().len()),
            "wrong number of results",
        )?;
        require(
            args.map_or(inst.args().len() >= has_callee.into(), |count| count == inst.args().len()),
            "wrong number of arguments",
        )?;
        let has_its_edges = match inst.op {
            Op::Jump | Op::JumpThroughTable | Op::Bypassed => edges == 1,
            Op::BranchIf { .. } | Op::BranchIfZero { .. } | Op::BranchIfClear { .. } => edges == 2,
            op if op.unwind_edge().is_some() => edges == 2,
            Op::Table { .. } | Op::Dispatch { .. } => edges > 0,
            op => {
                edges == 0 || !op.leaves_function() && !matches!(op, Op::NoReturn | Op::Unreachable)
            }
        };
        require(has_its_edges, "wrong number of edges")?;
        require(self.is_current(inst.op), "an operation that does not belong to this stage")?;

        let slots = inst.operands().iter().filter(|x| matches!(x.place, Some(Place::Slot(_))));
        let allows_slots = match inst.op {
            Op::Keep => true,
            Op::Copy { .. } => !self.has_frame && slots.count() < 2,
            _ => false,
        };
        let mut operands = inst.operands().iter();
        require(operands.all(|&x| self.is_well_placed(x, allows_slots)), "an operand is misplaced")
    }

    fn is_well_placed(&self, operand: Operand, allows_slot: bool) -> bool {
        let is_immediate =
            operand.name().is_some_and(|name| self.function.values.is_immediate(name));
        match operand.place {
            _ if is_immediate => false,
            None => !self.is_allocated,
            Some(Place::Slot(_)) => allows_slot,
            Some(_) => Register::of(operand).is_some(),
        }
    }

    fn is_current(&self, op: Op) -> bool {
        match op {
            _ if op.needs_expanding() => !self.is_expanded,
            _ if op.needs_frame() => !self.has_frame,
            Op::Rename => self.is_allocated,
            Op::SkipIf { .. }
            | Op::RetryIf { .. }
            | Op::Dispatch { .. }
            | Op::JumpOrUnwind { .. } => self.is_expanded,
            Op::Cfa { .. }
            | Op::Saved { .. }
            | Op::Restored
            | Op::FrameBuilt
            | Op::Epilogue
            | Op::FrameReleased
            | Op::JumpThroughTable
            | Op::Bypassed => self.has_frame,
            _ => true,
        }
    }
}
