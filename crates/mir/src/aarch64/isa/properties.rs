//! What passes may ask about an operation.

use super::{Access, Indexing, MoveOp, Op, OrderedOp, Reach, Register, Registers};
use crate::intrinsics::{Effect, Placement};
use crate::ir::{CallSite, Convention, Opcode, SideEffect};
use crate::track::{Exposure, Stoppable};

impl Op {
    /// Whether its result is in the register of its first argument.
    pub fn is_tied(self) -> bool {
        match self {
            Op::Simd { op, shape, .. } => op.is_tied(shape),
            Op::MoveWide { op, .. } => op == MoveOp::Keep,
            Op::InsertHigh
            | Op::LoadLane { .. }
            | Op::SelectQuad { .. }
            | Op::CompareAndSwap { .. } => true,
            _ => false,
        }
    }

    /// Whether `expand` replaces it.
    pub fn needs_expanding(self) -> bool {
        matches!(
            self,
            Op::Constant { .. }
                | Op::Locate { .. }
                | Op::SelectQuad { .. }
                | Op::StripSignature
                | Op::AtomicUpdate { .. }
                | Op::CompareExchange { .. }
                | Op::Invoke { .. }
                | Op::InvokeIndirect { .. }
                | Op::InvokeAssembly { .. }
        )
    }

    /// Whether `lower-frame` replaces it.
    pub fn needs_frame(self) -> bool {
        matches!(
            self,
            Op::SlotAddress { .. }
                | Op::LoadSlot { .. }
                | Op::StoreSlot { .. }
                | Op::StackAllocate { .. }
                | Op::StackRestore
        )
    }

    /// Whether it is an ordinary call, which destroys all that a callee may.
    pub fn is_call(self) -> bool {
        self.convention().is_some()
    }

    /// Which registers an ordinary call preserves.
    pub fn convention(self) -> Option<Convention> {
        match self {
            Op::Call { convention, .. }
            | Op::CallIndirect { convention, .. }
            | Op::Invoke { convention, .. }
            | Op::InvokeIndirect { convention, .. } => Some(convention),
            _ => None,
        }
    }

    /// The registers that it destroys besides its results. Inline assembly lists its own.
    pub fn clobbers(self) -> Registers {
        match self {
            _ if let Some(convention) = self.convention() => Registers::destroyed_by(convention),
            Op::Locate { reach: Reach::Descriptor, .. } => Register::DESCRIPTOR_FUNCTION.into(),
            _ => Registers::NONE,
        }
    }

    /// Whether its arguments may be in any registers: none is fixed, tied to a result, or read
    /// after a result is written.
    pub fn has_free_arguments(self) -> bool {
        let is_tied = self.is_tied()
            || matches!(self, Op::Rename | Op::Intrinsic { .. })
            || self.writes_back();
        self.arity().1.is_some() && !is_tied && !self.needs_expanding()
    }

    /// Whether an epilogue must come before it.
    pub fn leaves_function(self) -> bool {
        matches!(self, Op::Return | Op::TailCall { .. } | Op::TailCallIndirect)
    }

    /// Whether it sets the flags for later use, and has no other effect than its result.
    pub fn is_comparison(self) -> bool {
        match self {
            Op::Shifted { op, .. } | Op::Extended { op, .. } | Op::Immediate { op, .. } => {
                op.sets_flags()
            }
            Op::CompareIf { .. }
            | Op::CompareImmediateIf { .. }
            | Op::FloatCompare { .. }
            | Op::FloatCompareIf { .. } => true,
            _ => false,
        }
    }

    pub fn writes_flags(self) -> bool {
        self.is_comparison()
            || self.is_call()
            || matches!(self, Op::Intrinsic { intrinsic, .. } if intrinsic.effect() == Effect::Other)
            || matches!(
                self,
                Op::Locate { reach: Reach::Descriptor, .. }
                    | Op::CompareExchange { .. }
                    | Op::FloatSignal { .. }
                    | Op::StackAllocate { .. }
                    | Op::Assembly { .. }
            )
    }

    pub fn reads_flags(self) -> bool {
        matches!(
            self,
            Op::Select { .. }
                | Op::FloatSelect { .. }
                | Op::SelectQuad { .. }
                | Op::CompareIf { .. }
                | Op::CompareImmediateIf { .. }
                | Op::FloatCompareIf { .. }
                | Op::SkipIf { .. }
                | Op::BranchIf { .. }
                | Op::Table { unchecked: false }
                | Op::Dispatch { unchecked: false }
        )
    }

    /// The access of a load, store or copy.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Copy { access }
            | Op::Load { access, .. }
            | Op::Store { access, .. }
            | Op::LoadPair { access, .. }
            | Op::StorePair { access, .. }
            | Op::LoadIndexed { access, .. }
            | Op::StoreIndexed { access, .. }
            | Op::LoadLow { access, .. }
            | Op::StoreLow { access, .. }
            | Op::LoadSlot { access, .. }
            | Op::StoreSlot { access, .. } => Some(access),
            _ => None,
        }
    }

    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    /// Whether it writes its offset back to its base register.
    pub fn writes_back(self) -> bool {
        match self {
            Op::Load { indexing, .. }
            | Op::Store { indexing, .. }
            | Op::LoadPair { indexing, .. }
            | Op::StorePair { indexing, .. } => indexing != Indexing::Offset,
            _ => false,
        }
    }

    /// How many results and arguments it has. None stands for any number.
    pub fn arity(self) -> (Option<usize>, Option<usize>) {
        let new_base = usize::from(self.writes_back());
        let (results, args) = match self {
            Op::Call { .. } | Op::CallIndirect { .. } | Op::Assembly { .. } => return (None, None),
            Op::Undefined | Op::Receive => return (None, Some(0)),
            Op::Invoke { .. } | Op::InvokeIndirect { .. } | Op::InvokeAssembly { .. } => {
                return (Some(0), None);
            }
            Op::Keep | Op::Restored | Op::Return | Op::TailCall { .. } | Op::TailCallIndirect => {
                return (Some(0), None);
            }
            Op::Intrinsic { intrinsic, .. } => {
                let (results, args) = intrinsic.form().placements();
                let count = |all: &[Placement]| all.iter().filter(|it| it.is_register()).count();
                (count(results), count(args))
            }
            Op::Simd { op, shape, .. } => (1, op.arguments(shape)),
            Op::Load { .. } => (1 + new_base, 1),
            Op::Store { .. } => (new_base, 2),
            Op::LoadPair { .. } => (2 + new_base, 1),
            Op::StorePair { .. } => (new_base, 3),
            Op::MoveWide { op, .. } => (1, usize::from(op == MoveOp::Keep)),
            Op::Ordered { op: OrderedOp::StoreRelease, .. } => (0, 2),
            Op::Ordered { op, .. } => (1, 1 + usize::from(op == OrderedOp::StoreExclusive)),
            Op::Barrier
            | Op::Stop { .. }
            | Op::Hint { .. }
            | Op::Break { .. }
            | Op::SkipIf { .. }
            | Op::FrameBuilt
            | Op::Epilogue
            | Op::FrameReleased
            | Op::Jump
            | Op::JumpOrUnwind { .. }
            | Op::JumpThroughTable
            | Op::Bypassed
            | Op::BranchIf { .. }
            | Op::NoReturn
            | Op::Unreachable => (0, 0),
            Op::CompareImmediateIf { .. }
            | Op::RetryIf { .. }
            | Op::StoreSlot { .. }
            | Op::StackRestore
            | Op::Cfa { .. }
            | Op::Saved { .. }
            | Op::BranchIfZero { .. }
            | Op::BranchIfClear { .. }
            | Op::Table { .. }
            | Op::Dispatch { .. } => (0, 1),
            Op::CompareIf { .. }
            | Op::FloatCompare { .. }
            | Op::FloatCompareIf { .. }
            | Op::StoreLane { .. }
            | Op::FloatSignal { .. }
            | Op::StoreLow { .. } => (0, 2),
            Op::StoreIndexed { .. } => (0, 3),
            Op::FloatImmediate { .. }
            | Op::VectorImmediate { .. }
            | Op::LoadLiteral { .. }
            | Op::Page { .. }
            | Op::ThreadPointer
            | Op::Here { .. }
            | Op::Constant { .. }
            | Op::Locate { .. }
            | Op::SlotAddress { .. }
            | Op::LoadSlot { .. } => (1, 0),
            Op::Copy { .. }
            | Op::Rename
            | Op::StripSignature
            | Op::Immediate { .. }
            | Op::Unary { .. }
            | Op::Bitfield { .. }
            | Op::FloatUnary { .. }
            | Op::Convert { .. }
            | Op::Vector { .. }
            | Op::LoadSplat { .. }
            | Op::AddLow { .. }
            | Op::AddHigh { .. }
            | Op::LoadLow { .. }
            | Op::StackAllocate { .. } => (1, 1),
            Op::Shifted { .. }
            | Op::Extended { .. }
            | Op::Binary { .. }
            | Op::Extract { .. }
            | Op::Select { .. }
            | Op::FloatBinary { .. }
            | Op::FloatSelect { .. }
            | Op::InsertHigh
            | Op::LoadLane { .. }
            | Op::LoadIndexed { .. }
            | Op::CallDescriptor { .. }
            | Op::SelectQuad { .. }
            | Op::Update { .. }
            | Op::AtomicUpdate { .. } => (1, 2),
            Op::Multiply { .. }
            | Op::FloatMultiplyAdd { .. }
            | Op::CompareAndSwap { .. }
            | Op::CompareExchange { .. } => (1, 3),
        };
        (Some(results), Some(args))
    }
}

impl Stoppable for Op {
    const NOP: Op = Op::Stop { nop: true };
    const STOP: Op = Op::Stop { nop: false };

    fn exposure(self) -> Exposure {
        match self {
            Op::Stop { .. } => Exposure::Stop,
            _ if self.call_site().is_some() => Exposure::Call,
            Op::Copy { .. } | Op::Select { .. } | Op::FloatSelect { .. } => Exposure::None,
            _ if self.is_comparison() || self.is_terminator() => Exposure::None,
            _ if self.side_effect() == SideEffect::None => Exposure::None,
            _ => Exposure::Memory,
        }
    }

    fn may_be_empty(self) -> bool {
        matches!(
            self,
            Op::Undefined
                | Op::Receive
                | Op::Rename
                | Op::Keep
                | Op::Stop { nop: false }
                | Op::Cfa { .. }
                | Op::Saved { .. }
                | Op::Restored
                | Op::FrameBuilt
                | Op::Epilogue
                | Op::FrameReleased
                | Op::Assembly { .. }
                | Op::Jump
                | Op::JumpOrUnwind { .. }
                | Op::Bypassed
                | Op::NoReturn
        )
    }
}

impl Opcode for Op {
    const JUMP: Op = Op::Jump;

    fn is_terminator(self) -> bool {
        self.leaves_function()
            || self.unwind_edge().is_some()
            || matches!(
                self,
                Op::Jump
                    | Op::Bypassed
                    | Op::BranchIf { .. }
                    | Op::BranchIfZero { .. }
                    | Op::BranchIfClear { .. }
                    | Op::Table { .. }
                    | Op::JumpThroughTable
                    | Op::Dispatch { .. }
                    | Op::NoReturn
                    | Op::Unreachable
            )
    }

    fn unwind_edge(self) -> Option<usize> {
        matches!(
            self,
            Op::Invoke { .. }
                | Op::InvokeIndirect { .. }
                | Op::InvokeAssembly { .. }
                | Op::JumpOrUnwind { .. }
        )
        .then_some(1)
    }

    fn call_site(self) -> Option<CallSite> {
        let callee = match self {
            Op::Call { symbol, .. } | Op::TailCall { symbol } => Some(symbol),
            Op::CallIndirect { .. } | Op::TailCallIndirect => None,
            _ => return None,
        };
        Some(CallSite { callee, is_tail: self.leaves_function() })
    }

    /// The flags count as memory.
    fn side_effect(self) -> SideEffect {
        match self {
            _ if self.writes_flags() => SideEffect::Writes,
            Op::MoveWide { .. }
            | Op::Shifted { .. }
            | Op::Extended { .. }
            | Op::Immediate { .. }
            | Op::Binary { .. }
            | Op::Unary { .. }
            | Op::Multiply { .. }
            | Op::Bitfield { .. }
            | Op::Extract { .. }
            | Op::FloatImmediate { .. }
            | Op::FloatBinary { .. }
            | Op::FloatUnary { .. }
            | Op::FloatMultiplyAdd { .. }
            | Op::Convert { .. }
            | Op::Vector { .. }
            | Op::InsertHigh
            | Op::Simd { .. }
            | Op::VectorImmediate { .. }
            | Op::LoadLiteral { .. }
            | Op::Page { .. }
            | Op::AddLow { .. }
            | Op::AddHigh { .. }
            | Op::ThreadPointer
            | Op::Constant { .. }
            | Op::Locate { .. }
            | Op::SlotAddress { .. }
            | Op::Undefined => SideEffect::None,
            Op::Copy { .. }
            | Op::Select { .. }
            | Op::FloatSelect { .. }
            | Op::SelectQuad { .. }
            | Op::LoadPair { .. }
            | Op::LoadSplat { .. }
            | Op::LoadLane { .. }
            | Op::Load { volatile: false, .. }
            | Op::LoadIndexed { volatile: false, .. }
            | Op::LoadLow { volatile: false, .. }
            | Op::LoadSlot { volatile: false, .. } => SideEffect::Reads,
            Op::Intrinsic { intrinsic, .. } => intrinsic.side_effect(),
            _ => SideEffect::Writes,
        }
    }
}
