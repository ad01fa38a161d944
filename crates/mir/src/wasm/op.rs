//! WebAssembly's instructions. Each takes its types from its operands, so `add` is `i32.add` or
//! `i64.add`. Arguments are in the order that they are pushed.

use crate::generic::{BinaryOp, BitsOp, Comparison, FloatBinaryOp, FloatComparison, FloatUnaryOp};
use crate::ir::{Align, Block, Extension, Opcode, SideEffect, Symbol, Type};

instruction_set! {
    pub enum Op {
        /// An integer, or the bits of a float.
        Const { bits: u64 } = "const",
        /// An `i32.const` that the linker fills.
        Address { symbol: Symbol, offset: i32 } = "address",

        Binary { op: BinaryOp } = "",
        RotateLeft = "rotl",
        /// One of the three that count.
        Bits { op: BitsOp } = "",
        Compare { relation: Comparison } = "cmp",
        IsZero = "eqz",
        /// `if_true, if_false, truth`
        Select = "select",
        SignExtendLow { bits: u8 } = "sextlow",
        /// The nearest number of the result's type. Integers wrap, and floats saturate.
        Convert { signed: bool } = "convert",
        Reinterpret = "reinterpret",
        FloatBinary { op: FloatBinaryOp } = "",
        FloatUnary { op: FloatUnaryOp } = "",
        /// `une`, or an ordered relation other than `one` and `ord`.
        FloatCompare { relation: FloatComparison } = "fcmp",

        /// `address`, to which `symbol` and `offset` are added.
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
        MemoryCopy = "memory.copy",
        MemoryFill = "memory.fill",
        GetStackPointer = "sp.get",
        SetStackPointer = "sp.set",

        Call { callee: Symbol } = "call",
        /// `arguments…, callee`
        CallIndirect = "call_indirect",
        /// Makes no code, but needs its arguments to be in locals.
        Keep = "keep",
        Trap = "trap",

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
        /// Closes the innermost scope. The function's end closes any that are left.
        End = "end",

        /// Makes no code if its target is next.
        Jump = "br",
        /// Takes the first edge if its argument is not zero, and otherwise the second. Once scopes
        /// are placed, the second leads to the next block.
        BranchIf = "br_if",
        /// Takes edge `index + 1` if there is one, and otherwise edge 0.
        BranchTable = "br_table",
        Return = "return",
        Unreachable = "unreachable",
    }
}

impl Opcode for Op {
    const JUMP: Op = Op::Jump;

    fn is_terminator(self) -> bool {
        matches!(self, Op::Jump | Op::BranchIf | Op::BranchTable | Op::Return | Op::Unreachable)
    }

    fn is_marker(self) -> bool {
        matches!(self, Op::Block { .. } | Op::Loop | Op::End)
    }

    fn side_effect(self) -> SideEffect {
        match self {
            Op::Load { volatile: false, .. } | Op::GetStackPointer => SideEffect::Reads,
            // A division can trap, so it must not overtake a call that might never return.
            Op::Binary {
                op: BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem,
            } => SideEffect::Reads,
            Op::Load { .. }
            | Op::Store { .. }
            | Op::MemoryCopy
            | Op::MemoryFill
            | Op::SetStackPointer
            | Op::Call { .. }
            | Op::CallIndirect
            | Op::Keep
            | Op::Trap => SideEffect::Writes,
            _ if self.is_terminator() || self.is_marker() => SideEffect::Writes,
            _ => SideEffect::None,
        }
    }
}
