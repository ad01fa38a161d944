//! WebAssembly's instructions. Each takes its types from its operands, so `add` is `i32.add` or
//! `i64.add`. Arguments are in the order that they are pushed.

use super::simd::{Bytes, SimdOp};
use crate::generic::{
    BinaryOp, BitsOp, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp, TableAccess,
};
use crate::intrinsics::Intrinsic;
use crate::ir::{Align, AssemblyId, Block, Extension, Inst, Opcode, SideEffect, Symbol, Type};
use crate::track::{Exposure, Stoppable};

instruction_set! {
    pub enum Op {
        /// An integer, the bits of a float, or a null reference.
        Const { bits: u64 } = "const",
        /// An `i32.const` that the linker fills. Position-independent code adds that to a base, or
        /// reads the global offset table.
        Address { symbol: Symbol, offset: i32 } = "address",
        /// The address of this thread's copy of a variable.
        ThreadLocalAddress { symbol: Symbol } = "threadlocal",
        /// Reads one of the globals that describe a thread's variables.
        ThreadBlock { property: ThreadBlock } = "",

        Binary { op: BinaryOp } = "",
        RotateLeft = "rotl",
        /// One of the three that count.
        Bits { op: BitsOp } = "",
        Compare { relation: Comparison } = "cmp",
        /// It also tells whether a reference is null.
        IsZero = "eqz",
        /// `if_true, if_false, truth`
        Select = "select",
        SignExtendLow { bits: u8 } = "sextlow",
        /// The nearest number of the result's type. Integers wrap. Floats saturate, or
        /// trap in a module without that feature.
        Convert { signed: bool } = "convert",
        Reinterpret = "reinterpret",
        FloatBinary { op: FloatBinaryOp } = "",
        FloatUnary { op: FloatUnaryOp } = "",
        /// `une`, or an ordered relation other than `one` and `ord`.
        FloatCompare { relation: FloatComparison } = "fcmp",

        VectorConst { bits: Bytes } = "v128.const",
        Simd { op: SimdOp, shape: Type } = "simd",
        /// One of SIMD's that no generic operation stands for.
        Intrinsic { intrinsic: Intrinsic } = "intrinsic",
        /// `a, b`: the bytes of both that have these indices.
        Shuffle { lanes: Bytes } = "shuffle",
        ExtractLane { shape: Type, lane: u8, signed: bool } = "extract_lane",
        /// `vector, scalar`
        ReplaceLane { shape: Type, lane: u8 } = "replace_lane",
        /// `address, vector`
        LoadLane { shape: Type, lane: u8, align: Align, offset: u32 } = "load_lane",
        /// `address, vector`
        StoreLane { shape: Type, lane: u8, align: Align, offset: u32 } = "store_lane",

        /// `address`, to which `symbol` and `offset` are added. For a vector, `memory` may be half of
        /// one, whose lanes are extended. It may also be a scalar, which goes in every lane unless it
        /// is extended with zeros.
        Load {
            memory: Type,
            extension: Extension,
            align: Align,
            volatile: bool,
            symbol: Option<Symbol>,
            offset: u32,
        } = "load",
        /// `address, value`
        Store { memory: Type, align: Align, symbol: Option<Symbol>, offset: u32 } = "store",
        /// `address, operands…`, with the address as for a load. A narrow result is zero-extended.
        Atomic { access: AtomicAccess, memory: Type, symbol: Option<Symbol>, offset: u32 } = "atomic",
        Fence = "atomic.fence",
        MemoryCopy = "memory.copy",
        MemoryFill = "memory.fill",
        MemorySize = "memory.size",
        MemoryGrow = "memory.grow",
        GetStackPointer = "sp.get",
        SetStackPointer = "sp.set",
        GetGlobal { global: Symbol } = "global.get",
        SetGlobal { global: Symbol } = "global.set",
        /// With no `table`, it works on the one through which references are called.
        TableAccess { access: TableAccess, table: Option<Symbol> } = "",
        TableCopy { to: Symbol, from: Symbol } = "table.copy",

        /// Only a function with pads needs to say that a call is `nounwind`.
        Call { callee: Symbol, nounwind: bool } = "call",
        /// `arguments…, callee`. That is an index in the table of functions, or in the one through which
        /// a `reference` is called.
        CallIndirect { nounwind: bool, reference: bool } = "call_indirect",
        /// Inline assembly. A number in its template is one of assembly's own locals.
        Assembly { assembly: AssemblyId } = "asm",
        /// Puts its argument in one of those locals.
        SetOperand { local: u32 } = "asm.set",
        GetOperand { local: u32 } = "asm.get",
        /// Makes no code, but needs its arguments to be in locals.
        Keep = "keep",
        /// A statement's address: its own `nop`, or else that of the next instruction.
        Stop { nop: bool } = "stop",
        Trap = "trap",

        /// Starts a pad, and gives the exception. The legacy encoding has no such value: there, the
        /// operations that take it name instead the pad that `caught` it.
        Catch = "catch",
        /// `exception`, in a local: the pointer that it carries if it has this tag, or else null.
        Payload { tag: Symbol, caught: Option<Block> } = "payload",
        /// The address of the function's exception table.
        ExceptionTable = "exceptiontable",

        /// Copies all its arguments to its results at once, on the way to another block.
        Copy = "copy",
        /// Two results: its argument, left on the stack, and a copy in a local.
        Tee = "local.tee",
        LocalGet = "local.get",
        LocalSet = "local.set",
        Drop = "drop",

        /// Opens a scope out of which branches go to `exit`.
        Block { exit: Block } = "block",
        /// Opens a scope out of which branches go back to this block.
        Loop = "loop",
        /// Opens a scope whose exceptions go to `pad`. A `try_table` ends before its pad, inside a
        /// `block` that does too. A legacy `try` goes on through the code that uses the exception.
        Try { pad: Block } = "try",
        /// Opens a scope whose exceptions skip to an outer `try`'s pad, or with none to the caller.
        Delegate { pad: Option<Block> } = "try-delegate",
        /// Closes the innermost scope. The function's end closes any that are left.
        End = "end",

        /// Makes no code if its target is next.
        Jump = "br",
        /// Takes the first edge if its argument is not zero, and otherwise the second. Once scopes
        /// are placed, the second leads to the next block.
        BranchIf = "br_if",
        /// Takes edge `index + 1` if there is one, and otherwise edge 0.
        BranchTable = "br_table",
        /// A `br` along the first edge. An exception from the block's last call takes the second.
        JumpOrUnwind = "br-or-unwind",
        /// `pointer`. It has an edge to a pad, unless the exception goes to the caller.
        Throw { tag: Symbol } = "throw",
        /// `exception`, with the same edge.
        Rethrow { caught: Option<Block> } = "rethrow",
        Return = "return",
        ReturnCall { callee: Symbol } = "return_call",
        /// `arguments…, callee`
        ReturnCallIndirect = "return_call_indirect",
        Unreachable = "unreachable",
    }
}

keywords! {
    /// Each comment gives the operands after the address.
    pub enum AtomicAccess {
        Load = "load",
        /// `value`
        Store = "store",
        /// `operand`. These give the old value.
        Add = "add",
        Sub = "sub",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "xchg",
        /// `expected, new`
        CompareExchange = "cmpxchg",
        /// `expected, nanoseconds`
        Wait = "wait",
        /// `count`
        Notify = "notify",
    }
}

keywords! {
    pub enum ThreadBlock {
        Base = "tls.base",
        Size = "tls.size",
        Align = "tls.align",
    }
}

impl Op {
    /// Whether an epilogue must come before it.
    pub fn leaves_function(self) -> bool {
        matches!(self, Op::Return | Op::ReturnCall { .. } | Op::ReturnCallIndirect)
    }

    pub fn is_call(self) -> bool {
        matches!(self, Op::Call { .. } | Op::CallIndirect { .. })
    }

    /// Whether it takes its arguments where they are, in locals.
    pub fn reads_locals(self) -> bool {
        matches!(self, Op::Keep | Op::Payload { .. })
    }

    /// In the legacy encoding, the pad in whose `catch` it must be.
    pub fn caught(self) -> Option<Block> {
        match self {
            Op::Payload { caught, .. } | Op::Rethrow { caught } => caught,
            _ => None,
        }
    }
}

/// The index of the first instruction from which an edge can be taken: a call that unwinds to a pad,
/// or else the terminator.
pub fn departure(insts: &[Inst<Op>]) -> usize {
    let last = insts.len() - 1;
    let call = || insts.iter().rposition(|inst| inst.op.is_call());
    matches!(insts[last].op, Op::JumpOrUnwind).then(call).flatten().unwrap_or(last)
}

impl Stoppable for Op {
    const NOP: Op = Op::Stop { nop: true };
    const STOP: Op = Op::Stop { nop: false };

    fn exposure(self) -> Exposure {
        match self {
            Op::Stop { .. } => Exposure::Stop,
            Op::Call { .. }
            | Op::CallIndirect { .. }
            | Op::ReturnCall { .. }
            | Op::ReturnCallIndirect => Exposure::Call,
            Op::Throw { .. } | Op::Rethrow { .. } | Op::Unreachable => Exposure::Memory,
            _ if self.is_terminator() || self.is_marker() => Exposure::None,
            _ if self.side_effect() == SideEffect::None => Exposure::None,
            _ => Exposure::Memory,
        }
    }

    fn may_be_empty(self) -> bool {
        matches!(
            self,
            Op::Assembly { .. }
                | Op::Keep
                | Op::Stop { nop: false }
                | Op::Catch
                | Op::Jump
                | Op::JumpOrUnwind
        )
    }
}

impl Opcode for Op {
    const JUMP: Op = Op::Jump;

    fn is_terminator(self) -> bool {
        self.unwind_edge().is_some()
            || self.leaves_function()
            || matches!(self, Op::Jump | Op::BranchIf | Op::BranchTable | Op::Unreachable)
    }

    fn unwind_edge(self) -> Option<usize> {
        match self {
            Op::JumpOrUnwind => Some(1),
            Op::Throw { .. } | Op::Rethrow { .. } => Some(0),
            _ => None,
        }
    }

    fn is_pad(self) -> bool {
        matches!(self, Op::Catch)
    }

    fn is_marker(self) -> bool {
        matches!(
            self,
            Op::Block { .. }
                | Op::Loop
                | Op::Try { .. }
                | Op::Delegate { .. }
                | Op::Catch
                | Op::End
        )
    }

    fn side_effect(self) -> SideEffect {
        match self {
            Op::Load { volatile: false, .. }
            | Op::LoadLane { .. }
            | Op::MemorySize
            | Op::GetStackPointer
            | Op::ThreadLocalAddress { .. }
            | Op::ThreadBlock { .. } => SideEffect::Reads,
            // A division can trap, so it must not overtake a call that might never return.
            Op::Binary {
                op: BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem,
            } => SideEffect::Reads,
            Op::Load { .. }
            | Op::Store { .. }
            | Op::StoreLane { .. }
            | Op::Atomic { .. }
            | Op::Fence
            | Op::MemoryCopy
            | Op::MemoryFill
            | Op::MemoryGrow
            | Op::SetStackPointer
            | Op::GetGlobal { .. }
            | Op::SetGlobal { .. }
            | Op::TableAccess { .. }
            | Op::TableCopy { .. }
            | Op::Call { .. }
            | Op::CallIndirect { .. }
            | Op::Assembly { .. }
            | Op::SetOperand { .. }
            | Op::GetOperand { .. }
            | Op::Keep
            | Op::Stop { .. }
            | Op::Trap => SideEffect::Writes,
            _ if self.is_terminator() || self.is_marker() => SideEffect::Writes,
            _ => SideEffect::None,
        }
    }
}
