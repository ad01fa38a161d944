//! Registers, their roles, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::ir::{Operand, Place};

/// `x0` to `x30` are 0 to 30, `sp` is 31, and `v0` to `v31` are 32 to 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    /// Holds the function of a thread-local variable's descriptor.
    pub const DESCRIPTOR_FUNCTION: Register = Register(1);
    /// Holds the address of a result that is returned in memory.
    pub const RESULT_ADDRESS: Register = Register(8);
    /// Holds the target of an indirect tail call, since no epilogue touches it.
    pub const TAIL_CALLEE: Register = Register(9);
    /// Never allocated: for cycles of moves, and within pseudo-instructions.
    pub const SCRATCH: Register = Register(16);
    /// Never allocated: for frame addresses that are out of reach, and within pseudo-instructions.
    pub const SECOND_SCRATCH: Register = Register(17);
    /// Never allocated, since some platforms keep it for themselves.
    pub const PLATFORM: Register = Register(18);
    /// The frame base, where the stack is both realigned and of variable size.
    pub const BASE: Register = Register(19);
    pub const FP: Register = Register(29);
    pub const LR: Register = Register(30);
    pub const SP: Register = Register(31);
    pub const FLOAT_SCRATCH: Register = Register::float(31);
    /// `xzr` holds nothing, so it is in no set and no effect.
    pub const ZERO: Register = Register(64);

    /// What MIR text calls each, by index.
    pub const NAMES: [&str; 65] = [
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
        "x27", "x28", "fp", "lr", "sp", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9",
        "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22",
        "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "xzr",
    ];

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
    pub fn of(operand: Operand) -> Option<Self> {
        match operand.place {
            Some(Place::Register(index)) if index <= Register::ZERO.0 => Some(Register(index)),
            _ => None,
        }
    }

    /// The register that assembly, or a view of it such as `w3` or `d8`, calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "fp" => return Some(Register::FP),
            "lr" => return Some(Register::LR),
            "sp" | "wsp" => return Some(Register::SP),
            "xzr" | "wzr" => return Some(Register::ZERO),
            _ => {}
        }
        let (view, number) = name.split_at_checked(1)?;
        match (view, number.parse().ok()?) {
            ("x" | "w" | "r", number @ ..31) => Some(Register::general(number)),
            ("v" | "q" | "d" | "s" | "h" | "b", number @ ..32) => Some(Register::float(number)),
            _ => None,
        }
    }

    pub fn index(self) -> u8 {
        self.0
    }

    pub fn is_float(self) -> bool {
        (32..64).contains(&self.0)
    }

    /// Its five bits in an instruction.
    pub fn number(self) -> u8 {
        if self == Register::ZERO { 31 } else { self.0 % 32 }
    }

    pub fn dwarf_number(self) -> u16 {
        u16::from(self.number()) + if self.is_float() { 64 } else { 0 }
    }

    pub fn place(self) -> Place {
        Place::Register(self.0)
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Operand::unnamed(register.place())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u64);

impl Registers {
    pub const NONE: Registers = Registers(0);
    pub const FLOAT: Registers = Registers::range(Register::float(0), Register::float(31));
    /// Of these, a callee keeps only the low 64 bits.
    pub const HALF_SAVED: Registers = Registers::range(Register::float(8), Register::float(15));
    pub const CALLEE_SAVED: Registers =
        Registers(Registers::range(Register(19), Register::FP).0 | Registers::HALF_SAVED.0);
    /// Those that pass the first four arguments or results of each kind.
    pub const FIRST_ARGUMENTS: Registers = Registers(
        Registers::range(Register(0), Register(3)).0
            | Registers::range(Register::float(0), Register::float(3)).0,
    );
    /// Those that may pass an argument, or the address of a result.
    pub const ARGUMENTS: Registers = Registers(
        Registers::range(Register(0), Register::RESULT_ADDRESS).0
            | Registers::range(Register::float(0), Register::float(7)).0,
    );
    /// What a call destroys.
    pub const CALLER_SAVED: Registers = Registers(!Registers::CALLEE_SAVED.0 & !(1 << 31));
    /// All but the scratch registers, the platform's `x18`, and `fp`, `lr` and `sp`.
    pub const ALLOCATABLE: Registers = Registers(
        Registers::range(Register(0), Register(15)).0
            | Registers::range(Register(19), Register(28)).0
            | Registers::range(Register::float(0), Register::float(30)).0,
    );

    const fn range(first: Register, last: Register) -> Self {
        Registers(u64::MAX << first.0 & u64::MAX >> (63 - last.0))
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 & Registers::from(register).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn lowest(self) -> Option<Register> {
        self.iter().next()
    }

    /// Its floating-point registers, or the others.
    pub fn of_kind(self, is_float: bool) -> Registers {
        if is_float { self & Registers::FLOAT } else { self - Registers::FLOAT }
    }

    /// The members, lowest first.
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Register(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    /// The registers that `operands` are in or must be in.
    pub fn of(operands: &[Operand]) -> Self {
        operands.iter().filter_map(|&operand| Register::of(operand)).collect()
    }
}

impl From<Register> for Registers {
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
