//! Which registers point into the frame, and where.

use crate::aarch64::isa::{AluOp, Extend, Indexing, Inst, MoveOp, Op, Register, Registers, Size};
use crate::ir::{Operand, low_bits};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Constant(i64),
    /// An address this far from the frame base or, in the prologue, from the first `sp`.
    Frame(i64),
}

/// What is known about `x0` to `x30` and `sp`.
#[derive(Clone, Copy)]
pub struct Addresses {
    known: Registers,
    contents: [Content; 32],
}

impl Addresses {
    pub fn at_entry() -> Self {
        Addresses { known: Register::SP.into(), contents: [Content::Frame(0); 32] }
    }

    /// Measures from `base` from now on.
    pub fn rebase(&mut self, base: Register) {
        match self.offset(base) {
            Some(shift) => {
                for content in &mut self.contents {
                    if let Content::Frame(offset) = content {
                        *offset = offset.wrapping_sub(shift);
                    }
                }
            }
            None => self.known = Registers::NONE,
        }
        self.set(base, Some(Content::Frame(0)));
    }

    pub fn forget(&mut self, registers: Registers) {
        self.known = self.known - registers;
    }

    /// The registers whose contents are known.
    pub fn known(&self) -> Registers {
        self.known
    }

    /// How far from the frame base `register` points.
    pub fn offset(&self, register: Register) -> Option<i64> {
        match self.get(register)? {
            Content::Frame(offset) => Some(offset),
            Content::Constant(_) => None,
        }
    }

    pub fn constant(&self, register: Register) -> Option<i64> {
        match self.get(register)? {
            Content::Constant(value) => Some(value),
            Content::Frame(_) => None,
        }
    }

    /// Follows what `inst` does to its results.
    pub fn step(&mut self, inst: &Inst) {
        let last = self.last_result(inst);
        self.forget(Registers::of(inst.results()));
        if let Some(register) =
            last.and(inst.results().last()).and_then(|&result| Register::of(result))
        {
            self.set(register, last);
        }
    }

    fn last_result(&self, inst: &Inst) -> Option<Content> {
        let content = |operand: &Operand| self.get(Register::of(*operand)?);
        let constant = |index: usize| self.constant(Register::of(inst.args()[index])?);
        let (start, op, distance) = match inst.op {
            Op::Copy { access } if access.bits() == 64 => return content(&inst.args()[0]),
            Op::MoveWide { op, size, chunk, shift } => {
                let chunk = u64::from(chunk) << shift;
                let bits = match op {
                    MoveOp::Zero => chunk,
                    MoveOp::Not => !chunk,
                    MoveOp::Keep => constant(0)? as u64 & !(0xffff << shift) | chunk,
                };
                return Some(Content::Constant(low_bits(bits, size.bits()) as i64));
            }
            Op::Immediate { op: AluOp::Or, value, .. }
                if inst.args()[0] == Register::ZERO.into() =>
            {
                return Some(Content::Constant(value as i64));
            }
            Op::Immediate { op, size: Size::X, value } => (&inst.args()[0], op, value as i64),
            Op::Shifted { op, size: Size::X, amount: 0, .. }
            | Op::Extended { op, size: Size::X, extend: Extend::Uxtx, amount: 0 } => {
                (&inst.args()[0], op, constant(1)?)
            }
            Op::Load { offset, indexing, .. }
            | Op::Store { offset, indexing, .. }
            | Op::LoadPair { offset, indexing, .. }
            | Op::StorePair { offset, indexing, .. }
                if indexing != Indexing::Offset =>
            {
                (inst.args().last()?, AluOp::Add, offset.into())
            }
            _ => return None,
        };
        match (content(start)?, op) {
            (Content::Frame(offset), AluOp::Add) => {
                Some(Content::Frame(offset.wrapping_add(distance)))
            }
            (Content::Frame(offset), AluOp::Sub) => {
                Some(Content::Frame(offset.wrapping_sub(distance)))
            }
            _ => None,
        }
    }

    fn get(&self, register: Register) -> Option<Content> {
        self.known.contains(register).then(|| self.contents[usize::from(register.index())])
    }

    fn set(&mut self, register: Register, content: Option<Content>) {
        if let (Some(entry), Some(content)) =
            (self.contents.get_mut(usize::from(register.index())), content)
        {
            *entry = content;
            self.known |= register;
        }
    }
}
