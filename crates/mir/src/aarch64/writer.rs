//! Builds instructions after allocation, when every operand is a register.

use super::isa::{AluOp, Extend, Function, Inst, MoveOp, Op, Register, Size, immediate};
use crate::ir::{Operand, Provenance};

#[derive(Default)]
pub struct Writer {
    pub insts: Vec<Inst>,
    pub from: Provenance,
}

/// Replaces each instruction that `is_chosen` with what `write` makes of it.
pub fn rewrite(
    function: &mut Function,
    is_chosen: impl Fn(&Inst) -> bool,
    mut write: impl FnMut(&mut Writer, Inst),
) {
    let mut writer = Writer::default();
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        let Some(first) = insts.iter().position(&is_chosen) else { continue };
        for inst in insts.drain(first..) {
            if is_chosen(&inst) {
                writer.from = inst.from;
                write(&mut writer, inst);
            } else {
                writer.insts.push(inst);
            }
        }
        insts.append(&mut writer.insts);
    }
}

/// The same place, for a step on the way to the value that `operand` names.
pub fn nameless(operand: Operand) -> Operand {
    operand.place.map_or(operand, Operand::unnamed)
}

impl Writer {
    pub fn emit(&mut self, op: Op, results: &[Operand], args: &[Operand]) {
        self.insts.push(Inst::new(op, results, args, self.from));
    }

    pub fn define(&mut self, result: impl Into<Operand>, op: Op, args: &[Operand]) {
        self.emit(op, &[result.into()], args);
    }

    pub fn perform(&mut self, op: Op, args: &[Operand]) {
        self.emit(op, &[], args);
    }

    pub fn constant(&mut self, result: Operand, size: Size, bits: u64) {
        let size = if bits >> 32 == 0 { Size::W } else { size };
        let chunks =
            (0..size.bits() as u8).step_by(16).map(|shift| (shift, (bits >> shift) as u16));
        let differing = |background| chunks.clone().filter(move |&(_, chunk)| chunk != background);
        let (first_op, background) = match differing(u16::MAX).count() < differing(0).count() {
            true => (MoveOp::Not, u16::MAX),
            false => (MoveOp::Zero, 0),
        };
        if differing(background).count() > 1 && immediate::logical(size, bits).is_some() {
            let or = Op::Immediate { op: AluOp::Or, size, value: bits };
            return self.define(result, or, &[Register::ZERO.into()]);
        }
        let (mut steps, partial) = (differing(background), nameless(result));
        let (shift, chunk) = steps.next().unwrap_or((0, background));
        let mut last = Op::MoveWide { op: first_op, size, chunk: chunk ^ background, shift };
        let mut args: &[Operand] = &[];
        for (shift, chunk) in steps {
            self.define(partial, last, args);
            last = Op::MoveWide { op: MoveOp::Keep, size, chunk, shift };
            args = std::slice::from_ref(&partial);
        }
        self.define(result, last, args);
    }

    /// `result = base + distance`, where either register may be `sp`. A distance of more than 24
    /// bits takes the second scratch register.
    pub fn offset(&mut self, result: Operand, mut base: Operand, distance: i64) {
        let op = if distance < 0 { AluOp::Sub } else { AluOp::Add };
        let (size, mut value) = (Size::X, distance.unsigned_abs());
        if value >> 24 != 0 {
            let scratch = Register::SECOND_SCRATCH.into();
            self.constant(scratch, size, value);
            let add = Op::Extended { op, size, extend: Extend::Uxtx, amount: 0 };
            return self.define(result, add, &[base, scratch]);
        }
        if immediate::arithmetic(value).is_none() {
            self.define(
                nameless(result),
                Op::Immediate { op, size, value: value & !0xfff },
                &[base],
            );
            (base, value) = (nameless(result), value & 0xfff);
        }
        self.define(result, Op::Immediate { op, size, value }, &[base]);
    }
}
