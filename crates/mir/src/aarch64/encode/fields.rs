//! The numbers of an instruction's registers, each checked to be of the kind that its field takes.

use crate::aarch64::isa::{Inst, Register};
use crate::ir::Operand;

/// Operands go by their index among the results and then the arguments.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [Operand]);

impl<'a> Fields<'a> {
    pub fn of(inst: &'a Inst) -> Self {
        Fields(inst.operands())
    }

    pub fn register(self, index: usize) -> Option<Register> {
        Register::of(*self.0.get(index)?)
    }

    /// For a field in which 31 is `xzr`.
    pub fn general(self, index: usize) -> Option<u32> {
        self.number(index, |register| !register.is_float() && register != Register::SP)
    }

    /// For a field in which 31 is `sp`.
    pub fn base(self, index: usize) -> Option<u32> {
        self.number(index, |register| !register.is_float() && register != Register::ZERO)
    }

    pub fn float(self, index: usize) -> Option<u32> {
        self.number(index, Register::is_float)
    }

    pub fn either(self, index: usize, is_float: bool) -> Option<u32> {
        if is_float { self.float(index) } else { self.general(index) }
    }

    /// Every operand, all of one kind, in the fields `Rd`, `Rn`, `Rm` and `Ra`, from `first` on.
    pub fn all(self, is_float: bool, first: usize) -> Option<u32> {
        let mut fields = (0..self.0.len()).zip(&[0, 5, 16, 10][first..]);
        fields
            .try_fold(0, |word, (index, shift)| Some(word | self.either(index, is_float)? << shift))
    }

    /// Whether two operands are in one register, as an instruction that names it once requires.
    pub fn are_tied(self, a: usize, b: usize) -> bool {
        self.register(a) == self.register(b)
    }

    fn number(self, index: usize, fits: impl Fn(Register) -> bool) -> Option<u32> {
        self.register(index)
            .filter(|&register| fits(register))
            .map(|register| register.number().into())
    }
}

/// `value`, if it is less than `limit`.
pub fn below(value: u8, limit: u32) -> Option<u32> {
    Some(value.into()).filter(|&value| value < limit)
}
