//! The operations.
//!
//! The condition flags are not operands. They never live from one block to the next, and nothing
//! that allocation or frame lowering adds changes them.

use super::{
    Access, AluOp, BinaryOp, BitfieldOp, Condition, ConvertOp, Extend, FloatBinaryOp, FloatUnaryOp,
    HintOp, Indexing, MoveOp, MultiplyOp, OrderedOp, Precision, Reach, SelectOp, Shape, Shift,
    SimdOp, Size, UnaryOp, UpdateOp, VectorOp,
};
use crate::generic::{AtomicOp, AtomicOrdering};
use crate::intrinsics::Intrinsic;
use crate::ir::{Align, AssemblyId, Convention, Literal, Slot, Symbol};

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
}
