//! The operations.
//!
//! The condition flags are not operands. They never live from one block to the next, and nothing
//! that allocation or frame lowering adds changes them.

use super::{
    Access, AluOp, BinaryOp, BitfieldOp, Condition, ConvertOp, Extend, FloatBinaryOp, FloatUnaryOp,
    HintOp, Indexing, MoveOp, MultiplyOp, OrderedOp, Precision, Reach, Register, Registers,
    SelectOp, Shape, Shift, SimdOp, Size, UnaryOp, UpdateOp, VectorOp,
};
use crate::generic::{AtomicOp, AtomicOrdering};
use crate::intrinsics::{Effect, Intrinsic, Placement};
use crate::ir::{
    Align, AssemblyId, CallSite, Convention, Literal, Opcode, SideEffect, Slot, Symbol,
};
use crate::track::{Exposure, Stoppable};

instruction_set! {
    /// Each comment gives the arguments. An operation has one result, and is one machine
    /// instruction, unless its comment or its group's says otherwise.
    pub enum Op {
        /// `a`. Until frames are lowered, either side may be a slot.
        Copy { access: Access } = "copy",
        /// Nothing, or for `movk` the value whose other bits it keeps.
        MoveWide { op: MoveOp, size: Size, chunk: u16, shift: u8 } = "",
        /// `a, b`. As in the next two, the result is `xzr` if only the flags matter.
        Shifted { op: AluOp, size: Size, shift: Shift, amount: u8 } = "",
        /// `a, b`
        Extended { op: AluOp, size: Size, extend: Extend, amount: u8 } = "ext",
        /// `a`
        Immediate { op: AluOp, size: Size, value: u64 } = "imm",
        /// `a, b`
        Binary { op: BinaryOp, size: Size } = "",
        /// `a`
        Unary { op: UnaryOp, size: Size } = "",
        /// `a, b, c`: `c + a * b`, or `c - a * b`.
        Multiply { op: MultiplyOp, size: Size, subtract: bool } = "",
        /// `a`
        Bitfield { op: BitfieldOp, size: Size, rotation: u8, top: u8 } = "",
        /// `high, low`
        Extract { size: Size, start: u8 } = "extr",
        /// `a, b`
        Select { op: SelectOp, size: Size, condition: Condition } = "",
        /// `a, b`: compares them if the condition holds, and otherwise sets `flags`. No result.
        CompareIf { size: Size, condition: Condition, flags: u8 } = "ccmp",
        /// `a`. No result.
        CompareImmediateIf { size: Size, value: i32, condition: Condition, flags: u8 } = "ccmpi",

        FloatImmediate { precision: Precision, encoded: u8 } = "fmov",
        /// `a, b`
        FloatBinary { op: FloatBinaryOp, precision: Precision } = "",
        /// `a`, which has this precision.
        FloatUnary { op: FloatUnaryOp, precision: Precision } = "",
        /// `a, b, c`: `a * b + c`.
        FloatMultiplyAdd { precision: Precision } = "fmadd",
        /// `a, b`, where `xzr` for `b` is 0.0. No result.
        FloatCompare { precision: Precision } = "fcmp",
        /// `a, b`: a comparison for which any NaN is an invalid operation. No result.
        FloatSignal { precision: Precision } = "fcmpe",
        /// `a, b`. No result.
        FloatCompareIf { precision: Precision, condition: Condition, flags: u8 } = "fccmp",
        /// `a, b`
        FloatSelect { precision: Precision, condition: Condition } = "fcsel",
        /// `a`
        Convert { op: ConvertOp, size: Size, precision: Precision } = "",
        /// `a`
        Vector { op: VectorOp } = "",
        /// `low, high`: a `Q` register from a `D` register and an `X` register.
        InsertHigh = "ins",

        /// The old destination if that is tied, and then the sources. The `immediate` is as assembly
        /// writes it, and the `lane` is that of the last source.
        Simd { op: SimdOp, shape: Shape, immediate: u8, lane: u8 } = "simd",
        /// These bits in both halves of a register.
        VectorImmediate { bits: u64 } = "movi",
        /// Loads a constant that follows the function's code.
        LoadLiteral { access: Access, bits: Literal } = "literal",
        /// `address`: what is there, in every lane.
        LoadSplat { shape: Shape } = "ld1r",
        /// `vector, address`: the vector with one lane loaded.
        LoadLane { shape: Shape, lane: u8 } = "ld1-lane",
        /// `vector, address`. No result.
        StoreLane { shape: Shape, lane: u8 } = "st1-lane",

        /// `base`. Here and in the next three, a last result is the new base, if it is indexed.
        Load { access: Access, offset: i32, indexing: Indexing, volatile: bool } = "ldr",
        /// `value, base`. No result.
        Store { access: Access, offset: i32, indexing: Indexing, volatile: bool } = "str",
        /// `base`. Two results.
        LoadPair { access: Access, offset: i32, indexing: Indexing } = "ldp",
        /// `first, second, base`. No result.
        StorePair { access: Access, offset: i32, indexing: Indexing } = "stp",
        /// `base, index`
        LoadIndexed { access: Access, extend: Extend, scaled: bool, volatile: bool } = "ldrx",
        /// `value, base, index`. No result.
        StoreIndexed { access: Access, extend: Extend, scaled: bool } = "strx",
        /// `address`, or `value, address`. Of the stores, only `stlxr` has a result: its status.
        Ordered { op: OrderedOp, access: Access } = "",
        /// `operand, address`: gives the old value.
        Update { op: UpdateOp, access: Access, ordering: AtomicOrdering } = "",
        /// `expected, new, address`: gives the old value, in the register of the expected one.
        CompareAndSwap { access: Access, ordering: AtomicOrdering } = "cas",
        /// No result.
        Barrier = "dmb",
        /// No result.
        Hint { op: HintOp } = "",
        /// Those of the results and arguments of its row that are in registers.
        Intrinsic { intrinsic: Intrinsic, constant: u16 } = "intrinsic",

        /// The 4 KiB page of a symbol, or of its entry in a table.
        Page { symbol: Symbol, offset: i32, reach: Reach } = "adrp",
        /// `page`: adds the low 12 bits of that address.
        AddLow { symbol: Symbol, offset: i32, reach: Reach } = "addlow",
        /// `thread`: adds the upper 12 bits of a local-exec symbol's distance.
        AddHigh { symbol: Symbol } = "addhigh",
        /// `page`
        LoadLow { access: Access, symbol: Symbol, offset: i32, reach: Reach, volatile: bool } = "ldrlow",
        /// `value, page`. No result.
        StoreLow { access: Access, symbol: Symbol, offset: i32 } = "strlow",
        ThreadPointer = "tpidr",
        /// The address this many instructions further on.
        Here { distance: i32 } = "adr",

        /// Arguments and results, in their registers.
        Call { symbol: Symbol, returns_twice: bool, convention: Convention } = "bl",
        /// `callee, arguments…`
        CallIndirect { returns_twice: bool, convention: Convention } = "blr",
        /// `function, descriptor`: a call that changes only `x0`, `lr` and the flags.
        CallDescriptor { symbol: Symbol } = "blr-tlsdesc",
        /// No result.
        Break { code: u16 } = "brk",
        /// Moves by this many instructions, within what one pseudo-instruction became. No result.
        SkipIf { condition: Condition, distance: i32 } = "skip",
        /// `status`: the same, if it is not zero.
        RetryIf { distance: i32 } = "retry",

        /// Any number of instructions, with operands and results as the assembly lists them.
        Assembly { assembly: AssemblyId } = "asm",

        // Pseudo-instructions, which `expand` replaces.
        Constant { size: Size, bits: u64 } = "const",
        /// The address of a symbol, or for a thread-local one its distance from the thread pointer.
        /// Through a descriptor, the result is in `x0`.
        Locate { symbol: Symbol, offset: i32, reach: Reach } = "locate",
        /// `a, b`: `csel` for `Q` registers.
        SelectQuad { condition: Condition } = "qsel",
        /// `address`: a return address, without its signature.
        StripSignature = "xpac",
        /// `address, operand`
        AtomicUpdate { op: AtomicOp, access: Access } = "atomic",
        /// `address, expected, new`
        CompareExchange { access: Access } = "cmpxchg",

        // Pseudo-instructions, which `lower-frame` replaces.
        SlotAddress { slot: Slot, offset: i32 } = "slotaddress",
        LoadSlot { access: Access, slot: Slot, offset: i32, volatile: bool } = "ldrslot",
        /// `value`. No result.
        StoreSlot { access: Access, slot: Slot, offset: i32, volatile: bool } = "strslot",
        /// `size`
        StackAllocate { align: Align } = "alloca",
        /// `saved`. No result.
        StackRestore = "stackrestore",

        // These make no code.
        /// Any number of results, which hold anything at all.
        Undefined = "undef",
        /// What the `invoke` before this block has left in registers: its results or, in a pad, the
        /// exception and its selector. The allocator's moves into the block spare those registers.
        Receive = "receive",
        /// `a`: its register already holds the result.
        Rename = "rename",
        /// `values…`, anywhere. No result.
        Keep = "keep",
        /// A statement's address: its own `nop`, or else that of the next instruction. No result.
        Stop { nop: bool } = "stop",
        /// `register`: the canonical frame address is now this far above it. No result.
        Cfa { offset: i32 } = "cfa",
        /// `register`: the caller's is now at this offset from that address. No result.
        Saved { offset: i32 } = "saved",
        /// `registers…`: they are the caller's again. No result.
        Restored = "restored",
        /// Ends the prologue: slots may now be addressed from the frame base. No result.
        FrameBuilt = "frame-built",
        /// Starts an epilogue, whose unwinding rules last until the block ends. No result.
        Epilogue = "epilogue",
        /// The slots are gone. No result.
        FrameReleased = "frame-released",

        // Terminators. None has a result, and a jump to the next block makes no code.
        Jump = "b",
        /// A jump along the first edge. An exception from the call just before it takes the second,
        /// for this action of the function's table.
        JumpOrUnwind { action: u32 } = "b-or-unwind",
        /// `arguments…`: a `bl` and a `b-or-unwind`, between which nothing can be put until `expand`
        /// parts them.
        Invoke { symbol: Symbol, action: u32, convention: Convention } = "invoke",
        /// `callee, arguments…`: the same with a `blr`.
        InvokeIndirect { action: u32, convention: Convention } = "invoke-indirect",
        /// The same for inline assembly. Its outputs are among its clobbers.
        InvokeAssembly { assembly: AssemblyId, action: u32 } = "invoke-asm",
        /// A jump that makes no code, since all who would come here go straight to its target.
        Bypassed = "bypassed",
        /// Takes the first edge if the condition holds, and otherwise the second.
        BranchIf { condition: Condition } = "bcond",
        /// `a`: takes the first edge if it is zero.
        BranchIfZero { size: Size } = "cbz",
        /// `a`: takes the first edge if this bit of it is clear.
        BranchIfClear { bit: u8 } = "tbz",
        /// `index`: takes edge `index + 1`. Unless it is `unchecked`, it takes edge 0 instead if the
        /// flags say `hs`. It is several instructions, which write `x16` and `x17`.
        Table { unchecked: bool } = "table",
        /// A jump to a block that is only an `unchecked` table, whose instructions it repeats.
        JumpThroughTable = "b-through-table",
        /// `entry`: the same, given the address of that edge's entry in the row of jumps that ends
        /// this instruction.
        Dispatch { unchecked: bool } = "dispatch",
        /// `results…`
        Return = "ret",
        /// `arguments…`
        TailCall { symbol: Symbol } = "tailcall",
        /// `callee, arguments…`
        TailCallIndirect = "tailcall-indirect",
        /// Follows a call that never returns, and makes no code.
        NoReturn = "noreturn",
        Unreachable = "unreachable",
    }
}

impl Op {
    /// An operation on two whole registers.
    pub fn plain(op: AluOp, size: Size) -> Op {
        Op::Shifted { op, size, shift: Shift::Left, amount: 0 }
    }

    /// A shift by a constant, which is less than the width.
    pub fn shift(size: Size, shift: Shift, amount: u8) -> Op {
        let last = size.bits() as u8 - 1;
        let (op, rotation, top) = match shift {
            Shift::Left => (BitfieldOp::Unsigned, amount.wrapping_neg() & last, last - amount),
            Shift::Right => (BitfieldOp::Unsigned, amount, last),
            Shift::SignedRight => (BitfieldOp::Signed, amount, last),
            Shift::Rotate => return Op::Extract { size, start: amount },
        };
        Op::Bitfield { op, size, rotation, top }
    }

    /// An Advanced SIMD instruction that has only registers.
    pub fn simd(op: SimdOp, shape: Shape) -> Op {
        Op::Simd { op, shape, immediate: 0, lane: 0 }
    }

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
