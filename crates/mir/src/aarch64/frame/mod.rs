//! `lower-frame`: lays out the frame, adds the prologue and epilogues, and turns every mention of a
//! slot into an offset from a register.
//!
//! ```text
//!          stack arguments of this function
//! CFA  ->  ----------------------------------
//!          saved registers, in pairs
//! fp   ->  fp and lr
//!          padding, if the stack is realigned
//!          the guard of a stack protector
//!          objects: arrays highest under a guard, and then the largest
//!          spill slots
//!          objects of variable size
//! sp   ->  stack arguments of calls
//! ```
//!
//! The frame base is `sp`, or `fp` if `sp` moves, or `x19` if it moves and was realigned too.

mod layout;
mod probe;
mod prologue;

use self::layout::Layout;
pub use self::layout::needs_base_register;
use super::isa::{Access, AluOp, Function, Indexing, Inst, Op, Register, Size, immediate};
use super::writer::{Writer, rewrite};
use crate::Result;
use crate::ir::{Align, Operand, Place, Slot};
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let layout = Layout::new(function)?;
    layout.publish(&mut function.frame);
    rewrite(function, needs_lowering, |writer, inst| lower(&layout, writer, inst));
    let mut writer = Writer::default();
    prologue::build(&layout, &mut writer);
    let entry = function.entry();
    function.blocks[entry].insts.splice(..0, writer.insts);
    Ok(())
}

fn needs_lowering(inst: &Inst) -> bool {
    match inst.op {
        Op::Copy { .. } => inst.operands().iter().any(|&side| slot_of(side).is_some()),
        op => op.needs_frame() || op.leaves_function(),
    }
}

fn slot_of(operand: Operand) -> Option<Slot> {
    if let Some(Place::Slot(slot)) = operand.place { Some(slot) } else { None }
}

fn lower(layout: &Layout, writer: &mut Writer, inst: Inst) {
    let address = |slot, offset: i32| {
        let (base, start) = layout.address(slot);
        (base, start + i64::from(offset))
    };
    match (inst.op, inst.operands()) {
        (Op::SlotAddress { slot, offset }, &[result]) => {
            let (base, offset) = address(slot, offset);
            writer.offset(result, base.into(), offset);
        }
        (Op::LoadSlot { access, slot, offset, volatile }, &[result]) => {
            load(writer, result, address(slot, offset), access, volatile);
        }
        (Op::StoreSlot { access, slot, offset, volatile }, &[value]) => {
            store(writer, value, address(slot, offset), access, volatile);
        }
        (Op::Copy { access }, &[to, from]) => match (slot_of(to), slot_of(from)) {
            (Some(slot), _) => store(writer, from, address(slot, 0), access, false),
            (_, Some(slot)) => {
                // Tracking cannot see into a slot that is at no fixed distance from the frame base.
                let to = if layout.is_described(slot) {
                    to
                } else {
                    Operand { value: from.value, ..to }
                };
                load(writer, to, address(slot, 0), access, false);
            }
            (None, None) => writer.insts.push(inst),
        },
        (Op::StackAllocate { align }, &[result, size]) => {
            allocate(layout, writer, result, size, align)
        }
        (Op::StackRestore, &[saved]) => writer.offset(Register::SP.into(), saved, 0),
        _ => {
            prologue::release(layout, writer);
            writer.insts.push(inst);
        }
    }
}

fn load(writer: &mut Writer, to: Operand, from: (Register, i64), access: Access, volatile: bool) {
    let (base, offset) = within_reach(writer, from, access);
    writer.define(to, Op::Load { access, offset, indexing: Indexing::Offset, volatile }, &[base]);
}

fn store(writer: &mut Writer, from: Operand, to: (Register, i64), access: Access, volatile: bool) {
    let (base, offset) = within_reach(writer, to, access);
    writer
        .perform(Op::Store { access, offset, indexing: Indexing::Offset, volatile }, &[from, base]);
}

/// A base and an offset that one instruction can hold, for the same address.
fn within_reach(
    writer: &mut Writer,
    (base, offset): (Register, i64),
    access: Access,
) -> (Operand, i32) {
    if immediate::is_offset(access, offset) {
        return (base.into(), offset as i32);
    }
    let rest = Some(offset & 0xfff).filter(|&low| immediate::is_offset(access, low)).unwrap_or(0);
    writer.offset(Register::SECOND_SCRATCH.into(), base.into(), offset - rest);
    (Register::SECOND_SCRATCH.into(), rest as i32)
}

/// The new object takes the place of the area for outgoing arguments, which moves down below it.
fn allocate(layout: &Layout, writer: &mut Writer, result: Operand, size: Operand, align: Align) {
    let (object, stack) = (Register::SCRATCH.into(), Register::SP.into());
    writer.offset(object, stack, layout.outgoing_size);
    writer.define(object, Op::plain(AluOp::Sub, Size::X), &[object, size]);
    writer.define(result, round_down(align.max(Align::STACK)), &[object]);
    if layout.outgoing_size > 0 {
        writer.offset(object, result, -layout.outgoing_size);
    }
    let bottom = if layout.outgoing_size > 0 { object } else { result };
    if layout.is_probed {
        probe::down_to(writer, bottom);
    }
    writer.offset(stack, bottom, 0);
}

fn round_down(align: Align) -> Op {
    Op::Immediate { op: AluOp::And, size: Size::X, value: align.bytes().wrapping_neg() }
}
