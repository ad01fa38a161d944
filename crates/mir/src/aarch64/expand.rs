//! `expand`: replaces the pseudo-instructions that the allocator had to see as one.
//!
//! Value tracking then sees each step's effect on its own. A loop starts by giving up the registers
//! that it writes, since its first instruction also runs after its last.
//!
//! ```text
//! %1@x0 = const 0x12345    =>    _@x0 = movz 0x2345
//!                                %1@x0 = movk 0x1, lsl 16
//! ```

use super::assembly;
use super::isa::{
    Access, AluOp, Condition, Extend, Function, HintOp, Inst, Op, OrderedOp, Reach, Register,
    Registers, Size,
};
use super::writer::{Writer, nameless, rewrite};
use crate::Result;
use crate::generic::AtomicOp;
use crate::ir::{Operand, Symbol};
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    rewrite(
        function,
        |inst| inst.op.needs_expanding(),
        |writer, inst| match inst.op {
            Op::Constant { size, bits } => writer.constant(inst.results()[0], size, bits),
            Op::Locate { symbol, offset, reach } => {
                locate(writer, inst.results()[0], symbol, offset, reach)
            }
            Op::SelectQuad { condition } => select_quad(writer, &inst, condition),
            Op::StripSignature => strip_signature(writer, &inst),
            Op::AtomicUpdate { op, access } => atomic_update(writer, &inst, op, access),
            Op::CompareExchange { access } => compare_exchange(writer, &inst, access),
            Op::Invoke { symbol, action, convention } => {
                writer.perform(Op::Call { symbol, returns_twice: false, convention }, inst.args());
                writer.perform(Op::JumpOrUnwind { action }, &[]);
            }
            Op::InvokeIndirect { action, convention } => {
                writer.perform(Op::CallIndirect { returns_twice: false, convention }, inst.args());
                writer.perform(Op::JumpOrUnwind { action }, &[]);
            }
            Op::InvokeAssembly { assembly, action } => {
                writer.perform(Op::Assembly { assembly }, inst.args());
                writer.perform(Op::JumpOrUnwind { action }, &[]);
            }
            _ => writer.insts.push(inst),
        },
    );
    if !function.assemblies.is_empty() {
        announce_assembly(function);
    }
    Ok(())
}

/// Assembly of several instructions may write its registers in any of them, so it gives them up
/// before the first.
fn announce_assembly(function: &mut Function) {
    let assemblies = std::mem::take(&mut function.assemblies);
    let is_assembly = |inst: &Inst| matches!(inst.op, Op::Assembly { .. });
    rewrite(function, is_assembly, |writer, inst| {
        if let Op::Assembly { assembly } = inst.op
            && assembly::words(&assemblies[assembly]) > 1
        {
            let written = Registers::of(inst.results()) | assembly::clobbers(&assemblies[assembly]);
            writer.emit(Op::Undefined, &written.iter().map(Operand::from).collect::<Vec<_>>(), &[]);
        }
        writer.insts.push(inst);
    });
    function.assemblies = assemblies;
}

/// Linkers recognise these sequences and may put others in their place, on the understanding that
/// one register serves throughout.
fn locate(writer: &mut Writer, result: Operand, symbol: Symbol, offset: i32, reach: Reach) {
    let page = nameless(result);
    let add = Op::AddLow { symbol, offset, reach };
    let load = Op::LoadLow { access: Access::X, symbol, offset, reach, volatile: false };
    writer.define(page, Op::Page { symbol, offset, reach }, &[]);
    match reach {
        Reach::Direct | Reach::LocalExec => writer.define(result, add, &[page]),
        Reach::Got | Reach::InitialExec => writer.define(result, load, &[page]),
        Reach::Descriptor => {
            let function = Register::DESCRIPTOR_FUNCTION;
            writer.define(function, load, &[page]);
            writer.define(page, add, &[page]);
            writer.define(result, Op::CallDescriptor { symbol }, &[function.into(), page]);
        }
    }
}

/// The result is in the register of the first argument.
fn select_quad(writer: &mut Writer, inst: &Inst, condition: Condition) {
    writer.perform(Op::SkipIf { condition, distance: 2 }, &[]);
    writer.emit(Op::Copy { access: Access::Q }, inst.results(), &inst.args()[1..]);
}

/// Only the instruction for `lr` runs on every processor. The prologue has saved that register.
fn strip_signature(writer: &mut Writer, inst: &Inst) {
    let copy = Op::Copy { access: Access::X };
    writer.define(Register::LR, copy, inst.args());
    writer.emit(Op::Undefined, &[Register::LR.into()], &[]);
    writer.perform(Op::Hint { op: HintOp::Strip }, &[]);
    writer.emit(copy, inst.results(), &[Register::LR.into()]);
}

fn atomic_update(writer: &mut Writer, inst: &Inst, op: AtomicOp, access: Access) {
    let (old, operand) = (load_exclusive(writer, inst, access), inst.args()[1]);
    let op = match op {
        AtomicOp::Exchange => return store_exclusive(writer, inst, access, operand, 2),
        AtomicOp::Add => AluOp::Add,
        AtomicOp::Sub => AluOp::Sub,
        AtomicOp::And => AluOp::And,
        AtomicOp::Or => AluOp::Or,
        AtomicOp::Xor => AluOp::Xor,
    };
    writer.define(Register::SCRATCH, Op::plain(op, Size::X), &[old, operand]);
    store_exclusive(writer, inst, access, Register::SCRATCH.into(), 3);
}

fn compare_exchange(writer: &mut Writer, inst: &Inst, access: Access) {
    let old = load_exclusive(writer, inst, access);
    let extend = match access {
        Access::Byte => Extend::Uxtb,
        Access::Half => Extend::Uxth,
        Access::W => Extend::Uxtw,
        _ => Extend::Uxtx,
    };
    let compare = Op::Extended { op: AluOp::SubSetFlags, size: Size::X, extend, amount: 0 };
    writer.define(Register::ZERO, compare, &[old, inst.args()[1]]);
    writer.perform(Op::SkipIf { condition: Condition::Ne, distance: 3 }, &[]);
    store_exclusive(writer, inst, access, inst.args()[2], 4);
}

fn load_exclusive(writer: &mut Writer, inst: &Inst, access: Access) -> Operand {
    let old = inst.results()[0];
    let written = [nameless(old), Register::SCRATCH.into(), Register::SECOND_SCRATCH.into()];
    writer.emit(Op::Undefined, &written, &[]);
    writer.define(old, Op::Ordered { op: OrderedOp::LoadExclusive, access }, &inst.args()[..1]);
    old
}

/// Ends a loop that has `length` instructions before its branch.
fn store_exclusive(writer: &mut Writer, inst: &Inst, access: Access, new: Operand, length: i32) {
    let status = Register::SECOND_SCRATCH;
    let store = Op::Ordered { op: OrderedOp::StoreExclusive, access };
    writer.define(status, store, &[new, inst.args()[0]]);
    writer.perform(Op::RetryIf { distance: -length }, &[status.into()]);
}
