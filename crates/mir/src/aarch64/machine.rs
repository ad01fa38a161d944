//! What the register allocator must know of AArch64.

use super::isa::{Access, Function, Inst, Op, Reach, Register, Registers};
use super::{assembly, frame};
use crate::intrinsics::{Effect, Placement};
use crate::ir::{Constraint, Type};
use crate::machine::{Class, MachineOp, RegisterFile, Role};

impl MachineOp for Op {
    const REGISTERS: RegisterFile = RegisterFile {
        names: &Register::NAMES,
        callee_saved: Registers::CALLEE_SAVED,
        partly_saved: Registers::HALF_SAVED,
        caller_saved: Registers::CALLER_SAVED,
        first_arguments: Registers::FIRST_ARGUMENTS,
        scratch: [Register::SCRATCH, Register::FLOAT_SCRATCH],
        saves_in_pairs: true,
        widest: Type::F128,
    };

    fn allocatable(function: &Function) -> Registers {
        let mut allocatable = Registers::ALLOCATABLE - Registers::reserved_in(&function.frame);
        if frame::needs_base_register(function) {
            allocatable = allocatable - Register::BASE;
        }
        allocatable
    }

    fn spill_type(ty: Type) -> Type {
        match Class::of(ty) {
            Class::Integer => Type::I64,
            Class::Float if ty.bits() > 64 => Type::F128,
            Class::Float => Type::F64,
        }
    }

    fn copy(ty: Type) -> Op {
        Op::Copy { access: Access::of(ty) }
    }

    #[inline]
    fn role(self) -> Role {
        match self {
            Op::Copy { access } => Role::Copy { bits: 8 * access.bytes() },
            Op::Locate { reach: Reach::Descriptor, .. } => Role::Other,
            Op::Locate { .. }
            | Op::Constant { .. }
            | Op::FloatImmediate { .. }
            | Op::VectorImmediate { .. }
            | Op::LoadLiteral { .. }
            | Op::Page { .. }
            | Op::SlotAddress { .. }
            | Op::Undefined => Role::Rematerialisable,
            Op::Keep => Role::Keep,
            Op::Receive => Role::Receive,
            Op::Call { returns_twice, .. } | Op::CallIndirect { returns_twice, .. } => {
                Role::Call { returns_twice }
            }
            Op::Invoke { .. } | Op::InvokeIndirect { .. } | Op::InvokeAssembly { .. } => {
                Role::Call { returns_twice: false }
            }
            Op::Assembly { .. } => Role::Assembly,
            Op::NoReturn | Op::Unreachable => Role::Unreachable,
            _ => Role::Other,
        }
    }

    #[inline]
    fn is_early_clobber(self) -> bool {
        match self {
            Op::AtomicUpdate { .. } | Op::CompareExchange { .. } | Op::Assembly { .. } => true,
            // The status of an exclusive store must have a register to itself.
            Op::Intrinsic { intrinsic, .. } => {
                let placements = intrinsic.form().placements().1;
                intrinsic.effect() == Effect::Other && !matches!(placements, [Placement::Tied, ..])
            }
            _ => false,
        }
    }

    #[inline]
    fn clobbers(function: &Function, inst: &Inst) -> Registers {
        match inst.op {
            Op::Assembly { assembly } | Op::InvokeAssembly { assembly, .. } => {
                assembly::clobbers(&function.assemblies[assembly])
            }
            op => op.clobbers(),
        }
    }

    #[inline]
    fn tied_argument(function: &Function, inst: &Inst, index: usize) -> Option<usize> {
        match inst.op {
            Op::Assembly { assembly } => {
                let mut inputs = function.assemblies[assembly].inputs.iter();
                inputs.position(|input| *input == Constraint::Tied(index as u32))
            }
            Op::Intrinsic { intrinsic, .. } => {
                matches!(intrinsic.form().placements().1.get(index), Some(Placement::Tied))
                    .then_some(index)
            }
            _ if index + 1 < inst.results().len() => None,
            op if op.is_tied() => Some(0),
            op => op.writes_back().then(|| inst.args().len() - 1),
        }
    }
}
