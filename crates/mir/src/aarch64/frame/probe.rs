//! Stack probes: reading each page before `sp` moves past it, so that a large frame cannot step
//! over the page that guards the end of the stack.

use super::layout::Layout;
use super::round_down;
use crate::aarch64::isa::{Access, AluOp, Condition, Indexing, Op, Register, Size};
use crate::aarch64::writer::{Writer, nameless};
use crate::ir::Operand;

const PAGE_BYTES: i64 = 4096;
/// How much of its frame a caller may leave untouched, by the convention of GCC and LLVM.
const UNPROBED_BYTES: i64 = 1024;

/// Probes the part of the frame that is below the saved registers, if that needs it.
pub fn locals(layout: &Layout, writer: &mut Writer) {
    let padding = layout.realignment.map_or(0, |align| align.bytes() as i64);
    if !layout.is_probed || layout.locals_size + padding <= UNPROBED_BYTES {
        return;
    }
    let bottom = Register::SCRATCH.into();
    writer.offset(bottom, Register::SP.into(), -layout.locals_size);
    if let Some(align) = layout.realignment {
        writer.define(bottom, round_down(align), &[bottom]);
    }
    down_to(writer, bottom);
}

/// Probes from `sp` to the address in `bottom`. This changes the flags and the second scratch register.
pub fn down_to(writer: &mut Writer, bottom: Operand) {
    let (page, bottom) = (Register::SECOND_SCRATCH.into(), nameless(bottom));
    let touch = |writer: &mut Writer, base, offset| {
        let load =
            Op::Load { access: Access::X, offset, indexing: Indexing::Offset, volatile: true };
        writer.define(Register::ZERO, load, &[base]);
    };
    writer.offset(page, Register::SP.into(), 0);
    // Nothing need be mapped at `sp` itself, if the stack is empty.
    touch(writer, page, -8);
    writer.offset(page, page, -PAGE_BYTES);
    writer.define(Register::ZERO, Op::plain(AluOp::SubSetFlags, Size::X), &[page, bottom]);
    writer.perform(Op::SkipIf { condition: Condition::Hi, distance: -3 }, &[]);
    touch(writer, bottom, 0);
}
