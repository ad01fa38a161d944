//! What any target with registers needs: sets of registers, and their allocation.
//!
//! A target describes itself by implementing [`MachineOp`] for its operations. Nothing here knows
//! more of it than that.

pub mod allocate;
mod register;

pub use register::{Class, Register, Registers};

use crate::ir::{Function, Inst, Opcode, Type};

/// The roles of a target's registers.
pub struct RegisterFile {
    /// What MIR text calls each, by index.
    pub names: &'static [&'static str],
    pub callee_saved: Registers,
    /// Those of them of which a call keeps too little for a value of the widest type.
    pub partly_saved: Registers,
    /// What a call destroys.
    pub caller_saved: Registers,
    /// Those that pass the first few arguments. They are allocated last.
    pub first_arguments: Registers,
    /// One of each [`Class`], never allocated. Any instruction but a copy may destroy them.
    pub scratch: [Register; 2],
    /// Whether saving two callee-saved registers costs as much as saving one.
    pub saves_in_pairs: bool,
    /// The widest [spill type](MachineOp::spill_type).
    pub widest: Type,
}

/// The operations that the allocator treats specially.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Copies this many bits from its argument to its result. One of the two may be a slot.
    Copy {
        bits: u32,
    },
    /// Has no arguments, and gives the same result anywhere. It is run again in place of a reload.
    Rematerialisable,
    /// Keeps its arguments alive, in any place.
    Keep,
    /// Starts a block, and defines the values that the call which ended the block before has left.
    Receive,
    Call {
        returns_twice: bool,
    },
    /// The programmer's own instructions, whose constraints may be impossible to meet.
    Assembly,
    Unreachable,
    Other,
}

/// The description of a register target. Operands whose registers are fixed say so themselves.
pub trait MachineOp: Opcode {
    const REGISTERS: RegisterFile;

    /// The registers that `function` may use.
    fn allocatable(function: &Function<Self>) -> Registers;

    /// What a value of this type is copied and spilled as.
    fn spill_type(ty: Type) -> Type;

    /// The registers in which a value of this type outlasts a call.
    fn saved_for(ty: Type) -> Registers {
        let RegisterFile { callee_saved, partly_saved, widest, .. } = Self::REGISTERS;
        if Self::spill_type(ty) == widest { callee_saved - partly_saved } else { callee_saved }
    }

    /// The [copy](Role::Copy) of a [spill type](Self::spill_type).
    fn copy(ty: Type) -> Self;

    fn role(self) -> Role;

    /// Whether it may write a result while it still needs its arguments.
    fn is_early_clobber(self) -> bool;

    /// The registers that `inst` destroys besides its results.
    fn clobbers(function: &Function<Self>, inst: &Inst<Self>) -> Registers;

    /// The argument whose register the result at `index` must share.
    fn tied_argument(function: &Function<Self>, inst: &Inst<Self>, index: usize) -> Option<usize>;
}
