//! Registers, their classes, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::ir::{Operand, Place, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// Vectors too.
    Float,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::Integer, Class::Float];

    #[inline]
    pub fn of(ty: Type) -> Self {
        if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Integer }
    }

    pub fn registers(self) -> Registers {
        match self {
            Class::Integer => Registers::range(Register::general(0), Register::general(31)),
            Class::Float => Registers::FLOAT,
        }
    }
}

/// The integer registers are 0 to 31, and the floating-point ones 32 to 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    /// One that is wired to a constant. It holds no value, so it is in no set.
    pub const CONSTANT: Register = Register(64);

    #[inline]
    pub fn from_index(index: u8) -> Self {
        Register(index)
    }

    pub const fn general(number: u8) -> Self {
        Register(number)
    }

    pub const fn float(number: u8) -> Self {
        Register(32 + number)
    }

    /// The register that `operand` is in or must be in.
    #[inline]
    pub fn of(operand: Operand) -> Option<Self> {
        match operand.place {
            Some(Place::Register(index)) if index <= Register::CONSTANT.0 => Some(Register(index)),
            _ => None,
        }
    }

    #[inline]
    pub fn index(self) -> u8 {
        self.0
    }

    pub fn is_float(self) -> bool {
        (32..64).contains(&self.0)
    }

    pub fn class(self) -> Class {
        if self.is_float() { Class::Float } else { Class::Integer }
    }

    #[inline]
    pub fn place(self) -> Place {
        Place::Register(self.0)
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Self {
        Operand::unnamed(register.place())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u64);

impl Registers {
    pub const NONE: Registers = Registers(0);
    pub const FLOAT: Registers = Registers::range(Register::float(0), Register::float(31));

    /// Bit `n` stands for the register of index `n`.
    pub const fn from_bits(bits: u64) -> Self {
        Registers(bits)
    }

    pub const fn range(first: Register, last: Register) -> Self {
        Registers(u64::MAX << first.0 & u64::MAX >> (63 - last.0))
    }

    pub const fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0 & Registers::from(register).0 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn lowest(self) -> Option<Register> {
        self.iter().next()
    }

    /// The members, lowest first.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Register(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    /// The registers that `operands` are in or must be in.
    #[inline]
    pub fn of(operands: &[Operand]) -> Self {
        operands.iter().filter_map(|&operand| Register::of(operand)).collect()
    }
}

impl From<Register> for Registers {
    #[inline]
    fn from(register: Register) -> Self {
        Registers(1u64.checked_shl(register.0.into()).unwrap_or(0))
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        registers.into_iter().fold(Registers(0), |set, register| set | register)
    }
}

impl<T: Into<Registers>> BitOr<T> for Registers {
    type Output = Registers;

    fn bitor(self, other: T) -> Registers {
        Registers(self.0 | other.into().0)
    }
}

impl<T: Into<Registers>> BitOrAssign<T> for Registers {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Registers;

    #[inline]
    fn bitand(self, other: Registers) -> Registers {
        Registers(self.0 & other.0)
    }
}

impl<T: Into<Registers>> Sub<T> for Registers {
    type Output = Registers;

    fn sub(self, other: T) -> Registers {
        Registers(self.0 & !other.into().0)
    }
}
