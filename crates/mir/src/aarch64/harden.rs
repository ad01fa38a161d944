//! `harden`: adds the protections that a function's attributes ask for, once its code is known.
//!
//! Signed return addresses belong to the prologue, and a table's landing pads to its encoding.
//!
//! ```text
//!                        bti c
//! add x0, x0, x1    =>   add x0, x0, x1
//! ret                    mov x1, 0
//!                        ret
//! ```

use super::assembly;
use super::isa::{
    Access, ConvertOp, Function, HintOp, Inst, Op, Precision, Register, Registers, Size,
};
use super::writer::{Writer, rewrite};
use crate::Result;
use crate::ir::{Attribute, Provenance};
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    if function.has(Attribute::BranchTargets) {
        add_landing_pads(function);
    }
    if function.has(Attribute::ZeroesGeneral) || function.has(Attribute::ZeroesFloat) {
        zero_registers(function);
    }
    if function.has(Attribute::AvoidsErratum835769) {
        separate_multiplications(function);
    }
    Ok(())
}

fn hint(op: HintOp, from: Provenance) -> Inst {
    Inst::bare(Op::Hint { op }, from)
}

/// Even a local function gets one, since a linker may reach it through a veneer.
fn add_landing_pads(function: &mut Function) {
    let entry = function.entry();
    let opening = &mut function.blocks[entry].insts;
    if !matches!(opening[0].op, Op::Hint { op: HintOp::SignWithA | HintOp::SignWithB }) {
        opening.insert(0, hint(HintOp::CallTarget, Provenance::default()));
    }
    // The unwinder jumps to an exception's pad.
    let mut is_marked = function.block_map::<bool>();
    for &block in &function.layout {
        if let Some(pad) = function.blocks[block].pad()
            && !std::mem::replace(&mut is_marked[pad], true)
        {
            function.blocks[pad].insts.insert(0, hint(HintOp::JumpTarget, Provenance::default()));
        }
    }
    let is_chosen = |inst: &Inst| {
        matches!(
            inst.op,
            Op::TailCallIndirect
                | Op::Call { returns_twice: true, .. }
                | Op::CallIndirect { returns_twice: true, .. }
        )
    };
    rewrite(function, is_chosen, |writer, mut inst| {
        if inst.op == Op::TailCallIndirect {
            // A function's pad admits a jump only through `x16` or `x17`.
            let callee = std::mem::replace(&mut inst.args_mut()[0], Register::SCRATCH.into());
            writer.define(Register::SCRATCH, Op::Copy { access: Access::X }, &[callee]);
            writer.insts.push(inst);
        } else {
            // `longjmp` comes back with a jump.
            writer.insts.extend([inst, hint(HintOp::JumpTarget, writer.from)]);
        }
    });
}

/// Clears what a return or a tail call does not pass on.
fn zero_registers(function: &mut Function) {
    let chosen = registers_to_zero(function);
    let leaves = |inst: &Inst| inst.op.leaves_function();
    rewrite(function, leaves, |writer, inst| {
        (chosen - Registers::of(inst.args())).iter().for_each(|register| zero(writer, register));
        writer.insts.push(inst);
    });
}

fn registers_to_zero(function: &Function) -> Registers {
    let mut chosen = Registers::CALLER_SAVED
        - Registers::preserved_by(function.signature.convention)
        - Registers::reserved_in(&function.frame)
        - Register::LR;
    if !function.has(Attribute::ZeroesGeneral) {
        chosen = chosen & Registers::FLOAT;
    }
    if !function.has(Attribute::ZeroesFloat) || function.has(Attribute::GeneralRegistersOnly) {
        chosen = chosen - Registers::FLOAT;
    }
    if function.has(Attribute::ZeroesOnlyArguments) {
        chosen = chosen & Registers::ARGUMENTS;
    }
    if function.has(Attribute::ZeroesOnlyUsed) {
        chosen = chosen & used_registers(function);
    }
    if function.has(Attribute::ReservesX18) {
        chosen = chosen - Register::PLATFORM;
    }
    chosen
}

fn used_registers(function: &Function) -> Registers {
    let operands = function.insts().map(|inst| Registers::of(inst.operands()));
    let clobbers = function.assemblies.values().map(assembly::clobbers);
    operands.chain(clobbers).fold(Registers::NONE, |all, some| all | some)
}

fn zero(writer: &mut Writer, register: Register) {
    // Writing the low half of a vector register clears the rest.
    let op = match register.is_float() {
        true => {
            Op::Convert { op: ConvertOp::FromBits, size: Size::X, precision: Precision::Double }
        }
        false => Op::Copy { access: Access::X },
    };
    writer.define(register, op, &[Register::ZERO.into()]);
}

/// On an early Cortex-A53, a 64-bit multiply-accumulate just after a memory access may go wrong.
fn separate_multiplications(function: &mut Function) {
    let accumulates = |inst: &Inst| {
        matches!(inst.op, Op::Multiply { size: Size::X, .. })
            && Register::of(inst.args()[2]) != Some(Register::ZERO)
    };
    // What comes before may be in another block, or make no code, so every one gets a `nop`.
    rewrite(function, accumulates, |writer, inst| {
        writer.insts.extend([hint(HintOp::Nothing, writer.from), inst]);
    });
}
