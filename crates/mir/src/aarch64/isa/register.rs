//! The roles of AArch64's registers. Only this target can see them.
//!
//! `x0` to `x30` are 0 to 30, `sp` is 31, and `v0` to `v31` are 32 to 63.

use crate::ir::{Convention, Frame};
pub use crate::machine::{Register, Registers};

impl Register {
    /// Holds the function of a thread-local variable's descriptor.
    pub(in crate::aarch64) const DESCRIPTOR_FUNCTION: Register = Register::general(1);
    /// Holds the address of a result that is returned in memory.
    pub(in crate::aarch64) const RESULT_ADDRESS: Register = Register::general(8);
    /// Never allocated: for cycles of moves, and within pseudo-instructions.
    pub(in crate::aarch64) const SCRATCH: Register = Register::general(16);
    /// Never allocated: for frame addresses that are out of reach, and within pseudo-instructions.
    pub(in crate::aarch64) const SECOND_SCRATCH: Register = Register::general(17);
    /// Never allocated, since some platforms keep it for themselves.
    pub(in crate::aarch64) const PLATFORM: Register = Register::general(18);
    /// The frame base, where the stack is both realigned and of variable size.
    pub(in crate::aarch64) const BASE: Register = Register::general(19);
    pub(in crate::aarch64) const FP: Register = Register::general(29);
    pub(in crate::aarch64) const LR: Register = Register::general(30);
    pub(in crate::aarch64) const SP: Register = Register::general(31);
    pub(in crate::aarch64) const FLOAT_SCRATCH: Register = Register::float(31);
    pub(in crate::aarch64) const ZERO: Register = Register::CONSTANT;

    /// What MIR text calls each, by index.
    pub(in crate::aarch64) const NAMES: [&str; 65] = [
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
        "x27", "x28", "fp", "lr", "sp", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9",
        "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22",
        "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "xzr",
    ];

    /// The register that assembly, or a view of it such as `w3` or `d8`, calls `name`.
    pub(in crate::aarch64) fn named(name: &str) -> Option<Self> {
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
            ("z" | "v" | "q" | "d" | "s" | "h" | "b", number @ ..32) => {
                Some(Register::float(number))
            }
            _ => None,
        }
    }

    /// Its five bits in an instruction.
    pub(in crate::aarch64) fn number(self) -> u8 {
        if self == Register::ZERO { 31 } else { self.index() % 32 }
    }

    pub(in crate::aarch64) fn dwarf_number(self) -> u16 {
        u16::from(self.number()) + if self.is_float() { 64 } else { 0 }
    }
}

impl Registers {
    /// Of these, a callee keeps only the low 64 bits.
    pub(in crate::aarch64) const HALF_SAVED: Registers =
        Registers::range(Register::float(8), Register::float(15));
    pub(in crate::aarch64) const CALLEE_SAVED: Registers = Registers::from_bits(
        Registers::range(Register::general(19), Register::FP).bits() | Registers::HALF_SAVED.bits(),
    );
    /// Those that pass the first four arguments or results of each kind.
    pub(in crate::aarch64) const FIRST_ARGUMENTS: Registers = Registers::from_bits(
        Registers::range(Register::general(0), Register::general(3)).bits()
            | Registers::range(Register::float(0), Register::float(3)).bits(),
    );
    /// Those that may pass an argument, or the address of a result.
    pub(in crate::aarch64) const ARGUMENTS: Registers = Registers::from_bits(
        Registers::range(Register::general(0), Register::RESULT_ADDRESS).bits()
            | Registers::range(Register::float(0), Register::float(7)).bits(),
    );
    /// What a call destroys.
    pub(in crate::aarch64) const CALLER_SAVED: Registers =
        Registers::from_bits(!Registers::CALLEE_SAVED.bits() & !(1 << 31));
    /// All but the scratch registers, the platform's `x18`, and `fp`, `lr` and `sp`.
    pub(in crate::aarch64) const ALLOCATABLE: Registers = Registers::from_bits(
        Registers::range(Register::general(0), Register::general(15)).bits()
            | Registers::range(Register::general(19), Register::general(28)).bits()
            | Registers::range(Register::float(0), Register::float(30)).bits(),
    );

    /// What a callee of this convention keeps, if only the low 64 bits.
    pub(in crate::aarch64) fn preserved_by(convention: Convention) -> Registers {
        let usual = Registers::CALLEE_SAVED | Registers::wholly_preserved_by(convention);
        match convention {
            Convention::Standard | Convention::Vector => usual,
            Convention::PreserveMost | Convention::PreserveAll => {
                usual | Registers::range(Register::general(9), Register::general(15))
            }
            Convention::PreserveNone => Register::FP.into(),
        }
    }

    /// The vector registers of which it keeps all 128 bits.
    pub(in crate::aarch64) fn wholly_preserved_by(convention: Convention) -> Registers {
        match convention {
            Convention::PreserveAll => Registers::range(Register::float(8), Register::float(31)),
            Convention::Vector => Registers::range(Register::float(8), Register::float(23)),
            _ => Registers::NONE,
        }
    }

    #[inline]
    pub(in crate::aarch64) fn destroyed_by(convention: Convention) -> Registers {
        Registers::from_bits(u64::MAX) - Registers::preserved_by(convention) - Register::SP
    }

    /// What a `caller` must keep and a `callee` need not, so that the caller has to save it.
    pub(in crate::aarch64) fn endangered(caller: Convention, callee: Convention) -> Registers {
        (Registers::preserved_by(caller) - Registers::preserved_by(callee))
            | (Registers::wholly_preserved_by(caller) - Registers::wholly_preserved_by(callee))
    }

    /// Those that the program keeps for itself.
    pub(in crate::aarch64) fn reserved_in(frame: &Frame) -> Registers {
        Registers::from_bits(frame.reserved.into())
    }
}
