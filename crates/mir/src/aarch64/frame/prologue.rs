//! Prologues and epilogues, with rules that let an unwinder start from any of their instructions.

use smallvec::SmallVec;

use super::layout::{Layout, Save};
use super::{probe, round_down};
use crate::aarch64::isa::{Access, Indexing, Op, Register, immediate};
use crate::aarch64::writer::Writer;
use crate::ir::Operand;

/// How far any load or store can move `sp` on the side.
const MAX_INDEXED: i32 = 240;

impl Save {
    fn registers(&self) -> SmallVec<[Operand; 3]> {
        [Some(self.first), self.second].into_iter().flatten().map(Operand::from).collect()
    }

    fn store(&self, writer: &mut Writer, offset: i32, indexing: Indexing) {
        let (access, stack, mut args) = (self.access, Register::SP.into(), self.registers());
        let op = match self.second {
            Some(_) => Op::StorePair { access, offset, indexing },
            None => Op::Store { access, offset, indexing, volatile: false },
        };
        args.push(stack);
        writer.emit(op, op.writes_back().then_some(stack).as_slice(), &args);
    }

    fn load(&self, writer: &mut Writer, offset: i32, indexing: Indexing) {
        let (access, stack, mut results) = (self.access, Register::SP.into(), self.registers());
        let op = match self.second {
            Some(_) => Op::LoadPair { access, offset, indexing },
            None => Op::Load { access, offset, indexing, volatile: false },
        };
        results.extend(op.writes_back().then_some(stack));
        writer.emit(op, &results, &[stack]);
    }
}

pub fn build(layout: &Layout, writer: &mut Writer) {
    let (stack, size) = (Register::SP.into(), layout.saves_size);
    if let Some([sign, _]) = layout.signing {
        writer.perform(Op::Hint { op: sign }, &[]);
    }
    if let [lowest, others @ ..] = &layout.saves[..] {
        let others = if size <= MAX_INDEXED {
            lowest.store(writer, -size, Indexing::Pre);
            others
        } else {
            writer.offset(stack, stack, (-size).into());
            &layout.saves
        };
        writer.perform(Op::Cfa { offset: size }, &[stack]);
        others.iter().for_each(|save| save.store(writer, save.offset, Indexing::Offset));
        // Until here, each register still has the caller's value itself.
        for save in &layout.saves {
            for (register, offset) in
                save.registers().into_iter().zip([0, save.access.bytes() as i32])
            {
                writer.perform(Op::Saved { offset: save.offset + offset - size }, &[register]);
            }
        }
    }
    if layout.has_pointer {
        writer.offset(Register::FP.into(), stack, 0);
        writer.perform(Op::Cfa { offset: size }, &[Register::FP.into()]);
    }
    probe::locals(layout, writer);
    if let Some(align) = layout.realignment {
        let bottom = Register::SCRATCH.into();
        writer.offset(bottom, stack, -layout.locals_size);
        writer.define(stack, round_down(align), &[bottom]);
    } else {
        let mut depth = 0;
        for step in steps(layout.locals_size) {
            depth += step;
            move_stack(layout, writer, -step, depth);
        }
    }
    if layout.base == Register::BASE {
        writer.offset(Register::BASE.into(), stack, 0);
    }
    writer.perform(Op::FrameBuilt, &[]);
}

pub fn release(layout: &Layout, writer: &mut Writer) {
    let has_frame = !layout.saves.is_empty() || layout.locals_size != 0;
    if has_frame || layout.signing.is_some() {
        writer.perform(Op::Epilogue, &[]);
    }
    if has_frame {
        release_frame(layout, writer);
    }
    // The signature depends on `sp`, which is now as it was on entry.
    if let Some([_, authenticate]) = layout.signing {
        writer.perform(Op::Hint { op: authenticate }, &[]);
    }
}

/// The slots last until the first instruction that moves `sp` has run, so that a debugger which
/// stops at the start of the epilogue still sees them.
fn release_frame(layout: &Layout, writer: &mut Writer) {
    let stack = Register::SP.into();
    let size = layout.locals_size + i64::from(layout.saves_size);
    let is_static = !layout.is_dynamic && layout.realignment.is_none();
    if is_static && layout.locals_size > 0 && immediate::pair_offset(Access::X, size).is_some() {
        return release_in_one_step(layout, writer, size);
    }
    let mut has_slots = true;
    let mut release_slots = |writer: &mut Writer| {
        if std::mem::take(&mut has_slots) {
            writer.perform(Op::FrameReleased, &[]);
        }
    };
    if !is_static {
        writer.offset(stack, Register::FP.into(), 0);
        release_slots(writer);
    } else {
        let mut depth = layout.locals_size;
        for step in steps(layout.locals_size) {
            depth -= step;
            move_stack(layout, writer, step, depth);
            release_slots(writer);
        }
    }
    if let [lowest, others @ ..] = &layout.saves[..] {
        others.iter().rev().for_each(|save| save.load(writer, save.offset, Indexing::Offset));
        if layout.saves_size <= MAX_INDEXED {
            lowest.load(writer, layout.saves_size, Indexing::Post);
        } else {
            lowest.load(writer, 0, Indexing::Offset);
            writer.offset(stack, stack, layout.saves_size.into());
        }
        return_to_caller_rules(layout, writer);
        release_slots(writer);
    }
}

/// Where the saved registers are within reach, `sp` moves last, and so the slots last longest.
fn release_in_one_step(layout: &Layout, writer: &mut Writer, size: i64) {
    let stack = Register::SP.into();
    if layout.has_pointer {
        writer.perform(Op::Cfa { offset: size as i32 }, &[stack]);
    }
    for save in &layout.saves {
        save.load(writer, layout.locals_size as i32 + save.offset, Indexing::Offset);
    }
    writer.offset(stack, stack, size);
    return_to_caller_rules(layout, writer);
    writer.perform(Op::FrameReleased, &[]);
}

fn return_to_caller_rules(layout: &Layout, writer: &mut Writer) {
    writer.perform(Op::Cfa { offset: 0 }, &[Register::SP.into()]);
    let restored: Vec<_> = layout.saves.iter().flat_map(Save::registers).collect();
    writer.perform(Op::Restored, &restored);
}

/// Parts of `size` by each of which one instruction can move `sp`.
fn steps(size: i64) -> impl Iterator<Item = i64> {
    let low = if size >> 24 == 0 { size & 0xfff } else { 0 };
    [size - low, low].into_iter().filter(|&step| step != 0)
}

/// Moves `sp` by one step, to `depth` bytes below the saved registers.
fn move_stack(layout: &Layout, writer: &mut Writer, step: i64, depth: i64) {
    let stack = Register::SP.into();
    writer.offset(stack, stack, step);
    if !layout.has_pointer {
        writer.perform(Op::Cfa { offset: layout.saves_size + depth as i32 }, &[stack]);
    }
}
